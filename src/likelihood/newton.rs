//! Newton's method along one parameter, safeguarded by bisection, for eight surveys at once.

use crate::answers::{DISPERSION, Derivatives, MEAN, PREVALENCE};
use crate::lanes::*;

/// The gain in log-likelihood at which a climb usually stops. It still takes its last step, so the
/// error that remains is about the square of this.
pub const TOLERANCE: f64 = 1e-10;
/// From this step on, every other step bisects, so that a slow lane cannot stay slow.
const BISECT_AFTER: usize = 10;
/// This is more steps than bisection needs to exhaust a double.
const MAX_STEPS: usize = 200;

/// A range of one parameter, in each survey.
#[derive(Clone, Copy)]
pub struct Bounds<S: Simd> {
    pub low: Lanes<S>,
    pub high: Lanes<S>,
}

impl<S: Simd> Bounds<S> {
    #[inline(always)]
    pub fn from_zero(high: Lanes<S>) -> Self {
        Self { low: splat(high.token(), 0.0), high }
    }
}

/// How the best value of a parameter changes with two others. It is zero at a bound.
#[derive(Clone, Copy)]
pub struct Drift<S: Simd> {
    pub per_mean: Lanes<S>,
    pub per_dispersion: Lanes<S>,
}

/// The result of a climb.
pub struct Climb<S: Simd> {
    /// The derivatives with the climbed parameter maximised out, so that climbs can be nested.
    pub profile: Derivatives<S>,
    pub drift: Drift<S>,
}

/// Moves `position` uphill along `AXIS`, to a local maximum within `bounds`.
///
/// The climb stops when no lane's next step would gain more than `tolerance` in log-likelihood. It
/// takes that last step without evaluating the likelihood again.
#[inline(always)]
pub fn climb<S: Simd, const AXIS: usize>(
    position: &mut Lanes<S>,
    bounds: Bounds<S>,
    tolerance: Lanes<S>,
    mut derivatives_at: impl FnMut(Lanes<S>) -> Derivatives<S>,
) -> Climb<S> {
    let simd = tolerance.token();
    let (zero, far) = (splat(simd, 0.0), splat(simd, f64::MAX));
    // These are the nearest points that have been tried on either side of the maximum.
    let (mut below, mut above) = (-far, far);
    let mut x = position.max(bounds.low).min(bounds.high);
    let mut steps = 0;
    loop {
        let derivatives = derivatives_at(x);
        let (slope, curvature) = (derivatives.gradient[AXIS], derivatives.second(AXIS, AXIS));
        let is_rising = slope.simd_gt(0.0);
        (below, above) = (is_rising.select(x, below), is_rising.select(above, x));

        let is_concave = curvature.simd_lt(0.0);
        let inverse_curvature = is_concave.select(1.0 / curvature, zero);
        let newton = is_concave.select(x - slope * inverse_curvature, far.copysign(slope));
        // The dispersion has no natural upper bound, so a step may only multiply it by about four.
        let (low, high) = (below.max(bounds.low), above.min(bounds.high).min(x * 4.0 + 1.0));
        let overshoots = newton.simd_lt(below) | newton.simd_gt(above);
        let middle = (low + high) * 0.5;
        let mut next = overshoots.select(middle, newton.max(low).min(high));

        // Only a true Newton step measures the distance to the maximum, so a loose tolerance does
        // not apply to the other steps.
        let allowed = (is_concave & !overshoots).select(tolerance, tolerance.min(TOLERANCE));
        let gain = (slope + curvature.max(0.0) * (next - x)) * (next - x);
        let is_unfinished = gain.simd_gt(allowed);
        steps += 1;
        if !is_unfinished.any_true() || steps == MAX_STEPS {
            *position = is_concave.select(next, x);
            let is_interior = position.simd_gt(bounds.low) & position.simd_lt(bounds.high);
            let inverse_curvature = is_interior.select(inverse_curvature, zero);
            return last_step::<S, AXIS>(&derivatives, x, *position, inverse_curvature);
        }
        if steps >= BISECT_AFTER && steps % 2 == 0 {
            next = middle;
        }
        x = is_unfinished.select(next, x);
    }
}

/// Extrapolates the derivatives at `from` over a climb's last step, which ends at `to`.
#[inline(always)]
fn last_step<S: Simd, const AXIS: usize>(
    derivatives: &Derivatives<S>,
    from: Lanes<S>,
    to: Lanes<S>,
    inverse_curvature: Lanes<S>,
) -> Climb<S> {
    let step = to - from;
    let mut error = step * derivatives.gradient[AXIS];
    if AXIS == PREVALENCE {
        // Near a prevalence of one the curvature changes fast, which makes the step less exact.
        error /= (1.0 - from).max(1e-9);
    }
    Climb {
        profile: derivatives.profile_out::<AXIS>(step, inverse_curvature, error),
        drift: Drift {
            per_mean: -derivatives.second(MEAN, AXIS) * inverse_curvature,
            per_dispersion: -derivatives.second(DISPERSION, AXIS) * inverse_curvature,
        },
    }
}
