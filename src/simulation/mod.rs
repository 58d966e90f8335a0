//! The replication loops.
//!
//! A study is cut into parts of a fixed size. Each part has its own random stream and its own
//! tally, and tallies are added in order, so the result is the same wherever the parts run.

mod block;
mod critical;
mod estimates;
mod power;
mod threads;

pub use critical::Critical;
pub use estimates::{Algorithm, Estimates};
pub use power::{Power, Test};
pub use threads::{Clock, run};

use std::ops::Range;

use crate::answers::Family;
use crate::lanes::*;
use crate::layout::Layout;
use crate::sampling::{Group, Stream};
use block::{Block, Need, Samplers};

pub enum Task {
    Power(Power),
    Estimates(Estimates),
}

pub struct Study {
    pub layout: Layout,
    pub groups: Vec<Group>,
    /// The family fitted to each question, where anything is fitted.
    pub families: Vec<Family>,
    pub task: Task,
    pub key: [u8; 32],
    pub replicates: u64,
    pub part_size: u64,
    /// The parts to run here.
    pub parts: Range<u64>,
}

/// What one part found: sums over its replicates and, on request, a row for each replicate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub sums: Vec<f64>,
    pub rows: Vec<f64>,
}

/// Told how many more replicates are done; answers whether to go on.
pub type Pulse<'a> = &'a mut dyn FnMut(u64) -> bool;

impl Study {
    fn samplers(&self) -> Samplers {
        let needs: Vec<Need> = match &self.task {
            Task::Power(power) => power.needs(self),
            Task::Estimates(estimates) => estimates.needs(self),
        };
        Samplers::new(&self.groups, &needs, self.replicates)
    }

    /// `None` if it was stopped.
    fn run_part(&self, block: &mut Block, part: u64, pulse: Pulse) -> Option<Tally> {
        let mut stream = Stream::new(self.key, part);
        let mut left = self.part_size.min(self.replicates - part * self.part_size);
        let mut tally = Tally::default();
        while left > 0 {
            with_simd!(simd => {
                block.draw(simd, &mut stream, left);
                match &self.task {
                    Task::Power(power) => power.tally(simd, self, block, &mut tally, pulse),
                    Task::Estimates(estimates) => estimates.tally(simd, self, block, &mut tally, pulse),
                }
            })?;
            left -= block.replicates as u64;
            pulse(block.replicates as u64).then_some(())?;
        }
        Some(tally)
    }
}

/// Draws one survey, as each group's count of the answers 0, 1, 2, ...
pub fn draw_survey(groups: &[Group], key: [u8; 32]) -> Vec<Vec<i64>> {
    let samplers = Samplers::new(groups, &vec![Need::Table; groups.len()], 1);
    let mut block = Block::new(&samplers);
    with_simd!(simd => block.draw(simd, &mut Stream::new(key, 0), 1));
    let frequencies = |group| {
        let mut frequencies = Vec::new();
        for (answer, count) in block.cells(group, 0).filter(|cell| cell.1 > 0.0) {
            frequencies.resize(frequencies.len().max(answer as usize + 1), 0);
            frequencies[answer as usize] += count as i64;
        }
        frequencies
    };
    (0..groups.len()).map(frequencies).collect()
}
