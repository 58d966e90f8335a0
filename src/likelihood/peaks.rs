//! The highest point of a profile likelihood that may have several peaks, in eight surveys.
//!
//! The slope and the curvature are taken on a grid. Between neighbouring points the slope is
//! interpolated by a cubic, and wherever that cubic could change sign more than once, the interval
//! is halved. Each interval in which the slope falls through zero is then climbed to its peak.

use super::newton::{Bounds, TOLERANCE, climb};
use crate::answers::{Derivatives, MEAN};
use crate::lanes::*;

pub const GRID_POINTS: usize = 8;
/// The relative error that the inner climbs may leave in a slope on the grid.
pub const SLOPE_ERROR: f64 = 0.02;
/// An interval is not halved if the log-likelihood can change by less than this within it.
const NEGLIGIBLE_CHANGE: f64 = 1e-9;
/// How often an interval may be halved, and how often if a kink is the only reason.
const MAX_DEPTH: usize = 14;
const MAX_DEPTH_FOR_KINK: usize = 4;

pub type Grid<S> = [Lanes<S>; GRID_POINTS];

/// A log-likelihood that is maximised over all its parameters but one.
///
/// The curve remembers where it was last evaluated, and the other methods refer to that position.
pub trait ProfileCurve<S: Simd> {
    /// The derivatives at `position`. The slope may have the relative error `slope_error`.
    fn evaluate(&mut self, position: Lanes<S>, slope_error: f64) -> Derivatives<S>;
    /// The log-likelihood, up to a constant.
    fn loglik(&self) -> Lanes<S>;
    /// Takes the position as the result, in these lanes.
    fn keep(&mut self, lanes: Mask<S>);
    fn active_bounds(&self) -> ActiveBounds<S>;
}

/// Which of the parameters that were maximised out lie at their bounds.
///
/// If this differs between two positions, a parameter meets its bound between them, and the slope
/// has a kink there. A kink that is known to be at a point of the grid is not counted.
#[derive(Clone, Copy)]
pub struct ActiveBounds<S: Simd> {
    pub dispersion_is_zero: Mask<S>,
    /// The number of prevalences that are near one, less the number that are zero. Prevalences fall
    /// as the mean rises, so the two counts move in opposite directions and their changes add up.
    pub prevalence_balance: Lanes<S>,
}

impl<S: Simd> ActiveBounds<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Self { dispersion_is_zero: Mask::splat(simd, false), prevalence_balance: splat(simd, 0.0) }
    }

    #[inline(always)]
    fn differs_from(&self, other: &Self) -> Mask<S> {
        (self.dispersion_is_zero ^ other.dispersion_is_zero)
            | self.prevalence_balance.simd_ne(other.prevalence_balance)
    }
}

#[derive(Clone, Copy)]
struct GridPoint<S: Simd> {
    x: Lanes<S>,
    slope: Lanes<S>,
    curvature: Lanes<S>,
    active_bounds: ActiveBounds<S>,
}

/// An interval that holds one peak, in some of the lanes.
#[derive(Clone, Copy)]
struct Bracket<S: Simd> {
    lanes: Mask<S>,
    low: Lanes<S>,
    high: Lanes<S>,
    guess: Lanes<S>,
}

/// The peaks that are still to be climbed. The first entry has each lane's first peak, the second
/// entry has each lane's second peak, and so on.
pub struct Brackets<S: Simd>(Vec<Bracket<S>>);

impl<S: Simd> Default for Brackets<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: Simd> Brackets<S> {
    /// Puts each lane of the `new` bracket into the first entry where that lane is free.
    #[inline(always)]
    fn add(&mut self, mut new: Bracket<S>) {
        for entry in &mut self.0 {
            let fits = new.lanes & !entry.lanes;
            entry.low = fits.select(new.low, entry.low);
            entry.high = fits.select(new.high, entry.high);
            entry.guess = fits.select(new.guess, entry.guess);
            (entry.lanes, new.lanes) = (entry.lanes | fits, new.lanes & entry.lanes);
        }
        if new.lanes.any_true() {
            self.0.push(new);
        }
    }

