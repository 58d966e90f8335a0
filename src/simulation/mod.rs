//! The replication loops.
//!
//! A study is cut into parts of a fixed size. Each part has its own random stream and its own
//! tally, and tallies are added in order, so the result is the same wherever the parts run.

mod block;
mod critical;
mod estimates;
mod fielded;
mod power;
mod summaries;
mod threads;

pub use critical::CriticalValue;
pub use estimates::{Accuracy, EstimationTask};
pub use power::{PowerTask, Test};
pub use threads::run;

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, require};
use crate::lanes::*;
use crate::likelihood::{Question, QuestionLayout};
use crate::limits::MAX_CLUSTERS;
use crate::sampling::{Field, Group, Stream, TableBlock, TableSampler};
use crate::statistics::MomentTest;
use crate::variance::Term;
use crate::variance::welch::can_be_skewed;
use block::{Block, Need, Samplers};

const MOST_PARTS: u64 = 1 << 16;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Task {
    Power(PowerTask),
    Estimation(EstimationTask),
}

impl Task {
    fn contrasts(&self) -> Vec<&MomentTest> {
        match self {
            Self::Power(PowerTask { test: Test::Moments(test), .. }) => vec![test],
            Self::Power(_) => Vec::new(),
            Self::Estimation(estimates) => estimates.moments.iter().map(|own| &own.test).collect(),
        }
    }
}

/// A study's replicates, and the parts of them to run here.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Chunks {
    pub key: [u8; 32],
    pub replicates: u64,
    pub size: u64,
    pub first: u64,
    pub end: u64,
}

/// How a study's surveys are drawn.
pub enum Sample {
    Simple(Vec<Group>),
    /// A classic design, with each population's cap. Means give the prevalence below it.
    Capped(Vec<Group>, Vec<Option<f64>>),
    /// In clusters or with weights.
    Fielded(Arc<Field>),
}

impl Sample {
    fn groups(&self) -> usize {
        match self {
            Self::Simple(groups) | Self::Capped(groups, _) => groups.len(),
            Self::Fielded(field) => field.groups(),
        }
    }

    /// Whether the contrast may have any skewness.
    fn is_lopsided(&self, terms: &[Term]) -> bool {
        match self {
            Self::Simple(groups) | Self::Capped(groups, _) => {
                can_be_skewed(terms, |cell| groups[cell].size.into())
            }
            Self::Fielded(_) => true,
        }
    }

    fn check(&self, needs: &[Need]) -> Result<()> {
        let no_tables = !needs.contains(&Need::Table);
        match self {
            // A blend takes both of a population's groups, and leaves no table.
            Self::Simple(groups) if groups.iter().any(Group::is_paired) => {
                let (firsts, seconds) = needs.split_at(groups.len() / 2);
                let blended = groups.iter().all(Group::is_paired) && firsts == seconds;
                require(blended && no_tables, "pairs")
            }
            Self::Simple(_) => Ok(()),
            Self::Capped(groups, caps) => require(
                groups.len() == 2 * caps.len() && !groups.iter().any(Group::is_paired),
                "caps",
            ),
            Self::Fielded(field) => require(no_tables && field.clusters() <= MAX_CLUSTERS, "task"),
        }
    }
}

pub struct Study {
    sample: Sample,
    likelihood: QuestionLayout,
    task: Task,
    needs: Vec<Need>,
    critical: CriticalValue,
    parts: Chunks,
}

/// What one part found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// In a study of power, the replicates in which the test rejected, and was undefined.
    pub rejected: u64,
    pub undefined: u64,
    /// In a study of estimates, one for each.
    pub accuracy: Vec<Accuracy>,
    /// On request, every replicate's estimates, one replicate after another.
    pub rows: Vec<f64>,
}

/// Told how many more replicates are done; answers whether to go on.
pub type Pulse<'a> = &'a mut dyn FnMut(u64) -> bool;

impl Study {
    pub fn new(
        sample: Sample,
        questions: Vec<Question>,
        mut task: Task,
        critical: CriticalValue,
        parts: Chunks,
    ) -> Result<Self> {
        let Chunks { replicates, size, end, .. } = parts;
        require(size > 0 && end <= replicates.div_ceil(size).min(MOST_PARTS), "parts")?;
        let likelihood = QuestionLayout::new(questions, sample.groups())?;
        let needs = match &mut task {
            Task::Power(power) => power.prepare(&likelihood, &sample),
            Task::Estimation(estimates) => estimates.prepare(&likelihood, &sample),
        }?;
        require(needs.iter().any(|&need| need > Need::Nothing), "task")?;
        sample.check(&needs)?;
        Ok(Self { sample, likelihood, task, needs, critical, parts })
    }

    fn parts(&self) -> Range<u64> {
        self.parts.first..self.parts.end
    }

    fn samplers(&self) -> Samplers {
        Samplers::new(&self.sample, &self.task.contrasts(), &self.needs, self.parts.replicates)
    }

    /// `None` if it was stopped.
    fn run_part(&self, block: &mut Block, part: u64, pulse: Pulse) -> Option<Tally> {
        let Chunks { key, replicates, size, .. } = self.parts;
        let mut stream = Stream::new(key, part);
        let mut left = size.min(replicates - part * size);
        let mut tally = Tally::default();
        while left > 0 {
            with_simd!(simd => {
                block.draw(simd, &mut stream, left);
                match &self.task {
                    Task::Power(power) => power.tally(simd, self, block, &mut tally, pulse),
                    Task::Estimation(estimates) => estimates.tally(simd, self, block, &mut tally, pulse),
                }
            })?;
            left -= block.replicates as u64;
            pulse(block.replicates as u64).then_some(())?;
        }
        Some(tally)
    }
}

/// Draws one survey, as each group's answers and their counts. An answer may be listed twice.
/// A study of one replicate on this key has the same.
pub fn draw_survey(groups: &[Group], key: [u8; 32]) -> Vec<Vec<(f64, f64)>> {
    let mut stream = Stream::new(key, 0);
    let draw = |group: &Group| {
        let (sampler, mut block) =
            (TableSampler::new(group, 1.0, f64::INFINITY), TableBlock::default());
        with_simd!(simd => sampler.draw(simd, &mut stream, LANES, &mut block));
        sampler.cells(&block, 0).filter(|cell| cell.1 > 0.0).collect()
    };
    groups.iter().map(draw).collect()
}
