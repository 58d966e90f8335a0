//! The searches for a global maximum: along the mean, the dispersion, or a common prevalence.

use super::Parameters;
use super::profile::Profile;
use super::scan::{GRID, Peaks, Ridge, SLOPE_ERROR, evenly, summit};
use super::settled::is_settled;
use crate::answers::{DISPERSION, Derivatives, MEAN, MIN_MEAN, PREVALENCE};
use crate::elementary::{exp, ln, ln_1p};
use crate::lanes::*;

/// The scan along the dispersion goes on to e³ times the variance of the first peak.
const DISPERSION_REACH: f64 = 3.0;

/// One question, along its mean or its dispersion.
struct Along<'a, 'b, S: Simd, const AXIS: usize> {
    profile: &'a mut Profile<'b, S>,
    index: usize,
    out: &'a mut Parameters<Lanes<S>>,
    /// The mean at which the first prevalence reaches zero.
    kink: Lanes<S>,
    /// Along the dispersion, the mean from which each climb starts.
    from: Lanes<S>,
}

impl<S: Simd, const AXIS: usize> Ridge<S> for Along<'_, '_, S, AXIS> {
    #[inline(always)]
    fn at(&mut self, position: Lanes<S>, slope_error: f64) -> Derivatives<S> {
        if AXIS == MEAN {
            // Only a dispersion can be left rough at a peak, where that lies at an end of the mean.
            let has_dispersion = self.profile.answers.form.family.has_dispersion();
            self.profile.at_mean(position, if has_dispersion { slope_error } else { SLOPE_ERROR })
        } else {
            self.profile.at_dispersion(position, self.from, slope_error)
        }
    }

    #[inline(always)]
    fn height(&self) -> Lanes<S> {
        self.profile.height()
    }

    #[inline(always)]
    fn keep(&mut self, lanes: Mask<S>) {
        self.profile.write(lanes, self.index, self.out);
        self.profile.visited.push([self.profile.mean, self.profile.dispersion]);
    }

    #[inline(always)]
    fn regime(&self) -> Lanes<S> {
        let (zero, half) = (splat(self.kink.token(), 0.0), splat(self.kink.token(), 0.5));
        let mut regime = self.profile.dispersion.simd_gt(0.0).select(half, zero);
        for unknown in self.profile.unknowns.iter() {
            regime = unknown.value.simd_gt(0.98).select(regime + 1.0, regime);
            regime = (unknown.value.simd_eq(0.0) & unknown.centre.simd_gt(self.kink))
                .select(regime - 1.0, regime);
        }
        regime
    }
}

/// Writes one question's global maximum as question `index` of `out`.
#[simd]
pub fn maximise<S: Simd>(
    simd: S,
    profile: &mut Profile<S>,
    index: usize,
    out: &mut Parameters<Lanes<S>>,
    peaks: &mut Peaks<S>,
) {
    let (low, high) = profile.usual;
    let mut kink = high;
    for unknown in profile.unknowns.iter() {
        kink = kink.min(unknown.centre);
    }
    let grid = mean_grid(low, kink * (1.0 - 1e-9), high);
    peaks.add_point(profile.least.simd_eq(0.0), splat(simd, MIN_MEAN));
    let (mut best, form) = (splat(simd, f64::MIN), profile.answers.form);
    let alone = !form.family.has_dispersion() && !form.is_bounded();
    // The limit without dispersion is cheap, and a peak that a walk along the ridge can miss.
    profile.answers.form.family = form.family.without_dispersion();
    let mut along = Along::<S, MEAN> { profile, index, out, kink, from: high };
    summit::<S, MEAN>(simd, &mut along, &grid, peaks, (!alone).then_some(&mut best));
    if form.top_code.is_some() {
        beyond_usual(simd, &mut along, peaks, &mut best);
    }
    if !form.family.has_dispersion() {
        return;
    }
    along.profile.answers.form = form;
    along_means(simd, &mut along, &grid, peaks, &mut best);
    if is_settled(simd, profile, index, out, best) {
        return;
    }
    // With few or very ill-fitting answers the dispersion can have several peaks too.
    let mean = out.mean[index].max(low);
    let mut dispersions =
        evenly(splat(simd, 0.0), ln_1p(mean * out.dispersion[index]) + DISPERSION_REACH);
    for dispersion in &mut dispersions {
        *dispersion = (exp(*dispersion) - 1.0) / mean.max(1e-12);
    }
    if form.family.is_list() {
        dispersions = evenly(splat(simd, 0.0), splat(simd, form.max_dispersion()));
    }
    for from in [low, high] {
        let mut along = Along::<S, DISPERSION> { profile, index, out, kink, from };
        if summit::<S, DISPERSION>(simd, &mut along, &dispersions, peaks, Some(&mut best))
            .any_true()
        {
            profile.start = Some(out.dispersion[index]);
            let mut along = Along::<S, MEAN> { profile, index, out, kink, from };
            along_means(simd, &mut along, &grid, peaks, &mut best);
        }
    }
}

