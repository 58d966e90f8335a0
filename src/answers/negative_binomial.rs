//! The negative binomial family, with the dispersion φ = 1/r and so the variance μ + φμ²:
//!
//! log f(k) = k log(μ/(1 + μφ)) − log(1 + μφ)/φ + Σ_{j<k} log(1 + jφ) − log k!.
//!
//! The Poisson distribution is the ordinary point φ = 0, so a fit can reach it.

use super::count_family::{CountFamily, InDispersion, InMean};
use super::derivatives::{DISPERSION, Derivatives, MEAN};
use crate::elementary::{ln, ln_1p, polynomial, series};
use crate::lanes::*;

/// This is far beyond any fit: one answer of 100,000 among a billion zeros gives 1.4e10.
pub const MAX_DISPERSION: f64 = 1e15;

#[derive(Clone, Copy)]
pub struct NegativeBinomial<S: Simd> {
    mean: Lanes<S>,
    dispersion: Lanes<S>,
    inverse_mean: Lanes<S>,
    /// 1/(1 + μφ), which is the paper's 1 − p.
    q: Lanes<S>,
    /// μ/(1 + μφ), which is the paper's rp.
    rate: Lanes<S>,
}

impl<S: Simd> CountFamily<S> for NegativeBinomial<S> {
    const HAS_DISPERSION: bool = true;

    #[inline(always)]
    fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        let q = 1.0 / (1.0 + mean * dispersion);
        Self { mean, dispersion, inverse_mean: 1.0 / mean, q, rate: mean * q }
    }

    #[inline(always)]
    fn linear_part(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S> {
        // log(1 + μφ)/φ is μ times this factor, which tends to one at φ = 0.
        let excess = self.mean * self.dispersion;
        let factor = excess.simd_gt(0.0).select(ln_1p(excess) / excess, splat(size.token(), 1.0));
        total * ln(self.rate) - size * (self.mean * factor)
    }

    #[inline(always)]
    fn linear_part_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Derivatives<S> {
        let Self { mean, dispersion, inverse_mean, q, rate } = *self;
        let (residual, p, rate_squared) = (total - size * mean, rate * dispersion, rate * rate);
        let remainder = log_remainder(p, q);
        let mut derivatives = Derivatives::zero(mean.token());
        derivatives.gradient[MEAN] = residual * inverse_mean * q;
        derivatives.gradient[DISPERSION] =
            size * rate_squared * (0.5 + p * remainder) - total * rate;
        *derivatives.second_mut(MEAN, MEAN) =
            (total * dispersion + size) * dispersion * q * q - total * inverse_mean * inverse_mean;
        *derivatives.second_mut(MEAN, DISPERSION) = -residual * q * q;
        *derivatives.second_mut(DISPERSION, DISPERSION) =
            rate_squared * (total - size * rate * remainder * 2.0);
        derivatives
    }

    #[inline(always)]
    fn step_term(&self, step: Lanes<S>) -> Lanes<S> {
        ln_1p(step * self.dispersion)
    }

    /// Step j has the slope j/(1 + jφ). Divisions are the slowest part, so two steps share one.
    #[inline(always)]
    fn add_step_derivatives(
        &self,
        sums: &mut Derivatives<S>,
        first_step: usize,
        exceeding: &[Lanes<S>],
    ) {
        let (pairs, odd) = exceeding.as_chunks();
        let mut step = first_step as f64;
        let mut running = InDispersion {
            first: sums.gradient[DISPERSION],
            second: sums.second(DISPERSION, DISPERSION),
        };
        for &[count, next_count] in pairs {
            let divisor = self.dispersion * step + 1.0;
            let next_divisor = self.dispersion * (step + 1.0) + 1.0;
            let inverse = 1.0 / (divisor * next_divisor);
            add_step(&mut running, next_divisor * step * inverse, count);
            add_step(&mut running, divisor * (step + 1.0) * inverse, next_count);
            step += 2.0;
        }
        if let &[count] = odd {
            add_step(&mut running, step / (self.dispersion * step + 1.0), count);
        }
        sums.gradient[DISPERSION] = running.first;
        *sums.second_mut(DISPERSION, DISPERSION) = running.second;
    }

    #[inline(always)]
    fn ratio_divisor(&self, answer: Lanes<S>) -> Lanes<S> {
        self.rate * (1.0 + (answer - 1.0).max(0.0) * self.dispersion)
    }

    #[inline(always)]
    fn log_ratio_in_mean(&self) -> InMean<S> {
        let Self { dispersion, inverse_mean, q, .. } = *self;
        let first = -q * inverse_mean;
        InMean { first, second: -first * (inverse_mean + dispersion * q), mixed: q * q }
    }

    #[inline(always)]
    fn log_ratio_in_dispersion(&self, answer: Lanes<S>) -> InDispersion<S> {
        let last_step = (answer - 1.0).max(0.0);
        let step_slope = last_step / (last_step * self.dispersion + 1.0);
        let first = self.rate - step_slope;
        InDispersion { first, second: -first * (self.rate + step_slope) }
    }
}

/// Adds `count` times a step's derivatives. The second is minus the square of the first, `slope`.
#[inline(always)]
fn add_step<S: Simd>(sums: &mut InDispersion<S>, slope: Lanes<S>, count: Lanes<S>) {
    sums.first += count * slope;
    sums.second -= count * slope * slope;
}

/// (−log(1 − p) − p − p²/2)/p³. For a small p the subtraction would cancel, so the series is used.
#[inline(always)]
fn log_remainder<S: Simd>(p: Lanes<S>, one_minus_p: Lanes<S>) -> Lanes<S> {
    const SERIES: [f64; 16] =
        series(1.0, [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18]);
    let is_small = p.simd_lt(0.1);
    let mut remainder = splat(p.token(), 0.0);
    if is_small.any_true() {
        remainder = polynomial(p, &SERIES);
    }
    if !is_small.all_true() {
        let direct = (-ln(one_minus_p) - p - p * p * 0.5) * (1.0 / (p * p * p));
        remainder = is_small.select(remainder, direct);
    }
    remainder
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    fn family(mean: f64, dispersion: f64) -> NegativeBinomial<impl Simd> {
        NegativeBinomial::new(splat(portable(), mean), splat(portable(), dispersion))
    }

    #[test]
    fn the_ratio_is_that_of_neighbouring_probabilities() {
        // k(1 + μφ)/(μ(1 + (k − 1)φ)) at k = 3, μ = 2 and φ = 1/4.
        let family = family(2.0, 0.25);
        assert_close(family.ratio(splat(family.mean.token(), 3.0))[0], 1.5);
    }

    /// At the Poisson limit, one answer's score in the dispersion is ((k − μ)² − k)/2.
    #[test]
    fn the_score_at_no_dispersion_is_the_test_of_overdispersion() {
        let family = family(2.0, 0.0);
        let (one, five) = (splat(family.mean.token(), 1.0), splat(family.mean.token(), 5.0));
        let mut derivatives = family.linear_part_derivatives(one, five);
        family.add_step_derivatives(&mut derivatives, 0, &[one; 5]);
        assert_close(derivatives.gradient[DISPERSION][0], (9.0 - 5.0) / 2.0);
        assert_close(derivatives.gradient[MEAN][0], 5.0 / 2.0 - 1.0);
    }
}
