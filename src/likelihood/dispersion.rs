//! The negative binomial's dispersion by maximum likelihood, from fully observed counts.

use super::climb::{TOLERANCE, climb};
use crate::answers::{AnswerModel, DISPERSION, LEAST_MEAN, MOST_DISPERSION, NegativeBinomial};
use crate::lanes::*;
use crate::table::Surveys;
use crate::table::Tables;

/// The moment estimate, which starts the searches.
#[inline(always)]
pub fn dispersion_of<S: Simd>(mean: Lanes<S>, variance: Lanes<S>) -> Lanes<S> {
    ((variance - mean) / (mean * mean).max(LEAST_MEAN)).max(0.0)
}

/// Moves `dispersion` to the maximum for tables of `frequencies` with the given mean. The maximum
/// is unique, and is at zero unless the variance exceeds the mean.
#[simd]
pub fn climb_dispersion<S: Simd, M: AnswerModel<S>>(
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
            let model = M::new(mean.max(LEAST_MEAN), dispersion);
            let mut local = model.linear_derivatives(size, size * mean);
            let mut above = bounds.0;
            for answer in (2..frequencies.len()).rev() {
                above += frequencies[answer];
                model.add_step(&mut local, splat(simd, (answer - 1) as f64), above);
            }
            local
        },
    );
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
    let (mut tables, mut frequencies) = (Tables::new(simd), Vec::with_capacity(32));
    tables.cells.reserve(32);
    surveys.tables(simd, group, &mut tables);
    tables.add_to(&mut frequencies);
    let overdispersed = dispersion.simd_gt(0.0);
    climb_dispersion::<S, NegativeBinomial<S>>(
        simd,
        &frequencies,
        splat(simd, moments.size),
        moments.mean,
        &mut dispersion,
    );
    overdispersed.select(dispersion, splat(simd, 0.0))
}
