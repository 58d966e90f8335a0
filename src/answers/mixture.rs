//! What the sensitive answer adds: a treated respondent reports k with probability f(k) × lift.

use super::{AlongMean, AnswerModel, DISPERSION, Local, MEAN, PREVALENCE};
use crate::lanes::*;

/// 1 − π + π × ratio: the probability of an answer with treatment over that without.
#[inline(always)]
pub fn lift<S: Simd>(prevalence: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
    (1.0 - prevalence) + prevalence * ratio
}

/// Gathers the derivatives of Σ count × log(lift) over a treatment group's answers.
pub struct Mixture<'a, S: Simd, M> {
    model: &'a M,
    prevalence: Lanes<S>,
    score: Lanes<S>,
    information: Lanes<S>,
    /// Σ ratio/lift, then weighted by the first and by the second φ-derivative of log ratio.
    yes: [Lanes<S>; 3],
    /// Σ ratio/lift², then weighted by the first φ-derivative of log ratio and by its square.
    cross: [Lanes<S>; 3],
}

impl<'a, S: Simd, M: AnswerModel<S>> Mixture<'a, S, M> {
    #[inline(always)]
    pub fn new(model: &'a M, prevalence: Lanes<S>) -> Self {
        let zero = splat(prevalence.token(), 0.0);
        Self { model, prevalence, score: zero, information: zero, yes: [zero; 3], cross: [zero; 3] }
    }

    #[inline(always)]
    pub fn add(&mut self, answer: Lanes<S>, count: Lanes<S>) {
        let ratio = self.model.ratio(answer);
        let inverse = 1.0 / lift(self.prevalence, ratio);
        let slope = (ratio - 1.0) * inverse;
        self.score += count * slope;
        self.information += count * slope * slope;
        let yes = count * ratio * inverse;
        let cross = yes * inverse;
        self.yes[0] += yes;
        self.cross[0] += cross;
        if M::DISPERSED {
            let [first, second] = self.model.ratio_along_dispersion(answer);
            self.yes[1] += yes * first;
            self.yes[2] += yes * second;
            self.cross[1] += cross * first;
            self.cross[2] += cross * first * first;
        }
    }

    #[inline(always)]
    pub fn local(&self) -> Local<S> {
        let Self { prevalence, yes, cross, .. } = *self;
        let AlongMean { first, second, mixed } = self.model.ratio_along_mean();
        let (expected, spread) = (prevalence * yes[0], prevalence * (1.0 - prevalence));
        let mut local = Local::zero(prevalence.token());
        local.gradient = [expected * first, prevalence * yes[1], self.score];
        *local.second_mut(MEAN, MEAN) = expected * second + spread * cross[0] * first * first;
        *local.second_mut(MEAN, DISPERSION) = expected * mixed + spread * cross[1] * first;
        *local.second_mut(DISPERSION, DISPERSION) = prevalence * yes[2] + spread * cross[2];
        *local.second_mut(MEAN, PREVALENCE) = cross[0] * first;
        *local.second_mut(DISPERSION, PREVALENCE) = cross[1];
        *local.second_mut(PREVALENCE, PREVALENCE) = -self.information;
        local
    }
}
