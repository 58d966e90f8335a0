//! The sums of the powers of the answers in each table of a batch. The moments follow from them.

use super::distribution::unpack_pair;
use super::tables::{TableBatch, TableSampler};
use crate::lanes::*;
use crate::table::PowerSums;
use crate::variance::double::{PAIR_EXPONENTS, PairSums};

/// The powers of each of a sampler's answers, or the products of the powers of its pairs.
pub struct AnswerPowers {
    /// The likeliest answer. The powers are taken about it, so that little is lost to cancellation.
    origin: u32,
    /// The highest degree of the powers.
    degree: u32,
    /// The number of powers of each answer.
    width: usize,
    /// The powers of one answer after another, in the order of their ranks.
    values: Vec<i64>,
}

impl AnswerPowers {
    /// The powers of single answers, from the first up to `degree`, which is 3 at most.
    pub fn of_answers(sampler: &TableSampler, degree: u32) -> Self {
        let origin = sampler.answers[0];
        let powers = |&answer: &u32| {
            (1..=degree).map(move |exponent| (i64::from(answer) - i64::from(origin)).pow(exponent))
        };
        let values = sampler.answers.iter().flat_map(powers).collect();
        Self { origin, degree, width: degree as usize, values }
    }

    /// The products of the two answers of a pair, up to `degree`, which is 2 or 3.
    pub fn of_pairs(sampler: &TableSampler, degree: u32) -> Self {
        let origin = sampler.answers[0];
        let width = PAIR_EXPONENTS.partition_point(|&(i, j)| i + j <= degree);
        let [origin_a, origin_b] = unpack_pair(origin).map(i64::from);
        let products = |&pair: &u32| {
            let [a, b] = unpack_pair(pair).map(i64::from);
            let exponents = PAIR_EXPONENTS[..width].iter();
            exponents.map(move |&(i, j)| (a - origin_a).pow(i) * (b - origin_b).pow(j))
        };
        Self { origin, degree, width, values: sampler.answers.iter().flat_map(products).collect() }
    }

    /// Replaces `out` by the sums of these powers in each of the `tables`.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, tables: &TableBatch, out: &mut PowerSumBatch) {
        (out.origin, out.degree, out.width) = (self.origin, self.degree, self.width);
        // The width is made a constant, so that the sums stay in registers.
        match self.width {
            1 => self.sum_with_width::<S, 1>(simd, tables, out),
            2 => self.sum_with_width::<S, 2>(simd, tables, out),
            3 => self.sum_with_width::<S, 3>(simd, tables, out),
            5 => self.sum_with_width::<S, 5>(simd, tables, out),
            9 => self.sum_with_width::<S, 9>(simd, tables, out),
            _ => unreachable!("one answer or a pair, to the third power at most"),
        }
    }

    #[simd]
    fn sum_with_width<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        tables: &TableBatch,
        out: &mut PowerSumBatch,
    ) {
        let (powers, replicates) = (self.values.as_chunks::<WIDTH>().0, tables.replicates);
        let mut columns = out.columns.iter_mut();
        let mut sums: [&mut [f64]; WIDTH] = std::array::from_fn(|_| {
            let column = columns.next().expect("there is a column for each power");
            column.resize(replicates, 0.0);
            &mut column[..replicates]
        });

        // The rare answers' sums are differences of one running sum over all the replicates,
        // because a short loop for each replicate would mispredict its end.
        out.running.resize(WIDTH * (tables.rare_ranks.len() + 1), 0);
        let (running, mut sum) = (out.running.as_chunks_mut::<WIDTH>().0, [0i64; WIDTH]);
        running[0] = sum;
        for (sum_so_far, &rank) in running[1..].iter_mut().zip(&tables.rare_ranks) {
            let powers = &powers[rank as usize];
            sum = std::array::from_fn(|power| sum[power].wrapping_add(powers[power]));
            *sum_so_far = sum;
        }
        let mut at_start = [0; WIDTH];
        for (replicate, &end) in tables.rare_ends[..replicates].iter().enumerate() {
            let at_end = running[end as usize];
            for power in 0..WIDTH {
                sums[power][replicate] = at_end[power].wrapping_sub(at_start[power]) as f64;
            }
            at_start = at_end;
        }

        // The common answers are added for eight replicates at a time.
        let common = &powers[..tables.common_counts.len() / replicates];
        let common: Vec<_> = common.iter().map(|powers| powers.map(|power| power as f64)).collect();
        for start in (0..replicates).step_by(LANES) {
            let mut common_sums = [splat(simd, 0.0); WIDTH];
            for (rank, powers) in common.iter().enumerate() {
                let counts =
                    load_integers(simd, &tables.common_counts[rank * replicates + start..]);
                for power in 0..WIDTH {
                    common_sums[power] += counts * powers[power];
                }
            }
            for (sums, common_sum) in sums.iter_mut().zip(common_sums) {
                let eight = &mut sums[start..start + LANES];
                (Lanes::from_slice(simd, eight) + common_sum).store_slice(eight);
            }
        }
    }
}

/// The result of [`AnswerPowers::sum`]. A sum beyond the degree that was asked for reads as zero.
#[derive(Default)]
pub struct PowerSumBatch {
    /// For each of the first `width` powers, its sum in every replicate.
    columns: [Vec<f64>; PAIR_EXPONENTS.len()],
    width: usize,
    origin: u32,
    degree: u32,
    /// This is a buffer.
    running: Vec<i64>,
}

impl PowerSumBatch {
    /// The answer, or the packed pair, about which the powers were taken.
    pub fn origin(&self) -> u32 {
        self.origin
    }

    pub fn degree(&self) -> u32 {
        self.degree
    }

    pub fn replicates(&self) -> usize {
        self.columns[0].len()
    }

    /// The sums of single answers, in the eight replicates from `start` on.
    #[inline(always)]
    pub fn of_answers<S: Simd>(&self, simd: S, start: usize) -> PowerSums<Lanes<S>> {
        let [answers, squares, cubes] = self.first_columns(simd, start);
        PowerSums { answers, squares, cubes }
    }

    /// The sums of pairs, in the eight replicates from `start` on.
    #[inline(always)]
    pub fn of_pairs<S: Simd>(&self, simd: S, start: usize) -> PairSums<Lanes<S>> {
        self.first_columns(simd, start).into()
    }

    #[inline(always)]
    fn first_columns<S: Simd, const N: usize>(&self, simd: S, start: usize) -> [Lanes<S>; N] {
        let mut sums = [splat(simd, 0.0); N];
        for (power, sum) in sums.iter_mut().enumerate() {
            if power < self.width {
                *sum = Lanes::from_slice(simd, &self.columns[power][start..start + LANES]);
            }
        }
        sums
    }
}
