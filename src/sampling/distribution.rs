//! The distributions of answers, as lists of probabilities.

use super::alias::Alias;
use super::stream::Stream;
use crate::error::{Error, Result, require};
use crate::lanes::*;
use crate::limits::{MAX_ANSWER, MAX_GROUP_SIZE};

/// Outcomes less likely than this fraction of the mode are beyond a double's precision.
const NEGLIGIBLE: f64 = 1.0 / (1u64 << 60) as f64;

/// The Poisson, negative binomial and binomial distributions, whose probabilities all follow
/// f(k + 1) = f(k) × scale × (base + slope × k)/(k + 1).
#[derive(Clone, Copy)]
pub struct Recurrence {
    base: f64,
    slope: f64,
    scale: f64,
    variance: f64,
}

impl Recurrence {
    pub fn count(mean: f64, dispersion: f64) -> Self {
        let inflation = 1.0 + mean * dispersion;
        Self { base: 1.0, slope: dispersion, scale: mean / inflation, variance: mean * inflation }
    }

    pub fn binomial(trials: u32, p: f64) -> Self {
        let base = f64::from(trials);
        Self { base, slope: -1.0, scale: p / (1.0 - p), variance: base * p * (1.0 - p) }
    }

    /// Roughly how many outcomes are not negligible.
    pub fn width(&self) -> f64 {
        let bell = 18.3 * self.variance.sqrt() + 8.0;
        if self.slope < 0.0 {
            bell.min(self.base + 1.0)
        } else {
            bell + 42.0 * self.slope * self.scale / (1.0 - self.slope * self.scale)
        }
    }

    /// Replaces `weights` by the probabilities relative to the mode's, and returns the first
    /// outcome. Returns `None` if there would be more than `most`.
    pub fn weights(&self, weights: &mut Vec<f64>, most: usize) -> Option<f64> {
        let Self { base, slope, scale, .. } = *self;
        weights.clear();
        if scale == f64::INFINITY {
            weights.push(1.0);
            return Some(base);
        }
        let mode = ((base - slope) * scale / (1.0 - slope * scale))
            .floor()
            .clamp(0.0, if slope < 0.0 { base } else { f64::MAX });
        let (mut k, mut weight) = (mode, 1.0);
        while k > 0.0 && weight > NEGLIGIBLE && weights.len() <= most {
            weight *= k / (scale * (base + slope * (k - 1.0)));
            weights.push(weight);
            k -= 1.0;
        }
        let first = k;
        weights.reverse();
        (k, weight) = (mode, 1.0);
        while weight > NEGLIGIBLE && weights.len() <= most {
            weights.push(weight);
            weight *= scale * (base + slope * k) / (k + 1.0);
            k += 1.0;
        }
        (weights.len() <= most).then_some(first)
    }
}

/// A neutral question.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// Negative binomial, or Poisson at a dispersion of zero.
    Count { mean: f64, dispersion: f64 },
    /// Weights of the answers 0, 1, 2, ...
    Listed(Vec<f64>),
    /// Weights of pairs of answers, each [`packed`] into one number.
    Pairs(Vec<(u32, f64)>),
}

pub fn packed([first, second]: [u16; 2]) -> u32 {
    u32::from(first) << 16 | u32::from(second)
}

#[inline(always)]
pub fn unpacked(pair: u32) -> [u32; 2] {
    [pair >> 16, pair & 0xffff]
}

impl Distribution {
    /// The first possible answer, and the weights from there on.
    pub fn weights(&self) -> Result<(u32, Vec<f64>)> {
        match self {
            &Self::Count { mean, dispersion } => {
                require(
                    mean >= 0.0 && dispersion >= 0.0 && (mean * dispersion).is_finite(),
                    "distribution",
                )?;
                let mut weights = Vec::new();
                let first = Recurrence::count(mean, dispersion).weights(&mut weights, MAX_ANSWER);
                let first = first.filter(|first| first + weights.len() as f64 <= MAX_ANSWER as f64);
                Ok((first.ok_or(Error::NeutralTooWide)? as u32, weights))
            }
            Self::Listed(weights) => {
                let sum: f64 = weights.iter().sum();
                require(
                    sum.is_normal() && weights.iter().all(|&weight| weight >= 0.0),
                    "distribution",
                )?;
                if weights.len() > MAX_ANSWER + 1 {
                    return Err(Error::NeutralTooWide);
                }
                Ok((0, weights.iter().map(|weight| weight / sum).collect()))
            }
            Self::Pairs(_) => Err(Error::Invalid("distribution")),
        }
    }

    /// Fills `out` with independent answers.
    pub fn sample(&self, stream: &mut Stream, out: &mut [i64]) -> Result<()> {
        let (first, weights) = self.weights()?;
        let alias = Alias::single(first, &weights);
        with_simd!(simd => alias.draw(simd, stream, out, |out, answer| *out = answer.into()));
        Ok(())
    }
}

/// A group to be simulated. A control group has a prevalence of zero, and so has a group whose
/// pairs of answers already include the sensitive one.
#[derive(Clone, Debug)]
pub struct Group {
    pub neutral: Distribution,
    pub prevalence: f64,
    pub size: u32,
}

impl Group {
    pub fn new(neutral: Distribution, prevalence: f64, size: u32) -> Result<Self> {
        require((0.0..=1.0).contains(&prevalence), "prevalence")?;
        require((2..=MAX_GROUP_SIZE).contains(&size), "group size")?;
        if let Distribution::Pairs(pairs) = &neutral {
            let sum: f64 = pairs.iter().map(|pair| pair.1).sum();
            let valid = sum.is_normal() && pairs.iter().all(|pair| pair.1 > 0.0);
            require(valid && prevalence == 0.0 && size > 2, "pairs")?;
        } else {
            neutral.weights()?;
        }
        Ok(Self { neutral, prevalence, size })
    }

    pub fn is_paired(&self) -> bool {
        matches!(self.neutral, Distribution::Pairs(_))
    }

    /// Each possible report, with its weight.
    pub fn reports(&self) -> Vec<(u32, f64)> {
        if let Distribution::Pairs(pairs) = &self.neutral {
            return pairs.clone();
        }
        let (first, weights) = self.neutral.weights().expect("checked on construction");
        let (no, yes) = (weights.iter().chain(&[0.0]), [0.0].iter().chain(&weights));
        let mixed =
            no.zip(yes).map(|(no, yes)| no * (1.0 - self.prevalence) + yes * self.prevalence);
        (first..).zip(mixed).filter(|report| report.1 > 0.0).collect()
    }
}
