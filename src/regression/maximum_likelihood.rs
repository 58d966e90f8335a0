//! The nonlinear model, fitted by maximum likelihood.

use std::cell::LazyCell;

use super::fitted_frequencies::fitted_frequencies;
use super::multistart::{climb, highest_peak};
use super::objective::{Criterion, Objective, Rows};
use super::problem::{RegressionProblem, Start};
use super::solution::{Influence, NonlinearRows, Solution, diagonal, invert_information};
use crate::answers::{DISPERSION, MEAN, PREVALENCE};
use crate::error::{Error, Result};
use crate::interrupt::Poll;
use crate::matrix::{Column, dot, times};
use crate::variance::design::Domain;

/// Fits the model. The covariance is the inverse of the observed information, or the sandwich of
/// the sampling design if the whole sample's `domain` is given.
pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>, poll: Poll) -> Result<Solution> {
    let (weights, indicators) = (problem.weights(), dispersion_indicators(problem));
    let objective = objective(problem, &indicators, &weights);
    let Start { neutral, sensitive } = problem.start()?;
    let dispersions = vec![starting_dispersion(problem); indicators.len()];
    let peak = highest_peak(&objective, problem, [neutral, dispersions, sensitive].concat(), poll)?;

    let mut free = solution_order(&objective);
    let coefficients: Vec<f64> = free.iter().map(|&j| peak.theta[j]).collect();
    // A dispersion that is estimated at zero is treated as fixed, so it does not affect the
    // standard errors.
    free.retain(|&j| objective.axis_of(j) != DISPERSION || peak.theta[j] > 0.0);
    let information = -peak.evaluation.hessian.select_rows(&free).select_columns(&free);
    let bread = invert_information(problem, information, 0, peak.converged)?;
    let predictor_scores = LazyCell::new(|| objective.predictor_scores(&peak.theta));
    let scores_of =
        |&j: &usize| times(objective.column(j), &predictor_scores[objective.axis_of(j)]);
    let (mut covariance, mut linearisation) = (bread.clone(), None);
    if let Some(domain) = domain {
        // The prior counts as further data, as it does in the information.
        let prior = diagonal(&free.iter().map(|&j| objective.penalties[j]).collect::<Vec<_>>());
        covariance = &bread * (domain.covariance(free.iter().map(scores_of)) + prior) * &bread;
        linearisation =
            Some(NonlinearRows::new(problem, &coefficients).linearise(problem, &weights)?);
    }
    Ok(Solution {
        coefficients,
        covariance: covariance.view((0, 0), (problem.width(), problem.width())).into_owned(),
        linearisation,
        influence: Influence::new(problem, &bread, free.iter().map(scores_of)),
        df: f64::INFINITY,
        loglik: Some(peak.evaluation.value + objective.penalty(&peak.theta)),
        frequencies: Some(fitted_frequencies(&objective, problem.answer_model, &peak.theta, poll)?),
    })
}

/// The coefficients under other `weights`, such as a replicate's, starting from those of the `full`
/// sample.
pub fn refit(
    problem: &RegressionProblem,
    weights: &[f64],
    full: &[f64],
    poll: Poll,
) -> Result<Vec<f64>> {
    let indicators = dispersion_indicators(problem);
    let objective = objective(problem, &indicators, weights);
    let (order, mut theta) = (solution_order(&objective), vec![0.0; full.len()]);
    order.iter().zip(full).for_each(|(&j, &coefficient)| theta[j] = coefficient);
    let peak = climb(&objective, theta, poll)?;
    let coefficients = order.iter().map(|&j| peak.theta[j]).collect();
    if peak.converged { Ok(coefficients) } else { Err(Error::NotConverged) }
}

/// For each dispersion, a column that is one in the rows that it applies to.
fn dispersion_indicators(problem: &RegressionProblem) -> Vec<Column> {
    if !problem.answer_model.family.has_dispersion() {
        return Vec::new();
    }
    if !problem.dispersion_by_population {
        return vec![vec![1.0; problem.rows()].into()];
    }
    let indicator =
        |population| problem.population.iter().map(|&p| f64::from(p == population)).collect();
    (0..problem.populations()).map(indicator).collect()
}

/// A count's dispersion starts at the moment estimate of all the answers, and a list's at zero.
fn starting_dispersion(problem: &RegressionProblem) -> f64 {
    let (answers, size) = (&problem.answers, problem.rows() as f64);
    let mean = answers.iter().sum::<f64>() / size;
    let variance = dot(answers, answers) / size - mean * mean;
    if problem.list_lengths.is_some() { 0.0 } else { (variance - mean).max(0.0) / (mean * mean) }
}

fn objective<'a>(
    problem: &'a RegressionProblem,
    indicators: &'a [Column],
    weights: &'a [f64],
) -> Objective<'a> {
    let list_lengths = problem.list_lengths.as_deref();
    let rows = Rows { answers: &problem.answers, treated: &problem.treated, weights, list_lengths };
    let columns = [&problem.neutral.columns[..], indicators, &problem.sensitive.columns];
    let [neutral, sensitive] = problem.precisions();
    let penalties = [neutral, vec![0.0; indicators.len()], sensitive].concat();
    Objective::new(Criterion::Likelihood(problem.answer_model), rows, columns, penalties)
}

/// The position in θ of each of a [`Solution`]'s coefficients, which have the dispersions last.
fn solution_order(objective: &Objective) -> Vec<usize> {
    [MEAN, PREVALENCE, DISPERSION].into_iter().flat_map(|axis| objective.positions(axis)).collect()
}
