//! The logarithm and the exponential of eight numbers at once.
//!
//! These functions use only unfused arithmetic, so every processor gives the same bits. They are
//! several times as fast as eight calls of `libm`, which has no vector form. The rare arguments at
//! the ends of the range are passed to `libm`.

use fearless_simd::u64x8;

use crate::lanes::*;

/// log 2 is split into a high and a low part. The high part has so few bits that its multiples are
/// exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this to a small whole number leaves the number in the lowest bits.
pub const SHIFTER: f64 = (1u64 << 52) as f64;
/// The constant that is added to the exponent of an `f64` before it is stored.
const BIAS: f64 = 1023.0;

/// The coefficients of (2 atanh s − 2s)/s³, in powers of s².
const ATANH_SERIES: [f64; 10] = series(2.0, [3, 5, 7, 9, 11, 13, 15, 17, 19, 21]);
/// The coefficients of (exp r − 1 − r)/r². Their denominators are 2!, 3!, ..., 13!.
const EXP_SERIES: [f64; 12] = series(
    1.0,
    [2, 6, 24, 120, 720, 5040, 40_320, 362_880, 3_628_800, 39_916_800, 479_001_600, 6_227_020_800],
);

/// The coefficients of a power series, from their common numerator and their denominators.
pub const fn series<const TERMS: usize>(
    numerator: f64,
    denominators: [u64; TERMS],
) -> [f64; TERMS] {
    let mut coefficients = [0.0; TERMS];
    let mut power = 0;
    while power < TERMS {
        coefficients[power] = numerator / denominators[power] as f64;
        power += 1;
    }
    coefficients
}

#[simd]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    // x = 2^k m, with m within a factor of √2 from one.
    let offset = 1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let bits: u64x8<S> = x.bitcast();
    let exponent = (bits + offset) >> 52;
    let m: Lanes<S> = (bits - (exponent << 52) + 1f64.to_bits()).bitcast();
    let k = (exponent | SHIFTER.to_bits()).bitcast::<Lanes<S>>() - (SHIFTER + BIAS);
    // log m = 2 atanh s, and 2s = f − fs keeps the leading term exact.
    let f = m - 1.0;
    let s = f / (m + 1.0);
    let series = polynomial(s * s, &ATANH_SERIES) * (s * s);
    let usual = k * LN_2_HIGH + (f - (s * (f - series) - k * LN_2_LOW));
    or_libm(x.simd_ge(f64::MIN_POSITIVE) & x.simd_le(f64::MAX), usual, x, libm::log)
}

/// log(1 + x), without the rounding error of adding a small x to one.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    ln(sum) + (x - (sum - 1.0)) / sum
}

#[simd]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    // x = k log 2 + r, with r small enough for a short Taylor series.
    let shifted = x * std::f64::consts::LOG2_E + (SHIFTER + BIAS);
    let k = shifted - (SHIFTER + BIAS);
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let series = polynomial(r, &EXP_SERIES) * (r * r) + r;
    let power: Lanes<S> = (shifted.bitcast::<u64x8<S>>() << 52).bitcast();
    or_libm(x.abs().simd_le(700.0), (series + 1.0) * power, x, libm::exp)
}

/// Σ cₖxᵏ over an even number of coefficients. It uses Horner's rule in x², because a chain of
/// dependent operations that is half as long is nearly twice as quick.
#[inline(always)]
pub fn polynomial<S: Simd, const TERMS: usize>(
    x: Lanes<S>,
    coefficients: &[f64; TERMS],
) -> Lanes<S> {
    let mut sum = x * coefficients[TERMS - 1] + coefficients[TERMS - 2];
    for pair in (0..TERMS / 2 - 1).rev() {
        sum = sum * (x * x) + (x * coefficients[2 * pair + 1] + coefficients[2 * pair]);
    }
    sum
}

/// The `usual` result in the lanes where x is `in_range`, and `libm`'s in the others.
#[inline(always)]
fn or_libm<S: Simd>(
    in_range: Mask<S>,
    usual: Lanes<S>,
    x: Lanes<S>,
    libm: fn(f64) -> f64,
) -> Lanes<S> {
    if in_range.all_true() {
        return usual;
    }
    in_range.select(usual, from_array(x.token(), &lane_by_lane(x.to_array(), libm)))
}

#[cold]
#[inline(never)]
fn lane_by_lane(arguments: LaneArray, function: fn(f64) -> f64) -> LaneArray {
    arguments.map(function)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_same(actual: f64, expected: f64) {
        let close = (actual - expected).abs() <= 2.0 * f64::EPSILON * expected.abs();
        assert!(
            close || actual == expected || (actual.is_nan() && expected.is_nan()),
            "{actual} {expected}"
        );
    }

    #[test]
    fn ln_and_exp_agree_with_libm_to_the_last_bits() {
        let grid = (-75_000..75_000).map(|step| f64::from(step) * 0.009_973);
        with_simd!(simd => for x in grid.chain([0.0, 1e-300, f64::INFINITY, f64::NAN]) {
            let large = libm::exp(x);
            assert_same(exp(splat(simd, x))[0], large);
            for positive in [large, 1.0 + x * 1e-3, x] {
                assert_same(ln(splat(simd, positive))[0], libm::log(positive));
            }
            if large.is_finite() {
                assert_same(ln_1p(splat(simd, large))[0], libm::log1p(large));
            }
        });
    }
}
