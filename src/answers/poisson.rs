//! The Poisson family: log f(k) = k log μ − μ − log k!.

use super::count_family::{CountFamily, InMean};
use super::derivatives::{Derivatives, MEAN};
use crate::elementary::ln;
use crate::lanes::*;

#[derive(Clone, Copy)]
pub struct Poisson<S: Simd> {
    mean: Lanes<S>,
    inverse_mean: Lanes<S>,
}

impl<S: Simd> CountFamily<S> for Poisson<S> {
    const HAS_DISPERSION: bool = false;

    #[inline(always)]
    fn new(mean: Lanes<S>, _: Lanes<S>) -> Self {
        Self { mean, inverse_mean: 1.0 / mean }
    }

    #[inline(always)]
    fn linear_part(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S> {
        total * ln(self.mean) - size * self.mean
    }

    #[inline(always)]
    fn linear_part_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Derivatives<S> {
        let mut derivatives = Derivatives::zero(size.token());
        derivatives.gradient[MEAN] = (total - size * self.mean) * self.inverse_mean;
        *derivatives.second_mut(MEAN, MEAN) = -total * self.inverse_mean * self.inverse_mean;
        derivatives
    }

    #[inline(always)]
    fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        answer * self.inverse_mean
    }

    #[inline(always)]
    fn ratio_divisor(&self, _: Lanes<S>) -> Lanes<S> {
        self.mean
    }

    #[inline(always)]
    fn log_ratio_in_mean(&self) -> InMean<S> {
        let first = -self.inverse_mean;
        InMean { first, second: first * first, mixed: splat(first.token(), 0.0) }
    }
}
