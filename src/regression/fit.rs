//! A fitted regression, and the error of anything that is derived from its coefficients.
//!
//! The coefficients are held on the standardised scale. Every estimate is a function of them, and
//! its *gradient* in them gives its variance and its correction.

use std::sync::{Arc, OnceLock};

use nalgebra::{DMatrix, DVector};

use super::correction::{Correction, Corrector, MIN_DF_WITHOUT_LEVERAGE};
use super::fitted_frequencies::FittedFrequencies;
use super::links::inverse_logits;
use super::model_matrix::Standardisation;
use super::problem::{RegressionModel, RegressionProblem};
use super::solution::{Influence, Solution};
use super::{linear, logistic, maximum_likelihood};
use crate::error::{Error, Result, require};
use crate::interrupt::Poll;
use crate::matrix::{Column, add_multiple, dot, linear_combination, tiles, times};
use crate::variance::design::{Domain, ReplicateWeights, SamplingDesign};

/// If a replicate moves a standardised coefficient of a nonlinear model this far, the replicate has
/// no finite estimate.
const MAX_REPLICATE_CHANGE: f64 = 15.0;

pub struct RegressionFit {
    model: RegressionModel,
    neutral: Standardisation,
    sensitive: Standardisation,
    coefficients: Vec<f64>,
    weights: Vec<f64>,
    /// The covariance that the tests use, before each estimate's correction.
    test_covariance: DMatrix<f64>,
    /// The covariance of the reported standard errors. It is `None` for a design with blocks, which
    /// reports the corrected errors.
    reported_covariance: Option<DMatrix<f64>>,
    corrector: Option<Corrector>,
    influence: Option<Influence>,
    /// The degrees of freedom of every estimate, if there is no corrector.
    df: f64,
    /// The correction of each sensitive coefficient.
    sensitive_corrections: Vec<Correction>,
    /// If there is a corrector, there is an entry for each population.
    population_centres: Vec<PopulationCentre>,
    /// The neutral terms that the fixed effects absorbed.
    pub absorbed_terms: Vec<usize>,
    /// The number of sets of replicate weights under which the model has no estimate.
    pub lost_replicates: usize,
    pub dispersion: Vec<f64>,
    pub loglik: Option<f64>,
    /// The control group's frequencies, and the treatment group's.
    pub frequencies: Option<[FittedFrequencies; 2]>,
}

/// The mean standardised sensitive terms of a population's treated respondents, and the correction
/// of the prediction there.
struct PopulationCentre {
    terms: Vec<f64>,
    correction: OnceLock<Correction>,
}

pub struct RegressionEstimate {
    pub value: f64,
    /// The square of the standard error to report.
    pub variance: f64,
    /// The corrected variance, which the test and the interval use.
    pub test_variance: f64,
    pub df: f64,
}

