//! The paper's EM algorithm, (10)-(13). Each neutral question is fitted by itself.
//!
//! A step is a chain of dependent divisions, so one survey cannot keep the processor busy. Each
//! lane therefore runs a different survey, and takes up the next one as soon as it stops.

use std::ops::{Add, Div, Mul};

use super::dispersion::{climb_dispersion, dispersion_by_moments};
use super::layout::{Parameters, Question, QuestionLayout};
use crate::answers::{CountFamily, MIN_MEAN, scaled_mixture_factor, with_count_family};
use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::table::{Table, frequency_of};

/// The mean starts at this or more, because EM cannot leave a mean of zero.
const MIN_START: f64 = 1e-3;
/// The steps between two polls visit about this many entries of the tables.
const ENTRIES_PER_POLL: usize = 100_000;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct EmSettings {
    /// Each population's starting prevalence. The neutral mean starts at the mean answer, less the
    /// yeses that these prevalences imply.
    pub start: Vec<f64>,
    /// EM stops when no parameter moves by this much.
    pub tolerance: f64,
    pub max_iterations: u64,
}

impl EmSettings {
    pub fn check(&self, layout: &QuestionLayout) -> Result<()> {
        let is_bounded = |question: &Question| question.answer_model.is_bounded();
        require(!layout.questions.iter().any(is_bounded), "answer model")?;
        let are_prevalences = self.start.iter().all(|start| (0.0..=1.0).contains(start));
        require(self.start.len() == layout.populations && are_prevalences, "start")
    }
}

#[derive(Clone, Debug)]
pub struct EmFit {
    pub parameters: Parameters,
    /// The steps that the slowest question took.
    pub iterations: u64,
    pub converged: bool,
}

/// Given a survey's number and a question, puts the tables of that question's groups in place.
pub type LoadTables<'a> = &'a mut dyn FnMut(usize, &Question, &mut [Table]);

/// Fits each of the surveys from 0 up to `surveys`.
pub fn fit_by_em<S: Simd>(
    simd: S,
    layout: &QuestionLayout,
    settings: &EmSettings,
    surveys: usize,
    load: LoadTables,
    poll: Poll,
) -> Result<Vec<EmFit>> {
    let parameters = Parameters::filled(layout, 0.0);
    let mut fits = vec![EmFit { parameters, iterations: 0, converged: true }; surveys];
    for (index, question) in layout.questions.iter().enumerate() {
        with_count_family!(question.answer_model.family, Count => {
            fit_question::<S, Count<S>>(simd, layout, index, settings, &mut fits, load, poll)
        })?;
    }
    Ok(fits)
}

/// Fits question `index` in every survey of `fits`.
#[simd]
fn fit_question<S: Simd, F: CountFamily<S>>(
    simd: S,
    layout: &QuestionLayout,
    index: usize,
    settings: &EmSettings,
    fits: &mut [EmFit],
    load: LoadTables,
    poll: Poll,
) -> Result<()> {
    let question = &layout.questions[index];
    let mut state = EmState::new(simd, question);
    let mut tables = vec![Table::default(); layout.groups()];
    let (mut waiting, mut survey_in_lane) = (0..fits.len(), [0; LANES]);
    // The sets of lanes are bitmasks.
    let (mut busy, mut iterations) = (0u64, splat(simd, 0.0));
    loop {
        for (lane, survey) in lanes_in(!busy).zip(&mut waiting) {
            load(survey, question, &mut tables);
            state.start::<F>(lane, question, &tables, settings);
            (survey_in_lane[lane], iterations[lane]) = (survey, 0.0);
            busy |= 1 << lane;
        }
        if busy == 0 {
            return Ok(());
        }
        let (mut converged, mut stopped) = (0, 0);
        for _ in 0..=ENTRIES_PER_POLL / (state.entries() + 1) {
            converged = state.step::<F>().simd_lt(settings.tolerance).to_bitmask();
            iterations += 1.0;
            let exhausted = iterations.simd_ge(settings.max_iterations as f64).to_bitmask();
            stopped = (converged | exhausted) & busy;
            if stopped != 0 {
                break;
            }
        }
        poll()?;
        for lane in lanes_in(stopped) {
            let fit = &mut fits[survey_in_lane[lane]];
            fit.iterations = fit.iterations.max(iterations[lane] as u64);
            fit.converged &= converged >> lane & 1 == 1;
            for (&population, group) in question.treatment.iter().zip(&state.treatment) {
                fit.parameters.prevalence[population] = group.prevalence[lane];
            }
            fit.parameters.mean[index] = state.mean[lane];
            fit.parameters.dispersion[index] = state.dispersion[lane];
        }
        busy &= !stopped;
    }
}

