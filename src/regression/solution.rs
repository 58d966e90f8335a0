//! What a model finds.

use nalgebra::{DMatrix, DVector};

use super::RegressionProblem;
use super::goodness::FittedFrequencies;
use crate::elementary::exp;
use crate::error::{Error, Result};
use crate::lanes::*;
use crate::matrix::Column;

/// A standardised coefficient with a standard error above this is running off to infinity.
const DIVERGED: f64 = 100.0;
/// Predictors are cut here, beyond which nothing changes but for overflow.
const MOST_PREDICTOR: f64 = 35.0;

const LIST_RUNS_OFF: &str = "the neutral mean goes to an end of the list";

pub struct Solution {
    /// The neutral coefficients, the sensitive ones, and any dispersions.
    pub coefficients: Vec<f64>,
    /// Under a sampling design, the linearised one.
    pub covariance: DMatrix<f64>,
    /// How each row's expected answer moves with each coefficient, and how far the answer is from
    /// it. A model leaves them out where there is nothing to correct.
    pub geometry: Option<Geometry>,
    /// The degrees of freedom of a simple sample.
    pub df: f64,
    pub loglik: Option<f64>,
    pub frequencies: Option<[FittedFrequencies; 2]>,
}

pub struct Geometry {
    pub slopes: Vec<Column>,
    pub residuals: Vec<f64>,
    /// RR′ is the inverse of the slopes' weighted products.
    pub root: DMatrix<f64>,
    /// Each row's leverage, but for that of any absorbed level.
    pub leverage: Vec<f64>,
}

#[inline(always)]
pub fn mean_of<S: Simd>(predictor: Lanes<S>) -> Lanes<S> {
    exp(predictor.max(-MOST_PREDICTOR).min(MOST_PREDICTOR))
}

#[inline(always)]
pub fn prevalence_of<S: Simd>(predictor: Lanes<S>) -> Lanes<S> {
    1.0 / (1.0 + mean_of(-predictor))
}

pub fn means(mut predictors: Vec<f64>) -> Vec<f64> {
    with_simd!(simd => map_in_place(simd, &mut predictors, mean_of));
    predictors
}

pub fn prevalences(mut predictors: Vec<f64>) -> Vec<f64> {
    with_simd!(simd => map_in_place(simd, &mut predictors, prevalence_of));
    predictors
}

/// The inverse of an information matrix whose coefficients start at the problem's `first`, unless
/// one of them has run off or the search has failed.
pub fn inverse(
    problem: &RegressionProblem,
    information: DMatrix<f64>,
    first: usize,
    converged: bool,
) -> Result<DMatrix<f64>> {
    if information.is_empty() {
        return Ok(information);
    }
    let finite = information.iter().all(|value| value.is_finite());
    let eigen = finite.then(|| information.try_symmetric_eigen(f64::EPSILON, 100_000)).flatten();
    let eigen = eigen.ok_or(Error::NotConverged)?;
    let inverted: DVector<f64> = eigen.eigenvalues.map(|value| 1.0 / value.abs().max(1e-30));
    let inverse =
        &eigen.eigenvectors * DMatrix::from_diagonal(&inverted) * eigen.eigenvectors.transpose();
    let runaway = |j: usize| {
        (first..first + inverse.nrows()).contains(&j)
            && inverse[(j - first, j - first)] > DIVERGED * DIVERGED
    };
    let (neutral, sensitive) = (&problem.neutral.scale, &problem.sensitive.scale);
    for (scale, start, what) in [
        (
            neutral,
            0,
            if problem.list_lengths.is_some() {
                LIST_RUNS_OFF
            } else {
                "the neutral mean goes to zero"
            },
        ),
        (sensitive, neutral.len(), "the prevalence goes to its boundary, 0 or 1,"),
    ] {
        let mut terms = (0..scale.len()).filter(|term| runaway(start + term)).peekable();
        if terms.peek().is_some() {
            let whom = match scale.list(terms) {
                names if names.is_empty() => "for everyone".into(),
                names => format!("for some values of {names} (separation)"),
            };
            return Err(Error::Separation { what, whom });
        }
    }
    if converged && eigen.eigenvalues.min() > 0.0 { Ok(inverse) } else { Err(Error::NotConverged) }
}
