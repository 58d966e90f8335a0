//! The tests and the fits of every survey in an array.
//!
//! A survey with too few respondents gives meaningless results. The caller knows the groups' sizes,
//! and must leave such a survey out of a likelihood.

use super::{Run, SurveyArray};
use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::likelihood::{
    CriticalRoots, DispersionScratch, Fitter, Parameters, ProfileLikelihood, Quantity,
    QuestionLayout,
};
use crate::statistics::MomentTest;
use crate::table::{GroupSummary, Surveys};
use crate::variance::below_cap::below_caps;
use crate::variance::double::Blend;

/// A quick test polls after this many runs.
const RUNS_PER_POLL: usize = 256;

/// What the cells of the tables are, and how they become the groups that a test compares.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Answers {
    /// The double design's pairs, in rows of this `width`. If a table `has_blanks`, its last row and
    /// its last column are for those who did not answer that question.
    Pairs { width: usize, has_blanks: bool },
    /// Single answers. The `caps` are empty, or else as in [`below_caps`].
    Counts { caps: Vec<Option<f64>> },
}

/// Each vector has an entry for each survey.
#[derive(Default)]
pub struct MomentResults {
    pub value: Vec<f64>,
    pub variance: Vec<f64>,
    pub inverse_df: Vec<f64>,
    pub skewness: Vec<f64>,
    pub statistic: Vec<f64>,
}

/// Estimates a contrast in every survey, and tests it against zero.
#[simd]
pub fn moment_tests<S: Simd>(
    simd: S,
    array: SurveyArray,
    answers: &Answers,
    test: &MomentTest,
    poll: Poll,
) -> Result<MomentResults> {
    check(array, answers, test)?;
    let (mut results, mut scratch) = (MomentResults::default(), DispersionScratch::new(simd));
    let most = if matches!(answers, Answers::Pairs { has_blanks: true, .. }) { 1 } else { LANES };
    let (mut groups, mut runs) = (Vec::new(), 0usize);
    while results.value.len() < array.surveys() {
        if test.is_iterative() || runs.is_multiple_of(RUNS_PER_POLL) {
            poll()?;
        }
        runs += 1;
        let run = array.run_from(results.value.len(), most);
        let estimate = if test.models_neutral_answers() {
            test.estimate(simd, &run, &mut scratch)
        } else {
            summarise(simd, &run, answers, &mut groups);
            test.estimate(simd, &groups[..], &mut scratch)
        };
        for (column, lanes) in [
            (&mut results.value, estimate.value),
            (&mut results.variance, estimate.variance),
            (&mut results.inverse_df, estimate.inverse_df),
            (&mut results.skewness, estimate.skewness),
            (&mut results.statistic, estimate.statistic(0.0)),
        ] {
            // Copying all eight lanes and then truncating is quicker than copying a variable
            // number.
            column.extend(lanes.to_array());
            column.truncate(run.surveys.end);
        }
    }
    Ok(results)
}

fn check(array: SurveyArray, answers: &Answers, test: &MomentTest) -> Result<()> {
    test.check(array.groups)?;
    match answers {
        Answers::Counts { caps } if caps.is_empty() => array.require_single_answers(),
        _ if test.models_neutral_answers() => require(false, "test"),
        Answers::Counts { caps } => require(array.groups == 2 * caps.len(), "caps"),
        &Answers::Pairs { width, .. } => {
            require(array.groups.is_multiple_of(2) && array.cells.is_multiple_of(width), "pairs")
        }
    }
}

/// Replaces `groups` by the moments of the answers as the tests take them.
#[simd]
fn summarise<S: Simd>(simd: S, run: &Run, answers: &Answers, groups: &mut Vec<GroupSummary<S>>) {
    groups.clear();
    match answers {
        Answers::Counts { caps } if caps.is_empty() => {
            for group in 0..run.array.groups {
                groups.push(GroupSummary::unpenalised(run.moments(simd, group)));
            }
        }
        Answers::Counts { caps } => *groups = below_caps(simd, run, caps),
        &Answers::Pairs { width, has_blanks } => {
            // All the first groups come before all the second ones.
            let populations = run.array.groups / 2;
            for population in 0..populations {
                let [first, second] = [population, population + populations].map(
                    #[inline(always)]
                    |group| match has_blanks {
                        true => run.incomplete_pair_moments(simd, group, width),
                        false => run.pair_moments(simd, group, width),
                    },
                );
                let [first, second] = Blend::new(simd, &first, &second).groups;
                groups.insert(population, first);
                groups.push(second);
            }
        }
    }
}

/// The global maximum of every survey's likelihood. Each parameter gets a value for each survey.
#[simd]
pub fn fit_each<S: Simd>(
    simd: S,
    array: SurveyArray,
    layout: &QuestionLayout,
    poll: Poll,
) -> Result<Parameters<Vec<f64>>> {
    array.require_single_answers()?;
    let (mut fitter, mut done) = (Fitter::new(simd, layout), 0);
    let mut all = fitter.parameters.map(|_| Vec::with_capacity(array.surveys()));
    while done < array.surveys() {
        let run = array.run_from(done, LANES);
        array.require_respondents(run.surveys.clone())?;
        for question in 0..layout.questions.len() {
            poll()?;
            fitter.fit(&run, question);
        }
        let Parameters { prevalence, mean, dispersion } = &fitter.parameters;
        let columns = all.prevalence.iter_mut().chain(&mut all.mean).chain(&mut all.dispersion);
        for (column, lanes) in columns.zip(prevalence.iter().chain(mean).chain(dispersion)) {
            column.extend(&lanes.to_array()[..run.surveys.len()]);
        }
        done = run.surveys.end;
    }
    Ok(all)
}

/// For every survey: a quantity's estimate, the signed root of its test against zero, and the low
/// and the high end of each of the profile `intervals`.
pub fn likelihood_ratios(
    array: SurveyArray,
    layout: &QuestionLayout,
    quantity: Quantity,
    intervals: &[CriticalRoots],
    poll: Poll,
) -> Result<Vec<f64>> {
    array.require_single_answers()?;
    let mut rows = Vec::new();
    for survey in 0..array.surveys() {
        array.require_respondents(survey..survey + 1)?;
        let likelihood = ProfileLikelihood::new(layout.clone(), array.tables_of(survey));
        rows.push(likelihood.estimate(quantity)?);
        rows.extend(likelihood.signed_roots(quantity, &[0.0], poll)?);
        for &critical in intervals {
            let (low, high) = likelihood.interval(quantity, critical, poll)?;
            rows.extend([low, high]);
        }
    }
    Ok(rows)
}
