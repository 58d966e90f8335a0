//! One question's likelihood, maximised over everything but the neutral mean.
//!
//! Given the neutral distribution the log-likelihood is concave in each prevalence separately, and
//! given the mean the dispersion is well determined. All that is hard lies along the mean.

use super::climb::{TOLERANCE, climb};
use super::dispersion::{MOST_DISPERSION, dispersion_of};
use super::scan::{Peak, Ridge, evenly, summit};
use super::terms::{DISPERSION, Local, MEAN, Mixture, Neutral, PREVALENCE};
use super::value::{LEAST_MEAN, question_loglik};
use super::{Family, Parameters};
use crate::lanes::*;
use crate::layout::Question;
use crate::table::Table;

/// The share of the slope along the mean that the inner climbs may leave in doubt. Far from a peak
/// that spares most of their steps.
const SLOPE_ERROR: f64 = 0.02;
/// A sum of logarithms is self-concordant: only below about this gain can Newton's step be trusted
/// to measure the distance to the maximum. Beside the pole at one it falls far short.
const ROUGHEST: f64 = 0.25;

/// The scan along the dispersion goes on to e³ times the variance of the first peak.
const DISPERSION_REACH: f64 = 3.0;

/// One prevalence to be fitted: a group's, and perhaps another group's at a fixed gap above it.
#[derive(Clone, Copy)]
pub struct Unknown {
    pub group: usize,
    pub above: Option<(usize, f64)>,
    /// The value at any maximum lies below this, which keeps clear of the pole at one.
    pub ceiling: f64,
    /// The value plus the neutral mean, by the moments.
    centre: f64,
}

impl Unknown {
    pub fn new(tables: &[Table], group: usize, above: Option<(usize, f64)>) -> Self {
        let members = || [(group, 0.0)].into_iter().chain(above).map(|(g, gap)| (&tables[g], gap));
        let size: f64 = members().map(|(table, _)| table.size).sum();
        let nonzero = size - members().map(|(table, _)| table.zeros).sum::<f64>();
        let ceilings =
            members().map(|(table, gap)| nonzero * (1.0 - gap) / (nonzero + table.zeros));
        let centre =
            members().map(|(table, gap)| table.total - table.size * gap).sum::<f64>() / size;
        Self { group, above, ceiling: ceilings.fold(1.0, f64::min), centre }
    }
}

/// The search's state for one question. It is kept between fits to spare the allocations.
pub struct Profile<S: Simd> {
    pub unknowns: Vec<Unknown>,
    /// A group whose prevalence is given.
    pub held: Option<(usize, Lanes<S>)>,
    values: Vec<Lanes<S>>,
    mean: Lanes<S>,
    dispersion: Lanes<S>,
    size: f64,
    total: f64,
    /// The least mean at any maximum: every treated respondent who can have said yes did.
    least: f64,
    /// The mean squared answer, and the number of answers above each of 0, 1, 2, ...
    square: f64,
    exceeding: Vec<f64>,
    peaks: Vec<Peak>,
    prevalence: Vec<f64>,
}

/// A profile with the data that it is a profile of.
pub struct Search<'a, S: Simd> {
    pub profile: &'a mut Profile<S>,
    question: &'a Question,
    tables: &'a [Table],
    family: Family,
    /// Where the dispersion's climbs begin, if not at the moments.
    start: Option<f64>,
}

impl<S: Simd> Profile<S> {
    pub fn new(simd: S, populations: usize) -> Self {
        Self {
            unknowns: Vec::new(),
            held: None,
            values: Vec::new(),
            mean: splat(simd, 0.0),
            dispersion: splat(simd, 0.0),
            size: 0.0,
            total: 0.0,
            least: 0.0,
            square: 0.0,
            exceeding: Vec::new(),
            peaks: Vec::new(),
            prevalence: vec![0.0; populations],
        }
    }

