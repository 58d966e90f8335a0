//! A batch of simple samples. Each group is drawn in no more detail than the study needs.

use std::ops::Range;

use super::moments::MomentBatch;
use super::sample::Detail;
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::random::{
    AnswerPowers, Budget, Group, PowerSumBatch, Stream, SumSampler, TableBatch, TableSampler,
};
use crate::statistics::MomentTest;
use crate::table::{LaneTables, Moments, Surveys, Table};
use crate::variance::Estimate;
use crate::variance::below_cap::below_caps;
use crate::variance::homogeneity::SimpleHomogeneity;

/// The most replicates in a batch, and about the most numbers that it stores (16 MB).
const MAX_REPLICATES: usize = 1024;
const MAX_NUMBERS: usize = 1 << 20;

enum GroupSampler {
    /// The study does not use the group.
    Unused,
    /// Only the mean is needed.
    Mean(SumSampler),
    /// A frequency table of single answers.
    Answers(TableSampler, AnswerPowers),
    /// A frequency table of the double design's pairs.
    Pairs(TableSampler, AnswerPowers),
}

impl GroupSampler {
    fn new(group: &Group, detail: Detail, budget: Budget) -> Self {
        if detail == Detail::Nothing {
            return Self::Unused;
        }
        if detail == Detail::Mean
            && let Some(sums) = SumSampler::new(group, budget)
        {
            return Self::Mean(sums);
        }
        let tables = TableSampler::new(group, budget);
        if group.is_paired() {
            // A blend's weight always needs the variances.
            let powers = AnswerPowers::of_pairs(&tables, detail.max(Detail::Variance).degree());
            Self::Pairs(tables, powers)
        } else {
            let powers = AnswerPowers::of_answers(&tables, detail.degree());
            Self::Answers(tables, powers)
        }
    }

    #[inline(always)]
    fn tables(&self) -> Option<&TableSampler> {
        match self {
            Self::Answers(tables, _) | Self::Pairs(tables, _) => Some(tables),
            Self::Unused | Self::Mean(_) => None,
        }
    }
}

/// The samplers of all the groups. They are built once, and shared by a study's threads.
pub struct SimpleSamplers {
    groups: Vec<GroupSampler>,
    sizes: Vec<f64>,
    /// See [`super::Sample::Simple`].
    caps: Vec<Option<f64>>,
    /// The most replicates that one batch holds.
    pub capacity: usize,
}

impl SimpleSamplers {
    /// `replicates` is the size of the whole study, which decides how much time is worth spending
    /// on the samplers' tables.
    pub fn new(
        groups: &[Group],
        caps: &[Option<f64>],
        details: &[Detail],
        replicates: u64,
    ) -> Self {
        let budget = Budget::for_each_group(replicates, groups.len());
        // The share of the answers at a cap is computed from a frequency table.
        let least_detail = if caps.is_empty() { Detail::Nothing } else { Detail::Table };
        let sampler = |(group, &detail)| GroupSampler::new(group, least_detail.max(detail), budget);
        let samplers: Vec<_> = groups.iter().zip(details).map(sampler).collect();
        let footprint =
            |sampler: &GroupSampler| sampler.tables().map_or(8, |tables| tables.footprint);
        let affordable = MAX_NUMBERS / samplers.iter().map(footprint).sum::<usize>();
        Self {
            groups: samplers,
            sizes: groups.iter().map(|group| f64::from(group.size)).collect(),
            caps: caps.to_vec(),
            capacity: affordable.clamp(LANES, MAX_REPLICATES) / LANES * LANES,
        }
    }
}

pub struct SimpleBatch<'a> {
    pub samplers: &'a SimpleSamplers,
    /// `tables` and `moments` have an entry for each group.
    tables: Vec<TableBatch>,
    moments: Vec<MomentBatch>,
    /// `sums` and `yes_scratch` are scratch buffers. The second batch of sums is for a population's
    /// second group of pairs.
    sums: [PowerSumBatch; 2],
    yes_scratch: Vec<u32>,
}

