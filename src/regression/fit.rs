//! A fitted regression, and the error of anything that is derived from its coefficients.

use std::sync::{Arc, OnceLock};

use nalgebra::{DMatrix, DVector};

use super::correction::{Correction, Corrector, LEAST_DF_WITHOUT_LEVERAGE};
use super::goodness::FittedFrequencies;
use super::solution::{Solution, prevalences};
use super::terms::Scale;
use super::{RegressionModel, RegressionProblem, likelihood, linear, logistic};
use crate::error::{Error, Result, require};
use crate::interrupt::Poll;
use crate::matrix::{add_multiple, dot, linear_combination, tiles, times};
use crate::variance::design::{Domain, SamplingDesign};

/// A replicate with a standardised coefficient that moves this far has no finite estimate.
const RUN_OFF: f64 = 15.0;

pub struct Fit {
    model: RegressionModel,
    neutral: Scale,
    sensitive: Scale,
    coefficients: Vec<f64>,
    /// That which the tests correct, and that of the reported standard errors. Within tiles the
    /// corrected ones are reported.
    linearised: DMatrix<f64>,
    reported: Option<DMatrix<f64>>,
    corrector: Option<Corrector>,
    /// That of every estimate, if there is no corrector.
    df: f64,
    /// The corrections of the sensitive terms' coefficients.
    of_terms: Vec<Correction>,
    /// Each population's mean sensitive terms, and the correction of its prediction there.
    anchors: Vec<(Vec<f64>, OnceLock<Correction>)>,
    weights: Vec<f64>,
    /// The neutral terms that the absorbed levels took.
    pub absorbed_terms: Vec<usize>,
    pub lost_replicates: usize,
    pub dispersion: Vec<f64>,
    pub loglik: Option<f64>,
    pub frequencies: Option<[FittedFrequencies; 2]>,
}

pub struct Inferred {
    pub value: f64,
    /// The square of the standard error to report, and the variance that the test uses.
    pub variance: f64,
    pub test_variance: f64,
    pub df: f64,
}

/// For each row, on the scale of the predictor.
#[derive(Default)]
pub struct Predictions {
    pub predictor: Vec<f64>,
    pub variance: Vec<f64>,
    pub test_variance: Vec<f64>,
    pub df: Vec<f64>,
}

impl Fit {
    pub fn new(mut problem: RegressionProblem, model: RegressionModel, poll: Poll) -> Result<Self> {
        problem.check()?;
        let rows = problem.answers.len();
        let mut absorbed_terms = Vec::new();
        if let Some(levels) = problem.levels() {
            require(model == RegressionModel::Linear, "model")?;
            absorbed_terms = levels.explained(&problem.neutral, rows);
            problem.neutral = Arc::new(problem.neutral.without(&absorbed_terms));
        }
        let domain =
            problem.sampling.clone().map(|sampling| Domain::new(sampling, (0..rows).collect()));
        let Solution { mut coefficients, covariance, geometry, df, loglik, frequencies } =
            match model {
                RegressionModel::Linear => linear::solve(&problem, domain.as_ref()),
                RegressionModel::Logistic => logistic::solve(&problem, domain.as_ref(), poll),
                RegressionModel::Likelihood => likelihood::solve(&problem, domain.as_ref(), poll),
            }?;
        let corrector = geometry
            .map(|geometry| Corrector::new(&problem, geometry, domain))
            .transpose()?
            .flatten();
        let (reported, lost_replicates) = match &problem.sampling {
            Some(sampling) if sampling.has_blocks() => (None, 0),
            Some(sampling) if sampling.clusters().is_none() => {
                let (replicated, lost) = replicated(&problem, model, &coefficients, poll)?;
                (Some(replicated), lost)
            }
            _ => (Some(covariance.clone()), 0),
        };
        // Without leverage there are plenty, even if no stratum has a second cluster to count.
        let design_df = |sampling: &Arc<SamplingDesign>| {
            (sampling.subset_df(&(0..rows).collect::<Vec<_>>()) as f64)
                .max(LEAST_DF_WITHOUT_LEVERAGE)
        };
        let mut fit = Self {
            model,
            neutral: problem.neutral.scale.clone(),
            sensitive: problem.sensitive.scale.clone(),
            dispersion: coefficients.split_off(covariance.nrows()),
            coefficients,
            linearised: covariance,
            reported,
            df: problem.sampling.as_ref().filter(|_| corrector.is_none()).map_or(df, design_df),
            anchors: if corrector.is_some() { anchors(&problem) } else { Vec::new() },
            corrector,
            of_terms: Vec::new(),
            weights: problem.weights(),
            absorbed_terms,
            lost_replicates,
            loglik,
            frequencies,
        };
        for term in 0..fit.sensitive.len() {
            poll()?;
            fit.of_terms.push(fit.correction(&fit.of_sensitive(&unit(&fit.sensitive, term))));
        }
        Ok(fit)
    }