/// A weighted mean of fitted prevalences, and its gradient in the standardised coefficients.
pub struct MeanPrevalence {
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// Each vector has a value for each row.
pub struct Predictions {
    /// The linear predictor of the prevalence.
    pub predictor: Vec<f64>,
    pub prevalence: Vec<f64>,
    /// The reported standard error of the prevalence.
    pub standard_error: Vec<f64>,
    /// The corrected standard error of the predictor, which the interval uses.
    pub predictor_error: Vec<f64>,
    pub df: Vec<f64>,
}

impl RegressionFit {
    pub fn new(mut problem: RegressionProblem, model: RegressionModel, poll: Poll) -> Result<Self> {
        problem.check()?;
        let mut absorbed_terms = Vec::new();
        if let Some(fixed_effects) = problem.fixed_effects() {
            require(model == RegressionModel::Linear, "model")?;
            absorbed_terms = fixed_effects.absorbed_terms(&problem.neutral);
            problem.neutral = Arc::new(problem.neutral.without(&absorbed_terms));
        }

        let all_rows = |design| Domain::new(design, (0..problem.rows()).collect());
        let domain = problem.design.clone().map(all_rows);
        let solution = match model {
            RegressionModel::Linear => linear::solve(&problem, domain.as_ref())?,
            RegressionModel::Logistic => logistic::solve(&problem, domain.as_ref(), poll)?,
            RegressionModel::Likelihood => {
                maximum_likelihood::solve(&problem, domain.as_ref(), poll)?
            }
        };
        let Solution {
            mut coefficients,
            covariance,
            linearisation,
            influence,
            df,
            loglik,
            frequencies,
        } = solution;

        let corrector = match linearisation {
            Some(linearisation) => Corrector::new(&problem, linearisation, domain)?,
            None => None,
        };
        let (reported_covariance, lost_replicates) = match &problem.design {
            Some(design) if design.has_blocks() => (None, 0),
            Some(design) if design.clusters().is_none() => {
                let (covariance, lost) =
                    refit_replicates(&problem, design, model, &coefficients, poll)?;
                (Some(covariance), lost)
            }
            _ => (Some(covariance.clone()), 0),
        };
        let df = match (&problem.design, &corrector) {
            // If no cluster has much leverage, there are many degrees of freedom. This holds even
            // if every stratum has a single cluster, where R's count would be zero.
            (Some(design), None) => (design.df() as f64).max(MIN_DF_WITHOUT_LEVERAGE),
            _ => df,
        };

        let mut fit = Self {
            model,
            neutral: problem.neutral.standardisation.clone(),
            sensitive: problem.sensitive.standardisation.clone(),
            dispersion: coefficients.split_off(problem.width()),
            coefficients,
            weights: problem.weights(),
            test_covariance: covariance,
            reported_covariance,
            population_centres: if corrector.is_some() {
                population_centres(&problem)
            } else {
                Vec::new()
            },
            corrector,
            influence,
            df,
            sensitive_corrections: Vec::new(),
            absorbed_terms,
            lost_replicates,
            loglik,
            frequencies,
        };
        for term in 0..fit.sensitive.len() {
            poll()?;
            fit.sensitive_corrections.push(fit.correction(&fit.sensitive_gradient(term)));
        }
        Ok(fit)
    }

    /// The coefficients of the neutral terms that were not absorbed, on their original scales.
    pub fn neutral_coefficients(&self, poll: Poll) -> Result<Vec<RegressionEstimate>> {
        let coefficient = |term: usize| {
            poll()?;
            let gradient = self.neutral_gradient(term);
            Ok(self.estimate(
                dot(&gradient, &self.coefficients),
                &gradient,
                self.correction(&gradient),
            ))
        };
        (0..self.neutral.len()).map(coefficient).collect()
    }

    /// The coefficients of the sensitive terms, on their original scales.
    pub fn sensitive_coefficients(&self) -> Vec<RegressionEstimate> {
        let coefficient = |(term, &correction): (usize, &Correction)| {
            let gradient = self.sensitive_gradient(term);
            self.estimate(dot(&gradient, &self.coefficients), &gradient, correction)
        };
        self.sensitive_corrections.iter().enumerate().map(coefficient).collect()
    }

    /// The covariance of the coefficients on their original scales, with the sensitive ones first.
    /// With `for_tests` it is the covariance that the tests use before their correction. Otherwise
    /// it is the covariance behind the reported standard errors.
    pub fn covariance(&self, for_tests: bool) -> DMatrix<f64> {
        let width = self.coefficients.len();
        let gradients = (0..width).flat_map(|index| self.gradient(index));
        let gradients = DMatrix::from_iterator(width, width, gradients);
        let covariance = match &self.reported_covariance {
            Some(reported) if !for_tests => reported,
            _ => &self.test_covariance,
        };
        gradients.tr_mul(&covariance.tr_mul(&gradients))
    }

    /// A linear combination of the coefficients, which are in the order of [`Self::covariance`].
    pub fn combination(&self, multiples: &[f64]) -> Result<RegressionEstimate> {
        require(multiples.len() == self.coefficients.len(), "combination")?;
        let mut gradient = vec![0.0; multiples.len()];
        for (index, &multiple) in multiples.iter().enumerate().filter(|&(_, &m)| m != 0.0) {
            add_multiple(&mut gradient, multiple, &self.gradient(index));
        }
        self.derived(dot(&gradient, &self.coefficients), &gradient)
    }

