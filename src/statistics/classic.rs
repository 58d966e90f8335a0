//! The paper's tests in the classic design, which take the neutral variance from a model.

use crate::lanes::*;
use crate::likelihood::{DispersionScratch, fit_dispersion};
use crate::table::Surveys;
use crate::variance::{Estimate, Term};

/// How the variance V of a neutral question is estimated from the control group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum NeutralEstimator {
    /// The Poisson variance, which is the mean. This gives test (2).
    Poisson,
    /// The variance of the negative binomial that is fitted by moments. This gives test (15).
    Moments,
    /// The variance of the negative binomial that is fitted by maximum likelihood.
    MaximumLikelihood,
}

/// The paper's tests (2) and (15), for a difference between two prevalences. The two populations
/// may have different families.
///
/// The variance of the difference is evaluated at the common prevalence π̄ of the null hypothesis.
/// Here π̄ is the precision-weighted mean of the two estimates, (3) and (16). The statistic is
/// referred to the normal distribution, and is undefined unless all three variances are positive.
#[inline(always)]
pub fn restricted_classic<S: Simd>(
    a: ClassicPopulation<S>,
    b: ClassicPopulation<S>,
) -> Estimate<S> {
    let (variance_a, variance_b) = (a.variance_at(a.prevalence), b.variance_at(b.prevalence));
    let common =
        (variance_b * a.prevalence + variance_a * b.prevalence) / (variance_a + variance_b);
    let variance = a.variance_at(common) + b.variance_at(common);

    // A variance that differs from zero only by rounding error does not count as positive.
    let rounding = 1e-14 * a.inverse_treated.min(b.inverse_treated);
    let is_defined = variance.min(variance_a).min(variance_b).simd_gt(rounding);
    let zero = splat(variance.token(), 0.0);
    Estimate::symmetric(a.prevalence - b.prevalence, is_defined.select(variance, zero), zero)
}

/// One population, with t treated respondents and c in its control group.
pub struct ClassicPopulation<S: Simd> {
    /// The difference in means.
    prevalence: Lanes<S>,
    /// V (1/c + 1/t), which is the neutral question's part of the variance of that difference.
    neutral_part: Lanes<S>,
    /// 1/t.
    inverse_treated: f64,
}

impl<S: Simd> ClassicPopulation<S> {
    /// The `terms` are the population's treatment group and its control group.
    #[inline(always)]
    pub fn new(
        simd: S,
        surveys: &(impl Surveys<S> + ?Sized),
        terms: &[Term],
        estimator: NeutralEstimator,
        scratch: &mut DispersionScratch<S>,
    ) -> Self {
        let (treatment, control) = (terms[0].cell, terms[1].cell);
        let variance = neutral_variance(simd, surveys, control, estimator, scratch);
        let (treatment, control) =
            (surveys.moments(simd, treatment), surveys.moments(simd, control));
        Self {
            prevalence: treatment.mean - control.mean,
            neutral_part: variance * (treatment.inverse_size + control.inverse_size),
            inverse_treated: treatment.inverse_size,
        }
    }

    /// The variance of the estimate if the true prevalence is π: V (1/c + 1/t) + π(1 − π)/t.
    #[inline(always)]
    fn variance_at(&self, prevalence: Lanes<S>) -> Lanes<S> {
        self.neutral_part + prevalence * (1.0 - prevalence) * self.inverse_treated
    }
}

/// The variance V of the Poisson or negative binomial distribution that is fitted to one group.
#[inline(always)]
pub fn neutral_variance<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    group: usize,
    estimator: NeutralEstimator,
    scratch: &mut DispersionScratch<S>,
) -> Lanes<S> {
    // Each branch asks for the moments itself, so that it loads only those that it uses.
    match estimator {
        NeutralEstimator::Poisson => surveys.moments(simd, group).mean,
        NeutralEstimator::Moments => {
            // A sample variance below the mean gives the Poisson limit.
            let moments = surveys.moments(simd, group);
            (moments.variance_of_mean() * moments.size).max(moments.mean)
        }
        NeutralEstimator::MaximumLikelihood => {
            let dispersion = fit_dispersion(simd, surveys, group, scratch);
            let mean = surveys.moments(simd, group).mean;
            mean + mean * mean * dispersion
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::{MomentTest, Statistic};
    use crate::testing::{assert_close, assert_within, table_of};

    /// The groups are in the order of the terms.
    fn statistic(groups: [&[u32]; 4], estimators: [NeutralEstimator; 2]) -> f64 {
        let terms = [(0, 1.0, 0), (1, -1.0, 0), (2, -1.0, 1), (3, 1.0, 1)]
            .map(|(cell, coefficient, question)| Term { cell, coefficient, question });
        let (terms, estimators) = (terms.into(), estimators.into());
        let test = MomentTest { statistic: Statistic::RestrictedClassic, terms, estimators };
        let (simd, tables) = (portable(), groups.map(table_of));
        test.estimate(simd, &tables[..], &mut DispersionScratch::new(simd)).statistic(0.0)[0]
    }

    fn variance(answers: &[u32], estimator: NeutralEstimator) -> f64 {
        let (simd, tables) = (portable(), [table_of(answers)]);
        neutral_variance(simd, &tables[..], 0, estimator, &mut DispersionScratch::new(simd))[0]
    }

    /// The prevalences are 1/2 and 0. Both control groups have mean 1 and sample variance 2.
    const GROUPS: [&[u32]; 4] = [&[1, 2], &[0, 2], &[1, 1], &[0, 2]];

    #[test]
    fn test_2_takes_the_variance_at_the_weighted_prevalence() {
        // The estimates have the variances 9/8 and 1, so π̄ = 4/17.
        let variance: f64 = 1.0 + 1.0 + (4.0 / 17.0) * (13.0 / 17.0);
        assert_close(statistic(GROUPS, [NeutralEstimator::Poisson; 2]), 0.5 / variance.sqrt());
    }

    #[test]
    fn test_15_takes_the_sample_variance_of_the_control_group() {
        // The estimates have the variances 17/8 and 2, so π̄ = 8/33.
        let variance: f64 = 2.0 + 2.0 + (8.0 / 33.0) * (25.0 / 33.0);
        assert_close(statistic(GROUPS, [NeutralEstimator::Moments; 2]), 0.5 / variance.sqrt());
    }

    #[test]
    fn a_negative_variance_leaves_the_test_undefined() {
        // A prevalence of 3 has π(1 − π) = −6, and the control group adds no variance.
        let groups = [&[3, 3], &[0, 0], GROUPS[2], GROUPS[3]];
        assert!(statistic(groups, [NeutralEstimator::Poisson; 2]).is_nan());
    }

    #[test]
    fn underdispersed_answers_give_the_poisson_limit() {
        for estimator in [NeutralEstimator::Moments, NeutralEstimator::MaximumLikelihood] {
            assert_close(variance(&[1, 2, 2, 3], estimator), 2.0);
        }
    }

    #[test]
    fn the_fitted_variance_solves_the_likelihood_equation() {
        // The size r = μ²/(V − μ) must satisfy Σᵢ Σ_{j<kᵢ} 1/(r + j) = n log(1 + μ/r).
        let (answers, mean) = ([0, 0, 1, 2, 7], 2.0);
        let r = mean * mean / (variance(&answers, NeutralEstimator::MaximumLikelihood) - mean);
        let steps = answers.iter().flat_map(|&k| 0..k).map(|j| 1.0 / (r + f64::from(j)));
        assert_within(steps.sum(), 5.0 * libm::log1p(mean / r), 1e-8);
    }
}
