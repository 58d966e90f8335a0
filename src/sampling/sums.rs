//! A group's sum, where a test needs nothing else.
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
        let origin =
            repays.then(|| shape.weights(&mut weights, most_columns as usize / 2)).flatten();
        let neutral = match origin {
            Some(origin) => NeutralSum::Tabled { origin, alias: Alias::single(0, &weights) },
            None if dispersion == 0.0 => NeutralSum::Poisson(Poisson::new(mean).ok()?),
            None => NeutralSum::Mixed(Gamma::new(1.0 / dispersion, mean * dispersion).ok()?),
        };
        let yeses =
            || BinomialSampler::new(group.prevalence, group.size..=group.size, draws, most_columns);
        Some(Self { neutral, yeses: (group.prevalence > 0.0).then(yeses), size: group.size })
    }

    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        scratch: &mut Vec<u32>,
        sums: &mut [f64],
    ) {
        let count = sums.len();
        scratch.resize(2 * count, 0);
        let (counts, trials) = scratch.split_at_mut(count);
        match &self.yeses {
            Some(yeses) => {
                trials.fill(self.size);
                yeses.draw(simd, stream, trials, &mut [], counts);
            }
            None => counts.fill(0),
        }
        match &self.neutral {
            NeutralSum::Tabled { origin, alias } => {
                alias.draw(stream.words(simd, count), counts, |count, draw| *count += draw);
                sums.fill(*origin);
            }
            NeutralSum::Poisson(poisson) => sums.fill_with(|| poisson.sample(&mut stream.single)),
            NeutralSum::Mixed(gamma) => sums.fill_with(|| {
                // A gamma draw can underflow to zero, which `Poisson` refuses.
                let poisson = Poisson::new(gamma.sample(&mut stream.single));
                poisson.map_or(0.0, |poisson| poisson.sample(&mut stream.single))
            }),
        }
        for (sum, &count) in sums.iter_mut().zip(&*counts) {
            *sum += f64::from(count);
        }
    }
}
