//! One question's likelihood, maximised over its prevalences and perhaps its dispersion.
//!
//! Given the neutral distribution the log-likelihood is concave in each prevalence separately, and
//! given the mean the dispersion is well determined. All that is hard lies along the mean.

use super::Parameters;
use super::Question;
use super::climb::{TOLERANCE, climb};
use super::dispersion::dispersion_of;
use super::value::{Answers, Pooled, Terms, with_terms};
use crate::answers::{AnswerModel, DISPERSION, Derivatives, MEAN, MIN_MEAN, PREVALENCE};
use crate::lanes::*;
use crate::limits::MAX_ANSWER;
use crate::table::LaneTables;

/// The inner climbs' finest tolerance.
const FINEST: f64 = 100.0 * TOLERANCE;
/// A sum of logarithms is self-concordant: only below about this gain can Newton's step be trusted
/// to measure the distance to the maximum. Beside the pole at one it falls far short.
const ROUGHEST: f64 = 0.25;
/// Climbs with a dispersion have no such guarantee, and get a wide margin instead.
const ROUGHEST_NOT_CONCAVE: f64 = 1e-3;

/// A prevalence to be fitted: one group's, or two groups' that lie given gaps above a common value.
#[derive(Clone, Copy)]
pub struct Unknown<S: Simd> {
    members: [(usize, Lanes<S>); 2],
    count: usize,
    /// The value at any maximum lies below this, which keeps clear of the pole at one.
    pub ceiling: Lanes<S>,
    /// The value plus the neutral mean, by the moments.
    pub centre: Lanes<S>,
    pub value: Lanes<S>,
    /// How the value moves with the mean and with the dispersion; zero at a bound.
    drift: [Lanes<S>; 2],
}

impl<S: Simd> Unknown<S> {
    #[inline(always)]
    pub fn new(simd: S, tables: &[LaneTables<S>], members: &[(usize, Lanes<S>)]) -> Self {
        let zero = splat(simd, 0.0);
        let (mut size, mut nonzero, mut centre, mut ceiling) = (0.0, zero, zero, splat(simd, 1.0));
        for &(group, gap) in members {
            let table = &tables[group];
            size += table.size;
            nonzero += table.size - table.zeros;
            centre += table.total - gap * table.size;
        }
        for &(group, gap) in members {
            ceiling = ceiling.min(nonzero / (nonzero + tables[group].zeros) * (1.0 - gap));
        }
        let (count, members) = (members.len(), [members[0], members[members.len() - 1]]);
        Self { members, count, ceiling, centre: centre / size, value: zero, drift: [zero; 2] }
    }

    #[inline(always)]
    pub fn members(&self) -> &[(usize, Lanes<S>)] {
        &self.members[..self.count]
    }
}

/// What outlives one search, to spare the allocations.
pub struct Workspace<S: Simd> {
    pub unknowns: Vec<Unknown<S>>,
    pooled: Pooled<S>,
    /// The mean and the dispersion of each peak that the last search climbed.
    pub visited: Vec<[Lanes<S>; 2]>,
}

impl<S: Simd> Workspace<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { unknowns: Vec::new(), pooled: Pooled::new(simd), visited: Vec::new() }
    }
}

/// A position on one question's likelihood, for eight surveys.
pub struct Profile<'a, S: Simd> {
    pub answers: Answers<'a, S>,
    pub unknowns: &'a mut [Unknown<S>],
    pub visited: &'a mut Vec<[Lanes<S>; 2]>,
    /// A group whose prevalence is given.
    pub held: Option<(usize, Lanes<S>)>,
    /// The least mean at any maximum: every treated respondent who can have said yes did.
    pub least: Lanes<S>,
    /// From there to the mean answer. Where `least` is zero it stops just short: zero is tried
    /// separately.
    pub usual: (Lanes<S>, Lanes<S>),
    /// The range of the mean. It is the usual one, unless the best mean for fully observed answers
    /// is not their own: under a cap, and in the beta-binomial family.
    pub bounds: (Lanes<S>, Lanes<S>),
    pub mean: Lanes<S>,
    pub dispersion: Lanes<S>,
    /// How the dispersion moves with the mean.
    drift: Lanes<S>,
    /// Where the dispersion's climbs begin, if not at the moments.
    pub start: Option<Lanes<S>>,
}

impl<'a, S: Simd> Profile<'a, S> {
    /// The workspace's unknowns must be set.
    #[inline(always)]
    pub fn new(
        simd: S,
        workspace: &'a mut Workspace<S>,
        question: &'a Question,
        tables: &'a [LaneTables<S>],
    ) -> Self {
        let Workspace { unknowns, pooled, visited } = workspace;
        visited.clear();
        pooled.gather(simd, question, tables);
        let mut least = pooled.total;
        for &group in &question.treatment {
            least -= tables[group].size - tables[group].zeros;
        }
        let (least, high) = (least / pooled.size, (pooled.total / pooled.size).max(MIN_MEAN));
        let longest = splat(simd, question.answer_model.fitted_length().unwrap_or(f64::MAX));
        let usual = (least.simd_gt(0.0).select(least, high * 1e-7).min(longest), high.min(longest));
        let bounds = widened(&question.answer_model, usual);
        let (mean, dispersion) = (splat(simd, f64::INFINITY), splat(simd, 0.0));
        Self {
            answers: Answers { question, form: question.answer_model, tables, pooled },
            unknowns,
            visited,
            held: None,
            least,
            usual,
            bounds,
            mean,
            dispersion,
            drift: dispersion,
            start: None,
        }
    }

