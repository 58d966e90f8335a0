//! The paper's EM algorithm, (10)-(13).
//!
//! A step is a chain of dependent divisions, so one survey cannot fill the processor. Each lane
//! runs a survey of its own, and takes up the next one as soon as it stops.

use super::Parameters;
use super::dispersion::{climb_dispersion, dispersion_of};
use super::{Likelihood, Question};
use crate::answers::{AnswerModel, LEAST_MEAN, lift, with_model};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::table::{Table, cell};

/// The starting mean is at least this, because EM cannot leave a mean of zero.
const LEAST_START: f64 = 1e-3;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct EmRule {
    /// Each population's starting prevalence. The mean starts at what these leave of the answers.
    pub start: Vec<f64>,
    /// EM stops when no parameter moves by this much.
    pub tolerance: f64,
    pub max_iterations: u64,
}

impl EmRule {
    pub fn check(&self, likelihood: &Likelihood) -> Result<()> {
        let possible = self.start.iter().all(|start| (0.0..=1.0).contains(start));
        require(likelihood.questions.iter().all(|question| !question.form.is_closed()), "form")?;
        require(self.start.len() == likelihood.populations && possible, "start")
    }
}

#[derive(Clone, Debug)]
pub struct EmFit {
    pub parameters: Parameters,
    /// The steps taken by the slowest question.
    pub iterations: u64,
    pub converged: bool,
}

/// Fits `surveys` surveys, of which `load(index, tables)` gives each. Returns `None` as soon as
/// `proceed` is false; it is asked often.
pub fn em<S: Simd>(
    simd: S,
    likelihood: &Likelihood,
    rule: &EmRule,
    surveys: usize,
    load: &mut dyn FnMut(usize, &Question, &mut [Table]),
    proceed: &mut dyn FnMut() -> bool,
) -> Option<Vec<EmFit>> {
    let blank =
        EmFit { parameters: Parameters::filled(likelihood, 0.0), iterations: 0, converged: true };
    let mut fits = vec![blank; surveys];
    for (index, question) in likelihood.questions.iter().enumerate() {
        with_model!(question.form.family, Model => {
            run::<S, Model<S>>(simd, likelihood, index, rule, &mut fits, load, proceed)
        })?;
    }
    Some(fits)
}

#[derive(Clone)]
struct Treated<S: Simd> {
    /// By answer. None below `first` can hide a yes in any lane.
    frequencies: Vec<Lanes<S>>,
    first: usize,
    /// One over the size.
    share: Lanes<S>,
    prevalence: Lanes<S>,
}

/// One question of eight surveys.
struct State<S: Simd> {
    treatment: Vec<Treated<S>>,
    /// All groups' frequencies together, and the same with the expected yeses taken off.
    observed: Vec<Lanes<S>>,
    completed: Vec<Lanes<S>>,
    size: Lanes<S>,
    total: Lanes<S>,
    mean: Lanes<S>,
    dispersion: Lanes<S>,
}

impl<S: Simd> State<S> {
    #[inline(always)]
    fn start<M: AnswerModel<S>>(
        &mut self,
        lane: usize,
        question: &Question,
        tables: &[Table],
        rule: &EmRule,
    ) {
        let simd = self.mean.token();
        let groups = || question.groups().map(|group| &tables[group]);
        let size: f64 = groups().map(|table| table.size).sum();
        let total: f64 = groups().map(|table| table.total).sum();
        let mut yeses = 0.0;
        for (&group, treated) in question.treatment.iter().zip(&mut self.treatment) {
            replace_lane(simd, &mut treated.frequencies, lane, tables[group].cells());
            let unused = treated
                .frequencies
                .iter()
                .skip(1)
                .take_while(|counts| counts.to_array() == [0.0; LANES]);
            treated.first = 1 + unused.count();
            (treated.share[lane], treated.prevalence[lane]) =
                (1.0 / tables[group].size, rule.start[group]);
            yeses += tables[group].size * rule.start[group];
        }
        (self.size[lane], self.total[lane]) = (size, total);
        self.mean[lane] = ((total - yeses) / size).max(LEAST_START);
        if M::DISPERSED {
            let cells = || groups().flat_map(Table::cells);
            replace_lane(simd, &mut self.observed, lane, cells());
            let mean = total / size;
            let variance = cells().map(|(k, count)| count * (k - mean).powi(2)).sum::<f64>() / size;
            self.dispersion[lane] = dispersion_of(splat(simd, mean), splat(simd, variance))[0];
        }
    }

