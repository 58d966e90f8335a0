//! Maximum likelihood for one observed survey.

use pyo3::prelude::*;

use super::arguments::{self, Frequencies};
use super::interrupt::interruptible;
use crate::error::require;
use crate::likelihood::{
    self, CriticalRoots, EmSettings, Parameters, Quantity, Question, QuestionLayout, SurveyFit,
};

#[derive(IntoPyObject)]
pub struct LikelihoodFit {
    prevalence: Vec<f64>,
    at_boundary: Vec<bool>,
    mean: Vec<f64>,
    dispersion: Vec<f64>,
    loglik: f64,
    iterations: Option<u64>,
    converged: bool,
}

/// The global maximum, or the result of EM if there are settings for it.
#[pyfunction]
pub fn fit(
    py: Python,
    tables: Vec<Frequencies>,
    questions: Vec<Question>,
    em: Option<EmSettings>,
) -> PyResult<LikelihoodFit> {
    let layout = QuestionLayout::new(questions, tables.len())?;
    let tables = arguments::tables(&tables)?;
    let SurveyFit { parameters, loglik, iterations, converged } =
        interruptible(py, |poll| likelihood::fit_survey(&layout, &tables, em.as_ref(), poll))?;
    let Parameters { prevalence, mean, dispersion } = parameters;
    let at_boundary = prevalence.iter().copied().map(likelihood::at_boundary).collect();
    Ok(LikelihoodFit { prevalence, at_boundary, mean, dispersion, loglik, iterations, converged })
}

/// The likelihood of the one or two questions that a prevalence or a difference depends on.
#[pyclass(frozen, module = "itemcount._core")]
pub struct ProfileLikelihood(likelihood::ProfileLikelihood);

#[pymethods]
impl ProfileLikelihood {
    #[new]
    fn new(py: Python, tables: Vec<Frequencies>, questions: Vec<Question>) -> PyResult<Self> {
        let layout = QuestionLayout::new(questions, tables.len())?;
        let tables = arguments::tables(&tables)?;
        require(layout.questions.len() <= 2, "number of questions")?;
        Ok(Self(py.detach(|| likelihood::ProfileLikelihood::new(layout, tables))))
    }

    fn estimate(&self, quantity: Quantity) -> PyResult<f64> {
        Ok(self.0.estimate(quantity)?)
    }

    /// The signed root of the likelihood-ratio statistic against each of these null values.
    fn signed_roots(&self, py: Python, quantity: Quantity, values: Vec<f64>) -> PyResult<Vec<f64>> {
        let possible = quantity.min_value()..=1.0;
        require(values.iter().all(|value| possible.contains(value)), "hypothesis")?;
        interruptible(py, |poll| self.0.signed_roots(quantity, &values, poll))
    }

    /// The `levels` are the values of the signed root at the interval's low and high end.
    fn interval(&self, py: Python, quantity: Quantity, levels: [f64; 2]) -> PyResult<(f64, f64)> {
        require(!levels.iter().any(|level| level.is_nan()), "level")?;
        let [at_low_end, at_high_end] = levels;
        let critical = CriticalRoots { at_low_end, at_high_end };
        interruptible(py, |poll| self.0.interval(quantity, critical, poll))
    }
}
