//! The skewness of a contrast.
//!
//! It takes each question's moments from all the cells that answer it. That is far steadier than a
//! third moment for each cell, and gives exactly zero for groups of equal size.

use std::ops::Add;

use super::Term;
use crate::lanes::*;
use crate::table::Moments;

/// A skewness this small moves a one-sided 5% test by 0.1 points. It is left alone, so that nearly
/// balanced surveys get exactly Welch's result.
pub const NEGLIGIBLE_SKEWNESS: f64 = 0.01;
/// A larger skewness rests on a few outliers, and a one-term expansion cannot follow it.
pub const MAX_SKEWNESS: f64 = 0.25;

/// A cell's answers, and the summed squares and cubes of its respondents' shares in its mean.
#[derive(Clone, Copy)]
pub struct Shape<S: Simd> {
    pub moments: Moments<S>,
    pub squares: f64,
    pub cubes: f64,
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

    #[inline(always)]
    pub fn of_contrast(simd: S, terms: &[Term], shape: &impl Fn(usize) -> Shape<S>) -> Self {
        let mut sum = Self::zero(simd);
        for terms in Term::by_question(terms) {
            sum = sum + Self::of_answer(simd, terms, shape).carried_into(terms, shape);
        }
        sum
    }

    /// Of one answer to the question that these terms share.
    #[inline(always)]
    pub fn of_answer(simd: S, terms: &[Term], shape: &impl Fn(usize) -> Shape<S>) -> Self {
        let (mut sum, mut size) = (Self::zero(simd), 0.0);
        for term in terms {
            let moments = shape(term.cell).moments;
            sum.second += moments.variance * moments.size;
            sum.third += moments.third_moment * moments.size;
            size += moments.size;
        }
        Self { second: sum.second * (1.0 / size), third: sum.third * (1.0 / size) }
    }

    /// From one answer's to those of these terms' sum.
    #[inline(always)]
    pub fn carried_into(self, terms: &[Term], shape: &impl Fn(usize) -> Shape<S>) -> Self {
        let (mut squares, mut cubes) = (0.0, 0.0);
        for &Term { cell, coefficient, .. } in terms {
            let shape = shape(cell);
            squares += coefficient * coefficient * shape.squares;
            cubes += coefficient * coefficient * coefficient * shape.cubes;
        }
        Self { second: self.second * squares, third: self.third * cubes }
    }

    #[inline(always)]
    pub fn times(self, factor: Lanes<S>) -> Self {
        let square = factor * factor;
        Self { second: self.second * square, third: self.third * square * factor }
    }

    /// The skewness to correct for.
    #[inline(always)]
    pub fn skewness(self) -> Lanes<S> {
        let size = self.third.abs() / (self.second * self.second.sqrt()) - NEGLIGIBLE_SKEWNESS;
        let bounded = size.min(MAX_SKEWNESS).copysign(self.third);
        size.simd_gt(0.0).select(bounded, splat(size.token(), 0.0))
    }
}

impl<S: Simd> Add for Cumulants<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { second: self.second + other.second, third: self.third + other.third }
    }
}
