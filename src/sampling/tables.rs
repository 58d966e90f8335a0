//! A group's frequency table.
//!
//! The common answers are drawn from the likeliest down, each as a binomial count of the
//! respondents who are left. The few who give a rare answer are drawn one by one. The work goes
//! answer by answer across a block of replicates, which keeps each answer's tables in cache.

use std::ops::Range;

use super::alias::Alias;
use super::binomial::BinomialSampler;
use super::distribution::Group;
use super::stream::Stream;
use crate::lanes::*;
use crate::table::LaneTables;

/// An answer that fewer respondents are expected to give is cheaper to draw one by one.
const RARE: f64 = 2.0;
/// The tables cover this many standard deviations of the respondents left.
const USUAL: f64 = 3.7;

pub struct TableSampler {
    size: u32,
    /// From the likeliest down.
    pub(super) answers: Vec<u32>,
    /// One for each of the first answers.
    pub(super) common: Vec<BinomialSampler>,
    /// Draws one of the others, by its place in `answers`.
    rare: Alias,
    /// About how many numbers one replicate takes to store.
    pub footprint: usize,
}

/// The tables of a block of replicates.
#[derive(Default)]
pub struct TableBlock {
    pub(super) replicates: usize,
    /// The counts of each common answer, replicate by replicate.
    pub(super) counts: Vec<u32>,
    /// The rare answers' places, and where each replicate's share of them ends.
    pub(super) rare: Vec<u32>,
    pub(super) ends: Vec<u32>,
}

impl TableSampler {
    pub fn new(group: &Group, draws: f64, most_columns: f64) -> Self {
        let mut reports = group.reports();
        reports.sort_by(|a, b| b.1.total_cmp(&a.1));
        // Summed from the rarest up, so that no conditional probability exceeds one.
        let mut beyond = vec![0.0; reports.len() + 1];
        for (index, report) in reports.iter().enumerate().rev() {
            beyond[index] = beyond[index + 1] + report.1;
        }
        let size = f64::from(group.size);
        let steps = reports.partition_point(|report| size * report.1 >= RARE * beyond[0]);
        let common = reports[..steps].iter().zip(&beyond).map(|(&(_, weight), &rest)| {
            let share = rest / beyond[0];
            let margin = USUAL * (size * share * (1.0 - share)).sqrt();
            let usual =
                (size * share - margin) as u32..=(size * share + margin).ceil().min(size) as u32;
            BinomialSampler::new(weight / rest, usual, draws, most_columns / steps as f64)
        });
        let (answers, weights): (Vec<_>, Vec<_>) = reports.iter().copied().unzip();
        Self {
            size: group.size,
            common: common.collect(),
            rare: Alias::single(steps as u32, &weights[steps..]),
            answers,
            footprint: steps + (size * beyond[steps] / beyond[0]) as usize + 8,
        }
    }

    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        replicates: usize,
        block: &mut TableBlock,
    ) {
        block.replicates = replicates;
        block.counts.resize(self.common.len() * replicates, 0);
        let left = &mut block.ends;
        left.clear();
        left.resize(replicates, self.size);
        for (sampler, counts) in self.common.iter().zip(block.counts.chunks_exact_mut(replicates)) {
            sampler.draw(simd, stream, left, counts);
            for (left, count) in left.iter_mut().zip(&*counts) {
                *left -= count;
            }
        }
        let mut end = 0;
        for left in left {
            end += *left;
            *left = end;
        }
        block.rare.resize(end as usize, 0);
        self.rare.draw(simd, stream, &mut block.rare, |out, place| *out = place);
    }

    /// The tables of up to eight `replicates`. Lanes past their end repeat the last, so that no
    /// survey outside the study has a say in a fit.
    #[inline(always)]
    pub fn tables<S: Simd>(
        &self,
        simd: S,
        block: &TableBlock,
        replicates: Range<usize>,
        out: &mut LaneTables<S>,
    ) {
        let (start, last) = (replicates.start, replicates.len() - 1);
        out.entries.clear();
        for (&answer, counts) in
            self.answers.iter().zip(block.counts.chunks_exact(block.replicates))
        {
            out.entries.push((answer.into(), load_integers(simd, &counts[start..])));
        }
        let rare = block.rare_of(start..start + LANES);
        let reach = rare.iter().max().map_or(0, |&last| last as usize + 1);
        for &answer in self.answers.iter().take(reach).skip(self.common.len()) {
            out.entries.push((answer.into(), splat(simd, 0.0)));
        }
        // One loop for all lanes, because a loop over each replicate's few would mispredict.
        let ends = load_integers(simd, &block.ends[start..]);
        for (&place, index) in rare.iter().zip(block.start_of(start)..) {
            let lane = ends.simd_le(f64::from(index as i32)).to_bitmask().count_ones();
            out.entries[place as usize].1[lane as usize % LANES] += 1.0;
        }
        if last + 1 < LANES {
            for (_, counts) in &mut out.entries {
                *counts = Lanes::from_fn(simd, |lane| counts[lane.min(last)]);
            }
        }
        out.finish(self.size.into());
    }

    /// One replicate's `(answer, count)` pairs.
    #[inline(always)]
    pub fn cells<'a>(
        &'a self,
        block: &'a TableBlock,
        replicate: usize,
    ) -> impl Iterator<Item = (f64, f64)> + 'a {
        let common = block.counts.iter().skip(replicate).step_by(block.replicates).enumerate();
        let rare =
            block.rare_of(replicate..replicate + 1).iter().map(|&place| (place as usize, &1));
        common.chain(rare).map(|(place, &count)| (self.answers[place].into(), count.into()))
    }
}

impl TableBlock {
    #[inline(always)]
    fn start_of(&self, replicate: usize) -> usize {
        if replicate == 0 { 0 } else { self.ends[replicate - 1] as usize }
    }

    #[inline(always)]
    fn rare_of(&self, replicates: Range<usize>) -> &[u32] {
        &self.rare[self.start_of(replicates.start)..self.start_of(replicates.end)]
    }
}
