//! The neutral mean from the control group, then the prevalence by least squares.
//!
//! A count's mean is fitted by Poisson's estimating equations, and a list's by least squares too,
//! which is Imai's (2011) estimator.

use nalgebra::DMatrix;

use super::RegressionProblem;
use super::objective::{Criterion, Data};
use super::search::climb;
use super::solution::{Geometry, Solution, inverse, prevalences};
use crate::answers::{AnswerModel, Family};
use crate::error::{Error, Result};
use crate::interrupt::Poll;
use crate::matrix::{
    Column, add_multiple, gram, inverse_root, linear_combination, quadratic_forms, scale_rows,
    times,
};
use crate::variance::design::Domain;

/// Each row's fitted values.
pub struct Curve {
    /// The slope of the neutral mean in its predictor.
    rise: Vec<f64>,
    /// The slope of the prevalence in its predictor; zero in the control group.
    slope: Vec<f64>,
    residuals: Vec<f64>,
}

impl Curve {
    pub fn new(problem: &RegressionProblem, coefficients: &[f64]) -> Self {
        let (rows, (neutral, sensitive)) =
            (problem.answers.len(), coefficients.split_at(problem.neutral.scale.len()));
        let [mean, rise] = problem.neutral_means(neutral);
        let prevalence =
            prevalences(linear_combination(&problem.sensitive.columns, sensitive, 0..rows));
        let added = times(&prevalence, &problem.treated);
        let residuals =
            (0..rows).map(|row| problem.answers[row] - mean[row] - added[row]).collect();
        Self { rise, slope: added.iter().map(|p| p * (1.0 - p)).collect(), residuals }
    }

    /// That of the nearest linear model.
    pub fn geometry(self, problem: &RegressionProblem, weights: &[f64]) -> Result<Geometry> {
        let neutral = scale_rows(&problem.neutral.columns, &self.rise);
        let slopes: Vec<Column> =
            neutral.chain(scale_rows(&problem.sensitive.columns, &self.slope)).collect();
        let root = inverse_root(&gram(&slopes, weights)).ok_or(Error::NotConverged)?;
        let leverage = times(&quadratic_forms(&slopes, &root, weights.len()), weights);
        Ok(Geometry { slopes, residuals: self.residuals, root, leverage })
    }
}

/// The coefficients that give everyone this neutral mean, and about this prevalence.
pub fn start(problem: &RegressionProblem, mean: f64, prevalence: f64) -> (Vec<f64>, Vec<f64>) {
    let prevalence = prevalence.clamp(0.1, 0.9);
    let odds = libm::log(prevalence / (1.0 - prevalence));
    (problem.neutral.constant(problem.neutral_level(mean)), problem.sensitive.constant(odds))
}

/// The coefficients, and whether each stage converged.
fn stages(
    problem: &RegressionProblem,
    weights: &[f64],
    start: (Vec<f64>, Vec<f64>),
    poll: Poll,
) -> Result<(Vec<f64>, [bool; 2])> {
    let (z, x, rows) = (&problem.neutral.columns, &problem.sensitive.columns, weights.len());
    let (nobody, in_control) = (vec![0.0; rows], times(weights, &problem.control()));
    let first = match &problem.list_lengths {
        None => {
            let criterion = Criterion::Likelihood(AnswerModel::unbounded(Family::Poisson));
            let data = Data::new(criterion, &problem.answers, &nobody, &in_control, [z, &[], &[]]);
            climb(&data, start.0, poll)?
        }
        Some(lengths) => {
            // The share of the items that apply is fitted as a prevalence is.
            let shares: Vec<f64> =
                problem.answers.iter().zip(lengths).map(|(y, j)| y / j).collect();
            let (everyone, weights) =
                (vec![1.0; rows], times(&times(lengths, lengths), &in_control));
            let data =
                Data::new(Criterion::LeastSquares, &shares, &everyone, &weights, [&[], &[], z]);
            climb(&data, start.0, poll)?
        }
    };
    if x.is_empty() {
        return Ok((first.theta, [first.converged, true]));
    }
    let (mut added, in_treatment) = (problem.answers.clone(), times(weights, &problem.treated));
    add_multiple(&mut added, -1.0, &problem.neutral_means(&first.theta)[0]);
    let data =
        Data::new(Criterion::LeastSquares, &added, &problem.treated, &in_treatment, [&[], &[], x]);
    let second = climb(&data, start.1, poll)?;
    Ok(([first.theta, second.theta].concat(), [first.converged, second.converged]))
}

pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>, poll: Poll) -> Result<Solution> {
    let (weights, (mean, prevalence)) = (problem.weights(), problem.overall()?);
    let (coefficients, converged) =
        stages(problem, &weights, start(problem, mean, prevalence), poll)?;
    let (z, x) = (&problem.neutral.columns, &problem.sensitive.columns);
    let curve = Curve::new(problem, &coefficients);
    let (mut in_control, in_treatment) =
        (times(&weights, &problem.control()), times(&weights, &curve.slope));
    if problem.list_lengths.is_some() {
        in_control = times(&in_control, &curve.rise);
    }
    let first = inverse(problem, gram(z, &times(&in_control, &curve.rise)), 0, converged[0])?;
    let second =
        inverse(problem, gram(x, &times(&in_treatment, &curve.slope)), z.len(), converged[1])?;

    // An error in the neutral mean passes into the prevalence.
    let both: Vec<&Column> = z.iter().chain(x).collect();
    let crossed = gram(&both, &times(&in_treatment, &curve.rise));
    let carried = &second * crossed.view((z.len(), 0), (x.len(), z.len())) * &first;
    let mut bread = DMatrix::zeros(both.len(), both.len());
    bread.view_mut((0, 0), first.shape()).copy_from(&first);
    bread.view_mut((z.len(), 0), carried.shape()).copy_from(&-&carried);
    bread.view_mut((z.len(), z.len()), second.shape()).copy_from(&second);

    let (of_control, of_treated) =
        (times(&in_control, &curve.residuals), times(&in_treatment, &curve.residuals));
    let meat = match domain {
        Some(domain) => {
            let neutral = z.iter().map(|column| times(column, &of_control));
            domain.covariance(neutral.chain(x.iter().map(|column| times(column, &of_treated))))
        }
        None => {
            let (mut meat, rows) = (DMatrix::zeros(both.len(), both.len()), weights.len() as f64);
            meat.view_mut((0, 0), first.shape())
                .copy_from(&gram(z, &times(&of_control, &of_control)));
            meat.view_mut((z.len(), z.len()), second.shape())
                .copy_from(&gram(x, &times(&of_treated, &of_treated)));
            meat * (rows / (rows - both.len() as f64))
        }
    };
    Ok(Solution {
        coefficients,
        covariance: &bread * meat * bread.transpose(),
        geometry: domain.map(|_| curve.geometry(problem, &weights)).transpose()?,
        df: f64::INFINITY,
        loglik: None,
        frequencies: None,
    })
}

pub fn refit(
    problem: &RegressionProblem,
    weights: &[f64],
    from: &[f64],
    poll: Poll,
) -> Result<Vec<f64>> {
    let (neutral, sensitive) = from.split_at(problem.neutral.scale.len());
    let (coefficients, converged) =
        stages(problem, weights, (neutral.to_vec(), sensitive.to_vec()), poll)?;
    if converged == [true; 2] { Ok(coefficients) } else { Err(Error::NotConverged) }
}
