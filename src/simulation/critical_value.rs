//! A critical value that depends on each replicate's degrees of freedom.

use crate::lanes::*;

/// A Chebyshev series in 1/df, from zero to `max_inverse_df`. Python fits the series to SciPy's
/// quantiles, so that analysis and simulation use the same reference distributions.
#[derive(Clone, Debug)]
pub struct CriticalValue {
    max_inverse_df: f64,
    coefficients: Vec<f64>,
    /// The series stays within these bounds. Few statistics fall between them, so it is seldom
    /// evaluated.
    lower_bound: f64,
    upper_bound: f64,
}

impl CriticalValue {
    pub fn new(max_inverse_df: f64, coefficients: Vec<f64>) -> Self {
        let signs = [1.0, -1.0].iter().cycle();
        let at_start: f64 = coefficients.iter().zip(signs).map(|(c, sign)| c * sign).sum();
        let at_end: f64 = coefficients.iter().sum();
        // No term of the series exceeds its coefficient in magnitude. So the terms of degree two
        // and above can move the series at most this far from the straight line between its ends.
        let margin: f64 = coefficients.iter().skip(2).map(|c| 2.0 * c.abs()).sum();
        let (lower_bound, upper_bound) =
            (at_start.min(at_end) - margin, at_start.max(at_end) + margin);
        Self { max_inverse_df, coefficients, lower_bound, upper_bound }
    }

    /// The bitmask of the lanes in which the statistic exceeds the critical value.
    #[inline(always)]
    pub fn is_exceeded<S: Simd>(&self, statistic: Lanes<S>, inverse_df: Lanes<S>) -> u64 {
        let above_upper = statistic.simd_gt(self.upper_bound).to_bitmask();
        if above_upper == statistic.simd_gt(self.lower_bound).to_bitmask() {
            return above_upper;
        }
        statistic.simd_gt(self.at(inverse_df)).to_bitmask()
    }

    /// Like [`Self::is_exceeded`], for the statistic `gap`/√`variance`. It avoids the square root
    /// and the division by using only the bounds, and returns `None` unless they decide every lane.
    #[inline(always)]
    pub fn is_clearly_exceeded<S: Simd>(&self, gap: Lanes<S>, variance: Lanes<S>) -> Option<u64> {
        let signed_square = gap * gap.abs();
        let is_above =
            signed_square.simd_gt(variance * (self.upper_bound * self.upper_bound.abs()));
        let is_below =
            signed_square.simd_le(variance * (self.lower_bound * self.lower_bound.abs()));
        ((is_above | is_below) & variance.simd_gt(0.0)).all_true().then_some(is_above.to_bitmask())
    }

    /// Evaluates the series by Clenshaw's recurrence.
    #[inline(always)]
    fn at<S: Simd>(&self, inverse_df: Lanes<S>) -> Lanes<S> {
        let x = inverse_df * (2.0 / self.max_inverse_df) - 1.0;
        let (mut current, mut previous) = (splat(x.token(), 0.0), splat(x.token(), 0.0));
        for &coefficient in self.coefficients.iter().rev() {
            (current, previous) = (x * 2.0 * current + (coefficient - previous), current);
        }
        current - x * previous
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_has_the_critical_value_of_its_df() {
        // 3 + T₁(x) + T₂(x)/2 is 2.5 + x + x².
        // For x = −1, −1/2, 0 and 1 that is 2.5, 2.25, 2.5 and 4.5.
        let critical = CriticalValue::new(0.4, vec![3.0, 1.0, 0.5]);
        let inverse_df = from_array(portable(), &[0.0, 0.1, 0.2, 0.4, 0.0, 0.1, 0.2, 0.4]);
        let statistic = from_array(portable(), &[2.4, 2.2, 2.4, 4.4, 2.6, 2.3, 2.6, 4.6]);
        assert_eq!(critical.is_exceeded(statistic, inverse_df), 0b1111_0000);
    }
}
