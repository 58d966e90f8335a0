//! A block of simulated surveys, each group drawn in no more detail than the study needs.

use super::Sample;
use super::fielded::{self, Analysed, Frame};
use super::pairs::{DrawnPairs, PairSampler, blend};
use crate::error::{self, Result};
use crate::lanes::*;
use crate::sampling::{Group, People, Room, Stream, SumSampler, TableBlock, TableSampler};
use crate::statistics::{MomentTest, NeutralEstimator, Statistic};
use crate::table::{Moments, Surveys, Table, Tables};
use crate::variance::homogeneity::{Homogeneity, Level};
use crate::variance::pairs::Summary;
use crate::variance::{Estimate, Term, capped};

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
    error::require(test.is_of_moments() || matches!(sample, Sample::Simple(_)), "test")?;
    if test.statistic == Statistic::Corrected && !sample.is_lopsided(&test.terms) {
        test.statistic = Statistic::Welch;
    }
    for (index, term) in test.terms.iter().enumerate() {
        let need = match test.statistic {
            Statistic::Welch | Statistic::Student | Statistic::RestrictedShared => Need::Variance,
            Statistic::Corrected => Need::ThirdMoment,
            // The terms are a treatment and a control group of each population.
            Statistic::Restricted if index % 2 == 0 => Need::Mean,
            Statistic::Restricted => match test.estimators[index / 2] {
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
    Table(TableSampler),
    Pairs(PairSampler),
}

impl Sampler {
    #[inline(always)]
    fn tables(&self) -> Option<&TableSampler> {
        match self {
            Self::Table(tables) | Self::Pairs(PairSampler { tables, .. }) => Some(tables),
            _ => None,
        }
    }
}

/// A study's samplers. They are built once and shared by its threads.
pub struct Samplers {
    /// Each group's sampler, its size, and how many power sums are taken of it.
    groups: Vec<(Sampler, f64, usize)>,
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
    pub fn new(sample: &Sample, needs: &[Need], replicates: u64) -> Self {
        match sample {
            Sample::Simple(groups) => Self::simple(groups, needs, replicates),
            Sample::Capped(groups, caps) => Self {
                means: Means::BelowCaps(caps.clone()),
                ..Self::simple(groups, &vec![Need::Table; groups.len()], replicates)
            },
            Sample::Fielded(field) => {
                let frame = Frame::new(field.clone());
                let capacity = (MOST_NUMBERS / frame.footprint()).clamp(1, LANES);
                Self { groups: Vec::new(), capacity, means: Means::Fielded(frame) }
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
                _ if group.is_paired() => {
                    Sampler::Pairs(PairSampler::new(group, draws, columns, need > Need::Variance))
                }
                Some(sum) => Sampler::Sum(sum),
                None => Sampler::Table(TableSampler::new(group, draws, columns)),
            };
            footprint += sampler.tables().map_or(8, |tables| tables.footprint);
            (sampler, f64::from(group.size), (need as usize).min(3))
        };
        let groups = groups.iter().zip(needs).map(build).collect();
        Self {
            groups,
            capacity: (MOST_NUMBERS / footprint).clamp(LANES, MOST_REPLICATES) / LANES * LANES,
            means: Means::Plain,
        }
    }
}

#[derive(Default)]
struct Drawn {
    tables: TableBlock,
    sums: [Vec<f64>; 3],
    pairs: DrawnPairs,
}

pub struct Block<'a> {
    samplers: &'a Samplers,
    drawn: Vec<Drawn>,
    scratch: Vec<u32>,
    /// Surveys that are drawn person by person, and room to draw them in.
    analysed: Vec<Analysed>,
    room: (Room, Vec<People>),
    pub replicates: usize,
}

impl<'a> Block<'a> {
    pub fn new(samplers: &'a Samplers) -> Self {
        let drawn = samplers.groups.iter().map(|_| Drawn::default()).collect();
        let (scratch, analysed, room) = Default::default();
        Self { samplers, drawn, scratch, analysed, room, replicates: 0 }
    }

    /// Draws as many of `wanted` replicates as fit.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream, wanted: u64) {
        let count = wanted.min(self.samplers.capacity as u64) as usize;
        self.replicates = count;
        if let Means::Fielded(frame) = &self.samplers.means {
            let (room, people) = &mut self.room;
            self.analysed.clear();
            self.analysed.extend((0..count).map(|_| frame.draw(stream, room, people)));
        }
        for ((sampler, _, powers), Drawn { tables, sums, pairs }) in
            self.samplers.groups.iter().zip(&mut self.drawn)
        {
            sums[..*powers]
                .iter_mut()
                .for_each(|sums| sums.resize(count.next_multiple_of(LANES), 0.0));
            match sampler {
                Sampler::Unused => {}
                Sampler::Pairs(sampler) => sampler.draw(simd, stream, count, tables, pairs),
                Sampler::Sum(sampler) => {
                    sampler.draw(simd, stream, &mut self.scratch, &mut sums[0][..count])
                }
                Sampler::Table(sampler) => {
                    sampler.draw(simd, stream, count, tables);
                    sampler.power_sums::<S, 1>(simd, tables, &mut sums[0]);
                    if *powers >= 2 {
                        sampler.power_sums::<S, 2>(simd, tables, &mut sums[1]);
                    }
                    if *powers >= 3 {
                        sampler.power_sums::<S, 3>(simd, tables, &mut sums[2]);
                    }
                }
            }
        }
        // In the double design each population's first group stands in the first half.
        let half = self.drawn.len() / 2;
        let (firsts, seconds) = self.drawn.split_at_mut(half);
        for (((sampler, ..), first), second) in self.samplers.groups.iter().zip(firsts).zip(seconds)
        {
            if matches!(sampler, Sampler::Pairs(_)) {
                blend(simd, &mut first.pairs, &mut second.pairs);
            }
        }
    }

    #[inline(always)]
    fn table_sampler(&self, group: usize) -> &TableSampler {
        self.samplers.groups[group].0.tables().expect("the study asked for this group's table")
    }

    #[inline(always)]
    pub fn cells(&self, group: usize, replicate: usize) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.table_sampler(group).cells(&self.drawn[group].tables, replicate)
    }

    pub fn load(
        &self,
        replicate: usize,
        groups: impl Iterator<Item = usize>,
        tables: &mut [Table],
    ) {
        groups.for_each(|group| tables[group].refill(self.cells(group, replicate)));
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

    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, test: &MomentTest) -> Estimate<S> {
        match &self.block.samplers.means {
            Means::Plain => test.estimate(simd, self),
            Means::BelowCaps(caps) => test.estimate(simd, &self.below_caps(simd, caps)[..]),
            Means::Fielded(_) => fielded::estimates(simd, &self.block.analysed, test),
        }
    }

    /// The statistic, and what its critical value depends on.
    #[inline(always)]
    pub fn homogeneity<S: Simd>(
        &self,
        simd: S,
        test: &Homogeneity,
        questions: &[Vec<Term>],
        levels: &mut Vec<Level<S>>,
    ) -> (Lanes<S>, Lanes<S>) {
        let statistic = match &self.block.samplers.means {
            Means::Plain => test.independent(simd, self, questions, levels),
            Means::BelowCaps(caps) => {
                test.independent(simd, &self.below_caps(simd, caps)[..], questions, levels)
            }
            Means::Fielded(_) => return fielded::homogeneity(simd, &self.block.analysed, test),
        };
        (statistic, splat(simd, 0.0))
    }

    #[simd]
    fn below_caps<S: Simd>(&self, simd: S, caps: &[Option<f64>]) -> Vec<Summary<S>> {
        let (mut groups, mut tables) = (Vec::new(), Tables::new(simd));
        for group in 0..2 * caps.len() {
            groups.push(Summary::plain(self.moments(simd, group)));
        }
        for (treatment, cap) in caps.iter().enumerate() {
            let (&Some(cap), control) = (cap, treatment + caps.len()) else { continue };
            self.tables(simd, control, &mut tables);
            let mut at_top = splat(simd, 0.0);
            for &(answer, count) in &tables.cells {
                at_top += answer.simd_ge(cap).select(count, splat(simd, 0.0));
            }
            let own = [groups[treatment].moments, groups[control].moments];
            [groups[treatment].moments, groups[control].moments] =
                capped::below_cap(own, at_top / tables.size, cap);
        }
        groups
    }
}