    /// The gradient of a coefficient, where the sensitive ones are counted first.
    fn gradient(&self, index: usize) -> Vec<f64> {
        match index.checked_sub(self.sensitive.len()) {
            None => self.sensitive_gradient(index),
            Some(term) => self.neutral_gradient(term),
        }
    }

    /// Turns linear predictors into prevalences.
    pub fn inverse_link(&self, predictors: Vec<f64>) -> Vec<f64> {
        if self.model == RegressionModel::Linear { predictors } else { inverse_logits(predictors) }
    }

    /// The slope of a prevalence in its linear predictor.
    fn link_slope(&self, prevalence: f64) -> f64 {
        if self.model == RegressionModel::Linear { 1.0 } else { prevalence * (1.0 - prevalence) }
    }

    /// The mean prevalence of rows with these `terms`. If no `weights` are given, the sample's
    /// weights are used.
    pub fn mean_prevalence(
        &self,
        terms: &[&[f64]],
        weights: Option<&[f64]>,
    ) -> Result<MeanPrevalence> {
        let weights = weights.unwrap_or(&self.weights);
        let (columns, total_weight) =
            (self.standardise(terms, weights.len())?, weights.iter().sum::<f64>());
        let prevalence = self.inverse_link(self.predictors(&columns, weights.len()));
        let slopes: Vec<f64> =
            prevalence.iter().zip(weights).map(|(&p, w)| w * self.link_slope(p)).collect();
        let mut gradient = vec![0.0; self.coefficients.len() - columns.len()];
        gradient.extend(columns.iter().map(|column| dot(column, &slopes) / total_weight));
        Ok(MeanPrevalence { value: dot(&prevalence, weights) / total_weight, gradient })
    }

    /// The error of a function of the coefficients that has this `value` and this `gradient`.
    pub fn derived(&self, value: f64, gradient: &[f64]) -> Result<RegressionEstimate> {
        require(gradient.len() == self.coefficients.len(), "gradient")?;
        Ok(self.estimate(value, gradient, self.correction(gradient)))
    }

    /// Each row's influence on a function of the coefficients that has this `gradient`. It is
    /// available only if the problem set `keeps_influence`.
    pub fn influence(&self, gradient: &[f64]) -> Result<Vec<f64>> {
        require(gradient.len() == self.coefficients.len() && self.influence.is_some(), "gradient")?;
        Ok(self.influence.as_ref().map_or_default(|influence| influence.on(gradient)))
    }

    /// The prevalence of new rows, from their sensitive `terms` and their populations.
    pub fn predict(&self, terms: &[&[f64]], population: &[usize]) -> Result<Predictions> {
        require(self.sensitive.len() > 0, "terms")?;
        let rows = population.len();
        let columns = self.standardise(terms, rows)?;
        let mut test_variance = self.predictor_variances(&columns, &self.test_covariance, rows);
        let mut df = vec![self.df; rows];
        if self.corrector.is_some() {
            require(population.iter().all(|&p| p < self.population_centres.len()), "population")?;
            for row in 0..rows {
                let correction = self.blended_correction(&columns, row, population[row]);
                test_variance[row] *= correction.inflation;
                df[row] = correction.df;
            }
        }
        let variance = match &self.reported_covariance {
            Some(covariance) => self.predictor_variances(&columns, covariance, rows),
            None => test_variance.clone(),
        };
        let predictor = self.predictors(&columns, rows);
        let prevalence = self.inverse_link(predictor.clone());
        let root = |variance: &f64| variance.max(0.0).sqrt();
        let errors = variance.iter().zip(&prevalence).map(|(v, &p)| root(v) * self.link_slope(p));
        let predictor_error = test_variance.iter().map(root).collect();
        Ok(Predictions {
            standard_error: errors.collect(),
            predictor,
            prevalence,
            predictor_error,
            df,
        })
    }

