//! One observed survey, through the kernels that the replication loops call.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::{self, EmArgument, Frequencies, Pair, SurveyArgument};
use super::check_signals;
use crate::error::{MAX_ANSWER, require};
use crate::lanes::*;
use crate::likelihood::{self, Fitter};
use crate::simulation::Clock;
use crate::{answers, statistics, table};

#[derive(FromPyObject)]
pub enum Numbers<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Reals(PyReadonlyArray1<'py, f64>),
}

#[derive(IntoPyObject)]
pub enum Tabulated<'py> {
    Frequencies(Bound<'py, PyArray1<i64>>),
    FirstBadPosition(usize),
}

#[pyfunction]
pub fn tabulate<'py>(py: Python<'py>, answers: Numbers<'py>) -> Tabulated<'py> {
    fn count<T: numpy::Element + Copy>(
        array: &PyReadonlyArray1<T>,
        as_answer: impl Fn(T) -> Option<usize>,
    ) -> Result<Vec<i64>, usize> {
        match array.as_slice() {
            Ok(values) => table::tabulate(values.iter().copied(), as_answer),
            Err(_) => table::tabulate(array.as_array().iter().copied(), as_answer),
        }
    }
    let counted = match answers {
        Numbers::Integers(array) => count(&array, |value| usize::try_from(value).ok()),
        Numbers::Reals(array) => count(&array, |value| {
            Some(value as u32).filter(|&k| f64::from(k) == value).map(|k| k as usize)
        }),
    };
    counted.map_or_else(Tabulated::FirstBadPosition, |counts| {
        Tabulated::Frequencies(counts.into_pyarray(py))
    })
}

/// The mean, and the second and third central moments.
#[pyfunction]
pub fn moments(frequencies: Frequencies) -> PyResult<[f64; 3]> {
    let table = arguments::table(&frequencies)?;
    Ok(with_simd!(simd => {
        let moments = table.moments(simd);
        [table.mean(), moments.variance[0], moments.third[0]]
    }))
}

/// By how much the fitted negative binomial's variance exceeds its mean.
#[pyfunction]
pub fn excess_variance(frequencies: Frequencies, estimator: &str) -> PyResult<f64> {
    let (tables, estimator) = ([arguments::table(&frequencies)?], arguments::estimator(estimator)?);
    Ok(
        with_simd!(simd => (statistics::neutral_variance(simd, &tables[..], 0, estimator) - tables[0].moments(simd).mean)[0]),
    )
}

#[pyfunction]
pub fn pmf(
    py: Python<'_>,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> PyResult<Bound<'_, PyArray1<f64>>> {
    require(length <= 100 * MAX_ANSWER, "length")?;
    Ok(with_simd!(simd => answers::pmf(simd, answers::Family::NegativeBinomial, mean, dispersion, length)).into_pyarray(py))
}

/// The estimate, its variance, one over its degrees of freedom, its skewness and the statistic.
#[pyfunction]
pub fn estimate(
    survey: SurveyArgument,
    pair: Pair,
    method: &str,
    estimators: [String; 2],
) -> PyResult<[f64; 5]> {
    let (layout, tables) = survey.read()?;
    let (contrast, method) =
        (layout.contrast(layout.quantity(pair)?)?, arguments::method(method, &estimators)?);
    Ok(with_simd!(simd => {
        let found = statistics::estimate(simd, &tables[..], contrast, method);
        [found.value, found.variance, found.inverse_df, found.skewness, found.statistic(0.0)].map(|lanes| lanes[0])
    }))
}

/// The F statistic, and one over its denominator's degrees of freedom.
#[pyfunction]
pub fn homogeneity(survey: SurveyArgument) -> PyResult<[f64; 2]> {
    let (layout, tables) = survey.read()?;
    Ok(with_simd!(simd => {
        let (statistic, inverse_df) = statistics::homogeneity(simd, &tables[..], &layout);
        [statistic[0], inverse_df[0]]
    }))
}

#[derive(IntoPyObject)]
pub struct Fitted {
    prevalence: Vec<f64>,
    at_boundary: Vec<bool>,
    mean: Vec<f64>,
    dispersion: Vec<f64>,
    loglik: f64,
    iterations: Option<u64>,
    converged: bool,
}

/// The global maximum, or EM's result if a rule is given.
#[pyfunction]
pub fn fit(
    py: Python,
    survey: SurveyArgument,
    negbin: Vec<bool>,
    rule: Option<EmArgument>,
) -> PyResult<Fitted> {
    let (layout, tables) = survey.read()?;
    let families = arguments::families(&layout, &negbin)?;
    let rule = rule.map(|rule| arguments::em_rule(&layout, rule)).transpose()?;
    py.detach(|| {
        let (parameters, iterations, converged) = match rule {
            None => {
                let parameters = with_simd!(simd => {
                    let mut fitter = Fitter::new(simd, &layout, &families);
                    let mut clock = Clock::default();
                    for question in 0..families.len() {
                        check_signals(&mut clock)?;
                        fitter.fit(&tables[..], question..question + 1);
                    }
                    PyResult::Ok(fitter.parameters.map(|lanes| lanes[0]))
                })?;
                (parameters, None, true)
            }
            Some(rule) => {
                let (mut clock, mut signal) = (Clock::default(), Ok(()));
                let mut proceed = || {
                    signal = check_signals(&mut clock);
                    signal.is_ok()
                };
                let fits = with_simd!(simd => likelihood::em(
                    simd,
                    (&layout, &families),
                    &rule,
                    1,
                    &mut |_, question, out| question.groups().for_each(|group| out[group].clone_from(&tables[group])),
                    &mut proceed,
                ));
                signal?;
                let fit = fits.and_then(|mut fits| fits.pop()).expect("only a signal stops it");
                (fit.parameters, Some(fit.iterations), fit.converged)
            }
        };
        let loglik = with_simd!(simd => likelihood::loglik(simd, &layout, &families, &tables, &parameters));
        let at_boundary = parameters.prevalence.iter().copied().map(likelihood::at_boundary).collect();
        let likelihood::Parameters { prevalence, mean, dispersion } = parameters;
        Ok(Fitted { prevalence, at_boundary, mean, dispersion, loglik, iterations, converged })
    })
}

/// The estimate, and the signed root of the likelihood-ratio statistic against each value.
#[pyfunction]
pub fn signed_roots(
    py: Python,
    survey: SurveyArgument,
    negbin: Vec<bool>,
    pair: Pair,
    values: Vec<f64>,
) -> PyResult<(f64, Vec<f64>)> {
    let (layout, tables) = survey.read()?;
    let families = arguments::families(&layout, &negbin)?;
    let (quantity, least) = (layout.quantity(pair)?, if pair.1.is_some() { -1.0 } else { 0.0 });
    require(values.iter().all(|value| (least..=1.0).contains(value)), "hypothesis")?;
    py.detach(|| {
        with_simd!(simd => {
            let (mut fitter, mut clock) = (Fitter::new(simd, &layout, &families), Clock::default());
            let best = fitter.unrestricted(&tables[..], quantity);
            let mut roots = Vec::new();
            for eight in values.chunks(LANES) {
                check_signals(&mut clock)?;
                let found = fitter.signed_root(load(simd, eight, 0, eight[0]), quantity, best);
                roots.extend(&found.to_array()[..eight.len()]);
            }
            Ok((best.estimate[0], roots))
        })
    })
}
