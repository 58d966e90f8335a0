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
use crate::regression::{self, Fit, FittedFrequencies, Inferred, RegressionModel};

const MOST_TERMS: usize = 1_000;

#[derive(FromPyObject)]
struct ModelMatrix<'py> {
    names: Vec<String>,
    intercept: Option<usize>,
    columns: Vec<Floats<'py>>,
}

impl ModelMatrix<'_> {
    fn read(self) -> PyResult<Arc<regression::ModelMatrix>> {
        let (columns, width) = (slices(&self.columns)?, self.names.len());
        let aligned =
            columns.len() == width && columns.iter().all(|column| column.len() == columns[0].len());
        require(
            aligned && width <= MOST_TERMS && self.intercept.is_none_or(|j| j < width),
            "terms",
        )?;
        Ok(Arc::new(regression::ModelMatrix::new(self.names, self.intercept, &columns)?))
    }
}

fn slices<'a>(columns: &'a [Floats]) -> PyResult<Vec<&'a [f64]>> {
    columns.iter().map(|column| Ok(column.as_slice()?)).collect()
}

#[derive(FromPyObject)]
pub struct RegressionProblem<'py> {
    model: RegressionModel,
    answers: Floats<'py>,
    treated: Floats<'py>,
    /// Without them, the neutral terms are the sensitive ones.
    neutral: Option<ModelMatrix<'py>>,
    sensitive: ModelMatrix<'py>,
    population: Indices<'py>,
    absorbed: Option<Indices<'py>>,
    list_lengths: Option<Floats<'py>>,
    answer_model: AnswerModel,
    dispersion_by_population: bool,
}

impl From<Inferred> for Inference {
    fn from(Inferred { value, variance, test_variance, df }: Inferred) -> Self {
        Self {
            value,
            variance,
            test_variance,
            df,
            skewness: 0.0,
            statistic: value / test_variance.sqrt(),
        }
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

#[derive(IntoPyObject)]
pub struct AdjustedDifference {
    population: Inference,
    baseline: Inference,
    difference: Inference,
}

#[derive(IntoPyObject)]
pub struct Predictions<'py> {
    predictor: FloatArray<'py>,
    prevalence: FloatArray<'py>,
    standard_error: FloatArray<'py>,
    /// That of the predictor, as its interval uses it.
    predictor_error: FloatArray<'py>,
    df: FloatArray<'py>,
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct RegressionFit(Fit);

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
            sampling: sampling.map(|sampling| sampling.0.clone()),
            absorbed: problem.absorbed.as_ref().map(indices).transpose()?,
            list_lengths: problem.list_lengths.map(|lengths| lengths.as_array().to_vec()),
            answer_model: problem.answer_model,
            dispersion_by_population: problem.dispersion_by_population,
        };
        abandonable(py, move |poll| Fit::new(problem, model, poll)).map(Self)
    }

    fn summary(&self, py: Python) -> PyResult<RegressionSummary> {
        let fit = &self.0;
        let convert = |found: Vec<Inferred>| found.into_iter().map(Inference::from).collect();
        Ok(RegressionSummary {
            neutral: convert(interruptible(py, |poll| fit.neutral(poll))?),
            sensitive: convert(fit.sensitive()),
            absorbed_terms: fit.absorbed_terms.clone(),
            lost_replicates: fit.lost_replicates,
            dispersion: fit.dispersion.clone(),
            loglik: fit.loglik,
            frequencies: fit.frequencies.clone(),
        })
    }

    /// Row by row.
    fn covariance<'py>(&self, py: Python<'py>, for_tests: bool) -> FloatArray<'py> {
        self.0.covariance(for_tests).as_slice().to_vec().into_pyarray(py)
    }

    fn adjusted(
        &self,
        population: Vec<Floats>,
        baseline: Vec<Floats>,
    ) -> PyResult<AdjustedDifference> {
        let found = self.0.adjusted([&slices(&population)?, &slices(&baseline)?])?;
        let [population, baseline, difference] = found.map(Inference::from);
        Ok(AdjustedDifference { population, baseline, difference })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        terms: Vec<Floats>,
        population: Indices,
    ) -> PyResult<Predictions<'py>> {
        let found = self.0.predict(&slices(&terms)?, &indices(&population)?)?;
        let prevalence = self.0.link(found.predictor.clone());
        let errors = found
            .variance
            .iter()
            .zip(&prevalence)
            .map(|(variance, &p)| variance.max(0.0).sqrt() * self.0.slope(p));
        Ok(Predictions {
            standard_error: errors.collect::<Vec<_>>().into_pyarray(py),
            predictor_error: found
                .test_variance
                .iter()
                .map(|v| v.max(0.0).sqrt())
                .collect::<Vec<_>>()
                .into_pyarray(py),
            predictor: found.predictor.into_pyarray(py),
            prevalence: prevalence.into_pyarray(py),
            df: found.df.into_pyarray(py),
        })
    }

    fn inverse_link<'py>(&self, py: Python<'py>, predictors: Floats) -> FloatArray<'py> {
        self.0.link(predictors.as_array().to_vec()).into_pyarray(py)
    }
}
