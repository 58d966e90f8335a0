//! The core of `itemcount`: everything that a replication loop needs.
//!
//! A respondent reports a neutral count X (control group) or X + Z (treatment group), where Z is
//! the sensitive yes or no. Equation numbers are those of Kowalczyk and Wieczorkowski's paper.
//! Python comes in only with the `python` feature, through `binding`.

pub mod answers;
#[cfg(feature = "python")]
mod binding;
pub mod elementary;
pub mod error;
pub mod files;
pub mod lanes;
pub mod likelihood;
pub mod matrix;
pub mod regression;
pub mod sampling;
pub mod simulation;
pub mod statistics;
pub mod table;
pub mod variance;
