//! The highest point of a profile likelihood that may have several peaks, for eight surveys at once.
//!
//! The slope and curvature are taken on a grid. Between neighbours the slope is followed by a
//! cubic, and wherever that could change sign more than once, the interval is halved. Every peak
//! found is then climbed.

use super::climb::{TOLERANCE, climb};
use crate::answers::{Derivatives, MEAN};
use crate::lanes::*;

pub const GRID: usize = 8;
/// An interval in which the log-likelihood can change by less than this hides nothing.
const NEGLIGIBLE: f64 = 1e-9;
/// The share of a slope on the grid that the inner climbs may leave in doubt.
pub const SLOPE_ERROR: f64 = 0.02;
/// The most halvings, and the most for a kink alone.
const DEEPEST: usize = 14;
const DEEPEST_FOR_KINK: usize = 4;

/// A likelihood, maximised over all parameters but one. All but `at` are about its last position.
pub trait Ridge<S: Simd> {
    /// The slope is right to the share `slope_error`.
    fn at(&mut self, position: Lanes<S>, slope_error: f64) -> Derivatives<S>;
    /// The log-likelihood, up to a constant.
    fn height(&self) -> Lanes<S>;
    /// Takes the position as the result in these lanes.
    fn keep(&mut self, lanes: Mask<S>);
    /// A number that differs between two positions if an inner parameter meets a bound between
    /// them, other than at a point of the grid.
    fn regime(&self) -> Lanes<S>;
}

#[derive(Clone, Copy)]
struct Point<S: Simd> {
    x: Lanes<S>,
    slope: Lanes<S>,
    bend: Lanes<S>,
    regime: Lanes<S>,
}

/// An interval that holds one peak, in the lanes that have one.
#[derive(Clone, Copy)]
struct Peak<S: Simd> {
    lanes: Mask<S>,
    low: Lanes<S>,
    high: Lanes<S>,
    guess: Lanes<S>,
}

/// Each lane's first peak, then its second, and so on.
pub struct Peaks<S: Simd>(Vec<Peak<S>>);

impl<S: Simd> Default for Peaks<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: Simd> Peaks<S> {
    #[inline(always)]
    fn add(&mut self, mut new: Peak<S>) {
        for peak in &mut self.0 {
            let taken = new.lanes & !peak.lanes;
            peak.low = taken.select(new.low, peak.low);
            peak.high = taken.select(new.high, peak.high);
            peak.guess = taken.select(new.guess, peak.guess);
            (peak.lanes, new.lanes) = (peak.lanes | taken, new.lanes & peak.lanes);
        }
        if new.lanes.any_true() {
            self.0.push(new);
        }
    }

    #[inline(always)]
    pub fn add_point(&mut self, lanes: Mask<S>, x: Lanes<S>) {
        self.add(Peak { lanes, low: x, high: x, guess: x });
    }
}

#[inline(always)]
pub fn evenly<S: Simd>(low: Lanes<S>, high: Lanes<S>) -> [Lanes<S>; GRID] {
    let mut grid = [high; GRID];
    for (index, point) in grid.iter_mut().enumerate().take(GRID - 1) {
        *point = low + (high - low) * (index as f64 / (GRID - 1) as f64);
    }
    grid
}

/// Has the ridge keep its highest point between the ends of `grid`. `peaks` may bring candidates of
/// the caller's, and is left empty.
///
/// With `best`, a point is kept only where it is higher than that, and raises it. The lanes in
/// which any was kept are returned.
#[simd]
pub fn summit<S: Simd, const AXIS: usize>(
    simd: S,
    ridge: &mut impl Ridge<S>,
    grid: &[Lanes<S>; GRID],
    peaks: &mut Peaks<S>,
    best: Option<&mut Lanes<S>>,
) -> Mask<S> {
    // From the top down, because the moments are the best start there.
    let mut right = point::<S, AXIS>(ridge, grid[GRID - 1]);
    peaks.add_point(right.slope.simd_gt(0.0), right.x);
    for &x in grid[..GRID - 1].iter().rev() {
        let left = point::<S, AXIS>(ridge, x);
        scan::<S, AXIS>(simd, ridge, [&left, &right], Mask::splat(simd, true), 0, peaks);
        right = left;
    }
    peaks.add_point(!right.slope.simd_gt(0.0), right.x);

    // A height costs logarithms, so it is taken only where there is something to compare.
    let rivals = match &best {
        Some(_) => Mask::splat(simd, true),
        None => peaks.0.get(1).map_or(Mask::splat(simd, false), |second| second.lanes),
    };
    let mut lowest = splat(simd, f64::MIN);
    let (best, mut kept, first) =
        (best.unwrap_or(&mut lowest), Mask::splat(simd, false), peaks.0[0]);
    for peak in peaks.0.drain(..) {
        let mut position = peak.lanes.select(peak.guess, first.guess);
        let bounds =
            (peak.lanes.select(peak.low, position), peak.lanes.select(peak.high, position));
        climb::<S, AXIS>(
            &mut position,
            bounds,
            splat(simd, TOLERANCE),
            #[inline(always)]
            |position| ridge.at(position, 0.0),
        );
        let mut higher = peak.lanes;
        if rivals.any_true() {
            let height = ridge.height();
            higher &= !rivals | height.simd_gt(*best + best.abs() * 1e-15 + TOLERANCE);
            *best = higher.select(height, *best);
        }
        ridge.keep(higher);
        kept |= higher;
    }
    kept
}

