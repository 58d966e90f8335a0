//! Least squares on the neutral terms, and on the sensitive ones times treatment (Imai 2011).

use nalgebra::{DMatrix, DVector};

use super::RegressionProblem;
use super::absorb::Levels;
use super::solution::{Geometry, Solution};
use crate::error::{Error, Result};
use crate::matrix::{
    Column, add_multiple, collinear_columns, dot, gram, inverse_root, linear_combination,
    quadratic_forms, scale_rows, times,
};
use crate::variance::design::Domain;

struct LeastSquares {
    /// Both within any absorbed levels.
    columns: Vec<Column>,
    answers: Vec<f64>,
    root: DMatrix<f64>,
    coefficients: Vec<f64>,
}

impl LeastSquares {
    fn new(problem: &RegressionProblem, levels: Option<&Levels>, weights: &[f64]) -> Result<Self> {
        let sensitive = scale_rows(&problem.sensitive.columns, &problem.treated);
        let mut columns: Vec<Column> =
            problem.neutral.columns.iter().cloned().chain(sensitive).collect();
        let lengths: Vec<f64> = columns.iter().map(|column| dot(column, column)).collect();
        let mut answers = problem.answers.clone();
        if let Some(levels) = levels {
            let shares = levels.shares(weights);
            columns.iter_mut().for_each(|column| levels.centre(Column::make_mut(column), &shares));
            levels.centre(&mut answers, &shares);
        }
        let gram = gram(&columns, weights);
        if let Some(&term) = collinear_columns(&gram, &lengths).first() {
            let place =
                if levels.is_some() { "within the absorbed levels" } else { "with these weights" };
            let how = "constant, or collinear with others".into();
            return Err(Error::Collinear { place, term: problem.name(term), how });
        }
        let (root, weighted) =
            (inverse_root(&gram).ok_or(Error::NotConverged)?, times(&answers, weights));
        let moments =
            DVector::from_iterator(columns.len(), columns.iter().map(|x| dot(x, &weighted)));
        let coefficients = (&root * root.tr_mul(&moments)).as_slice().to_vec();
        Ok(Self { columns, answers, root, coefficients })
    }
}

pub fn solve(problem: &RegressionProblem, domain: Option<&Domain>) -> Result<Solution> {
    let (levels, weights, rows) = (problem.levels(), problem.weights(), problem.answers.len());
    let LeastSquares { columns, answers, root, coefficients } =
        LeastSquares::new(problem, levels.as_ref(), &weights)?;
    let mut residuals = answers;
    add_multiple(&mut residuals, -1.0, &linear_combination(&columns, &coefficients, 0..rows));
    if dot(&residuals, &residuals) <= 1e-20 * rows as f64 {
        residuals.fill(0.0);
    }
    let leverage = times(&quadratic_forms(&columns, &root, rows), &weights);
    let meat = match domain {
        Some(domain) => {
            let weighted = times(&residuals, &weights);
            domain.covariance(columns.iter().map(|column| times(column, &weighted)))
        }
        None => {
            // HC2. The only row of a level is fitted exactly, and has no say in the coefficients.
            let absorbed =
                levels.as_ref().map_or(vec![0.0; rows], |levels| levels.shares(&weights));
            let mut squares = times(&residuals, &residuals);
            for row in (0..rows).filter(|&row| absorbed[row] < 1.0) {
                let free = 1.0 - absorbed[row] - leverage[row];
                if free < 1e-9 {
                    let own = DVector::from_iterator(columns.len(), columns.iter().map(|x| x[row]));
                    let term = (&root * root.tr_mul(&own)).iamax();
                    return Err(Error::RestsOnOneRespondent(problem.name(term)));
                }
                squares[row] /= free;
            }
            gram(&columns, &squares)
        }
    };
    let bread = &root * root.transpose();
    let fitted = columns.len() + levels.map_or(0, |levels| levels.count());
    Ok(Solution {
        coefficients,
        covariance: &bread * meat * &bread,
        geometry: Some(Geometry { slopes: columns, residuals, root, leverage }),
        df: rows as f64 - fitted as f64,
        loglik: None,
        frequencies: None,
    })
}

pub fn refit(problem: &RegressionProblem, weights: &[f64]) -> Result<Vec<f64>> {
    Ok(LeastSquares::new(problem, problem.levels().as_ref(), weights)?.coefficients)
}
