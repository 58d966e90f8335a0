//! A treated respondent's report, which is a mixture: P(Y = k) = (1 − π) f(k) + π f(k − 1).
//!
//! For unbounded counts this is f(k) times the *mixture factor* 1 − π + πR, where R is the ratio
//! f(k − 1)/f(k). [`MixtureSums`] adds up the factor's derivatives over a table. For bounded
//! answers, a [`ReportProbability`] mixes the two probabilities directly.

use super::count_family::{CountFamily, InMean};
use super::derivatives::{DISPERSION, Derivatives, MEAN, PREVALENCE};
use super::log_probability::{LogProbability, Rescaled};
use crate::elementary::ln;
use crate::lanes::*;

/// A prevalence is kept this far from 0 or 1 where a report would otherwise be impossible.
const PREVALENCE_MARGIN: f64 = 1e-14;

/// 1 − π + πR: the probability of a report in the treatment group over that in the control group.
#[inline(always)]
pub fn mixture_factor<S: Simd>(prevalence: Lanes<S>, ratio: Lanes<S>) -> Lanes<S> {
    (1.0 - prevalence) + prevalence * ratio
}

/// The mixture factor times the `divisor` of the ratio. This takes no division.
#[inline(always)]
pub fn scaled_mixture_factor<S: Simd>(
    prevalence: Lanes<S>,
    answer: Lanes<S>,
    divisor: Lanes<S>,
) -> Lanes<S> {
    (1.0 - prevalence) * divisor + prevalence * answer
}

/// Adds up the derivatives of Σ count × log M over a treatment group. M is the mixture factor.
///
/// They all follow from each answer's score in the prevalence, s = (R − 1)/M, because
/// 1/M = 1 − πs and R/M = 1 + (1 − π)s. Below, r′ and r″ are the derivatives of log R in the
/// dispersion.
pub struct MixtureSums<'a, S: Simd, F> {
    family: &'a F,
    prevalence: Lanes<S>,
    /// Σ s and Σ s².
    score: Lanes<S>,
    information: Lanes<S>,
    /// Σ r′R/M and Σ r″R/M.
    yes_first: Lanes<S>,
    yes_second: Lanes<S>,
    /// Σ r′R/M² and Σ r′²R/M².
    cross_first: Lanes<S>,
    cross_squared: Lanes<S>,
}

impl<'a, S: Simd, F: CountFamily<S>> MixtureSums<'a, S, F> {
    #[inline(always)]
    pub fn new(family: &'a F, prevalence: Lanes<S>) -> Self {
        let zero = splat(prevalence.token(), 0.0);
        Self {
            family,
            prevalence,
            score: zero,
            information: zero,
            yes_first: zero,
            yes_second: zero,
            cross_first: zero,
            cross_squared: zero,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, answer: Lanes<S>, count: Lanes<S>) {
        let (numerator, denominator) = self.score_fraction(answer);
        self.add_score(answer, count, numerator / denominator);
    }

    /// Adds two answers with one division, because divisions are the slowest part.
    #[inline(always)]
    pub fn add_two(&mut self, answers: [Lanes<S>; 2], counts: [Lanes<S>; 2]) {
        let (numerator_0, denominator_0) = self.score_fraction(answers[0]);
        let (numerator_1, denominator_1) = self.score_fraction(answers[1]);
        let inverse = 1.0 / (denominator_0 * denominator_1);
        self.add_score(answers[0], counts[0], numerator_0 * denominator_1 * inverse);
        self.add_score(answers[1], counts[1], numerator_1 * denominator_0 * inverse);
    }

    /// The numerator and the denominator of an answer's score s.
    #[inline(always)]
    fn score_fraction(&self, answer: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let divisor = self.family.ratio_divisor(answer);
        (answer - divisor, scaled_mixture_factor(self.prevalence, answer, divisor))
    }

    #[inline(always)]
    fn add_score(&mut self, answer: Lanes<S>, count: Lanes<S>, score: Lanes<S>) {
        let total_score = count * score;
        self.score += total_score;
        self.information += total_score * score;
        if F::HAS_DISPERSION {
            let log_ratio = self.family.log_ratio_in_dispersion(answer);
            let yes = count + (1.0 - self.prevalence) * total_score;
            let cross = yes * log_ratio.first * (1.0 - self.prevalence * score);
            self.yes_first += yes * log_ratio.first;
            self.yes_second += yes * log_ratio.second;
            self.cross_first += cross;
            self.cross_squared += cross * log_ratio.first;
        }
    }

    /// The derivatives, once counts that add up to `size` have been added.
    #[inline(always)]
    pub fn derivatives(&self, size: f64) -> Derivatives<S> {
        let Self { prevalence, score, information, .. } = *self;
        let InMean { first, second, mixed } = self.family.log_ratio_in_mean();
        let yes_variance = prevalence * (1.0 - prevalence);
        // These are Σ πR/M and Σ R/M².
        let expected_yeses = prevalence * size + yes_variance * score;
        let cross = (1.0 - prevalence * 2.0) * score - yes_variance * information + size;

        let mut derivatives = Derivatives::zero(prevalence.token());
        derivatives.gradient[MEAN] = expected_yeses * first;
        derivatives.gradient[DISPERSION] = prevalence * self.yes_first;
        derivatives.gradient[PREVALENCE] = score;
        *derivatives.second_mut(MEAN, MEAN) =
            expected_yeses * second + yes_variance * cross * first * first;
        *derivatives.second_mut(MEAN, DISPERSION) =
            expected_yeses * mixed + yes_variance * self.cross_first * first;
        *derivatives.second_mut(DISPERSION, DISPERSION) =
            prevalence * self.yes_second + yes_variance * self.cross_squared;
        *derivatives.second_mut(MEAN, PREVALENCE) = cross * first;
        *derivatives.second_mut(DISPERSION, PREVALENCE) = self.cross_first;
        *derivatives.second_mut(PREVALENCE, PREVALENCE) = -information;
        derivatives
    }
}

/// The probability of one bounded report, as a function of the prevalence.
#[derive(Clone, Copy)]
pub struct ReportProbability<S: Simd> {
    pub given_no: LogProbability<S>,
    pub given_yes: LogProbability<S>,
    /// The same two probabilities, in that order, without their logarithms.
    pub rescaled: Rescaled<S>,
}

impl<S: Simd> ReportProbability<S> {
    #[inline(always)]
    pub fn new(given_no: LogProbability<S>, given_yes: LogProbability<S>) -> Self {
        Self { given_no, given_yes, rescaled: Rescaled::new(given_no.value, given_yes.value) }
    }

