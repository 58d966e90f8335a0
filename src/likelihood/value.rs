//! The value of the log-likelihood. Searches run on derivatives, and need it only to pick a peak.

use super::terms::{Neutral, lift};
use super::{Family, Parameters};
use crate::lanes::*;
use crate::layout::{Layout, Question};
use crate::statistics::Surveys;
use crate::table::{Table, Tables};

/// Stands in for a mean of zero, at which the terms would divide zero by zero.
pub const LEAST_MEAN: f64 = 1e-30;

/// Σ log(1 + step × φ) over the steps below each of the answers 0, 1, 2, ...
pub fn log_steps(dispersion: f64) -> impl Iterator<Item = f64> {
    (0..).scan(0.0, move |sum, step: u32| {
        let below = *sum;
        *sum += (f64::from(step) * dispersion).ln_1p();
        Some(below)
    })
}

/// The logarithms of a neutral question's probabilities of the answers below `length`.
#[simd]
pub fn log_pmf<S: Simd>(simd: S, mean: f64, dispersion: f64, length: usize) -> Vec<f64> {
    let neutral =
        Neutral::<S, true>::new(splat(simd, mean.max(LEAST_MEAN)), splat(simd, dispersion));
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let at_zero = neutral.loglik(one, zero)[0];
    let per_unit = if mean > 0.0 { neutral.loglik(zero, one)[0] } else { f64::MIN };
    let terms = (0..length).map(|k| k as f64).zip(log_steps(dispersion));
    terms.map(|(k, steps)| at_zero + k * per_unit + steps - libm::lgamma(k + 1.0)).collect()
}

/// All answers to one question, in eight surveys.
pub struct Pooled<S: Simd> {
    pub size: f64,
    pub total: Lanes<S>,
    /// For the negative binomial: their variance, and how many exceed each of 0, 1, 2, ...
    pub variance: Lanes<S>,
    pub exceeding: Vec<Lanes<S>>,
}

impl<S: Simd> Pooled<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            size: 0.0,
            total: splat(simd, 0.0),
            variance: splat(simd, 0.0),
            exceeding: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn gather(&mut self, simd: S, question: &Question, tables: &[Tables<S>], family: Family) {
        let zero = splat(simd, 0.0);
        (self.size, self.total, self.variance) = (0.0, zero, zero);
        self.exceeding.clear();
        for group in question.groups() {
            self.size += tables[group].size;
            self.total += tables[group].total;
        }
        if family == Family::NegativeBinomial {
            let mean = self.total / self.size;
            for table in question.groups().map(|group| &tables[group]) {
                table.add_to(&mut self.exceeding);
                for &(answer, count) in &table.cells {
                    self.variance += count * (answer - mean) * (answer - mean) * (1.0 / self.size);
                }
            }
            let mut above = zero;
            for count in self.exceeding.iter_mut().rev() {
                (*count, above) = (above, above + *count);
            }
        }
    }

    /// The log-likelihood if nobody had said yes, without the factorials.
    #[inline(always)]
    pub fn loglik(&self, neutral: &Neutral<S, true>, lanes: Mask<S>) -> Lanes<S> {
        let mut sum = neutral.loglik(splat(lanes.token(), self.size), self.total);
        for (step, &count) in self.exceeding.iter().enumerate().skip(1) {
            sum += count
                * each_of(lanes & count.simd_gt(0.0), neutral.dispersion * step as f64, f64::ln_1p);
        }
        sum
    }
}

/// What a treatment group's prevalence adds to that.
#[inline(always)]
pub fn lifted<S: Simd>(
    neutral: &Neutral<S, true>,
    table: &Tables<S>,
    prevalence: Lanes<S>,
    lanes: Mask<S>,
) -> Lanes<S> {
    let (mut sum, lanes) = (splat(lanes.token(), 0.0), lanes & prevalence.simd_gt(0.0));
    for &(answer, count) in &table.cells {
        sum += count
            * each_of(lanes & count.simd_gt(0.0), lift(prevalence, neutral.ratio(answer)), f64::ln);
    }
    sum
}

/// The log-likelihood of one question, given with its index and family, without the factorials.
#[inline(always)]
pub fn question_loglik<S: Simd>(
    simd: S,
    (index, question, family): (usize, &Question, Family),
    tables: &[Tables<S>],
    at: &Parameters<Lanes<S>>,
) -> Lanes<S> {
    let (mut pooled, all) = (Pooled::new(simd), Mask::splat(simd, true));
    pooled.gather(simd, question, tables, family);
    let neutral = Neutral::new(at.mean[index].max(LEAST_MEAN), at.dispersion[index]);
    let mut sum = pooled.loglik(&neutral, all);
    for &group in &question.treatment {
        sum += lifted(&neutral, &tables[group], at.prevalence[group], all);
    }
    sum
}

/// The log-likelihood of one survey, constants included.
#[simd]
pub fn loglik<S: Simd>(
    simd: S,
    layout: &Layout,
    families: &[Family],
    survey: &[Table],
    at: &Parameters,
) -> f64 {
    let mut tables = vec![Tables::new(simd); survey.len()];
    for (group, tables) in tables.iter_mut().enumerate() {
        survey.tables(simd, group, tables);
    }
    let (at, mut sum) = (at.map(|value| splat(simd, value)), 0.0);
    for (index, question) in layout.questions.iter().enumerate() {
        sum += question_loglik(simd, (index, question, families[index]), &tables, &at)[0];
    }
    sum - survey
        .iter()
        .flat_map(Table::cells)
        .map(|(k, count)| count * libm::lgamma(k + 1.0))
        .sum::<f64>()
}
