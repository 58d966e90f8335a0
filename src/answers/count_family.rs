//! What a likelihood needs of a family of counts.

use super::derivatives::Derivatives;
use crate::lanes::*;

/// Stands in for a mean of zero, at which the families would divide zero by zero.
pub const MIN_MEAN: f64 = 1e-30;

/// The probabilities f of a neutral count, given its mean μ and its dispersion φ.
///
/// They are written in three parts, so that a whole table needs few logarithms:
///
/// log f(k) = (a part linear in k) + Σ_{j<k} (the term of step j) − log k!.
///
/// The default methods are those of a family without a dispersion, and compile to nothing.
pub trait CountFamily<S: Simd>: Copy {
    const HAS_DISPERSION: bool;

    fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self;

    /// The linear part, summed over `size` answers that add up to `total`.
    fn linear_part(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S>;

    fn linear_part_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Derivatives<S>;

    /// The term of the step from the answer j to j + 1. It depends on the dispersion alone.
    #[inline(always)]
    fn step_term(&self, step: Lanes<S>) -> Lanes<S> {
        splat(step.token(), 0.0)
    }

    /// Adds the derivatives of the steps' terms from `first_step` on. `exceeding` says for each of
    /// these steps how many answers lie above it.
    #[inline(always)]
    fn add_step_derivatives(
        &self,
        _sums: &mut Derivatives<S>,
        _first_step: usize,
        _exceeding: &[Lanes<S>],
    ) {
    }

    /// The ratio R = f(k − 1)/f(k): how much likelier the report k is after a yes than after a no.
    #[inline(always)]
    fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        answer / self.ratio_divisor(answer)
    }

    /// The divisor d for which R = k/d.
    fn ratio_divisor(&self, answer: Lanes<S>) -> Lanes<S>;

    /// The derivatives of log R that involve the mean. They are the same for every answer.
    fn log_ratio_in_mean(&self) -> InMean<S>;

    /// The derivatives of log R in the dispersion alone.
    #[inline(always)]
    fn log_ratio_in_dispersion(&self, answer: Lanes<S>) -> InDispersion<S> {
        InDispersion::zero(answer.token())
    }
}

/// Derivatives in the mean.
pub struct InMean<S: Simd> {
    pub first: Lanes<S>,
    pub second: Lanes<S>,
    /// The second derivative in the mean and the dispersion.
    pub mixed: Lanes<S>,
}

/// Derivatives in the dispersion.
#[derive(Clone, Copy)]
pub struct InDispersion<S: Simd> {
    pub first: Lanes<S>,
    pub second: Lanes<S>,
}

impl<S: Simd> InDispersion<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { first: splat(simd, 0.0), second: splat(simd, 0.0) }
    }
}