    /// A gradient in the sensitive coefficients, as one in all.
    fn of_sensitive(&self, gradient: &[f64]) -> Vec<f64> {
        [&vec![0.0; self.neutral.len()], gradient].concat()
    }

    /// The gradient of one neutral term's coefficient.
    fn of_neutral(&self, term: usize) -> Vec<f64> {
        [unit(&self.neutral, term), vec![0.0; self.sensitive.len()]].concat()
    }

    fn correction(&self, gradient: &[f64]) -> Correction {
        let none = Correction { inflation: 1.0, df: self.df, working_variance: 0.0 };
        self.corrector.as_ref().map_or(none, |corrector| corrector.correction(gradient))
    }

    fn inferred(
        &self,
        value: f64,
        gradient: &[f64],
        Correction { inflation, df, .. }: Correction,
    ) -> Inferred {
        let gradient = DVector::from_column_slice(gradient);
        let variance = |covariance: &DMatrix<f64>| covariance.tr_mul(&gradient).dot(&gradient);
        let test_variance = inflation * variance(&self.linearised);
        Inferred {
            value,
            variance: self.reported.as_ref().map_or(test_variance, variance),
            test_variance,
            df,
        }
    }

    /// The coefficients of the neutral terms as they were written, but for those absorbed.
    pub fn neutral(&self, poll: Poll) -> Result<Vec<Inferred>> {
        let coefficient = |term: usize| {
            poll()?;
            let gradient = self.of_neutral(term);
            Ok(self.inferred(
                dot(&gradient, &self.coefficients),
                &gradient,
                self.correction(&gradient),
            ))
        };
        (0..self.neutral.len()).map(coefficient).collect()
    }

    pub fn sensitive(&self) -> Vec<Inferred> {
        let coefficient = |(term, &correction): (usize, &Correction)| {
            let gradient = self.of_sensitive(&unit(&self.sensitive, term));
            self.inferred(dot(&gradient, &self.coefficients), &gradient, correction)
        };
        self.of_terms.iter().enumerate().map(coefficient).collect()
    }

    /// The covariance of the coefficients as they were written, the sensitive ones first: that which
    /// the tests correct, or else that of the reported standard errors.
    pub fn covariance(&self, for_tests: bool) -> DMatrix<f64> {
        let sensitive =
            (0..self.sensitive.len()).map(|j| self.of_sensitive(&unit(&self.sensitive, j)));
        let neutral = (0..self.neutral.len()).map(|j| self.of_neutral(j));
        let gradients: Vec<f64> = sensitive.chain(neutral).flatten().collect();
        let width = self.linearised.nrows();
        let gradients = DMatrix::from_vec(width, width, gradients);
        let own = self.reported.as_ref().filter(|_| !for_tests).unwrap_or(&self.linearised);
        gradients.tr_mul(&own.tr_mul(&gradients))
    }

    /// From predictors to prevalences.
    pub fn link(&self, predictors: Vec<f64>) -> Vec<f64> {
        if self.model == RegressionModel::Linear { predictors } else { prevalences(predictors) }
    }

    /// The slope of a prevalence in its predictor.
    pub fn slope(&self, prevalence: f64) -> f64 {
        if self.model == RegressionModel::Linear { 1.0 } else { prevalence * (1.0 - prevalence) }
    }

    fn standardised(&self, terms: &[&[f64]], rows: usize) -> Result<Vec<crate::matrix::Column>> {
        require(
            terms.len() == self.sensitive.len() && terms.iter().all(|column| column.len() == rows),
            "terms",
        )?;
        self.sensitive.apply(terms)
    }

    /// The sample's mean prevalence under each of two sets of sensitive terms, and the first less
    /// the second.
    pub fn adjusted(&self, scenarios: [&[&[f64]]; 2]) -> Result<[Inferred; 3]> {
        let (rows, total) = (self.weights.len(), self.weights.iter().sum::<f64>());
        let mean = |terms: &[&[f64]]| {
            let columns = self.standardised(terms, rows)?;
            let prevalence = self.link(linear_combination(
                &columns,
                &self.coefficients[self.neutral.len()..],
                0..rows,
            ));
            let slopes: Vec<f64> =
                prevalence.iter().zip(&self.weights).map(|(&p, w)| w * self.slope(p)).collect();
            let gradient: Vec<f64> =
                columns.iter().map(|column| dot(column, &slopes) / total).collect();
            Result::Ok((dot(&prevalence, &self.weights) / total, self.of_sensitive(&gradient)))
        };
        let (first, second) = (mean(scenarios[0])?, mean(scenarios[1])?);
        let mut difference = (first.0 - second.0, first.1.clone());
        add_multiple(&mut difference.1, -1.0, &second.1);
        Ok([first, second, difference]
            .map(|(value, gradient)| self.inferred(value, &gradient, self.correction(&gradient))))
    }

