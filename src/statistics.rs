//! The moment estimates and their test statistics, for eight surveys at once.

use crate::lanes::*;
use crate::layout::{Arms, Contrast, Layout};
use crate::likelihood::{NeutralEstimator, fit_dispersion};
use crate::table::{Moments, Table, Tables};

/// A skewness this small moves a one-sided 5% test by 0.1 points. It is left alone, so that nearly
/// balanced surveys get exactly Welch's result.
pub const NEGLIGIBLE_SKEWNESS: f64 = 0.01;
/// A larger skewness rests on a few outliers, and a one-term expansion cannot follow it.
pub const LARGEST_SKEWNESS: f64 = 0.25;

/// Eight surveys with the same groups: simulated ones, or one observed survey eight times.
pub trait Surveys<S: Simd> {
    fn moments(&self, simd: S, group: usize) -> Moments<S>;
    fn tables(&self, simd: S, group: usize, out: &mut Tables<S>);
}

impl<S: Simd> Surveys<S> for [Table] {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        self[group].moments(simd)
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut Tables<S>) {
        out.reset(self[group].size);
        for (answer, count) in self[group].cells() {
            out.push(splat(simd, answer), splat(simd, count));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Welch's test; Student's where the question is shared.
    T,
    /// The same, with Welch's test corrected for the skewness that unequal groups leave.
    Corrected,
    /// The paper's tests, with the population's and the baseline's estimators of r and p.
    Restricted([NeutralEstimator; 2]),
}

impl Method {
    /// Whether it fits anything by iteration, which can be slow.
    pub fn fits(self) -> bool {
        matches!(self, Self::Restricted(estimators) if estimators.contains(&NeutralEstimator::MaximumLikelihood))
    }
}

/// An estimate and its sampling distribution. Without a positive variance there is no test.
#[derive(Clone, Copy)]
pub struct Estimate<S: Simd> {
    pub value: Lanes<S>,
    pub variance: Lanes<S>,
    /// One over the degrees of freedom; zero for a normal reference.
    pub inverse_df: Lanes<S>,
    pub skewness: Lanes<S>,
}

impl<S: Simd> Estimate<S> {
    #[inline(always)]
    fn symmetric(value: Lanes<S>, variance: Lanes<S>, inverse_df: f64) -> Self {
        let simd = value.token();
        Self { value, variance, inverse_df: splat(simd, inverse_df), skewness: splat(simd, 0.0) }
    }

    /// The statistic against `null`, through Hall's (1992) cubic, which is the identity at zero
    /// skewness. It is NaN where the test is undefined.
    #[inline(always)]
    pub fn statistic(&self, null: f64) -> Lanes<S> {
        let t = (self.value - null) / self.variance.sqrt();
        let bend = self.skewness * t * (1.0 / 3.0);
        let corrected = t * (1.0 + bend + bend * bend * (1.0 / 3.0)) + self.skewness * (1.0 / 6.0);
        self.variance.simd_gt(0.0).select(corrected, splat(t.token(), f64::NAN))
    }
}

#[inline(always)]
pub fn estimate<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    contrast: Contrast,
    method: Method,
) -> Estimate<S> {
    let corrected = method == Method::Corrected;
    match (contrast, method) {
        (Contrast::Shared([population, baseline]), _) => {
            let restricted = matches!(method, Method::Restricted(_));
            pooled(surveys.moments(simd, population), surveys.moments(simd, baseline), restricted)
        }
        (Contrast::Separate(arms), Method::Restricted(estimators)) => restricted([
            Modelled::new(simd, surveys, arms[0], estimators[0]),
            Modelled::new(simd, surveys, arms[1], estimators[1]),
        ]),
        (Contrast::Separate(arms), _) => welch(simd, surveys, &arms, corrected),
        (Contrast::Prevalence(arms), _) => welch(simd, surveys, &[arms], corrected),
    }
}

/// Test (7) if `restricted`, else Student's test. They differ in the divisor and the reference.
#[inline(always)]
fn pooled<S: Simd>(population: Moments<S>, baseline: Moments<S>, restricted: bool) -> Estimate<S> {
    let squares = population.variance * population.size + baseline.variance * baseline.size;
    let size = population.size + baseline.size;
    let (divisor, inverse_df) =
        if restricted { (size, 0.0) } else { (size - 2.0, 1.0 / (size - 2.0)) };
    let variance = squares * ((population.share + baseline.share) / divisor);
    Estimate::symmetric(population.mean - baseline.mean, variance, inverse_df)
}