/// Writes the highest of the peaks above these means and dispersions, and returns its height.
#[simd]
pub fn maximise_from<S: Simd>(
    simd: S,
    profile: &mut Profile<S>,
    index: usize,
    out: &mut Parameters<Lanes<S>>,
    starts: &[[f64; 2]],
) -> Lanes<S> {
    let mut best = splat(simd, f64::MIN);
    for &[mean, dispersion] in starts {
        (profile.mean, profile.start) = (splat(simd, f64::INFINITY), Some(splat(simd, dispersion)));
        profile.climb_from(splat(simd, mean));
        let height = profile.height();
        profile.write(height.simd_gt(best), index, out);
        best = best.max(height);
    }
    best
}

/// A fresh walk along the mean, in a family with a dispersion.
#[inline(always)]
fn along_means<S: Simd>(
    simd: S,
    along: &mut Along<S, MEAN>,
    grid: &[Lanes<S>; GRID],
    peaks: &mut Peaks<S>,
    best: &mut Lanes<S>,
) {
    along.profile.mean = splat(simd, f64::INFINITY);
    summit::<S, MEAN>(simd, along, grid, peaks, Some(best));
    if along.profile.answers.form.is_bounded() {
        beyond_usual(simd, along, peaks, best);
    }
}

/// Searches the means outside the usual range roughly. Peaks trade prevalence for mean, and so lie
/// within one of each other, so it then searches that far from the best one finely.
#[simd]
fn beyond_usual<S: Simd>(
    simd: S,
    along: &mut Along<S, MEAN>,
    peaks: &mut Peaks<S>,
    best: &mut Lanes<S>,
) {
    let ((low, high), (least, most)) = (along.profile.usual, along.profile.bounds);
    let middle = (high * 4.0 + 4.0).min(most);
    for (from, to) in [(least, low), (high, middle), (middle, most)] {
        if from.simd_lt(to).any_true() {
            let mut grid = evenly(ln(from), ln(to));
            for point in &mut grid {
                *point = exp(*point).max(from).min(to);
            }
            summit::<S, MEAN>(simd, along, &grid, peaks, Some(best));
        }
    }
    let centre = along.out.mean[along.index].max(least);
    for (from, to) in [((centre - 1.0).max(least), centre), (centre, (centre + 1.0).min(most))] {
        summit::<S, MEAN>(simd, along, &evenly(from, to), peaks, Some(best));
    }
}

/// Even in the root of the mean, the scale on which a count distribution changes. A peak often lies
/// just before the slope's first `kink`, so the nearest inner point is moved there.
#[inline(always)]
fn mean_grid<S: Simd>(low: Lanes<S>, kink: Lanes<S>, high: Lanes<S>) -> [Lanes<S>; GRID] {
    let mut grid = evenly(low.sqrt(), high.sqrt());
    let nearest =
        ((kink.max(low).sqrt() - grid[0]) / (grid[1] - grid[0])).max(1.0).min((GRID - 2) as f64);
    for (index, point) in grid.iter_mut().enumerate() {
        let offset = nearest - index as f64;
        let moved = kink.simd_gt(low) & offset.simd_ge(-0.5) & offset.simd_lt(0.5);
        *point = moved.select(kink, *point * *point);
    }
    (grid[0], grid[GRID - 1]) = (low, high);
    grid
}

/// Two questions with one treatment group each, along the value that their prevalences lie gaps
/// above. Each side is a profile, its question's index and its gap.
pub struct Across<'a, S: Simd> {
    pub sides: [(Profile<'a, S>, usize, Lanes<S>); 2],
    pub out: &'a mut Parameters<Lanes<S>>,
}

impl<S: Simd> Across<'_, S> {
    #[inline(always)]
    pub fn maximise(&mut self, ceiling: Lanes<S>, peaks: &mut Peaks<S>) {
        let simd = ceiling.token();
        summit::<S, PREVALENCE>(simd, self, &evenly(splat(simd, 0.0), ceiling), peaks, None);
    }
}

impl<S: Simd> Ridge<S> for Across<'_, S> {
    #[inline(always)]
    fn at(&mut self, value: Lanes<S>, _: f64) -> Derivatives<S> {
        let mut local = Derivatives::zero(value.token());
        for (profile, _, gap) in &mut self.sides {
            local += profile.at_prevalence(value + *gap);
        }
        local
    }

    #[inline(always)]
    fn height(&self) -> Lanes<S> {
        self.sides[0].0.height() + self.sides[1].0.height()
    }

    #[inline(always)]
    fn keep(&mut self, lanes: Mask<S>) {
        for (profile, index, _) in &self.sides {
            profile.write(lanes, *index, self.out);
        }
    }

    #[inline(always)]
    fn regime(&self) -> Lanes<S> {
        splat(self.sides[0].2.token(), 0.0)
    }
}