impl<'a> SimpleBatch<'a> {
    pub fn new(samplers: &'a SimpleSamplers) -> Self {
        Self {
            samplers,
            tables: samplers.groups.iter().map(|_| TableBatch::default()).collect(),
            moments: samplers.sizes.iter().map(|&size| MomentBatch::new(size)).collect(),
            sums: Default::default(),
            yes_scratch: Vec::new(),
        }
    }

    /// Draws new `replicates`, rounded up to a multiple of eight.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream, replicates: usize) {
        let replicates = replicates.next_multiple_of(LANES);
        for (group, sampler) in self.samplers.groups.iter().enumerate() {
            let (tables, moments) = (&mut self.tables[group], &mut self.moments[group]);
            match sampler {
                GroupSampler::Unused => {}
                GroupSampler::Mean(sampler) => {
                    sampler.draw_means(
                        simd,
                        stream,
                        &mut self.yes_scratch,
                        moments.means_mut(replicates),
                    );
                }
                GroupSampler::Answers(sampler, powers) => {
                    sampler.draw(simd, stream, replicates, tables);
                    powers.sum(simd, tables, &mut self.sums[0]);
                    moments.fill(simd, &self.sums[0]);
                }
                GroupSampler::Pairs(sampler, _) => sampler.draw(simd, stream, replicates, tables),
            }
        }
        self.blend_pairs(simd);
    }

    /// Blends the answers of each population's two groups, if the design is double.
    #[inline(always)]
    fn blend_pairs<S: Simd>(&mut self, simd: S) {
        let (samplers, populations) = (&self.samplers.groups, self.moments.len() / 2);
        for (first, second) in (0..populations).zip(populations..) {
            if let (GroupSampler::Pairs(_, first_powers), GroupSampler::Pairs(_, second_powers)) =
                (&samplers[first], &samplers[second])
            {
                first_powers.sum(simd, &self.tables[first], &mut self.sums[0]);
                second_powers.sum(simd, &self.tables[second], &mut self.sums[1]);
                let groups = self.moments.get_disjoint_mut([first, second]).expect("two groups");
                MomentBatch::fill_blended(simd, groups, &self.sums);
            }
        }
    }

    #[inline(always)]
    fn table_sampler(&self, group: usize) -> &TableSampler {
        self.samplers.groups[group].tables().expect("the study asked for this group's table")
    }

    /// Puts one replicate's tables of these `groups` into `tables`, which is indexed by group.
    pub fn load(
        &self,
        replicate: usize,
        groups: impl Iterator<Item = usize>,
        tables: &mut [Table],
    ) {
        for group in groups {
            tables[group].refill(self.table_sampler(group).entries(&self.tables[group], replicate));
        }
    }

    /// Up to eight replicates, which must start at a multiple of eight.
    #[inline(always)]
    pub fn surveys(&self, replicates: Range<usize>) -> SimpleSurveys<'_> {
        SimpleSurveys { batch: self, replicates }
    }
}

/// Up to eight replicates of a batch. If there are fewer, the other lanes mean nothing.
pub struct SimpleSurveys<'a> {
    batch: &'a SimpleBatch<'a>,
    replicates: Range<usize>,
}

impl SimpleSurveys<'_> {
    #[inline(always)]
    pub fn estimate<S: Simd>(
        &self,
        simd: S,
        test: &MomentTest,
        scratch: &mut DispersionScratch<S>,
    ) -> Estimate<S> {
        if self.batch.samplers.caps.is_empty() {
            test.estimate(simd, self, scratch)
        } else {
            test.estimate(simd, &below_caps(simd, self, &self.batch.samplers.caps)[..], scratch)
        }
    }

    #[inline(always)]
    pub fn homogeneity<S: Simd>(&self, simd: S, test: &mut SimpleHomogeneity<S>) -> Lanes<S> {
        if self.batch.samplers.caps.is_empty() {
            test.statistic(simd, self)
        } else {
            test.statistic(simd, &below_caps(simd, self, &self.batch.samplers.caps)[..])
        }
    }
}

