//! A weakly informative prior, with which every coefficient of a nonlinear model is finite.
//!
//! The standardised coefficients are independent and normal about zero. So a slope's prior is for a
//! change of one standard deviation in its term, and the intercept's is for the average respondent.

use super::model_matrix::ModelMatrix;

/// The prior's standard deviations for a prevalence's log-odds.
const SLOPE: f64 = 1.0;
const INTERCEPT: f64 = 2.5;
/// The control group determines the neutral mean well, so its prior only keeps it finite.
const NEUTRAL: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum Prior {
    Flat,
    Weak,
}

impl Prior {
    /// One over the prior variance of each coefficient of a prevalence.
    pub(super) fn of_prevalence(self, terms: &ModelMatrix) -> Vec<f64> {
        let intercept = terms.standardisation.intercept;
        let deviation = |term| if intercept == Some(term) { INTERCEPT } else { SLOPE };
        (0..terms.width()).map(|term| self.precision(deviation(term))).collect()
    }

    /// One over the prior variance of each coefficient of a neutral mean.
    pub(super) fn of_neutral_mean(self, terms: &ModelMatrix) -> Vec<f64> {
        vec![self.precision(NEUTRAL); terms.width()]
    }

    fn precision(self, deviation: f64) -> f64 {
        if self == Self::Flat { 0.0 } else { 1.0 / (deviation * deviation) }
    }
}
