//! Fixed effects, which the linear model absorbs.
//!
//! Least squares on the deviations from each level's mean gives the same coefficients as a dummy
//! for each level.

use super::model_matrix::ModelMatrix;
use crate::matrix::{Column, collinear_columns, gram};

pub struct FixedEffects<'a> {
    /// Each row's level. The rows are visited in their original order, which makes good use of the
    /// cache.
    level_of: &'a [usize],
    /// The number of rows in each level. Some levels may be empty.
    sizes: Vec<usize>,
}

impl<'a> FixedEffects<'a> {
    pub fn new(level_of: &'a [usize]) -> Self {
        let mut sizes = vec![0; level_of.iter().max().map_or(0, |last| last + 1)];
        level_of.iter().for_each(|&level| sizes[level] += 1);
        Self { level_of, sizes }
    }

    /// The number of levels that have any rows.
    pub fn levels(&self) -> usize {
        self.sizes.iter().filter(|&&size| size > 0).count()
    }

    /// The rows of each of those levels.
    pub fn rows_by_level(&self) -> Vec<Vec<usize>> {
        let mut levels: Vec<_> = self.sizes.iter().map(|&size| Vec::with_capacity(size)).collect();
        for (row, &level) in self.level_of.iter().enumerate() {
            levels[level].push(row);
        }
        levels.retain(|rows| !rows.is_empty());
        levels
    }

    fn totals(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.sizes.len()];
        self.level_of.iter().zip(values).for_each(|(&level, value)| totals[level] += value);
        totals
    }

    /// Each row's share of its level's weight. This is also the leverage that the level gives it.
    pub fn shares(&self, weights: &[f64]) -> Vec<f64> {
        let totals = self.totals(weights.iter().copied());
        let share = |(&level, weight): (&usize, &f64)| {
            if totals[level] == 0.0 { 0.0 } else { weight / totals[level] }
        };
        self.level_of.iter().zip(weights).map(share).collect()
    }

    /// Subtracts each level's weighted mean from a column.
    pub fn centre(&self, column: &mut [f64], shares: &[f64]) {
        let means = self.totals(column.iter().zip(shares).map(|(value, share)| share * value));
        column.iter_mut().zip(self.level_of).for_each(|(value, &level)| *value -= means[level]);
    }

    /// The terms that are collinear with the levels and the earlier terms.
    pub fn absorbed_terms(&self, matrix: &ModelMatrix) -> Vec<usize> {
        let rows = self.level_of.len();
        let (ones, mut columns) = (vec![1.0; rows], matrix.columns.clone());
        let shares = self.shares(&ones);
        columns.iter_mut().for_each(|column| self.centre(Column::make_mut(column), &shares));
        collinear_columns(&gram(&columns, &ones), &vec![rows as f64; columns.len()])
    }
}
