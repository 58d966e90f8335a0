//! How many of a list's J items apply: the beta-binomial family, and its binomial limit.
//!
//! Each item applies with the chance p = μ/J, and the dispersion ρ is the correlation between two
//! items. The binomial distribution is the ordinary point ρ = 0. As in Pólya's urn,
//!
//! f(k) = C(J, k) Π_{t<k} (p(1 − ρ) + tρ) Π_{t<J−k} ((1 − p)(1 − ρ) + tρ) / Π_{t<J} (1 − ρ + tρ).

use std::sync::LazyLock;

use super::LogChance;
use crate::elementary::{SHIFTER, ln};
use crate::lanes::*;
use crate::limits::MAX_LIST_LENGTH;

/// At one, everybody would answer 0 or J.
pub const MOST_CORRELATION: f64 = 1.0 - 1e-9;
/// An item's chance stops this short of its ends.
const EDGE: f64 = 1e-15;

/// log C(J, k), by J and k.
static WAYS: LazyLock<[[f64; SIDE]; SIDE]> = LazyLock::new(|| {
    let factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let ways = |j: usize, k: usize| factorial(j) - (factorial(k) + factorial(j.abs_diff(k)));
    std::array::from_fn(|j| std::array::from_fn(|k| ways(j, k)))
});
const SIDE: usize = (MAX_LIST_LENGTH as usize + 1).next_power_of_two();

pub struct List<S: Simd> {
    length: Lanes<S>,
    /// The chance that an item applies, and that it does not; then how the first moves with the mean.
    levels: [Lanes<S>; 2],
    slope: Lanes<S>,
}

/// Without a correlation, each product's factors are alike.
pub struct Binomial<'a, S: Simd> {
    list: &'a List<S>,
    factors: [LogChance<S>; 2],
}

impl<S: Simd> List<S> {
    #[inline(always)]
    pub fn new(mean: Lanes<S>, length: Lanes<S>) -> Self {
        let slope = 1.0 / length;
        Self {
            length,
            levels: [(mean * slope).max(EDGE), ((length - mean) * slope).max(EDGE)],
            slope,
        }
    }

    #[inline(always)]
    pub fn binomial(&self) -> Binomial<'_, S> {
        let ([applies, does_not], zero) = (self.levels, splat(self.length.token(), 0.0));
        let factors =
            [factor(applies, self.slope, zero, zero), factor(does_not, -self.slope, zero, zero)];
        Binomial { list: self, factors }
    }

    /// The chance of `answer`, from the `product` of its factors.
    #[inline(always)]
    fn chance(&self, answer: Lanes<S>, product: LogChance<S>) -> LogChance<S> {
        let (simd, ways) = (answer.token(), WAYS.as_flattened());
        let place = (self.length * SIDE as f64 + answer + SHIFTER).to_array();
        let ways =
            Lanes::from_fn(simd, |lane| ways[place[lane].to_bits() as usize % (SIDE * SIDE)]);
        let possible = answer.simd_ge(0.0) & answer.simd_le(self.length);
        LogChance { value: product.value + ways, ..product }
            .or(possible, LogChance::impossible(simd))
    }

    /// Appends the chances of 0, 1, ..., up to the longest of the lanes' lengths.
    #[inline(always)]
    pub fn chances(&self, correlation: Option<Lanes<S>>, out: &mut Vec<LogChance<S>>) {
        let Self { length, levels: [applies, does_not], slope } = *self;
        let (simd, longest) = (length.token(), length.reduce_max() as usize);
        let Some(rho) = correlation else {
            let binomial = self.binomial();
            for k in 0..=longest {
                out.push(binomial.chance(splat(simd, k as f64)));
            }
            return;
        };
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let mut product = LogChance::constant(zero);
        for draw in (0..longest).map(|draw| draw as f64) {
            let divided = product - factor(one, zero, rho, splat(simd, draw));
            product = divided.or(length.simd_gt(draw), product);
        }
        // Upwards for the items that apply and downwards for the others, so that nothing cancels.
        out.push(product);
        for draw in 0..longest {
            product = product + factor(applies, slope, rho, splat(simd, draw as f64));
            out.push(product);
        }
        let mut product = LogChance::constant(zero);
        for (k, chance) in out.iter_mut().enumerate().rev() {
            let others = length - k as f64;
            if k < longest {
                let further = product + factor(does_not, -slope, rho, (others - 1.0).max(0.0));
                product = further.or(others.simd_gt(0.0), product);
            }
            *chance = self.chance(splat(simd, k as f64), *chance + product);
        }
    }
}

impl<S: Simd> Binomial<'_, S> {
    #[inline(always)]
    pub fn chance(&self, answer: Lanes<S>) -> LogChance<S> {
        let [applies, does_not] = self.factors;
        self.list.chance(answer, applies.weighted(does_not, [answer, self.list.length - answer]))
    }
}

/// One factor of a product: level × (1 − ρ) + draw × ρ.
#[inline(always)]
fn factor<S: Simd>(
    level: Lanes<S>,
    slope: Lanes<S>,
    rho: Lanes<S>,
    draw: Lanes<S>,
) -> LogChance<S> {
    let value = level * (1.0 - rho) + draw * rho;
    let inverse = 1.0 / value;
    let (mean, dispersion) = (slope * (1.0 - rho) * inverse, (draw - level) * inverse);
    LogChance {
        value: ln(value),
        first: [mean, dispersion],
        second: [-mean * mean, -slope * inverse - mean * dispersion, -dispersion * dispersion],
    }
}
