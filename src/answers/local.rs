//! The derivatives of a log-likelihood at one point.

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

    #[inline(always)]
    pub fn second_mut(&mut self, a: usize, b: usize) -> &mut Lanes<S> {
        &mut self.hessian[entry(a, b)]
    }

    /// For a group that has no prevalence, or a family that has no dispersion.
    #[inline(always)]
    pub fn without_axis<const AXIS: usize>(mut self) -> Self {
        let zero = splat(self.slack.token(), 0.0);
        self.gradient[AXIS] = zero;
        for other in 0..3 {
            self.hessian[entry(AXIS, other)] = zero;
        }
        self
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
