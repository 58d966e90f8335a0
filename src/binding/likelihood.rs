//! Maximum likelihood for one observed survey.

use pyo3::prelude::*;

use super::arguments::{self, Frequencies};
use super::waiting::interruptible;
use crate::error::{Error, Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::likelihood::{
    self, EmFit, EmSettings, Fitter, Likelihood, Observed, Parameters, Quantity, Question,
};
use crate::table::Table;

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

/// The global maximum, or EM's result if a rule is given.
#[pyfunction]
pub fn fit(
    py: Python,
    tables: Vec<Frequencies>,
    questions: Vec<Question>,
    em: Option<EmSettings>,
) -> PyResult<LikelihoodFit> {
    let (model, tables) = (Likelihood::new(questions, tables.len())?, arguments::tables(&tables)?);
    interruptible(py, |poll| {
        let (parameters, iterations, converged) = match em {
            None => (global(&model, &tables, poll)?, None, true),
            Some(rule) => {
                let EmFit { parameters, iterations, converged } =
                    by_em(&model, &tables, &rule, poll)?;
                (parameters, Some(iterations), converged)
            }
        };
        let loglik = likelihood::loglik(baseline(), &model, &tables, &parameters);
        let Parameters { prevalence, mean, dispersion } = parameters;
        let at_boundary = prevalence.iter().copied().map(likelihood::at_boundary).collect();
        Ok(LikelihoodFit {
            prevalence,
            at_boundary,
            mean,
            dispersion,
            loglik,
            iterations,
            converged,
        })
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

fn by_em(model: &Likelihood, tables: &[Table], rule: &EmSettings, poll: Poll) -> Result<EmFit> {
    rule.check(model)?;
    let mut proceed = || poll().is_ok();
    let mut load = |_, question: &Question, out: &mut [Table]| {
        question.groups().for_each(|group| out[group].clone_from(&tables[group]));
    };
    let fits = with_simd!(simd => likelihood::em(simd, model, rule, 1, &mut load, &mut proceed));
    fits.and_then(|mut fits| fits.pop()).ok_or(Error::Interrupted)
}

/// The likelihood of just those questions that bear on the quantities which are asked of it.
#[pyclass(frozen, module = "itemcount._core")]
pub struct ProfileLikelihood(Observed);

#[pymethods]
impl ProfileLikelihood {
    #[new]
    fn new(py: Python, tables: Vec<Frequencies>, questions: Vec<Question>) -> PyResult<Self> {
        let (model, tables) =
            (Likelihood::new(questions, tables.len())?, arguments::tables(&tables)?);
        require(model.questions.len() <= 2, "number of questions")?;
        Ok(Self(py.detach(|| Observed::new(model, tables))))
    }

    fn estimate(&self, quantity: Quantity) -> PyResult<f64> {
        Ok(self.0.estimate(quantity)?)
    }

    fn signed_roots(&self, py: Python, quantity: Quantity, values: Vec<f64>) -> PyResult<Vec<f64>> {
        require(values.iter().all(|value| (quantity.least()..=1.0).contains(value)), "hypothesis")?;
        interruptible(py, |poll| self.0.signed_roots(quantity, &values, poll))
    }

    fn interval(&self, py: Python, quantity: Quantity, levels: [f64; 2]) -> PyResult<(f64, f64)> {
        require(!levels.iter().any(|level| level.is_nan()), "level")?;
        interruptible(py, |poll| Ok(self.0.interval(quantity, levels, poll)?.into()))
    }
}
