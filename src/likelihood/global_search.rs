//! The searches for a global maximum: which profiles are scanned for peaks, and over which ranges.
//!
//! One question is searched along its mean, and if need be along its dispersion. Two questions
//! whose prevalences a hypothesis ties together are searched along the smaller prevalence.

use super::layout::Parameters;
use super::loglik::QuestionData;
use super::newton::Bounds;
use super::peaks::{
    ActiveBounds, Brackets, GRID_POINTS, Grid, ProfileCurve, SLOPE_ERROR, even_grid,
    keep_highest_peak,
};
use super::profile::{NeutralPoint, Profile};
use crate::answers::{DISPERSION, Derivatives, MEAN, MIN_MEAN, PREVALENCE};
use crate::elementary::{exp, ln, ln_1p};
use crate::lanes::*;

/// The scan along the dispersion goes on to e³ times the variance at the best peak so far.
const LOG_VARIANCE_REACH: f64 = 3.0;

/// Finds one question's global maximum, and writes it into `out`.
#[simd]
pub fn maximise_question<S: Simd>(
    simd: S,
    profile: &mut Profile<S>,
    out: &mut Parameters<Lanes<S>>,
    brackets: &mut Brackets<S>,
) {
    let (model, usual) = (profile.data.model, profile.usual_means);
    let mut first_kink = usual.high;
    for free in profile.free.iter() {
        first_kink = first_kink.min(free.mean_answer);
    }
    let means = mean_grid(usual, first_kink * (1.0 - 1e-9));
    brackets.add_point(profile.smallest_mean.simd_eq(0.0), splat(simd, MIN_MEAN));
    let best_loglik = splat(simd, f64::MIN);
    let mut search = QuestionSearch { profile, out, brackets, first_kink, best_loglik };

    // Every family is first fitted without its dispersion. That is cheap, and it finds a peak on
    // the boundary that the search with a dispersion can miss.
    search.profile.data.model.family = model.family.without_dispersion();
    let is_only_scan = !model.family.has_dispersion() && !model.is_bounded();
    let likely_means = search.likely_means(&means);
    search.scan::<MEAN>(&likely_means, usual.high, !is_only_scan);
    if model.family.has_dispersion() {
        search.profile.data.model = model;
        let likely_means = search.likely_means(&means);
        search.profile.forget_position();
        search.scan_means(&likely_means);
    } else if model.top_code.is_none() {
        return;
    }
    if search.is_settled(simd) {
        return;
    }

    if model.top_code.is_some() {
        search.profile.data.model.family = model.family.without_dispersion();
        search.scan_means_afresh(&means);
        search.profile.data.model = model;
    }
    if !model.family.has_dispersion() {
        return;
    }
    if model.is_bounded() {
        search.scan_means_afresh(&means);
    }

    // With few answers, or with answers that fit very badly, the dispersion can have several peaks.
    let dispersions = search.dispersion_grid();
    for start_mean in [usual.low, usual.high] {
        if search.scan::<DISPERSION>(&dispersions, start_mean, true).any_true() {
            search.profile.start_dispersion = Some(search.out.dispersion[search.profile.index]);
            search.scan_means_afresh(&means);
        }
    }
}

/// Climbs from each of the `starts`, writes the highest peak into `out`, and returns its
/// log-likelihood.
#[simd]
pub fn maximise_from_starts<S: Simd>(
    simd: S,
    profile: &mut Profile<S>,
    out: &mut Parameters<Lanes<S>>,
    starts: &[NeutralPoint<f64>],
) -> Lanes<S> {
    let mut best_loglik = splat(simd, f64::MIN);
    for start in starts {
        profile.forget_position();
        profile.start_dispersion = Some(splat(simd, start.dispersion));
        profile.climb_mean(splat(simd, start.mean));
        let loglik = profile.loglik();
        profile.write(loglik.simd_gt(best_loglik), out);
        best_loglik = best_loglik.max(loglik);
    }
    best_loglik
}

