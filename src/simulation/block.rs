//! A block of simulated surveys, each group drawn in no more detail than the study needs.

use super::fielded::{self, Frame};
use super::summaries::{self, Summaries};
use super::{Pulse, Sample};
use crate::error::{self, Result};
use crate::lanes::*;
use crate::likelihood;
use crate::sampling::{Group, Powers, Stream, SumSampler, TableBlock, TableSampler};
use crate::statistics::{MomentTest, NeutralEstimator, Statistic};
use crate::table::GroupSummary;
use crate::table::{LaneTables, Moments, Surveys, Table};
use crate::variance::homogeneity::{HomogeneityTest, SimpleHomogeneity};
use crate::variance::{Estimate, below_cap};

/// The most replicates in a block, and the most numbers that it stores (16 MB).
const MOST_REPLICATES: usize = 1024;
const MOST_NUMBERS: usize = 1 << 20;
/// The most alias columns in a study (48 MB).
const MOST_COLUMNS: f64 = 6e6;

/// In increasing detail: each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    Mean,
    Variance,
    ThirdMoment,
    Table,
}

/// Raises `needs` to what a test takes. Where the groups leave no skewness, it drops the correction.
pub fn require(needs: &mut [Need], sample: &Sample, test: &mut MomentTest) -> Result<()> {
    test.check(sample.groups())?;
    error::require(!test.models_neutral_answers() || matches!(sample, Sample::Simple(_)), "test")?;
    if test.statistic == Statistic::Corrected && !sample.is_lopsided(&test.terms) {
        test.statistic = Statistic::Welch;
    }
    for (index, term) in test.terms.iter().enumerate() {
        let need = match test.statistic {
            Statistic::Welch | Statistic::Student | Statistic::RestrictedShared => Need::Variance,
            Statistic::Corrected => Need::ThirdMoment,
            // The terms are a treatment and a control group of each population.
            Statistic::RestrictedClassic if index % 2 == 0 => Need::Mean,
            Statistic::RestrictedClassic => match test.estimators[index / 2] {
                NeutralEstimator::Poisson => Need::Mean,
                NeutralEstimator::Moments => Need::Variance,
                NeutralEstimator::MaximumLikelihood => Need::Table,
            },
        };
        needs[term.cell] = needs[term.cell].max(need);
    }
    Ok(())
}

enum Sampler {
    Unused,
    Sum(SumSampler),
    Table(Powers, TableSampler),
    Pairs(Powers, TableSampler),
}

impl Sampler {
    #[inline(always)]
    fn tables(&self) -> Option<&TableSampler> {
        match self {
            Self::Table(_, tables) | Self::Pairs(_, tables) => Some(tables),
            _ => None,
        }
    }
}

/// A study's samplers. They are built once and shared by its threads.
pub struct Samplers {
    /// Each group's sampler, and its size.
    groups: Vec<(Sampler, f64)>,
    capacity: usize,
    means: Means,
}

/// Where the means of a contrast come from.
enum Means {
    Plain,
    /// In the classic design, with each population's cap.
    BelowCaps(Vec<Option<f64>>),
    Fielded(Frame),
}

impl Samplers {
    pub fn new(sample: &Sample, tests: &[&MomentTest], needs: &[Need], replicates: u64) -> Self {
        match sample {
            Sample::Simple(groups) => Self::simple(groups, needs, replicates),
            Sample::Capped(groups, caps) => Self {
                means: Means::BelowCaps(caps.clone()),
                ..Self::simple(groups, &vec![Need::Table; groups.len()], replicates)
            },
            Sample::Fielded(field) => {
                let means = Means::Fielded(Frame::new(field.clone(), tests));
                Self { groups: Vec::new(), capacity: LANES, means }
            }
        }
    }

    fn simple(groups: &[Group], needs: &[Need], replicates: u64) -> Self {
        let (draws, columns) = (replicates as f64, MOST_COLUMNS / groups.len() as f64);
        let mut footprint = 0;
        let build = |(group, &need): (&Group, &Need)| {
            let sum =
                (need == Need::Mean).then(|| SumSampler::new(group, draws, columns)).flatten();
            let sampler = match sum {
                _ if need == Need::Nothing => Sampler::Unused,
                Some(sum) => Sampler::Sum(sum),
                None => {
                    let tables = TableSampler::new(group, draws, columns);
                    if group.is_paired() {
                        Sampler::Pairs(summaries::powers_of_pairs(&tables, need), tables)
                    } else {
                        Sampler::Table(summaries::powers(&tables, need), tables)
                    }
                }
            };
            footprint += sampler.tables().map_or(8, |tables| tables.footprint);
            (sampler, f64::from(group.size))
        };
        let groups = groups.iter().zip(needs).map(build).collect();
        Self {
            groups,
            capacity: (MOST_NUMBERS / footprint).clamp(LANES, MOST_REPLICATES) / LANES * LANES,
            means: Means::Plain,
        }
    }
}