    /// An exact correction for each row would cost a pass over the sample. So a row's is a blend of
    /// its population's and those of the terms in which it differs from that population's mean.
    pub fn predict(&self, terms: &[&[f64]], population: &[usize]) -> Result<Predictions> {
        let (rows, first) = (population.len(), self.neutral.len());
        let columns = self.standardised(terms, rows)?;
        let variances = |covariance: &DMatrix<f64>| {
            let mut sums = vec![0.0; rows];
            for block in tiles(rows) {
                for (j, column) in columns.iter().enumerate() {
                    let others = linear_combination(
                        &columns,
                        &covariance.column(first + j).as_slice()[first..],
                        block.clone(),
                    );
                    add_multiple(
                        &mut sums[block.clone()],
                        1.0,
                        &times(&others, &column[block.clone()]),
                    );
                }
            }
            sums
        };
        let (mut test_variance, mut df) = (variances(&self.linearised), vec![self.df; rows]);
        if self.corrector.is_some() {
            require(population.iter().all(|&own| own < self.anchors.len()), "population")?;
            for (row, &own) in population.iter().enumerate() {
                let (anchor, correction) = &self.anchors[own];
                let correction =
                    correction.get_or_init(|| self.correction(&self.of_sensitive(anchor)));
                let apart = |j: usize| (columns[j][row] - anchor[j]) * self.sensitive.spread[j];
                let parts = self.of_terms.iter().enumerate().map(|(j, term)| (apart(j), term));
                let [mut total, mut seen, mut inverse_df] = [0.0; 3];
                for (multiple, correction) in parts.chain([(1.0, correction)]) {
                    let variance = multiple * multiple * correction.working_variance;
                    total += variance;
                    seen += variance / correction.inflation;
                    inverse_df += variance / correction.df;
                }
                test_variance[row] *= total / seen;
                df[row] = total / inverse_df;
            }
        }
        Ok(Predictions {
            predictor: linear_combination(&columns, &self.coefficients[first..], 0..rows),
            variance: self.reported.as_ref().map_or_else(|| test_variance.clone(), variances),
            test_variance,
            df,
        })
    }
}

/// The gradient of one term's coefficient in the standardised ones.
fn unit(scale: &Scale, term: usize) -> Vec<f64> {
    scale.standardised(&(0..scale.len()).map(|j| f64::from(j == term)).collect::<Vec<_>>())
}

fn anchors(problem: &RegressionProblem) -> Vec<(Vec<f64>, OnceLock<Correction>)> {
    let columns = &problem.sensitive.columns;
    let mut sums = vec![(0.0, vec![0.0; columns.len()]); problem.populations()];
    for (row, &own) in problem.population.iter().enumerate() {
        sums[own].0 += problem.treated[row];
        sums[own]
            .1
            .iter_mut()
            .zip(columns)
            .for_each(|(sum, column)| *sum += problem.treated[row] * column[row]);
    }
    let mean = |(size, sums): (f64, Vec<f64>)| {
        (sums.iter().map(|sum| sum / size.max(1.0)).collect(), OnceLock::new())
    };
    sums.into_iter().map(mean).collect()
}

/// The covariance from fitting each replicate anew, and how many gave no estimate.
fn replicated(
    problem: &RegressionProblem,
    model: RegressionModel,
    full: &[f64],
    poll: Poll,
) -> Result<(DMatrix<f64>, usize)> {
    let width = problem.neutral.scale.len() + problem.sensitive.scale.len();
    let (mut covariance, mut lost) = (DMatrix::zeros(width, width), 0);
    for replicate in problem.sampling.iter().flat_map(|sampling| sampling.replicates()) {
        let (scale, weights) = (replicate.scale, replicate.weights);
        poll()?;
        let found = match model {
            RegressionModel::Linear => linear::refit(problem, &weights),
            RegressionModel::Logistic => logistic::refit(problem, &weights, full, poll),
            RegressionModel::Likelihood => likelihood::refit(problem, &weights, full, poll),
        };
        match found.map(|found| DVector::from_fn(width, |j, _| found[j] - full[j])) {
            Ok(change) if model == RegressionModel::Linear || change.amax() < RUN_OFF => {
                covariance.ger(scale, &change, &change, 1.0)
            }
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            _ => lost += 1,
        }
    }
    Ok((covariance, lost))
}