    /// Adds a candidate whose position is known, such as an end of the range.
    #[inline(always)]
    pub fn add_point(&mut self, lanes: Mask<S>, x: Lanes<S>) {
        self.add(Bracket { lanes, low: x, high: x, guess: x });
    }
}

#[inline(always)]
pub fn even_grid<S: Simd>(low: Lanes<S>, high: Lanes<S>) -> Grid<S> {
    let mut grid = [high; GRID_POINTS];
    for (index, point) in grid.iter_mut().enumerate().take(GRID_POINTS - 1) {
        *point = low + (high - low) * (index as f64 / (GRID_POINTS - 1) as f64);
    }
    grid
}

/// Makes the curve keep its highest point between the ends of the `grid`.
///
/// `brackets` may hold candidates that the caller has added, and is left empty. If `best_loglik` is
/// given, a point is kept only in the lanes where it is higher, and then raises `best_loglik`.
/// Returns the lanes in which a point was kept.
#[simd]
pub fn keep_highest_peak<S: Simd, const AXIS: usize>(
    simd: S,
    curve: &mut impl ProfileCurve<S>,
    grid: &Grid<S>,
    brackets: &mut Brackets<S>,
    best_loglik: Option<&mut Lanes<S>>,
) -> Mask<S> {
    let (all_lanes, no_lanes) = (Mask::splat(simd, true), Mask::splat(simd, false));

    // The grid is walked downwards, because the moment estimates are the best start at its top.
    let mut right = grid_point::<S, AXIS>(curve, grid[GRID_POINTS - 1]);
    brackets.add_point(right.slope.simd_gt(0.0), right.x);
    for &x in grid[..GRID_POINTS - 1].iter().rev() {
        let left = grid_point::<S, AXIS>(curve, x);
        bracket_peaks::<S, AXIS>(simd, curve, &left, &right, all_lanes, 0, brackets);
        right = left;
    }
    brackets.add_point(!right.slope.simd_gt(0.0), right.x);

    // A log-likelihood costs logarithms, so it is computed only if there is a rival to compare.
    let has_rival = match &best_loglik {
        Some(_) => all_lanes,
        None => brackets.0.get(1).map_or(no_lanes, |second| second.lanes),
    };
    let mut lowest = splat(simd, f64::MIN);
    let best_loglik = best_loglik.unwrap_or(&mut lowest);
    let (first_guess, mut kept) = (brackets.0[0].guess, no_lanes);
    for Bracket { lanes, low, high, guess } in brackets.0.drain(..) {
        // The lanes that have no such peak stand still at their first guess.
        let mut position = lanes.select(guess, first_guess);
        let bounds =
            Bounds { low: lanes.select(low, position), high: lanes.select(high, position) };
        climb::<S, AXIS>(
            &mut position,
            bounds,
            splat(simd, TOLERANCE),
            #[inline(always)]
            |position| curve.evaluate(position, 0.0),
        );
        let mut is_higher = lanes;
        if has_rival.any_true() {
            let (loglik, to_beat) = (curve.loglik(), *best_loglik + best_loglik.abs() * 1e-15);
            is_higher &= !has_rival | loglik.simd_gt(to_beat + TOLERANCE);
            *best_loglik = is_higher.select(loglik, *best_loglik);
        }
        curve.keep(is_higher);
        kept |= is_higher;
    }
    kept
}

#[inline(always)]
fn grid_point<S: Simd, const AXIS: usize>(
    curve: &mut impl ProfileCurve<S>,
    x: Lanes<S>,
) -> GridPoint<S> {
    let derivatives = curve.evaluate(x, SLOPE_ERROR);
    let (mut slope, mut curvature) = (derivatives.gradient[AXIS], derivatives.second(AXIS, AXIS));
    if AXIS == MEAN {
        // The slope in the mean has a pole at zero. The mean times the slope has the same sign,
        // and is nearly a cubic.
        (slope, curvature) = (slope * x, slope + curvature * x);
    }
    GridPoint { x, slope, curvature, active_bounds: curve.active_bounds() }
}

