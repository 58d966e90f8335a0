//! Draws an array of surveys.
//!
//! The array's width depends on the largest answer that is drawn. So the surveys are first drawn in
//! the samplers' compact form, and then expanded into the array.

use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::random::{Budget, Group, Stream, TableBatch, TableSampler, unpack_pair};
use crate::simulation::Chunks;

/// The samplers are built as if for at most this many draws. A long study is drawn in pieces, and
/// rebuilds the samplers for each piece. Its draws must still equal those of a single call for all
/// its replicates.
const MAX_DRAWS: u64 = 1 << 15;

pub struct DrawnArray {
    samplers: Vec<TableSampler>,
    is_paired: bool,
    /// Each chunk's number of surveys, and the tables of each of its groups.
    chunks: Vec<(usize, Vec<TableBatch>)>,
}

impl DrawnArray {
    /// Chunk i is drawn from stream i, whichever other chunks are drawn.
    pub fn new(groups: &[Group], chunks: &Chunks, poll: Poll) -> Result<Self> {
        let &Chunks { key, replicates, size, first, end } = chunks;
        require(!groups.is_empty(), "number of groups")?;
        require((1..=1 << 16).contains(&size) && end <= replicates.div_ceil(size), "chunks")?;
        let budget = Budget::for_each_group(replicates.min(MAX_DRAWS), groups.len());
        let samplers: Vec<_> =
            groups.iter().map(|group| TableSampler::new(group, budget)).collect();
        let mut drawn = Vec::new();
        for chunk in first..end {
            poll()?;
            let (mut stream, surveys) =
                (Stream::new(key, chunk), size.min(replicates - chunk * size));
            let draw = |sampler: &TableSampler| {
                let (mut batch, padded) =
                    (TableBatch::default(), (surveys as usize).next_multiple_of(LANES));
                with_simd!(simd => sampler.draw(simd, &mut stream, padded, &mut batch));
                batch
            };
            drawn.push((surveys as usize, samplers.iter().map(draw).collect()));
        }
        Ok(Self { samplers, is_paired: groups[0].is_paired(), chunks: drawn })
    }

    /// An answer's row and column in a table. Single answers have one column.
    fn place(&self, answer: u32) -> [usize; 2] {
        if self.is_paired {
            unpack_pair(answer).map(|part| part as usize)
        } else {
            [answer as usize, 0]
        }
    }

    /// The numbers of surveys and of groups, and the rows and the columns that a table needs.
    pub fn shape(&self) -> [usize; 4] {
        let [mut surveys, mut rows, mut columns] = [0; 3];
        for (count, batches) in &self.chunks {
            surveys += count;
            for (sampler, batch) in self.samplers.iter().zip(batches) {
                for answer in sampler.answers_in(batch, *count) {
                    let [row, column] = self.place(answer);
                    (rows, columns) = (rows.max(row + 1), columns.max(column + 1));
                }
            }
        }
        [surveys, self.samplers.len(), rows, columns]
    }

    /// Writes the counts to an array of zeros that has this `shape`, which is [`Self::shape`].
    pub fn write(&self, shape: [usize; 4], mut out: &mut [i64], poll: Poll) -> Result<()> {
        let [_, groups, rows, columns] = shape;
        let (cells, stride) = (rows * columns, groups * rows * columns);
        let cell_of = |answer| {
            let [row, column] = self.place(answer);
            row * columns + column
        };
        for (surveys, batches) in &self.chunks {
            poll()?;
            let chunk = out.split_off_mut(..surveys * stride).expect("the array has this shape");
            for (group, (sampler, batch)) in self.samplers.iter().zip(batches).enumerate() {
                sampler.spread(batch, *surveys, cell_of, &mut chunk[group * cells..], stride);
            }
        }
        Ok(())
    }
}
