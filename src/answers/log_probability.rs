//! Arithmetic on the logarithm of a probability, which carries its derivatives along.

use std::ops::{Add, Sub};

use super::derivatives::{DISPERSION, Derivatives, MEAN};
use crate::elementary::{exp, ln, ln_1p};
use crate::lanes::*;

/// Stands in for the logarithm of zero.
const IMPOSSIBLE: f64 = -1e30;

/// The logarithm of a probability, with its first and second derivatives in the neutral mean and
/// the dispersion. Adding two of them multiplies the probabilities.
#[derive(Clone, Copy)]
pub struct LogProbability<S: Simd> {
    pub value: Lanes<S>,
    pub d_mean: Lanes<S>,
    pub d_dispersion: Lanes<S>,
    pub d2_mean: Lanes<S>,
    pub d2_mixed: Lanes<S>,
    pub d2_dispersion: Lanes<S>,
}

impl<S: Simd> LogProbability<S> {
    #[inline(always)]
    pub fn new(value: Lanes<S>, derivatives: &Derivatives<S>) -> Self {
        Self {
            value,
            d_mean: derivatives.gradient[MEAN],
            d_dispersion: derivatives.gradient[DISPERSION],
            d2_mean: derivatives.second(MEAN, MEAN),
            d2_mixed: derivatives.second(MEAN, DISPERSION),
            d2_dispersion: derivatives.second(DISPERSION, DISPERSION),
        }
    }

    #[inline(always)]
    pub fn derivatives(&self) -> Derivatives<S> {
        let mut derivatives = Derivatives::zero(self.value.token());
        derivatives.gradient[MEAN] = self.d_mean;
        derivatives.gradient[DISPERSION] = self.d_dispersion;
        *derivatives.second_mut(MEAN, MEAN) = self.d2_mean;
        *derivatives.second_mut(MEAN, DISPERSION) = self.d2_mixed;
        *derivatives.second_mut(DISPERSION, DISPERSION) = self.d2_dispersion;
        derivatives
    }

    /// A logarithm that does not depend on the parameters.
    #[inline(always)]
    pub fn constant(value: Lanes<S>) -> Self {
        Self::new(value, &Derivatives::zero(value.token()))
    }

    #[inline(always)]
    pub fn impossible(simd: S) -> Self {
        Self::constant(splat(simd, IMPOSSIBLE))
    }

    /// Combines each field with the same field of `other`.
    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(Lanes<S>, Lanes<S>) -> Lanes<S>) -> Self {
        Self {
            value: combine(self.value, other.value),
            d_mean: combine(self.d_mean, other.d_mean),
            d_dispersion: combine(self.d_dispersion, other.d_dispersion),
            d2_mean: combine(self.d2_mean, other.d2_mean),
            d2_mixed: combine(self.d2_mixed, other.d2_mixed),
            d2_dispersion: combine(self.d2_dispersion, other.d2_dispersion),
        }
    }

    /// Takes `if_true` in the lanes of the `mask`, and `if_false` in the others.
    #[inline(always)]
    pub fn select(mask: Mask<S>, if_true: Self, if_false: Self) -> Self {
        if_true.zip(
            if_false,
            #[inline(always)]
            |a, b| mask.select(a, b),
        )
    }

    /// The probability raised to this power.
    #[inline(always)]
    pub fn power(self, exponent: Lanes<S>) -> Self {
        self.zip(
            self,
            #[inline(always)]
            |log, _| log * exponent,
        )
    }

    /// x log a + y log b, which is the logarithm of aˣbʸ.
    #[inline(always)]
    pub fn weighted_sum(a: Self, x: Lanes<S>, b: Self, y: Lanes<S>) -> Self {
        a.zip(
            b,
            #[inline(always)]
            |a, b| a * x + b * y,
        )
    }

    /// The derivatives of log(a + b), given the shares of a and b in their sum. The `value` of the
    /// result has no meaning.
    #[inline(always)]
    pub fn derivatives_of_sum(a: Self, share_a: Lanes<S>, b: Self, share_b: Lanes<S>) -> Self {
        let (gap, both) = (b - a, share_a * share_b);
        let mut sum = Self::weighted_sum(a, share_a, b, share_b);
        sum.d2_mean += both * gap.d_mean * gap.d_mean;
        sum.d2_mixed += both * gap.d_mean * gap.d_dispersion;
        sum.d2_dispersion += both * gap.d_dispersion * gap.d_dispersion;
        sum
    }

    /// The probability that either this event or the `other` happens. They must be exclusive.
    #[inline(always)]
    pub fn either(self, other: Self) -> Self {
        let Rescaled { log_scale, a, b } = Rescaled::new(self.value, other.value);
        let inverse = 1.0 / (a + b);
        let value = log_scale + ln_1p(a.min(b));
        Self { value, ..Self::derivatives_of_sum(self, a * inverse, other, b * inverse) }
    }
}

