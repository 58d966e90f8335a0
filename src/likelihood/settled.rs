//! When a negative binomial fit needs no search along the dispersion.
//!
//! That search costs several times the rest. It finds a higher peak only among few answers, at a
//! tiny mean, or where the family fits badly. The limits were found on millions of simulated
//! surveys, and have a margin.

use super::Parameters;
use super::profile::Profile;
use super::value::Answers;
use crate::answers::MEAN;
use crate::elementary::ln;
use crate::lanes::*;

const SMALLEST_GROUP: f64 = 40.0;
const SMALLEST_MEAN: f64 = 0.06;
/// The most log-likelihood that the fit may lose, for each respondent, against the answers' own
/// frequencies: beyond one for each cell, which is twice what chance takes; and in all, if a
/// prevalence is nearly one.
const MOST_EXCESS: f64 = 0.02;
const MOST_BESIDE_ONE: f64 = 0.1;

/// Whether that holds in all lanes, for the fit in `out` whose height is `best`.
#[simd]
pub fn is_settled<S: Simd>(
    simd: S,
    profile: &mut Profile<S>,
    index: usize,
    out: &Parameters<Lanes<S>>,
    best: Lanes<S>,
) -> bool {
    let Answers { question, form, tables, pooled } = profile.answers;
    let few = question.groups().any(|group| tables[group].size < SMALLEST_GROUP);
    if few || form.is_bounded() {
        return false;
    }
    let [mut loss, mut cells, mut highest] = [-best, splat(simd, 0.0), splat(simd, 0.0)];
    for table in question.groups().map(|group| &tables[group]) {
        for counts in table.entries.iter().map(|cell| cell.1).chain([table.zeros]) {
            loss += counts * ln(counts.max(1.0) * (1.0 / table.size));
            cells += counts.min(1.0);
        }
    }
    // Heights lack the factorials.
    for (step, &count) in pooled.exceeding.iter().enumerate().skip(1) {
        loss += count * libm::log(step as f64 + 1.0);
    }
    for &group in &question.treatment {
        highest = highest.max(out.prevalence[group]);
    }
    let (mean, beside_one) = (out.mean[index], highest.simd_gt(0.95));
    let fits = loss.simd_lt(cells + pooled.size * MOST_EXCESS)
        & (loss.simd_lt(pooled.size * MOST_BESIDE_ONE) | !beside_one);
    if !(fits & mean.simd_gt(SMALLEST_MEAN)).all_true() {
        return false;
    }
    // On a very flat ridge a rough slope can have the wrong sign, and stop the climb short.
    let local = profile.at_mean(mean, 0.0);
    let slope = local.gradient[MEAN];
    let level = (slope * slope).simd_lt(local.second(MEAN, MEAN) * -1e-8);
    (level | (mean.simd_ge(profile.bounds.1) & slope.simd_gt(-1e-6))).all_true()
}
