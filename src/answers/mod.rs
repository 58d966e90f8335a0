//! The probability of an answer, and its derivatives. Every likelihood is built from these.
//!
//! An [`AnswerModel`] is a [`Family`] of neutral distributions, with the limits within which the
//! answers were recorded. Its probabilities are computed in one of two ways:
//!
//! - Counts without a cap are *unbounded*. Their family implements [`CountFamily`], and a treated
//!   respondent's probability follows from the ratio of two neighbouring ones.
//! - Answers to a list, and counts under a cap, are *bounded*. There are few possible answers, so
//!   the [`LogProbability`] of each is computed directly.

mod beta_binomial;
mod count_family;
mod derivatives;
mod log_probability;
mod mixture;
mod model;
mod negative_binomial;
mod poisson;

pub(crate) use model::with_count_family;

pub use count_family::{CountFamily, MIN_MEAN};
pub use derivatives::{DISPERSION, Derivatives, MEAN, PREVALENCE};
pub use log_probability::{LogProbability, Rescaled};
pub use mixture::{MixtureSums, ReportProbability, mixture_factor, scaled_mixture_factor};
pub use model::{AnswerModel, Family, NeutralParameters, ReportTable, pmf};
pub use negative_binomial::{MAX_DISPERSION, NegativeBinomial};
pub use poisson::Poisson;
