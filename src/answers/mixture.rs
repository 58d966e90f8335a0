//! What the sensitive answer adds: a treated respondent reports k with probability f(k) × lift.

use super::{AlongMean, CountFamily, DISPERSION, Local, MEAN, PREVALENCE};
use crate::lanes::*;

/// 1 − π + π × ratio: the probability of an answer with treatment over that without.
#[inline(always)]
pub fn lift<S: Simd>(prevalence: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
    (1.0 - prevalence) + prevalence * ratio
}

/// The lift times the ratio's `divisor`, which takes no division.
#[inline(always)]
pub fn scaled_lift<S: Simd>(prevalence: Lanes<S>, answer: Lanes<S>, divisor: Lanes<S>) -> Lanes<S> {
    (1.0 - prevalence) * divisor + prevalence * answer
}

/// Gathers the derivatives of Σ count × log(lift) over a treatment group's answers.
///
/// All follow from the slope s = (ratio − 1)/lift, as 1/lift = 1 − πs and ratio/lift = 1 + (1 − π)s.
pub struct Mixture<'a, S: Simd, M> {
    model: &'a M,
    prevalence: Lanes<S>,
    score: Lanes<S>,
    information: Lanes<S>,
    /// Σ ratio/lift, weighted by the first and by the second φ-derivative of log ratio.
    yes: [Lanes<S>; 2],
    /// Σ ratio/lift², weighted by the first φ-derivative of log ratio and by its square.
    cross: [Lanes<S>; 2],
}

impl<'a, S: Simd, M: CountFamily<S>> Mixture<'a, S, M> {
    #[inline(always)]
    pub fn new(model: &'a M, prevalence: Lanes<S>) -> Self {
        let zero = splat(prevalence.token(), 0.0);
        Self { model, prevalence, score: zero, information: zero, yes: [zero; 2], cross: [zero; 2] }
    }

    #[inline(always)]
    pub fn add(&mut self, answer: Lanes<S>, count: Lanes<S>) {
        let [above, below] = self.slope(answer);
        self.add_slope(answer, count, above / below);
    }

    /// Divisions set the pace, so two answers share one.
    #[inline(always)]
    pub fn add_two(&mut self, answers: [Lanes<S>; 2], counts: [Lanes<S>; 2]) {
        let ([a, b], [c, d]) = (self.slope(answers[0]), self.slope(answers[1]));
        let inverse = 1.0 / (b * d);
        self.add_slope(answers[0], counts[0], a * d * inverse);
        self.add_slope(answers[1], counts[1], c * b * inverse);
    }

    /// As a fraction.
    #[inline(always)]
    fn slope(&self, answer: Lanes<S>) -> [Lanes<S>; 2] {
        let divisor = self.model.divisor(answer);
        [answer - divisor, scaled_lift(self.prevalence, answer, divisor)]
    }

    #[inline(always)]
    fn add_slope(&mut self, answer: Lanes<S>, count: Lanes<S>, slope: Lanes<S>) {
        let score = count * slope;
        self.score += score;
        self.information += score * slope;
        if M::DISPERSED {
            let [first, second] = self.model.ratio_along_dispersion(answer);
            let yes = count + (1.0 - self.prevalence) * score;
            let cross = yes * first * (1.0 - self.prevalence * slope);
            self.yes[0] += yes * first;
            self.yes[1] += yes * second;
            self.cross[0] += cross;
            self.cross[1] += cross * first;
        }
    }

    /// The counts add up to `size`.
    #[inline(always)]
    pub fn local(&self, size: f64) -> Local<S> {
        let Self { prevalence, score, information, yes, cross, .. } = *self;
        let AlongMean { first, second, mixed } = self.model.ratio_along_mean();
        let spread = prevalence * (1.0 - prevalence);
        let expected = prevalence * size + spread * score;
        let crossed = (1.0 - prevalence * 2.0) * score - spread * information + size;
        let mut local = Local::zero(prevalence.token());
        local.gradient = [expected * first, prevalence * yes[0], score];
        *local.second_mut(MEAN, MEAN) = expected * second + spread * crossed * first * first;
        *local.second_mut(MEAN, DISPERSION) = expected * mixed + spread * cross[0] * first;
        *local.second_mut(DISPERSION, DISPERSION) = prevalence * yes[1] + spread * cross[1];
        *local.second_mut(MEAN, PREVALENCE) = crossed * first;
        *local.second_mut(DISPERSION, PREVALENCE) = cross[0];
        *local.second_mut(PREVALENCE, PREVALENCE) = -information;
        local
    }
}
