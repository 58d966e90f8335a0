//! Binomial draws with one probability, and a number of trials that varies between replicates.
//!
//! An alias table for every possible number of trials would cost more to build than it saves. But
//! Bin(a + b, p) = Bin(a, p) + Bin(b, p). So the number of trials is split into a few *digits*,
//! which are groups of its bits. Each digit has a small table for each of its values, and the draws
//! of the digits are added.

use std::ops::RangeInclusive;

use rand_distr::{Binomial, Distribution};

use super::alias::AliasTables;
use super::cost::{self, Budget};
use super::distribution::Recurrence;
use super::stream::Stream;
use crate::lanes::*;

/// Tables with more columns than this no longer fit the nearest cache.
const CACHED_COLUMNS: f64 = 8192.0;
const MAX_LOW_DIGITS: u32 = 5;

pub struct BinomialSampler {
    p: f64,
    /// The tables cover from `min_trials` to `min_trials + span` trials. Any other number of trials
    /// is drawn directly, and so is every number if there are no digits.
    min_trials: u32,
    span: u32,
    digits: Vec<Digit>,
}

/// The bits of `trials − min_trials` from `shift` on, under `mask`, with a table for each value.
struct Digit {
    shift: u32,
    mask: u32,
    /// The table for the value v holds count − v × `stride` + `offset`. This moves tables with
    /// different means into one narrow range of outcomes, and the offset keeps them positive.
    stride: u32,
    offset: u32,
    tables: AliasTables,
}

impl BinomialSampler {
    /// The cheapest sampler within the budget, for trials that nearly all lie in the `usual` range.
    pub fn new(p: f64, usual: RangeInclusive<u32>, budget: Budget) -> Self {
        let (min_trials, span) = (*usual.start(), usual.end() - usual.start());
        let direct_cost = budget.draws * cost::DIRECT_DRAW;
        let mut digits = Vec::new();
        if direct_cost >= cost::PLANNING {
            let plans = |split: Split| split.digit_plans(p, min_trials, span);
            let priced = Split::all(span).map(|split| (price(plans(split), budget), split));
            if let Some((cost, split)) = priced.min_by(|(a, _), (b, _)| a.total_cmp(b))
                && cost < direct_cost
            {
                digits.extend(plans(split).map(DigitPlan::build));
            }
        }
        Self { p, min_trials, span, digits }
    }

    /// Draws one count for each of the `trials`.
    #[simd]
    pub fn draw<S: Simd>(&self, simd: S, stream: &mut Stream, trials: &[u32], out: &mut [u32]) {
        let (min_trials, span) = (self.min_trials, self.span);
        out.fill(0);
        for &Digit { shift, mask, stride, offset, ref tables } in &self.digits {
            let value =
                move |trials: &u32| trials.wrapping_sub(min_trials).min(span) >> shift & mask;
            let values = |start: usize| trials[start..].iter().map(value);
            tables.draw_from(simd, stream, values, out, |out, count| *out += count);
            if stride > 0 {
                for (out, trials) in out.iter_mut().zip(trials) {
                    *out = *out + value(trials) * stride - offset;
                }
            }
        }
        self.draw_untabled(stream, trials, out);
    }

    /// Draws directly for the numbers of trials that the tables do not cover.
    #[inline(always)]
    fn draw_untabled(&self, stream: &mut Stream, trials: &[u32], out: &mut [u32]) {
        let (min_trials, span, has_tables) = (self.min_trials, self.span, !self.digits.is_empty());
        let is_unusual = |trials: u32| trials.wrapping_sub(min_trials) > span;
        let binomial =
            |trials: u32| Binomial::new(trials.into(), self.p).expect("p is a probability");
        let (mut last_trials, mut distribution) = (0, binomial(0));
        for (out, trials) in out.chunks_mut(64).zip(trials.chunks(64)) {
            // This check has no early exit, so that it is vectorised.
            if has_tables && !trials.iter().fold(false, |any, &trials| any | is_unusual(trials)) {
                continue;
            }
            for (out, &trials) in out.iter_mut().zip(trials) {
                if !has_tables || is_unusual(trials) {
                    if trials != last_trials {
                        (last_trials, distribution) = (trials, binomial(trials));
                    }
                    *out = distribution.sample(&mut stream.scalar) as u32;
                }
            }
        }
    }
}

/// A way to split the number of trials: some low digits of equal width, and a top digit that takes
/// the remaining bits.
#[derive(Clone, Copy)]
struct Split {
    low_digits: u32,
    bits_each: u32,
}

impl Split {
    /// All the splits that are worth considering for numbers up to `span`.
    fn all(span: u32) -> impl Iterator<Item = Self> {
        let bits = u32::BITS - span.leading_zeros();
        let with_low_digits = (1..=MAX_LOW_DIGITS).flat_map(move |low_digits| {
            (1..=bits.div_ceil(low_digits)).map(move |bits_each| Self { low_digits, bits_each })
        });
        [Self { low_digits: 0, bits_each: 0 }].into_iter().chain(with_low_digits)
    }

    /// The top digit's tables also include the `min_trials`.
    fn digit_plans(self, p: f64, min_trials: u32, span: u32) -> impl Iterator<Item = DigitPlan> {
        let (mask, shift) = ((1 << self.bits_each) - 1, self.low_digits * self.bits_each);
        let top =
            DigitPlan { p, base: min_trials, shift, mask: u32::MAX, max_value: span >> shift };
        let low = move |digit| DigitPlan {
            p,
            base: 0,
            shift: digit * self.bits_each,
            mask,
            max_value: mask,
        };
        (0..self.low_digits).map(low).chain([top])
    }
}

