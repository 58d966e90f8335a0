//! The result that each of the three models returns, and the computations that the two nonlinear
//! models share.

use nalgebra::{DMatrix, DVector};

use super::fitted_frequencies::FittedFrequencies;
use super::links::inverse_logits;
use super::model_matrix::Standardisation;
use super::problem::{NeutralMeans, RegressionProblem};
use crate::error::{Error, Result};
use crate::matrix::{
    Column, gram, inverse_root, linear_combination, quadratic_forms, scale_rows, times,
};

/// A standardised coefficient whose standard error is above this is taken to be diverging to
/// infinity.
const MAX_STANDARD_ERROR: f64 = 100.0;

pub struct Solution {
    /// The standardised neutral coefficients, the sensitive ones, and then any dispersions.
    pub coefficients: Vec<f64>,
    /// The covariance of the coefficients without the dispersions. Under a sampling design it is
    /// the linearised one.
    pub covariance: DMatrix<f64>,
    /// A model leaves this out if its errors need no correction.
    pub linearisation: Option<Linearisation>,
    pub influence: Option<Influence>,
    /// The degrees of freedom in a simple sample.
    pub df: f64,
    /// Only maximum likelihood gives `loglik` and `frequencies`. The control group's frequencies
    /// come first.
    pub loglik: Option<f64>,
    pub frequencies: Option<[FittedFrequencies; 2]>,
}

/// To first order, the coefficients' error is `bread` times the sum of the rows' weighted `scores`.
pub struct Influence {
    bread: DMatrix<f64>,
    scores: Vec<Column>,
}

impl Influence {
    /// Returns `None` unless the problem sets `keeps_influence`.
    pub fn new(
        problem: &RegressionProblem,
        bread: &DMatrix<f64>,
        scores: impl Iterator<Item = Vec<f64>>,
    ) -> Option<Self> {
        let keep = || Self {
            bread: bread.rows(0, problem.width()).into(),
            scores: scores.map(Column::from).collect(),
        };
        problem.keeps_influence.then(keep)
    }

    /// What each row adds to the error of Σ gradient × coefficient.
    pub fn on(&self, gradient: &[f64]) -> Vec<f64> {
        let direction = self.bread.tr_mul(&DVector::from_column_slice(gradient));
        linear_combination(&self.scores, direction.as_slice(), 0..self.scores[0].len())
    }
}

pub fn diagonal(values: &[f64]) -> DMatrix<f64> {
    DMatrix::from_diagonal(&DVector::from_column_slice(values))
}

/// The linear approximation to a fitted model.
pub struct Linearisation {
    /// For each coefficient, the derivative in it of each row's expected answer.
    pub jacobian: Vec<Column>,
    pub residuals: Vec<f64>,
    /// An R such that RR′ is the inverse of the Jacobian's weighted Gram matrix.
    pub inverse_root: DMatrix<f64>,
    /// Each row's leverage, apart from that of its fixed effect.
    pub leverage: Vec<f64>,
}

impl Linearisation {
    pub fn new(
        jacobian: Vec<Column>,
        residuals: Vec<f64>,
        inverse_root: DMatrix<f64>,
        weights: &[f64],
    ) -> Self {
        let leverage = times(&quadratic_forms(&jacobian, &inverse_root, weights.len()), weights);
        Self { jacobian, residuals, inverse_root, leverage }
    }

    /// Multiplies a vector by the inverse of the Jacobian's weighted Gram matrix.
    pub fn solve(&self, vector: &DVector<f64>) -> DVector<f64> {
        &self.inverse_root * self.inverse_root.tr_mul(vector)
    }
}

/// Each row's residual in a nonlinear model, and the slopes of its expected answer.
pub struct NonlinearRows {
    /// The slope in the neutral predictor.
    pub neutral_slopes: Vec<f64>,
    /// The slope in the sensitive predictor, which is zero in the control group.
    pub sensitive_slopes: Vec<f64>,
    pub residuals: Vec<f64>,
}

impl NonlinearRows {
    pub fn new(problem: &RegressionProblem, coefficients: &[f64]) -> Self {
        let (neutral, sensitive) = coefficients.split_at(problem.neutral.width());
        let NeutralMeans { means, slopes: neutral_slopes } = problem.neutral_means(neutral);
        let rows = 0..problem.rows();
        let predictors = linear_combination(&problem.sensitive.columns, sensitive, rows.clone());
        let yeses = times(&inverse_logits(predictors), &problem.treated);
        Self {
            neutral_slopes,
            sensitive_slopes: yeses.iter().map(|p| p * (1.0 - p)).collect(),
            residuals: rows.map(|row| problem.answers[row] - means[row] - yeses[row]).collect(),
        }
    }

    pub fn linearise(self, problem: &RegressionProblem, weights: &[f64]) -> Result<Linearisation> {
        let neutral = scale_rows(&problem.neutral.columns, &self.neutral_slopes);
        let sensitive = scale_rows(&problem.sensitive.columns, &self.sensitive_slopes);
        let jacobian: Vec<Column> = neutral.chain(sensitive).collect();
        let root = inverse_root(&gram(&jacobian, weights)).ok_or(Error::NotConverged)?;
        Ok(Linearisation::new(jacobian, self.residuals, root, weights))
    }
}

/// Inverts an information matrix, whose coefficients start at the problem's `first_coefficient`.
///
/// A coefficient that diverges to infinity is reported as separation. That message is more useful
/// than a failure to converge, so it is checked first.
pub fn invert_information(
    problem: &RegressionProblem,
    information: DMatrix<f64>,
    first_coefficient: usize,
    converged: bool,
) -> Result<DMatrix<f64>> {
    if information.is_empty() {
        return Ok(information);
    }
    if !information.iter().all(|value| value.is_finite()) {
        return Err(Error::NotConverged);
    }
    let eigen =
        information.try_symmetric_eigen(f64::EPSILON, 100_000).ok_or(Error::NotConverged)?;
    let inverse_values = eigen.eigenvalues.map(|value| 1.0 / value.abs().max(1e-30));
    let inverse = &eigen.eigenvectors
        * DMatrix::from_diagonal(&inverse_values)
        * eigen.eigenvectors.transpose();

    let has_run_off = |coefficient: usize| {
        let index = coefficient.checked_sub(first_coefficient).filter(|&j| j < inverse.nrows());
        index.is_some_and(|j| inverse[(j, j)] > MAX_STANDARD_ERROR * MAX_STANDARD_ERROR)
    };
    let neutral_symptom = match problem.list_lengths {
        Some(_) => "the neutral mean goes to an end of the list",
        None => "the neutral mean goes to zero",
    };
    require_no_separation(&problem.neutral.standardisation, neutral_symptom, &has_run_off)?;
    require_no_separation(
        &problem.sensitive.standardisation,
        "the prevalence goes to its boundary, 0 or 1,",
        &|term| has_run_off(problem.neutral.width() + term),
    )?;
    if converged && eigen.eigenvalues.min() > 0.0 { Ok(inverse) } else { Err(Error::NotConverged) }
}

fn require_no_separation(
    terms: &Standardisation,
    symptom: &'static str,
    has_run_off: &dyn Fn(usize) -> bool,
) -> Result<()> {
    if !(0..terms.len()).any(has_run_off) {
        return Ok(());
    }
    let whom = match terms.list_names((0..terms.len()).filter(|&term| has_run_off(term))) {
        names if names.is_empty() => "for everyone".into(),
        names => format!("for some values of {names} (separation)"),
    };
    Err(Error::Separation { symptom, whom })
}