    /// Moves to a new mean. A short move follows the last solution, a long one takes the moments.
    #[inline(always)]
    fn move_to(&mut self, mean: Lanes<S>) {
        let moved = mean - self.mean;
        let near = moved.abs().simd_le((self.usual.1 - self.usual.0) * 0.3);
        self.mean = mean;
        for unknown in self.unknowns.iter_mut() {
            let follows = near & (unknown.drift[MEAN].simd_ne(0.0) | moved.simd_eq(0.0));
            unknown.value =
                follows.select(unknown.value + unknown.drift[MEAN] * moved, unknown.centre - mean);
        }
        if self.answers.form.family.has_dispersion() {
            let yes = (self.usual.1 - mean).max(0.0).min(1.0);
            let variance = self.answers.pooled.variance - yes * (1.0 - yes);
            let moments = match self.answers.form.fitted_length() {
                Some(length) => correlation_of(mean, variance, length),
                None => dispersion_of(mean, variance),
            };
            let next = self.dispersion + self.drift * moved;
            let next = next.max(self.dispersion * 0.5).min(self.answers.form.max_dispersion());
            let next = near.select(next, self.start.unwrap_or(moments));
            self.dispersion = near.select(self.dispersion, next);
            self.disperse(next);
        }
    }

    /// Moves to a new dispersion, which the prevalences follow.
    #[inline(always)]
    fn disperse(&mut self, dispersion: Lanes<S>) {
        for unknown in self.unknowns.iter_mut() {
            let value = unknown.value + unknown.drift[DISPERSION] * (dispersion - self.dispersion);
            unknown.value = value.max(0.0).min(unknown.ceiling);
        }
        self.dispersion = dispersion;
    }

