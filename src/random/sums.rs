//! Draws a group's mean answer directly, for a test that needs nothing else.
//!
//! A sum of Poisson or negative binomial answers is of the same family, and the number of yeses is
//! binomial.

use rand_distr::{Distribution as _, Gamma, Poisson};

use super::alias::AliasTables;
use super::binomial::BinomialSampler;
use super::cost::{self, Budget};
use super::distribution::{Distribution, Group, Recurrence};
use super::stream::Stream;
use crate::lanes::*;
use crate::matrix::add_multiple;

/// A convolution with more products than this is never built, however many draws would repay it.
const MAX_PRODUCTS: f64 = 1e8;

pub struct SumSampler {
    neutral: NeutralSum,
    /// This is `None` if nobody says yes, or if the table of `neutral` includes the yeses.
    yeses: Option<BinomialSampler>,
    size: u32,
}

/// How the sum of the neutral answers is drawn.
enum NeutralSum {
    /// From a table, whose outcomes count from `first_sum`. That may be too large for a `u32`.
    Table {
        first_sum: f64,
        table: AliasTables,
    },
    Poisson(Poisson<f64>),
    /// As a Poisson count whose mean has a gamma distribution, which makes it negative binomial.
    GammaPoisson(Gamma<f64>),
}

impl SumSampler {
    /// Returns `None` if the sum's distribution has no closed form.
    pub fn new(group: &Group, budget: Budget) -> Option<Self> {
        let Distribution::Count { mean, dispersion } = group.neutral else { return None };
        let (mean, dispersion) = (mean * f64::from(group.size), dispersion / f64::from(group.size));
        let (neutral_sum, mut masses) = (Recurrence::count(mean, dispersion), Vec::new());
        let table_cost = 2.0 * neutral_sum.width() * cost::COLUMN;
        let table_pays = mean < 1.0 || table_cost < budget.draws * cost::DIRECT_DRAW;
        let max_length = budget.max_columns as usize / 2;
        let mut first_sum =
            table_pays.then(|| neutral_sum.masses(&mut masses, max_length)).flatten();

        // If it is cheap enough, the yeses are convolved into the table, which saves a second draw.
        let mut draws_yeses = group.prevalence > 0.0;
        let yes_count = Recurrence::binomial(group.size, group.prevalence);
        let products = masses.len() as f64 * yes_count.width();
        if let Some(first_sum) = &mut first_sum
            && products * cost::PRODUCT < budget.draws * cost::LOOKUP
            && products < MAX_PRODUCTS
        {
            let mut yes_masses = Vec::new();
            *first_sum += yes_count.masses(&mut yes_masses, usize::MAX)?;
            masses = with_simd!(simd => convolve(simd, &masses, &yes_masses));
            draws_yeses = false;
        }

        let neutral = match first_sum {
            Some(first_sum) => {
                NeutralSum::Table { first_sum, table: AliasTables::single(0, &masses) }
            }
            None if dispersion == 0.0 => NeutralSum::Poisson(Poisson::new(mean).ok()?),
            None => NeutralSum::GammaPoisson(Gamma::new(1.0 / dispersion, mean * dispersion).ok()?),
        };
        let size = group.size;
        let yeses =
            draws_yeses.then(|| BinomialSampler::new(group.prevalence, size..=size, budget));
        Some(Self { neutral, yeses, size })
    }

    /// Fills `means` with the group's mean answer in independent surveys.
    #[simd]
    pub fn draw_means<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        scratch: &mut Vec<u32>,
        means: &mut [f64],
    ) {
        // The sums are divided by the size in the last pass over them.
        let inverse_size = 1.0 / f64::from(self.size);
        let scale = if self.yeses.is_some() { 1.0 } else { inverse_size };
        match &self.neutral {
            &NeutralSum::Table { first_sum, ref table } => {
                table.draw(simd, stream, means, |mean, outcome| {
                    *mean = (first_sum + f64::from(outcome as i32)) * scale
                });
            }
            NeutralSum::Poisson(poisson) => {
                means.fill_with(|| poisson.sample(&mut stream.scalar) * scale)
            }
            NeutralSum::GammaPoisson(gamma) => means.fill_with(|| {
                // A gamma draw can underflow to zero, which `Poisson` refuses.
                let poisson = Poisson::new(gamma.sample(&mut stream.scalar));
                poisson.map_or(0.0, |poisson| poisson.sample(&mut stream.scalar) * scale)
            }),
        }
        if let Some(yeses) = &self.yeses {
            scratch.resize(2 * means.len(), 0);
            let (counts, trials) = scratch.split_at_mut(means.len());
            trials.fill(self.size);
            yeses.draw(simd, stream, trials, counts);
            for (mean, &count) in means.iter_mut().zip(&*counts) {
                *mean = (*mean + f64::from(count as i32)) * inverse_size;
            }
        }
    }
}

#[simd]
fn convolve<S: Simd>(_: S, long: &[f64], short: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; long.len() + short.len() - 1];
    for (shift, &factor) in short.iter().enumerate() {
        add_multiple(&mut sums[shift..], factor, long);
    }
    sums
}
