//! Simple samples: each cell is a frequency table, and the cells are independent.

use super::skewness::{Cumulants, Shape};
use super::{Estimate, Term};
use crate::lanes::*;
use crate::table::Surveys;

/// Each cell brings its own variance, and the degrees of freedom are Satterthwaite's.
#[inline(always)]
pub fn welch<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
) -> Estimate<S> {
    let [mut value, mut variance, mut spread] = [splat(simd, 0.0); 3];
    for &Term { cell, coefficient, .. } in terms {
        let moments = surveys.moments(simd, cell);
        let part = moments.variance_of_mean() * (coefficient * coefficient);
        value += moments.mean * coefficient;
        variance += part;
        spread += part * part * (1.0 / (moments.size - 1.0)) * surveys.df_penalty(simd, cell);
    }
    Estimate::symmetric(value, variance, spread / (variance * variance))
}

#[inline(always)]
pub fn corrected<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
) -> Estimate<S> {
    let skewness = Cumulants::of_contrast(simd, terms, &shapes(simd, surveys)).skewness();
    Estimate { skewness, ..welch(simd, surveys, terms) }
}

/// Whether groups of these sizes leave the contrast any skewness.
pub fn is_lopsided(terms: &[Term], size: impl Fn(usize) -> f64) -> bool {
    let cubes = |term: &Term| term.coefficient.powi(3) / size(term.cell).powi(2);
    Term::by_question(terms).any(|terms| terms.iter().map(cubes).sum::<f64>() != 0.0)
}

#[inline(always)]
pub(super) fn shapes<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
) -> impl Fn(usize) -> Shape<S> {
    #[inline(always)]
    move |cell| {
        let moments = surveys.moments(simd, cell);
        Shape {
            moments,
            squares: moments.inverse_size,
            cubes: moments.inverse_size * moments.inverse_size,
        }
    }
}
