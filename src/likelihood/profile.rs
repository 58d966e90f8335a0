//! One question's profile likelihood: along one parameter, with the others maximised out.
//!
//! Given the neutral distribution, the log-likelihood is concave in each prevalence separately.
//! Given the mean, the dispersion is usually well determined. So the prevalences are climbed inside
//! a climb of the dispersion, and the hard search that remains is along the mean.

use super::dispersion::{correlation_by_moments, dispersion_by_moments};
use super::layout::{Parameters, Question};
use super::loglik::{Loglik, PooledAnswers, QuestionData, with_loglik};
use super::newton::{Bounds, Drift, TOLERANCE, climb};
use crate::answers::{AnswerModel, DISPERSION, Derivatives, MEAN, MIN_MEAN, PREVALENCE};
use crate::lanes::*;
use crate::limits::MAX_ANSWER;
use crate::table::LaneTables;

/// The tightest tolerance of an inner climb.
const TIGHTEST: f64 = 100.0 * TOLERANCE;
/// The loosest tolerance of a prevalence's climb. A sum of logarithms is self-concordant, so below
/// about this gain Newton's step can be trusted to measure the distance to the maximum. Above it,
/// the step can fall far short beside the pole at a prevalence of one.
const LOOSEST: f64 = 0.25;
/// Climbs that involve a dispersion have no such guarantee, and get a wide margin instead.
const LOOSEST_WITH_DISPERSION: f64 = 1e-3;

/// The mean and the dispersion of a neutral question.
#[derive(Clone, Copy)]
pub struct NeutralPoint<T> {
    pub mean: T,
    pub dispersion: T,
}

/// A treatment group whose prevalence a hypothesis fixes.
#[derive(Clone, Copy)]
pub struct FixedPrevalence<S: Simd> {
    pub group: usize,
    pub value: Lanes<S>,
}

/// A treatment group whose prevalence is a free parameter plus `offset`.
#[derive(Clone, Copy)]
pub struct OffsetGroup<S: Simd> {
    pub group: usize,
    pub offset: Lanes<S>,
}

/// A prevalence to be fitted. It belongs to one group, or to two groups whose difference a
/// hypothesis fixes. It is then the smaller of their two prevalences.
#[derive(Clone, Copy)]
pub struct FreePrevalence<S: Simd> {
    /// The first `group_count` are in use.
    groups: [OffsetGroup<S>; 2],
    group_count: usize,
    /// No maximum lies above this bound, which keeps the climbs clear of the pole at one.
    pub upper_bound: Lanes<S>,
    /// The groups' mean answer less their offsets. It estimates the neutral mean plus `value`.
    pub mean_answer: Lanes<S>,
    pub value: Lanes<S>,
    drift: Drift<S>,
}

impl<S: Simd> FreePrevalence<S> {
    /// The parameter of one or two `groups`.
    #[inline(always)]
    pub fn new(simd: S, tables: &[LaneTables<S>], groups: &[OffsetGroup<S>]) -> Self {
        let zero = splat(simd, 0.0);
        let (mut size, mut nonzero, mut total) = (0.0, zero, zero);
        for &OffsetGroup { group, offset } in groups {
            let table = &tables[group];
            size += table.size;
            nonzero += table.size - table.zeros;
            total += table.total - offset * table.size;
        }
        // Whoever answered zero cannot have said yes.
        let mut upper_bound = splat(simd, 1.0);
        for &OffsetGroup { group, offset } in groups {
            let bound = nonzero / (nonzero + tables[group].zeros) * (1.0 - offset);
            upper_bound = upper_bound.min(bound);
        }
        Self {
            groups: [groups[0], groups[groups.len() - 1]],
            group_count: groups.len(),
            upper_bound,
            mean_answer: total / size,
            value: zero,
            drift: Drift { per_mean: zero, per_dispersion: zero },
        }
    }

    #[inline(always)]
    pub fn groups(&self) -> &[OffsetGroup<S>] {
        &self.groups[..self.group_count]
    }
}

/// Buffers that one [`Profile`] after another reuses, so that a search need not allocate.
pub struct ProfileScratch<S: Simd> {
    pub free: Vec<FreePrevalence<S>>,
    pooled: PooledAnswers<S>,
    /// The peaks that the last search climbed.
    pub visited: Vec<NeutralPoint<Lanes<S>>>,
}

impl<S: Simd> ProfileScratch<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { free: Vec::new(), pooled: PooledAnswers::new(simd), visited: Vec::new() }
    }
}

