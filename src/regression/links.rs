//! The inverse link functions, which turn a linear predictor into a mean or a probability.

use crate::elementary::exp;
use crate::lanes::*;

/// A linear predictor is clamped to this distance from zero. Larger values would make no practical
/// difference, and could overflow.
const MAX_PREDICTOR: f64 = 35.0;

#[inline(always)]
pub fn inverse_log<S: Simd>(predictor: Lanes<S>) -> Lanes<S> {
    exp(predictor.max(-MAX_PREDICTOR).min(MAX_PREDICTOR))
}

#[inline(always)]
pub fn inverse_logit<S: Simd>(predictor: Lanes<S>) -> Lanes<S> {
    1.0 / (1.0 + inverse_log(-predictor))
}

pub fn inverse_logs(mut predictors: Vec<f64>) -> Vec<f64> {
    with_simd!(simd => map_in_place(simd, &mut predictors, inverse_log));
    predictors
}

pub fn inverse_logits(mut predictors: Vec<f64>) -> Vec<f64> {
    with_simd!(simd => map_in_place(simd, &mut predictors, inverse_logit));
    predictors
}

pub fn logit(probability: f64) -> f64 {
    libm::log(probability / (1.0 - probability))
}
