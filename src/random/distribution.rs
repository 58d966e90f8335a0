//! The distributions of the answers that are simulated.
//!
//! A *mass* here is a probability that has not been normalised.

use super::alias::AliasTables;
use super::stream::Stream;
use crate::error::{Error, Result, require};
use crate::lanes::*;
use crate::limits::{MAX_ANSWER, MAX_GROUP_SIZE};

/// An outcome that is less likely than this fraction of the mode is beyond a double's precision.
const NEGLIGIBLE: f64 = 1.0 / (1u64 << 60) as f64;

/// A Poisson, negative binomial or binomial distribution. The probabilities of all three follow
/// f(k + 1) = f(k) × scale × (base + slope × k)/(k + 1).
#[derive(Clone, Copy)]
pub struct Recurrence {
    base: f64,
    slope: f64,
    scale: f64,
    variance: f64,
}

impl Recurrence {
    /// The negative binomial distribution, or the Poisson at a dispersion of zero.
    pub fn count(mean: f64, dispersion: f64) -> Self {
        let inflation = 1.0 + mean * dispersion;
        Self { base: 1.0, slope: dispersion, scale: mean / inflation, variance: mean * inflation }
    }

    pub fn binomial(trials: u32, p: f64) -> Self {
        let base = f64::from(trials);
        Self { base, slope: -1.0, scale: p / (1.0 - p), variance: base * p * (1.0 - p) }
    }

    fn is_binomial(&self) -> bool {
        self.slope < 0.0
    }

    /// Roughly how many outcomes are not negligible.
    pub fn width(&self) -> f64 {
        // A normal density is negligible 9.1 standard deviations from its mean.
        let bell = 18.3 * self.variance.sqrt() + 8.0;
        if self.is_binomial() {
            bell.min(self.base + 1.0)
        } else {
            // The negative binomial adds a geometric tail, which must fall by a factor of e⁴².
            bell + 42.0 * self.slope * self.scale / (1.0 - self.slope * self.scale)
        }
    }

    /// Replaces `masses` by the probabilities relative to the mode's, and returns the outcome of
    /// the first. Returns `None` if there would be more than `max_length` of them.
    pub fn masses(&self, masses: &mut Vec<f64>, max_length: usize) -> Option<f64> {
        let Self { base, slope, scale, .. } = *self;
        masses.clear();
        if scale == f64::INFINITY {
            // Every trial of this binomial succeeds.
            masses.push(1.0);
            return Some(base);
        }
        let max_outcome = if self.is_binomial() { base } else { f64::MAX };
        let mode = ((base - slope) * scale / (1.0 - slope * scale)).floor().clamp(0.0, max_outcome);

        let (mut k, mut mass) = (mode, 1.0);
        while k > 0.0 && mass > NEGLIGIBLE && masses.len() <= max_length {
            mass *= k / (scale * (base + slope * (k - 1.0)));
            masses.push(mass);
            k -= 1.0;
        }
        let first_outcome = k;
        masses.reverse();

        (k, mass) = (mode, 1.0);
        while mass > NEGLIGIBLE && masses.len() <= max_length {
            masses.push(mass);
            mass *= scale * (base + slope * k) / (k + 1.0);
            k += 1.0;
        }
        (masses.len() <= max_length).then_some(first_outcome)
    }
}

/// The distribution of the answers to a neutral question, or to the double design's two.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// The negative binomial distribution, or the Poisson at a dispersion of zero.
    Count { mean: f64, dispersion: f64 },
    /// The masses of the answers 0, 1, 2, ...
    Pmf(Vec<f64>),
    /// Each possible pair of answers, as [`pack_pair`] gives it, with its mass.
    Pairs(Vec<(u32, f64)>),
}

/// Packs two answers into one number, so that a table of pairs is drawn as any other table is.
pub fn pack_pair([first, second]: [u16; 2]) -> u32 {
    u32::from(first) << 16 | u32::from(second)
}

#[inline(always)]
pub fn unpack_pair(pair: u32) -> [u32; 2] {
    [pair >> 16, pair & 0xffff]
}

impl Distribution {
    /// The first possible answer, and the masses of the answers from there on.
    pub fn masses(&self) -> Result<(u32, Vec<f64>)> {
        match self {
            &Self::Count { mean, dispersion } => {
                let is_valid = mean >= 0.0 && dispersion >= 0.0 && (mean * dispersion).is_finite();
                require(is_valid, "distribution")?;
                let mut masses = Vec::new();
                let first = Recurrence::count(mean, dispersion).masses(&mut masses, MAX_ANSWER);
                let first = first.filter(|first| first + masses.len() as f64 <= MAX_ANSWER as f64);
                Ok((first.ok_or(Error::NeutralTooWide)? as u32, masses))
            }
            Self::Pmf(masses) => {
                require(are_masses(masses), "distribution")?;
                if masses.len() > MAX_ANSWER + 1 {
                    return Err(Error::NeutralTooWide);
                }
                let sum: f64 = masses.iter().sum();
                Ok((0, masses.iter().map(|mass| mass / sum).collect()))
            }
            Self::Pairs(_) => Err(Error::Invalid("distribution")),
        }
    }

    /// Fills `out` with independent answers.
    pub fn draw(&self, stream: &mut Stream, out: &mut [i64]) -> Result<()> {
        let (first, masses) = self.masses()?;
        let table = AliasTables::single(first, &masses);
        with_simd!(simd => table.draw(simd, stream, out, |out, answer| *out = answer.into()));
        Ok(())
    }
}

/// Whether these numbers can be normalised into probabilities.
pub fn are_masses(masses: &[f64]) -> bool {
    masses.iter().all(|&mass| mass >= 0.0) && masses.iter().sum::<f64>().is_normal()
}

/// A group of independent respondents that is to be simulated.
#[derive(Clone, Debug)]
pub struct Group {
    pub neutral: Distribution,
    /// This is zero for a control group, and if `neutral` already includes the sensitive answer,
    /// as a distribution of pairs always does.
    pub prevalence: f64,
    pub size: u32,
}

impl Group {
    pub fn new(neutral: Distribution, prevalence: f64, size: u32) -> Result<Self> {
        require((0.0..=1.0).contains(&prevalence), "prevalence")?;
        require((2..=MAX_GROUP_SIZE).contains(&size), "group size")?;
        if let Distribution::Pairs(pairs) = &neutral {
            let masses = || pairs.iter().map(|&(_, mass)| mass);
            let is_valid = masses().sum::<f64>().is_normal() && masses().all(|mass| mass > 0.0);
            require(is_valid && prevalence == 0.0 && size > 2, "pairs")?;
        } else {
            neutral.masses()?;
        }
        Ok(Self { neutral, prevalence, size })
    }

    /// Whether the group is one of the double design's, and so gives two answers.
    pub fn is_paired(&self) -> bool {
        matches!(self.neutral, Distribution::Pairs(_))
    }

    /// Each possible report, with its mass.
    pub fn reports(&self) -> Vec<(u32, f64)> {
        if let Distribution::Pairs(pairs) = &self.neutral {
            return pairs.clone();
        }
        let (first, masses) = self.neutral.masses().expect("checked on construction");
        let (given_no, given_yes) = (masses.iter().chain(&[0.0]), [0.0].iter().chain(&masses));
        let mix = |(no, yes): (&f64, &f64)| no * (1.0 - self.prevalence) + yes * self.prevalence;
        let reports = (first..).zip(given_no.zip(given_yes).map(mix));
        reports.filter(|&(_, mass)| mass > 0.0).collect()
    }
}
