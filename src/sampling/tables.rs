//! A group's frequency table.
//!
//! The common answers are drawn from the likeliest down, each as a binomial count of the
//! respondents who are left. The few who give a rare answer are drawn one by one. The work goes
//! answer by answer across a block of replicates, which keeps each answer's tables in cache.

use super::alias::Alias;
use super::binomial::BinomialSampler;
use super::distribution::Group;
use super::stream::Stream;
use crate::lanes::*;
use crate::table::Tables;

/// An answer that fewer respondents are expected to give is cheaper to draw one by one.
const RARE: f64 = 2.0;
/// The tables cover this many standard deviations of the respondents left.
const USUAL: f64 = 3.7;

pub struct TableSampler {
    size: u32,
    /// The likeliest answer. Powers are taken about it, so that nothing cancels.
    pub origin: u32,
    common: Vec<(u32, BinomialSampler)>,
    /// The other answers, and a table that draws their index.
    rare: (Vec<u32>, Alias),
    /// About how many numbers one replicate takes to store.
    pub footprint: usize,
}

/// The tables of a block of replicates.
#[derive(Default)]
pub struct TableBlock {
    replicates: usize,
    /// The counts of each common answer, replicate by replicate.
    counts: Vec<u32>,
    /// The rare answers, and where each replicate's share of them ends.
    rare: Vec<u32>,
    ends: Vec<u32>,
    scratch: Vec<u32>,
    running: Vec<i64>,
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
        let common = reports[..steps].iter().zip(&beyond).map(|(&(answer, weight), &rest)| {
            let share = rest / beyond[0];
            let margin = USUAL * (size * share * (1.0 - share)).sqrt();
            let usual =
                (size * share - margin) as u32..=(size * share + margin).ceil().min(size) as u32;
            (answer, BinomialSampler::new(weight / rest, usual, draws, most_columns / steps as f64))
        });
        let (answers, weights): (Vec<_>, Vec<_>) = reports[steps..].iter().copied().unzip();
        Self {
            size: group.size,
            origin: reports[0].0,
            common: common.collect(),
            rare: (answers, Alias::single(0, &weights)),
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
        block.scratch.resize(replicates, 0);
        let left = &mut block.ends;
        left.clear();
        left.resize(replicates, self.size);
        for ((_, sampler), counts) in
            self.common.iter().zip(block.counts.chunks_exact_mut(replicates))
        {
            sampler.draw(simd, stream, left, &mut block.scratch, counts);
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
        let (answers, alias) = &self.rare;
        alias.draw(simd, stream, &mut block.rare, |out, index| *out = answers[index as usize]);
    }

    /// Each replicate's sum of `(answer − origin)^POWER`.
    #[simd]
    pub fn power_sums<S: Simd, const POWER: u32>(
        &self,
        _: S,
        block: &mut TableBlock,
        sums: &mut [f64],
    ) {
        self.sums(block, sums, |answer| (i64::from(answer) - i64::from(self.origin)).pow(POWER));
    }

    /// Each replicate's sum of a function of the answer.
    #[inline(always)]
    pub fn sums(&self, block: &mut TableBlock, sums: &mut [f64], power: impl Fn(u32) -> i64) {
        // Differences of a running sum, because a loop over each replicate's few would mispredict.
        block.running.resize(block.rare.len() + 1, 0);
        let mut running = 0i64;
        for (after, &answer) in block.running[1..].iter_mut().zip(&block.rare) {
            running = running.wrapping_add(power(answer));
            *after = running;
        }
        let mut before = 0;
        for (sum, &end) in sums.iter_mut().zip(&block.ends) {
            let after = block.running[end as usize];
            *sum = after.wrapping_sub(before) as f64;
            before = after;
        }
        for ((answer, _), counts) in
            self.common.iter().zip(block.counts.chunks_exact(block.replicates))
        {
            let power = power(*answer) as f64;
            for (sum, &count) in sums.iter_mut().zip(counts) {
                *sum += power * f64::from(count as i32);
            }
        }
    }

    /// The tables of the eight replicates from `start` on. Lanes past the end repeat the last.
    #[inline(always)]
    pub fn tables<S: Simd>(&self, simd: S, block: &TableBlock, start: usize, out: &mut Tables<S>) {
        let replicates: [usize; LANES] =
            std::array::from_fn(|lane| (start + lane).min(block.replicates - 1));
        out.reset(self.size.into());
        for ((answer, _), counts) in
            self.common.iter().zip(block.counts.chunks_exact(block.replicates))
        {
            out.push(
                splat(simd, f64::from(*answer)),
                Lanes::from_fn(simd, |lane| counts[replicates[lane]].into()),
            );
        }
        let rare = replicates.map(|replicate| block.rare_of(replicate));
        for index in 0..rare.iter().map(|answers| answers.len()).max().unwrap_or(0) {
            let answers = Lanes::from_fn(simd, |lane| {
                rare[lane].get(index).map_or(0.0, |&answer| answer.into())
            });
            out.push(answers, Lanes::from_fn(simd, |lane| (index < rare[lane].len()).into()));
        }
    }

    /// One replicate's `(answer, count)` pairs.
    #[inline(always)]
    pub fn cells<'a>(
        &'a self,
        block: &'a TableBlock,
        replicate: usize,
    ) -> impl Iterator<Item = (f64, f64)> + 'a {
        let common = self.common.iter().enumerate().map(move |(step, (answer, _))| {
            (f64::from(*answer), f64::from(block.counts[step * block.replicates + replicate]))
        });
        common.chain(block.rare_of(replicate).iter().map(|&answer| (f64::from(answer), 1.0)))
    }
}

impl TableBlock {
    #[inline(always)]
    fn rare_of(&self, replicate: usize) -> &[u32] {
        let start = if replicate == 0 { 0 } else { self.ends[replicate - 1] };
        &self.rare[start as usize..self.ends[replicate] as usize]
    }
}
