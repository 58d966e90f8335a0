//! Draws a group's frequency table.
//!
//! The common answers are drawn from the likeliest down, each as a binomial count of the
//! respondents who remain. The few respondents who give a rare answer are then drawn one by one.
//! The work goes answer by answer across a batch of replicates, which keeps each answer's alias
//! tables in cache.

use std::ops::Range;

use super::alias::AliasTables;
use super::binomial::BinomialSampler;
use super::cost::Budget;
use super::distribution::Group;
use super::stream::Stream;
use crate::lanes::*;
use crate::table::LaneTables;

/// An answer is rare if fewer respondents than this are expected to give it.
const MIN_COMMON_COUNT: f64 = 2.0;
/// A binomial's tables cover the number of remaining respondents to this many standard deviations.
const USUAL_DEVIATIONS: f64 = 3.7;

pub struct TableSampler {
    size: u32,
    /// The possible answers, from the likeliest down. An answer's *rank* is its position here.
    pub(super) answers: Vec<u32>,
    /// A sampler for the count of each common answer.
    common: Vec<BinomialSampler>,
    /// Draws the rank of one rare answer.
    rare: AliasTables,
    /// About how many numbers it takes to store one replicate.
    pub footprint: usize,
}

/// One group's frequency tables in a batch of replicates.
#[derive(Default)]
pub struct TableBatch {
    pub(super) replicates: usize,
    /// The first common answer's count in every replicate, then the second's, and so on.
    pub(super) common_counts: Vec<u32>,
    /// The rank of each rare answer that was given, replicate by replicate.
    pub(super) rare_ranks: Vec<u32>,
    /// Where each replicate's answers end in `rare_ranks`.
    pub(super) rare_ends: Vec<u32>,
}

impl TableSampler {
    pub fn new(group: &Group, budget: Budget) -> Self {
        let mut reports = group.reports();
        reports.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let (answers, masses): (Vec<u32>, Vec<f64>) = reports.into_iter().unzip();
        // The mass of the answers from each rank on is summed from the rarest up, so that no
        // conditional probability can exceed one.
        let mut remaining = vec![0.0; masses.len() + 1];
        for (rank, mass) in masses.iter().enumerate().rev() {
            remaining[rank] = remaining[rank + 1] + mass;
        }
        let (size, total) = (f64::from(group.size), remaining[0]);
        let common = masses.partition_point(|mass| size * mass >= MIN_COMMON_COUNT * total);

        let budget = Budget { max_columns: budget.max_columns / common as f64, ..budget };
        let count_sampler = |rank: usize| {
            let share = remaining[rank] / total;
            let (mean, margin) =
                (size * share, USUAL_DEVIATIONS * (size * share * (1.0 - share)).sqrt());
            let usual_trials = (mean - margin) as u32..=(mean + margin).ceil().min(size) as u32;
            BinomialSampler::new(masses[rank] / remaining[rank], usual_trials, budget)
        };
        Self {
            size: group.size,
            answers,
            common: (0..common).map(count_sampler).collect(),
            rare: AliasTables::single(common as u32, &masses[common..]),
            footprint: common + (size * remaining[common] / total) as usize + 8,
        }
    }