/// The data and the current parameters of one question, in eight surveys.
struct EmState<S: Simd> {
    treatment: Vec<TreatmentGroup<S>>,
    /// The frequencies of all the groups together. They are kept only if there is a dispersion.
    observed: Vec<Lanes<S>>,
    /// The expected frequencies of the neutral answers, which have the yeses taken off.
    completed: Vec<Lanes<S>>,
    /// The number of respondents in all the groups, one over that, and the sum of their answers.
    size: Lanes<S>,
    inverse_size: Lanes<S>,
    total: Lanes<S>,
    mean: Lanes<S>,
    dispersion: Lanes<S>,
}

#[derive(Clone)]
struct TreatmentGroup<S: Simd> {
    /// Each answer times its count, indexed by answer.
    totals: Vec<Lanes<S>>,
    /// The smallest positive answer in any of the lanes.
    first_answer: usize,
    inverse_size: Lanes<S>,
    prevalence: Lanes<S>,
}

impl<S: Simd> EmState<S> {
    /// A state with harmless values, which the lanes without a survey keep.
    #[inline(always)]
    fn new(simd: S, question: &Question) -> Self {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let group = TreatmentGroup {
            totals: Vec::new(),
            first_answer: 1,
            inverse_size: one,
            prevalence: zero,
        };
        Self {
            treatment: vec![group; question.treatment.len()],
            observed: Vec::new(),
            completed: Vec::new(),
            size: one,
            inverse_size: one,
            total: one,
            mean: one,
            dispersion: zero,
        }
    }

    /// How many entries of the tables one step visits.
    #[inline(always)]
    fn entries(&self) -> usize {
        self.treatment.iter().map(|group| group.totals.len()).sum::<usize>() + self.observed.len()
    }

    /// Puts a new survey, with its starting values, into one lane.
    #[inline(always)]
    fn start<F: CountFamily<S>>(
        &mut self,
        lane: usize,
        question: &Question,
        tables: &[Table],
        settings: &EmSettings,
    ) {
        let simd = self.mean.token();
        let all_tables = || question.groups().map(|group| &tables[group]);
        let size: f64 = all_tables().map(|table| table.size).sum();
        let total: f64 = all_tables().map(|table| table.total).sum();
        let mut yeses = 0.0;
        for (&population, group) in question.treatment.iter().zip(&mut self.treatment) {
            group.start(lane, &tables[population], settings.start[population]);
            yeses += tables[population].size * settings.start[population];
        }
        (self.size[lane], self.inverse_size[lane], self.total[lane]) = (size, 1.0 / size, total);
        self.mean[lane] = ((total - yeses) / size).max(MIN_START);
        if F::HAS_DISPERSION {
            let entries = || all_tables().flat_map(Table::entries);
            replace_lane(simd, &mut self.observed, lane, entries());
            let mean = total / size;
            let squares: f64 = entries().map(|(k, count)| count * (k - mean).powi(2)).sum();
            let variance = splat(simd, squares / size);
            self.dispersion[lane] = dispersion_by_moments(splat(simd, mean), variance)[0];
        }
    }

    /// One iteration: the E step, and the M steps (10) for the mean and (11) for each prevalence.
    /// Returns the largest change of any parameter.
    #[inline(always)]
    fn step<F: CountFamily<S>>(&mut self) -> Lanes<S> {
        let simd = self.mean.token();
        let family = F::new(self.mean, self.dispersion);
        let (mut change, mut all_yeses) = (splat(simd, 0.0), splat(simd, 0.0));
        if F::HAS_DISPERSION {
            self.completed.clone_from(&self.observed);
        }
        for group in &mut self.treatment {
            let yeses = group.expected_yeses(&family, &mut self.completed);
            let prevalence = (yeses * group.inverse_size).min(1.0);
            change = change.max((prevalence - group.prevalence).abs());
            group.prevalence = prevalence;
            all_yeses += yeses;
        }
        let mean = ((self.total - all_yeses) * self.inverse_size).max(MIN_MEAN);
        change = change.max((mean - self.mean).abs());
        self.mean = mean;
        if F::HAS_DISPERSION {
            let before = self.dispersion;
            climb_dispersion::<S, F>(
                simd,
                &mut self.completed,
                self.size,
                mean,
                &mut self.dispersion,
            );
            change = change.max((self.dispersion - before).abs());
        }
        change
    }
}

impl<S: Simd> TreatmentGroup<S> {
    #[inline(always)]
    fn start(&mut self, lane: usize, table: &Table, prevalence: f64) {
        let totals = table.entries().map(|(answer, count)| (answer, answer * count));
        replace_lane(self.prevalence.token(), &mut self.totals, lane, totals);
        let unused = self.totals.iter().skip(1).take_while(|totals| is_all_zero(totals));
        self.first_answer = 1 + unused.count();
        (self.inverse_size[lane], self.prevalence[lane]) = (1.0 / table.size, prevalence);
    }

