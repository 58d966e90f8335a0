//! A group's mean, where a test needs nothing else.
//!
//! A sum of Poisson or negative binomial answers is of the same family, and the yeses are binomial.

use rand_distr::{Distribution as _, Gamma, Poisson};

use super::alias::Alias;
use super::binomial::BinomialSampler;
use super::cost;
use super::distribution::{Distribution, Group, Recurrence};
use super::stream::Stream;
use crate::lanes::*;

enum NeutralSum {
    /// The table's outcomes count from `origin`, which may be beyond a `u32`.
    Tabled {
        origin: f64,
        alias: Alias,
    },
    Poisson(Poisson<f64>),
    /// A Poisson count whose mean is gamma distributed.
    Mixed(Gamma<f64>),
}

pub struct SumSampler {
    neutral: NeutralSum,
    /// `None` where there are none, or where the table includes them.
    yeses: Option<BinomialSampler>,
    size: u32,
}

impl SumSampler {
    /// `None` if the sum has no closed form.
    pub fn new(group: &Group, draws: f64, most_columns: f64) -> Option<Self> {
        let Distribution::Count { mean, dispersion } = group.neutral else { return None };
        let (mean, dispersion) = (mean * f64::from(group.size), dispersion / f64::from(group.size));
        let shape = Recurrence::count(mean, dispersion);
        let mut weights = Vec::new();
        let repays = mean < 1.0 || 2.0 * shape.width() * cost::COLUMN < draws * cost::DIRECT;
        let mut origin =
            repays.then(|| shape.weights(&mut weights, most_columns as usize / 2)).flatten();
        let mut prevalence = group.prevalence;
        let yeses = Recurrence::binomial(group.size, prevalence);
        let products = weights.len() as f64 * yeses.width();
        if let Some(origin) = &mut origin
            && products * cost::PRODUCT < draws * cost::LOOKUP
            && products < 1e8
        {
            let mut yes_weights = Vec::new();
            *origin += yeses.weights(&mut yes_weights, usize::MAX)?;
            weights = with_simd!(simd => convolve(simd, &weights, &yes_weights));
            prevalence = 0.0;
        }
        let neutral = match origin {
            Some(origin) => NeutralSum::Tabled { origin, alias: Alias::single(0, &weights) },
            None if dispersion == 0.0 => NeutralSum::Poisson(Poisson::new(mean).ok()?),
            None => NeutralSum::Mixed(Gamma::new(1.0 / dispersion, mean * dispersion).ok()?),
        };
        let yeses =
            || BinomialSampler::new(prevalence, group.size..=group.size, draws, most_columns);
        Some(Self { neutral, yeses: (prevalence > 0.0).then(yeses), size: group.size })
    }

    /// Fills `sums`, and divides them by the size.
    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        scratch: &mut Vec<u32>,
        sums: &mut [f64],
    ) {
        let (count, share) = (sums.len(), 1.0 / f64::from(self.size));
        // The last pass divides.
        let scale = if self.yeses.is_some() { 1.0 } else { share };
        match &self.neutral {
            NeutralSum::Tabled { origin, alias } => {
                let origin = *origin;
                alias.draw(simd, stream, sums, |sum, draw| {
                    *sum = (origin + f64::from(draw as i32)) * scale
                });
            }
            NeutralSum::Poisson(poisson) => {
                sums.fill_with(|| poisson.sample(&mut stream.single) * scale)
            }
            NeutralSum::Mixed(gamma) => sums.fill_with(|| {
                // A gamma draw can underflow to zero, which `Poisson` refuses.
                let poisson = Poisson::new(gamma.sample(&mut stream.single));
                poisson.map_or(0.0, |poisson| poisson.sample(&mut stream.single) * scale)
            }),
        }
        if let Some(yeses) = &self.yeses {
            scratch.resize(2 * count, 0);
            let (counts, trials) = scratch.split_at_mut(count);
            trials.fill(self.size);
            yeses.draw(simd, stream, trials, counts);
            for (sum, &count) in sums.iter_mut().zip(&*counts) {
                *sum = (*sum + f64::from(count as i32)) * share;
            }
        }
    }
}

#[simd]
fn convolve<S: Simd>(_: S, long: &[f64], short: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; long.len() + short.len() - 1];
    for (shift, factor) in short.iter().enumerate() {
        for (sum, weight) in sums[shift..].iter_mut().zip(long) {
            *sum += factor * weight;
        }
    }
    sums
}
