//! Newton's method along one parameter, kept inside a bracket, in eight lanes at once.

use crate::answers::{DISPERSION, Derivatives, MEAN, PREVALENCE};
use crate::lanes::*;

/// A climb takes its last step, so one that stops at this gain is off by about its square.
pub const TOLERANCE: f64 = 1e-10;
/// From this step on every other one bisects, so that a slow lane cannot stay slow.
const PATIENCE: usize = 10;
/// More steps than bisection needs to exhaust a double.
const MOST_STEPS: usize = 200;

/// Moves `position` uphill along `AXIS` to a maximum within `bounds`.
///
/// It stops when no lane's step would gain more than `tolerance` in log-likelihood, and takes that
/// step. It returns the derivatives with `AXIS` maximised out, so that climbs nest, and
/// how the maximum moves with the mean and with the dispersion.
#[inline(always)]
pub fn climb<S: Simd, const AXIS: usize>(
    position: &mut Lanes<S>,
    (floor, ceiling): (Lanes<S>, Lanes<S>),
    tolerance: Lanes<S>,
    mut local_at: impl FnMut(Lanes<S>) -> Derivatives<S>,
) -> (Derivatives<S>, [Lanes<S>; 2]) {
    let simd = floor.token();
    let (zero, far) = (splat(simd, 0.0), splat(simd, f64::MAX));
    // The nearest points tried on either side of the maximum.
    let (mut below, mut above) = (-far, far);
    let mut x = position.max(floor).min(ceiling);
    let mut steps = 0;
    loop {
        let local = local_at(x);
        let (slope, curvature) = (local.gradient[AXIS], local.second(AXIS, AXIS));
        let rising = slope.simd_gt(0.0);
        (below, above) = (rising.select(x, below), rising.select(above, x));
        let concave = curvature.simd_lt(0.0);
        let inverse = concave.select(1.0 / curvature, zero);
        let newton = concave.select(x - slope * inverse, far.copysign(slope));
        // The dispersion has no natural ceiling, so it grows by a factor at a time.
        let (low, high) = (below.max(floor), above.min(ceiling).min(x * 4.0 + 1.0));
        let overshoots = newton.simd_lt(below) | newton.simd_gt(above);
        let middle = (low + high) * 0.5;
        let mut next = overshoots.select(middle, newton.max(low).min(high));
        // Only Newton's own step says how far off the maximum is.
        let allowed = (concave & !overshoots).select(tolerance, tolerance.min(TOLERANCE));
        let unsettled = ((slope + curvature.max(0.0) * (next - x)) * (next - x)).simd_gt(allowed);
        steps += 1;
        if !unsettled.any_true() || steps == MOST_STEPS {
            *position = concave.select(next, x);
            let inside = position.simd_gt(floor) & position.simd_lt(ceiling);
            let step = *position - x;
            // Near a prevalence of one the curvature changes fast, and a step is less exact.
            let gradient_error =
                if AXIS == PREVALENCE { step * slope / (1.0 - x).max(1e-9) } else { step * slope };
            let inverse = inside.select(inverse, zero);
            return (
                local.profile_out::<AXIS>(step, inverse, gradient_error),
                [-local.second(MEAN, AXIS) * inverse, -local.second(DISPERSION, AXIS) * inverse],
            );
        }
        if steps >= PATIENCE && steps % 2 == 0 {
            next = middle;
        }
        x = unsettled.select(next, x);
    }
}
