//! Groups that were assigned within blocks, in shares that may differ from block to block.
//!
//! Within a block, each group is reweighted to represent the whole block. These weights are
//! themselves estimated, which changes the scores. Each score is centred at its group's mean in the
//! block, and the block's total score is then spread over all the block's rows.

use crate::error::{Result, require};

pub struct Blocks {
    /// Where each row of the survey is in `members`.
    pub places: Vec<Place>,
    /// The number of groups, each of which is in every block.
    pub groups: usize,
    /// Each block's rows, in order. The last entry has the rows that are in no block.
    pub members: Vec<Vec<Member>>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub block: usize,
    /// The row's position among the block's members.
    pub member: usize,
}

#[derive(Clone)]
pub struct Member {
    pub row: usize,
    pub group: usize,
    /// The row's share of its group's weight in the block, and of the whole block's weight.
    share_of_group: f64,
    share_of_block: f64,
}

impl Member {
    /// The share of a `group`'s total score in the block that is subtracted from this row's score.
    pub fn adjustment_for(&self, group: usize) -> f64 {
        f64::from(self.group == group) * self.share_of_group - self.share_of_block
    }
}

impl Blocks {
    /// Takes each row's weight, block and group. A row without a block keeps its weight and score.
    pub fn new(weights: &[f64], block: Vec<Option<usize>>, group: Vec<usize>) -> Result<Self> {
        let rows = weights.len();
        require(block.len() == rows && group.len() == rows, "block")?;
        require(block.iter().flatten().chain(&group).all(|&index| index < rows), "block")?;
        let blocks = block.iter().flatten().max().map_or(0, |last| last + 1);
        let groups = group.iter().max().map_or(0, |last| last + 1);
        require(blocks * groups <= rows, "block")?;

        let mut group_weights = vec![vec![0.0; groups]; blocks];
        for row in 0..rows {
            if let Some(block) = block[row] {
                group_weights[block][group[row]] += weights[row];
            }
        }
        require(group_weights.iter().flatten().all(|&weight| weight > 0.0), "block")?;
        let block_weights: Vec<f64> = group_weights.iter().map(|each| each.iter().sum()).collect();

        let (mut places, mut members) = (Vec::new(), vec![Vec::new(); blocks + 1]);
        for (row, (block, group)) in block.into_iter().zip(group).enumerate() {
            let share_of_group = block.map_or(0.0, |b| weights[row] / group_weights[b][group]);
            let share_of_block = block.map_or(0.0, |b| weights[row] / block_weights[b]);
            let block = block.unwrap_or(blocks);
            places.push(Place { block, member: members[block].len() });
            members[block].push(Member { row, group, share_of_group, share_of_block });
        }
        Ok(Self { places, groups, members })
    }

    /// Whether the row is in a block.
    pub fn holds(&self, row: usize) -> bool {
        self.places[row].block + 1 < self.members.len()
    }

    /// Changes the weights so that each group has an equal part of its block's weight.
    pub fn balance(&self, weights: &mut [f64]) {
        for member in self.members.iter().flatten().filter(|member| self.holds(member.row)) {
            weights[member.row] *=
                member.share_of_group / member.share_of_block / self.groups as f64;
        }
    }

    /// Adjusts the scores of one block's members for the estimated weights.
    pub fn adjust_scores(&self, members: &[Member], scores: &mut [f64]) {
        let mut group_totals = vec![0.0; self.groups];
        for (member, score) in members.iter().zip(&*scores) {
            group_totals[member.group] += score;
        }
        let block_total: f64 = group_totals.iter().sum();
        for (member, score) in members.iter().zip(scores) {
            *score -= member.share_of_group * group_totals[member.group]
                - member.share_of_block * block_total;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One block of four people, one of whom is in group 0.
    fn uneven_block() -> Blocks {
        Blocks::new(&[1.0; 4], vec![Some(0); 4], vec![0, 1, 1, 1]).unwrap()
    }

    #[test]
    fn each_group_gets_half_of_its_block() {
        let mut weights = [1.0; 4];
        uneven_block().balance(&mut weights);
        assert_eq!(weights, [2.0, 2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0]);
    }

    #[test]
    fn a_score_is_centred_in_its_group_and_gains_the_mean_of_its_block() {
        let (blocks, mut scores) = (uneven_block(), [5.0, 0.0, 0.0, 3.0]);
        blocks.adjust_scores(&blocks.members[0], &mut scores);
        assert_eq!(scores, [2.0, 1.0, 1.0, 4.0]);
    }

    #[test]
    fn a_row_in_no_block_keeps_its_weight() {
        let (block, mut weights) = (vec![Some(0), Some(0), None], [1.0, 3.0, 5.0]);
        Blocks::new(&weights, block, vec![0, 1, 1]).unwrap().balance(&mut weights);
        assert_eq!(weights, [2.0, 2.0, 5.0]);
    }

    #[test]
    fn a_block_that_lacks_a_group_is_refused() {
        assert!(Blocks::new(&[1.0; 4], [0, 0, 1, 1].map(Some).into(), vec![0, 1, 1, 1]).is_err());
    }
}
