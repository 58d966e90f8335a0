//! The small-sample correction of the variance and the degrees of freedom, for an estimate that
//! depends on few respondents or on few clusters.
//!
//! The estimate is a linear combination of the coefficients. Its working model is the linear
//! approximation to the fitted model, with independent errors and a variance for each group of each
//! population.

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};

use super::problem::RegressionProblem;
use super::solution::Linearisation;
use crate::error::{Error, Result};
use crate::matrix::{
    collinear_columns, dot, gram, inverse_root, linear_combination, quadratic_forms, select_rows,
    times,
};
use crate::variance::design::{Domain, FittedParameter, WorkingModel, degrees_of_freedom};

/// If no row or cluster has this much leverage, nothing is corrected. Every estimate then has at
/// least `MIN_DF_WITHOUT_LEVERAGE` degrees of freedom.
const NEGLIGIBLE_LEVERAGE: f64 = 0.002;
pub const MIN_DF_WITHOUT_LEVERAGE: f64 = 0.5 / NEGLIGIBLE_LEVERAGE;
/// If an estimate's clusters have less leverage than this on average, the leverages of the single
/// rows are enough to approximate the downward bias of its variance.
const SLIGHT_LEVERAGE: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Correction {
    /// The factor on the estimated variance.
    pub inflation: f64,
    pub df: f64,
    /// The variance in the working model, which is less noisy than the estimated one.
    pub working_variance: f64,
}

/// Computes the correction of any estimate of one fit.
pub struct Corrector {
    fit: Linearisation,
    weights: Vec<f64>,
    /// The variance of each row's error in the working model.
    error_variances: Vec<f64>,
    levels: Option<AbsorbedLevels>,
    design: Option<DesignGeometry>,
}

struct AbsorbedLevels {
    rows: Vec<Vec<usize>>,
    /// Each row's share of its level's weight.
    shares: Vec<f64>,
}

/// What the correction needs under a sampling design.
struct DesignGeometry {
    domain: Domain,
    /// The covariance of the estimating equations in the working model, and a root of its inverse.
    meat: DMatrix<f64>,
    meat_inverse_root: DMatrix<f64>,
    /// For each row, a bound on its cluster's leverage and on its cluster's share of the variance
    /// of any estimate. It is one for replicate weights.
    cluster_influence: Vec<f64>,
    /// These parameters take two passes over the rows for each coefficient, so they are computed
    /// only if they are needed.
    parameters: OnceLock<Vec<StandardParameter>>,
}

/// One of the uncorrelated parameters with a variance of one, into which the coefficients are
/// transformed. Each vector has a value for each row.
struct StandardParameter {
    /// How the row's fitted value changes with the parameter.
    fit_slopes: Vec<f64>,
    /// How the parameter's estimate changes with the row's weighted error.
    error_slopes: Vec<f64>,
}

impl Corrector {
    /// Returns `None` if there is nothing to correct. The `domain` is the whole sample's.
    pub fn new(
        problem: &RegressionProblem,
        fit: Linearisation,
        domain: Option<Domain>,
    ) -> Result<Option<Self>> {
        if domain.is_none() && fit.leverage.iter().all(|&leverage| leverage < NEGLIGIBLE_LEVERAGE) {
            return Ok(None);
        }
        let weights = problem.weights();
        let levels = problem.fixed_effects().map(|fixed_effects| AbsorbedLevels {
            rows: fixed_effects.rows_by_level(),
            shares: fixed_effects.shares(&weights),
        });
        let mut corrector =
            Self { fit, weights, error_variances: Vec::new(), levels, design: None };
        corrector.error_variances = corrector.estimate_error_variances(problem);
        let Some(domain) = domain else { return Ok(Some(corrector)) };

        let design = corrector.design_geometry(problem, domain)?;
        let is_needed = corrector.levels.is_some()
            || design.domain.design.has_blocks()
            || design.cluster_influence.iter().any(|&influence| influence >= NEGLIGIBLE_LEVERAGE);
        corrector.design = Some(design);
        Ok(is_needed.then_some(corrector))
    }