/// A grid that is even in the square root of the mean, which is the scale on which the distribution
/// of a count changes. A peak often lies just before the slope's first `kink`, so the nearest inner
/// point is moved there.
#[inline(always)]
fn mean_grid<S: Simd>(Bounds { low, high }: Bounds<S>, kink: Lanes<S>) -> Grid<S> {
    let mut grid = even_grid(low.sqrt(), high.sqrt());
    let kink_index = (kink.max(low).sqrt() - grid[0]) / (grid[1] - grid[0]);
    let kink_index = kink_index.max(1.0).min((GRID_POINTS - 2) as f64);
    for (index, point) in grid.iter_mut().enumerate() {
        let distance = kink_index - index as f64;
        let is_nearest = kink.simd_gt(low) & distance.simd_ge(-0.5) & distance.simd_lt(0.5);
        *point = is_nearest.select(kink, *point * *point);
    }
    (grid[0], grid[GRID_POINTS - 1]) = (low, high);
    grid
}

/// The state of the search for one question's maximum.
struct QuestionSearch<'a, 'b, S: Simd> {
    profile: &'a mut Profile<'b, S>,
    /// The best point so far, and its log-likelihood.
    out: &'a mut Parameters<Lanes<S>>,
    best_loglik: Lanes<S>,
    brackets: &'a mut Brackets<S>,
    /// The smallest mean at which a prevalence reaches zero. The grid has a point there.
    first_kink: Lanes<S>,
}

impl<S: Simd> QuestionSearch<'_, '_, S> {
    /// Scans a grid along the mean or the dispersion, and returns the lanes that improved.
    ///
    /// Along the dispersion, each climb of the mean begins at `start_mean`. A scan that no other
    /// scan will compete with need not `compare` log-likelihoods, which spares their logarithms.
    #[inline(always)]
    fn scan<const AXIS: usize>(
        &mut self,
        grid: &Grid<S>,
        start_mean: Lanes<S>,
        compare: bool,
    ) -> Mask<S> {
        let Self { profile, out, best_loglik, brackets, first_kink } = self;
        let mut curve =
            QuestionCurve::<S, AXIS> { profile, out, first_kink: *first_kink, start_mean };
        let best_loglik = compare.then_some(best_loglik);
        keep_highest_peak::<S, AXIS>(start_mean.token(), &mut curve, grid, brackets, best_loglik)
    }

    #[inline(always)]
    fn scan_means(&mut self, grid: &Grid<S>) {
        self.scan::<MEAN>(grid, self.profile.usual_means.high, true);
    }

    /// The grid in which the maximum nearly always lies.
    ///
    /// That is the `usual` one, except under a cap and in the beta-binomial family. There it ends at
    /// the best mean for prevalences of zero, which can be above the mean answer.
    #[inline(always)]
    fn likely_means(&mut self, usual: &Grid<S>) -> Grid<S> {
        let model = self.profile.data.model;
        if model.top_code.is_none() && !(model.is_bounded() && model.family.has_dispersion()) {
            return *usual;
        }
        let Bounds { low, high } = self.profile.usual_means;
        let high = self.profile.mean_without_yeses(high.token()).max(high);
        mean_grid(Bounds { low, high }, self.first_kink)
    }

    /// Scans all the possible means, without starting from the last solution.
    #[inline(always)]
    fn scan_means_afresh(&mut self, usual_grid: &Grid<S>) {
        self.profile.forget_position();
        self.scan_means(usual_grid);
        if self.profile.data.model.is_bounded() {
            self.scan_unusual_means(self.first_kink.token());
        }
    }

    /// Scans the means outside the usual range coarsely, and then those near the best peak finely.
    /// At rival peaks a higher prevalence offsets a lower mean, so their means lie within one of
    /// each other.
    #[simd]
    fn scan_unusual_means(&mut self, _: S) {
        let (usual, possible) = (self.profile.usual_means, self.profile.possible_means);
        let middle = (usual.high * 4.0 + 4.0).min(possible.high);
        for (from, to) in [(possible.low, usual.low), (usual.high, middle), (middle, possible.high)]
        {
            if from.simd_lt(to).any_true() {
                let mut grid = even_grid(ln(from), ln(to));
                for point in &mut grid {
                    *point = exp(*point).max(from).min(to);
                }
                self.scan_means(&grid);
            }
        }
        let best = self.out.mean[self.profile.index].max(possible.low);
        self.scan_means(&even_grid((best - 1.0).max(possible.low), best));
        self.scan_means(&even_grid(best, (best + 1.0).min(possible.high)));
    }

