//! Vectors of eight numbers, and the choice of the instructions that work on them.
//!
//! Each of a vector's eight lanes usually holds one survey. A comparison gives a [`Mask`], and
//! `mask.select(a, b)` takes the place of an `if`. The argument `simd` is a token that names the
//! instruction set, and any vector can give it back by `.token()`.
//!
//! The instruction set is chosen at run time. There are always eight lanes and no operation is
//! fused, so the choice does not change a result.
//!
//! A function that touches lanes must be marked `#[simd]`, or be inlined into one that is by
//! `#[inline(always)]`. The same holds for closures. Otherwise it is compiled for the oldest
//! processor, and each of its operations becomes a slow call. Prefer `#[simd]` for a large
//! function, because every inlined copy is compiled again for each instruction set.

use std::sync::LazyLock;

pub use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8, mask64x8};
pub use fearless_simd_macros::simd;

pub type Lanes<S> = f64x8<S>;
pub type Mask<S> = mask64x8<S>;
/// Eight numbers in memory, for a struct that is not generic over the instruction set.
pub type LaneArray = [f64; LANES];
pub const LANES: usize = 8;

/// The same value in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// The eight values from `start` on, with `padding` past the end.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], start: usize, padding: f64) -> Lanes<S> {
    match values.get(start..start + LANES) {
        Some(whole) => Lanes::from_slice(simd, whole),
        None => Lanes::from_fn(simd, |lane| *values.get(start + lane).unwrap_or(&padding)),
    }
}

/// The first eight of some integers, which must be below 2³¹.
#[inline(always)]
pub fn load_integers<S: Simd>(simd: S, values: &[u32]) -> Lanes<S> {
    let values: &[u32; LANES] = values.first_chunk().expect("batches are padded to whole lanes");
    from_integers(simd, values.map(|value| value as i32))
}

#[inline(always)]
pub fn from_integers<S: Simd>(simd: S, values: [i32; LANES]) -> Lanes<S> {
    Lanes::load_array(simd, values.map(f64::from))
}

#[inline(always)]
pub fn from_array<S: Simd>(simd: S, array: &LaneArray) -> Lanes<S> {
    Lanes::load_array_ref(simd, array)
}

#[inline(always)]
pub fn add_to<S: Simd>(sums: &mut LaneArray, lanes: Lanes<S>) {
    (from_array(lanes.token(), sums) + lanes).store_array(sums);
}

#[inline(always)]
pub fn sum_of<S: Simd>(simd: S, arrays: &[LaneArray]) -> Lanes<S> {
    let mut sum = splat(simd, 0.0);
    for array in arrays {
        sum += from_array(simd, array);
    }
    sum
}

/// Applies a function to each value, eight at a time.
#[inline(always)]
pub fn map_in_place<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(Lanes<S>) -> Lanes<S>) {
    let (whole, rest) = values.as_chunks_mut::<LANES>();
    for eight in whole {
        function(from_array(simd, eight)).store_array(eight);
    }
    let last = function(load(simd, rest, 0, 0.0)).to_array();
    rest.copy_from_slice(&last[..rest.len()]);
}

/// The positions of the set bits in a mask's `to_bitmask()`.
#[inline(always)]
pub fn lanes_in(bitmask: u64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| bitmask >> lane & 1 == 1)
}

/// The instruction set that every processor of the target architecture has.
///
/// Work that is done once for a survey uses this, because dispatch would compile it three times.
#[inline(always)]
pub fn portable() -> impl Simd {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return Level::baseline().as_sse2().expect("Rust's x86 targets have SSE2");
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon().expect("Rust's Arm targets have Neon");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    return fearless_simd::Fallback::new();
}

/// The instruction sets that the kernels are compiled for.
///
/// `fearless_simd::dispatch!` would add SSE4.2, which is no wider than SSE2. Only compiler
/// flags can turn that off, and `pip install` would not pass them.
#[derive(Clone, Copy)]
pub enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// The unit tests leave out AVX-512, so that they compile sooner. The Python tests cover it.
    #[cfg(all(target_arch = "x86_64", not(test)))]
    Avx512(fearless_simd::Avx512),
}

/// The widest instruction set of this processor, or a narrower one that `ITEMCOUNT_VECTOR_BITS`
/// asks for. With that environment variable, one build can time and test the code that other
/// processors run.
pub static INSTRUCTION_SET: LazyLock<InstructionSet> = LazyLock::new(widest_allowed);

#[cfg(target_arch = "x86_64")]
fn widest_allowed() -> InstructionSet {
    let bits = std::env::var("ITEMCOUNT_VECTOR_BITS").unwrap_or_default();
    match Level::new() {
        _ if bits == "128" => InstructionSet::Portable,
        #[cfg(not(test))]
        Level::Avx512(simd) if bits != "256" => InstructionSet::Avx512(simd),
        level => level.as_avx2().map_or(InstructionSet::Portable, InstructionSet::Avx2),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn widest_allowed() -> InstructionSet {
    InstructionSet::Portable
}

/// Runs an expression with `$simd` bound to the instruction set in use.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        match *$crate::lanes::INSTRUCTION_SET {
            $crate::lanes::InstructionSet::Portable => {
                $crate::lanes::with_simd!($simd = $crate::lanes::portable() => $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::lanes::InstructionSet::Avx2(token) => {
                $crate::lanes::with_simd!($simd = token => $body)
            }
            #[cfg(all(target_arch = "x86_64", not(test)))]
            $crate::lanes::InstructionSet::Avx512(token) => {
                $crate::lanes::with_simd!($simd = token => $body)
            }
        }
    };
    ($simd:ident = $token:expr => $body:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    }};
}
pub(crate) use with_simd;

/// The width of the vector registers that the kernels use.
pub fn vector_bits() -> usize {
    fn bits<S: Simd>(_: S) -> usize {
        64 * S::f64s::LEN
    }
    with_simd!(simd => bits(simd))
}