    /// The derivatives at the mean and the dispersion, with the unknown prevalences maximised out.
    #[inline(always)]
    fn given<T: Terms<'a, S>>(&mut self, tolerance: Lanes<S>) -> Derivatives<S> {
        let (simd, terms) = (self.mean.token(), T::new(self.answers, self.mean, self.dispersion));
        let mut local = terms.shared();
        if let Some((group, value)) = self.held {
            local += terms.treated(group, value);
        }
        for unknown in self.unknowns.iter_mut() {
            let ([first, second], tied) = (unknown.members, unknown.count > 1);
            let (rest, drift) = climb::<S, PREVALENCE>(
                &mut unknown.value,
                (splat(simd, 0.0), unknown.ceiling),
                tolerance,
                #[inline(always)]
                |value| {
                    let mut local = terms.treated(first.0, value + first.1);
                    if tied {
                        local += terms.treated(second.0, value + second.1);
                    }
                    local
                },
            );
            local += rest;
            unknown.drift = drift;
        }
        local
    }

    /// The derivatives along the mean. The slope is right to the share `slope_error`.
    #[simd]
    pub fn at_mean(&mut self, mean: Lanes<S>, slope_error: f64) -> Derivatives<S> {
        with_terms!(self.answers.form, Own => self.along_mean::<Own<S>>(mean, slope_error))
    }

    #[inline(always)]
    fn along_mean<T: Terms<'a, S>>(&mut self, mean: Lanes<S>, slope_error: f64) -> Derivatives<S> {
        let simd = mean.token();
        self.move_to(mean);
        roughly::<S, MEAN>(
            mean * slope_error,
            #[inline(always)]
            |tolerance| {
                if !T::has_dispersion(&self.answers.form) {
                    return self.given::<T>(tolerance).without_axis::<DISPERSION>();
                }
                let mut dispersion = self.dispersion;
                let tolerance = tolerance.min(ROUGHEST_NOT_CONCAVE);
                let (local, drift) = climb::<S, DISPERSION>(
                    &mut dispersion,
                    (splat(simd, 0.0), splat(simd, self.answers.form.max_dispersion())),
                    tolerance,
                    #[inline(always)]
                    |dispersion| {
                        self.disperse(dispersion);
                        self.given::<T>(tolerance)
                    },
                );
                self.disperse(dispersion);
                self.drift = drift[MEAN];
                local
            },
        )
    }

    /// The same along the dispersion, with the mean at the peak nearest to `from`.
    #[simd]
    pub fn at_dispersion(
        &mut self,
        dispersion: Lanes<S>,
        from: Lanes<S>,
        slope_error: f64,
    ) -> Derivatives<S> {
        with_terms!(self.answers.form, Own => {
            self.along_dispersion::<Own<S>>(dispersion, from, slope_error)
        })
    }

    #[inline(always)]
    fn along_dispersion<T: Terms<'a, S>>(
        &mut self,
        dispersion: Lanes<S>,
        mut from: Lanes<S>,
        slope_error: f64,
    ) -> Derivatives<S> {
        let bounds = self.bounds;
        roughly::<S, DISPERSION>(
            dispersion.max(0.1 / self.usual.1) * slope_error,
            #[inline(always)]
            |tolerance| {
                let tolerance = tolerance.min(ROUGHEST_NOT_CONCAVE);
                climb::<S, MEAN>(
                    &mut from,
                    bounds,
                    tolerance,
                    #[inline(always)]
                    |mean| {
                        self.move_to(mean);
                        self.disperse(dispersion);
                        self.given::<T>(tolerance)
                    },
                )
                .0
            },
        )
    }

    /// The derivatives in the prevalence of a question's only treatment group, with the neutral
    /// distribution maximised out. Given the prevalence, the mean has a single peak.
    #[simd]
    pub fn at_prevalence(&mut self, prevalence: Lanes<S>) -> Derivatives<S> {
        let group = self.answers.question.treatment[0];
        self.held = Some((group, prevalence));
        let share = self.answers.tables[group].size / self.answers.pooled.size;
        self.climb_from(self.usual.1 - prevalence * share)
    }

    /// Climbs to the peak nearest to `mean`.
    #[simd]
    pub fn climb_from(&mut self, mut mean: Lanes<S>) -> Derivatives<S> {
        let tolerance = splat(mean.token(), TOLERANCE);
        climb::<S, MEAN>(
            &mut mean,
            self.bounds,
            tolerance,
            #[inline(always)]
            |mean| self.at_mean(mean, 0.0),
        )
        .0
    }

    #[inline(always)]
    fn each_prevalence(&self, mut visit: impl FnMut(usize, Lanes<S>)) {
        for unknown in self.unknowns.iter() {
            for &(group, gap) in unknown.members() {
                visit(group, unknown.value + gap);
            }
        }
        if let Some((group, value)) = self.held {
            visit(group, value);
        }
    }

    /// The log-likelihood up to a constant.
    #[inline(always)]
    pub fn height(&self) -> Lanes<S> {
        with_terms!(self.answers.form, Own => self.height_in::<Own<S>>(self.mean.token()))
    }

    #[simd]
    fn height_in<T: Terms<'a, S>>(&self, _: S) -> Lanes<S> {
        let terms = T::new(self.answers, self.mean, self.dispersion);
        let mut height = terms.shared_height();
        self.each_prevalence(
            #[inline(always)]
            |group, prevalence| height += terms.treated_height(group, prevalence),
        );
        height
    }

    /// Writes the position into these lanes of `out`, as question `index`.
    #[inline(always)]
    pub fn write(&self, lanes: Mask<S>, index: usize, out: &mut Parameters<Lanes<S>>) {
        let (zero, positive) = (splat(lanes.token(), 0.0), self.mean.simd_gt(MIN_MEAN));
        out.mean[index] = lanes.select(positive.select(self.mean, zero), out.mean[index]);
        out.dispersion[index] =
            lanes.select(positive.select(self.dispersion, zero), out.dispersion[index]);
        self.each_prevalence(
            #[inline(always)]
            |group, prevalence| {
                out.prevalence[group] = lanes.select(prevalence, out.prevalence[group])
            },
        );
    }
}

/// Tightens the inner climbs' tolerance until their gradient_error is below `share` of the slope along `AXIS`.
/// Far from a peak that spares most of their steps.
#[inline(always)]
fn roughly<S: Simd, const AXIS: usize>(
    share: Lanes<S>,
    mut local_to: impl FnMut(Lanes<S>) -> Derivatives<S>,
) -> Derivatives<S> {
    let simd = share.token();
    let mut tolerance = share.simd_gt(0.0).select(splat(simd, ROUGHEST), splat(simd, FINEST));
    loop {
        let local = local_to(tolerance);
        let allowed = (local.gradient[AXIS].abs() * share).max(FINEST);
        let doubtful = local.gradient_error.simd_gt(allowed) & tolerance.simd_gt(FINEST);
        if !doubtful.any_true() {
            return local;
        }
        tolerance = doubtful.select(allowed.min(tolerance * 0.1).max(FINEST), tolerance);
    }
}

#[inline(always)]
fn widened<S: Simd>(form: &AnswerModel, usual: (Lanes<S>, Lanes<S>)) -> (Lanes<S>, Lanes<S>) {
    let (simd, capped) = (usual.0.token(), form.top_code.is_some());
    match form.fitted_length() {
        Some(length) if form.family.has_dispersion() => (usual.0 * 1e-2, splat(simd, length)),
        Some(length) if capped => (usual.0, splat(simd, length)),
        None if capped => (usual.0, splat(simd, MAX_ANSWER as f64)),
        _ => usual,
    }
}

/// The correlation of a list's items by the moments, which starts the searches.
#[inline(always)]
fn correlation_of<S: Simd>(mean: Lanes<S>, variance: Lanes<S>, length: f64) -> Lanes<S> {
    let binomial = (mean * (1.0 - mean / length)).max(1e-9);
    ((variance / binomial - 1.0) / (length - 1.0).max(1.0)).max(0.0).min(0.9)
}
