//! The negative binomial's dispersion by maximum likelihood, from fully observed counts.

use super::climb::{TOLERANCE, climb};
use super::terms::{DISPERSION, Neutral};
use super::value::LEAST_MEAN;
use crate::lanes::*;
use crate::statistics::Surveys;

/// Far beyond any fit: one answer of 100,000 among a billion zeros gives 1.4e10.
pub const MOST_DISPERSION: f64 = 1e15;

/// The moment estimate, which starts the searches.
#[inline(always)]
pub fn dispersion_of<S: Simd>(mean: Lanes<S>, variance: Lanes<S>) -> Lanes<S> {
    ((variance - mean) / (mean * mean).max(LEAST_MEAN)).max(0.0)
}

/// Moves `dispersion` to the maximum for tables of `frequencies` with the given mean. The maximum
/// is unique, and is at zero unless the variance exceeds the mean.
#[simd]
pub fn climb_dispersion<S: Simd>(
    simd: S,
    frequencies: &[Lanes<S>],
    size: Lanes<S>,
    mean: Lanes<S>,
    dispersion: &mut Lanes<S>,
) {
    let bounds = (splat(simd, 0.0), splat(simd, MOST_DISPERSION));
    climb::<S, DISPERSION>(
        dispersion,
        bounds,
        splat(simd, TOLERANCE),
        #[inline(always)]
        |dispersion| {
            let neutral = Neutral::<S, true>::new(mean.max(LEAST_MEAN), dispersion);
            let mut local = neutral.local(size, size * mean);
            let mut above = bounds.0;
            for answer in (2..frequencies.len()).rev() {
                above += frequencies[answer];
                neutral.add_step(&mut local, answer - 1, above);
            }
            local
        },
    );
}

/// Adds to one lane of a table that is indexed by answer, and lengthens the table if it must.
#[inline(always)]
pub fn add_cell<S: Simd>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    lane: usize,
    answer: f64,
    count: f64,
) {
    let answer = answer as usize;
    if answer >= frequencies.len() {
        frequencies.resize(answer + 1, splat(simd, 0.0));
    }
    frequencies[answer][lane] += count;
}

/// The dispersion fitted to one group of each survey.
#[simd]
pub fn fit_dispersion<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    group: usize,
) -> Lanes<S> {
    let moments = surveys.moments(simd, group);
    let mut dispersion = dispersion_of(moments.mean, moments.variance);
    let mut frequencies = Vec::with_capacity(32);
    surveys.cells(
        group,
        #[inline(always)]
        |lane, answer, count| add_cell(simd, &mut frequencies, lane, answer, count),
    );
    let overdispersed = dispersion.simd_gt(0.0);
    climb_dispersion(simd, &frequencies, splat(simd, moments.size), moments.mean, &mut dispersion);
    overdispersed.select(dispersion, splat(simd, 0.0))
}
