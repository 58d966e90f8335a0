//! Groups that were assigned within blocks, in shares that may differ from block to block.
//!
//! Each group is weighted up to its whole block. Those weights are estimates themselves, so a score
//! counts as far as it differs from its group's mean in the block, and the block's total is spread
//! over all of its rows.

use crate::error::{Result, require};

pub struct Blocks {
    /// Each row's block, and its group.
    place: Vec<(usize, usize)>,
    pub groups: usize,
    /// Each block's rows.
    pub members: Vec<Vec<usize>>,
    /// Each row's share of the weight of its group in its block, and of its whole block.
    shares: Vec<(f64, f64)>,
}

impl Blocks {
    pub fn new(weights: &[f64], block: Vec<usize>, group: Vec<usize>) -> Result<Self> {
        let rows = weights.len();
        require(block.len() == rows && group.len() == rows, "block")?;
        require(block.iter().chain(&group).all(|&index| index < rows), "block")?;
        let [count, groups] = [&block, &group].map(|of| of.iter().max().map_or(0, |last| last + 1));
        require(count * groups <= rows, "block")?;
        let place: Vec<_> = block.into_iter().zip(group).collect();
        let (mut members, mut totals) = (vec![Vec::new(); count], vec![vec![0.0; groups]; count]);
        for (row, &(block, group)) in place.iter().enumerate() {
            members[block].push(row);
            totals[block][group] += weights[row];
        }
        require(totals.iter().flatten().all(|&total| total > 0.0), "block")?;
        let share = |(&(block, group), weight): (&(usize, usize), &f64)| {
            (weight / totals[block][group], weight / totals[block].iter().sum::<f64>())
        };
        Ok(Self { shares: place.iter().zip(weights).map(share).collect(), place, groups, members })
    }

    /// Gives each group an equal part of its block's weight.
    pub fn even_out(&self, weights: &mut [f64]) {
        for (weight, (of_group, of_block)) in weights.iter_mut().zip(&self.shares) {
            *weight *= of_group / of_block / self.groups as f64;
        }
    }

    pub fn block(&self, row: usize) -> usize {
        self.place[row].0
    }

    /// The share of a total of `group`'s scores that is taken from this row of the block.
    pub fn transfer(&self, row: usize, group: usize) -> f64 {
        let (of_group, of_block) = self.shares[row];
        if self.place[row].1 == group { of_group - of_block } else { -of_block }
    }

    /// The values of the block's rows that are in `group`, with zeros for the others.
    pub fn only(&self, group: usize, rows: &[usize], values: &[f64]) -> Vec<f64> {
        let kept =
            |(&row, &value): (&usize, &f64)| if self.place[row].1 == group { value } else { 0.0 };
        rows.iter().zip(values).map(kept).collect()
    }

    /// Makes the transfers among the scores of one block's `rows`.
    pub fn adjust(&self, rows: &[usize], scores: &mut [f64]) {
        let mut totals = vec![0.0; self.groups];
        rows.iter().zip(&*scores).for_each(|(&row, score)| totals[self.place[row].1] += score);
        for (&row, score) in rows.iter().zip(scores) {
            let taken = |(group, total): (usize, &f64)| self.transfer(row, group) * total;
            *score -= totals.iter().enumerate().map(taken).sum::<f64>();
        }
    }
}
