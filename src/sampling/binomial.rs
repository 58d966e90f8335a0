//! Binomial draws with one probability and a number of trials that varies between replicates.
//!
//! A table for every possible number of trials would cost more to build than it saves. But
//! Bin(a + b, p) = Bin(a, p) + Bin(b, p), so the number is split into a few digits, and each digit
//! has one small table for each of its values.

use std::ops::RangeInclusive;

use rand_distr::{Binomial, Distribution};

use super::alias::Alias;
use super::cost;
use super::distribution::Recurrence;
use super::stream::Stream;
use crate::lanes::*;

/// LaneTables with more columns than this no longer fit the nearest cache.
const CACHED_COLUMNS: f64 = 8192.0;

/// The bits of `trials − least` from `shift` on, under `mask`, with a table for each value.
struct Digit {
    shift: u32,
    mask: u32,
    /// A table holds its count less `rise` times its value, plus `lift`, which keeps that positive.
    rise: u32,
    lift: u32,
    alias: Alias,
}

/// The tables of a digit: for `base + (value << shift)` trials, with values up to `last`.
#[derive(Clone, Copy)]
struct DigitPlan {
    p: f64,
    base: u32,
    shift: u32,
    last: u32,
}

impl DigitPlan {
    /// The range of outcomes that the tables share, and the `rise` that narrows it to that.
    fn width_and_rise(self) -> (f64, u32) {
        let Self { p, base, shift, last } = self;
        let (most, step) = (base + (last << shift), p * f64::from(1u32 << shift));
        let (width, last) = (Recurrence::binomial(most, p).width(), f64::from(last));
        // Adding it back costs a pass, so it is only for tables whose means lie far apart.
        let rise = if step * last > width { step.floor() } else { 0.0 };
        ((width + (step - rise) * last).min(f64::from(most) + 1.0), rise as u32)
    }

    fn build(self, mask: u32) -> Digit {
        let (Self { p, base, shift, last }, (_, rise)) = (self, self.width_and_rise());
        let (mut all, mut weights, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for value in 0..=last {
            let binomial = Recurrence::binomial(base + (value << shift), p);
            let first = binomial.weights(&mut weights, usize::MAX).expect("no limit") as u32;
            spans.push((first + (last - value) * rise, all.len()..all.len() + weights.len()));
            all.extend_from_slice(&weights);
        }
        let alias = Alias::new(spans.iter().map(|(first, span)| (*first, &all[span.clone()])));
        Digit { shift, mask, rise, lift: last * rise, alias }
    }
}

pub struct BinomialSampler {
    p: f64,
    /// The tables cover `least..=least + span` trials. Any other number is drawn directly.
    least: u32,
    span: u32,
    digits: Vec<Digit>,
}

impl BinomialSampler {
    /// The cheapest sampler for `draws` draws whose trials nearly all lie in `usual`, among those
    /// with at most `most_columns` columns.
    pub fn new(p: f64, usual: RangeInclusive<u32>, draws: f64, most_columns: f64) -> Self {
        let (least, span) = (*usual.start(), usual.end() - usual.start());
        if draws * cost::DIRECT < cost::CHOICE {
            return Self { p, least, span, digits: Vec::new() };
        }
        // A plan is a number of low digits and the bits in each; the top digit takes the rest.
        let plan = |(count, bits): (u32, u32)| {
            let low = (0..count).map(move |digit| (0, digit * bits, (1 << bits) - 1));
            let all = low.chain([(least, count * bits, span >> (count * bits))]);
            all.map(move |(base, shift, last)| DigitPlan { p, base, shift, last })
        };
        let price = |shape| {
            let (mut time, mut all_columns) = (0.0, 0.0);
            for digit in plan(shape) {
                let (tables, (width, _)) = (f64::from(digit.last + 1), digit.width_and_rise());
                let columns = tables * (width as u64).next_power_of_two() as f64;
                let lookup =
                    if columns > CACHED_COLUMNS { 1.5 * cost::LOOKUP } else { cost::LOOKUP };
                time += tables * cost::TABLE + columns * cost::COLUMN + draws * lookup;
                all_columns += columns;
            }
            if all_columns > most_columns { f64::INFINITY } else { time }
        };
        let span_bits = u32::BITS - span.leading_zeros();
        let shapes = (1..=5)
            .flat_map(|count| (1..=span_bits.div_ceil(count)).map(move |bits| (count, bits)));
        let priced = [(0, 0)].into_iter().chain(shapes).map(|shape| (price(shape), shape));
        let best =
            priced.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < draws * cost::DIRECT);
        let digits = best.into_iter().flat_map(|(_, (count, bits))| {
            plan((count, bits)).map(move |digit| {
                digit.build(if digit.shift == count * bits { u32::MAX } else { digit.last })
            })
        });
        Self { p, least, span, digits: digits.collect() }
    }

