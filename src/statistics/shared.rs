//! The pooled tests of the shared design, in which both populations answer the same question. The
//! difference of their prevalences is then the difference of their mean answers.

use crate::lanes::*;
use crate::table::Moments;
use crate::variance::Estimate;

/// The paper's test (7). The pooled variance divides by the whole size n₁ + n₂, and the statistic
/// is referred to the normal distribution.
#[inline(always)]
pub fn restricted_shared<S: Simd>(population: Moments<S>, baseline: Moments<S>) -> Estimate<S> {
    let variance = pooled_variance(population, baseline, population.size + baseline.size);
    Estimate::symmetric(population.mean - baseline.mean, variance, splat(variance.token(), 0.0))
}

/// Student's test, on n₁ + n₂ − 2 degrees of freedom.
#[inline(always)]
pub fn student<S: Simd>(population: Moments<S>, baseline: Moments<S>) -> Estimate<S> {
    let df = population.size + baseline.size - 2.0;
    let variance = pooled_variance(population, baseline, df);
    Estimate::symmetric(
        population.mean - baseline.mean,
        variance,
        splat(variance.token(), 1.0 / df),
    )
}

/// The variance of the difference in means, if both groups' answers have the same variance. The
/// common variance is estimated by the pooled sum of squares divided by `divisor`.
#[inline(always)]
fn pooled_variance<S: Simd>(a: Moments<S>, b: Moments<S>, divisor: f64) -> Lanes<S> {
    let sum_of_squares = a.variance * a.size + b.variance * b.size;
    sum_of_squares * ((a.inverse_size + b.inverse_size) / divisor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, table_of};

    /// The means are 2 and 1, the sums of squares are 8 and 2, and 1/n₁ + 1/n₂ = 7/12.
    fn groups() -> [Moments<impl Simd>; 2] {
        [table_of(&[0, 2, 4]), table_of(&[0, 1, 1, 2])].map(|table| table.moments(portable()))
    }

    #[test]
    fn test_7_divides_by_the_whole_size() {
        let [population, baseline] = groups();
        let estimate = restricted_shared(population, baseline);
        assert_close(estimate.statistic(0.0)[0], 1.0 / f64::sqrt(10.0 / 7.0 * 7.0 / 12.0));
        assert_eq!(estimate.inverse_df[0], 0.0);
    }

    #[test]
    fn students_test_loses_two_degrees_of_freedom() {
        let [population, baseline] = groups();
        let estimate = student(population, baseline);
        assert_close(estimate.statistic(0.0)[0], 1.0 / f64::sqrt(10.0 / 5.0 * 7.0 / 12.0));
        assert_close(estimate.inverse_df[0], 1.0 / 5.0);
    }
}