    /// The correction of Σ gradient × coefficient.
    pub fn correction(&self, gradient: &[f64]) -> Correction {
        // A row's influence is the change in the estimate for each unit of the row's error.
        let direction = self.fit.solve(&DVector::from_column_slice(gradient));
        let influence = times(&self.combine_columns(direction.as_slice()), &self.weights);
        let variances = times(&times(&influence, &influence), &self.error_variances);
        match &self.design {
            Some(design) => self.under_design(design, &influence, &variances),
            None => self.in_simple_sample(&variances),
        }
    }

    /// The HC2 variance needs no inflation. Its degrees of freedom are Satterthwaite's, which are
    /// exact for group means and tend to be too few otherwise. `variances` has each row's
    /// contribution to the variance of the estimate.
    fn in_simple_sample(&self, variances: &[f64]) -> Correction {
        let total: f64 = variances.iter().sum();
        let term =
            |(row, part): (usize, &f64)| part * part / self.one_minus_leverage(row).max(1e-9);
        let df = total * total / variances.iter().enumerate().map(term).sum::<f64>();
        Correction { inflation: 1.0, df: df.max(1.0), working_variance: total }
    }

    fn under_design(
        &self,
        design: &DesignGeometry,
        influence: &[f64],
        variances: &[f64],
    ) -> Correction {
        let total: f64 = variances.iter().sum();
        let mut trace_loss = self.trace_loss_to_levels(&design.domain, influence);
        let mut parameters = &[][..];
        if dot(variances, &design.cluster_influence) < SLIGHT_LEVERAGE * total {
            trace_loss += dot(variances, &self.fit.leverage);
        } else {
            parameters = design.parameters.get_or_init(|| self.standard_parameters(design));
        }
        // This is the covariance of each row's part of the estimate with its weighted error.
        let with_error = times(&times(influence, &self.error_variances), &self.weights);
        let parameters = parameters.iter().map(|parameter| FittedParameter {
            slopes: times(influence, &parameter.fit_slopes),
            covariances: times(&with_error, &parameter.error_slopes),
            variance: 1.0,
        });
        let model = WorkingModel::new(&design.domain, variances, parameters, trace_loss);
        Correction {
            // If the design gives no variance estimate, the variance is set to zero and there is no
            // test.
            inflation: model.inflation().unwrap_or(0.0),
            df: degrees_of_freedom(&design.domain, &model),
            working_variance: model.variance,
        }
    }

    /// Σ coefficient × column of the Jacobian, in every row.
    fn combine_columns(&self, coefficients: &[f64]) -> Vec<f64> {
        linear_combination(&self.fit.jacobian, coefficients, 0..self.weights.len())
    }

    /// One minus a row's leverage, which includes the leverage from any fixed effect.
    fn one_minus_leverage(&self, row: usize) -> f64 {
        1.0 - self.fit.leverage[row] - self.levels.as_ref().map_or(0.0, |levels| levels.shares[row])
    }

    /// The residual variance of each row's group in its population. Each variance is shrunk
    /// slightly towards the overall variance, so that none is zero.
    fn estimate_error_variances(&self, problem: &RegressionProblem) -> Vec<f64> {
        const PRIOR_DF: f64 = 0.01;
        let group_of = |row: usize| 2 * problem.population[row] + problem.treated[row] as usize;
        let groups = 2 * problem.populations();
        let (mut squares, mut df) = (vec![0.0; groups], vec![0.0; groups]);
        for (row, residual) in self.fit.residuals.iter().enumerate() {
            squares[group_of(row)] += residual * residual;
            df[group_of(row)] += self.one_minus_leverage(row);
        }
        let overall = (squares.iter().sum::<f64>() / problem.rows() as f64).max(1e-30);
        let variance =
            |group: usize| (squares[group] + PRIOR_DF * overall) / (df[group] + PRIOR_DF);
        let variances: Vec<f64> = (0..groups).map(variance).collect();
        (0..problem.rows()).map(|row| variances[group_of(row)]).collect()
    }