/// A current position on one question's likelihood, in eight surveys. Each evaluation starts its
/// inner climbs from the solution of the last one.
pub struct Profile<'a, S: Simd> {
    pub data: QuestionData<'a, S>,
    /// The question's position in the layout.
    pub index: usize,
    pub free: &'a mut [FreePrevalence<S>],
    pub fixed: Option<FixedPrevalence<S>>,
    pub visited: &'a mut Vec<NeutralPoint<Lanes<S>>>,
    /// The neutral mean if every treated respondent with a positive answer said yes.
    pub smallest_mean: Lanes<S>,
    /// The means from `smallest_mean` up to the mean answer. If `smallest_mean` is zero, the range
    /// stops just short of it, and the search tries zero separately.
    pub usual_means: Bounds<S>,
    /// The means at which a maximum can lie. See [`possible_means`].
    pub possible_means: Bounds<S>,
    pub mean: Lanes<S>,
    pub dispersion: Lanes<S>,
    /// How the best dispersion changes with the mean.
    dispersion_drift: Lanes<S>,
    /// Where the climbs of the dispersion start, if not at the moment estimate.
    pub start_dispersion: Option<Lanes<S>>,
}

impl<'a, S: Simd> Profile<'a, S> {
    /// The caller must have put the free prevalences into `scratch`.
    #[inline(always)]
    pub fn new(
        simd: S,
        scratch: &'a mut ProfileScratch<S>,
        question: &'a Question,
        index: usize,
        tables: &'a [LaneTables<S>],
    ) -> Self {
        let ProfileScratch { free, pooled, visited } = scratch;
        let model = question.answer_model;
        visited.clear();
        pooled.pool(simd, question, tables);

        let mut smallest_total = pooled.total;
        for &group in &question.treatment {
            smallest_total -= tables[group].size - tables[group].zeros;
        }
        let smallest_mean = smallest_total / pooled.size;
        let mean_answer = (pooled.total / pooled.size).max(MIN_MEAN);
        let list_length = splat(simd, model.fitted_length().unwrap_or(f64::MAX));
        let usual_means = Bounds {
            low: smallest_mean
                .simd_gt(0.0)
                .select(smallest_mean, mean_answer * 1e-7)
                .min(list_length),
            high: mean_answer.min(list_length),
        };
        Self {
            data: QuestionData { question, model, tables, pooled },
            index,
            free,
            fixed: None,
            visited,
            smallest_mean,
            usual_means,
            possible_means: possible_means(&model, usual_means),
            mean: splat(simd, f64::INFINITY),
            dispersion: splat(simd, 0.0),
            dispersion_drift: splat(simd, 0.0),
            start_dispersion: None,
        }
    }

    /// Makes the next evaluation start afresh, instead of from the last solution.
    #[inline(always)]
    pub fn forget_position(&mut self) {
        self.mean = splat(self.mean.token(), f64::INFINITY);
    }

    /// Moves to a new mean, and guesses the other parameters there. After a short move they are
    /// extrapolated from the last solution, and after a long one they are the moment estimates.
    #[inline(always)]
    fn set_mean(&mut self, mean: Lanes<S>) {
        let shift = mean - self.mean;
        let is_near = shift.abs().simd_le((self.usual_means.high - self.usual_means.low) * 0.3);
        self.mean = mean;
        for free in self.free.iter_mut() {
            let follows = is_near & (free.drift.per_mean.simd_ne(0.0) | shift.simd_eq(0.0));
            let extrapolated = free.value + free.drift.per_mean * shift;
            free.value = follows.select(extrapolated, free.mean_answer - mean);
        }
        let model = self.data.model;
        if model.family.has_dispersion() {
            let yes_share = (self.usual_means.high - mean).max(0.0).min(1.0);
            let variance = self.data.pooled.variance - yes_share * (1.0 - yes_share);
            let by_moments = match model.fitted_length() {
                Some(length) => correlation_by_moments(mean, variance, length),
                None => dispersion_by_moments(mean, variance),
            };
            let extrapolated = self.dispersion + self.dispersion_drift * shift;
            let extrapolated = extrapolated.max(self.dispersion * 0.5).min(model.max_dispersion());
            let guess = is_near.select(extrapolated, self.start_dispersion.unwrap_or(by_moments));
            // After a long move, the prevalences do not follow the change of the dispersion.
            self.dispersion = is_near.select(self.dispersion, guess);
            self.set_dispersion(guess);
        }
    }

    /// Moves to a new dispersion, and extrapolates the prevalences to it.
    #[inline(always)]
    fn set_dispersion(&mut self, dispersion: Lanes<S>) {
        for free in self.free.iter_mut() {
            let value = free.value + free.drift.per_dispersion * (dispersion - self.dispersion);
            free.value = value.max(0.0).min(free.upper_bound);
        }
        self.dispersion = dispersion;
    }