    /// The E step, (12) and (13): the sum of P(Z = 1 | Y = k) = πR/(1 − π + πR) over the group.
    ///
    /// With R = k/d, that probability is πk/((1 − π)d + πk), and its denominator is linear in k. If
    /// the family has a dispersion, the yeses also move down by one answer in `completed`.
    #[inline(always)]
    fn expected_yeses<F: CountFamily<S>>(
        &self,
        family: &F,
        completed: &mut [Lanes<S>],
    ) -> Lanes<S> {
        let Self { first_answer, prevalence, .. } = *self;
        let answer = splat(prevalence.token(), first_answer as f64);
        let mut denominator =
            scaled_mixture_factor(prevalence, answer, family.ratio_divisor(answer));
        if !F::HAS_DISPERSION {
            let totals = self.totals.get(first_answer..).unwrap_or_default();
            return sum_of_fractions(totals, denominator, prevalence) * prevalence;
        }
        let next = answer + 1.0;
        let rise =
            scaled_mixture_factor(prevalence, next, family.ratio_divisor(next)) - denominator;
        let mut sum = splat(prevalence.token(), 0.0);
        for (k, &total) in self.totals.iter().enumerate().skip(first_answer) {
            let fraction = total / denominator;
            completed[k] -= fraction * prevalence;
            completed[k - 1] += fraction * prevalence;
            sum += fraction;
            denominator += rise;
        }
        sum * prevalence
    }
}

/// Puts new `(answer, count)` pairs into one lane, and drops the last answers if no lane has them.
#[inline(always)]
fn replace_lane<S: Simd>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    lane: usize,
    entries: impl Iterator<Item = (f64, f64)>,
) {
    for counts in frequencies.iter_mut() {
        counts[lane] = 0.0;
    }
    while frequencies.last().is_some_and(is_all_zero) {
        frequencies.pop();
    }
    for (answer, count) in entries {
        frequency_of(simd, frequencies, answer)[lane] += count;
    }
}

#[inline(always)]
fn is_all_zero<S: Simd>(counts: &Lanes<S>) -> bool {
    counts.to_array() == [0.0; LANES]
}

/// The sum over k of `numerators[k] / (first_denominator + k * rise)`.
///
/// Divisions are the slowest part, so four fractions are brought to one denominator. The lanes are
/// taken one register at a time, because narrow registers are too few to hold all eight.
#[inline(always)]
fn sum_of_fractions<S: Simd>(
    numerators: &[Lanes<S>],
    first_denominator: Lanes<S>,
    rise: Lanes<S>,
) -> Lanes<S> {
    let (simd, width) = (rise.token(), S::f64s::LEN);
    let (fours, rest) = numerators.as_chunks();
    let mut sums = [0.0; LANES];
    for start in (0..LANES).step_by(width) {
        let (mut denominator, rise) = (register(&first_denominator, start), register(&rise, start));
        let mut sum = S::f64s::splat(simd, 0.0);
        for [a, b, c, d] in fours {
            let (second, third) = (denominator + rise, denominator + (rise + rise));
            let first_two = fraction(a, start, denominator) + fraction(b, start, second);
            let last_two = fraction(c, start, third) + fraction(d, start, third + rise);
            sum += (first_two + last_two).value();
            denominator = third + (rise + rise);
        }
        if let Some(a) = rest.first() {
            let mut last = fraction(a, start, denominator);
            if let Some(b) = rest.get(1) {
                last = last + fraction(b, start, denominator + rise);
            }
            if let Some(c) = rest.get(2) {
                last = last + fraction(c, start, denominator + rise + rise);
            }
            sum += last.value();
        }
        sum.store_slice(&mut sums[start..start + width]);
    }
    from_array(simd, &sums)
}

/// As many lanes from `start` on as one register holds.
#[inline(always)]
fn register<S: Simd>(lanes: &Lanes<S>, start: usize) -> S::f64s {
    S::f64s::from_slice(lanes.token(), &lanes.as_slice()[start..start + S::f64s::LEN])
}

#[derive(Clone, Copy)]
struct Fraction<T> {
    numerator: T,
    denominator: T,
}

impl<T: Div<Output = T>> Fraction<T> {
    #[inline(always)]
    fn value(self) -> T {
        self.numerator / self.denominator
    }
}

/// One register of the `numerator`, over the `denominator`.
#[inline(always)]
fn fraction<S: Simd>(
    numerator: &Lanes<S>,
    start: usize,
    denominator: S::f64s,
) -> Fraction<S::f64s> {
    Fraction { numerator: register(numerator, start), denominator }
}

impl<T: Copy + Add<Output = T> + Mul<Output = T>> Add for Fraction<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            numerator: self.numerator * other.denominator + other.numerator * self.denominator,
            denominator: self.denominator * other.denominator,
        }
    }
}
