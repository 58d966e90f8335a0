//! The Poisson family: log f(k) = k log μ − μ − log k!.

use super::{AlongMean, CountFamily, Local, MEAN};
use crate::elementary::ln;
use crate::lanes::*;

#[derive(Clone, Copy)]
pub struct Poisson<S: Simd> {
    mean: Lanes<S>,
    inverse_mean: Lanes<S>,
}

impl<S: Simd> CountFamily<S> for Poisson<S> {
    const DISPERSED: bool = false;

    #[inline(always)]
    fn new(mean: Lanes<S>, _: Lanes<S>) -> Self {
        Self { mean, inverse_mean: 1.0 / mean }
    }

    #[inline(always)]
    fn linear(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S> {
        total * ln(self.mean) - size * self.mean
    }

    #[inline(always)]
    fn linear_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Local<S> {
        let mut local = Local::zero(size.token());
        local.gradient[MEAN] = (total - size * self.mean) * self.inverse_mean;
        *local.second_mut(MEAN, MEAN) = -total * self.inverse_mean * self.inverse_mean;
        local
    }

    #[inline(always)]
    fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        answer * self.inverse_mean
    }

    #[inline(always)]
    fn divisor(&self, _: Lanes<S>) -> Lanes<S> {
        self.mean
    }

    #[inline(always)]
    fn ratio_along_mean(&self) -> AlongMean<S> {
        let first = -self.inverse_mean;
        AlongMean { first, second: first * first, mixed: splat(first.token(), 0.0) }
    }
}
