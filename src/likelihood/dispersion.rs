//! The dispersion of answers that have no sensitive item added: by moments, and by likelihood.

use super::newton::{Bounds, TOLERANCE, climb};
use crate::answers::{CountFamily, DISPERSION, MAX_DISPERSION, MIN_MEAN, NegativeBinomial};
use crate::lanes::*;
use crate::table::{LaneTables, Surveys, count_exceeding};

/// The moment estimate of the negative binomial's dispersion. The searches start from it.
#[inline(always)]
pub fn dispersion_by_moments<S: Simd>(mean: Lanes<S>, variance: Lanes<S>) -> Lanes<S> {
    ((variance - mean) / (mean * mean).max(MIN_MEAN)).max(0.0)
}

/// The moment estimate of the correlation between a list's items, kept within 0 and 0.9.
#[inline(always)]
pub fn correlation_by_moments<S: Simd>(
    mean: Lanes<S>,
    variance: Lanes<S>,
    length: f64,
) -> Lanes<S> {
    let binomial_variance = (mean * (1.0 - mean / length)).max(1e-9);
    ((variance / binomial_variance - 1.0) / (length - 1.0).max(1.0)).max(0.0).min(0.9)
}

/// Moves `dispersion` to its maximum likelihood estimate, for `size` answers with this `mean`.
///
/// The `frequencies` are indexed by answer, and are overwritten. The maximum is unique, and it is
/// at zero unless the variance exceeds the mean.
#[simd]
pub fn climb_dispersion<S: Simd, F: CountFamily<S>>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    size: Lanes<S>,
    mean: Lanes<S>,
    dispersion: &mut Lanes<S>,
) {
    count_exceeding(frequencies);
    let exceeding = frequencies.get(1..).unwrap_or_default();
    climb::<S, DISPERSION>(
        dispersion,
        Bounds::from_zero(splat(simd, MAX_DISPERSION)),
        splat(simd, TOLERANCE),
        #[inline(always)]
        |dispersion| {
            let family = F::new(mean.max(MIN_MEAN), dispersion);
            let mut derivatives = family.linear_part_derivatives(size, size * mean);
            family.add_step_derivatives(&mut derivatives, 1, exceeding);
            // The score times the squared variance is nearly linear in the dispersion. This change
            // to the curvature makes Newton's method look for the root of that product.
            let change = derivatives.gradient[DISPERSION] * mean * 2.0 / (mean * dispersion + 1.0);
            *derivatives.second_mut(DISPERSION, DISPERSION) += change;
            derivatives
        },
    );
}

/// Buffers that [`fit_dispersion`] reuses, so that it need not allocate for each fit.
pub struct DispersionScratch<S: Simd> {
    tables: LaneTables<S>,
    frequencies: Vec<Lanes<S>>,
}

impl<S: Simd> DispersionScratch<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { tables: LaneTables::new(simd), frequencies: Vec::new() }
    }
}

/// The negative binomial's dispersion by maximum likelihood, from one group of each survey.
#[simd]
pub fn fit_dispersion<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    group: usize,
    scratch: &mut DispersionScratch<S>,
) -> Lanes<S> {
    let DispersionScratch { tables, frequencies } = scratch;
    surveys.tables(simd, group, tables);
    frequencies.clear();
    tables.add_to(frequencies);

    let moments = surveys.moments(simd, group);
    let (size, mean) = (splat(simd, moments.size), moments.mean);
    let mut dispersion = dispersion_by_moments(mean, moments.variance);
    let is_overdispersed = dispersion.simd_gt(0.0);
    climb_dispersion::<S, NegativeBinomial<S>>(simd, frequencies, size, mean, &mut dispersion);
    is_overdispersed.select(dispersion, splat(simd, 0.0))
}
