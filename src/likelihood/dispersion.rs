//! The negative binomial's dispersion by maximum likelihood, from fully observed counts.

use super::climb::{TOLERANCE, climb};
use crate::answers::{CountFamily, DISPERSION, MAX_DISPERSION, MIN_MEAN, NegativeBinomial};
use crate::lanes::*;
use crate::table::{LaneTables, Surveys, count_exceeding};

/// The moment estimate, which starts the searches.
#[inline(always)]
pub fn dispersion_of<S: Simd>(mean: Lanes<S>, variance: Lanes<S>) -> Lanes<S> {
    ((variance - mean) / (mean * mean).max(MIN_MEAN)).max(0.0)
}

/// Moves `dispersion` to the maximum for tables of `frequencies` with the given mean, and uses them
/// up. The maximum is unique, and is at zero unless the variance exceeds the mean.
#[simd]
pub fn climb_dispersion<S: Simd, M: CountFamily<S>>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    size: Lanes<S>,
    mean: Lanes<S>,
    dispersion: &mut Lanes<S>,
) {
    count_exceeding(frequencies);
    let bounds = (splat(simd, 0.0), splat(simd, MAX_DISPERSION));
    climb::<S, DISPERSION>(
        dispersion,
        bounds,
        splat(simd, TOLERANCE),
        #[inline(always)]
        |dispersion| {
            let model = M::new(mean.max(MIN_MEAN), dispersion);
            let mut local = model.linear_part_derivatives(size, size * mean);
            model.add_step_derivatives(&mut local, 1, frequencies.get(1..).unwrap_or_default());
            // The slope times the variance squared is nearly straight, so Newton's method takes that.
            let bend = local.gradient[DISPERSION] * mean * 2.0 / (mean * dispersion + 1.0);
            *local.second_mut(DISPERSION, DISPERSION) += bend;
            local
        },
    );
}

/// What outlives one fit, to spare the allocations.
pub struct Room<S: Simd> {
    tables: LaneTables<S>,
    frequencies: Vec<Lanes<S>>,
}

impl<S: Simd> Room<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { tables: LaneTables::new(simd), frequencies: Vec::new() }
    }
}

/// The dispersion fitted to one group of each survey.
#[simd]
pub fn fit_dispersion<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    group: usize,
    Room { tables, frequencies }: &mut Room<S>,
) -> Lanes<S> {
    let moments = surveys.moments(simd, group);
    let mut dispersion = dispersion_of(moments.mean, moments.variance);
    surveys.tables(simd, group, tables);
    frequencies.clear();
    tables.add_to(frequencies);
    let overdispersed = dispersion.simd_gt(0.0);
    climb_dispersion::<S, NegativeBinomial<S>>(
        simd,
        frequencies,
        splat(simd, moments.size),
        moments.mean,
        &mut dispersion,
    );
    overdispersed.select(dispersion, splat(simd, 0.0))
}
