//! Random bits: one independent stream for each part of a study.

use chacha20::ChaCha12Rng;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::lanes::*;

pub struct Stream {
    /// Eight generators in step, which the compiler turns into one vector generator.
    lanes: [Xoshiro256PlusPlus; LANES],
    /// For draws that take an unknown number of words.
    pub single: Xoshiro256PlusPlus,
    words: Vec<u64>,
}

impl Stream {
    /// The generators are seeded from stream `index` of a cipher under `key`.
    pub fn new(key: [u8; 32], index: u64) -> Self {
        let mut cipher = ChaCha12Rng::from_seed(key);
        cipher.set_stream(index);
        let mut generator = || Xoshiro256PlusPlus::from_rng(&mut cipher);
        Self { lanes: std::array::from_fn(|_| generator()), single: generator(), words: Vec::new() }
    }

    #[simd]
    pub fn words<S: Simd>(&mut self, _: S, count: usize) -> &[u64] {
        let whole = count.next_multiple_of(LANES);
        if self.words.len() < whole {
            self.words.resize(whole, 0);
        }
        let mut lanes = self.lanes.clone();
        for words in self.words[..whole].as_chunks_mut::<LANES>().0 {
            for lane in 0..LANES {
                words[lane] = lanes[lane].next_u64();
            }
        }
        self.lanes = lanes;
        &self.words[..count]
    }
}
