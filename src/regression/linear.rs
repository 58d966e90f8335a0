//! The linear model of Imai (2011): least squares on the neutral terms, and on the sensitive terms
//! times treatment.

use nalgebra::{DMatrix, DVector};

use super::fixed_effects::FixedEffects;
use super::problem::RegressionProblem;
use super::solution::{Influence, Linearisation, Solution};
use crate::error::{Error, Result};
use crate::matrix::{
    Column, add_multiple, collinear_columns, dot, gram, inverse_root, linear_combination,
    scale_rows, times,
};
use crate::variance::design::Domain;

/// Fits the model. The covariance is the sandwich of the sampling design if the whole sample's
/// `domain` is given, and HC2 otherwise.
pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>) -> Result<Solution> {
    let (fixed_effects, weights, rows) =
        (problem.fixed_effects(), problem.weights(), problem.rows());
    let LeastSquares { columns, answers, inverse_root, coefficients } =
        LeastSquares::new(problem, fixed_effects.as_ref(), &weights)?;
    let mut residuals = answers;
    add_multiple(&mut residuals, -1.0, &linear_combination(&columns, &coefficients, 0..rows));
    if dot(&residuals, &residuals) <= 1e-20 * rows as f64 {
        // The fit is perfect, and the residuals are only rounding error.
        residuals.fill(0.0);
    }
    let parameters = columns.len() + fixed_effects.as_ref().map_or(0, FixedEffects::levels);
    let fit = Linearisation::new(columns, residuals, inverse_root, &weights);

    let weighted_residuals = times(&fit.residuals, &weights);
    let scores = || fit.jacobian.iter().map(|column| times(column, &weighted_residuals));
    let meat = match domain {
        Some(domain) => domain.covariance(scores()),
        None => {
            let level_leverage =
                fixed_effects.map_or(vec![0.0; rows], |levels| levels.shares(&weights));
            hc2_meat(problem, &fit, &level_leverage)?
        }
    };
    let bread = &fit.inverse_root * fit.inverse_root.transpose();
    Ok(Solution {
        coefficients,
        covariance: &bread * meat * &bread,
        influence: Influence::new(problem, &bread, scores()),
        linearisation: Some(fit),
        df: rows as f64 - parameters as f64,
        loglik: None,
        frequencies: None,
    })
}

/// The coefficients under other `weights`, such as a replicate's.
pub fn refit(problem: &RegressionProblem, weights: &[f64]) -> Result<Vec<f64>> {
    Ok(LeastSquares::new(problem, problem.fixed_effects().as_ref(), weights)?.coefficients)
}

/// Σ xx′ e²/(1 − h), where e is a row's residual and h is its leverage.
fn hc2_meat(
    problem: &RegressionProblem,
    fit: &Linearisation,
    level_leverage: &[f64],
) -> Result<DMatrix<f64>> {
    let mut squares = times(&fit.residuals, &fit.residuals);
    // The only row of a level is fitted exactly, and has no influence on the coefficients.
    for row in (0..squares.len()).filter(|&row| level_leverage[row] < 1.0) {
        let one_minus_leverage = 1.0 - level_leverage[row] - fit.leverage[row];
        if one_minus_leverage < 1e-9 {
            let terms = fit.jacobian.iter().map(|column| column[row]);
            let influence = fit.solve(&DVector::from_iterator(fit.jacobian.len(), terms));
            return Err(Error::RestsOnOneRespondent(problem.term_name(influence.iamax())));
        }
        squares[row] /= one_minus_leverage;
    }
    Ok(gram(&fit.jacobian, &squares))
}

struct LeastSquares {
    /// The columns and the answers are centred within the levels of any fixed effects.
    columns: Vec<Column>,
    answers: Vec<f64>,
    /// An R such that RR′ is the inverse of X′WX.
    inverse_root: DMatrix<f64>,
    coefficients: Vec<f64>,
}

impl LeastSquares {
    fn new(
        problem: &RegressionProblem,
        fixed_effects: Option<&FixedEffects>,
        weights: &[f64],
    ) -> Result<Self> {
        let sensitive = scale_rows(&problem.sensitive.columns, &problem.treated);
        let mut columns: Vec<Column> =
            problem.neutral.columns.iter().cloned().chain(sensitive).collect();
        let squared_lengths: Vec<f64> = columns.iter().map(|column| dot(column, column)).collect();
        let mut answers = problem.answers.clone();
        if let Some(levels) = fixed_effects {
            let shares = levels.shares(weights);
            columns.iter_mut().for_each(|column| levels.centre(Column::make_mut(column), &shares));
            levels.centre(&mut answers, &shares);
        }

        let gram = gram(&columns, weights);
        if let Some(&term) = collinear_columns(&gram, &squared_lengths).first() {
            let place = if fixed_effects.is_some() {
                "within the absorbed levels"
            } else {
                "with these weights"
            };
            let how = "constant, or collinear with others".into();
            return Err(Error::Collinear { place, term: problem.term_name(term), how });
        }
        let inverse_root = inverse_root(&gram).ok_or(Error::NotConverged)?;
        let weighted_answers = times(&answers, weights);
        let products = columns.iter().map(|column| dot(column, &weighted_answers));
        let products = DVector::from_iterator(columns.len(), products);
        let coefficients = (&inverse_root * inverse_root.tr_mul(&products)).as_slice().to_vec();
        Ok(Self { columns, answers, inverse_root, coefficients })
    }
}
