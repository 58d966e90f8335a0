//! An estimate with its sampling distribution, and the test statistic that follows from them.

use crate::elementary::ln_1p;
use crate::lanes::*;

#[derive(Clone, Copy)]
pub struct Estimate<S: Simd> {
    pub value: Lanes<S>,
    /// The test is undefined unless this is positive.
    pub variance: Lanes<S>,
    /// One over the degrees of freedom. It is zero for a statistic that is referred to the normal.
    pub inverse_df: Lanes<S>,
    /// The skewness that the statistic is corrected for.
    pub skewness: Lanes<S>,
}

impl<S: Simd> Estimate<S> {
    /// An estimate whose test makes no correction for skewness.
    #[inline(always)]
    pub fn symmetric(value: Lanes<S>, variance: Lanes<S>, inverse_df: Lanes<S>) -> Self {
        Self { value, variance, inverse_df, skewness: splat(value.token(), 0.0) }
    }

    /// The t statistic against `null`, or NaN where the test is undefined.
    ///
    /// It is corrected for the skewness γ by Hall's (1992) cubic, t + γt²/3 + γ²t³/27 + γ/6.
    #[inline(always)]
    pub fn statistic(&self, null: f64) -> Lanes<S> {
        let t = (self.value - null) / self.variance.sqrt();
        let u = self.skewness * t * (1.0 / 3.0);
        let corrected = t * (1.0 + u + u * u * (1.0 / 3.0)) + self.skewness * (1.0 / 6.0);
        self.variance.simd_gt(0.0).select(corrected, splat(t.token(), f64::NAN))
    }

    /// The square of the normal deviate that has the same p-value as the statistic against zero,
    /// by Hill's (1970) formula.
    #[inline(always)]
    pub fn squared_normal_score(&self) -> Lanes<S> {
        let (t, a) = (self.statistic(0.0), 1.0 / self.inverse_df - 0.5);
        let (y, b) = (a * ln_1p(t * t * self.inverse_df), a * a * 48.0);
        let higher_order = (((y * 0.4 + 3.3) * y + 24.0) * y + 85.5) / (y * y * 0.8 + 100.0 + b);
        let factor = (y + 3.0 - higher_order) / b + 1.0;
        y * factor * factor
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, assert_within};

    fn estimate(value: f64, variance: f64, df: f64, skewness: f64) -> Estimate<impl Simd> {
        let [value, variance, inverse_df, skewness] =
            [value, variance, 1.0 / df, skewness].map(|number| splat(portable(), number));
        Estimate { value, variance, inverse_df, skewness }
    }

    #[test]
    fn the_statistic_is_halls_cubic() {
        // With t = 3 and γ = 0.2, the four terms are 3, 0.6, 0.04 and 1/30.
        assert_close(estimate(7.0, 4.0, 10.0, 0.2).statistic(1.0)[0], 3.64 + 1.0 / 30.0);
        assert_close(estimate(7.0, 4.0, 10.0, 0.0).statistic(1.0)[0], 3.0);
    }

    #[test]
    fn without_a_variance_there_is_no_statistic() {
        assert!(estimate(1.0, 0.0, 10.0, 0.0).statistic(0.0)[0].is_nan());
    }

    #[test]
    fn the_normal_score_has_the_same_p_value() {
        // These are the two-sided 5% points of Student's t on 10 df, and of the normal.
        let score = estimate(2.228_139, 1.0, 10.0, 0.0).squared_normal_score()[0].sqrt();
        assert_within(score, 1.959_964, 1e-5);
    }
}
