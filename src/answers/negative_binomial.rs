//! The negative binomial family, with the dispersion φ = 1/r and so the variance μ + φμ². The
//! Poisson distribution is the ordinary point φ = 0.

use super::{AlongMean, AnswerModel, DISPERSION, Local, MEAN};
use crate::elementary::{ln, ln_1p};
use crate::lanes::*;

#[derive(Clone, Copy)]
pub struct NegativeBinomial<S: Simd> {
    mean: Lanes<S>,
    dispersion: Lanes<S>,
    inverse_mean: Lanes<S>,
    /// 1/(1 + μφ), the paper's 1 − p.
    damping: Lanes<S>,
    /// μ/(1 + μφ), the paper's rp.
    rate: Lanes<S>,
    inverse_rate: Lanes<S>,
}

impl<S: Simd> NegativeBinomial<S> {
    /// 1/(1 + step × φ).
    #[inline(always)]
    fn shrink(&self, step: Lanes<S>) -> Lanes<S> {
        1.0 / (1.0 + step * self.dispersion)
    }
}

impl<S: Simd> AnswerModel<S> for NegativeBinomial<S> {
    const DISPERSED: bool = true;

    #[inline(always)]
    fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        let (inverse_mean, damping) = (1.0 / mean, 1.0 / (1.0 + mean * dispersion));
        let (rate, inverse_rate) = (mean * damping, inverse_mean + dispersion);
        Self { mean, dispersion, inverse_mean, damping, rate, inverse_rate }
    }

    #[inline(always)]
    fn linear(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S> {
        let excess = self.mean * self.dispersion;
        let share = excess.simd_gt(0.0).select(ln_1p(excess) / excess, splat(size.token(), 1.0));
        total * ln(self.rate) - size * (self.mean * share)
    }

    #[inline(always)]
    fn linear_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Local<S> {
        let Self { mean, dispersion, inverse_mean, damping, rate, .. } = *self;
        let (residual, p, squared) = (total - size * mean, rate * dispersion, rate * rate);
        let remainder = log_remainder(p, damping);
        let mut local = Local::zero(mean.token());
        local.gradient[MEAN] = residual * inverse_mean * damping;
        local.gradient[DISPERSION] = size * squared * (0.5 + p * remainder) - total * rate;
        *local.second_mut(MEAN, MEAN) =
            (total * dispersion + size) * dispersion * damping * damping
                - total * inverse_mean * inverse_mean;
        *local.second_mut(MEAN, DISPERSION) = -residual * damping * damping;
        *local.second_mut(DISPERSION, DISPERSION) =
            squared * (total - size * rate * remainder * 2.0);
        local
    }

    #[inline(always)]
    fn step(&self, step: Lanes<S>) -> Lanes<S> {
        ln_1p(step * self.dispersion)
    }

    #[inline(always)]
    fn add_step(&self, local: &mut Local<S>, step: Lanes<S>, count: Lanes<S>) {
        let slope = step * self.shrink(step);
        local.gradient[DISPERSION] += count * slope;
        *local.second_mut(DISPERSION, DISPERSION) -= count * slope * slope;
    }

    #[inline(always)]
    fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        answer * self.inverse_rate * self.shrink((answer - 1.0).max(0.0))
    }

    #[inline(always)]
    fn ratio_along_mean(&self) -> AlongMean<S> {
        let Self { dispersion, inverse_mean, damping, .. } = *self;
        let first = -damping * inverse_mean;
        let second = -first * (inverse_mean + dispersion * damping);
        AlongMean { first, second, mixed: damping * damping }
    }

    #[inline(always)]
    fn ratio_along_dispersion(&self, answer: Lanes<S>) -> [Lanes<S>; 2] {
        let step = (answer - 1.0).max(0.0);
        let last = step * self.shrink(step);
        let first = self.rate - last;
        [first, -first * (self.rate + last)]
    }
}

/// (−log(1 − p) − p − p²/2)/p³, by its series where the subtraction would cancel.
#[inline(always)]
fn log_remainder<S: Simd>(p: Lanes<S>, one_minus_p: Lanes<S>) -> Lanes<S> {
    let mut series = splat(p.token(), 0.0);
    for power in (3..18).rev() {
        series = series * p + 1.0 / f64::from(power);
    }
    let small = p.simd_lt(0.1);
    if small.all_true() {
        return series;
    }
    small.select(series, (-ln(one_minus_p) - p - p * p * 0.5) / (p * p * p))
}
