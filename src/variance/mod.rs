//! The error of an estimate: its variance, its degrees of freedom and its skewness.
//!
//! Every moment estimate is a contrast of cell means. In simple samples the cells are
//! [`independent`] frequency tables. Otherwise a [`SamplingDesign`] design, linearised or with replicate
//! weights, gives the error of any estimate from its rows' scores, be it a contrast of [`WeightedMean`]s
//! or a regression's coefficient. Either way the result is an [`Estimate`].

mod blocks;
pub mod capped;
mod domain;
mod estimate;
mod freedom;
pub mod homogeneity;
pub mod independent;
mod joined;
mod means;
pub mod pairs;
mod sampling;
mod skewness;
mod steady;
mod units;
mod working;

pub use domain::Domain;
pub use estimate::Estimate;
pub use freedom::{Part, degrees_of_freedom};
pub use joined::Joined;
pub use means::{Combined, Shares, WeightedCell, WeightedMean};
pub use sampling::{Clusters, SamplingDesign};
pub use skewness::{MAX_SKEWNESS, NEGLIGIBLE_SKEWNESS};
pub use steady::{Scores, Steady};
pub use working::{Fitted, Working};

use crate::error::{Result, require};

/// One cell's part in a contrast. The terms of one question stand together.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Term {
    pub cell: usize,
    pub coefficient: f64,
    pub question: usize,
}

impl Term {
    /// For cells that all answer one question.
    pub const fn new(cell: usize, coefficient: f64) -> Self {
        Self { cell, coefficient, question: 0 }
    }

    pub fn check(terms: &[Self], cells: usize) -> Result<()> {
        require(!terms.is_empty() && terms.iter().all(|term| term.cell < cells), "contrast")
    }

    /// The same terms, for a list of just their cells.
    pub fn renumbered(terms: &[Self]) -> Vec<Self> {
        terms.iter().enumerate().map(|(cell, &term)| Self { cell, ..term }).collect()
    }

    #[inline(always)]
    pub fn by_question(terms: &[Self]) -> impl Iterator<Item = &[Self]> {
        terms.chunk_by(|a, b| a.question == b.question)
    }
}
