//! Simulated groups of the double design: a table of pairs each, blended as in an analysis.

use crate::lanes::*;
use crate::sampling::{Group, Stream, TableBlock, TableSampler, unpacked};
use crate::table::Moments;
use crate::variance::pairs::{Blend, POWERS, PairMoments, Summary};

pub struct PairSampler {
    pub tables: TableSampler,
    size: f64,
    /// Whether third powers are summed too.
    skewed: bool,
}

/// One group in a block of replicates.
#[derive(Default)]
pub struct DrawnPairs {
    size: f64,
    origin: [f64; 2],
    sums: [Vec<f64>; 9],
    /// For each eight replicates: the blend's mean, variance, third moment and unsteadiness.
    blended: Vec<[[f64; LANES]; 4]>,
}

impl PairSampler {
    pub fn new(group: &Group, draws: f64, most_columns: f64, skewed: bool) -> Self {
        let tables = TableSampler::new(group, draws, most_columns);
        Self { tables, size: group.size.into(), skewed }
    }

    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        count: usize,
        tables: &mut TableBlock,
        drawn: &mut DrawnPairs,
    ) {
        self.tables.draw(simd, stream, count, tables);
        (drawn.size, drawn.origin) = (self.size, unpacked(self.tables.origin).map(f64::from));
        drawn.sums.iter_mut().for_each(|sums| sums.resize(count.next_multiple_of(LANES), 0.0));
        self.sum::<S, 0>(simd, tables, drawn);
        self.sum::<S, 1>(simd, tables, drawn);
        self.sum::<S, 2>(simd, tables, drawn);
        self.sum::<S, 3>(simd, tables, drawn);
        self.sum::<S, 4>(simd, tables, drawn);
        if self.skewed {
            self.sum::<S, 5>(simd, tables, drawn);
            self.sum::<S, 6>(simd, tables, drawn);
            self.sum::<S, 7>(simd, tables, drawn);
            self.sum::<S, 8>(simd, tables, drawn);
        }
    }

    /// The sums of one of the `POWERS`. It is a constant so that the powers unroll.
    #[simd]
    fn sum<S: Simd, const K: usize>(&self, _: S, tables: &mut TableBlock, drawn: &mut DrawnPairs) {
        let [x, y] = unpacked(self.tables.origin).map(i64::from);
        self.tables.sums(tables, &mut drawn.sums[K], |pair| {
            let [a, b] = unpacked(pair);
            (i64::from(a) - x).pow(POWERS[K].0) * (i64::from(b) - y).pow(POWERS[K].1)
        });
    }
}

impl DrawnPairs {
    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, start: usize) -> PairMoments<S> {
        let mut sums = [splat(simd, 0.0); 9];
        for (lanes, drawn) in sums.iter_mut().zip(&self.sums) {
            *lanes = Lanes::from_slice(simd, &drawn[start..start + LANES]);
        }
        PairMoments::from_sums(self.size, self.origin, sums)
    }

    /// The blend of the eight replicates from `start` on.
    #[inline(always)]
    pub fn summary<S: Simd>(&self, simd: S, start: usize) -> Summary<S> {
        let [mean, variance, third, unsteadiness] = &self.blended[start / LANES];
        let moments = Moments {
            size: self.size,
            share: 1.0 / self.size,
            mean: Lanes::load_array_ref(simd, mean),
            variance: Lanes::load_array_ref(simd, variance),
            third: Lanes::load_array_ref(simd, third),
        };
        Summary { moments, unsteadiness: Lanes::load_array_ref(simd, unsteadiness) }
    }
}

/// Blends one population's two groups.
#[simd]
pub fn blend<S: Simd>(simd: S, first: &mut DrawnPairs, second: &mut DrawnPairs) {
    first.blended.clear();
    second.blended.clear();
    for start in (0..first.sums[0].len()).step_by(LANES) {
        let found = Blend::of(simd, &first.moments(simd, start), &second.moments(simd, start));
        for (drawn, Summary { moments, unsteadiness }) in
            [&mut *first, &mut *second].into_iter().zip(found.groups)
        {
            drawn.blended.push([
                moments.mean.to_array(),
                moments.variance.to_array(),
                moments.third.to_array(),
                unsteadiness.to_array(),
            ]);
        }
    }
}
