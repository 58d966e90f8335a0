//! The ways to maximise the likelihood of a survey.

mod climb;
mod dispersion;
mod em;
mod global;
mod profile;
mod ridges;
mod scan;
mod value;

pub use dispersion::fit_dispersion;
pub use em::{EmRule, em};
pub use global::Fitter;
pub use value::loglik;

use crate::layout::Layout;

/// How a neutral question is estimated from a control group alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NeutralEstimator {
    Poisson,
    Moments,
    MaximumLikelihood,
}

/// A prevalence for each population; a mean and a dispersion for each question.
#[derive(Clone, Debug)]
pub struct Parameters<T = f64> {
    pub prevalence: Vec<T>,
    pub mean: Vec<T>,
    pub dispersion: Vec<T>,
}

impl<T: Copy> Parameters<T> {
    pub fn filled(layout: &Layout, value: T) -> Self {
        let questions = vec![value; layout.questions.len()];
        Self {
            prevalence: vec![value; layout.populations],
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
