//! The skewness of a contrast, γ = Σ aⱼ³ m₃/nⱼ² / (Σ aⱼ² m₂/nⱼ)^(3/2).
//!
//! The moments m₂ and m₃ of a question are pooled over all the cells that answer it. That is far
//! more stable than a third moment for each cell, and it gives exactly zero for equal groups.

use std::ops::Add;

use super::contrast::Term;
use crate::lanes::*;
use crate::table::Moments;

/// A skewness this small moves a one-sided 5% test by 0.1 points. It is subtracted from the
/// magnitude of every skewness, so that nearly balanced surveys get exactly Welch's result.
pub const NEGLIGIBLE_SKEWNESS: f64 = 0.01;
/// The largest skewness that is corrected for. A larger estimate is driven by a few outliers, and a
/// one-term expansion is not accurate there.
pub const MAX_SKEWNESS: f64 = 0.25;

/// The quantities of one cell that are needed to compute the skewness of a contrast.
#[derive(Clone, Copy)]
pub struct CellMoments<S: Simd> {
    pub moments: Moments<S>,
    /// The sums of the squares and of the cubes of the respondents' shares in the cell's mean.
    /// Without weights they are 1/n and 1/n².
    pub squared_shares: f64,
    pub cubed_shares: f64,
}

/// The second and the third cumulant of an answer, or of an estimate.
#[derive(Clone, Copy)]
pub struct Cumulants<S: Simd> {
    pub second: Lanes<S>,
    third: Lanes<S>,
}

impl<S: Simd> Cumulants<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { second: splat(simd, 0.0), third: splat(simd, 0.0) }
    }

    /// The cumulants of a contrast. `cells` looks up a cell by its number.
    #[inline(always)]
    pub fn of_contrast(simd: S, terms: &[Term], cells: impl Fn(usize) -> CellMoments<S>) -> Self {
        let (mut sum, cells) = (Self::zero(simd), &cells);
        for terms in Term::by_question(terms) {
            sum = sum + Self::of_one_answer(simd, terms, cells).of_terms(terms, cells);
        }
        sum
    }

    /// The cumulants of one answer to a question, pooled over the cells of these terms.
    #[inline(always)]
    pub fn of_one_answer(
        simd: S,
        terms: &[Term],
        cells: &impl Fn(usize) -> CellMoments<S>,
    ) -> Self {
        let (mut sum, mut size) = (Self::zero(simd), 0.0);
        for term in terms {
            let moments = cells(term.cell).moments;
            sum.second += moments.variance * moments.size;
            sum.third += moments.third_moment * moments.size;
            size += moments.size;
        }
        Self { second: sum.second * (1.0 / size), third: sum.third * (1.0 / size) }
    }

    /// The cumulants of the sum of these terms, if `self` holds those of one answer.
    #[inline(always)]
    pub fn of_terms(self, terms: &[Term], cells: &impl Fn(usize) -> CellMoments<S>) -> Self {
        let (mut squares, mut cubes) = (0.0, 0.0);
        for &Term { cell, coefficient, .. } in terms {
            let cell = cells(cell);
            squares += coefficient * coefficient * cell.squared_shares;
            cubes += coefficient * coefficient * coefficient * cell.cubed_shares;
        }
        Self { second: self.second * squares, third: self.third * cubes }
    }

    /// The cumulants of a multiple of the variable.
    #[inline(always)]
    pub fn scaled(self, factor: Lanes<S>) -> Self {
        let square = factor * factor;
        Self { second: self.second * square, third: self.third * square * factor }
    }

    /// The skewness to correct for: lowered by `NEGLIGIBLE_SKEWNESS`, and at most `MAX_SKEWNESS`.
    #[inline(always)]
    pub fn skewness(self) -> Lanes<S> {
        let magnitude = self.third.abs() / (self.second * self.second.sqrt()) - NEGLIGIBLE_SKEWNESS;
        let capped = magnitude.min(MAX_SKEWNESS).copysign(self.third);
        magnitude.simd_gt(0.0).select(capped, splat(magnitude.token(), 0.0))
    }
}

/// The cumulants of a sum of independent variables.
impl<S: Simd> Add for Cumulants<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { second: self.second + other.second, third: self.third + other.third }
    }
}
