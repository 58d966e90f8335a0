//! How far a combination of coefficients rests on few respondents or few clusters.
//!
//! The working model is the nearest linear one, with a variance for each group of each population.

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};

use super::RegressionProblem;
use super::solution::Geometry;
use crate::error::{Error, Result};
use crate::matrix::{
    collinear_columns, dot, gram, inverse_root, linear_combination, quadratic_forms, times,
};
use crate::variance::design::{Domain, FittedParameter, WorkingModel, degrees_of_freedom};

/// If no unit has this much leverage, every estimate has hundreds of degrees of freedom.
const NEGLIGIBLE: f64 = 0.002;
pub const LEAST_DF_WITHOUT_LEVERAGE: f64 = 0.5 / NEGLIGIBLE;
/// If an estimate's clusters have less than this on average, each row's own leverage will do.
const SLIGHT: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Correction {
    /// What the variance must be multiplied by.
    pub inflation: f64,
    pub df: f64,
    /// The variance in the working model, which is steadier than the estimated one.
    pub working_variance: f64,
}

pub struct Corrector {
    geometry: Geometry,
    weights: Vec<f64>,
    variances: Vec<f64>,
    /// The rows of each absorbed level, and each row's share of its own.
    absorbed: Option<(Vec<Vec<usize>>, Vec<f64>)>,
    design: Option<Design>,
}

struct Design {
    domain: Domain,
    /// The covariance Q of the estimating equations, and a root of its inverse.
    meat: DMatrix<f64>,
    meat_root: DMatrix<f64>,
    /// For each row, a bound on its cluster's share in the variance of any estimate.
    reach: Vec<f64>,
    /// For uncorrelated parameters of variance one: how each row's fit moves with each, and how
    /// each moves with a row's weighted error.
    parameters: OnceLock<Vec<[Vec<f64>; 2]>>,
}

impl Corrector {
    /// `None` if there is nothing to correct.
    pub fn new(
        problem: &RegressionProblem,
        geometry: Geometry,
        domain: Option<Domain>,
    ) -> Result<Option<Self>> {
        let weights = problem.weights();
        if domain.is_none() && geometry.leverage.iter().all(|&leverage| leverage < NEGLIGIBLE) {
            return Ok(None);
        }
        let absorbed = problem.levels().map(|levels| (levels.members(), levels.shares(&weights)));
        let mut corrector =
            Self { geometry, weights, variances: Vec::new(), absorbed, design: None };
        corrector.variances = corrector.working_variances(problem);
        let Some(domain) = domain else { return Ok(Some(corrector)) };

        let Geometry { slopes, leverage, .. } = &corrector.geometry;
        let spread = times(&times(&corrector.weights, &corrector.weights), &corrector.variances);
        let meat = gram(slopes, &spread);
        let meat_root = inverse_root(&meat).ok_or(Error::NotConverged)?;
        let mut reach = vec![1.0; spread.len()];
        if let Some(cluster) = domain.design.clusters() {
            let by_cluster = |values: &[f64]| {
                let mut sums = vec![0.0; cluster.iter().max().map_or(0, |last| last + 1)];
                cluster.iter().zip(values).for_each(|(&own, value)| sums[own] += value);
                sums
            };
            let leverage = by_cluster(leverage);
            corrector.require_several_clusters(problem, cluster, &leverage)?;
            let share =
                by_cluster(&times(&quadratic_forms(slopes, &meat_root, spread.len()), &spread));
            reach = cluster.iter().map(|&own| leverage[own].max(share[own])).collect();
        }
        let local = corrector.absorbed.is_some() || domain.design.has_blocks();
        let needed = local || reach.iter().any(|&reach| reach >= NEGLIGIBLE);
        corrector.design =
            Some(Design { domain, meat, meat_root, reach, parameters: OnceLock::new() });
        Ok(needed.then_some(corrector))
    }

    /// The share of a row's error that its residual keeps.
    fn free(&self, row: usize) -> f64 {
        1.0 - self.geometry.leverage[row]
            - self.absorbed.as_ref().map_or(0.0, |absorbed| absorbed.1[row])
    }

    /// Each group's own in each population, with a little of the overall one so that none is zero.
    fn working_variances(&self, problem: &RegressionProblem) -> Vec<f64> {
        let kind = |row: usize| 2 * problem.population[row] + problem.treated[row] as usize;
        let mut sums = vec![(0.0, 0.0); 2 * problem.populations()];
        for (row, residual) in self.geometry.residuals.iter().enumerate() {
            sums[kind(row)].0 += residual * residual;
            sums[kind(row)].1 += self.free(row);
        }
        let overall =
            (sums.iter().map(|sum| sum.0).sum::<f64>() / self.weights.len() as f64).max(1e-30);
        let variances: Vec<f64> =
            sums.iter().map(|(squares, free)| (squares + 0.01 * overall) / (free + 0.01)).collect();
        (0..self.weights.len()).map(|row| variances[kind(row)]).collect()
    }