    /// Replaces `batch` by new tables. The number of `replicates` must be a multiple of eight.
    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        replicates: usize,
        batch: &mut TableBatch,
    ) {
        batch.replicates = replicates;
        batch.common_counts.resize(self.common.len() * replicates, 0);
        // This buffer first counts the respondents who remain, and then becomes their running sum.
        let remaining = &mut batch.rare_ends;
        remaining.clear();
        remaining.resize(replicates, self.size);
        let counts = batch.common_counts.chunks_exact_mut(replicates);
        for (sampler, counts) in self.common.iter().zip(counts) {
            sampler.draw(simd, stream, remaining, counts);
            for (remaining, count) in remaining.iter_mut().zip(&*counts) {
                *remaining -= count;
            }
        }
        let mut end = 0;
        for remaining in remaining {
            end += *remaining;
            *remaining = end;
        }
        batch.rare_ranks.resize(end as usize, 0);
        self.rare.draw(simd, stream, &mut batch.rare_ranks, |out, rank| *out = rank);
    }

    /// Replaces `out` by the tables of up to eight `replicates`. The lanes past their end repeat
    /// the last one, so that no survey outside the study affects when a fit stops.
    #[inline(always)]
    pub fn lane_tables<S: Simd>(
        &self,
        simd: S,
        batch: &TableBatch,
        replicates: Range<usize>,
        out: &mut LaneTables<S>,
    ) {
        let (start, last_lane) = (replicates.start, replicates.len() - 1);
        out.entries.clear();
        let counts = batch.common_counts.chunks_exact(batch.replicates);
        for (&answer, counts) in self.answers.iter().zip(counts) {
            out.entries.push((answer.into(), load_integers(simd, &counts[start..])));
        }

        let rare_ranks = batch.rare_ranks_of(start..start + LANES);
        let ranks_in_use = rare_ranks.iter().max().map_or(0, |&last| last as usize + 1);
        for &answer in self.answers.iter().take(ranks_in_use).skip(self.common.len()) {
            out.entries.push((answer.into(), splat(simd, 0.0)));
        }
        // One loop serves all the lanes, because a short loop for each would mispredict its end.
        // An answer's lane is the number of replicates that end before it.
        let ends = load_integers(simd, &batch.rare_ends[start..]);
        for (&rank, position) in rare_ranks.iter().zip(batch.rare_start(start)..) {
            let lane = ends.simd_le(f64::from(position as i32)).to_bitmask().count_ones();
            let (_, counts) = &mut out.entries[rank as usize];
            counts[lane as usize % LANES] += 1.0;
        }

        if last_lane + 1 < LANES {
            for (_, counts) in &mut out.entries {
                *counts = Lanes::from_fn(simd, |lane| counts[lane.min(last_lane)]);
            }
        }
        out.finish(self.size.into());
    }

    /// The answers that occur in a batch's first `replicates`. Some may be listed more than once.
    pub fn answers_in(&self, batch: &TableBatch, replicates: usize) -> impl Iterator<Item = u32> {
        let counts = batch.common_counts.chunks_exact(batch.replicates).enumerate();
        let common = counts.filter(move |(_, counts)| counts[..replicates].iter().any(|&n| n > 0));
        let rare = batch.rare_ranks_of(0..replicates).iter().map(|&rank| rank as usize);
        common.map(|(rank, _)| rank).chain(rare).map(|rank| self.answers[rank])
    }

    /// Adds a batch's first `replicates` to tables in `out` that start `stride` apart. `cell_of`
    /// gives each answer's place in a table.
    pub fn spread(
        &self,
        batch: &TableBatch,
        replicates: usize,
        cell_of: impl Fn(u32) -> usize,
        out: &mut [i64],
        stride: usize,
    ) {
        for (counts, &answer) in
            batch.common_counts.chunks_exact(batch.replicates).zip(&self.answers)
        {
            // An answer that nobody gave may lie outside the tables.
            if counts[..replicates].iter().any(|&count| count > 0) {
                for (cell, &count) in out[cell_of(answer)..].iter_mut().step_by(stride).zip(counts)
                {
                    *cell = count.into();
                }
            }
        }
        // One loop serves all the replicates, because a short loop for each would mispredict its end.
        let ranks = batch.rare_ranks_of(0..replicates);
        let mut replicates_ending = vec![0u32; ranks.len() + 1];
        batch.rare_ends[..replicates].iter().for_each(|&end| replicates_ending[end as usize] += 1);
        let mut replicate = 0;
        for (&rank, &ending) in ranks.iter().zip(&replicates_ending) {
            replicate += ending as usize;
            out[replicate * stride + cell_of(self.answers[rank as usize])] += 1;
        }
    }

    /// One replicate's `(answer, count)` pairs. A rare answer has a pair for each who gave it.
    #[inline(always)]
    pub fn entries<'a>(
        &'a self,
        batch: &'a TableBatch,
        replicate: usize,
    ) -> impl Iterator<Item = (f64, f64)> + 'a {
        let common =
            batch.common_counts.iter().skip(replicate).step_by(batch.replicates).enumerate();
        let rare =
            batch.rare_ranks_of(replicate..replicate + 1).iter().map(|&rank| (rank as usize, &1));
        common.chain(rare).map(|(rank, &count)| (self.answers[rank].into(), count.into()))
    }
}

impl TableBatch {
    /// Where a replicate's answers start in `rare_ranks`.
    #[inline(always)]
    fn rare_start(&self, replicate: usize) -> usize {
        if replicate == 0 { 0 } else { self.rare_ends[replicate - 1] as usize }
    }

    #[inline(always)]
    fn rare_ranks_of(&self, replicates: Range<usize>) -> &[u32] {
        &self.rare_ranks[self.rare_start(replicates.start)..self.rare_start(replicates.end)]
    }
}

/// Draws one survey, as each group's `(answer, count)` pairs. An answer may have several pairs. A
/// study of one replicate with the same `key` draws the same tables.
pub fn draw_tables(groups: &[Group], key: [u8; 32]) -> Vec<Vec<(f64, f64)>> {
    let mut stream = Stream::new(key, 0);
    let draw = |group: &Group| {
        let sampler = TableSampler::new(group, Budget { draws: 1.0, max_columns: f64::INFINITY });
        let mut batch = TableBatch::default();
        with_simd!(simd => sampler.draw(simd, &mut stream, LANES, &mut batch));
        sampler.entries(&batch, 0).filter(|&(_, count)| count > 0.0).collect()
    };
    groups.iter().map(draw).collect()
}
