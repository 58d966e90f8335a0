//! The core of `itemcount`: everything that a simulation's replication loop needs.
//!
//! A respondent reports a neutral count X (in the control group) or X + Z (in the treatment group),
//! where Z is the sensitive yes or no. The prevalence is π = P(Z = 1). Equation numbers are those
//! of Kowalczyk and Wieczorkowski's paper.
//!
//! Most functions work on eight surveys at once, one in each of the [`lanes`] of a vector. An
//! observed survey is copied into all eight, so analysis and simulation run the same code.
//!
//! The Python extension module is in `binding`, which is compiled only with the `python` feature.

pub mod answers;
#[cfg(feature = "python")]
mod binding;
pub mod elementary;
pub mod error;
pub mod files;
pub mod interrupt;
pub mod lanes;
pub mod likelihood;
pub mod limits;
pub mod matrix;
pub mod random;
pub mod regression;
pub mod simulation;
pub mod statistics;
pub mod survey_array;
pub mod table;
#[cfg(test)]
mod testing;
pub mod variance;
