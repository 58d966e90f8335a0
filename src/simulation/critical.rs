//! A critical value that depends on the replicate's degrees of freedom.

use crate::lanes::*;

/// A Chebyshev series in 1/df over `[0, reach]`. Python fits it to SciPy's quantiles, so the
/// reference distributions have one source.
#[derive(Clone, Debug)]
pub struct CriticalValue {
    reach: f64,
    coefficients: Vec<f64>,
    /// The least and the greatest value. Few statistics fall between them.
    bounds: (f64, f64),
}

impl CriticalValue {
    pub fn new(reach: f64, coefficients: Vec<f64>) -> Self {
        let at_reach: f64 = coefficients.iter().sum();
        let at_zero: f64 =
            coefficients.iter().zip([1.0, -1.0].iter().cycle()).map(|(c, sign)| c * sign).sum();
        // No term of the series exceeds its coefficient.
        let wobble: f64 = coefficients.iter().skip(2).map(|c| 2.0 * c.abs()).sum();
        let bounds = (at_zero.min(at_reach) - wobble, at_zero.max(at_reach) + wobble);
        Self { reach, coefficients, bounds }
    }

    /// The lanes in which the statistic exceeds the critical value, as bits.
    #[inline(always)]
    pub fn exceeded<S: Simd>(&self, statistic: Lanes<S>, inverse_df: Lanes<S>) -> u64 {
        let surely = statistic.simd_gt(self.bounds.1).to_bitmask();
        if surely == statistic.simd_gt(self.bounds.0).to_bitmask() {
            return surely;
        }
        let x = inverse_df * (2.0 / self.reach) - 1.0;
        let (mut last, mut before) = (splat(x.token(), 0.0), splat(x.token(), 0.0));
        for &coefficient in self.coefficients.iter().rev() {
            (last, before) = (x * 2.0 * last + (coefficient - before), last);
        }
        statistic.simd_gt(last - x * before).to_bitmask()
    }

    /// The same for the statistic `gap`/√`variance`, if that is clear without the root and the division.
    #[inline(always)]
    pub fn clearly_exceeded<S: Simd>(&self, gap: Lanes<S>, variance: Lanes<S>) -> Option<u64> {
        let (square, (least, greatest)) = (gap * gap.abs(), self.bounds);
        let above = square.simd_gt(variance * (greatest * greatest.abs()));
        let below = square.simd_le(variance * (least * least.abs()));
        ((above | below) & variance.simd_gt(0.0)).all_true().then_some(above.to_bitmask())
    }
}