    /// For a list, the grid is even in the correlation. For a count, it is even in the logarithm of
    /// the variance at the best mean so far.
    #[inline(always)]
    fn dispersion_grid(&self) -> Grid<S> {
        let (model, index) = (self.profile.data.model, self.profile.index);
        let zero = splat(self.first_kink.token(), 0.0);
        if model.family.is_list() {
            return even_grid(zero, splat(zero.token(), model.max_dispersion()));
        }
        let mean = self.out.mean[index].max(self.profile.usual_means.low);
        let mut grid =
            even_grid(zero, ln_1p(mean * self.out.dispersion[index]) + LOG_VARIANCE_REACH);
        for point in &mut grid {
            *point = (exp(*point) - 1.0) / mean.max(1e-12);
        }
        grid
    }

    /// Whether the fits of all eight lanes need no scans along the dispersion, or of unusual means.
    ///
    /// Those scans cost several times the rest of the search. They find a higher peak only among few
    /// answers, at a tiny mean, or where the family fits badly. The limits below were found on
    /// millions of simulated surveys, and have a margin.
    #[simd]
    fn is_settled(&mut self, simd: S) -> bool {
        const MIN_GROUP_SIZE: f64 = 40.0;
        const MIN_FITTED_MEAN: f64 = 0.06;
        /// The misfit is half the deviance. This much is allowed for each respondent. In addition,
        /// one is allowed for each entry of the tables, which is twice the misfit that is expected
        /// by chance.
        const MAX_EXCESS_MISFIT: f64 = 0.02;
        /// The whole misfit allowed for each respondent, if a prevalence is nearly one.
        const MAX_MISFIT_NEAR_ONE: f64 = 0.1;

        let QuestionData { question, model, tables, pooled } = self.profile.data;
        if question.groups().any(|group| tables[group].size < MIN_GROUP_SIZE) {
            return false;
        }
        if model.family.has_dispersion() && cap_hides_much(simd, self.profile.data) {
            return false;
        }
        let (misfit, entries) = misfit_and_entries(self.profile.data, self.best_loglik);
        let mut largest_prevalence = splat(simd, 0.0);
        for &group in &question.treatment {
            largest_prevalence = largest_prevalence.max(self.out.prevalence[group]);
        }
        let is_near_one = largest_prevalence.simd_gt(0.95);
        let fits_well = misfit.simd_lt(entries + pooled.size * MAX_EXCESS_MISFIT)
            & (misfit.simd_lt(pooled.size * MAX_MISFIT_NEAR_ONE) | !is_near_one);
        let mean = self.out.mean[self.profile.index];
        if !(fits_well & mean.simd_gt(MIN_FITTED_MEAN)).all_true() {
            return false;
        }

        // On a very flat profile a rough slope can have the wrong sign, and stop the climb short.
        // So the exact slope must confirm the maximum.
        let derivatives = self.profile.at_mean(mean, 0.0);
        let slope = derivatives.gradient[MEAN];
        let is_level = (slope * slope).simd_lt(derivatives.second(MEAN, MEAN) * -1e-8);
        let is_at_bound = mean.simd_ge(self.profile.possible_means.high) & slope.simd_gt(-1e-6);
        (is_level | is_at_bound).all_true()
    }
}

/// Whether a cap hides so much of the distribution's shape that the dispersion is poorly
/// identified.
#[inline(always)]
fn cap_hides_much<S: Simd>(simd: S, data: QuestionData<S>) -> bool {
    const MIN_CAP: u32 = 3;
    const MAX_SHARE_AT_CAP: f64 = 0.25;
    let Some(cap) = data.model.top_code else { return false };
    let mut at_cap = splat(simd, 0.0);
    for group in data.question.groups() {
        for &(answer, counts) in &data.tables[group].entries {
            at_cap += counts * f64::from(answer >= f64::from(cap));
        }
    }
    cap < MIN_CAP || at_cap.simd_gt(data.pooled.size * MAX_SHARE_AT_CAP).any_true()
}

/// How far the `loglik` falls short of the saturated model's, which is half the
/// deviance; and how many entries of the tables are not empty.
#[inline(always)]
fn misfit_and_entries<S: Simd>(data: QuestionData<S>, loglik: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let (mut misfit, mut entries) = (-loglik, splat(loglik.token(), 0.0));
    for table in data.question.groups().map(|group| &data.tables[group]) {
        for counts in table.entries.iter().map(|&(_, counts)| counts).chain([table.zeros]) {
            misfit += counts * ln(counts.max(1.0) * (1.0 / table.size));
            entries += counts.min(1.0);
        }
    }
    if data.model.is_bounded() {
        return (misfit, entries);
    }
    // The log-likelihood of unbounded counts was computed without the factorials.
    for (step, &count) in data.pooled.exceeding.iter().enumerate().skip(1) {
        misfit += count * libm::log(step as f64 + 1.0);
    }
    (misfit, entries)
}