/// Adds a bracket for each peak that these `lanes` have between two points.
#[simd]
fn bracket_peaks<S: Simd, const AXIS: usize>(
    simd: S,
    curve: &mut impl ProfileCurve<S>,
    left: &GridPoint<S>,
    right: &GridPoint<S>,
    lanes: Mask<S>,
    depth: usize,
    brackets: &mut Brackets<S>,
) {
    let width = right.x - left.x;
    let slope = Cubic {
        left: left.slope,
        right: right.slope,
        left_tangent: left.curvature * width,
        right_tangent: right.curvature * width,
    };
    let steepest_tangent = slope.left_tangent.abs().max(slope.right_tangent.abs());

    let mut must_halve = slope.may_cross_zero_twice();
    if depth < MAX_DEPTH_FOR_KINK {
        // Near a kink the slope can change sign twice without the cubic showing it. This is
        // possible wherever the tangents could reach zero.
        let zero_is_near = left.slope.abs().min(right.slope.abs()).simd_lt(steepest_tangent);
        must_halve |= left.active_bounds.differs_from(&right.active_bounds) & zero_is_near;
    }
    // Along the mean, the slopes were multiplied by the mean.
    let scale = if AXIS == MEAN { left.x } else { splat(simd, 1.0) };
    let largest_change = (left.slope.abs().max(right.slope.abs()) + steepest_tangent) * width;
    must_halve &= lanes & largest_change.simd_gt(scale * NEGLIGIBLE_CHANGE);
    must_halve &= Mask::splat(simd, depth < MAX_DEPTH);

    let has_peak = lanes & left.slope.simd_gt(0.0) & !right.slope.simd_gt(0.0) & !must_halve;
    if has_peak.any_true() {
        let guess = left.x + width * slope.falling_root();
        brackets.add(Bracket { lanes: has_peak, low: left.x, high: right.x, guess });
    }
    if must_halve.any_true() {
        let middle = grid_point::<S, AXIS>(curve, left.x + width * 0.5);
        bracket_peaks::<S, AXIS>(simd, curve, &middle, right, must_halve, depth + 1, brackets);
        bracket_peaks::<S, AXIS>(simd, curve, left, &middle, must_halve, depth + 1, brackets);
    }
}

/// The cubic on [0, 1] that has these values and derivatives at its ends.
struct Cubic<S: Simd> {
    left: Lanes<S>,
    right: Lanes<S>,
    left_tangent: Lanes<S>,
    right_tangent: Lanes<S>,
}

impl<S: Simd> Cubic<S> {
    /// A cubic changes sign no more often than its Bézier polygon does. Here the tangents reach
    /// half way instead of a third, as a margin for the kinks where a parameter meets its bound.
    #[inline(always)]
    fn may_cross_zero_twice(&self) -> Mask<S> {
        let a = self.left.simd_gt(0.0);
        let b = (self.left + self.left_tangent * 0.5).simd_gt(0.0);
        let c = (self.right - self.right_tangent * 0.5).simd_gt(0.0);
        let d = self.right.simd_gt(0.0);
        let (first, second, third) = (a ^ b, b ^ c, c ^ d);
        (first & second) | (third & (first | second))
    }

    /// Roughly where the cubic falls through zero, by two Newton steps from the chord's root.
    #[inline(always)]
    fn falling_root(&self) -> Lanes<S> {
        let Self { left, right, left_tangent, right_tangent } = *self;
        let quadratic = (right - left) * 3.0 - left_tangent * 2.0 - right_tangent;
        let cubic = (left - right) * 2.0 + left_tangent + right_tangent;
        let mut t = left / (left - right);
        for _ in 0..2 {
            let value = left + t * (left_tangent + t * (quadratic + t * cubic));
            let derivative = left_tangent + t * (quadratic * 2.0 + t * cubic * 3.0);
            let next = t - value / derivative;
            let is_usable = derivative.simd_lt(0.0) & next.simd_ge(0.0) & next.simd_le(1.0);
            t = is_usable.select(next, splat(t.token(), 0.5));
        }
        t
    }
}
