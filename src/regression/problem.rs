//! The data of a regression, and the model that is to be fitted.

use std::sync::Arc;

use super::fixed_effects::FixedEffects;
use super::links::{inverse_logits, inverse_logs, logit};
use super::model_matrix::ModelMatrix;
use super::prior::Prior;
use crate::answers::AnswerModel;
use crate::error::{Error, Result, require};
use crate::limits::MAX_ANSWER;
use crate::matrix::{dot, linear_combination, times};
use crate::variance::design::SamplingDesign;

/// In the two nonlinear models the prevalence is logistic. The neutral mean is log-linear for a
/// count, and for a list it is the list's length times a logistic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum RegressionModel {
    /// The prevalence and the neutral mean are both linear, and are fitted by least squares.
    Linear,
    /// The nonlinear model, fitted to the means in two stages.
    Logistic,
    /// The nonlinear model, fitted by maximum likelihood.
    Likelihood,
}

pub struct RegressionProblem {
    pub answers: Vec<f64>,
    /// This is 1 for the treated, and 0 for the others.
    pub treated: Vec<f64>,
    pub neutral: Arc<ModelMatrix>,
    /// This has no columns in a regression of the control group alone, or of a direct question. A
    /// direct question is fitted as a list of one item, so its neutral mean is a prevalence.
    pub sensitive: Arc<ModelMatrix>,
    /// Each row's population, numbered from zero.
    pub population: Vec<usize>,
    pub design: Option<Arc<SamplingDesign>>,
    /// For the linear model, each row's level of the fixed effects.
    pub absorbed: Option<Vec<usize>>,
    /// For a list, each row's number of neutral items.
    pub list_lengths: Option<Vec<f64>>,
    /// The prior on the coefficients. The linear model ignores it.
    pub prior: Prior,
    /// Whether the fit keeps each row's influence, which takes as much memory as the terms.
    pub keeps_influence: bool,
    /// Only maximum likelihood uses `answer_model` and `dispersion_by_population`.
    pub answer_model: AnswerModel,
    pub dispersion_by_population: bool,
}

/// The coefficients from which a nonlinear fit starts.
pub(super) struct Start {
    pub neutral: Vec<f64>,
    pub sensitive: Vec<f64>,
}

/// Each row's neutral mean in a nonlinear model, and the slope of that mean in its predictor.
pub(super) struct NeutralMeans {
    pub means: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl RegressionProblem {
    pub(super) fn check(&self) -> Result<()> {
        let rows = self.rows();
        let columns = self.neutral.columns.iter().chain(&self.sensitive.columns);
        let weights = self.design.iter().map(|design| design.weights.len());
        let mut lengths =
            columns.map(|column| column.len()).chain(weights).chain([self.treated.len()]);
        require(rows > 0 && lengths.all(|length| length == rows), "number of rows")?;
        require(self.neutral.width() > 0, "number of terms")?;
        for codes in self.absorbed.iter().chain([&self.population]) {
            require(codes.len() == rows && codes.iter().all(|&code| code < rows), "code")?;
        }
        let possible_answers = 0.0..=MAX_ANSWER as f64;
        require(self.answers.iter().all(|answer| possible_answers.contains(answer)), "answer")?;
        require(self.treated.iter().all(|&treated| treated == 0.0 || treated == 1.0), "group")?;

        self.answer_model.check()?;
        let possible_lengths = 1.0..=self.answer_model.list_length.map_or(0.0, f64::from);
        let lengths_fit = match &self.list_lengths {
            Some(lengths) => {
                lengths.len() == rows && lengths.iter().all(|j| possible_lengths.contains(j))
            }
            None => !self.answer_model.family.is_list(),
        };
        require(lengths_fit, "list")?;

        self.neutral.require_independent(&self.control(), "control", "in the control group")?;
        self.sensitive.require_independent(&self.treated, "treatment", "in the treatment group")
    }

    pub(super) fn rows(&self) -> usize {
        self.answers.len()
    }

    /// The number of neutral and sensitive coefficients together.
    pub(super) fn width(&self) -> usize {
        self.neutral.width() + self.sensitive.width()
    }

    /// The prior's precision for each neutral coefficient, and for each sensitive one.
    pub(super) fn precisions(&self) -> [Vec<f64>; 2] {
        let neutral = match self.sensitive.width() {
            0 => self.prior.of_prevalence(&self.neutral),
            _ => self.prior.of_neutral_mean(&self.neutral),
        };
        [neutral, self.prior.of_prevalence(&self.sensitive)]
    }

    pub(super) fn populations(&self) -> usize {
        self.population.iter().max().map_or(0, |last| last + 1)
    }

    pub(super) fn weights(&self) -> Vec<f64> {
        self.design.as_ref().map_or_else(|| vec![1.0; self.rows()], |design| design.weights.clone())
    }

    /// This is 1 for the control group, and 0 for the treated.
    pub(super) fn control(&self) -> Vec<f64> {
        self.treated.iter().map(|treated| 1.0 - treated).collect()
    }

    pub(super) fn fixed_effects(&self) -> Option<FixedEffects<'_>> {
        self.absorbed.as_deref().map(FixedEffects::new)
    }

    /// The name of a coefficient's term.
    pub(super) fn term_name(&self, coefficient: usize) -> String {
        let (neutral, sensitive) = (&self.neutral.standardisation, &self.sensitive.standardisation);
        neutral.names.iter().chain(&sensitive.names).nth(coefficient).cloned().unwrap_or_default()
    }

    /// The neutral predictor that gives about this mean.
    pub(super) fn neutral_predictor(&self, mean: f64) -> f64 {
        let Some(lengths) = &self.list_lengths else { return libm::log(mean) };
        let item_probability = mean * lengths.len() as f64 / lengths.iter().sum::<f64>();
        logit(item_probability.clamp(0.01, 0.99))
    }

    /// The neutral means at these neutral coefficients.
    pub(super) fn neutral_means(&self, coefficients: &[f64]) -> NeutralMeans {
        let predictors = linear_combination(&self.neutral.columns, coefficients, 0..self.rows());
        let Some(lengths) = &self.list_lengths else {
            let means = inverse_logs(predictors);
            return NeutralMeans { slopes: means.clone(), means };
        };
        let item_probabilities = inverse_logits(predictors);
        let means = times(lengths, &item_probabilities);
        let slopes =
            means.iter().zip(item_probabilities).map(|(mean, p)| mean * (1.0 - p)).collect();
        NeutralMeans { means, slopes }
    }

    /// The coefficients that give everyone the overall moment estimates. The prevalence is kept
    /// between 0.1 and 0.9.
    pub(super) fn start(&self) -> Result<Start> {
        let mean_of = |group: &[f64]| dot(group, &self.answers) / dot(group, group).max(1.0);
        let neutral_mean = mean_of(&self.control());
        if neutral_mean == 0.0 {
            return Err(Error::OnlyZeros);
        }
        let prevalence = (mean_of(&self.treated) - neutral_mean).clamp(0.1, 0.9);
        Ok(Start {
            neutral: self.neutral.constant_coefficients(self.neutral_predictor(neutral_mean)),
            sensitive: self.sensitive.constant_coefficients(logit(prevalence)),
        })
    }
}
