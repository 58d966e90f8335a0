//! How many of a list's J items apply: the beta-binomial family, and its binomial limit.
//!
//! Each item applies with the probability p = μ/J, and the dispersion ρ is the correlation between
//! two items. The binomial distribution is the ordinary point ρ = 0. As in Pólya's urn, where t
//! counts the earlier draws of one kind,
//!
//! f(k) = C(J, k) Π_{t<k} (p(1 − ρ) + tρ) Π_{t<J−k} ((1 − p)(1 − ρ) + tρ) / Π_{t<J} (1 − ρ + tρ).

use std::sync::LazyLock;

use super::log_probability::LogProbability;
use crate::elementary::{SHIFTER, ln};
use crate::lanes::*;
use crate::limits::MAX_LIST_LENGTH;

/// At a correlation of one, everybody would answer 0 or J.
pub const MAX_CORRELATION: f64 = 1.0 - 1e-9;
/// An item's probability is kept this far from 0 and 1.
const MARGIN: f64 = 1e-15;

/// The number of rows and columns in the table of binomial coefficients. With a power of two, an
/// index needs no bounds check.
const SIDE: usize = (MAX_LIST_LENGTH as usize + 1).next_power_of_two();

/// log C(J, k), indexed by J and k.
static LOG_COEFFICIENTS: LazyLock<[[f64; SIDE]; SIDE]> = LazyLock::new(|| {
    let log_factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let log_coefficient =
        |j: usize, k: usize| log_factorial(j) - (log_factorial(k) + log_factorial(j.abs_diff(k)));
    std::array::from_fn(|j| std::array::from_fn(|k| log_coefficient(j, k)))
});

/// A list of items that each apply with the same probability.
pub struct ItemList<S: Simd> {
    length: Lanes<S>,
    /// The probability that an item applies, and that it does not.
    p: Lanes<S>,
    q: Lanes<S>,
    /// The derivative of p in the mean, which is 1/J.
    p_per_mean: Lanes<S>,
}

/// A list of independent items, for which all the factors of each product are equal.
pub struct Binomial<'a, S: Simd> {
    list: &'a ItemList<S>,
    log_p: LogProbability<S>,
    log_q: LogProbability<S>,
}

impl<S: Simd> ItemList<S> {
    #[inline(always)]
    pub fn new(mean: Lanes<S>, length: Lanes<S>) -> Self {
        let p_per_mean = 1.0 / length;
        let p = (mean * p_per_mean).max(MARGIN);
        let q = ((length - mean) * p_per_mean).max(MARGIN);
        Self { length, p, q, p_per_mean }
    }

    #[inline(always)]
    pub fn binomial(&self) -> Binomial<'_, S> {
        let zero = splat(self.length.token(), 0.0);
        Binomial {
            list: self,
            log_p: urn_factor(self.p, self.p_per_mean, zero, zero),
            log_q: urn_factor(self.q, -self.p_per_mean, zero, zero),
        }
    }

    /// Appends the binomial probabilities of 0, 1, ..., up to the longest of the lanes' lists.
    #[inline(always)]
    pub fn push_binomial(&self, out: &mut Vec<LogProbability<S>>) {
        let (simd, binomial) = (self.length.token(), self.binomial());
        for k in 0..=self.length.reduce_max() as usize {
            out.push(binomial.log_probability(splat(simd, k as f64)));
        }
    }

    /// Fills the empty `out` with the beta-binomial probabilities of the same answers.
    #[inline(always)]
    pub fn push_beta_binomial(&self, rho: Lanes<S>, out: &mut Vec<LogProbability<S>>) {
        let Self { length, p, q, p_per_mean } = *self;
        let (simd, longest) = (length.token(), length.reduce_max() as usize);
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));

        // Start from one over the denominator.
        let mut product = LogProbability::constant(zero);
        for t in (0..longest).map(|t| t as f64) {
            let divided = product - urn_factor(one, zero, rho, splat(simd, t));
            product = LogProbability::select(length.simd_gt(t), divided, product);
        }

        // The product for the items that apply is built upwards from k = 0, and the product for
        // the others downwards from k = J. So no factor is ever divided out, and nothing cancels.
        out.push(product);
        for t in 0..longest {
            product = product + urn_factor(p, p_per_mean, rho, splat(simd, t as f64));
            out.push(product);
        }
        let mut product = LogProbability::constant(zero);
        for (k, entry) in out.iter_mut().enumerate().rev() {
            let others = length - k as f64;
            if k < longest {
                let longer = product + urn_factor(q, -p_per_mean, rho, (others - 1.0).max(0.0));
                product = LogProbability::select(others.simd_gt(0.0), longer, product);
            }
            *entry = self.times_coefficient(splat(simd, k as f64), *entry + product);
        }
    }

    /// Multiplies a `product` by C(J, k). An answer outside 0 to J is impossible.
    #[inline(always)]
    fn times_coefficient(&self, answer: Lanes<S>, product: LogProbability<S>) -> LogProbability<S> {
        let (simd, table) = (answer.token(), LOG_COEFFICIENTS.as_flattened());
        let index = (self.length * SIDE as f64 + answer + SHIFTER).to_array();
        let coefficient =
            Lanes::from_fn(simd, |lane| table[index[lane].to_bits() as usize % (SIDE * SIDE)]);
        LogProbability::select(
            answer.simd_ge(0.0) & answer.simd_le(self.length),
            LogProbability { value: product.value + coefficient, ..product },
            LogProbability::impossible(simd),
        )
    }
}

impl<S: Simd> Binomial<'_, S> {
    #[inline(always)]
    pub fn log_probability(&self, answer: Lanes<S>) -> LogProbability<S> {
        let others = self.list.length - answer;
        let product = LogProbability::weighted_sum(self.log_p, answer, self.log_q, others);
        self.list.times_coefficient(answer, product)
    }
}

/// One factor of the urn's products, p(1 − ρ) + tρ.
#[inline(always)]
fn urn_factor<S: Simd>(
    p: Lanes<S>,
    p_per_mean: Lanes<S>,
    rho: Lanes<S>,
    t: Lanes<S>,
) -> LogProbability<S> {
    let factor = p * (1.0 - rho) + t * rho;
    let inverse = 1.0 / factor;
    let d_mean = p_per_mean * (1.0 - rho) * inverse;
    let d_dispersion = (t - p) * inverse;
    LogProbability {
        value: ln(factor),
        d_mean,
        d_dispersion,
        d2_mean: -d_mean * d_mean,
        d2_mixed: -p_per_mean * inverse - d_mean * d_dispersion,
        d2_dispersion: -d_dispersion * d_dispersion,
    }
}
