//! The paper's EM algorithm, (10)-(13).
//!
//! A step is a chain of dependent divisions, so one survey cannot fill the processor. Each lane
//! runs a survey of its own, and takes up the next one as soon as it stops.

use std::ops::{Add, Mul};

use super::Parameters;
use super::dispersion::{climb_dispersion, dispersion_of};
use super::{Likelihood, Question};
use crate::answers::{CountFamily, MIN_MEAN, scaled_mixture_factor, with_count_family};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::table::{Table, frequency_of};

/// The starting mean is at least this, because EM cannot leave a mean of zero.
const LEAST_START: f64 = 1e-3;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct EmSettings {
    /// Each population's starting prevalence. The mean starts at what these leave of the answers.
    pub start: Vec<f64>,
    /// EM stops when no parameter moves by this much.
    pub tolerance: f64,
    pub max_iterations: u64,
}

impl EmSettings {
    pub fn check(&self, likelihood: &Likelihood) -> Result<()> {
        let possible = self.start.iter().all(|start| (0.0..=1.0).contains(start));
        require(
            likelihood.questions.iter().all(|question| !question.answer_model.is_bounded()),
            "form",
        )?;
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
    rule: &EmSettings,
    surveys: usize,
    load: &mut dyn FnMut(usize, &Question, &mut [Table]),
    proceed: &mut dyn FnMut() -> bool,
) -> Option<Vec<EmFit>> {
    let blank =
        EmFit { parameters: Parameters::filled(likelihood, 0.0), iterations: 0, converged: true };
    let mut fits = vec![blank; surveys];
    for (index, question) in likelihood.questions.iter().enumerate() {
        with_count_family!(question.answer_model.family, Model => {
            run::<S, Model<S>>(simd, likelihood, index, rule, &mut fits, load, proceed)
        })?;
    }
    Some(fits)
}

#[derive(Clone)]
struct Treated<S: Simd> {
    /// Each answer times its count. None below `first` is positive in any lane.
    totals: Vec<Lanes<S>>,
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
    share: Lanes<S>,
    total: Lanes<S>,
    mean: Lanes<S>,
    dispersion: Lanes<S>,
}

impl<S: Simd> State<S> {
    #[inline(always)]
    fn start<M: CountFamily<S>>(
        &mut self,
        lane: usize,
        question: &Question,
        tables: &[Table],
        rule: &EmSettings,
    ) {
        let simd = self.mean.token();
        let groups = || question.groups().map(|group| &tables[group]);
        let size: f64 = groups().map(|table| table.size).sum();
        let total: f64 = groups().map(|table| table.total).sum();
        let mut yeses = 0.0;
        for (&group, treated) in question.treatment.iter().zip(&mut self.treatment) {
            let totals = tables[group].entries().map(|(answer, count)| (answer, answer * count));
            replace_lane(simd, &mut treated.totals, lane, totals);
            let unused = treated
                .totals
                .iter()
                .skip(1)
                .take_while(|counts| counts.to_array() == [0.0; LANES]);
            treated.first = 1 + unused.count();
            (treated.share[lane], treated.prevalence[lane]) =
                (1.0 / tables[group].size, rule.start[group]);
            yeses += tables[group].size * rule.start[group];
        }
        (self.size[lane], self.share[lane], self.total[lane]) = (size, 1.0 / size, total);
        self.mean[lane] = ((total - yeses) / size).max(LEAST_START);
        if M::HAS_DISPERSION {
            let cells = || groups().flat_map(Table::entries);
            replace_lane(simd, &mut self.observed, lane, cells());
            let mean = total / size;
            let variance = cells().map(|(k, count)| count * (k - mean).powi(2)).sum::<f64>() / size;
            self.dispersion[lane] = dispersion_of(splat(simd, mean), splat(simd, variance))[0];
        }
    }

