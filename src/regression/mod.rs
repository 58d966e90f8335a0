//! Item count regression: the prevalence and the neutral mean as functions of covariates.
//!
//! A [`RegressionProblem`] is solved by one of three models, and the [`Fit`] gives the error of any
//! combination of its coefficients. These come in the order neutral, sensitive.

mod absorb;
mod correction;
mod fit;
mod goodness;
mod likelihood;
mod linear;
mod logistic;
mod newton;
mod objective;
mod problem;
mod search;
mod solution;
mod terms;

pub use fit::{Fit, Inferred, Predictions};
pub use goodness::FittedFrequencies;
pub use problem::RegressionProblem;
pub use terms::ModelMatrix;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum RegressionModel {
    Linear,
    /// A logistic prevalence and a log-linear neutral mean, as has the next.
    Logistic,
    Likelihood,
}
