//! Maximum likelihood.

use super::RegressionProblem;
use super::goodness::frequencies;
use super::logistic::{Curve, start};
use super::objective::{Criterion, Data};
use super::search::{climb, highest};
use super::solution::{Solution, inverse};
use crate::answers::{DISPERSION, MEAN, PREVALENCE};
use crate::error::{Error, Result};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::matrix::{Column, dot, times};
use crate::variance::design::Domain;

/// For each dispersion, which rows it belongs to.
fn indicators(problem: &RegressionProblem) -> Vec<Column> {
    let indicator =
        |own: usize| problem.population.iter().map(|&other| f64::from(other == own)).collect();
    match (problem.answer_model.family.has_dispersion(), problem.dispersion_by_population) {
        (false, _) => Vec::new(),
        (true, false) => vec![vec![1.0; problem.answers.len()].into()],
        (true, true) => (0..problem.populations()).map(indicator).collect(),
    }
}

fn data<'a>(
    problem: &'a RegressionProblem,
    indicators: &'a [Column],
    weights: &'a [f64],
) -> Data<'a> {
    let columns = [&problem.neutral.columns[..], indicators, &problem.sensitive.columns];
    Data::new(
        Criterion::Likelihood(problem.answer_model),
        &problem.answers,
        &problem.treated,
        weights,
        columns,
    )
    .of_lists(problem.list_lengths.as_deref())
}

/// Where the objective keeps each of a solution's coefficients.
fn order(data: &Data) -> Vec<usize> {
    [MEAN, PREVALENCE, DISPERSION].into_iter().flat_map(|axis| data.span(axis)).collect()
}

pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>, poll: Poll) -> Result<Solution> {
    let (weights, indicators, (mean, prevalence)) =
        (problem.weights(), indicators(problem), problem.overall()?);
    let (data, answers) = (data(problem, &indicators, &weights), &problem.answers);
    let overall = answers.iter().sum::<f64>() / answers.len() as f64;
    let variance = dot(answers, answers) / answers.len() as f64 - overall * overall;
    let excess = if problem.list_lengths.is_some() { 0.0 } else { (variance - overall).max(0.0) };
    let dispersions = vec![excess / (overall * overall); indicators.len()];
    let (neutral, sensitive) = start(problem, mean, prevalence);
    let found = highest(&data, problem, [neutral, dispersions, sensitive].concat(), poll)?;

    let mut free = order(&data);
    let coefficients: Vec<f64> = free.iter().map(|&j| found.theta[j]).collect();
    // A dispersion at zero stays there, and adds nothing to the errors.
    free.retain(|j| !data.span(DISPERSION).contains(j) || found.theta[*j] > 0.0);
    let information = -found.at.hessian.select_rows(&free).select_columns(&free);
    let mut covariance = inverse(problem, information, 0, found.converged)?;
    if let Some(domain) = domain {
        let mut scores = Default::default();
        with_simd!(simd => data.evaluate(simd, &found.theta, Some(&mut scores)));
        let columns: Vec<_> =
            (0..3).flat_map(|axis| data.columns[axis].iter().map(move |x| (x, axis))).collect();
        let meat =
            domain.covariance(free.iter().map(|&j| times(columns[j].0, &scores[columns[j].1])));
        covariance = &covariance * meat * &covariance;
    }
    let width = problem.neutral.scale.len() + problem.sensitive.scale.len();
    Ok(Solution {
        covariance: covariance.view((0, 0), (width, width)).into_owned(),
        geometry: domain
            .map(|_| Curve::new(problem, &coefficients).geometry(problem, &weights))
            .transpose()?,
        coefficients,
        df: f64::INFINITY,
        loglik: Some(found.at.value),
        frequencies: Some(frequencies(&data, problem.answer_model, &found.theta, poll)?),
    })
}

pub fn refit(
    problem: &RegressionProblem,
    weights: &[f64],
    from: &[f64],
    poll: Poll,
) -> Result<Vec<f64>> {
    let indicators = indicators(problem);
    let (data, mut theta) = (data(problem, &indicators, weights), from.to_vec());
    order(&data).into_iter().zip(from).for_each(|(j, &value)| theta[j] = value);
    let found = climb(&data, theta, poll)?;
    let coefficients = order(&data).into_iter().map(|j| found.theta[j]).collect();
    if found.converged { Ok(coefficients) } else { Err(Error::NotConverged) }
}
