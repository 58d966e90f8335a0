//! One group's moments in every replicate of a batch.

use crate::lanes::*;
use crate::random::{PowerSumBatch, unpack_pair};
use crate::table::Moments;
use crate::variance::double::{Blend, PairMoments};

/// Each vector has an entry for every eight replicates, or is empty if the study does not need it.
pub struct MomentBatch {
    size: f64,
    inverse_size: f64,
    mean: Vec<LaneArray>,
    variance: Vec<LaneArray>,
    third_moment: Vec<LaneArray>,
    df_penalty: Vec<LaneArray>,
}

impl MomentBatch {
    pub fn new(size: f64) -> Self {
        Self {
            size,
            inverse_size: 1.0 / size,
            mean: Vec::new(),
            variance: Vec::new(),
            third_moment: Vec::new(),
            df_penalty: Vec::new(),
        }
    }

    /// The moments in the eight replicates from `start` on. A moment that the study does not need
    /// is returned as zero.
    #[inline(always)]
    pub fn moments<S: Simd>(&self, simd: S, start: usize) -> Moments<S> {
        Moments {
            size: self.size,
            inverse_size: self.inverse_size,
            mean: read(simd, &self.mean, start, &[0.0; LANES]),
            variance: read(simd, &self.variance, start, &[0.0; LANES]),
            third_moment: read(simd, &self.third_moment, start, &[0.0; LANES]),
        }
    }

    #[inline(always)]
    pub fn df_penalty<S: Simd>(&self, simd: S, start: usize) -> Lanes<S> {
        read(simd, &self.df_penalty, start, &[1.0; LANES])
    }

    /// A buffer for the means of this number of `replicates`, for a sampler that draws them
    /// directly.
    #[inline(always)]
    pub fn means_mut(&mut self, replicates: usize) -> &mut [f64] {
        self.resize(replicates, 1);
        self.mean.as_flattened_mut()
    }

    /// Makes room for the moments up to `degree`.
    fn resize(&mut self, replicates: usize, degree: u32) {
        let columns = [&mut self.mean, &mut self.variance, &mut self.third_moment];
        for column in columns.into_iter().take(degree as usize) {
            column.resize(replicates / LANES, [0.0; LANES]);
        }
    }

    #[inline(always)]
    fn set_moments<S: Simd>(&mut self, start: usize, moments: Moments<S>) {
        write(&mut self.mean, start, moments.mean);
        write(&mut self.variance, start, moments.variance);
        write(&mut self.third_moment, start, moments.third_moment);
    }

    /// Computes the moments of single answers from their sums.
    #[simd]
    pub fn fill<S: Simd>(&mut self, simd: S, sums: &PowerSumBatch) {
        self.resize(sums.replicates(), sums.degree());
        for start in (0..sums.replicates()).step_by(LANES) {
            let moments =
                Moments::from_sums(self.size, sums.origin().into(), sums.of_answers(simd, start));
            self.set_moments(start, moments);
        }
    }

    /// Computes the moments of the blended answers of one population's two groups.
    #[simd]
    pub fn fill_blended<S: Simd>(simd: S, mut groups: [&mut Self; 2], sums: &[PowerSumBatch; 2]) {
        let replicates = sums[0].replicates();
        for group in &mut groups {
            group.resize(replicates, sums[0].degree());
            group.df_penalty.resize(replicates / LANES, [1.0; LANES]);
        }
        for start in (0..replicates).step_by(LANES) {
            let first = groups[0].pair_moments(simd, &sums[0], start);
            let second = groups[1].pair_moments(simd, &sums[1], start);
            for (group, blended) in groups.iter_mut().zip(Blend::new(simd, &first, &second).groups)
            {
                group.set_moments(start, blended.moments);
                write(&mut group.df_penalty, start, blended.df_penalty);
            }
        }
    }

    #[inline(always)]
    fn pair_moments<S: Simd>(&self, simd: S, sums: &PowerSumBatch, start: usize) -> PairMoments<S> {
        let origin = unpack_pair(sums.origin()).map(f64::from);
        PairMoments::from_sums(self.size, origin, sums.of_pairs(simd, start))
    }
}

/// The eight replicates from `start` on, or `default` if the column is not kept.
#[inline(always)]
fn read<S: Simd>(simd: S, column: &[LaneArray], start: usize, default: &LaneArray) -> Lanes<S> {
    from_array(simd, column.get(start / LANES).unwrap_or(default))
}

/// Stores the eight replicates from `start` on, unless the column is not kept.
#[inline(always)]
fn write<S: Simd>(column: &mut [LaneArray], start: usize, values: Lanes<S>) {
    if let Some(entry) = column.get_mut(start / LANES) {
        values.store_array(entry);
    }
}
