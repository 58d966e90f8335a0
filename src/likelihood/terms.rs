//! The terms of the log-likelihood and their derivatives. Every fit is built from these.
//!
//! `NB` is false where the dispersion is held at zero, which compiles its terms away.

use std::ops::AddAssign;

use crate::lanes::*;

pub const MEAN: usize = 0;
pub const DISPERSION: usize = 1;
pub const PREVALENCE: usize = 2;

/// First and second derivatives in the mean, the dispersion and one prevalence.
#[derive(Clone, Copy)]
pub struct Local<S: Simd> {
    pub gradient: [Lanes<S>; 3],
    /// The lower triangle, by rows.
    hessian: [Lanes<S>; 6],
    /// The gradient is extrapolated over the inner climbs' last steps, and is off by about this
    /// much per unit of the parameter's logarithm.
    pub slack: Lanes<S>,
}

const fn entry(a: usize, b: usize) -> usize {
    if a > b { a * (a + 1) / 2 + b } else { b * (b + 1) / 2 + a }
}

impl<S: Simd> Local<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self { gradient: [zero; 3], hessian: [zero; 6], slack: zero }
    }

    #[inline(always)]
    pub fn second(&self, a: usize, b: usize) -> Lanes<S> {
        self.hessian[entry(a, b)]
    }

    /// The derivatives after a `step` along `AXIS` to its maximum. Where `inverse` is zero rather
    /// than one over the curvature, the parameter is stuck at a bound and does not follow the others.
    #[inline(always)]
    pub fn without<const AXIS: usize>(
        &self,
        step: Lanes<S>,
        inverse: Lanes<S>,
        slack: Lanes<S>,
    ) -> Self {
        let mut rest = Self::zero(step.token());
        rest.slack = self.slack + slack;
        let (a, b) = ((AXIS + 1) % 3, (AXIS + 2) % 3);
        let (follow_a, follow_b) = (self.second(a, AXIS) * inverse, self.second(b, AXIS) * inverse);
        rest.gradient[a] = self.gradient[a] + self.second(a, AXIS) * step;
        rest.gradient[b] = self.gradient[b] + self.second(b, AXIS) * step;
        rest.hessian[entry(a, a)] = self.second(a, a) - follow_a * self.second(a, AXIS);
        rest.hessian[entry(a, b)] = self.second(a, b) - follow_a * self.second(b, AXIS);
        rest.hessian[entry(b, b)] = self.second(b, b) - follow_b * self.second(b, AXIS);
        rest
    }
}

impl<S: Simd> AddAssign for Local<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.slack += other.slack;
        for axis in 0..3 {
            self.gradient[axis] += other.gradient[axis];
        }
        for index in 0..6 {
            self.hessian[index] += other.hessian[index];
        }
    }
}

/// A neutral question's parameters, with what the terms derive from them.
#[derive(Clone, Copy)]
pub struct Neutral<S: Simd, const NB: bool> {
    mean: Lanes<S>,
    pub dispersion: Lanes<S>,
    inverse_mean: Lanes<S>,
    /// 1/(1 + μφ), the paper's 1 − p.
    damping: Lanes<S>,
    /// μ/(1 + μφ), the paper's rp.
    rate: Lanes<S>,
    inverse_rate: Lanes<S>,
}