#[inline(always)]
fn point<S: Simd, const AXIS: usize>(ridge: &mut impl Ridge<S>, x: Lanes<S>) -> Point<S> {
    let local = ridge.at(x, SLOPE_ERROR);
    let (mut slope, mut bend) = (local.gradient[AXIS], local.second(AXIS, AXIS));
    if AXIS == MEAN {
        // The slope in the mean has a pole at zero; the mean times the slope is nearly a cubic.
        (slope, bend) = (slope * x, slope + bend * x);
    }
    Point { x, slope, bend, regime: ridge.regime() }
}

/// Adds the peaks that `lanes` have between two points.
#[simd]
fn scan<S: Simd, const AXIS: usize>(
    simd: S,
    ridge: &mut impl Ridge<S>,
    ends: [&Point<S>; 2],
    lanes: Mask<S>,
    depth: usize,
    peaks: &mut Peaks<S>,
) {
    let [left, right] = ends;
    let width = right.x - left.x;
    let (leaving, arriving) = (left.bend * width, right.bend * width);
    // A cubic changes sign no more often than its Bézier polygon. The tangents reach half way
    // rather than a third, as a margin for the kinks where a parameter meets its bound.
    let (second, third) = (left.slope + leaving * 0.5, right.slope - arriving * 0.5);
    let signs = [
        left.slope.simd_gt(0.0),
        second.simd_gt(0.0),
        third.simd_gt(0.0),
        right.slope.simd_gt(0.0),
    ];
    let changes = [signs[0] ^ signs[1], signs[1] ^ signs[2], signs[2] ^ signs[3]];
    let mut doubtful = (changes[0] & changes[1]) | (changes[2] & (changes[0] | changes[1]));
    let (steepest, ends) =
        (leaving.abs().max(arriving.abs()), [left.slope.abs(), right.slope.abs()]);
    if depth < DEEPEST_FOR_KINK {
        // Kinks can hide a zigzag from the polygon, wherever zero is within the tangents' reach.
        doubtful |= left.regime.simd_ne(right.regime) & ends[0].min(ends[1]).simd_lt(steepest);
    }
    let scale = if AXIS == MEAN { left.x } else { splat(simd, 1.0) };
    let matters = ((ends[0].max(ends[1]) + steepest) * width).simd_gt(scale * NEGLIGIBLE);
    doubtful &= lanes & matters & Mask::splat(simd, depth < DEEPEST);
    let falling = lanes & signs[0] & !signs[3] & !doubtful;
    if falling.any_true() {
        let guess = left.x + width * cubic_root(left.slope, right.slope, leaving, arriving);
        peaks.add(Peak { lanes: falling, low: left.x, high: right.x, guess });
    }
    if doubtful.any_true() {
        let middle = point::<S, AXIS>(ridge, left.x + width * 0.5);
        scan::<S, AXIS>(simd, ridge, [&middle, right], doubtful, depth + 1, peaks);
        scan::<S, AXIS>(simd, ridge, [left, &middle], doubtful, depth + 1, peaks);
    }
}

/// Roughly where on [0, 1] the cubic with these end values and end slopes falls through zero.
#[inline(always)]
fn cubic_root<S: Simd>(
    left: Lanes<S>,
    right: Lanes<S>,
    leaving: Lanes<S>,
    arriving: Lanes<S>,
) -> Lanes<S> {
    let second = (right - left) * 3.0 - leaving * 2.0 - arriving;
    let third = (left - right) * 2.0 + leaving + arriving;
    let mut t = left / (left - right);
    for _ in 0..2 {
        let value = left + t * (leaving + t * (second + t * third));
        let slope = leaving + t * (second * 2.0 + t * third * 3.0);
        let next = t - value / slope;
        t = (slope.simd_lt(0.0) & next.simd_ge(0.0) & next.simd_le(1.0))
            .select(next, splat(t.token(), 0.5));
    }
    t
}
