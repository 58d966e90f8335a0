//! Random bits: one independent stream for each part of a study.

use chacha20::ChaCha12Rng;
use fearless_simd::u64x8;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::lanes::*;

pub struct Stream {
    /// The four state words of eight xoshiro256++ generators. `rand_xoshiro` has no vector form,
    /// and with scalar generators a third of a study's time goes into making bits.
    state: [[u64; LANES]; 4],
    /// For draws that take an unknown number of words.
    pub single: Xoshiro256PlusPlus,
    words: Vec<u64>,
}

impl Stream {
    /// The generators are seeded from stream `index` of a cipher under `key`.
    pub fn new(key: [u8; 32], index: u64) -> Self {
        let mut cipher = ChaCha12Rng::from_seed(key);
        cipher.set_stream(index);
        let single = Xoshiro256PlusPlus::from_rng(&mut cipher);
        let state = std::array::from_fn(|_| std::array::from_fn(|_| cipher.next_u64()));
        Self { state, single, words: Vec::new() }
    }

    #[simd]
    pub fn words<S: Simd>(&mut self, simd: S, count: usize) -> &[u64] {
        let whole = count.next_multiple_of(LANES);
        if self.words.len() < whole {
            self.words.resize(whole, 0);
        }
        let [a, b, c, d] = &self.state;
        let (mut a, mut b) = (u64x8::from_slice(simd, a), u64x8::from_slice(simd, b));
        let (mut c, mut d) = (u64x8::from_slice(simd, c), u64x8::from_slice(simd, d));
        for words in self.words[..whole].as_chunks_mut::<LANES>().0 {
            let sum = a + d;
            (((sum << 23) | (sum >> 41)) + a).store_array(words);
            let (ac, bd) = (a ^ c, b ^ d);
            (a, b, c, d) = (a ^ bd, b ^ ac, ac ^ (b << 17), (bd << 45) | (bd >> 19));
        }
        self.state = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
        &self.words[..count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_is_the_library_generator() {
        let mut stream = Stream::new([7; 32], 3);
        let mut generators: Vec<_> = (0..LANES)
            .map(|lane| stream.state.map(|word| word[lane].to_le_bytes()).concat())
            .map(|seed| Xoshiro256PlusPlus::from_seed(seed.try_into().unwrap()))
            .collect();
        for _ in 0..2 {
            let words = with_simd!(simd => stream.words(simd, 800).to_vec());
            for (index, word) in words.into_iter().enumerate() {
                assert_eq!(word, generators[index % LANES].next_u64());
            }
        }
    }
}
