//! The gradient and the Hessian of a log-likelihood at one point.

use std::ops::AddAssign;

use crate::lanes::*;

/// The three axes along which derivatives are taken. They are numbers and not an enum, so that a
/// function can take an axis as a generic constant.
pub const MEAN: usize = 0;
pub const DISPERSION: usize = 1;
pub const PREVALENCE: usize = 2;

/// First and second derivatives in the neutral mean, the dispersion and one prevalence.
#[derive(Clone, Copy)]
pub struct Derivatives<S: Simd> {
    pub gradient: [Lanes<S>; 3],
    /// The lower triangle, row by row.
    hessian: [Lanes<S>; 6],
    /// When a parameter is maximised out, the gradient is extrapolated over its last Newton step.
    /// This is roughly the resulting error in the gradient, per unit of a parameter's logarithm.
    pub gradient_error: Lanes<S>,
}

/// Where the Hessian keeps the entry for two axes.
const fn entry(a: usize, b: usize) -> usize {
    if a > b { a * (a + 1) / 2 + b } else { b * (b + 1) / 2 + a }
}

impl<S: Simd> Derivatives<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self { gradient: [zero; 3], hessian: [zero; 6], gradient_error: zero }
    }

    /// The second derivative along two axes.
    #[inline(always)]
    pub fn second(&self, a: usize, b: usize) -> Lanes<S> {
        self.hessian[entry(a, b)]
    }

    #[inline(always)]
    pub fn second_mut(&mut self, a: usize, b: usize) -> &mut Lanes<S> {
        &mut self.hessian[entry(a, b)]
    }

    /// Sets all derivatives along `AXIS` to zero, for a group that has no prevalence or a family
    /// that has no dispersion.
    #[inline(always)]
    pub fn without_axis<const AXIS: usize>(mut self) -> Self {
        let zero = splat(self.gradient_error.token(), 0.0);
        self.gradient[AXIS] = zero;
        for other in [MEAN, DISPERSION, PREVALENCE] {
            *self.second_mut(AXIS, other) = zero;
        }
        self
    }

    /// The derivatives of the profile likelihood, in which the parameter along `AXIS` has taken
    /// `step` to its maximum and follows the other two from there.
    ///
    /// `inverse_curvature` is one over the second derivative along `AXIS`. The caller passes zero
    /// where the parameter is held at a bound, and so does not follow the others.
    #[inline(always)]
    pub fn profile_out<const AXIS: usize>(
        &self,
        step: Lanes<S>,
        inverse_curvature: Lanes<S>,
        step_error: Lanes<S>,
    ) -> Self {
        let (a, b) = ((AXIS + 1) % 3, (AXIS + 2) % 3);
        let (cross_a, cross_b) = (self.second(a, AXIS), self.second(b, AXIS));
        let (follow_a, follow_b) = (cross_a * inverse_curvature, cross_b * inverse_curvature);
        let mut profile = Self::zero(step.token());
        profile.gradient_error = self.gradient_error + step_error;
        profile.gradient[a] = self.gradient[a] + cross_a * step;
        profile.gradient[b] = self.gradient[b] + cross_b * step;
        *profile.second_mut(a, a) = self.second(a, a) - follow_a * cross_a;
        *profile.second_mut(a, b) = self.second(a, b) - follow_a * cross_b;
        *profile.second_mut(b, b) = self.second(b, b) - follow_b * cross_b;
        profile
    }
}

impl<S: Simd> AddAssign for Derivatives<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.gradient_error += other.gradient_error;
        for axis in 0..3 {
            self.gradient[axis] += other.gradient[axis];
        }
        for index in 0..6 {
            self.hessian[index] += other.hessian[index];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For ℓ = −μ² − π² + μπ + π, the best π is (μ + 1)/2, which leaves −μ² + (μ + 1)²/4.
    #[test]
    fn profiling_out_a_parameter_of_a_quadratic_is_exact() {
        let number = |value| splat(portable(), value);
        let mut at_origin = Derivatives::zero(portable());
        at_origin.gradient[PREVALENCE] = number(1.0);
        *at_origin.second_mut(MEAN, MEAN) = number(-2.0);
        *at_origin.second_mut(PREVALENCE, MEAN) = number(1.0);
        *at_origin.second_mut(PREVALENCE, PREVALENCE) = number(-2.0);
        let profile = at_origin.profile_out::<PREVALENCE>(number(0.5), number(-0.5), number(0.0));
        assert_eq!(profile.gradient[MEAN][0], 0.5);
        assert_eq!(profile.second(MEAN, MEAN)[0], -1.5);
    }
}
