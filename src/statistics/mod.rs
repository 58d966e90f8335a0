//! The tests of a contrast on simple samples, for eight surveys at once.

mod restricted;

pub use restricted::{NeutralEstimator, neutral_variance};

use crate::error::{Result, require};
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::table::Surveys;
use crate::variance::{Estimate, Term, independent};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum Statistic {
    Welch,
    /// Welch's, corrected for the skewness that unequal groups leave.
    Corrected,
    /// For two cells that share a question, as is the next.
    Student,
    /// Test (7).
    RestrictedShared,
    /// Tests (2) and (15), for a treatment and a control cell of each of two populations.
    RestrictedClassic,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct MomentTest {
    pub statistic: Statistic,
    pub terms: Vec<Term>,
    /// For `RestrictedClassic`, how the population's and the baseline's question are estimated.
    pub estimators: Vec<NeutralEstimator>,
}

impl MomentTest {
    pub fn check(&self, cells: usize) -> Result<()> {
        let complete = match self.statistic {
            Statistic::Welch | Statistic::Corrected => true,
            Statistic::Student | Statistic::RestrictedShared => self.terms.len() == 2,
            Statistic::RestrictedClassic => self.terms.len() == 4 && self.estimators.len() == 2,
        };
        require(complete, "test")?;
        Term::check(&self.terms, cells)
    }

    /// Whether the groups' moments are all that it takes.
    pub fn is_of_moments(&self) -> bool {
        self.estimators.is_empty()
    }

    /// Whether it fits anything by iteration, which can be slow.
    pub fn fits(&self) -> bool {
        self.estimators.contains(&NeutralEstimator::MaximumLikelihood)
    }

    #[inline(always)]
    pub fn estimate<S: Simd>(
        &self,
        simd: S,
        surveys: &(impl Surveys<S> + ?Sized),
        room: &mut DispersionScratch<S>,
    ) -> Estimate<S> {
        let terms = &self.terms[..];
        match self.statistic {
            Statistic::Welch => independent::welch(simd, surveys, terms),
            Statistic::Corrected => independent::corrected(simd, surveys, terms),
            Statistic::Student => pooled(simd, surveys, terms, Some(2.0)),
            Statistic::RestrictedShared => pooled(simd, surveys, terms, None),
            Statistic::RestrictedClassic => {
                restricted::estimate(simd, surveys, terms, &self.estimators, room)
            }
        }
    }
}

/// Student's test, which has `lost` two degrees of freedom; or test (7), which divides by the
/// whole size and is referred to the normal.
#[inline(always)]
fn pooled<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
    lost: Option<f64>,
) -> Estimate<S> {
    let population = surveys.moments(simd, terms[0].cell);
    let baseline = surveys.moments(simd, terms[1].cell);
    let squares = population.variance * population.size + baseline.variance * baseline.size;
    let divisor = population.size + baseline.size - lost.unwrap_or(0.0);
    let variance = squares * ((population.inverse_size + baseline.inverse_size) / divisor);
    let inverse_df = if lost.is_some() { 1.0 / divisor } else { 0.0 };
    Estimate::symmetric(population.mean - baseline.mean, variance, splat(simd, inverse_df))
}