/// Welch's estimate of the first population's prevalence, less the second's if there is one.
///
/// The skewness takes each question's moments from both of its groups, since both answer it. That
/// is far steadier than four separate third moments, and exactly zero for groups of equal size.
#[inline(always)]
fn welch<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    populations: &[Arms],
    corrected: bool,
) -> Estimate<S> {
    let zero = splat(simd, 0.0);
    let [mut value, mut variance, mut spread, mut second, mut third] = [zero; 5];
    let mut skewed = false;
    for (arms, sign) in populations.iter().zip([1.0, -1.0]) {
        let (y, x) = (surveys.moments(simd, arms.treatment), surveys.moments(simd, arms.control));
        value += (y.mean - x.mean) * sign;
        for group in [y, x] {
            let part = group.variance_of_mean();
            variance += part;
            spread += part * part * (1.0 / (group.size - 1.0));
        }
        let (t, c) = (y.size, x.size);
        skewed |= corrected && t != c;
        second += (y.variance * t + x.variance * c) * (1.0 / (t * c));
        third += (y.third * t + x.third * c) * (sign * (c - t) / (t * t * c * c));
    }
    let mut skewness = zero;
    if skewed {
        let size = third.abs() / (second * second.sqrt()) - NEGLIGIBLE_SKEWNESS;
        skewness = size.simd_gt(0.0).select(size.min(LARGEST_SKEWNESS).copysign(third), zero);
    }
    Estimate { value, variance, inverse_df: spread / (variance * variance), skewness }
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
        arms: Arms,
        estimator: NeutralEstimator,
    ) -> Self {
        let (y, x) = (surveys.moments(simd, arms.treatment), surveys.moments(simd, arms.control));
        let variance = neutral_variance(simd, surveys, arms.control, estimator);
        Self {
            prevalence: y.mean - x.mean,
            neutral: variance * (y.share + x.share),
            share: y.share,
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
) -> Lanes<S> {
    let x = surveys.moments(simd, group);
    match estimator {
        NeutralEstimator::Poisson => x.mean,
        NeutralEstimator::Moments => (x.variance_of_mean() * x.size).max(x.mean),
        NeutralEstimator::MaximumLikelihood => {
            x.mean + x.mean * x.mean * fit_dispersion(simd, surveys, group)
        }
    }
}

/// Tests (2) and (15), and their mixture, with the weights (3) and (16).
#[inline(always)]
fn restricted<S: Simd>([a, b]: [Modelled<S>; 2]) -> Estimate<S> {
    let (variance_a, variance_b) = (a.variance_at(a.prevalence), b.variance_at(b.prevalence));
    let pooled =
        (variance_b * a.prevalence + variance_a * b.prevalence) / (variance_a + variance_b);
    let variance = a.variance_at(pooled) + b.variance_at(pooled);
    // A variance that is zero but for rounding is not positive.
    let defined = variance.min(variance_a).min(variance_b).simd_gt(1e-14 * a.share.min(b.share));
    let variance = defined.select(variance, splat(variance.token(), 0.0));
    Estimate::symmetric(a.prevalence - b.prevalence, variance, 0.0)
}

/// The F statistic for equal prevalences, and one over its denominator's degrees of freedom:
/// Fisher's analysis of variance where the question is shared, else Welch's (1951).
#[inline(always)]
pub fn homogeneity<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    layout: &Layout,
) -> (Lanes<S>, Lanes<S>) {
    let zero = splat(simd, 0.0);
    let k = layout.populations as f64;
    // One pass: a running weighted mean and sum of squares, and the sums for Welch's correction.
    let [mut weights, mut centre, mut between, mut within] = [zero; 4];
    let mut by_df = [zero; 3];
    for population in 0..layout.populations {
        let (value, weight) = match layout.arms(population).filter(|_| layout.questions.len() > 1) {
            Some(arms) => {
                let own = welch(simd, surveys, &[arms], false);
                let weight = 1.0 / own.variance;
                by_df[0] += own.inverse_df;
                by_df[1] += own.inverse_df * weight;
                by_df[2] += own.inverse_df * weight * weight;
                (own.value, weight)
            }
            None => {
                let own = surveys.moments(simd, population);
                within += own.variance * own.size;
                (own.mean, splat(simd, own.size))
            }
        };
        let (gap, share) = (value - centre, weight / (weights + weight));
        between += gap * gap * weights * share;
        centre += gap * share;
        weights += weight;
    }
    let (scale, inverse_df) = if layout.questions.len() > 1 {
        let unevenness = by_df[0] - (by_df[1] * 2.0 - by_df[2] / weights) / weights;
        let unevenness = unevenness * (1.0 / (k * k - 1.0));
        (1.0 + unevenness * (2.0 * (k - 2.0)), unevenness * 3.0)
    } else {
        (within / (weights - k), 1.0 / (weights - k))
    };
    let statistic = between / (scale * (k - 1.0));
    (scale.simd_gt(0.0).select(statistic, splat(simd, f64::NAN)), inverse_df)
}