    /// Takes one step, and returns each lane's largest move.
    #[inline(always)]
    fn step<M: AnswerModel<S>>(&mut self) -> Lanes<S> {
        let simd = self.mean.token();
        let model = M::new(self.mean, self.dispersion);
        let (mut moved, mut all_yeses) = (splat(simd, 0.0), splat(simd, 0.0));
        if M::DISPERSED {
            self.completed.clone_from(&self.observed);
        }
        for Treated { frequencies, first, share, prevalence } in &mut self.treatment {
            // The E step, (12) and (13), short of the factor π.
            let (mut sum, mut answer) = (splat(simd, 0.0), splat(simd, *first as f64));
            let mut k = *first;
            while k < frequencies.len() {
                let ratio = model.ratio(answer);
                let (mut above, mut below) = (frequencies[k] * ratio, lift(*prevalence, ratio));
                if M::DISPERSED {
                    self.completed[k] -= above / below * *prevalence;
                    self.completed[k - 1] += above / below * *prevalence;
                } else if let Some(&count) = frequencies.get(k + 1) {
                    // Divisions set the pace, so two answers share one.
                    (k, answer) = (k + 1, answer + 1.0);
                    let ratio = model.ratio(answer);
                    let next = lift(*prevalence, ratio);
                    (above, below) = (above * next + count * ratio * below, below * next);
                }
                sum += above / below;
                (k, answer) = (k + 1, answer + 1.0);
            }
            // The M step, (11).
            let yeses = sum * *prevalence;
            let next = (yeses * *share).min(1.0);
            moved = moved.max((next - *prevalence).abs());
            *prevalence = next;
            all_yeses += yeses;
        }
        // The M step, (10).
        let mean = ((self.total - all_yeses) * (1.0 / self.size)).max(LEAST_MEAN);
        moved = moved.max((mean - self.mean).abs());
        self.mean = mean;
        if M::DISPERSED {
            let before = self.dispersion;
            climb_dispersion::<S, M>(simd, &self.completed, self.size, mean, &mut self.dispersion);
            moved = moved.max((self.dispersion - before).abs());
        }
        moved
    }
}

/// Puts new cells in one lane, and drops the answers that no lane has any more.
#[inline(always)]
fn replace_lane<S: Simd>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    lane: usize,
    cells: impl Iterator<Item = (f64, f64)>,
) {
    for counts in frequencies.iter_mut() {
        counts[lane] = 0.0;
    }
    while frequencies.last().is_some_and(|counts| counts.to_array() == [0.0; LANES]) {
        frequencies.pop();
    }
    for (answer, count) in cells {
        cell(simd, frequencies, answer)[lane] += count;
    }
}

#[simd]
fn run<S: Simd, M: AnswerModel<S>>(
    simd: S,
    likelihood: &Likelihood,
    index: usize,
    rule: &EmRule,
    fits: &mut [EmFit],
    load: &mut dyn FnMut(usize, &Question, &mut [Table]),
    proceed: &mut dyn FnMut() -> bool,
) -> Option<()> {
    let question = &likelihood.questions[index];
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let mut state = State {
        treatment: vec![
            Treated { frequencies: Vec::new(), first: 1, share: one, prevalence: zero };
            question.treatment.len()
        ],
        observed: Vec::new(),
        completed: Vec::new(),
        size: one,
        total: one,
        mean: one,
        dispersion: zero,
    };
    let mut tables = vec![Table::default(); likelihood.groups()];
    let mut waiting = 0..fits.len();
    let mut running = [None; LANES];
    let mut steps = zero;
    loop {
        for (lane, survey) in running.iter_mut().enumerate().filter(|(_, survey)| survey.is_none())
        {
            *survey = waiting.next();
            if let Some(survey) = *survey {
                load(survey, question, &mut tables);
                state.start::<M>(lane, question, &tables, rule);
                steps[lane] = 0.0;
            }
        }
        let busy =
            (0..LANES).fold(0, |mask, lane| mask | u64::from(running[lane].is_some()) << lane);
        if busy == 0 {
            return Some(());
        }
        let cells: usize = state.treatment.iter().map(|group| group.frequencies.len()).sum();
        let (mut settled, mut stopped) = (0, 0);
        for _ in 0..=100_000 / (cells + state.observed.len() + 1) {
            settled = state.step::<M>().simd_lt(rule.tolerance).to_bitmask();
            steps += 1.0;
            stopped = (settled | steps.simd_ge(rule.max_iterations as f64).to_bitmask()) & busy;
            if stopped != 0 {
                break;
            }
        }
        proceed().then_some(())?;
        for lane in (0..LANES).filter(|lane| stopped >> lane & 1 == 1) {
            let fit = &mut fits[running[lane].take()?];
            fit.iterations = fit.iterations.max(steps[lane] as u64);
            fit.converged &= settled >> lane & 1 == 1;
            for (&group, treated) in question.treatment.iter().zip(&state.treatment) {
                fit.parameters.prevalence[group] = treated.prevalence[lane];
            }
            fit.parameters.mean[index] = state.mean[lane];
            fit.parameters.dispersion[index] = state.dispersion[lane];
        }
    }
}
