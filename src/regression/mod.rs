//! Item count regression: a logistic prevalence, a log-linear neutral mean, and a dispersion for
//! each population. The coefficients come in the order mean, dispersion, prevalence.

mod newton;
mod objective;

pub use newton::maximise;
pub use objective::{Criterion, Data};
