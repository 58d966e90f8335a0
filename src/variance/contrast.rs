//! A contrast of cell means, Σ aⱼȳⱼ.

use crate::error::{Result, require};

/// One cell's mean in a contrast. The terms of one question must be adjacent.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Term {
    pub cell: usize,
    pub coefficient: f64,
    /// The neutral question that the cell answers. The skewness is pooled by question.
    pub question: usize,
}

impl Term {
    /// The mean of cell 0 less the mean of cell 1, where both answer the same question.
    pub const DIFFERENCE: [Self; 2] = [
        Self { cell: 0, coefficient: 1.0, question: 0 },
        Self { cell: 1, coefficient: -1.0, question: 0 },
    ];

    pub fn check(terms: &[Self], cells: usize) -> Result<()> {
        require(!terms.is_empty() && terms.iter().all(|term| term.cell < cells), "contrast")
    }

    /// The same contrast for a list that holds just its cells, in the order of its terms.
    pub fn renumbered(terms: &[Self]) -> Vec<Self> {
        terms.iter().enumerate().map(|(cell, &term)| Self { cell, ..term }).collect()
    }

    /// Splits a contrast into the terms of each question.
    #[inline(always)]
    pub fn by_question(terms: &[Self]) -> impl Iterator<Item = &[Self]> {
        terms.chunk_by(|a, b| a.question == b.question)
    }
}