/// A sum of probabilities, with its derivatives. Its fields are those of a [`LogProbability`], but
/// they describe the sum and not its logarithm, so that adding a term needs no logarithm.
#[derive(Clone, Copy)]
pub struct ProbabilitySum<S: Simd>(LogProbability<S>);

impl<S: Simd> ProbabilitySum<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(LogProbability::constant(splat(simd, 0.0)))
    }

    /// Adds a `probability`, whose logarithm is `term`.
    #[inline(always)]
    pub fn add(&mut self, probability: Lanes<S>, term: LogProbability<S>) {
        let sum = &mut self.0;
        sum.value += probability;
        sum.d_mean += probability * term.d_mean;
        sum.d_dispersion += probability * term.d_dispersion;
        sum.d2_mean += probability * (term.d2_mean + term.d_mean * term.d_mean);
        sum.d2_mixed += probability * (term.d2_mixed + term.d_mean * term.d_dispersion);
        sum.d2_dispersion +=
            probability * (term.d2_dispersion + term.d_dispersion * term.d_dispersion);
    }

    #[inline(always)]
    pub fn total(&self) -> Lanes<S> {
        self.0.value
    }

    #[inline(always)]
    pub fn log(&self) -> LogProbability<S> {
        self.log_of(self.0.value.max(f64::MIN_POSITIVE), 1.0)
    }

    /// The logarithm of one minus the sum. It is inexact where that is below about 1e-10.
    #[inline(always)]
    pub fn complement(&self) -> LogProbability<S> {
        self.log_of((1.0 - self.0.value).max(1e-15), -1.0)
    }

    /// The logarithm of a `probability` whose derivatives are those of the sum, times `sign`.
    #[inline(always)]
    fn log_of(&self, probability: Lanes<S>, sign: f64) -> LogProbability<S> {
        let (sum, factor) = (&self.0, sign / probability);
        let (d_mean, d_dispersion) = (sum.d_mean * factor, sum.d_dispersion * factor);
        LogProbability {
            value: ln(probability),
            d_mean,
            d_dispersion,
            d2_mean: sum.d2_mean * factor - d_mean * d_mean,
            d2_mixed: sum.d2_mixed * factor - d_mean * d_dispersion,
            d2_dispersion: sum.d2_dispersion * factor - d_dispersion * d_dispersion,
        }
    }
}

impl<S: Simd> Add for LogProbability<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |a, b| a + b,
        )
    }
}

impl<S: Simd> Sub for LogProbability<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |a, b| a - b,
        )
    }
}

/// Two probabilities, each divided by the larger of the two so that their sum cannot underflow.
#[derive(Clone, Copy)]
pub struct Rescaled<S: Simd> {
    /// The logarithm of the larger probability.
    pub log_scale: Lanes<S>,
    pub a: Lanes<S>,
    pub b: Lanes<S>,
}

impl<S: Simd> Rescaled<S> {
    #[inline(always)]
    pub fn new(log_a: Lanes<S>, log_b: Lanes<S>) -> Self {
        let (zero, one) = (splat(log_a.token(), 0.0), splat(log_a.token(), 1.0));
        let gap = (log_a - log_b).abs();
        let (is_visible, mut smaller) = (gap.simd_lt(600.0), zero);
        if is_visible.any_true() {
            smaller = is_visible.select(exp(-gap.min(600.0)), zero);
        }
        let a_is_larger = log_a.simd_ge(log_b);
        Self {
            log_scale: log_a.max(log_b),
            a: a_is_larger.select(one, smaller),
            b: a_is_larger.select(smaller, one),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// The probability μ itself, at μ = 1/4.
    fn quarter<S: Simd>(simd: S) -> LogProbability<S> {
        LogProbability {
            d_mean: splat(simd, 4.0),
            d2_mean: splat(simd, -16.0),
            ..LogProbability::constant(splat(simd, libm::log(0.25)))
        }
    }

    #[test]
    fn either_adds_the_probabilities() {
        // μ + μ² = 5/16 has the slope 3/2 and the second derivative 2.
        let mean = quarter(portable());
        let sum = mean.either(mean + mean);
        assert_close(sum.value[0], libm::log(5.0 / 16.0));
        assert_close(sum.d_mean[0], 4.8);
        assert_close(sum.d2_mean[0], 6.4 - 4.8 * 4.8);
    }

    #[test]
    fn the_complement_is_one_minus_the_probability() {
        let mut sum = ProbabilitySum::zero(portable());
        sum.add(splat(portable(), 0.25), quarter(portable()));
        let complement = sum.complement();
        assert_close(complement.value[0], libm::log(0.75));
        assert_close(complement.d_mean[0], -4.0 / 3.0);
        assert_close(complement.d2_mean[0], -16.0 / 9.0);
    }
}
