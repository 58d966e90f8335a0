//! Item count regression.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arguments::{FloatArray, Floats, Indices, indices};
use super::design::SamplingDesign;
use super::interrupt::{abandonable, interruptible};
use super::simple::Inference;
use crate::answers::AnswerModel;
use crate::error::require;
use crate::regression::{self, FittedFrequencies, Prior, RegressionEstimate, RegressionModel};

const MAX_TERMS: usize = 1_000;

#[derive(FromPyObject)]
struct ModelMatrix<'py> {
    names: Vec<String>,
    intercept: Option<usize>,
    columns: Vec<Floats<'py>>,
}

impl ModelMatrix<'_> {
    fn read(self) -> PyResult<Arc<regression::ModelMatrix>> {
        let (columns, width) = (slices(&self.columns)?, self.names.len());
        require(columns.len() == width && width <= MAX_TERMS, "number of terms")?;
        require(columns.iter().all(|column| column.len() == columns[0].len()), "number of rows")?;
        require(self.intercept.is_none_or(|position| position < width), "intercept")?;
        Ok(Arc::new(regression::ModelMatrix::new(self.names, self.intercept, &columns)?))
    }
}

fn slices<'a>(columns: &'a [Floats]) -> PyResult<Vec<&'a [f64]>> {
    columns.iter().map(|column| Ok(column.as_slice()?)).collect()
}

/// See [`regression::RegressionProblem`].
#[derive(FromPyObject)]
pub struct RegressionProblem<'py> {
    model: RegressionModel,
    answers: Floats<'py>,
    treated: Floats<'py>,
    /// If this is `None`, the neutral mean has the same terms as the prevalence.
    neutral: Option<ModelMatrix<'py>>,
    sensitive: ModelMatrix<'py>,
    population: Indices<'py>,
    absorbed: Option<Indices<'py>>,
    list_lengths: Option<Floats<'py>>,
    prior: Prior,
    keeps_influence: bool,
    answer_model: AnswerModel,
    dispersion_by_population: bool,
}

impl From<RegressionEstimate> for Inference {
    fn from(RegressionEstimate { value, variance, test_variance, df }: RegressionEstimate) -> Self {
        let statistic = value / test_variance.sqrt();
        Self { value, variance, test_variance, df, skewness: 0.0, statistic }
    }
}

#[derive(IntoPyObject)]
pub struct RegressionSummary {
    neutral: Vec<Inference>,
    sensitive: Vec<Inference>,
    absorbed_terms: Vec<usize>,
    lost_replicates: usize,
    dispersion: Vec<f64>,
    loglik: Option<f64>,
    frequencies: Option<[FittedFrequencies; 2]>,
}

/// See [`regression::Predictions`].
#[derive(IntoPyObject)]
pub struct Predictions<'py> {
    predictor: FloatArray<'py>,
    prevalence: FloatArray<'py>,
    standard_error: FloatArray<'py>,
    predictor_error: FloatArray<'py>,
    df: FloatArray<'py>,
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct RegressionFit(regression::RegressionFit);

#[pymethods]
impl RegressionFit {
    #[new]
    fn new(
        py: Python,
        problem: RegressionProblem,
        sampling: Option<PyRef<SamplingDesign>>,
    ) -> PyResult<Self> {
        let (model, sensitive) = (problem.model, problem.sensitive.read()?);
        let problem = regression::RegressionProblem {
            answers: problem.answers.as_array().to_vec(),
            treated: problem.treated.as_array().to_vec(),
            neutral: problem.neutral.map_or_else(|| Ok(sensitive.clone()), ModelMatrix::read)?,
            sensitive,
            population: indices(&problem.population)?,
            design: sampling.map(|sampling| sampling.0.clone()),
            absorbed: problem.absorbed.as_ref().map(indices).transpose()?,
            list_lengths: problem.list_lengths.map(|lengths| lengths.as_array().to_vec()),
            prior: problem.prior,
            keeps_influence: problem.keeps_influence,
            answer_model: problem.answer_model,
            dispersion_by_population: problem.dispersion_by_population,
        };
        abandonable(py, move |poll| regression::RegressionFit::new(problem, model, poll)).map(Self)
    }

    fn summary(&self, py: Python) -> PyResult<RegressionSummary> {
        let fit = &self.0;
        let neutral = interruptible(py, |poll| fit.neutral_coefficients(poll))?;
        Ok(RegressionSummary {
            neutral: neutral.into_iter().map(Inference::from).collect(),
            sensitive: fit.sensitive_coefficients().into_iter().map(Inference::from).collect(),
            absorbed_terms: fit.absorbed_terms.clone(),
            lost_replicates: fit.lost_replicates,
            dispersion: fit.dispersion.clone(),
            loglik: fit.loglik,
            frequencies: fit.frequencies.clone(),
        })
    }

    /// The covariance matrix of the coefficients, flattened.
    fn covariance<'py>(&self, py: Python<'py>, for_tests: bool) -> FloatArray<'py> {
        self.0.covariance(for_tests).as_slice().to_vec().into_pyarray(py)
    }

    fn combination(&self, multiples: Floats) -> PyResult<Inference> {
        Ok(self.0.combination(multiples.as_slice()?)?.into())
    }

    /// The value and the gradient of a [`regression::MeanPrevalence`].
    fn mean_prevalence<'py>(
        &self,
        py: Python<'py>,
        terms: Vec<Floats>,
        weights: Option<Floats>,
    ) -> PyResult<(f64, FloatArray<'py>)> {
        let weights = weights.as_ref().map(Floats::as_slice).transpose()?;
        let mean = self.0.mean_prevalence(&slices(&terms)?, weights)?;
        Ok((mean.value, mean.gradient.into_pyarray(py)))
    }

    fn derived(&self, value: f64, gradient: Floats) -> PyResult<Inference> {
        Ok(self.0.derived(value, gradient.as_slice()?)?.into())
    }

    fn influence<'py>(&self, py: Python<'py>, gradient: Floats) -> PyResult<FloatArray<'py>> {
        Ok(self.0.influence(gradient.as_slice()?)?.into_pyarray(py))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        terms: Vec<Floats>,
        population: Indices,
    ) -> PyResult<Predictions<'py>> {
        let predictions = self.0.predict(&slices(&terms)?, &indices(&population)?)?;
        Ok(Predictions {
            predictor: predictions.predictor.into_pyarray(py),
            prevalence: predictions.prevalence.into_pyarray(py),
            standard_error: predictions.standard_error.into_pyarray(py),
            predictor_error: predictions.predictor_error.into_pyarray(py),
            df: predictions.df.into_pyarray(py),
        })
    }

    fn inverse_link<'py>(&self, py: Python<'py>, predictors: Floats) -> FloatArray<'py> {
        self.0.inverse_link(predictors.as_array().to_vec()).into_pyarray(py)
    }
}
