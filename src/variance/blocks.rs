//! Groups that were assigned within blocks, in shares that may differ from block to block.
//!
//! Each group is weighted up to its whole block. Those weights are estimates themselves, so a score
//! counts as far as it differs from its group's mean in the block, and the block's total is spread
//! over all of its rows.

use crate::error::{Result, require};

pub struct Blocks {
    /// Each row's block, and its place among that block's members.
    pub places: Vec<(usize, usize)>,
    pub groups: usize,
    /// Each block's rows, in order.
    pub members: Vec<Vec<Member>>,
}

#[derive(Clone)]
pub struct Member {
    pub row: usize,
    pub group: usize,
    /// Its share of the weight of its group in its block, and of its whole block.
    of_group: f64,
    of_block: f64,
}

impl Member {
    /// The share of a total of `group`'s scores that is taken from it.
    pub fn transfer(&self, group: usize) -> f64 {
        f64::from(self.group == group) * self.of_group - self.of_block
    }
}

impl Blocks {
    pub fn new(weights: &[f64], block: Vec<usize>, group: Vec<usize>) -> Result<Self> {
        let rows = weights.len();
        require(block.len() == rows && group.len() == rows, "block")?;
        require(block.iter().chain(&group).all(|&index| index < rows), "block")?;
        let [count, groups] = [&block, &group].map(|of| of.iter().max().map_or(0, |last| last + 1));
        require(count * groups <= rows, "block")?;
        let mut totals = vec![vec![0.0; groups]; count];
        (0..rows).for_each(|row| totals[block[row]][group[row]] += weights[row]);
        require(totals.iter().flatten().all(|&total| total > 0.0), "block")?;
        let wholes: Vec<f64> = totals.iter().map(|own| own.iter().sum()).collect();
        let (mut places, mut members) = (Vec::new(), vec![Vec::new(); count]);
        for (row, (block, group)) in block.into_iter().zip(group).enumerate() {
            let (of_group, of_block) =
                (weights[row] / totals[block][group], weights[row] / wholes[block]);
            places.push((block, members[block].len()));
            members[block].push(Member { row, group, of_group, of_block });
        }
        Ok(Self { places, groups, members })
    }

    /// Gives each group an equal part of its block's weight.
    pub fn even_out(&self, weights: &mut [f64]) {
        for member in self.members.iter().flatten() {
            weights[member.row] *= member.of_group / member.of_block / self.groups as f64;
        }
    }

    /// Makes the transfers among the scores of one block's members.
    pub fn adjust(&self, members: &[Member], scores: &mut [f64]) {
        let mut totals = vec![0.0; self.groups];
        members.iter().zip(&*scores).for_each(|(member, score)| totals[member.group] += score);
        let whole: f64 = totals.iter().sum();
        for (member, score) in members.iter().zip(scores) {
            *score -= member.of_group * totals[member.group] - member.of_block * whole;
        }
    }
}
