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

/// The instruction set that every processor of the target architecture has.
///
/// Work that is done once for a survey uses this, because dispatch would compile it three times.
#[inline(always)]
pub fn baseline() -> impl Simd {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return Level::baseline().as_sse2().expect("Rust's x86 targets have SSE2");
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon().expect("Rust's Arm targets have Neon");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    return fearless_simd::Fallback::new();
}

/// The instruction sets that the kernels are compiled for.
///
/// `fearless_simd::dispatch!` would add SSE4.2, which is no wider than the baseline. Only compiler
/// flags can turn that off, and `pip install` would not pass them.
#[derive(Clone, Copy)]
pub enum InstructionSet {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// The unit tests leave it out, so that they compile sooner. The Python tests cover it.
    #[cfg(all(target_arch = "x86_64", not(test)))]
    Avx512(fearless_simd::Avx512),
}

/// The widest instruction set of this processor, or a narrower one that `ITEMCOUNT_VECTOR_BITS`
/// asks for. The variable lets one build time and test what other processors run.
pub static INSTRUCTION_SET: LazyLock<InstructionSet> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    match (std::env::var("ITEMCOUNT_VECTOR_BITS").as_deref(), Level::new()) {
        (Ok("128"), _) => {}
        #[cfg(not(test))]
        (bits, Level::Avx512(simd)) if bits != Ok("256") => return InstructionSet::Avx512(simd),
        (_, level) => {
            return level.as_avx2().map_or(InstructionSet::Baseline, InstructionSet::Avx2);
        }
    }
    InstructionSet::Baseline
});

/// Runs an expression with `$simd` bound to the instruction set in use.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        match *$crate::lanes::INSTRUCTION_SET {
            $crate::lanes::InstructionSet::Baseline => {
                $crate::lanes::with_simd!($simd = $crate::lanes::baseline() => $body)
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
