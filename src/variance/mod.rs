//! The error of an estimate: its variance, its degrees of freedom and its skewness.
//!
//! A *cell* is one group's answers to one question, and every moment estimate is a contrast of cell
//! means, written as a list of [`Term`]s. In a simple sample the cells are independent frequency
//! tables, and [`welch`] gives the error. With weights, clusters or blocks, [`design`] gives it
//! from the respondents' scores. Either way the result is an [`Estimate`].
//!
//! [`double`] and [`below_cap`] transform the answers so that their estimates are such contrasts
//! too, and [`homogeneity`] compares several populations at once.

pub mod below_cap;
mod contrast;
pub mod design;
pub mod double;
mod estimate;
pub mod homogeneity;
mod skewness;
pub mod welch;

pub use contrast::Term;
pub use estimate::Estimate;
pub use skewness::{MAX_SKEWNESS, NEGLIGIBLE_SKEWNESS};