    /// The correction of one row's prediction.
    ///
    /// The exact correction would take a pass over the sample for each row. This approximation
    /// averages the correction at the centre of the row's population with the corrections of the
    /// terms in which the row differs from that centre. Each is weighted by its share of the
    /// working variance.
    fn blended_correction(&self, columns: &[Column], row: usize, population: usize) -> Correction {
        let PopulationCentre { terms: centre, correction } = &self.population_centres[population];
        let at_centre =
            correction.get_or_init(|| self.correction(&self.with_neutral_zeros(centre)));
        let distance = |j: usize| (columns[j][row] - centre[j]) * self.sensitive.scales[j];
        let terms =
            self.sensitive_corrections.iter().enumerate().map(|(j, term)| (distance(j), term));
        let (mut total, mut uninflated, mut per_df) = (0.0, 0.0, 0.0);
        for (multiple, correction) in terms.chain([(1.0, at_centre)]) {
            let variance = multiple * multiple * correction.working_variance;
            total += variance;
            uninflated += variance / correction.inflation;
            per_df += variance / correction.df;
        }
        Correction { inflation: total / uninflated, df: total / per_df, working_variance: total }
    }

    /// x′Σx for each row x of the standardised sensitive `columns`.
    fn predictor_variances(
        &self,
        columns: &[Column],
        covariance: &DMatrix<f64>,
        rows: usize,
    ) -> Vec<f64> {
        let (first, mut variances) = (self.neutral.len(), vec![0.0; rows]);
        for tile in tiles(rows) {
            for (column, covariances) in columns.iter().zip(covariance.column_iter().skip(first)) {
                let sums =
                    linear_combination(columns, &covariances.as_slice()[first..], tile.clone());
                add_multiple(
                    &mut variances[tile.clone()],
                    1.0,
                    &times(&sums, &column[tile.clone()]),
                );
            }
        }
        variances
    }

    /// Standardises the terms of a prevalence. For a direct question, these are stored as the
    /// neutral terms.
    fn standardise(&self, terms: &[&[f64]], rows: usize) -> Result<Vec<Column>> {
        let standardisation =
            if self.sensitive.len() > 0 { &self.sensitive } else { &self.neutral };
        let are_complete = terms.iter().all(|column| column.len() == rows);
        require(terms.len() == standardisation.len() && are_complete, "terms")?;
        standardisation.apply(terms)
    }

    fn predictors(&self, columns: &[Column], rows: usize) -> Vec<f64> {
        let first = self.coefficients.len() - columns.len();
        linear_combination(columns, &self.coefficients[first..], 0..rows)
    }

    /// Extends a gradient in the sensitive coefficients to all the coefficients.
    fn with_neutral_zeros(&self, gradient: &[f64]) -> Vec<f64> {
        [&vec![0.0; self.neutral.len()], gradient].concat()
    }

    /// The gradient of one sensitive term's coefficient on its original scale.
    fn sensitive_gradient(&self, term: usize) -> Vec<f64> {
        self.with_neutral_zeros(&self.sensitive.coefficient_gradient(term))
    }

    /// The gradient of one neutral term's coefficient on its original scale.
    fn neutral_gradient(&self, term: usize) -> Vec<f64> {
        [self.neutral.coefficient_gradient(term), vec![0.0; self.sensitive.len()]].concat()
    }

    fn correction(&self, gradient: &[f64]) -> Correction {
        match &self.corrector {
            Some(corrector) => corrector.correction(gradient),
            None => Correction { inflation: 1.0, df: self.df, working_variance: 0.0 },
        }
    }

