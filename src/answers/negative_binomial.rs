//! The negative binomial family, with the dispersion φ = 1/r and so the variance μ + φμ². The
//! Poisson distribution is the ordinary point φ = 0.

use super::{AlongMean, CountFamily, DISPERSION, Local, MEAN};
use crate::elementary::{ln, ln_1p, polynomial, series};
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
}

impl<S: Simd> CountFamily<S> for NegativeBinomial<S> {
    const DISPERSED: bool = true;

    #[inline(always)]
    fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        let (inverse_mean, damping) = (1.0 / mean, 1.0 / (1.0 + mean * dispersion));
        Self { mean, dispersion, inverse_mean, damping, rate: mean * damping }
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

    /// Divisions set the pace, so two steps share one.
    #[inline(always)]
    fn add_steps(&self, local: &mut Local<S>, first: usize, counts: &[Lanes<S>]) {
        let (mut step, (pairs, odd)) = (first as f64, counts.as_chunks());
        let mut sums = [local.gradient[DISPERSION], local.second(DISPERSION, DISPERSION)];
        for &[of_a, of_b] in pairs {
            let (a, b) = (self.dispersion * step + 1.0, self.dispersion * (step + 1.0) + 1.0);
            let inverse = 1.0 / (a * b);
            add_slope(&mut sums, b * step * inverse, of_a);
            add_slope(&mut sums, a * (step + 1.0) * inverse, of_b);
            step += 2.0;
        }
        if let &[count] = odd {
            add_slope(&mut sums, step / (self.dispersion * step + 1.0), count);
        }
        [local.gradient[DISPERSION], *local.second_mut(DISPERSION, DISPERSION)] = sums;
    }

    #[inline(always)]
    fn divisor(&self, answer: Lanes<S>) -> Lanes<S> {
        self.rate * (1.0 + (answer - 1.0).max(0.0) * self.dispersion)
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
        let last = step / (step * self.dispersion + 1.0);
        let first = self.rate - last;
        [first, -first * (self.rate + last)]
    }
}

/// Adds a step's first and second derivative, which follow from its `slope`.
#[inline(always)]
fn add_slope<S: Simd>(sums: &mut [Lanes<S>; 2], slope: Lanes<S>, count: Lanes<S>) {
    *sums = [sums[0] + count * slope, sums[1] - count * slope * slope];
}

const REMAINDER_SERIES: [f64; 16] =
    series(1.0, [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18]);

/// (−log(1 − p) − p − p²/2)/p³, by its series where the subtraction would cancel.
#[inline(always)]
fn log_remainder<S: Simd>(p: Lanes<S>, one_minus_p: Lanes<S>) -> Lanes<S> {
    let small = p.simd_lt(0.1);
    let mut found = splat(p.token(), 0.0);
    if small.any_true() {
        found = polynomial(p, &REMAINDER_SERIES);
    }
    if !small.all_true() {
        found = small.select(found, (-ln(one_minus_p) - p - p * p * 0.5) * (1.0 / (p * p * p)));
    }
    found
}