    /// Starts on new data, once `unknowns` and `held` are set.
    #[inline(always)]
    pub fn search<'a>(
        &'a mut self,
        question: &'a Question,
        tables: &'a [Table],
        family: Family,
    ) -> Search<'a, S> {
        let simd = self.mean.token();
        let groups = || question.groups().map(|group| &tables[group]);
        self.size = groups().map(|table| table.size).sum();
        self.total = groups().map(|table| table.total).sum();
        let nonzero: f64 =
            question.treatment.iter().map(|&g| tables[g].size - tables[g].zeros).sum();
        self.least = (self.total - nonzero) / self.size;
        (self.mean, self.dispersion) = (splat(simd, f64::INFINITY), splat(simd, 0.0));
        self.values.resize(self.unknowns.len(), splat(simd, 0.0));
        if family == Family::NegativeBinomial {
            self.exceeding.clear();
            self.square = 0.0;
            for (answer, count) in groups().flat_map(Table::cells).filter(|cell| cell.0 > 0.0) {
                self.exceeding.resize(self.exceeding.len().max(answer as usize), 0.0);
                self.exceeding[answer as usize - 1] += count;
                self.square += count * answer * answer;
            }
            self.square /= self.size;
            for step in (1..self.exceeding.len()).rev() {
                self.exceeding[step - 1] += self.exceeding[step];
            }
        }
        Search { profile: self, question, tables, family, start: None }
    }

    /// The derivatives at a neutral distribution, with the unknown prevalences maximised out.
    #[inline(always)]
    fn given<const NB: bool>(
        &mut self,
        tables: &[Table],
        dispersion: Lanes<S>,
        tolerance: Lanes<S>,
    ) -> Local<S> {
        let simd = dispersion.token();
        let neutral = Neutral::<S, NB>::new(self.mean, dispersion);
        let mut local = neutral.local(splat(simd, self.size), splat(simd, self.total));
        if NB {
            for (step, &count) in self.exceeding.iter().enumerate().skip(1) {
                neutral.add_step(&mut local, step, splat(simd, count));
            }
        }
        if let Some((group, value)) = self.held {
            local += treated(&neutral, &tables[group], value);
        }
        for (unknown, value) in self.unknowns.iter().zip(&mut self.values) {
            local += climb::<S, PREVALENCE>(
                value,
                (splat(simd, 0.0), splat(simd, unknown.ceiling)),
                tolerance,
                #[inline(always)]
                |value| {
                    let mut local = treated(&neutral, &tables[unknown.group], value);
                    if let Some((group, gap)) = unknown.above {
                        local += treated(&neutral, &tables[group], value + gap);
                    }
                    local
                },
            );
        }
        local
    }
}

#[inline(always)]
fn treated<S: Simd, const NB: bool>(
    neutral: &Neutral<S, NB>,
    table: &Table,
    prevalence: Lanes<S>,
) -> Local<S> {
    let simd = prevalence.token();
    let mut mixture = Mixture::new(neutral, prevalence);
    for (answer, count) in table.cells() {
        mixture.add(splat(simd, answer), splat(simd, count));
    }
    mixture.local()
}