    /// Every term must be estimable without any one cluster. Only a leverage of one can prevent it.
    fn require_several_clusters(
        &self,
        problem: &RegressionProblem,
        cluster: &[usize],
        leverage: &[f64],
    ) -> Result<()> {
        let (slopes, mut whole) = (&self.geometry.slopes, None);
        for heavy in (0..leverage.len()).filter(|&heavy| leverage[heavy] > 1.0 - 1e-6) {
            let rows: Vec<usize> =
                (0..cluster.len()).filter(|&row| cluster[row] == heavy).collect();
            let take = |values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
            let whole = whole.get_or_insert_with(|| gram(slopes, &self.weights));
            let rest = &*whole
                - gram(
                    &slopes.iter().map(|column| take(column)).collect::<Vec<_>>(),
                    &take(&self.weights),
                );
            if let Some(&term) = collinear_columns(&rest, whole.diagonal().as_slice()).first() {
                return Err(Error::RestsOnOneCluster(problem.name(term)));
            }
        }
        Ok(())
    }

    /// For Σ gradient × coefficient.
    pub fn correction(&self, gradient: &[f64]) -> Correction {
        let Geometry { slopes, root, .. } = &self.geometry;
        let direction = root * root.tr_mul(&DVector::from_column_slice(gradient));
        let influence = times(
            &linear_combination(slopes, direction.as_slice(), 0..self.weights.len()),
            &self.weights,
        );
        let variances = times(&times(&influence, &influence), &self.variances);
        match &self.design {
            Some(design) => self.under_design(design, &influence, &variances),
            None => {
                // Satterthwaite's, for HC2. It is exact for groups' means, and errs low otherwise.
                let spread = |(row, part): (usize, &f64)| part * part / self.free(row).max(1e-9);
                let total: f64 = variances.iter().sum();
                let df = total * total / variances.iter().enumerate().map(spread).sum::<f64>();
                Correction { inflation: 1.0, df: df.max(1.0), working_variance: total }
            }
        }
    }

    fn under_design(&self, design: &Design, influence: &[f64], variances: &[f64]) -> Correction {
        let slight = dot(variances, &design.reach) < SLIGHT * variances.iter().sum::<f64>();
        let mut loss = self.loss_to_levels(&design.domain, influence);
        let mut parameters = &[][..];
        if slight {
            loss += dot(variances, &self.geometry.leverage);
        } else {
            parameters = design.parameters.get_or_init(|| self.parameters(design));
        }
        let carried = times(&times(influence, &self.variances), &self.weights);
        let fitted = parameters.iter().map(|[fit, error]| FittedParameter {
            slopes: times(influence, fit),
            covariances: times(&carried, error),
            variance: 1.0,
        });
        let working = WorkingModel::new(&design.domain, variances, fitted, loss);
        let df = degrees_of_freedom(&design.domain, &working);
        // Without an inflation the variance is zero, and there is no test.
        Correction {
            inflation: working.inflation().unwrap_or(0.0),
            df,
            working_variance: working.variance,
        }
    }

    fn parameters(&self, design: &Design) -> Vec<[Vec<f64>; 2]> {
        let Geometry { slopes, root, .. } = &self.geometry;
        let moves = root * root.tr_mul(&(&design.meat * &design.meat_root));
        let column = |matrix: &DMatrix<f64>, j: usize| {
            linear_combination(slopes, matrix.column(j).as_slice(), 0..self.weights.len())
        };
        (0..slopes.len()).map(|j| [column(&moves, j), column(&design.meat_root, j)]).collect()
    }

    /// Each absorbed level's mean is a fitted parameter.
    fn loss_to_levels(&self, domain: &Domain, influence: &[f64]) -> f64 {
        let Some((levels, shares)) = &self.absorbed else { return 0.0 };
        let loss = |rows: &Vec<usize>| {
            let each = |value: &dyn Fn(usize) -> f64| {
                rows.iter().map(|&row| value(row)).collect::<Vec<_>>()
            };
            let fitted = FittedParameter {
                slopes: each(&|row| influence[row]),
                covariances: each(&|row| influence[row] * shares[row] * self.variances[row]),
                variance: rows
                    .iter()
                    .map(|&row| shares[row] * shares[row] * self.variances[row])
                    .sum(),
            };
            fitted.trace_loss(&domain.design, rows)
        };
        levels.iter().map(loss).sum()
    }
}
