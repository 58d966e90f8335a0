//! Maximum likelihood for one observed survey.

use pyo3::prelude::*;

use super::arguments::{self, Frequencies};
use super::interruptible;
use crate::error::{Error, Poll, Result, require};
use crate::lanes::*;
use crate::likelihood::{self, EmFit, EmRule, Fitter, Likelihood, Parameters, Quantity, Question};
use crate::table::Table;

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
    tables: Vec<Frequencies>,
    questions: Vec<Question>,
    rule: Option<EmRule>,
) -> PyResult<Fitted> {
    let (model, tables) = (Likelihood::new(questions, tables.len())?, arguments::tables(&tables)?);
    interruptible(py, |poll| {
        let (parameters, iterations, converged) = match rule {
            None => (global(&model, &tables, poll)?, None, true),
            Some(rule) => {
                let EmFit { parameters, iterations, converged } = em(&model, &tables, &rule, poll)?;
                (parameters, Some(iterations), converged)
            }
        };
        let loglik = with_simd!(simd => likelihood::loglik(simd, &model, &tables, &parameters));
        let Parameters { prevalence, mean, dispersion } = parameters;
        let at_boundary = prevalence.iter().copied().map(likelihood::at_boundary).collect();
        Ok(Fitted { prevalence, at_boundary, mean, dispersion, loglik, iterations, converged })
    })
}

fn global(model: &Likelihood, tables: &[Table], poll: Poll) -> Result<Parameters> {
    with_simd!(simd => {
        let mut fitter = Fitter::new(simd, model);
        for question in 0..model.questions.len() {
            poll()?;
            fitter.fit(tables, question..question + 1);
        }
        Ok(fitter.parameters.map(|lanes| lanes[0]))
    })
}

fn em(model: &Likelihood, tables: &[Table], rule: &EmRule, poll: Poll) -> Result<EmFit> {
    rule.check(model)?;
    let mut proceed = || poll().is_ok();
    let mut load = |_, question: &Question, out: &mut [Table]| {
        question.groups().for_each(|group| out[group].clone_from(&tables[group]));
    };
    let fits = with_simd!(simd => likelihood::em(simd, model, rule, 1, &mut load, &mut proceed));
    fits.and_then(|mut fits| fits.pop()).ok_or(Error::Interrupted)
}

#[derive(IntoPyObject)]
pub struct SignedRoots {
    estimate: f64,
    roots: Vec<f64>,
}

/// The signed root of the likelihood-ratio statistic against each value.
#[pyfunction]
pub fn signed_roots(
    py: Python,
    tables: Vec<Frequencies>,
    questions: Vec<Question>,
    quantity: Quantity,
    values: Vec<f64>,
) -> PyResult<SignedRoots> {
    let (model, tables) = (Likelihood::new(questions, tables.len())?, arguments::tables(&tables)?);
    quantity.check(&model)?;
    let least = if quantity.baseline.is_some() { -1.0 } else { 0.0 };
    require(values.iter().all(|value| (least..=1.0).contains(value)), "hypothesis")?;
    interruptible(py, |poll| {
        with_simd!(simd => {
            let mut fitter = Fitter::new(simd, &model);
            let best = fitter.unrestricted(&tables[..], quantity);
            let mut roots = Vec::new();
            for eight in values.chunks(LANES) {
                poll()?;
                let found = fitter.signed_root(load(simd, eight, 0, eight[0]), quantity, best);
                roots.extend(&found.to_array()[..eight.len()]);
            }
            Ok(SignedRoots { estimate: best.estimate[0], roots })
        })
    })
}