    fn design_geometry(
        &self,
        problem: &RegressionProblem,
        domain: Domain,
    ) -> Result<DesignGeometry> {
        let (jacobian, rows) = (&self.fit.jacobian, problem.rows());
        let weighted_variances = times(&times(&self.weights, &self.weights), &self.error_variances);
        let meat = gram(jacobian, &weighted_variances);
        let meat_inverse_root = inverse_root(&meat).ok_or(Error::NotConverged)?;
        let mut cluster_influence = vec![1.0; rows];
        if let Some(cluster_of) = domain.design.clusters() {
            let leverage = sum_by_cluster(cluster_of, &self.fit.leverage);
            self.require_several_clusters(problem, cluster_of, &leverage)?;
            let forms = quadratic_forms(jacobian, &meat_inverse_root, rows);
            let variance_share = sum_by_cluster(cluster_of, &times(&forms, &weighted_variances));
            let bound = |&cluster: &usize| leverage[cluster].max(variance_share[cluster]);
            cluster_influence = cluster_of.iter().map(bound).collect();
        }
        Ok(DesignGeometry {
            domain,
            meat,
            meat_inverse_root,
            cluster_influence,
            parameters: OnceLock::new(),
        })
    }

    /// Checks that every term can be estimated without any one cluster. Only a cluster with a
    /// `leverage` of one or more can prevent that.
    fn require_several_clusters(
        &self,
        problem: &RegressionProblem,
        cluster_of: &[usize],
        leverage: &[f64],
    ) -> Result<()> {
        let (jacobian, mut whole_gram) = (&self.fit.jacobian, None);
        for cluster in (0..leverage.len()).filter(|&cluster| leverage[cluster] > 1.0 - 1e-6) {
            let rows: Vec<usize> =
                (0..problem.rows()).filter(|&row| cluster_of[row] == cluster).collect();
            let columns: Vec<_> =
                jacobian.iter().map(|column| select_rows(column, &rows)).collect();
            let whole = &*whole_gram.get_or_insert_with(|| gram(jacobian, &self.weights));
            let others = whole - gram(&columns, &select_rows(&self.weights, &rows));
            if let Some(&term) = collinear_columns(&others, whole.diagonal().as_slice()).first() {
                return Err(Error::RestsOnOneCluster(problem.term_name(term)));
            }
        }
        Ok(())
    }

    fn standard_parameters(&self, design: &DesignGeometry) -> Vec<StandardParameter> {
        let root = &self.fit.inverse_root;
        let coefficient_slopes = root * root.tr_mul(&(&design.meat * &design.meat_inverse_root));
        let parameter = |j: usize| StandardParameter {
            fit_slopes: self.combine_columns(coefficient_slopes.column(j).as_slice()),
            error_slopes: self.combine_columns(design.meat_inverse_root.column(j).as_slice()),
        };
        (0..self.fit.jacobian.len()).map(parameter).collect()
    }

    /// How much the fixed effects lower the variance. Each level's mean is a fitted parameter.
    fn trace_loss_to_levels(&self, domain: &Domain, influence: &[f64]) -> f64 {
        let Some(AbsorbedLevels { rows: levels, shares }) = &self.levels else { return 0.0 };
        let variances = &self.error_variances;
        let loss = |rows: &Vec<usize>| {
            let level_mean = FittedParameter {
                slopes: select_rows(influence, rows),
                covariances: rows
                    .iter()
                    .map(|&i| influence[i] * shares[i] * variances[i])
                    .collect(),
                variance: rows.iter().map(|&i| shares[i] * shares[i] * variances[i]).sum(),
            };
            level_mean.trace_loss(&domain.design, rows)
        };
        levels.iter().map(loss).sum()
    }
}

fn sum_by_cluster(cluster_of: &[usize], values: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; cluster_of.iter().max().map_or(0, |last| last + 1)];
    cluster_of.iter().zip(values).for_each(|(&cluster, value)| sums[cluster] += value);
    sums
}
