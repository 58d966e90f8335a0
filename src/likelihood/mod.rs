//! The ways to maximise the likelihood of a survey.

mod climb;
mod dispersion;
mod em;
mod global;
mod interval;
mod observed;
mod profile;
mod questions;
mod ridges;
mod scan;
mod settled;
mod value;

pub use dispersion::{Room, fit_dispersion};
pub use em::{EmFit, EmSettings, em};
pub use global::Fitter;
pub use observed::Observed;
pub use questions::{Likelihood, Quantity, Question};
pub use value::loglik;

/// A prevalence for each population; a mean and a dispersion for each question.
#[derive(Clone, Debug)]
pub struct Parameters<T = f64> {
    pub prevalence: Vec<T>,
    pub mean: Vec<T>,
    pub dispersion: Vec<T>,
}

impl<T: Copy> Parameters<T> {
    pub fn filled(likelihood: &Likelihood, value: T) -> Self {
        let questions = vec![value; likelihood.questions.len()];
        Self {
            prevalence: vec![value; likelihood.populations],
            mean: questions.clone(),
            dispersion: questions,
        }
    }

    pub fn map<U>(&self, function: impl Fn(T) -> U) -> Parameters<U> {
        let all = |values: &[T]| values.iter().copied().map(&function).collect();
        Parameters {
            prevalence: all(&self.prevalence),
            mean: all(&self.mean),
            dispersion: all(&self.dispersion),
        }
    }
}

/// Whether a prevalence is zero or one, as nearly as a fit can tell.
pub fn at_boundary(prevalence: f64) -> bool {
    !(1e-7..=1.0 - 1e-7).contains(&prevalence)
}