impl<S: Simd> Surveys<S> for SimpleSurveys<'_> {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        self.batch.moments[group].moments(simd, self.replicates.start)
    }

    #[inline(always)]
    fn df_penalty(&self, simd: S, group: usize) -> Lanes<S> {
        self.batch.moments[group].df_penalty(simd, self.replicates.start)
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut LaneTables<S>) {
        let sampler = self.batch.table_sampler(group);
        sampler.lane_tables(simd, &self.batch.tables[group], self.replicates.clone(), out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::likelihood::{Fitter, Quantity, Question, QuestionLayout};
    use crate::random::Distribution;
    use crate::testing::{assert_close, assert_within};

    /// This is not a multiple of eight, so the last lanes are not all in use.
    const REPLICATES: usize = 203;

    /// Four groups of twelve, in which both common and rare answers occur.
    fn samplers() -> SimpleSamplers {
        let neutral = Distribution::Count { mean: 1.0, dispersion: 0.1 };
        let groups = [0.2, 0.6, 0.0, 0.0].map(|p| Group::new(neutral.clone(), p, 12).unwrap());
        SimpleSamplers::new(&groups, &[], &[Detail::Table; 4], REPLICATES as u64)
    }

    fn drawn(samplers: &SimpleSamplers) -> SimpleBatch<'_> {
        let mut batch = SimpleBatch::new(samplers);
        batch.draw(portable(), &mut Stream::new([1; 32], 0), REPLICATES);
        batch
    }

    #[test]
    fn a_replicates_moments_are_those_of_its_table() {
        let (simd, samplers) = (portable(), samplers());
        let (batch, mut tables) = (drawn(&samplers), vec![Table::default(); 4]);
        for replicate in 0..REPLICATES {
            batch.load(replicate, 0..4, &mut tables);
            let (start, lane) = (replicate / LANES * LANES, replicate % LANES);
            let together = batch.surveys(start..replicate + 1).moments(simd, 1);
            let alone = tables[1].moments(simd);
            assert_eq!(alone.size, 12.0);
            assert_close(together.mean[lane], alone.mean[0]);
            assert_close(together.variance[lane], alone.variance[0]);
            assert_close(together.third_moment[lane], alone.third_moment[0]);
        }
    }

    /// The lanes share their control flow, but a survey's fit must not depend on its neighbours.
    #[test]
    fn a_survey_fits_alike_in_a_batch_and_alone() {
        let (simd, samplers) = (portable(), samplers());
        let (batch, mut tables) = (drawn(&samplers), vec![Table::default(); 4]);
        let (quantity, zero) = (Quantity { population: 1, baseline: Some(0) }, splat(simd, 0.0));
        let question = |treatment: &[usize], control, family| Question {
            treatment: treatment.to_vec(),
            control,
            answer_model: AnswerModel::unbounded(family),
        };
        for questions in [
            vec![question(&[0, 1], None, Family::Poisson)],
            vec![question(&[0, 1], Some(2), Family::NegativeBinomial)],
            vec![
                question(&[0], Some(2), Family::Poisson),
                question(&[1], Some(3), Family::Poisson),
            ],
        ] {
            let groups = questions.iter().flat_map(Question::groups).count();
            let layout = QuestionLayout::new(questions, groups).unwrap();
            let mut fitter = Fitter::new(simd, &layout);
            for start in (0..REPLICATES).step_by(LANES) {
                let replicates = start..REPLICATES.min(start + LANES);
                let together = fitter.fit_quantity(&batch.surveys(replicates.clone()), quantity);
                let roots = fitter.signed_root(zero, quantity, together, &[]);
                for (lane, replicate) in replicates.enumerate() {
                    batch.load(replicate, 0..4, &mut tables);
                    let alone = fitter.fit_quantity(&tables[..], quantity);
                    let root = fitter.signed_root(zero, quantity, alone, &[])[0];
                    assert_within(alone.estimate[0], together.estimate[lane], 1e-4);
                    assert_within(root.powi(2), roots[lane].powi(2), 1e-7);
                }
            }
        }
    }
}