    /// Maximises out the free prevalences at the current mean and dispersion.
    #[inline(always)]
    fn climb_prevalences<L: Loglik<'a, S>>(&mut self, tolerance: Lanes<S>) -> Derivatives<S> {
        let loglik = L::new(self.data, self.mean, self.dispersion);
        let mut sums = loglik.neutral_derivatives();
        if let Some(FixedPrevalence { group, value }) = self.fixed {
            sums += loglik.treatment_derivatives(group, value);
        }
        for free in self.free.iter_mut() {
            let ([first, second], is_tied) = (free.groups, free.group_count > 1);
            let climb = climb::<S, PREVALENCE>(
                &mut free.value,
                Bounds::from_zero(free.upper_bound),
                tolerance,
                #[inline(always)]
                |value| {
                    let mut sums = loglik.treatment_derivatives(first.group, value + first.offset);
                    if is_tied {
                        sums += loglik.treatment_derivatives(second.group, value + second.offset);
                    }
                    sums
                },
            );
            sums += climb.profile;
            free.drift = climb.drift;
        }
        sums
    }

    /// The profile's derivatives at a mean. The slope may have the relative error `slope_error`.
    #[simd]
    pub fn at_mean(&mut self, mean: Lanes<S>, slope_error: f64) -> Derivatives<S> {
        with_loglik!(self.data.model, L => self.at_mean_with::<L<S>>(mean, slope_error))
    }

    #[inline(always)]
    fn at_mean_with<L: Loglik<'a, S>>(
        &mut self,
        mean: Lanes<S>,
        slope_error: f64,
    ) -> Derivatives<S> {
        self.set_mean(mean);
        tighten_until_accurate::<S, MEAN>(
            mean * slope_error,
            #[inline(always)]
            |tolerance| {
                if !L::has_dispersion(&self.data.model) {
                    return self.climb_prevalences::<L>(tolerance).without_axis::<DISPERSION>();
                }
                let mut dispersion = self.dispersion;
                let tolerance = tolerance.min(LOOSEST_WITH_DISPERSION);
                let climb = climb::<S, DISPERSION>(
                    &mut dispersion,
                    Bounds::from_zero(splat(mean.token(), self.data.model.max_dispersion())),
                    tolerance,
                    #[inline(always)]
                    |dispersion| {
                        self.set_dispersion(dispersion);
                        self.climb_prevalences::<L>(tolerance)
                    },
                );
                self.set_dispersion(dispersion);
                self.dispersion_drift = climb.drift.per_mean;
                climb.profile
            },
        )
    }

    /// The profile's derivatives at a dispersion, with the mean at the peak above `start_mean`.
    #[simd]
    pub fn at_dispersion(
        &mut self,
        dispersion: Lanes<S>,
        start_mean: Lanes<S>,
        slope_error: f64,
    ) -> Derivatives<S> {
        with_loglik!(self.data.model, L => {
            self.at_dispersion_with::<L<S>>(dispersion, start_mean, slope_error)
        })
    }

    #[inline(always)]
    fn at_dispersion_with<L: Loglik<'a, S>>(
        &mut self,
        dispersion: Lanes<S>,
        mut mean: Lanes<S>,
        slope_error: f64,
    ) -> Derivatives<S> {
        assert!(L::has_dispersion(&self.data.model), "this family has no dispersion to search");
        tighten_until_accurate::<S, DISPERSION>(
            dispersion.max(0.1 / self.usual_means.high) * slope_error,
            #[inline(always)]
            |tolerance| {
                let tolerance = tolerance.min(LOOSEST_WITH_DISPERSION);
                let climb = climb::<S, MEAN>(
                    &mut mean,
                    self.possible_means,
                    tolerance,
                    #[inline(always)]
                    |mean| {
                        self.set_mean(mean);
                        self.set_dispersion(dispersion);
                        self.climb_prevalences::<L>(tolerance)
                    },
                );
                climb.profile
            },
        )
    }

    /// The profile's derivatives at a prevalence of the question's only treatment group. Given the
    /// prevalence, the likelihood has a single peak along the mean.
    #[simd]
    pub fn at_prevalence(&mut self, prevalence: Lanes<S>) -> Derivatives<S> {
        let group = self.data.question.treatment[0];
        self.fixed = Some(FixedPrevalence { group, value: prevalence });
        let treated_share = self.data.tables[group].size / self.data.pooled.size;
        self.climb_mean(self.usual_means.high - prevalence * treated_share)
    }

    /// Climbs from `mean` to the peak above it.
    #[simd]
    pub fn climb_mean(&mut self, mut mean: Lanes<S>) -> Derivatives<S> {
        let tolerance = splat(mean.token(), TOLERANCE);
        let climb = climb::<S, MEAN>(
            &mut mean,
            self.possible_means,
            tolerance,
            #[inline(always)]
            |mean| self.at_mean(mean, 0.0),
        );
        climb.profile
    }

    /// The best mean if all the free prevalences are held at zero.
    #[simd]
    pub fn mean_without_yeses(&mut self, simd: S) -> Lanes<S> {
        let zero = splat(simd, 0.0);
        let hold = |free: &mut FreePrevalence<S>| std::mem::replace(&mut free.upper_bound, zero);
        let upper_bounds: Vec<_> = self.free.iter_mut().map(hold).collect();
        self.forget_position();
        self.climb_mean(self.usual_means.high);
        let mean = self.mean;
        self.free.iter_mut().zip(upper_bounds).for_each(|(free, bound)| free.upper_bound = bound);
        self.forget_position();
        mean
    }

    /// Visits each treatment group with its current prevalence.
    #[inline(always)]
    fn for_each_prevalence(&self, mut visit: impl FnMut(usize, Lanes<S>)) {
        for free in self.free.iter() {
            for &OffsetGroup { group, offset } in free.groups() {
                visit(group, free.value + offset);
            }
        }
        if let Some(FixedPrevalence { group, value }) = self.fixed {
            visit(group, value);
        }
    }

    /// The log-likelihood at the current position, up to a constant.
    #[inline(always)]
    pub fn loglik(&self) -> Lanes<S> {
        with_loglik!(self.data.model, L => self.loglik_with::<L<S>>(self.mean.token()))
    }

    #[simd]
    fn loglik_with<L: Loglik<'a, S>>(&self, _: S) -> Lanes<S> {
        let loglik = L::new(self.data, self.mean, self.dispersion);
        let mut sum = loglik.neutral_value();
        self.for_each_prevalence(
            #[inline(always)]
            |group, prevalence| sum += loglik.treatment_value(group, prevalence),
        );
        sum
    }

    /// Copies the current position into these `lanes` of `out`.
    #[inline(always)]
    pub fn write(&self, lanes: Mask<S>, out: &mut Parameters<Lanes<S>>) {
        let (zero, is_positive) = (splat(lanes.token(), 0.0), self.mean.simd_gt(MIN_MEAN));
        let (mean, dispersion) = (&mut out.mean[self.index], &mut out.dispersion[self.index]);
        *mean = lanes.select(is_positive.select(self.mean, zero), *mean);
        *dispersion = lanes.select(is_positive.select(self.dispersion, zero), *dispersion);
        self.for_each_prevalence(
            #[inline(always)]
            |group, prevalence| {
                out.prevalence[group] = lanes.select(prevalence, out.prevalence[group])
            },
        );
    }
}

