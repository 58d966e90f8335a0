//! Random bits. Each chunk of a study has an independent stream of them.

use chacha20::ChaCha12Rng;
use fearless_simd::{u32x16, u64x8};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::lanes::*;

/// Draws are made in passes over this many, so that all but the table look-ups is vector work.
pub const DRAWS_PER_PASS: usize = 512;

pub struct Stream {
    /// The source for draws that take one random word each.
    pub(super) vector: VectorGenerator,
    /// The source for draws that take an unknown number of words.
    pub(super) scalar: Xoshiro256PlusPlus,
    pub(super) scratch: Box<PassScratch>,
}

/// The buffers of one pass of draws.
pub(super) struct PassScratch {
    pub words: [u32; DRAWS_PER_PASS],
    pub indices: [u32; DRAWS_PER_PASS],
    pub outcomes: [u32; DRAWS_PER_PASS],
}

impl Stream {
    /// The generators are seeded from stream `index` of a cipher with this `key`.
    pub fn new(key: [u8; 32], index: u64) -> Self {
        let mut cipher = ChaCha12Rng::from_seed(key);
        cipher.set_stream(index);
        let scalar = Xoshiro256PlusPlus::from_rng(&mut cipher);
        let state = std::array::from_fn(|_| std::array::from_fn(|_| cipher.next_u64()));
        let zeros = [0; DRAWS_PER_PASS];
        let scratch = Box::new(PassScratch { words: zeros, indices: zeros, outcomes: zeros });
        Self { vector: VectorGenerator { state }, scalar, scratch }
    }
}

/// Eight xoshiro256++ generators. `rand_xoshiro` has no vector form, and with scalar generators a
/// third of a study's time goes into making bits.
pub(super) struct VectorGenerator {
    /// The four words of each generator's state.
    state: [[u64; LANES]; 4],
}

impl VectorGenerator {
    /// Fills at least the first `count` of the `words`. Each 64-bit output makes two words.
    #[simd]
    pub fn fill<S: Simd>(&mut self, simd: S, count: usize, words: &mut [u32; DRAWS_PER_PASS]) {
        let [a, b, c, d] = &self.state;
        let (mut a, mut b) = (u64x8::from_slice(simd, a), u64x8::from_slice(simd, b));
        let (mut c, mut d) = (u64x8::from_slice(simd, c), u64x8::from_slice(simd, d));
        for words in words[..count.next_multiple_of(2 * LANES)].as_chunks_mut().0 {
            let sum = a + d;
            (((sum << 23) | (sum >> 41)) + a).bitcast::<u32x16<S>>().store_array(words);
            let (ac, bd) = (a ^ c, b ^ d);
            (a, b, c, d) = (a ^ bd, b ^ ac, ac ^ (b << 17), (bd << 45) | (bd >> 19));
        }
        self.state = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_is_the_library_generator() {
        let mut stream = Stream::new([7; 32], 3);
        let mut generators: Vec<_> = (0..LANES)
            .map(|lane| stream.vector.state.map(|word| word[lane].to_le_bytes()).concat())
            .map(|seed| Xoshiro256PlusPlus::from_seed(seed.try_into().unwrap()))
            .collect();
        for _ in 0..2 {
            let mut words = [0; DRAWS_PER_PASS];
            with_simd!(simd => stream.vector.fill(simd, DRAWS_PER_PASS, &mut words));
            for (index, halves) in words.chunks(2).enumerate() {
                let word = u64::from(halves[0]) | u64::from(halves[1]) << 32;
                assert_eq!(word, generators[index % LANES].next_u64());
            }
        }
    }
}
