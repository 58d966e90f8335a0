//! An estimate with its sampling distribution, and the statistic that follows.

use crate::elementary::ln_1p;
use crate::lanes::*;

/// Without a positive variance there is no test.
#[derive(Clone, Copy)]
pub struct Estimate<S: Simd> {
    pub value: Lanes<S>,
    pub variance: Lanes<S>,
    /// One over the degrees of freedom; zero for a normal reference.
    pub inverse_df: Lanes<S>,
    pub skewness: Lanes<S>,
}

impl<S: Simd> Estimate<S> {
    #[inline(always)]
    pub fn symmetric(value: Lanes<S>, variance: Lanes<S>, inverse_df: Lanes<S>) -> Self {
        Self { value, variance, inverse_df, skewness: splat(value.token(), 0.0) }
    }

    /// The statistic against `null`, through Hall's (1992) cubic, which is the identity at zero
    /// skewness. It is NaN where the test is undefined.
    #[inline(always)]
    pub fn statistic(&self, null: f64) -> Lanes<S> {
        let t = (self.value - null) / self.variance.sqrt();
        let bend = self.skewness * t * (1.0 / 3.0);
        let corrected = t * (1.0 + bend + bend * bend * (1.0 / 3.0)) + self.skewness * (1.0 / 6.0);
        self.variance.simd_gt(0.0).select(corrected, splat(t.token(), f64::NAN))
    }

    /// The square of the normal deviate that has the statistic's p-value, by Hill's (1970) formula.
    #[inline(always)]
    pub fn squared_normal_score(&self) -> Lanes<S> {
        let (t, a) = (self.statistic(0.0), 1.0 / self.inverse_df - 0.5);
        let (y, b) = (a * ln_1p(t * t * self.inverse_df), a * a * 48.0);
        let higher = (((y * 0.4 + 3.3) * y + 24.0) * y + 85.5) / (y * y * 0.8 + 100.0 + b);
        let factor = (y + 3.0 - higher) / b + 1.0;
        y * factor * factor
    }
}
