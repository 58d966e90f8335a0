//! A simulation study, and the loop that runs one chunk of it.

use std::ops::Range;

use super::batch::{Batch, Samplers};
use super::critical_value::CriticalValue;
use super::estimation::EstimationTask;
use super::power::{PowerTask, Test};
use super::sample::{Detail, Sample};
use super::tally::Tally;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::likelihood::{Question, QuestionLayout};
use crate::random::Stream;
use crate::statistics::MomentTest;

const MAX_CHUNKS: u64 = 1 << 16;

/// A function that is called with the number of replicates finished since its last call, which may
/// be zero. The work stops if it returns an error.
pub(super) type Progress<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Task {
    Power(PowerTask),
    Estimation(EstimationTask),
}

impl Task {
    /// The task's contrasts of means, in the order by which it refers to them.
    fn moment_tests(&self) -> Vec<&MomentTest> {
        match self {
            Self::Power(PowerTask { test: Test::Moments(test), .. }) => vec![test],
            Self::Power(PowerTask { test: Test::Holm(test), .. }) => test.pairs.iter().collect(),
            Self::Power(_) => Vec::new(),
            Self::Estimation(task) => task.moments.iter().map(|target| &target.test).collect(),
        }
    }
}

/// A study's replicates in chunks, and the range of those chunks that is to be run here.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Chunks {
    /// The key of the random streams. Chunk i draws from stream i.
    pub key: [u8; 32],
    /// The number of replicates in the whole study, and in each chunk but the last.
    pub replicates: u64,
    pub size: u64,
    pub first: u64,
    pub end: u64,
}

pub struct Study {
    sample: Sample,
    layout: QuestionLayout,
    task: Task,
    /// What the task needs to know of each group.
    details: Vec<Detail>,
    critical_value: CriticalValue,
    chunks: Chunks,
}

impl Study {
    pub fn new(
        sample: Sample,
        questions: Vec<Question>,
        mut task: Task,
        critical_value: CriticalValue,
        chunks: Chunks,
    ) -> Result<Self> {
        let Chunks { replicates, size, end, .. } = chunks;
        require(size > 0 && end <= replicates.div_ceil(size).min(MAX_CHUNKS), "chunks")?;
        let layout = QuestionLayout::new(questions, sample.groups())?;
        let details = match &mut task {
            Task::Power(task) => task.prepare(&layout, &sample)?,
            Task::Estimation(task) => task.prepare(&layout, &sample)?,
        };
        require(details.iter().any(|&detail| detail > Detail::Nothing), "task")?;
        sample.check(&details)?;
        Ok(Self { sample, layout, task, details, critical_value, chunks })
    }

    /// The chunks that are to be run here.
    pub(super) fn chunks(&self) -> Range<u64> {
        self.chunks.first..self.chunks.end
    }

    pub(super) fn build_samplers(&self) -> Samplers {
        Samplers::new(
            &self.sample,
            &self.task.moment_tests(),
            &self.details,
            self.chunks.replicates,
        )
    }

    /// Draws and tallies one chunk, a batch at a time.
    pub(super) fn run_chunk(
        &self,
        batch: &mut Batch,
        chunk: u64,
        progress: Progress,
    ) -> Result<Tally> {
        let Self { layout, critical_value, chunks, .. } = self;
        let (mut stream, mut tally) = (Stream::new(chunks.key, chunk), Tally::default());
        let mut remaining = chunks.size.min(chunks.replicates - chunk * chunks.size);
        while remaining > 0 {
            let (tally, poll) = (&mut tally, &mut || progress(0));
            with_simd!(simd => {
                batch.draw(simd, &mut stream, remaining);
                match &self.task {
                    Task::Power(task) => {
                        task.tally(simd, batch, layout, critical_value, tally, poll)
                    }
                    Task::Estimation(task) => {
                        task.tally(simd, batch, layout, critical_value, tally, poll)
                    }
                }
            })?;
            remaining -= batch.replicates as u64;
            progress(batch.replicates as u64)?;
        }
        Ok(tally)
    }
}
