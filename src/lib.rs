//! The core of `itemcount`: everything that a replication loop needs.
//!
//! A respondent reports a neutral count X (control group) or X + Z (treatment group), where Z is
//! the sensitive yes or no. Equation numbers are those of Kowalczyk and Wieczorkowski's paper.
//! Only `binding` knows about Python.

mod binding;
mod delimited;
mod error;
mod lanes;
mod layout;
mod likelihood;
mod regression;
mod sampling;
mod simulation;
mod statistics;
mod table;
