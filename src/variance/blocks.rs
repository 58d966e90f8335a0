//! Groups that were assigned within blocks, in shares that may differ from block to block.
//!
//! Each group is weighted up to its whole block. Those weights are estimates themselves, so a score
//! counts as far as it differs from its group's mean in the block, and the block's total is spread
//! over all of its rows.

use crate::error::{Result, require};

pub struct Blocks {
    /// Each row's block, and its group: 1 for the treated.
    place: Vec<(usize, usize)>,
    /// Each block's rows.
    pub members: Vec<Vec<usize>>,
    /// Each row's share of the weight of its group in its block, and of its whole block.
    shares: Vec<(f64, f64)>,
}

impl Blocks {
    pub fn new(weights: &[f64], block: Vec<usize>, treated: Vec<bool>) -> Result<Self> {
        let rows = weights.len();
        require(
            block.len() == rows && treated.len() == rows && block.iter().all(|&b| b < rows),
            "block",
        )?;
        let count = block.iter().max().map_or(0, |last| last + 1);
        let place: Vec<_> = block.into_iter().zip(treated.into_iter().map(usize::from)).collect();
        let (mut members, mut totals) = (vec![Vec::new(); count], vec![[0.0; 2]; count]);
        for (row, &(block, group)) in place.iter().enumerate() {
            members[block].push(row);
            totals[block][group] += weights[row];
        }
        require(totals.iter().flatten().all(|&total| total > 0.0), "block")?;
        let share = |(&(block, group), weight): (&(usize, usize), &f64)| {
            (weight / totals[block][group], weight / (totals[block][0] + totals[block][1]))
        };
        Ok(Self { shares: place.iter().zip(weights).map(share).collect(), place, members })
    }

    /// Gives each group half of its block's weight.
    pub fn even_out(&self, weights: &mut [f64]) {
        for (weight, (of_group, of_block)) in weights.iter_mut().zip(&self.shares) {
            *weight *= of_group / of_block / 2.0;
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
        let mut totals = [0.0; 2];
        rows.iter().zip(&*scores).for_each(|(&row, score)| totals[self.place[row].1] += score);
        for (&row, score) in rows.iter().zip(scores) {
            *score -= self.transfer(row, 0) * totals[0] + self.transfer(row, 1) * totals[1];
        }
    }
}
