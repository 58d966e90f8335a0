//! Each group's observed and fitted frequencies, for the test of fit.

use super::objective::{BLOCK, Data};
use crate::answers::{
    AnswerModel, CountFamily, DISPERSION, ReportTable, mixture_factor, with_count_family,
};
use crate::elementary::exp;
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::limits::MAX_ANSWER;

/// Answers go in runs of this many. Each run starts from a logarithm, so that nothing underflows
/// for good, and goes on by the ratios of neighbouring probabilities.
const RUN: usize = 16;
/// A run that starts below this log-probability stays negligible.
const NEGLIGIBLE: f64 = -200.0;

/// The weight of the answers 0, 1, 2, ... in one group. The fitted ones stop where less than one
/// respondent is left, however far some answer lies beyond.
#[derive(Clone, Default)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct FittedFrequencies {
    pub observed: Vec<f64>,
    pub expected: Vec<f64>,
}

/// Those of the control and of the treatment group.
pub fn frequencies(
    data: &Data,
    form: AnswerModel,
    theta: &[f64],
    poll: Poll,
) -> Result<[FittedFrequencies; 2]> {
    let mut groups: [FittedFrequencies; 2] = Default::default();
    for ((&answer, &treated), weight) in data.answers.iter().zip(data.treated).zip(data.weights) {
        let observed = &mut groups[treated as usize].observed;
        observed.resize(observed.len().max(answer as usize + 1), 0.0);
        observed[answer as usize] += weight;
    }
    if form.is_bounded() {
        let sums = with_simd!(simd => expected_if_closed(simd, data, form, theta));
        groups.iter_mut().zip(sums).for_each(|(group, sums)| group.expected = sums);
        return Ok(groups);
    }
    let (mut left, mut end) = (data.weights.iter().sum::<f64>(), 0);
    while left > 1.0 && end <= MAX_ANSWER {
        poll()?;
        let answers = end..(2 * end).max(RUN);
        end = answers.end;
        let sums = with_count_family!(form.family, Model => {
            with_simd!(simd => expected::<_, Model<_>>(simd, data, theta, answers))
        });
        for (group, sums) in groups.iter_mut().zip(sums) {
            left -= sums.iter().sum::<f64>();
            group.expected.extend(sums);
        }
    }
    Ok(groups)
}

#[simd]
fn expected_if_closed<S: Simd>(
    simd: S,
    data: &Data,
    form: AnswerModel,
    theta: &[f64],
) -> [Vec<f64>; 2] {
    let (zero, mut room, mut sums) = (splat(simd, 0.0), ReportTable::default(), Vec::new());
    let (mut columns, mut predictors) = (vec![[zero; BLOCK]; data.width()], [[zero; BLOCK]; 3]);
    for row in (0..data.answers.len()).step_by(LANES) {
        if row % (BLOCK * LANES) == 0 {
            predictors = data.predictors(simd, theta, row, &mut columns);
        }
        let [mean, dispersion, prevalence] = data.parameters(&predictors, row);
        form.tabulate_reports(
            simd,
            crate::answers::NeutralParameters {
                mean,
                dispersion,
                list_length: data.lengths(simd, row),
            },
            &mut room,
        );
        let (treated, weight) =
            (load(simd, data.treated, row, 0.0), load(simd, data.weights, row, 0.0));
        sums.resize(sums.len().max(room.given_no.len()), [zero; 2]);
        for ((no, yes), sums) in room.given_no.iter().zip(&room.given_yes).zip(&mut sums) {
            let (no, yes) = (exp(no.value.max(NEGLIGIBLE)), exp(yes.value.max(NEGLIGIBLE)));
            sums[0] += weight * (1.0 - treated) * no;
            sums[1] += weight * treated * (no + prevalence * (yes - no));
        }
    }
    totals(&sums)
}

#[inline(always)]
fn totals<S: Simd>(sums: &[[Lanes<S>; 2]]) -> [Vec<f64>; 2] {
    [0, 1].map(|group| sums.iter().map(|sums| sums[group].iter().sum()).collect())
}

#[simd]
fn expected<S: Simd, M: CountFamily<S>>(
    simd: S,
    data: &Data,
    theta: &[f64],
    answers: std::ops::Range<usize>,
) -> [Vec<f64>; 2] {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let steps = data.steps::<S, M>(simd, &theta[data.span(DISPERSION)], answers.end);
    let mut sums = vec![[zero; 2]; answers.len()];
    let (mut columns, mut predictors) = (vec![[zero; BLOCK]; data.width()], [[zero; BLOCK]; 3]);
    for row in (0..data.answers.len()).step_by(LANES) {
        if row % (BLOCK * LANES) == 0 {
            predictors = data.predictors(simd, theta, row, &mut columns);
        }
        let [mean, dispersion, prevalence] = data.parameters(&predictors, row);
        let (model, treated) = (M::new(mean, dispersion), load(simd, data.treated, row, 0.0));
        let (at_zero, per_unit) = (model.linear_part(one, zero), model.linear_part(zero, one));
        for (first, run) in answers.clone().step_by(RUN).zip(sums.chunks_mut(RUN)) {
            let first = splat(simd, first as f64);
            let stepped = data.stepped::<S, M>(&steps, row, first)[0];
            let log = at_zero + per_unit * first + stepped - libm::lgamma(first[0] + 1.0);
            if !log.simd_gt(NEGLIGIBLE).any_true() {
                continue;
            }
            let mut chance = exp(log.max(2.0 * NEGLIGIBLE)) * load(simd, data.weights, row, 0.0);
            for (offset, sums) in run.iter_mut().enumerate() {
                let ratio = model.ratio(first + offset as f64);
                if offset > 0 {
                    chance /= ratio;
                }
                sums[0] += chance * (1.0 - treated);
                sums[1] += chance * treated * mixture_factor(prevalence, ratio);
            }
        }
    }
    totals(&sums)
}
