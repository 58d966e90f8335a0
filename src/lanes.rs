//! Eight numbers worked on at once.
//!
//! The instruction set is chosen at run time. The width is always eight and nothing is fused, so
//! the choice does not change a result. Whatever touches lanes must be `#[simd]` or inlined into a
//! function that is; otherwise it is compiled for the oldest processor.

use std::sync::LazyLock;

pub use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8, mask64x8};
pub use fearless_simd_macros::simd;

pub type Lanes<S> = f64x8<S>;
pub type Mask<S> = mask64x8<S>;
/// Lanes that outlive the choice of instructions.
pub type Stored = [f64; LANES];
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

/// The first eight of some whole numbers below 2³¹.
#[inline(always)]
pub fn load_whole<S: Simd>(simd: S, values: &[u32]) -> Lanes<S> {
    let values: &[u32; LANES] = values.first_chunk().expect("blocks are padded to whole lanes");
    from_whole(simd, values.map(|value| value as i32))
}

#[inline(always)]
pub fn from_whole<S: Simd>(simd: S, values: [i32; LANES]) -> Lanes<S> {
    Lanes::load_array(simd, values.map(f64::from))
}

#[inline(always)]
pub fn restored<S: Simd>(simd: S, stored: &Stored) -> Lanes<S> {
    Lanes::load_array_ref(simd, stored)
}

#[inline(always)]
pub fn add_to<S: Simd>(stored: &mut Stored, lanes: Lanes<S>) {
    (restored(lanes.token(), stored) + lanes).store_array(stored);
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

/// The best instruction set of this processor, or a narrower one that `ITEMCOUNT_VECTOR_BITS` asks
/// for. That lets one build time and test what other processors run.
pub static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("ITEMCOUNT_VECTOR_BITS").as_deref() {
        #[cfg(target_arch = "x86_64")]
        Ok("256") => best.as_avx2().map_or(best, Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        Ok("128") => best.as_sse4_2().map_or(best, Level::Sse4_2),
        _ => best,
    }
});

/// Runs an expression with `$simd` bound to the instruction set in use.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(*$crate::lanes::LEVEL, $simd => $body)
    };
}
pub(crate) use with_simd;
