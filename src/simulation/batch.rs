//! A batch of simulated surveys from simple or complex samples, with one interface for both tasks.

use std::ops::Range;

use super::complex::{ComplexBatch, ComplexSamplers};
use super::sample::{Detail, Sample};
use super::simple::{SimpleBatch, SimpleSamplers};
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::random::Stream;
use crate::statistics::MomentTest;
use crate::variance::Estimate;

/// Everything that is built once for a study, and shared by its threads.
pub enum Samplers {
    Simple(SimpleSamplers),
    Complex(ComplexSamplers),
}

impl Samplers {
    /// `tests` are the study's contrasts, and `replicates` is the size of the whole study.
    pub fn new(
        sample: &Sample,
        tests: &[&MomentTest],
        details: &[Detail],
        replicates: u64,
    ) -> Self {
        match sample {
            Sample::Simple { groups, caps } => {
                Self::Simple(SimpleSamplers::new(groups, caps, details, replicates))
            }
            Sample::Complex(sample) => Self::Complex(ComplexSamplers::new(sample.clone(), tests)),
        }
    }
}

pub struct Batch<'a> {
    pub drawn: Drawn<'a>,
    /// How many of the drawn replicates belong to the study.
    pub replicates: usize,
}

pub enum Drawn<'a> {
    Simple(Box<SimpleBatch<'a>>),
    /// This holds eight replicates at most.
    Complex(Box<ComplexBatch<'a>>),
}

impl<'a> Batch<'a> {
    pub fn new(samplers: &'a Samplers) -> Self {
        let drawn = match samplers {
            Samplers::Simple(samplers) => Drawn::Simple(Box::new(SimpleBatch::new(samplers))),
            Samplers::Complex(samplers) => Drawn::Complex(Box::new(ComplexBatch::new(samplers))),
        };
        Self { drawn, replicates: 0 }
    }

    /// Draws as many of the `wanted` replicates as the batch holds.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream, wanted: u64) {
        match &mut self.drawn {
            Drawn::Simple(batch) => {
                self.replicates = wanted.min(batch.samplers.capacity as u64) as usize;
                batch.draw(simd, stream, self.replicates);
            }
            Drawn::Complex(batch) => {
                self.replicates = wanted.min(LANES as u64) as usize;
                batch.draw(simd, stream);
            }
        }
    }

    /// The replicates, eight at a time. The last range may be shorter.
    #[inline(always)]
    pub fn lane_ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let replicates = self.replicates;
        (0..replicates).step_by(LANES).map(move |start| start..replicates.min(start + LANES))
    }

    /// The batch's frequency tables, for a likelihood.
    #[inline(always)]
    pub fn tables(&self) -> &SimpleBatch<'a> {
        match &self.drawn {
            Drawn::Simple(batch) => batch,
            Drawn::Complex(_) => unreachable!("a study that needs tables has a simple sample"),
        }
    }

    /// Replaces `out` by a contrast's estimate in each lane range. `index` is the position of the
    /// `test` among those that the samplers were built for.
    ///
    /// The estimates are computed in a short, separate loop, so that the processor can work on
    /// several at once.
    #[simd]
    pub fn estimates<S: Simd>(
        &self,
        simd: S,
        index: usize,
        test: &MomentTest,
        poll: Poll,
        out: &mut Vec<Estimate<S>>,
    ) -> Result<()> {
        out.clear();
        match &self.drawn {
            Drawn::Complex(batch) => out.push(batch.estimate(simd, index, test)),
            Drawn::Simple(batch) => {
                let (mut scratch, is_slow) = (DispersionScratch::new(simd), test.is_iterative());
                out.reserve(self.replicates.div_ceil(LANES));
                for replicates in self.lane_ranges() {
                    if is_slow {
                        poll()?;
                    }
                    out.push(batch.surveys(replicates).estimate(simd, test, &mut scratch));
                }
            }
        }
        Ok(())
    }
}

/// How many of these `replicates` have their lane set in `bitmask`.
#[inline(always)]
pub fn count_lanes(replicates: &Range<usize>, bitmask: u64) -> u64 {
    (bitmask & ((1 << (replicates.end - replicates.start)) - 1)).count_ones().into()
}