/// The cost of building these digits' tables and drawing from them. It is infinite if the tables
/// are too large.
fn price(digits: impl Iterator<Item = DigitPlan>, budget: Budget) -> f64 {
    let (mut time, mut all_columns) = (0.0, 0.0);
    for digit in digits {
        let (tables, (width, _)) = (f64::from(digit.max_value + 1), digit.width_and_stride());
        let columns = tables * (width as u64).next_power_of_two() as f64;
        let lookup = if columns > CACHED_COLUMNS { 1.5 * cost::LOOKUP } else { cost::LOOKUP };
        time += tables * cost::TABLE + columns * cost::COLUMN + budget.draws * lookup;
        all_columns += columns;
    }
    if all_columns > budget.max_columns { f64::INFINITY } else { time }
}

/// A digit that is not built yet. Its table for the value v is for `base + (v << shift)` trials.
#[derive(Clone, Copy)]
struct DigitPlan {
    p: f64,
    base: u32,
    shift: u32,
    mask: u32,
    max_value: u32,
}

impl DigitPlan {
    /// The width of the range of outcomes that the tables share, and the stride that achieves it.
    fn width_and_stride(self) -> (f64, u32) {
        let Self { p, base, shift, max_value, .. } = self;
        let max_trials = base + (max_value << shift);
        let one_width = Recurrence::binomial(max_trials, p).width();
        let (mean_step, steps) = (p * f64::from(1u32 << shift), f64::from(max_value));
        // Undoing a stride costs a pass, so it is used only if the tables' means lie far apart.
        let stride = if mean_step * steps > one_width { mean_step.floor() } else { 0.0 };
        let width = one_width + (mean_step - stride) * steps;
        (width.min(f64::from(max_trials) + 1.0), stride as u32)
    }

    fn build(self) -> Digit {
        let Self { p, base, shift, mask, max_value } = self;
        let (_, stride) = self.width_and_stride();
        // The tables' masses are kept in one vector, and each table has a range of it.
        let (mut all_masses, mut masses, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for value in 0..=max_value {
            let binomial = Recurrence::binomial(base + (value << shift), p);
            let first_count = binomial.masses(&mut masses, usize::MAX).expect("no limit") as u32;
            let range = all_masses.len()..all_masses.len() + masses.len();
            tables.push((first_count + (max_value - value) * stride, range));
            all_masses.extend_from_slice(&masses);
        }
        let tables = tables.iter().map(|(first, range)| (*first, &all_masses[range.clone()]));
        Digit { shift, mask, stride, offset: max_value * stride, tables: AliasTables::new(tables) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares the draws with the exact distribution function.
    fn assert_binomial(sampler: &BinomialSampler, trials: u32, seed: u64) {
        const DRAWS: usize = 200_000;
        let mut out = vec![0; DRAWS];
        let mut stream = Stream::new([trials as u8; 32], seed);
        with_simd!(simd => sampler.draw(simd, &mut stream, &vec![trials; DRAWS], &mut out));
        let mut masses = Vec::new();
        let first = Recurrence::binomial(trials, sampler.p).masses(&mut masses, usize::MAX);
        let (first, total) = (first.unwrap() as usize, masses.iter().sum::<f64>());
        let mut gaps: Vec<f64> = masses.iter().map(|mass| mass / total).collect();
        out.iter().for_each(|&count| gaps[count as usize - first] -= 1.0 / DRAWS as f64);
        // By the Dvoretzky-Kiefer-Wolfowitz inequality this fails once in a million.
        let bound = (libm::log(2e6) / (2.0 * DRAWS as f64)).sqrt();
        let mut distance = gaps.iter().scan(0.0, |sum, gap| {
            *sum += gap;
            Some(*sum)
        });
        assert!(distance.all(|distance: f64| distance.abs() < bound), "{seed} {trials}");
    }

    /// Each number of digits is tried with trials inside and outside the tables.
    #[test]
    fn every_split_into_digits_is_binomial() {
        let mut regimes = std::collections::BTreeSet::new();
        for (seed, planned) in [1.0, 1e3, 1e4, 1e6, 1e12].into_iter().enumerate() {
            let sampler =
                BinomialSampler::new(0.3, 700..=900, Budget { draws: planned, max_columns: 1e9 });
            regimes.insert(sampler.digits.len());
            for trials in [3, 700, 837, 900, 901] {
                assert_binomial(&sampler, trials, seed as u64);
            }
        }
        assert!(regimes.len() >= 4 && regimes.contains(&0) && regimes.contains(&1), "{regimes:?}");
    }

    /// The span is so wide that a count out by one `stride` would show.
    #[test]
    fn tables_that_are_moved_together_are_binomial() {
        let sampler =
            BinomialSampler::new(0.3, 100..=20_000, Budget { draws: 1e6, max_columns: 1e9 });
        assert!(sampler.digits.iter().any(|digit| digit.stride > 0));
        for trials in [3, 100, 101, 1_234, 16_483, 20_000, 20_001] {
            assert_binomial(&sampler, trials, 0);
        }
    }
}