pub struct Block<'a> {
    samplers: &'a Samplers,
    /// For each group.
    tables: Vec<TableBlock>,
    summaries: Vec<Summaries>,
    scratch: (Vec<u32>, Vec<i64>),
    /// Surveys that are drawn person by person.
    fielded: Option<fielded::Drawn<'a>>,
    pub replicates: usize,
}

impl<'a> Block<'a> {
    pub fn new(samplers: &'a Samplers) -> Self {
        let (tables, summaries) = samplers
            .groups
            .iter()
            .map(|group| (TableBlock::default(), Summaries::new(group.1)))
            .unzip();
        let fielded = match &samplers.means {
            Means::Fielded(frame) => Some(fielded::Drawn::new(frame)),
            _ => None,
        };
        Self { samplers, tables, summaries, scratch: Default::default(), fielded, replicates: 0 }
    }

    /// Draws as many of `wanted` replicates as fit.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream, wanted: u64) {
        let count = wanted.min(self.samplers.capacity as u64) as usize;
        self.replicates = count;
        if let Some(surveys) = &mut self.fielded {
            return surveys.draw(simd, stream);
        }
        let (padded, (counts, running)) = (count.next_multiple_of(LANES), &mut self.scratch);
        let groups = &self.samplers.groups;
        for (((sampler, _), tables), own) in
            groups.iter().zip(&mut self.tables).zip(&mut self.summaries)
        {
            match sampler {
                Sampler::Unused => {}
                Sampler::Sum(sampler) => {
                    own.columns[0].resize(padded, 0.0);
                    sampler.draw(simd, stream, counts, &mut own.columns[0]);
                }
                Sampler::Table(powers, sampler) | Sampler::Pairs(powers, sampler) => {
                    sampler.draw(simd, stream, padded, tables);
                    powers.sum(simd, tables, running, &mut own.columns);
                }
            }
            if let Sampler::Table(powers, _) = sampler {
                own.summarise(simd, powers.origin);
            }
        }
        // In the double design each population's first group stands in the first half.
        let half = groups.len() / 2;
        let (firsts, seconds) = self.summaries.split_at_mut(half);
        for (group, (first, second)) in firsts.iter_mut().zip(seconds).enumerate() {
            if let [Sampler::Pairs(a, _), Sampler::Pairs(b, _)] =
                [&groups[group].0, &groups[group + half].0]
            {
                summaries::blend(simd, [first, second], [a.origin, b.origin]);
            }
        }
    }

    #[inline(always)]
    fn table_sampler(&self, group: usize) -> &TableSampler {
        self.samplers.groups[group].0.tables().expect("the study asked for this group's table")
    }

    #[inline(always)]
    pub fn cells(&self, group: usize, replicate: usize) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.table_sampler(group).cells(&self.tables[group], replicate)
    }

    pub fn load(
        &self,
        replicate: usize,
        groups: impl Iterator<Item = usize>,
        tables: &mut [Table],
    ) {
        groups.for_each(|group| tables[group].refill(self.cells(group, replicate)));
    }

    /// Replaces `out` by the estimates of the study's contrast at `index`, batch by batch. A short
    /// loop of their own lets the processor work on several at once.
    #[simd]
    pub fn estimates<S: Simd>(
        &self,
        simd: S,
        (index, test): (usize, &MomentTest),
        pulse: Pulse,
        out: &mut Vec<Estimate<S>>,
    ) -> Option<()> {
        let (mut room, slow) = (likelihood::DispersionScratch::new(simd), test.is_iterative());
        out.clear();
        if let Some(surveys) = &self.fielded {
            out.push(surveys.estimate(simd, self.replicates, index, test));
            return Some(());
        }
        out.reserve(self.replicates.div_ceil(LANES));
        for batch in self.batches() {
            if slow {
                pulse(0).then_some(())?;
            }
            out.push(match &self.samplers.means {
                Means::BelowCaps(caps) => {
                    test.estimate(simd, &batch.below_caps(simd, caps)[..], &mut room)
                }
                _ => test.estimate(simd, &batch, &mut room),
            });
        }
        Some(())
    }

    /// The replicates, eight at a time.
    #[inline(always)]
    pub fn batches(&self) -> impl Iterator<Item = Batch<'_>> {
        let starts = (0..self.replicates).step_by(LANES);
        starts.map(|start| Batch { block: self, start, count: LANES.min(self.replicates - start) })
    }
}

