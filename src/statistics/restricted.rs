//! The paper's tests in the classic design, which take the neutral variance from a model.

use crate::lanes::*;
use crate::likelihood::{DispersionScratch, fit_dispersion};
use crate::table::Surveys;
use crate::variance::{Estimate, Term};

/// How a neutral question is estimated from a control group alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum NeutralEstimator {
    Poisson,
    Moments,
    MaximumLikelihood,
}

/// Tests (2) and (15), and their mixture, with the weights (3) and (16).
#[inline(always)]
pub fn estimate<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
    estimators: &[NeutralEstimator],
    room: &mut DispersionScratch<S>,
) -> Estimate<S> {
    let a = Modelled::new(simd, surveys, terms[0].cell, terms[1].cell, estimators[0], room);
    let b = Modelled::new(simd, surveys, terms[2].cell, terms[3].cell, estimators[1], room);
    let (variance_a, variance_b) = (a.variance_at(a.prevalence), b.variance_at(b.prevalence));
    let pooled =
        (variance_b * a.prevalence + variance_a * b.prevalence) / (variance_a + variance_b);
    let variance = a.variance_at(pooled) + b.variance_at(pooled);
    // A variance that is zero but for rounding is not positive.
    let defined = variance.min(variance_a).min(variance_b).simd_gt(1e-14 * a.share.min(b.share));
    let zero = splat(simd, 0.0);
    Estimate::symmetric(a.prevalence - b.prevalence, defined.select(variance, zero), zero)
}

/// A population's prevalence, with the variance that a model of its neutral question implies.
struct Modelled<S: Simd> {
    prevalence: Lanes<S>,
    /// The neutral question's part of the variance, V (1/c + 1/t).
    neutral: Lanes<S>,
    /// One over the size of the treatment group.
    share: f64,
}

impl<S: Simd> Modelled<S> {
    #[inline(always)]
    fn new(
        simd: S,
        surveys: &(impl Surveys<S> + ?Sized),
        treatment: usize,
        control: usize,
        estimator: NeutralEstimator,
        room: &mut DispersionScratch<S>,
    ) -> Self {
        let variance = neutral_variance(simd, surveys, control, estimator, room);
        let (x, y) = (surveys.moments(simd, control), surveys.moments(simd, treatment));
        Self {
            prevalence: y.mean - x.mean,
            neutral: variance * (y.inverse_size + x.inverse_size),
            share: y.inverse_size,
        }
    }

    #[inline(always)]
    fn variance_at(&self, prevalence: Lanes<S>) -> Lanes<S> {
        self.neutral + prevalence * (1.0 - prevalence) * self.share
    }
}

/// The variance of the Poisson or negative binomial distribution fitted to one group.
#[inline(always)]
pub fn neutral_variance<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    group: usize,
    estimator: NeutralEstimator,
    room: &mut DispersionScratch<S>,
) -> Lanes<S> {
    // Each arm loads no more of the moments than it uses.
    match estimator {
        NeutralEstimator::Poisson => surveys.moments(simd, group).mean,
        NeutralEstimator::Moments => {
            let x = surveys.moments(simd, group);
            (x.variance_of_mean() * x.size).max(x.mean)
        }
        NeutralEstimator::MaximumLikelihood => {
            let dispersion = fit_dispersion(simd, surveys, group, room);
            let mean = surveys.moments(simd, group).mean;
            mean + mean * mean * dispersion
        }
    }
}