impl<S: Simd, const NB: bool> Neutral<S, NB> {
    #[inline(always)]
    pub fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        let inverse_mean = 1.0 / mean;
        let one = splat(mean.token(), 1.0);
        let damping = if NB { one / (one + mean * dispersion) } else { one };
        let inverse_rate = if NB { inverse_mean + dispersion } else { inverse_mean };
        Self { mean, dispersion, inverse_mean, damping, rate: mean * damping, inverse_rate }
    }

    /// 1/(1 + (k − 1)φ), and k − 1 times that.
    #[inline(always)]
    fn shrink(&self, answer: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let before = (answer - 1.0).max(0.0);
        let shrink = 1.0 / (1.0 + before * self.dispersion);
        (shrink, before * shrink)
    }

    /// f(k − 1)/f(k): how much likelier an answer is after a yes than after a no.
    #[inline(always)]
    pub fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        let ratio = answer * self.inverse_rate;
        if NB { ratio * self.shrink(answer).0 } else { ratio }
    }

    /// Σ log f(k) over `size` answers that add up to `total`, less the part that is free of μ.
    #[inline(always)]
    pub fn loglik(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S> {
        let mut zero_term = self.mean;
        if NB {
            let excess = self.mean * self.dispersion;
            zero_term *= each(excess, |x| if x > 0.0 { x.ln_1p() / x } else { 1.0 });
        }
        total * each(self.rate, f64::ln) - size * zero_term
    }

    /// The derivatives of [`Self::loglik`].
    #[inline(always)]
    pub fn local(&self, size: Lanes<S>, total: Lanes<S>) -> Local<S> {
        let Self { mean, dispersion, inverse_mean, damping, rate, .. } = *self;
        let mut local = Local::zero(mean.token());
        let residual = total - size * mean;
        local.gradient[MEAN] = residual * inverse_mean * damping;
        local.hessian[entry(MEAN, MEAN)] = -total * inverse_mean * inverse_mean;
        if NB {
            let p = rate * dispersion;
            let remainder = log_remainder(p, damping);
            let squared = rate * rate;
            local.gradient[DISPERSION] = size * squared * (0.5 + p * remainder) - total * rate;
            local.hessian[entry(MEAN, MEAN)] +=
                (total * dispersion + size) * dispersion * damping * damping;
            local.hessian[entry(MEAN, DISPERSION)] = -residual * damping * damping;
            local.hessian[entry(DISPERSION, DISPERSION)] =
                squared * (total - size * rate * remainder * 2.0);
        }
        local
    }

    /// Adds the derivatives of `count` × log(1 + `step` φ). An answer k has one such term for
    /// each step below k, so `count` is the number of answers above `step`.
    #[inline(always)]
    pub fn add_step(&self, local: &mut Local<S>, step: usize, count: Lanes<S>) {
        let slope = self.shrink(splat(count.token(), (step + 1) as f64)).1;
        local.gradient[DISPERSION] += count * slope;
        local.hessian[entry(DISPERSION, DISPERSION)] -= count * slope * slope;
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
    small.select(series, (-each(one_minus_p, f64::ln) - p - p * p * 0.5) / (p * p * p))
}

/// 1 − π + π × ratio: the probability of an answer with treatment over that without.
#[inline(always)]
pub fn lift<S: Simd>(prevalence: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
    (1.0 - prevalence) + prevalence * ratio
}

/// Gathers the derivatives of Σ count × log(lift) over a treatment group's answers.
pub struct Mixture<'a, S: Simd, const NB: bool> {
    neutral: &'a Neutral<S, NB>,
    prevalence: Lanes<S>,
    score: Lanes<S>,
    information: Lanes<S>,
    /// Σ ratio/lift, then weighted by the first and by the second φ-derivative of log ratio.
    yes: [Lanes<S>; 3],
    /// Σ ratio/lift², then weighted by the first φ-derivative of log ratio and by its square.
    cross: [Lanes<S>; 3],
}

impl<'a, S: Simd, const NB: bool> Mixture<'a, S, NB> {
    #[inline(always)]
    pub fn new(neutral: &'a Neutral<S, NB>, prevalence: Lanes<S>) -> Self {
        let zero = splat(prevalence.token(), 0.0);
        Self {
            neutral,
            prevalence,
            score: zero,
            information: zero,
            yes: [zero; 3],
            cross: [zero; 3],
        }
    }

    #[inline(always)]
    pub fn add(&mut self, answer: Lanes<S>, count: Lanes<S>) {
        let ratio = self.neutral.ratio(answer);
        let inverse = 1.0 / lift(self.prevalence, ratio);
        let slope = (ratio - 1.0) * inverse;
        self.score += count * slope;
        self.information += count * slope * slope;
        let yes = count * ratio * inverse;
        let cross = yes * inverse;
        self.yes[0] += yes;
        self.cross[0] += cross;
        if NB {
            let (rate, before) = (self.neutral.rate, self.neutral.shrink(answer).1);
            let tilt = rate - before;
            self.yes[1] += yes * tilt;
            self.yes[2] -= yes * tilt * (rate + before);
            self.cross[1] += cross * tilt;
            self.cross[2] += cross * tilt * tilt;
        }
    }

    #[inline(always)]
    pub fn local(&self) -> Local<S> {
        let Neutral { dispersion, inverse_mean, damping, .. } = *self.neutral;
        let Self { prevalence, yes, cross, .. } = *self;
        let (expected, spread) = (prevalence * yes[0], prevalence * (1.0 - prevalence));
        // The first and second μ-derivatives of log ratio, which are the same for every answer.
        let tilt = -damping * inverse_mean;
        let bend = if NB { -tilt * (inverse_mean + dispersion * damping) } else { tilt * tilt };
        Local {
            gradient: [expected * tilt, prevalence * yes[1], self.score],
            hessian: [
                expected * bend + spread * cross[0] * tilt * tilt,
                expected * damping * damping + spread * cross[1] * tilt,
                prevalence * yes[2] + spread * cross[2],
                cross[0] * tilt,
                cross[1],
                -self.information,
            ],
            slack: splat(tilt.token(), 0.0),
        }
    }
}
