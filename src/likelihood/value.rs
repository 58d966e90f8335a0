//! The value of the log-likelihood. Searches run on derivatives, and need it only to pick a peak.

use super::Parameters;
use super::terms::{Neutral, lift};
use crate::lanes::*;
use crate::layout::{Layout, Question};
use crate::table::Table;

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

/// One question's log-likelihood without the factorials, which no parameter touches.
#[simd]
pub fn question_loglik<S: Simd>(
    simd: S,
    question: &Question,
    tables: &[Table],
    (mean, dispersion): (f64, f64),
    prevalence: &[f64],
) -> f64 {
    let neutral =
        Neutral::<S, true>::new(splat(simd, mean.max(LEAST_MEAN)), splat(simd, dispersion));
    let groups = || question.groups().map(|group| &tables[group]);
    let (size, total) =
        groups().fold((0.0, 0.0), |sum, table| (sum.0 + table.size, sum.1 + table.total));
    let mut sum = neutral.loglik(splat(simd, size), splat(simd, total))[0];
    if dispersion > 0.0 {
        let cells = || groups().flat_map(Table::cells);
        let largest = cells().fold(0.0, |largest: f64, cell| largest.max(cell.0));
        let steps: Vec<f64> = log_steps(dispersion).take(largest as usize + 1).collect();
        sum += cells().map(|(answer, count)| count * steps[answer as usize]).sum::<f64>();
    }
    for &group in question.treatment.iter().filter(|&&group| prevalence[group] > 0.0) {
        let table = &tables[group];
        for (eighth, counts) in table.counts.chunks(LANES).enumerate() {
            let ratio = neutral.ratio(load(simd, &table.answers, eighth * LANES, 1.0));
            let lifts = lift(splat(simd, prevalence[group]), ratio).to_array();
            sum += counts.iter().zip(lifts).map(|(count, lift)| count * lift.ln()).sum::<f64>();
        }
    }
    sum
}

/// The log-likelihood of a survey, constants included.
pub fn loglik<S: Simd>(simd: S, layout: &Layout, tables: &[Table], at: &Parameters) -> f64 {
    let questions = layout.questions.iter().enumerate().map(|(q, question)| {
        question_loglik(simd, question, tables, (at.mean[q], at.dispersion[q]), &at.prevalence)
    });
    let cells = tables.iter().flat_map(Table::cells);
    questions.sum::<f64>() - cells.map(|(k, count)| count * libm::lgamma(k + 1.0)).sum::<f64>()
}
