//! Each group's observed and expected frequencies, for the test of a likelihood's fit.

use std::ops::Range;

use super::objective::{Objective, RowParameters, Rows, Tile, add_weight};
use crate::answers::{
    AnswerModel, CountFamily, NeutralParameters, ReportTable, mixture_factor, with_count_family,
};
use crate::elementary::exp;
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::limits::MAX_ANSWER;

/// The probabilities of unbounded answers are computed in runs of this many. The first in each run
/// comes from its logarithm, so that an underflow does not carry over to later runs. The others
/// follow from the ratios of successive probabilities.
const RUN: usize = 16;
/// A run is skipped if its first log-probability is below this, because all its probabilities are
/// then negligible.
const NEGLIGIBLE: f64 = -200.0;

/// The weighted frequencies of the answers 0, 1, 2, ... in one group.
#[derive(Clone, Default)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct FittedFrequencies {
    pub observed: Vec<f64>,
    /// The expected frequencies end once less than one respondent is expected to give a larger
    /// answer. Some observed answers may lie beyond that point.
    pub expected: Vec<f64>,
}

/// The frequencies of the control group and of the treatment group, in that order.
pub fn fitted_frequencies(
    objective: &Objective,
    model: AnswerModel,
    theta: &[f64],
    poll: Poll,
) -> Result<[FittedFrequencies; 2]> {
    let Rows { answers, treated, weights, .. } = objective.rows;
    let mut groups: [FittedFrequencies; 2] = Default::default();
    for ((&answer, &treated), &weight) in answers.iter().zip(treated).zip(weights) {
        add_weight(&mut groups[treated as usize].observed, answer, weight);
    }
    if model.is_bounded() {
        let expected = with_simd!(simd => expected_if_bounded(simd, objective, model, theta));
        groups.iter_mut().zip(expected).for_each(|(group, expected)| group.expected = expected);
        return Ok(groups);
    }
    // Each pass over the rows doubles the range of the answers.
    let (mut unaccounted, mut end) = (weights.iter().sum::<f64>(), 0);
    while unaccounted > 1.0 && end <= MAX_ANSWER {
        poll()?;
        let answers = end..(2 * end).max(RUN);
        end = answers.end;
        let expected = with_count_family!(model.family, Count => {
            with_simd!(simd => {
                expected_if_unbounded::<_, Count<_>>(simd, objective, theta, answers)
            })
        });
        for (group, expected) in groups.iter_mut().zip(expected) {
            unaccounted -= expected.iter().sum::<f64>();
            group.expected.extend(expected);
        }
    }
    Ok(groups)
}

/// One answer's expected frequency in each group, as eight partial sums.
#[derive(Clone, Copy)]
struct Expected<S: Simd> {
    control: Lanes<S>,
    treatment: Lanes<S>,
}

impl<S: Simd> Expected<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self { control: splat(simd, 0.0), treatment: splat(simd, 0.0) }
    }
}

/// The control group's frequencies, and the treatment group's.
fn by_group<S: Simd>(sums: &[Expected<S>]) -> [Vec<f64>; 2] {
    let control = sums.iter().map(|sum| sum.control.iter().sum()).collect();
    let treatment = sums.iter().map(|sum| sum.treatment.iter().sum()).collect();
    [control, treatment]
}

/// Eight consecutive rows, with their parameters at θ.
struct EightRows<S: Simd> {
    first_row: usize,
    neutral: NeutralParameters<S>,
    prevalence: Lanes<S>,
    treated: Lanes<S>,
    weight: Lanes<S>,
}

/// Visits all the rows, eight at a time.
#[inline(always)]
fn for_each_vector<S: Simd>(
    simd: S,
    objective: &Objective,
    theta: &[f64],
    mut visit: impl FnMut(EightRows<S>),
) {
    let mut tile = Tile::new(simd, objective);
    for tile_start in objective.tile_starts() {
        tile.load(simd, objective, theta, tile_start);
        for (first_row, &RowParameters { neutral, prevalence }) in tile.vectors() {
            if first_row < objective.rows.answers.len() {
                let treated = load(simd, objective.rows.treated, first_row, 0.0);
                let weight = load(simd, objective.rows.weights, first_row, 0.0);
                visit(EightRows { first_row, neutral, prevalence, treated, weight });
            }
        }
    }
}

#[simd]
fn expected_if_bounded<S: Simd>(
    simd: S,
    objective: &Objective,
    model: AnswerModel,
    theta: &[f64],
) -> [Vec<f64>; 2] {
    let (mut reports, mut sums) = (ReportTable::new(simd), Vec::new());
    for_each_vector(
        simd,
        objective,
        theta,
        #[inline(always)]
        |EightRows { neutral, prevalence, treated, weight, .. }| {
            model.tabulate_reports(simd, neutral, &mut reports);
            sums.resize(sums.len().max(reports.given_no.len()), Expected::zero(simd));
            for (report, (no, sum)) in reports.given_no.iter().zip(&mut sums).enumerate() {
                let yes = reports.given_yes(report);
                let (no, yes) = (exp(no.value.max(NEGLIGIBLE)), exp(yes.value.max(NEGLIGIBLE)));
                sum.control += weight * (1.0 - treated) * no;
                sum.treatment += weight * treated * (no + prevalence * (yes - no));
            }
        },
    );
    by_group(&sums)
}

#[simd]
fn expected_if_unbounded<S: Simd, F: CountFamily<S>>(
    simd: S,
    objective: &Objective,
    theta: &[f64],
    answers: Range<usize>,
) -> [Vec<f64>; 2] {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let step_tables = objective.step_tables(simd, theta, answers.end);
    let mut sums = vec![Expected::zero(simd); answers.len()];
    for_each_vector(
        simd,
        objective,
        theta,
        #[inline(always)]
        |EightRows { first_row, neutral, prevalence, treated, weight }| {
            let family = F::new(neutral.mean, neutral.dispersion);
            let (at_zero, per_unit) =
                (family.linear_part(one, zero), family.linear_part(zero, one));
            for (first, run) in answers.clone().step_by(RUN).zip(sums.chunks_mut(RUN)) {
                let first = splat(simd, first as f64);
                let steps = objective.step_sums::<S, F>(&step_tables, first_row, first).value;
                let log_first = at_zero + per_unit * first + steps - libm::lgamma(first[0] + 1.0);
                if !log_first.simd_gt(NEGLIGIBLE).any_true() {
                    continue;
                }
                let mut frequency = exp(log_first.max(2.0 * NEGLIGIBLE)) * weight;
                for (offset, sum) in run.iter_mut().enumerate() {
                    let ratio = family.ratio(first + offset as f64);
                    if offset > 0 {
                        frequency /= ratio;
                    }
                    sum.control += frequency * (1.0 - treated);
                    sum.treatment += frequency * treated * mixture_factor(prevalence, ratio);
                }
            }
        },
    );
    by_group(&sums)
}
