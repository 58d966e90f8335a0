//! A group's moments in each replicate of a block, from its sums of powers.

use super::block::Need;
use crate::lanes::*;
use crate::sampling::{Powers, TableSampler, unpacked};
use crate::table::{Moments, PowerSums};
use crate::variance::double::{Blend, PAIR_EXPONENTS, PairMoments};

/// The powers that give what is needed of single answers.
pub fn powers(tables: &TableSampler, need: Need) -> Powers {
    let power =
        |answer, origin, index| (i64::from(answer) - i64::from(origin)).pow(index as u32 + 1);
    Powers::new(tables, (need as usize).min(3), power)
}

/// The same for the double design's pairs.
pub fn powers_of_pairs(tables: &TableSampler, need: Need) -> Powers {
    let power = |pair, origin, index: usize| {
        let ([a, b], [x, y]) = (unpacked(pair).map(i64::from), unpacked(origin).map(i64::from));
        (a - x).pow(PAIR_EXPONENTS[index].0) * (b - y).pow(PAIR_EXPONENTS[index].1)
    };
    Powers::new(tables, if need > Need::Variance { 9 } else { 5 }, power)
}

pub struct Summaries {
    pub size: f64,
    pub share: f64,
    /// Replicate by replicate, and empty where they are not needed. They first hold the sums of
    /// powers; then the mean, the variance, the third moment and a blend's df_penalty.
    pub columns: [Vec<f64>; 9],
}

impl Summaries {
    pub fn new(size: f64) -> Self {
        Self { size, share: 1.0 / size, columns: Default::default() }
    }

    /// The first columns, in the eight replicates from `start` on.
    #[inline(always)]
    fn load<S: Simd, const N: usize>(&self, simd: S, start: usize) -> [Lanes<S>; N] {
        let mut found = [splat(simd, 0.0); N];
        for (lanes, column) in found.iter_mut().zip(&self.columns) {
            let values = column.as_chunks().0.get(start / LANES);
            *lanes = from_array(simd, values.unwrap_or(&[0.0; LANES]));
        }
        found
    }

    #[inline(always)]
    fn store<S: Simd, const N: usize>(&mut self, start: usize, values: [Lanes<S>; N]) {
        for (lanes, column) in values.iter().zip(&mut self.columns) {
            if let Some(values) = column.as_chunks_mut().0.get_mut(start / LANES) {
                lanes.store_array(values);
            }
        }
    }

    /// From sums that were taken about `origin`.
    #[simd]
    pub fn summarise<S: Simd>(&mut self, simd: S, origin: u32) {
        for start in (0..self.columns[0].len()).step_by(LANES) {
            let [answers, squares, cubes] = self.load(simd, start);
            let Moments { mean, variance, third_moment: third, .. } =
                Moments::from_sums(self.size, origin.into(), PowerSums { answers, squares, cubes });
            self.store(start, [mean, variance, third]);
        }
    }

    #[inline(always)]
    fn of_pairs<S: Simd>(&self, simd: S, origin: u32, start: usize) -> PairMoments<S> {
        PairMoments::from_sums(
            self.size,
            unpacked(origin).map(f64::from),
            self.load(simd, start).into(),
        )
    }

    #[inline(always)]
    pub fn moments<S: Simd>(&self, simd: S, start: usize) -> Moments<S> {
        let [mean, variance, third] = self.load(simd, start);
        Moments { size: self.size, inverse_size: self.share, mean, variance, third_moment: third }
    }

    #[inline(always)]
    pub fn df_penalty<S: Simd>(&self, simd: S, start: usize) -> Lanes<S> {
        match self.columns[3].as_chunks().0.get(start / LANES) {
            Some(values) => from_array(simd, values),
            None => splat(simd, 1.0),
        }
    }
}

/// Summarises the blended answers of one population's two groups.
#[simd]
pub fn blend<S: Simd>(simd: S, mut groups: [&mut Summaries; 2], origins: [u32; 2]) {
    for start in (0..groups[0].columns[0].len()).step_by(LANES) {
        let first = groups[0].of_pairs(simd, origins[0], start);
        let found = Blend::new(simd, &first, &groups[1].of_pairs(simd, origins[1], start));
        for (group, own) in groups.iter_mut().zip(found.groups) {
            let Moments { mean, variance, third_moment: third, .. } = own.moments;
            group.store(start, [mean, variance, third, own.df_penalty]);
        }
    }
}
