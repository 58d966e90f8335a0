//! Item count regression: the prevalence and the neutral mean as functions of covariates.
//!
//! The *sensitive* terms are those of the prevalence, and the *neutral* terms those of the neutral
//! mean. A vector of coefficients has the neutral ones first.
//!
//! A [`RegressionProblem`] is solved by one of three models: `linear`, `logistic` or
//! `maximum_likelihood`. The last two maximise an `objective` by `newton`'s method. The resulting
//! [`RegressionFit`] gives the error of any combination of the coefficients, with a `correction`
//! for few respondents or few clusters.

mod correction;
mod fit;
mod fitted_frequencies;
mod fixed_effects;
mod linear;
mod links;
mod logistic;
mod maximum_likelihood;
mod model_matrix;
mod multistart;
mod newton;
mod objective;
mod prior;
mod problem;
mod solution;

pub use fit::{MeanPrevalence, Predictions, RegressionEstimate, RegressionFit};
pub use fitted_frequencies::FittedFrequencies;
pub use model_matrix::ModelMatrix;
pub use prior::Prior;
pub use problem::{RegressionModel, RegressionProblem};