/// Eight replicates of a block. The last batch has fewer, and its other lanes mean nothing.
pub struct Batch<'a> {
    block: &'a Block<'a>,
    pub start: usize,
    pub count: usize,
}

impl Batch<'_> {
    /// How many of the lanes in use are set in `bitmask`.
    #[inline(always)]
    pub fn count_of(&self, bitmask: u64) -> u32 {
        (bitmask & ((1 << self.count) - 1)).count_ones()
    }

    /// The statistic, and what its critical value depends on.
    #[inline(always)]
    pub fn homogeneity<S: Simd>(
        &self,
        simd: S,
        test: &HomogeneityTest,
        simple: &mut SimpleHomogeneity<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        if let Some(surveys) = &self.block.fielded {
            return surveys.homogeneity(simd, self.count, test);
        }
        let statistic = match &self.block.samplers.means {
            Means::BelowCaps(caps) => simple.statistic(simd, &self.below_caps(simd, caps)[..]),
            _ => simple.statistic(simd, self),
        };
        (statistic, splat(simd, 0.0))
    }

    #[simd]
    fn below_caps<S: Simd>(&self, simd: S, caps: &[Option<f64>]) -> Vec<GroupSummary<S>> {
        let (mut groups, mut tables) = (Vec::new(), LaneTables::new(simd));
        for group in 0..2 * caps.len() {
            groups.push(GroupSummary::unpenalised(self.moments(simd, group)));
        }
        for (treatment, cap) in caps.iter().enumerate() {
            let (&Some(cap), control) = (cap, treatment + caps.len()) else { continue };
            self.tables(simd, control, &mut tables);
            let mut at_top = splat(simd, 0.0);
            for &(_, count) in tables.entries.iter().filter(|cell| cell.0 >= cap) {
                at_top += count;
            }
            let own = [groups[treatment].moments, groups[control].moments];
            [groups[treatment].moments, groups[control].moments] =
                below_cap::linearised_moments(own[0], own[1], at_top / tables.size, cap);
        }
        groups
    }
}

impl<S: Simd> Surveys<S> for Batch<'_> {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        self.block.summaries[group].moments(simd, self.start)
    }

    #[inline(always)]
    fn df_penalty(&self, simd: S, group: usize) -> Lanes<S> {
        self.block.summaries[group].df_penalty(simd, self.start)
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut LaneTables<S>) {
        self.block.table_sampler(group).tables(
            simd,
            &self.block.tables[group],
            self.start..self.start + self.count,
            out,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::likelihood::{Fitter, Quantity, Question, QuestionLayout};
    use crate::sampling::Distribution;

    /// Lanes share their control flow, so a survey's fit must not depend on its neighbours.
    #[test]
    fn a_survey_fits_alike_in_a_batch_and_alone() {
        let quantity = Quantity { population: 1, baseline: Some(0) };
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
            let cells = questions.iter().flat_map(Question::groups).count();
            let likelihood = QuestionLayout::new(questions, cells).unwrap();
            let neutral = Distribution::Count { mean: 1.0, dispersion: 0.1 };
            let groups = [0.2, 0.6, 0.0, 0.0].map(|p| Group::new(neutral.clone(), p, 12).unwrap());
            let samplers = Samplers::simple(&groups, &[Need::Table; 4], 203);
            let (mut block, mut tables) = (Block::new(&samplers), vec![Table::default(); 4]);
            with_simd!(simd => {
                block.draw(simd, &mut Stream::new([1; 32], 0), 203);
                let (mut fitter, zero) = (Fitter::new(simd, &likelihood), splat(simd, 0.0));
                for batch in block.batches() {
                    let best = fitter.fit_quantity(&batch, quantity);
                    let together = fitter.signed_root(zero, quantity, best, &[]);
                    for lane in 0..batch.count {
                        block.load(batch.start + lane, 0..4, &mut tables);
                        let own = fitter.fit_quantity(&tables[..], quantity);
                        let alone = fitter.signed_root(zero, quantity, own, &[]);
                        assert!((own.estimate[0] - best.estimate[lane]).abs() < 1e-4);
                        assert!((alone[0].powi(2) - together[lane].powi(2)).abs() < 1e-7);
                    }
                }
            });
        }
    }
}