impl<S: Simd> Search<'_, S> {
    /// The range of the mean. Where it reaches zero it stops just short: zero is tried separately.
    fn bounds(&self) -> (f64, f64) {
        let high = (self.profile.total / self.profile.size).max(LEAST_MEAN);
        (if self.profile.least > 0.0 { self.profile.least } else { high * 1e-7 }, high)
    }

    /// Finds the global maximum, and writes it as question `index` of `out`.
    #[inline(always)]
    pub fn maximise(&mut self, index: usize, out: &mut Parameters) {
        let grid = self.grid();
        let lane = self.summit(grid);
        self.write(lane, index, out);
        if self.family == Family::Poisson {
            return;
        }
        // With few or very ill-fitting answers the dispersion can have several peaks too.
        let (mean, mut best) = (out.mean[index], self.height(lane));
        if mean == 0.0 {
            return;
        }
        let simd = grid.token();
        let reach = (mean * out.dispersion[index]).ln_1p() + DISPERSION_REACH;
        let dispersions = each(evenly(simd, 0.0, reach), f64::exp_m1) / mean;
        for side in [grid[0], grid[LANES - 1]] {
            let mut peaks = std::mem::take(&mut self.profile.peaks);
            self.profile.mean = splat(simd, side);
            let lane =
                summit::<S, DISPERSION>(simd, &mut AlongDispersion(self), dispersions, &mut peaks);
            self.profile.peaks = peaks;
            if self.keep_if_higher(lane, &mut best, index, out) {
                self.start = Some(out.dispersion[index]);
                self.profile.mean = splat(simd, f64::INFINITY);
                let lane = self.summit(grid);
                self.keep_if_higher(lane, &mut best, index, out);
            }
        }
    }

    fn keep_if_higher(
        &mut self,
        lane: usize,
        best: &mut f64,
        index: usize,
        out: &mut Parameters,
    ) -> bool {
        let height = self.height(lane);
        let higher = height > *best + TOLERANCE + 1e-15 * best.abs();
        if higher {
            *best = height;
            self.write(lane, index, out);
        }
        higher
    }

    /// The mean at which the first prevalence reaches zero.
    fn first_to_vanish(&self) -> f64 {
        self.profile.unknowns.iter().map(|unknown| unknown.centre).fold(f64::INFINITY, f64::min)
    }

    #[inline(always)]
    fn grid(&self) -> Lanes<S> {
        let simd = self.profile.mean.token();
        let (low, high) = self.bounds();
        // Even in the root of the mean, the scale on which a count distribution changes.
        let roots = evenly(simd, low.sqrt(), high.sqrt());
        let mut grid = roots * roots;
        (grid[0], grid[LANES - 1]) = (low, high);
        // The slope has a kink where the first prevalence reaches zero, and a peak often lies just
        // before it. A point is put there.
        let kink = self.first_to_vanish().min(high) * (1.0 - 1e-9);
        if low < kink {
            let nearest = (kink.sqrt() - roots[0]) / (roots[1] - roots[0]) + 0.5;
            grid[(nearest as usize).clamp(1, LANES - 2)] = kink;
        }
        grid
    }

    #[inline(always)]
    fn summit(&mut self, grid: Lanes<S>) -> usize {
        let simd = grid.token();
        let mut peaks = std::mem::take(&mut self.profile.peaks);
        if self.profile.least == 0.0 {
            peaks.push(Peak::at(LEAST_MEAN));
        }
        let lane = summit::<S, MEAN>(simd, self, grid, &mut peaks);
        self.profile.peaks = peaks;
        lane
    }

    /// The derivatives in the prevalence of a question's only treatment group, with the neutral
    /// distribution maximised out. Given the prevalence, the mean has a single peak.
    #[simd]
    pub fn at_held(&mut self, prevalence: Lanes<S>) -> Local<S> {
        let simd = prevalence.token();
        let group = self.question.treatment[0];
        self.profile.held = Some((group, prevalence));
        let (low, high) = self.bounds();
        let mut mean = high - prevalence * (self.tables[group].size / self.profile.size);
        climb::<S, MEAN>(
            &mut mean,
            (splat(simd, low), splat(simd, high)),
            splat(simd, TOLERANCE),
            #[inline(always)]
            |mean| self.at_mean(mean, 0.0),
        )
    }

    /// Writes the prevalences at one lane, and returns the mean and dispersion there.
    fn read(&self, lane: usize, prevalence: &mut [f64]) -> (f64, f64) {
        let profile = &*self.profile;
        for (unknown, value) in profile.unknowns.iter().zip(&profile.values) {
            prevalence[unknown.group] = value[lane];
            if let Some((group, gap)) = unknown.above {
                prevalence[group] = value[lane] + gap;
            }
        }
        if let Some((group, value)) = profile.held {
            prevalence[group] = value[lane];
        }
        let mean = profile.mean[lane];
        if mean > LEAST_MEAN { (mean, profile.dispersion[lane]) } else { (0.0, 0.0) }
    }

    pub fn write(&self, lane: usize, question: usize, out: &mut Parameters) {
        (out.mean[question], out.dispersion[question]) = self.read(lane, &mut out.prevalence);
    }
}