    /// An estimate with its variances, by the delta method.
    fn estimate(&self, value: f64, gradient: &[f64], correction: Correction) -> RegressionEstimate {
        let gradient = DVector::from_column_slice(gradient);
        let variance_under =
            |covariance: &DMatrix<f64>| covariance.tr_mul(&gradient).dot(&gradient);
        let test_variance = correction.inflation * variance_under(&self.test_covariance);
        let variance = self.reported_covariance.as_ref().map_or(test_variance, variance_under);
        RegressionEstimate { value, variance, test_variance, df: correction.df }
    }
}

fn population_centres(problem: &RegressionProblem) -> Vec<PopulationCentre> {
    let (columns, populations) = (&problem.sensitive.columns, problem.populations());
    let (mut sizes, mut sums) =
        (vec![0.0; populations], vec![vec![0.0; columns.len()]; populations]);
    for (row, (&population, &treated)) in
        problem.population.iter().zip(&problem.treated).enumerate()
    {
        sizes[population] += treated;
        for (sum, column) in sums[population].iter_mut().zip(columns) {
            *sum += treated * column[row];
        }
    }
    let centre = |(sums, size): (&Vec<f64>, f64)| PopulationCentre {
        terms: sums.iter().map(|sum| sum / size.max(1.0)).collect(),
        correction: OnceLock::new(),
    };
    sums.iter().zip(sizes).map(centre).collect()
}

/// The covariance from fitting the model anew with each set of replicate weights, and the number of
/// replicates that gave no estimate. `full` has the coefficients of the full sample.
fn refit_replicates(
    problem: &RegressionProblem,
    design: &SamplingDesign,
    model: RegressionModel,
    full: &[f64],
    poll: Poll,
) -> Result<(DMatrix<f64>, usize)> {
    let width = problem.width();
    let (mut covariance, mut lost) = (DMatrix::zeros(width, width), 0);
    for ReplicateWeights { scale, weights } in design.replicates() {
        poll()?;
        let refitted = match model {
            RegressionModel::Linear => linear::refit(problem, &weights),
            RegressionModel::Logistic => logistic::refit(problem, &weights, full, poll),
            RegressionModel::Likelihood => maximum_likelihood::refit(problem, &weights, full, poll),
        };
        match refitted.map(|refitted| DVector::from_fn(width, |j, _| refitted[j] - full[j])) {
            Ok(change)
                if model == RegressionModel::Linear || change.amax() < MAX_REPLICATE_CHANGE =>
            {
                covariance.ger(scale, &change, &change, 1.0)
            }
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            _ => lost += 1,
        }
    }
    Ok((covariance, lost))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::regression::{ModelMatrix, Prior};
    use crate::testing::assert_within;

    /// The prevalence of a regression on an intercept alone, with its variance and df. The treated
    /// answer 0, 1, 3, 2 and the control group 0, 1, 2.
    fn intercept_only(model: RegressionModel) -> Predictions {
        let intercept =
            Arc::new(ModelMatrix::new(vec!["1".into()], Some(0), &[&[1.0; 7]]).unwrap());
        let problem = RegressionProblem {
            answers: vec![0.0, 1.0, 3.0, 2.0, 0.0, 1.0, 2.0],
            treated: vec![1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0],
            neutral: intercept.clone(),
            sensitive: intercept,
            population: vec![0; 7],
            design: None,
            absorbed: None,
            list_lengths: None,
            prior: Prior::Flat,
            keeps_influence: false,
            answer_model: AnswerModel::unbounded(Family::Poisson),
            dispersion_by_population: false,
        };
        let fit = RegressionFit::new(problem, model, &mut || Ok(())).unwrap();
        fit.predict(&[&[1.0]], &[0]).unwrap()
    }

    #[test]
    fn the_linear_model_without_covariates_is_the_difference_in_means() {
        // The sums of squares are 5 and 2, and HC2 divides each by n(n − 1).
        let predictions = intercept_only(RegressionModel::Linear);
        assert_within(predictions.prevalence[0], 0.5, 1e-12);
        assert_within(predictions.standard_error[0].powi(2), 5.0 / 12.0 + 2.0 / 6.0, 1e-12);
    }

    #[test]
    fn the_logistic_model_without_covariates_is_the_difference_in_means() {
        // Its sandwich divides each sum of squares by n², and multiplies by 7/(7 − 2).
        let predictions = intercept_only(RegressionModel::Logistic);
        assert_within(predictions.prevalence[0], 0.5, 1e-8);
        assert_within(predictions.standard_error[0].powi(2), (5.0 / 16.0 + 2.0 / 9.0) * 1.4, 1e-8);
    }
}
