//! Sums of powers of the answers, for each table of a block.

use super::tables::{TableBlock, TableSampler};
use crate::lanes::*;

pub struct Powers {
    /// The likeliest answer. Powers are taken about it, so that nothing cancels.
    pub origin: u32,
    width: usize,
    /// `width` values for each of the sampler's answers.
    values: Vec<i64>,
}

impl Powers {
    /// `power(answer, origin, index)` gives each of `width` powers.
    pub fn new(sampler: &TableSampler, width: usize, power: fn(u32, u32, usize) -> i64) -> Self {
        let origin = sampler.answers[0];
        let each = |&answer| (0..width).map(move |index| power(answer, origin, index));
        Self { origin, width, values: sampler.answers.iter().flat_map(each).collect() }
    }

    /// Fills the first `width` of `sums`. `running` is room to work in.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        block: &TableBlock,
        running: &mut Vec<i64>,
        sums: &mut [Vec<f64>],
    ) {
        // The width is a constant, so that the sums stay in registers.
        match self.width {
            1 => self.sum_of::<S, 1>(simd, block, running, sums),
            2 => self.sum_of::<S, 2>(simd, block, running, sums),
            3 => self.sum_of::<S, 3>(simd, block, running, sums),
            5 => self.sum_of::<S, 5>(simd, block, running, sums),
            9 => self.sum_of::<S, 9>(simd, block, running, sums),
            _ => unreachable!("one answer or a pair, to the third power at most"),
        }
    }

    #[simd]
    fn sum_of<S: Simd, const N: usize>(
        &self,
        simd: S,
        block: &TableBlock,
        running: &mut Vec<i64>,
        sums: &mut [Vec<f64>],
    ) {
        let (values, replicates) = (self.values.as_chunks::<N>().0, block.replicates);
        let mut sums = sums.iter_mut();
        let mut sums: [&mut [f64]; N] = std::array::from_fn(|_| {
            let sums = sums.next().expect("one for each power");
            sums.resize(replicates, 0.0);
            &mut sums[..replicates]
        });
        // Differences of a running sum, because a loop over each replicate's few would mispredict.
        running.resize(N * (block.rare.len() + 1), 0);
        let (running, mut sum) = (running.as_chunks_mut::<N>().0, [0i64; N]);
        running[0] = sum;
        for (after, &place) in running[1..].iter_mut().zip(&block.rare) {
            let value = &values[place as usize];
            sum = std::array::from_fn(|power| sum[power].wrapping_add(value[power]));
            *after = sum;
        }
        let mut before = [0; N];
        for (replicate, &end) in block.ends[..replicates].iter().enumerate() {
            let after = running[end as usize];
            for power in 0..N {
                sums[power][replicate] = after[power].wrapping_sub(before[power]) as f64;
            }
            before = after;
        }
        let steps = block.counts.len() / replicates;
        let common: Vec<_> = values[..steps].iter().map(|own| own.map(|x| x as f64)).collect();
        for start in (0..replicates).step_by(LANES) {
            let mut lanes = [splat(simd, 0.0); N];
            for (step, value) in common.iter().enumerate() {
                let counts = load_integers(simd, &block.counts[step * replicates + start..]);
                for power in 0..N {
                    lanes[power] += counts * value[power];
                }
            }
            for (sums, lanes) in sums.iter_mut().zip(lanes) {
                let own = &mut sums[start..start + LANES];
                (Lanes::from_slice(simd, own) + lanes).store_slice(own);
            }
        }
    }
}
