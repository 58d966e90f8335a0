//! The logistic model, which is fitted in two stages. The neutral mean is estimated from the
//! control group. The prevalence is then fitted by nonlinear least squares to the treated
//! respondents' answers less their neutral means.
//!
//! A count's mean is fitted by the Poisson estimating equations. A list's mean is fitted by least
//! squares too, which gives Imai's (2011) estimator.

use nalgebra::DMatrix;

use super::multistart::climb;
use super::newton::Maximum;
use super::objective::{Criterion, Objective, Rows};
use super::problem::{RegressionProblem, Start};
use super::solution::{Influence, NonlinearRows, Solution, diagonal, invert_information};
use crate::answers::{AnswerModel, Family};
use crate::error::{Error, Result};
use crate::interrupt::Poll;
use crate::matrix::{Column, add_multiple, dot, gram, times};
use crate::variance::design::Domain;

/// Fits the model. The covariance is the sandwich of both stages' estimating equations, under the
/// sampling design if the whole sample's `domain` is given.
pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>, poll: Poll) -> Result<Solution> {
    let weights = problem.weights();
    let fit = fit_stages(problem, &weights, problem.start()?, poll)?;
    let (neutral, sensitive) = (&problem.neutral.columns, &problem.sensitive.columns);
    let rows = NonlinearRows::new(problem, &fit.coefficients);

    // Each stage solves Σ factor × residual × x = 0, with these factors.
    let mut first_factors = times(&weights, &problem.control());
    if problem.list_lengths.is_some() {
        first_factors = times(&first_factors, &rows.neutral_slopes);
    }
    let second_factors = times(&weights, &rows.sensitive_slopes);

    let [first_penalties, second_penalties] = penalties(problem);
    let information =
        gram(neutral, &times(&first_factors, &rows.neutral_slopes)) + diagonal(&first_penalties);
    let first = invert_information(problem, information, 0, fit.first_converged)?;
    let information = gram(sensitive, &times(&second_factors, &rows.sensitive_slopes))
        + diagonal(&second_penalties);
    let second = invert_information(problem, information, neutral.len(), fit.second_converged)?;

    // An error in the neutral mean passes into the second stage.
    let both: Vec<&Column> = neutral.iter().chain(sensitive).collect();
    let products = gram(&both, &times(&second_factors, &rows.neutral_slopes));
    let cross = products.view((neutral.len(), 0), (sensitive.len(), neutral.len()));
    let passed_on = -(&second * cross * &first);
    let mut bread = block_diagonal(&first, &second);
    bread.view_mut((neutral.len(), 0), passed_on.shape()).copy_from(&passed_on);

    let first_scores = times(&first_factors, &rows.residuals);
    let second_scores = times(&second_factors, &rows.residuals);
    let scores = || {
        let first = neutral.iter().map(|column| times(column, &first_scores));
        first.chain(sensitive.iter().map(|column| times(column, &second_scores)))
    };
    // The prior counts as further data, whose scores have this variance.
    let prior = times(&[first_penalties, second_penalties].concat(), &scales(problem).concat());
    let meat = diagonal(&prior)
        + match domain {
            Some(domain) => domain.covariance(scores()),
            None => {
                // The stages use different respondents, so their scores are independent.
                let first = gram(neutral, &times(&first_scores, &first_scores));
                let second = gram(sensitive, &times(&second_scores, &second_scores));
                let size = problem.rows() as f64;
                block_diagonal(&first, &second) * (size / (size - problem.width() as f64))
            }
        };
    Ok(Solution {
        coefficients: fit.coefficients,
        covariance: &bread * meat * bread.transpose(),
        influence: Influence::new(problem, &bread, scores()),
        linearisation: domain.map(|_| rows.linearise(problem, &weights)).transpose()?,
        df: f64::INFINITY,
        loglik: None,
        frequencies: None,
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
    let (neutral, sensitive) = full.split_at(problem.neutral.width());
    let start = Start { neutral: neutral.to_vec(), sensitive: sensitive.to_vec() };
    let fit = fit_stages(problem, weights, start, poll)?;
    if fit.first_converged && fit.second_converged {
        Ok(fit.coefficients)
    } else {
        Err(Error::NotConverged)
    }
}

/// For each coefficient of the two stages, the factor by which its stage's objective differs in
/// scale from a log-likelihood. For least squares this factor is the variance of the answers. The
/// prior's precisions are multiplied by it.
fn scales(problem: &RegressionProblem) -> [Vec<f64>; 2] {
    let variance = |group: &[f64]| {
        let (answers, size) = (times(&problem.answers, group), dot(group, group).max(1.0));
        (dot(&answers, &answers) / size - (dot(&answers, group) / size).powi(2)).max(0.01)
    };
    let first = if problem.list_lengths.is_some() { variance(&problem.control()) } else { 1.0 };
    [
        vec![first; problem.neutral.width()],
        vec![variance(&problem.treated); problem.sensitive.width()],
    ]
}

fn penalties(problem: &RegressionProblem) -> [Vec<f64>; 2] {
    let (precisions, scales) = (problem.precisions(), scales(problem));
    [0, 1].map(|stage| times(&precisions[stage], &scales[stage]))
}

struct TwoStageFit {
    coefficients: Vec<f64>,
    first_converged: bool,
    second_converged: bool,
}

fn fit_stages(
    problem: &RegressionProblem,
    weights: &[f64],
    start: Start,
    poll: Poll,
) -> Result<TwoStageFit> {
    let [first_penalties, second_penalties] = penalties(problem);
    let first = fit_neutral_mean(problem, weights, first_penalties, start.neutral, poll)?;
    let (mut coefficients, mut second_converged) = (first.theta, true);
    if problem.sensitive.width() > 0 {
        let mut added = problem.answers.clone();
        add_multiple(&mut added, -1.0, &problem.neutral_means(&coefficients).means);
        let (treated, weights) = (&problem.treated, &times(weights, &problem.treated));
        let rows = Rows { answers: &added, treated, weights, list_lengths: None };
        let second = climb(
            &least_squares(rows, &problem.sensitive.columns, second_penalties),
            start.sensitive,
            poll,
        )?;
        coefficients.extend(second.theta);
        second_converged = second.converged;
    }
    Ok(TwoStageFit { coefficients, first_converged: first.converged, second_converged })
}

/// The first stage, which fits the neutral mean to the control group.
fn fit_neutral_mean(
    problem: &RegressionProblem,
    weights: &[f64],
    penalties: Vec<f64>,
    start: Vec<f64>,
    poll: Poll,
) -> Result<Maximum> {
    let (columns, weights) = (&problem.neutral.columns, &times(weights, &problem.control()));
    let Some(lengths) = &problem.list_lengths else {
        let treated = &vec![0.0; problem.rows()];
        let rows = Rows { answers: &problem.answers, treated, weights, list_lengths: None };
        let poisson = Criterion::Likelihood(AnswerModel::unbounded(Family::Poisson));
        return climb(&Objective::new(poisson, rows, [columns, &[], &[]], penalties), start, poll);
    };
    // The share of the items that apply is logistic, so it is fitted as if it were a prevalence.
    let shares: Vec<f64> = problem.answers.iter().zip(lengths).map(|(y, j)| y / j).collect();
    let (treated, weights) =
        (&vec![1.0; problem.rows()], &times(&times(lengths, lengths), weights));
    let rows = Rows { answers: &shares, treated, weights, list_lengths: None };
    climb(&least_squares(rows, columns, penalties), start, poll)
}

/// The objective that fits a logistic curve in these `columns` to the answers.
fn least_squares<'a>(rows: Rows<'a>, columns: &'a [Column], penalties: Vec<f64>) -> Objective<'a> {
    Objective::new(Criterion::LeastSquares, rows, [&[], &[], columns], penalties)
}

fn block_diagonal(first: &DMatrix<f64>, second: &DMatrix<f64>) -> DMatrix<f64> {
    let size = first.nrows() + second.nrows();
    let mut matrix = DMatrix::zeros(size, size);
    matrix.view_mut((0, 0), first.shape()).copy_from(first);
    matrix.view_mut(first.shape(), second.shape()).copy_from(second);
    matrix
}