/// One question's profile likelihood along its mean or its dispersion.
struct QuestionCurve<'a, 'b, S: Simd, const AXIS: usize> {
    profile: &'a mut Profile<'b, S>,
    out: &'a mut Parameters<Lanes<S>>,
    first_kink: Lanes<S>,
    start_mean: Lanes<S>,
}

impl<S: Simd, const AXIS: usize> ProfileCurve<S> for QuestionCurve<'_, '_, S, AXIS> {
    #[inline(always)]
    fn evaluate(&mut self, position: Lanes<S>, slope_error: f64) -> Derivatives<S> {
        if AXIS == DISPERSION {
            return self.profile.at_dispersion(position, self.start_mean, slope_error);
        }
        // An exact slope is needed only to fit the dispersion precisely at a peak that lies at an
        // end of the range of means. Without a dispersion, a rough slope always suffices.
        let has_dispersion = self.profile.data.model.family.has_dispersion();
        self.profile.at_mean(position, if has_dispersion { slope_error } else { SLOPE_ERROR })
    }

    #[inline(always)]
    fn loglik(&self) -> Lanes<S> {
        self.profile.loglik()
    }

    #[inline(always)]
    fn keep(&mut self, lanes: Mask<S>) {
        self.profile.write(lanes, self.out);
        let Profile { mean, dispersion, .. } = *self.profile;
        self.profile.visited.push(NeutralPoint { mean, dispersion });
    }

    #[inline(always)]
    fn active_bounds(&self) -> ActiveBounds<S> {
        let mut balance = splat(self.first_kink.token(), 0.0);
        for free in self.profile.free.iter() {
            balance = free.value.simd_gt(0.98).select(balance + 1.0, balance);
            let is_zero = free.value.simd_eq(0.0) & free.mean_answer.simd_gt(self.first_kink);
            balance = is_zero.select(balance - 1.0, balance);
        }
        let dispersion_is_zero = !self.profile.dispersion.simd_gt(0.0);
        ActiveBounds { dispersion_is_zero, prevalence_balance: balance }
    }
}

/// A question with one treatment group, whose prevalence is a common parameter plus `offset`.
pub struct TiedQuestion<'a, S: Simd> {
    pub profile: Profile<'a, S>,
    pub offset: Lanes<S>,
}

/// Finds the joint maximum of two questions whose common parameter lies between zero and
/// `upper_bound`, and writes it into `out`.
#[inline(always)]
pub fn maximise_tied<'a, S: Simd>(
    questions: [TiedQuestion<'a, S>; 2],
    upper_bound: Lanes<S>,
    out: &'a mut Parameters<Lanes<S>>,
    brackets: &mut Brackets<S>,
) {
    let simd = upper_bound.token();
    let grid = even_grid(splat(simd, 0.0), upper_bound);
    keep_highest_peak::<S, PREVALENCE>(
        simd,
        &mut TiedCurve { questions, out },
        &grid,
        brackets,
        None,
    );
}

/// The profile likelihood of two tied questions, along their common parameter.
struct TiedCurve<'a, S: Simd> {
    questions: [TiedQuestion<'a, S>; 2],
    out: &'a mut Parameters<Lanes<S>>,
}

impl<S: Simd> ProfileCurve<S> for TiedCurve<'_, S> {
    #[inline(always)]
    fn evaluate(&mut self, position: Lanes<S>, _: f64) -> Derivatives<S> {
        let mut sums = Derivatives::zero(position.token());
        for TiedQuestion { profile, offset } in &mut self.questions {
            sums += profile.at_prevalence(position + *offset);
        }
        sums
    }

    #[inline(always)]
    fn loglik(&self) -> Lanes<S> {
        self.questions[0].profile.loglik() + self.questions[1].profile.loglik()
    }

    #[inline(always)]
    fn keep(&mut self, lanes: Mask<S>) {
        for question in &self.questions {
            question.profile.write(lanes, self.out);
        }
    }

    #[inline(always)]
    fn active_bounds(&self) -> ActiveBounds<S> {
        ActiveBounds::none(self.questions[0].offset.token())
    }
}
