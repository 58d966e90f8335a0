//! The data of a regression.

use std::sync::Arc;

use super::absorb::Levels;
use super::solution::{means, prevalences};
use super::terms::ModelMatrix;
use crate::answers::AnswerModel;
use crate::error::{Error, Result, require};
use crate::limits::MAX_ANSWER;
use crate::matrix::{dot, linear_combination, times};
use crate::variance::design::SamplingDesign;

pub struct RegressionProblem {
    pub answers: Vec<f64>,
    /// 1 for the treated, 0 for the others.
    pub treated: Vec<f64>,
    pub neutral: Arc<ModelMatrix>,
    /// There are none in a regression of the control group alone.
    pub sensitive: Arc<ModelMatrix>,
    /// Each row's population, from 0 up.
    pub population: Vec<usize>,
    pub sampling: Option<Arc<SamplingDesign>>,
    /// For the linear model: each row's level of the fixed effects.
    pub absorbed: Option<Vec<usize>>,
    /// For a list, each row's neutral items. The neutral mean is then that many times a logistic.
    pub list_lengths: Option<Vec<f64>>,
    /// For the likelihood: the form, and whether each population has its own dispersion.
    pub answer_model: AnswerModel,
    pub dispersion_by_population: bool,
}

impl RegressionProblem {
    pub(super) fn check(&self) -> Result<()> {
        let rows = self.answers.len();
        let columns =
            self.neutral.columns.iter().chain(&self.sensitive.columns).map(|column| &column[..]);
        let weights = self.sampling.iter().map(|sampling| &sampling.weights[..]);
        let aligned =
            columns.chain(weights).chain([&self.treated[..]]).all(|each| each.len() == rows);
        require(rows > 0 && aligned && !self.neutral.columns.is_empty(), "number of rows")?;
        for codes in self.absorbed.iter().chain([&self.population]) {
            require(codes.len() == rows && codes.iter().all(|&code| code < rows), "code")?;
        }
        require(
            self.answers.iter().all(|answer| (0.0..=MAX_ANSWER as f64).contains(answer)),
            "answer",
        )?;
        self.answer_model.check()?;
        let longest = self.answer_model.list_length.map_or(0.0, f64::from);
        let fits = |lengths: &Vec<f64>| {
            lengths.len() == rows && lengths.iter().all(|length| (1.0..=longest).contains(length))
        };
        require(
            self.list_lengths.as_ref().map_or(!self.answer_model.family.is_list(), fits),
            "list",
        )?;
        require(self.treated.iter().all(|&treated| treated == 0.0 || treated == 1.0), "group")?;
        self.neutral.require_independent(&self.control(), "control", "in the control group")?;
        self.sensitive.require_independent(&self.treated, "treatment", "in the treatment group")
    }

    pub(super) fn weights(&self) -> Vec<f64> {
        self.sampling.as_ref().map_or_else(|| vec![1.0; self.answers.len()], |s| s.weights.clone())
    }

    pub(super) fn control(&self) -> Vec<f64> {
        self.treated.iter().map(|treated| 1.0 - treated).collect()
    }

    pub(super) fn populations(&self) -> usize {
        self.population.iter().max().map_or(0, |last| last + 1)
    }

    pub(super) fn levels(&self) -> Option<Levels<'_>> {
        self.absorbed.as_deref().map(Levels::new)
    }

    /// The name of a coefficient's term.
    pub(super) fn name(&self, coefficient: usize) -> String {
        let mut names = self.neutral.scale.names.iter().chain(&self.sensitive.scale.names);
        names.nth(coefficient).cloned().unwrap_or_default()
    }

    /// The neutral predictor that gives about this mean.
    pub(super) fn neutral_level(&self, mean: f64) -> f64 {
        let Some(lengths) = &self.list_lengths else { return libm::log(mean) };
        let chance = (mean * lengths.len() as f64 / lengths.iter().sum::<f64>()).clamp(0.01, 0.99);
        libm::log(chance / (1.0 - chance))
    }

    /// Each row's neutral mean at these coefficients, and its slope in the predictor.
    pub(super) fn neutral_means(&self, coefficients: &[f64]) -> [Vec<f64>; 2] {
        let predictors =
            linear_combination(&self.neutral.columns, coefficients, 0..self.answers.len());
        let Some(lengths) = &self.list_lengths else {
            let means = means(predictors);
            return [means.clone(), means];
        };
        let chances = prevalences(predictors);
        let means = times(lengths, &chances);
        let slopes =
            means.iter().zip(chances).map(|(mean, chance)| mean * (1.0 - chance)).collect();
        [means, slopes]
    }

    /// The neutral mean and the prevalence of everyone together, by the moments.
    pub(super) fn overall(&self) -> Result<(f64, f64)> {
        let mean = |inside: &[f64]| dot(inside, &self.answers) / dot(inside, inside).max(1.0);
        let neutral = mean(&self.control());
        if neutral == 0.0 {
            Err(Error::OnlyZeros)
        } else {
            Ok((neutral, mean(&self.treated) - neutral))
        }
    }
}
