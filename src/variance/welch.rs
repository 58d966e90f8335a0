//! Welch's test of a contrast in a simple sample, where the cells are independent.

use super::contrast::Term;
use super::estimate::Estimate;
use super::skewness::{CellMoments, Cumulants};
use crate::lanes::*;
use crate::table::Surveys;

/// Welch's test. Each cell has a separate variance estimate, and the degrees of freedom are
/// Satterthwaite's.
#[inline(always)]
pub fn welch<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
) -> Estimate<S> {
    let [mut value, mut variance, mut satterthwaite] = [splat(simd, 0.0); 3];
    for &Term { cell, coefficient, .. } in terms {
        let moments = surveys.moments(simd, cell);
        let cell_variance = moments.variance_of_mean() * (coefficient * coefficient);
        let inverse_df = 1.0 / (moments.size - 1.0);
        value += moments.mean * coefficient;
        variance += cell_variance;
        satterthwaite +=
            cell_variance * cell_variance * inverse_df * surveys.df_penalty(simd, cell);
    }
    Estimate::symmetric(value, variance, satterthwaite / (variance * variance))
}

/// The default test. It is Welch's test, corrected for the skewness that a contrast has when the
/// groups differ in size.
#[inline(always)]
pub fn corrected_welch<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
    terms: &[Term],
) -> Estimate<S> {
    let skewness = Cumulants::of_contrast(simd, terms, cell_moments(simd, surveys)).skewness();
    Estimate { skewness, ..welch(simd, surveys, terms) }
}

/// Whether the contrast can be skewed when its cells have these sizes.
pub fn can_be_skewed(terms: &[Term], size_of: impl Fn(usize) -> f64) -> bool {
    let cubed = |term: &Term| term.coefficient.powi(3) / size_of(term.cell).powi(2);
    Term::by_question(terms).any(|terms| terms.iter().map(cubed).sum::<f64>() != 0.0)
}

/// Looks up the cells of a simple sample, in which each respondent has the share 1/n of a mean.
#[inline(always)]
pub(super) fn cell_moments<S: Simd>(
    simd: S,
    surveys: &(impl Surveys<S> + ?Sized),
) -> impl Fn(usize) -> CellMoments<S> {
    #[inline(always)]
    move |cell| {
        let moments = surveys.moments(simd, cell);
        let share = moments.inverse_size;
        CellMoments { moments, squared_shares: share, cubed_shares: share * share }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, table_of};
    use crate::variance::{MAX_SKEWNESS, NEGLIGIBLE_SKEWNESS};

    #[test]
    fn each_cell_brings_its_own_variance() {
        // The variances of the means are 4/3 on 2 df, and 1/6 on 3 df.
        let tables = [table_of(&[0, 2, 4]), table_of(&[0, 1, 1, 2])];
        let estimate = welch(portable(), &tables[..], &Term::DIFFERENCE);
        assert_close(estimate.value[0], 1.0);
        assert_close(estimate.variance[0], 1.5);
        assert_close(1.0 / estimate.inverse_df[0], 243.0 / 97.0);
    }

    /// The answers 0, 0, 0, 4 have the second moment 3 and the third moment 6.
    fn skewness_with_sizes(sizes: [usize; 2]) -> f64 {
        let tables = sizes.map(|size| table_of(&[0, 0, 0, 4].repeat(size / 4)));
        corrected_welch(portable(), &tables[..], &Term::DIFFERENCE).skewness[0]
    }

    #[test]
    fn unequal_groups_leave_a_skewness() {
        let third: f64 = 6.0 * (1.0 / 100f64.powi(2) - 1.0 / 400f64.powi(2));
        let second: f64 = 3.0 * (1.0 / 100.0 + 1.0 / 400.0);
        let expected = third / second.sqrt().powi(3) - NEGLIGIBLE_SKEWNESS;
        assert_close(skewness_with_sizes([100, 400]), expected);
        assert_close(skewness_with_sizes([400, 100]), -expected);
        assert!(can_be_skewed(&Term::DIFFERENCE, |cell| [100.0, 400.0][cell]));
    }

    #[test]
    fn a_slight_skewness_is_ignored_and_a_large_one_is_capped() {
        assert_eq!(skewness_with_sizes([100, 104]), 0.0);
        assert_eq!(skewness_with_sizes([4, 400]), MAX_SKEWNESS);
        assert!(!can_be_skewed(&Term::DIFFERENCE, |_| 100.0));
    }
}
