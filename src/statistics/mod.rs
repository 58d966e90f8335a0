//! The tests of a contrast in a simple sample, for eight surveys at once.
//!
//! | Test | Function |
//! |---|---|
//! | The paper's (2) and (15), in the classic design | [`classic::restricted_classic`] |
//! | The paper's (7), in the shared design | [`shared::restricted_shared`] |
//! | Student's, in the shared design | [`shared::student`] |
//! | Welch's, and the default | [`welch`] and [`corrected_welch`] |
//!
//! The likelihood-ratio test is [`crate::likelihood::Fitter::signed_root`].

pub mod classic;
pub mod shared;

pub use classic::NeutralEstimator;

use crate::error::{Result, require};
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::table::Surveys;
use crate::variance::welch::{corrected_welch, welch};
use crate::variance::{Estimate, Term};
use classic::ClassicPopulation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum Statistic {
    /// Welch's test, for any contrast.
    Welch,
    /// Welch's test, corrected for the skewness of the estimate when the groups differ in size.
    Corrected,
    /// Student's pooled test. The terms are the population's group and the baseline's.
    Student,
    /// Test (7). The terms are the population's group and the baseline's.
    RestrictedShared,
    /// Tests (2) and (15). The terms are the population's treatment and control group, and then the
    /// baseline's.
    RestrictedClassic,
}

/// A contrast of cell means, and the statistic that tests it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct MomentTest {
    pub statistic: Statistic,
    pub terms: Vec<Term>,
    /// For `RestrictedClassic`, how the neutral variance is estimated in the population and in the
    /// baseline.
    pub estimators: Vec<NeutralEstimator>,
}

impl MomentTest {
    pub fn check(&self, cells: usize) -> Result<()> {
        let is_complete = match self.statistic {
            Statistic::Welch | Statistic::Corrected => true,
            Statistic::Student | Statistic::RestrictedShared => self.terms.len() == 2,
            Statistic::RestrictedClassic => self.terms.len() == 4 && self.estimators.len() == 2,
        };
        require(is_complete, "test")?;
        Term::check(&self.terms, cells)
    }

    /// Whether the test models the neutral answers. Such a test needs the original answers, and
    /// cannot use the moments of transformed answers.
    pub fn models_neutral_answers(&self) -> bool {
        !self.estimators.is_empty()
    }

    /// Whether the test fits anything by iteration, which can be slow.
    pub fn is_iterative(&self) -> bool {
        self.estimators.contains(&NeutralEstimator::MaximumLikelihood)
    }

    #[inline(always)]
    pub fn estimate<S: Simd>(
        &self,
        simd: S,
        surveys: &(impl Surveys<S> + ?Sized),
        scratch: &mut DispersionScratch<S>,
    ) -> Estimate<S> {
        let terms = &self.terms[..];
        match self.statistic {
            Statistic::Welch => welch(simd, surveys, terms),
            Statistic::Corrected => corrected_welch(simd, surveys, terms),
            Statistic::Student => shared::student(
                surveys.moments(simd, terms[0].cell),
                surveys.moments(simd, terms[1].cell),
            ),
            Statistic::RestrictedShared => shared::restricted_shared(
                surveys.moments(simd, terms[0].cell),
                surveys.moments(simd, terms[1].cell),
            ),
            Statistic::RestrictedClassic => classic::restricted_classic(
                ClassicPopulation::new(simd, surveys, &terms[..2], self.estimators[0], scratch),
                ClassicPopulation::new(simd, surveys, &terms[2..], self.estimators[1], scratch),
            ),
        }
    }
}