    /// The joint probabilities of the report with a no and with a yes, both rescaled.
    #[inline(always)]
    fn joint(&self, prevalence: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let Rescaled { a: given_no, b: given_yes, .. } = self.rescaled;
        // The share of noes is kept above zero only if a yes cannot give this report, and the
        // other way round.
        let (margin, no_margin) = (splat(given_no.token(), PREVALENCE_MARGIN), given_no * 0.0);
        let fewest_noes = given_yes.simd_lt(PREVALENCE_MARGIN).select(margin, no_margin);
        let fewest_yeses = given_no.simd_lt(PREVALENCE_MARGIN).select(margin, no_margin);
        ((1.0 - prevalence).max(fewest_noes) * given_no, prevalence.max(fewest_yeses) * given_yes)
    }

    /// The logarithm of the report's probability.
    #[inline(always)]
    pub fn log(&self, prevalence: Lanes<S>) -> Lanes<S> {
        let (with_no, with_yes) = self.joint(prevalence);
        self.rescaled.log_scale + ln(with_no + with_yes)
    }

    /// The derivatives of `count` times that logarithm.
    #[inline(always)]
    pub fn derivatives(&self, prevalence: Lanes<S>, count: Lanes<S>) -> Derivatives<S> {
        let Self { given_no: no, given_yes: yes, rescaled } = *self;
        let (with_no, with_yes) = self.joint(prevalence);
        let inverse = 1.0 / (with_no + with_yes);
        let sum =
            LogProbability::derivatives_of_sum(no, with_no * inverse, yes, with_yes * inverse);
        let score = (rescaled.b - rescaled.a) * inverse;
        let cross = count * (rescaled.a * rescaled.b * inverse * inverse);

        let mut derivatives = Derivatives::zero(count.token());
        derivatives.gradient[MEAN] = count * sum.d_mean;
        derivatives.gradient[DISPERSION] = count * sum.d_dispersion;
        derivatives.gradient[PREVALENCE] = count * score;
        *derivatives.second_mut(MEAN, MEAN) = count * sum.d2_mean;
        *derivatives.second_mut(MEAN, DISPERSION) = count * sum.d2_mixed;
        *derivatives.second_mut(DISPERSION, DISPERSION) = count * sum.d2_dispersion;
        *derivatives.second_mut(MEAN, PREVALENCE) = cross * (yes.d_mean - no.d_mean);
        *derivatives.second_mut(DISPERSION, PREVALENCE) =
            cross * (yes.d_dispersion - no.d_dispersion);
        *derivatives.second_mut(PREVALENCE, PREVALENCE) = -count * score * score;
        derivatives
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::Poisson;
    use crate::testing::assert_close;

    /// For the Poisson family M = 1 − π + πk/μ. At π = 1/2, μ = 2 and k = 4 it is 3/2, with the
    /// derivatives M_π = 1, M_μ = −1/2, M_μμ = 1/2 and M_μπ = −1.
    #[test]
    fn the_sums_are_the_derivatives_of_the_log_factor() {
        let number = |value| splat(portable(), value);
        let family = Poisson::new(number(2.0), number(0.0));
        let mut sums = MixtureSums::new(&family, number(0.5));
        sums.add_two([number(4.0); 2], [number(1.0), number(2.0)]);
        let derivatives = sums.derivatives(3.0);
        assert_close(derivatives.gradient[PREVALENCE][0], 3.0 * (2.0 / 3.0));
        assert_close(derivatives.gradient[MEAN][0], 3.0 * (-1.0 / 3.0));
        assert_close(derivatives.second(PREVALENCE, PREVALENCE)[0], 3.0 * (-4.0 / 9.0));
        assert_close(derivatives.second(MEAN, MEAN)[0], 3.0 * (1.0 / 3.0 - 1.0 / 9.0));
        assert_close(derivatives.second(MEAN, PREVALENCE)[0], 3.0 * (-2.0 / 3.0 + 2.0 / 9.0));
    }

    #[test]
    fn a_report_mixes_its_probabilities_by_the_prevalence() {
        let number = |value| splat(portable(), value);
        let log = |probability| LogProbability::constant(number(libm::log(probability)));
        let report = ReportProbability::new(log(0.2), log(0.6));
        assert_close(report.log(number(0.25))[0], libm::log(0.3));
        let score = report.derivatives(number(0.25), number(1.0)).gradient[PREVALENCE];
        assert_close(score[0], 0.4 / 0.3);
    }

    #[test]
    fn a_report_that_needs_a_yes_stays_possible_at_a_prevalence_of_zero() {
        let simd = portable();
        let certain = LogProbability::constant(splat(simd, 0.0));
        let report = ReportProbability::new(LogProbability::impossible(simd), certain);
        assert_close(report.log(splat(simd, 0.0))[0], libm::log(PREVALENCE_MARGIN));
    }
}
