//! Fixed effects. Least squares on what is left within their levels equals that with dummies.

use super::terms::ModelMatrix;
use crate::matrix::{Column, collinear_columns, gram};

pub struct Levels<'a> {
    /// Each row's level. Going through the rows in their own order keeps to the cache.
    level: &'a [usize],
    sizes: Vec<usize>,
}

impl<'a> Levels<'a> {
    pub fn new(level: &'a [usize]) -> Self {
        let mut sizes = vec![0; level.iter().max().map_or(0, |last| last + 1)];
        level.iter().for_each(|&level| sizes[level] += 1);
        Self { level, sizes }
    }

    /// How many levels have any rows.
    pub fn count(&self) -> usize {
        self.sizes.iter().filter(|&&size| size > 0).count()
    }

    /// The rows of each of those.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members: Vec<_> = self.sizes.iter().map(|&size| Vec::with_capacity(size)).collect();
        self.level.iter().enumerate().for_each(|(row, &level)| members[level].push(row));
        members.retain(|rows| !rows.is_empty());
        members
    }

    fn totals(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.sizes.len()];
        self.level.iter().zip(values).for_each(|(&level, value)| totals[level] += value);
        totals
    }

    /// Each row's share of its level's weight.
    pub fn shares(&self, weights: &[f64]) -> Vec<f64> {
        let totals = self.totals(weights.iter().copied());
        let share = |(&level, weight): (&usize, &f64)| {
            if totals[level] == 0.0 { 0.0 } else { weight / totals[level] }
        };
        self.level.iter().zip(weights).map(share).collect()
    }

    /// Takes each level's mean off a column.
    pub fn centre(&self, column: &mut [f64], shares: &[f64]) {
        let means = self.totals(column.iter().zip(shares).map(|(value, share)| share * value));
        column.iter_mut().zip(self.level).for_each(|(value, &level)| *value -= means[level]);
    }

    /// The terms that the levels explain, with the help of earlier terms.
    pub fn explained(&self, terms: &ModelMatrix, rows: usize) -> Vec<usize> {
        let (ones, mut columns) = (vec![1.0; rows], terms.columns.clone());
        let shares = self.shares(&ones);
        columns.iter_mut().for_each(|column| self.centre(Column::make_mut(column), &shares));
        collinear_columns(&gram(&columns, &ones), &vec![rows as f64; columns.len()])
    }
}
