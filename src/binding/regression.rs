//! Item count regression.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::analysis::Estimated;
use super::arguments::{Indices, NewReals, Reals, indices};
use super::variance::Sampling;
use super::waiting::{abandonable, interruptible};
use crate::answers::Form;
use crate::error::require;
use crate::regression::{self, Fit, Frequencies, Inferred, Model};

const MOST_TERMS: usize = 1_000;

#[derive(FromPyObject)]
struct Terms<'py> {
    names: Vec<String>,
    intercept: Option<usize>,
    columns: Vec<Reals<'py>>,
}

impl Terms<'_> {
    fn read(self) -> PyResult<Arc<regression::Terms>> {
        let (columns, width) = (slices(&self.columns)?, self.names.len());
        let aligned =
            columns.len() == width && columns.iter().all(|column| column.len() == columns[0].len());
        require(
            aligned && width <= MOST_TERMS && self.intercept.is_none_or(|j| j < width),
            "terms",
        )?;
        Ok(Arc::new(regression::Terms::new(self.names, self.intercept, &columns)?))
    }
}

fn slices<'a>(columns: &'a [Reals]) -> PyResult<Vec<&'a [f64]>> {
    columns.iter().map(|column| Ok(column.as_slice()?)).collect()
}

#[derive(FromPyObject)]
pub struct Problem<'py> {
    model: Model,
    answers: Reals<'py>,
    treated: Reals<'py>,
    /// Without them, the neutral terms are the sensitive ones.
    neutral: Option<Terms<'py>>,
    sensitive: Terms<'py>,
    population: Indices<'py>,
    absorbed: Option<Indices<'py>>,
    lengths: Option<Reals<'py>>,
    form: Form,
    own_dispersions: bool,
}

impl From<Inferred> for Estimated {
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
pub struct Summary {
    neutral: Vec<Estimated>,
    sensitive: Vec<Estimated>,
    absorbed_terms: Vec<usize>,
    lost_replicates: usize,
    dispersion: Vec<f64>,
    loglik: Option<f64>,
    frequencies: Option<[Frequencies; 2]>,
}

#[derive(IntoPyObject)]
pub struct Adjusted {
    population: Estimated,
    baseline: Estimated,
    difference: Estimated,
}

#[derive(IntoPyObject)]
pub struct Predictions<'py> {
    predictor: NewReals<'py>,
    prevalence: NewReals<'py>,
    standard_error: NewReals<'py>,
    /// That of the predictor, as its interval uses it.
    test_error: NewReals<'py>,
    df: NewReals<'py>,
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct Regression(Fit);

#[pymethods]
impl Regression {
    #[new]
    fn new(py: Python, given: Problem, sampling: Option<PyRef<Sampling>>) -> PyResult<Self> {
        let sensitive = given.sensitive.read()?;
        let problem = regression::Problem {
            answers: given.answers.as_array().to_vec(),
            treated: given.treated.as_array().to_vec(),
            neutral: given.neutral.map_or_else(|| Ok(sensitive.clone()), Terms::read)?,
            sensitive,
            population: indices(&given.population)?,
            sampling: sampling.map(|sampling| sampling.0.clone()),
            absorbed: given.absorbed.as_ref().map(indices).transpose()?,
            lengths: given.lengths.map(|lengths| lengths.as_array().to_vec()),
            form: given.form,
            own_dispersions: given.own_dispersions,
        };
        let model = given.model;
        abandonable(py, move |poll| Fit::new(problem, model, poll)).map(Self)
    }

    fn summary(&self, py: Python) -> PyResult<Summary> {
        let fit = &self.0;
        let convert = |found: Vec<Inferred>| found.into_iter().map(Estimated::from).collect();
        Ok(Summary {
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
    fn covariance<'py>(&self, py: Python<'py>, for_tests: bool) -> NewReals<'py> {
        self.0.covariance(for_tests).as_slice().to_vec().into_pyarray(py)
    }

    fn adjusted(&self, population: Vec<Reals>, baseline: Vec<Reals>) -> PyResult<Adjusted> {
        let found = self.0.adjusted([&slices(&population)?, &slices(&baseline)?])?;
        let [population, baseline, difference] = found.map(Estimated::from);
        Ok(Adjusted { population, baseline, difference })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        terms: Vec<Reals>,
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
            test_error: found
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

    fn link<'py>(&self, py: Python<'py>, predictors: Reals) -> NewReals<'py> {
        self.0.link(predictors.as_array().to_vec()).into_pyarray(py)
    }
}
