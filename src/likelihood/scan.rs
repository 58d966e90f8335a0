//! The highest point of a profile likelihood that may have several peaks.
//!
//! One evaluation gives the slope and curvature at eight points. Between neighbours the slope is
//! followed by a cubic; wherever that could change sign more than once, the interval is scanned
//! again. Every peak found is then climbed, eight at a time.

use super::climb::{TOLERANCE, climb};
use super::terms::{Local, MEAN};
use crate::lanes::*;

/// An interval in which the log-likelihood can change by less than this hides nothing.
const NEGLIGIBLE: f64 = 1e-9;
const DEEPEST: usize = 5;

/// A likelihood, maximised over all parameters but one.
pub trait Ridge<S: Simd> {
    fn at(&mut self, position: Lanes<S>) -> Local<S>;
    /// The log-likelihood, up to a constant, at one lane of the last position.
    fn height(&mut self, lane: usize) -> f64;
    /// A number that differs between two lanes of the last position if an inner prevalence meets
    /// a bound between them, other than at a point of the grid.
    #[inline(always)]
    fn regime(&self, simd: S) -> Lanes<S> {
        splat(simd, 0.0)
    }
}

/// An interval that holds one peak.
#[derive(Clone, Copy)]
pub struct Peak {
    low: f64,
    high: f64,
    guess: f64,
}

impl Peak {
    pub fn at(position: f64) -> Self {
        Self { low: position, high: position, guess: position }
    }
}

#[inline(always)]
pub fn evenly<S: Simd>(simd: S, low: f64, high: f64) -> Lanes<S> {
    let mut grid =
        Lanes::from_fn(simd, |lane| lane as f64 / (LANES - 1) as f64) * (high - low) + low;
    grid[LANES - 1] = high;
    grid
}

/// Leaves the ridge at its highest point between the ends of `grid`, and returns that point's
/// lane. `peaks` may bring candidates of the caller's, and is left empty.
#[simd]
pub fn summit<S: Simd, const AXIS: usize>(
    simd: S,
    ridge: &mut impl Ridge<S>,
    grid: Lanes<S>,
    peaks: &mut Vec<Peak>,
) -> usize {
    scan::<S, AXIS>(simd, ridge, grid, 0, None, peaks);
    loop {
        let batch = &peaks[peaks.len().saturating_sub(LANES)..];
        let peak = |lane: usize| batch[lane.min(batch.len() - 1)];
        let mut position = Lanes::from_fn(simd, |lane| peak(lane).guess);
        let bounds = (
            Lanes::from_fn(simd, |lane| peak(lane).low),
            Lanes::from_fn(simd, |lane| peak(lane).high),
        );
        climb::<S, AXIS>(
            &mut position,
            bounds,
            splat(simd, TOLERANCE),
            #[inline(always)]
            |position| ridge.at(position),
        );
        let mut best = (0, f64::NEG_INFINITY);
        if batch.len() > 1 {
            for lane in 0..batch.len() {
                let height = ridge.height(lane);
                if height > best.1 {
                    best = (lane, height);
                }
            }
        }
        peaks.truncate(peaks.len() - batch.len());
        if peaks.is_empty() {
            return best.0;
        }
        peaks.push(Peak::at(position[best.0]));
    }
}

/// Adds the peaks between the points of `grid`. `ends` holds the slopes that an outer scan found at
/// the first and last point: reusing them keeps rounding from losing a change of sign.
#[simd]
fn scan<S: Simd, const AXIS: usize>(
    simd: S,
    ridge: &mut impl Ridge<S>,
    grid: Lanes<S>,
    depth: usize,
    ends: Option<(f64, f64)>,
    peaks: &mut Vec<Peak>,
) {
    let local = ridge.at(grid);
    let (mut slope, mut bend) = (local.gradient[AXIS], local.second(AXIS, AXIS));
    let mut scale = splat(simd, 1.0);
    if AXIS == MEAN {
        // The slope in the mean has a pole at zero; the mean times the slope is nearly a cubic.
        (slope, bend, scale) = (slope * grid, slope + bend * grid, grid);
    }
    match ends {
        Some(ends) => (slope[0], slope[LANES - 1]) = ends,
        None => {
            if !(slope.simd_gt(0.0).test(0)) {
                peaks.push(Peak::at(grid[0]));
            }
            if slope[LANES - 1] > 0.0 {
                peaks.push(Peak::at(grid[LANES - 1]));
            }
        }
    }
    // Lane i now stands for the interval from point i to point i + 1.
    let width = grid.rotate_elements_left::<1>() - grid;
    let (left, right) = (slope, slope.rotate_elements_left::<1>());
    let (leaving, arriving) = (bend * width, bend.rotate_elements_left::<1>() * width);
    // A cubic changes sign no more often than its Bézier polygon. The tangents reach half way
    // rather than a third, as a margin for the kinks where a parameter meets its bound.
    let polygon = [left, left + leaving * 0.5, right - arriving * 0.5, right];
    let mut signs = [0; 4];
    let mut reach = splat(simd, 0.0);
    for (corner, sign) in polygon.into_iter().zip(&mut signs) {
        *sign = corner.simd_gt(0.0).to_bitmask();
        reach = reach.max(corner.abs());
    }
    let changes = [signs[0] ^ signs[1], signs[1] ^ signs[2], signs[2] ^ signs[3]];
    let mut doubtful = (changes[0] & changes[1]) | (changes[2] & (changes[0] | changes[1]));
    if depth < 2 {
        // Kinks can hide a zigzag from the polygon. An interval that has one is scanned again if
        // zero is within the tangents' reach.
        let regime = ridge.regime(simd);
        let near = left.abs().min(right.abs()).simd_lt(leaving.abs().max(arriving.abs()));
        doubtful |= (near & regime.simd_ne(regime.rotate_elements_left::<1>())).to_bitmask();
    }
    doubtful &=
        if depth < DEEPEST { (reach * width).simd_gt(scale * NEGLIGIBLE).to_bitmask() } else { 0 };
    let mut marked = (doubtful | (signs[0] & !signs[3])) & ((1 << (LANES - 1)) - 1);
    while marked != 0 {
        let i = marked.trailing_zeros() as usize;
        marked &= marked - 1;
        let (low, high) = (grid[i], grid[i + 1]);
        if doubtful >> i & 1 == 1 {
            let ends = Some((left[i], right[i]));
            scan::<S, AXIS>(simd, ridge, evenly(simd, low, high), depth + 1, ends, peaks);
        } else {
            let guess = low + width[i] * cubic_root(left[i], right[i], leaving[i], arriving[i]);
            peaks.push(Peak { low, high, guess });
        }
    }
}

/// Roughly where on [0, 1] the cubic with these end values and end slopes falls through zero.
fn cubic_root(left: f64, right: f64, leaving: f64, arriving: f64) -> f64 {
    let second = 3.0 * (right - left) - 2.0 * leaving - arriving;
    let third = 2.0 * (left - right) + leaving + arriving;
    let mut t = left / (left - right);
    for _ in 0..2 {
        let value = left + t * (leaving + t * (second + t * third));
        let slope = leaving + t * (2.0 * second + 3.0 * t * third);
        let next = t - value / slope;
        t = if slope < 0.0 && (0.0..=1.0).contains(&next) { next } else { 0.5 };
    }
    t
}
