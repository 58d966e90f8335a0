//! How many of a list's J items apply: the beta-binomial family, and its binomial limit.
//!
//! Each item applies with the chance p = μ/J, and the dispersion ρ is the correlation between two
//! items. The binomial distribution is the ordinary point ρ = 0. As in Pólya's urn,
//!
//! f(k) = C(J, k) Π_{t<k} (p(1 − ρ) + tρ) Π_{t<J−k} ((1 − p)(1 − ρ) + tρ) / Π_{t<J} (1 − ρ + tρ).

use super::LogChance;
use crate::elementary::ln;
use crate::lanes::*;

pub const LONGEST_LIST: u32 = 50;
/// At one, everybody would answer 0 or J.
pub const MOST_CORRELATION: f64 = 1.0 - 1e-9;
/// An item's chance stops this short of its ends.
const EDGE: f64 = 1e-15;

/// The factors level × (1 − ρ) + tρ of one product.
struct Urn<S: Simd> {
    level: Lanes<S>,
    /// How the level moves with the mean.
    slope: Lanes<S>,
    /// `None` in the binomial family, whose factors are all the `first`.
    correlation: Option<Lanes<S>>,
    first: LogChance<S>,
}

impl<S: Simd> Urn<S> {
    #[inline(always)]
    fn new(level: Lanes<S>, slope: Lanes<S>, correlation: Option<Lanes<S>>) -> Self {
        let zero = splat(level.token(), 0.0);
        let first = factor(level, slope, correlation.unwrap_or(zero), zero);
        Self { level, slope, correlation, first }
    }

    #[inline(always)]
    fn factor(&self, draw: Lanes<S>) -> LogChance<S> {
        match self.correlation {
            Some(correlation) => factor(self.level, self.slope, correlation, draw),
            None => self.first,
        }
    }
}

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

/// Appends the chances of 0, 1, ..., up to the longest of the lanes' `length`.
#[inline(always)]
pub fn chances<S: Simd>(
    mean: Lanes<S>,
    correlation: Option<Lanes<S>>,
    length: Lanes<S>,
    out: &mut Vec<LogChance<S>>,
) {
    let (simd, share, longest) = (mean.token(), 1.0 / length, length.reduce_max() as usize);
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let applies = Urn::new((mean * share).max(EDGE), share, correlation);
    let does_not = Urn::new(((length - mean) * share).max(EDGE), -share, correlation);
    let mut product = LogChance::constant(zero);
    if let Some(correlation) = correlation {
        for draw in (0..longest).map(|draw| draw as f64) {
            let divided = product - factor(one, zero, correlation, splat(simd, draw));
            product = divided.or(length.simd_gt(draw), product);
        }
    }
    // Upwards for the items that apply and downwards for the others, so that nothing cancels.
    let mut ways = one;
    for k in (0..=longest).map(|k| k as f64) {
        out.push(LogChance { value: product.value + ln(ways), ..product });
        product = product + applies.factor(splat(simd, k));
        ways *= (length - k).max(1.0) * (1.0 / (k + 1.0));
    }
    let mut product = LogChance::constant(zero);
    for (k, chance) in out.iter_mut().enumerate().rev() {
        let others = length - k as f64;
        let further = product + does_not.factor((others - 1.0).max(0.0));
        product = further.or(others.simd_gt(0.0), product);
        *chance = (*chance + product).or(others.simd_ge(0.0), LogChance::impossible(simd));
    }
}