impl<S: Simd> Surveys<S> for Batch<'_> {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        let (sampler, size, _) = &self.block.samplers.groups[group];
        let origin = match sampler {
            Sampler::Table(tables) => tables.origin.into(),
            Sampler::Pairs(_) => {
                return self.block.drawn[group].pairs.summary(simd, self.start).moments;
            }
            _ => 0.0,
        };
        let mut sums = [splat(simd, 0.0); 3];
        for (lanes, drawn) in sums.iter_mut().zip(&self.block.drawn[group].sums) {
            if let Some(values) = drawn.get(self.start..self.start + LANES) {
                *lanes = Lanes::from_slice(simd, values);
            }
        }
        Moments::from_sums(*size, origin, sums)
    }

    #[inline(always)]
    fn unsteadiness(&self, simd: S, group: usize) -> Lanes<S> {
        match self.block.samplers.groups[group].0 {
            Sampler::Pairs(_) => {
                self.block.drawn[group].pairs.summary(simd, self.start).unsteadiness
            }
            _ => splat(simd, 1.0),
        }
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut Tables<S>) {
        self.block.table_sampler(group).tables(
            simd,
            &self.block.drawn[group].tables,
            self.start,
            out,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{Family, Form};
    use crate::likelihood::{Fitter, Likelihood, Quantity, Question};
    use crate::sampling::Distribution;

    /// Lanes share their control flow, so a survey's fit must not depend on its neighbours.
    #[test]
    fn a_survey_fits_alike_in_a_batch_and_alone() {
        let quantity = Quantity { population: 1, baseline: Some(0) };
        let question = |treatment: &[usize], control, family| Question {
            treatment: treatment.to_vec(),
            control,
            form: Form::open(family),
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
            let likelihood = Likelihood::new(questions, cells).unwrap();
            let neutral = Distribution::Count { mean: 1.0, dispersion: 0.1 };
            let groups = [0.2, 0.6, 0.0, 0.0].map(|p| Group::new(neutral.clone(), p, 12).unwrap());
            let samplers = Samplers::simple(&groups, &[Need::Table; 4], 203);
            let (mut block, mut tables) = (Block::new(&samplers), vec![Table::default(); 4]);
            with_simd!(simd => {
                block.draw(simd, &mut Stream::new([1; 32], 0), 203);
                let (mut fitter, zero) = (Fitter::new(simd, &likelihood), splat(simd, 0.0));
                for batch in block.batches() {
                    let best = fitter.unrestricted(&batch, quantity);
                    let together = fitter.signed_root(zero, quantity, best);
                    for lane in 0..batch.count {
                        block.load(batch.start + lane, 0..4, &mut tables);
                        let own = fitter.unrestricted(&tables[..], quantity);
                        let alone = fitter.signed_root(zero, quantity, own);
                        assert!((own.estimate[0] - best.estimate[lane]).abs() < 1e-4);
                        assert!((alone[0].powi(2) - together[lane].powi(2)).abs() < 1e-7);
                    }
                }
            });
        }
    }
}