impl<S: Simd> Search<'_, S> {
    /// Moves to a new mean. A short move keeps the last solution; a long one interpolates the last
    /// grid's, or takes the moments. Either way, a prevalence falls as the mean rises.
    #[inline(always)]
    fn move_to(&mut self, mean: Lanes<S>) {
        let (simd, profile) = (mean.token(), &mut *self.profile);
        let before = std::mem::replace(&mut profile.mean, mean);
        let near = (mean - before).abs().simd_lt(mean.min(1.0) * 0.01);
        let i = (before.simd_le(mean[0]).to_bitmask().count_ones() as usize).wrapping_sub(1);
        let between = (i < LANES - 1 && before[i] <= mean[0] && mean[0] < before[i + 1])
            .then(|| (mean[0] - before[i]) / (before[i + 1] - before[i]));
        for (unknown, value) in profile.unknowns.iter().zip(&mut profile.values) {
            let centre = match between {
                Some(share) if value[i] > 0.0 => {
                    value[i] + share * (value[i + 1] - value[i]) + mean[0]
                }
                _ => unknown.centre,
            };
            *value =
                (near & value.simd_gt(0.0)).select(*value + before, splat(simd, centre)) - mean;
        }
        if self.family == Family::NegativeBinomial {
            let overall = profile.total / profile.size;
            let yes = overall - mean;
            let moments =
                dispersion_of(mean, (profile.square - overall * overall) - yes * (1.0 - yes));
            let fresh = self.start.map_or(moments, |start| splat(simd, start));
            profile.dispersion = near.select(profile.dispersion, fresh);
        }
    }

    /// The derivatives along the mean, with the slope right to the share `slope_error`.
    #[simd]
    fn at_mean(&mut self, mean: Lanes<S>, slope_error: f64) -> Local<S> {
        let simd = mean.token();
        self.move_to(mean);
        let (profile, tables) = (&mut *self.profile, self.tables);
        let finest = splat(simd, 100.0 * TOLERANCE);
        let mut tolerance = if self.family == Family::Poisson && slope_error > 0.0 {
            splat(simd, ROUGHEST)
        } else {
            finest
        };
        loop {
            let local = if self.family == Family::Poisson {
                profile.given::<false>(tables, splat(simd, 0.0), tolerance)
            } else {
                let mut dispersion = profile.dispersion;
                let local = climb::<S, DISPERSION>(
                    &mut dispersion,
                    (splat(simd, 0.0), splat(simd, MOST_DISPERSION)),
                    tolerance,
                    #[inline(always)]
                    |dispersion| profile.given::<true>(tables, dispersion, tolerance),
                );
                profile.dispersion = dispersion;
                local
            };
            let allowed = ((local.gradient[MEAN] * mean).abs() * slope_error).max(finest);
            let doubtful = local.slack.simd_gt(allowed) & tolerance.simd_gt(finest);
            if !doubtful.any_true() {
                return local;
            }
            tolerance = doubtful.select(allowed.min(tolerance * 0.1).max(finest), tolerance);
        }
    }
}

impl<S: Simd> Ridge<S> for Search<'_, S> {
    #[inline(always)]
    fn at(&mut self, mean: Lanes<S>) -> Local<S> {
        self.at_mean(mean, SLOPE_ERROR)
    }

    #[inline(always)]
    fn regime(&self, simd: S) -> Lanes<S> {
        let first = self.first_to_vanish();
        let mut regime = splat(simd, 0.0);
        for (unknown, value) in self.profile.unknowns.iter().zip(&self.profile.values) {
            regime = value.simd_gt(0.98).select(regime + 1.0, regime);
            if unknown.centre > first {
                regime = value.simd_eq(0.0).select(regime - 1.0, regime);
            }
        }
        regime
    }

    fn height(&mut self, lane: usize) -> f64 {
        let mut prevalence = std::mem::take(&mut self.profile.prevalence);
        let neutral = self.read(lane, &mut prevalence);
        let height = question_loglik(
            self.profile.mean.token(),
            self.question,
            self.tables,
            neutral,
            &prevalence,
        );
        self.profile.prevalence = prevalence;
        height
    }
}

/// The same likelihood along the dispersion, with the mean at its nearest peak.
struct AlongDispersion<'a, 'b, S: Simd>(&'a mut Search<'b, S>);

impl<S: Simd> Ridge<S> for AlongDispersion<'_, '_, S> {
    #[simd]
    fn at(&mut self, dispersion: Lanes<S>) -> Local<S> {
        let (simd, search) = (dispersion.token(), &mut *self.0);
        let ((low, high), mut mean) = (search.bounds(), search.profile.mean);
        let tolerance = splat(simd, 100.0 * TOLERANCE);
        climb::<S, MEAN>(
            &mut mean,
            (splat(simd, low), splat(simd, high)),
            tolerance,
            #[inline(always)]
            |mean| {
                search.move_to(mean);
                search.profile.dispersion = dispersion;
                search.profile.given::<true>(search.tables, dispersion, tolerance)
            },
        )
    }

    fn height(&mut self, lane: usize) -> f64 {
        self.0.height(lane)
    }

    #[inline(always)]
    fn regime(&self, simd: S) -> Lanes<S> {
        self.0.regime(simd)
    }
}