/// Evaluates a profile with loose inner climbs, and tightens their tolerance until the error that
/// they leave is below `accuracy` times the slope along `AXIS`. Far from a peak the slope is large,
/// so this spares most of their steps.
#[inline(always)]
fn tighten_until_accurate<S: Simd, const AXIS: usize>(
    accuracy: Lanes<S>,
    mut evaluate: impl FnMut(Lanes<S>) -> Derivatives<S>,
) -> Derivatives<S> {
    let simd = accuracy.token();
    let mut tolerance = accuracy.simd_gt(0.0).select(splat(simd, LOOSEST), splat(simd, TIGHTEST));
    loop {
        let derivatives = evaluate(tolerance);
        let allowed = (derivatives.gradient[AXIS].abs() * accuracy).max(TIGHTEST);
        let is_too_rough =
            derivatives.gradient_error.simd_gt(allowed) & tolerance.simd_gt(TIGHTEST);
        if !is_too_rough.any_true() {
            return derivatives;
        }
        tolerance = is_too_rough.select(allowed.min(tolerance * 0.1).max(TIGHTEST), tolerance);
    }
}

/// The means at which a maximum can lie.
///
/// If the sensitive answers were known, most models would estimate the mean by the average neutral
/// answer, and so their maximum lies in the `usual` range. That fails under a cap and in the
/// beta-binomial family, which get a wider range.
#[inline(always)]
fn possible_means<S: Simd>(model: &AnswerModel, usual: Bounds<S>) -> Bounds<S> {
    let (simd, is_capped) = (usual.low.token(), model.top_code.is_some());
    match model.fitted_length() {
        Some(length) if model.family.has_dispersion() => {
            Bounds { low: usual.low * 1e-2, high: splat(simd, length) }
        }
        Some(length) if is_capped => Bounds { high: splat(simd, length), ..usual },
        None if is_capped => Bounds { high: splat(simd, MAX_ANSWER as f64), ..usual },
        _ => usual,
    }
}
