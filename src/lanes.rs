//! Eight numbers worked on at once.
//!
//! The instruction set is chosen at run time. The width is always eight and nothing is fused, so
//! the choice does not change a result. Whatever touches lanes must be `#[simd]` or inlined into a
//! function that is; otherwise it is compiled for the oldest processor.

pub use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};
pub use fearless_simd_macros::simd;

pub type Lanes<S> = f64x8<S>;
pub type Mask<S> = mask64x8<S>;
pub const LANES: usize = 8;

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// Applies a scalar function to each lane.
#[inline(always)]
pub fn each<S: Simd>(lanes: Lanes<S>, function: impl Fn(f64) -> f64) -> Lanes<S> {
    Lanes::load_array(lanes.token(), lanes.to_array().map(function))
}

/// The eight values from `start` on, with `padding` past the end.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], start: usize, padding: f64) -> Lanes<S> {
    match values.get(start..start + LANES) {
        Some(whole) => Lanes::from_slice(simd, whole),
        None => Lanes::from_fn(simd, |lane| *values.get(start + lane).unwrap_or(&padding)),
    }
}

/// Replaces each value by its image, eight at a time.
#[inline(always)]
pub fn map_in_place<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(Lanes<S>) -> Lanes<S>) {
    let (whole, rest) = values.as_chunks_mut::<LANES>();
    for eight in whole {
        function(Lanes::load_array_ref(simd, eight)).store_array(eight);
    }
    let last = function(load(simd, rest, 0, 0.0)).to_array();
    rest.copy_from_slice(&last[..rest.len()]);
}

/// Runs an expression with `$simd` bound to the best instruction set of this processor.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use with_simd;