    /// Draws one count for each of `trials`.
    #[simd]
    pub fn draw<S: Simd>(&self, simd: S, stream: &mut Stream, trials: &[u32], out: &mut [u32]) {
        let (least, span) = (self.least, self.span);
        out.fill(0);
        for &Digit { shift, mask, rise, lift, ref alias } in &self.digits {
            let digit = move |trials: &u32| trials.wrapping_sub(least).min(span) >> shift & mask;
            let tables = |start: usize| trials[start..].iter().map(digit);
            alias.draw_from(simd, stream, tables, out, |out, count| *out += count);
            if rise > 0 {
                for (out, trials) in out.iter_mut().zip(trials) {
                    *out = *out + digit(trials) * rise - lift;
                }
            }
        }
        let untabled = self.digits.is_empty();
        let direct =
            |trials: u32| Binomial::new(trials.into(), self.p).expect("p is a probability");
        let mut last = (0, direct(0));
        for (out, trials) in out.chunks_mut(64).zip(trials.chunks(64)) {
            let unusual = |trials: &u32| trials.wrapping_sub(least) > span;
            if untabled || trials.iter().fold(false, |any, trials| any | unusual(trials)) {
                for (out, &trials) in
                    out.iter_mut().zip(trials).filter(|pair| untabled || unusual(pair.1))
                {
                    if last.0 != trials {
                        last = (trials, direct(trials));
                    }
                    *out = last.1.sample(&mut stream.single) as u32;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against the exact probabilities.
    fn assert_binomial(sampler: &BinomialSampler, trials: u32, seed: u64) {
        const DRAWS: usize = 200_000;
        let mut out = vec![0; DRAWS];
        let mut stream = Stream::new([trials as u8; 32], seed);
        with_simd!(simd => sampler.draw(simd, &mut stream, &vec![trials; DRAWS], &mut out));
        let mut weights = Vec::new();
        let first = Recurrence::binomial(trials, sampler.p).weights(&mut weights, usize::MAX);
        let (first, total) = (first.unwrap() as usize, weights.iter().sum::<f64>());
        let mut gaps: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        out.iter().for_each(|&count| gaps[count as usize - first] -= 1.0 / DRAWS as f64);
        // By the Dvoretzky-Kiefer-Wolfowitz inequality this fails once in a million.
        let bound = (libm::log(2e6) / (2.0 * DRAWS as f64)).sqrt();
        let mut distance = gaps.iter().scan(0.0, |sum, gap| {
            *sum += gap;
            Some(*sum)
        });
        assert!(distance.all(|distance: f64| distance.abs() < bound), "{seed} {trials}");
    }

    /// Every regime, with trials inside and outside the tables.
    #[test]
    fn every_split_into_digits_is_binomial() {
        let mut regimes = std::collections::BTreeSet::new();
        for (seed, planned) in [1.0, 1e3, 1e4, 1e6, 1e12].into_iter().enumerate() {
            let sampler = BinomialSampler::new(0.3, 700..=900, planned, 1e9);
            regimes.insert(sampler.digits.len());
            for trials in [3, 700, 837, 900, 901] {
                assert_binomial(&sampler, trials, seed as u64);
            }
        }
        assert!(regimes.len() >= 4 && regimes.contains(&0) && regimes.contains(&1), "{regimes:?}");
    }

    /// The span is so wide that a count out by one `rise` would show.
    #[test]
    fn tables_that_are_moved_together_are_binomial() {
        let sampler = BinomialSampler::new(0.3, 100..=20_000, 1e6, 1e9);
        assert!(sampler.digits.iter().any(|digit| digit.rise > 0));
        for trials in [3, 100, 101, 1_234, 16_483, 20_000, 20_001] {
            assert_binomial(&sampler, trials, 0);
        }
    }
}
