//! Fixed effects. Least squares on what is left within their levels equals that with dummies.

use super::terms::Terms;
use crate::matrix::{Column, dependent_columns, gram};

pub struct Levels {
    /// Each level's rows.
    pub members: Vec<Vec<usize>>,
}

impl Levels {
    pub fn new(level: &[usize]) -> Self {
        let mut members = vec![Vec::new(); level.iter().max().map_or(0, |last| last + 1)];
        level.iter().enumerate().for_each(|(row, &level)| members[level].push(row));
        members.retain(|rows| !rows.is_empty());
        Self { members }
    }

    /// Each row's share of its level's weight.
    pub fn shares(&self, weights: &[f64]) -> Vec<f64> {
        let mut shares = vec![0.0; weights.len()];
        for rows in &self.members {
            let total: f64 = rows.iter().map(|&row| weights[row]).sum();
            if total != 0.0 {
                rows.iter().for_each(|&row| shares[row] = weights[row] / total);
            }
        }
        shares
    }

    /// Takes each level's mean off a column.
    pub fn centre(&self, column: &mut [f64], shares: &[f64]) {
        for rows in &self.members {
            let mean: f64 = rows.iter().map(|&row| shares[row] * column[row]).sum();
            rows.iter().for_each(|&row| column[row] -= mean);
        }
    }

    /// The terms that the levels explain, with the help of earlier terms.
    pub fn explained(&self, terms: &Terms, rows: usize) -> Vec<usize> {
        let (ones, mut columns) = (vec![1.0; rows], terms.columns.clone());
        let shares = self.shares(&ones);
        columns.iter_mut().for_each(|column| self.centre(Column::make_mut(column), &shares));
        dependent_columns(&gram(&columns, &ones), &vec![rows as f64; columns.len()])
    }
}