    /// Takes one step, and returns each lane's largest move.
    #[inline(always)]
    fn step<M: CountFamily<S>>(&mut self) -> Lanes<S> {
        let simd = self.mean.token();
        let model = M::new(self.mean, self.dispersion);
        let (mut moved, mut all_yeses) = (splat(simd, 0.0), splat(simd, 0.0));
        if M::HAS_DISPERSION {
            self.completed.clone_from(&self.observed);
        }
        for Treated { totals, first, share, prevalence } in &mut self.treatment {
            // The E step, (12) and (13), short of the factor π: a sum of total/lift, in which the
            // scaled lift grows evenly with the answer.
            let answer = splat(simd, *first as f64);
            let mut lift = scaled_mixture_factor(*prevalence, answer, model.ratio_divisor(answer));
            let mut sum = splat(simd, 0.0);
            if M::HAS_DISPERSION {
                let next = answer + 1.0;
                let rise =
                    scaled_mixture_factor(*prevalence, next, model.ratio_divisor(next)) - lift;
                for (k, &total) in totals.iter().enumerate().skip(*first) {
                    let share = total / lift;
                    self.completed[k] -= share * *prevalence;
                    self.completed[k - 1] += share * *prevalence;
                    (sum, lift) = (sum + share, lift + rise);
                }
            } else {
                sum = sum_of_fractions(totals.get(*first..).unwrap_or_default(), lift, *prevalence);
            }
            // The M step, (11).
            let yeses = sum * *prevalence;
            let next = (yeses * *share).min(1.0);
            moved = moved.max((next - *prevalence).abs());
            *prevalence = next;
            all_yeses += yeses;
        }
        // The M step, (10).
        let mean = ((self.total - all_yeses) * self.share).max(MIN_MEAN);
        moved = moved.max((mean - self.mean).abs());
        self.mean = mean;
        if M::HAS_DISPERSION {
            let before = self.dispersion;
            climb_dispersion::<S, M>(
                simd,
                &mut self.completed,
                self.size,
                mean,
                &mut self.dispersion,
            );
            moved = moved.max((self.dispersion - before).abs());
        }
        moved
    }
}

/// Σ above[k]/(below + k × rise). It goes through the lanes one register's worth at a time, as
/// narrow registers are too few to hold its values for all eight.
#[inline(always)]
fn sum_of_fractions<S: Simd>(above: &[Lanes<S>], below: Lanes<S>, rise: Lanes<S>) -> Lanes<S> {
    let (mut sums, width) = ([0.0; LANES], S::f64s::LEN);
    for start in (0..LANES).step_by(width) {
        let (mut below, rise) = (part(&below, start), part(&rise, start));
        let (mut sum, (fours, rest)) = (S::f64s::splat(rise.token(), 0.0), above.as_chunks());
        // Divisions set the pace, so four terms share one.
        for [a, b, c, d] in fours {
            let (second, third) = (below + rise, below + (rise + rise));
            let first_two = plus([part(a, start), below], [part(b, start), second]);
            let last_two = plus([part(c, start), third], [part(d, start), third + rise]);
            let [above, all] = plus(first_two, last_two);
            (sum, below) = (sum + above / all, third + (rise + rise));
        }
        if let Some((first, rest)) = rest.split_first() {
            let mut last = [part(first, start), below];
            for above in rest {
                below += rise;
                last = plus(last, [part(above, start), below]);
            }
            sum += last[0] / last[1];
        }
        sum.store_slice(&mut sums[start..start + width]);
    }
    from_array(below.token(), &sums)
}

#[inline(always)]
fn part<S: Simd>(lanes: &Lanes<S>, start: usize) -> S::f64s {
    S::f64s::from_slice(lanes.token(), &lanes.as_slice()[start..start + S::f64s::LEN])
}

/// The sum of two fractions.
#[inline(always)]
fn plus<T: Copy + Add<Output = T> + Mul<Output = T>>([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2] {
    [a * d + c * b, b * d]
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
        frequency_of(simd, frequencies, answer)[lane] += count;
    }
}

#[simd]
fn run<S: Simd, M: CountFamily<S>>(
    simd: S,
    likelihood: &Likelihood,
    index: usize,
    rule: &EmSettings,
    fits: &mut [EmFit],
    load: &mut dyn FnMut(usize, &Question, &mut [Table]),
    proceed: &mut dyn FnMut() -> bool,
) -> Option<()> {
    let question = &likelihood.questions[index];
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let mut state = State {
        treatment: vec![
            Treated { totals: Vec::new(), first: 1, share: one, prevalence: zero };
            question.treatment.len()
        ],
        observed: Vec::new(),
        completed: Vec::new(),
        size: one,
        share: one,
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
        let cells: usize = state.treatment.iter().map(|group| group.totals.len()).sum();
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
