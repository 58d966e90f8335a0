//! Random bits: one independent stream for each part of a study.

use chacha20::ChaCha12Rng;
use fearless_simd::{u32x16, u64x8};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::lanes::*;

/// Draws go in passes over this many, so that all but the loads themselves is vector work.
pub const BATCH: usize = 512;

pub struct Stream {
    pub many: Generators,
    /// For draws that take an unknown number of words.
    pub single: Xoshiro256PlusPlus,
    /// Room for a batch of draws to be worked out in.
    pub(super) room: Box<[[u32; BATCH]; 3]>,
}

/// The four state words of eight xoshiro256++ generators. `rand_xoshiro` has no vector form, and
/// with scalar generators a third of a study's time goes into making bits.
pub struct Generators([[u64; LANES]; 4]);

impl Stream {
    /// The generators are seeded from stream `index` of a cipher under `key`.
    pub fn new(key: [u8; 32], index: u64) -> Self {
        let mut cipher = ChaCha12Rng::from_seed(key);
        cipher.set_stream(index);
        let single = Xoshiro256PlusPlus::from_rng(&mut cipher);
        let state = std::array::from_fn(|_| std::array::from_fn(|_| cipher.next_u64()));
        Self { many: Generators(state), single, room: Box::new([[0; BATCH]; 3]) }
    }
}

impl Generators {
    /// Fills at least the first `count` of `words`. Half of a generator's output makes a word.
    #[simd]
    pub fn fill<S: Simd>(&mut self, simd: S, count: usize, words: &mut [u32; BATCH]) {
        let [a, b, c, d] = &self.0;
        let (mut a, mut b) = (u64x8::from_slice(simd, a), u64x8::from_slice(simd, b));
        let (mut c, mut d) = (u64x8::from_slice(simd, c), u64x8::from_slice(simd, d));
        for words in words[..count.next_multiple_of(2 * LANES)].as_chunks_mut().0 {
            let sum = a + d;
            (((sum << 23) | (sum >> 41)) + a).bitcast::<u32x16<S>>().store_array(words);
            let (ac, bd) = (a ^ c, b ^ d);
            (a, b, c, d) = (a ^ bd, b ^ ac, ac ^ (b << 17), (bd << 45) | (bd >> 19));
        }
        self.0 = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_is_the_library_generator() {
        let mut stream = Stream::new([7; 32], 3);
        let mut generators: Vec<_> = (0..LANES)
            .map(|lane| stream.many.0.map(|word| word[lane].to_le_bytes()).concat())
            .map(|seed| Xoshiro256PlusPlus::from_seed(seed.try_into().unwrap()))
            .collect();
        for _ in 0..2 {
            let mut words = [0; BATCH];
            with_simd!(simd => stream.many.fill(simd, BATCH, &mut words));
            for (index, halves) in words.chunks(2).enumerate() {
                let word = u64::from(halves[0]) | u64::from(halves[1]) << 32;
                assert_eq!(word, generators[index % LANES].next_u64());
            }
        }
    }
}
