//! A group's answers as a frequency table, and its moments.

use crate::error::MAX_ANSWER;
use crate::lanes::*;

/// Counts each answer. The error is the position of the first value that is not an answer.
pub fn tabulate<T: Copy>(
    values: impl Iterator<Item = T>,
    as_answer: impl Fn(T) -> Option<usize>,
) -> Result<Vec<i64>, usize> {
    let mut frequencies = Vec::new();
    for (position, value) in values.enumerate() {
        let answer = as_answer(value).ok_or(position)?;
        if answer >= frequencies.len() {
            if answer > MAX_ANSWER {
                return Err(position);
            }
            frequencies.resize(answer + 1, 0);
        }
        frequencies[answer] += 1;
    }
    Ok(frequencies)
}

/// The answers that occur, with their counts. They may come in any order, and more than once.
#[derive(Clone, Debug, Default)]
pub struct Table {
    answers: Vec<f64>,
    counts: Vec<f64>,
    pub size: f64,
    pub total: f64,
}

impl Table {
    /// From the count of each answer 0, 1, 2, ...
    pub fn from_frequencies(frequencies: impl IntoIterator<Item = f64>) -> Self {
        let mut table = Self::default();
        table.refill((0..).map(f64::from).zip(frequencies));
        table
    }

    /// Replaces the contents by `(answer, count)` pairs.
    #[inline(always)]
    pub fn refill(&mut self, cells: impl Iterator<Item = (f64, f64)>) {
        self.answers.clear();
        self.counts.clear();
        (self.size, self.total) = (0.0, 0.0);
        cells.filter(|cell| cell.1 > 0.0).for_each(|(answer, count)| {
            self.answers.push(answer);
            self.counts.push(count);
            self.size += count;
            self.total += answer * count;
        });
    }

    #[inline(always)]
    pub fn cells(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.answers.iter().copied().zip(self.counts.iter().copied())
    }

    pub fn mean(&self) -> f64 {
        self.total / self.size
    }

    #[inline(always)]
    pub fn moments<S: Simd>(&self, simd: S) -> Moments<S> {
        let origin = self.mean().round();
        Moments::of(simd, self.size, origin, self.cells())
    }
}

/// The tables of eight groups of one size.
#[derive(Clone)]
pub struct Tables<S: Simd> {
    /// Each positive answer that any of them has, in any order, with its counts.
    pub cells: Vec<(f64, Lanes<S>)>,
    pub zeros: Lanes<S>,
    largest: f64,
    pub size: f64,
    pub total: Lanes<S>,
}

impl<S: Simd> Tables<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self { cells: Vec::new(), zeros: zero, largest: 0.0, size: 0.0, total: zero }
    }

    /// Completes tables of groups of `size`, whose `cells` were just filled with any answers.
    #[inline(always)]
    pub fn finish(&mut self, size: f64) {
        let zero = splat(self.total.token(), 0.0);
        let (mut total, mut zeros, mut kept) = (zero, zero, 0);
        for index in 0..self.cells.len() {
            let (answer, counts) = self.cells[index];
            total += counts * answer;
            if answer == 0.0 {
                zeros += counts;
            }
            self.cells[kept] = (answer, counts);
            kept += usize::from((answer > 0.0) & counts.simd_gt(0.0).any_true());
        }
        self.cells.truncate(kept);
        self.largest = self.cells.iter().map(|cell| cell.0 as u32).max().unwrap_or(0).into();
        (self.size, self.total, self.zeros) = (size, total, zeros);
    }

    /// The answer zero and its counts. Where nobody gave it the answer is one, which is harmless.
    #[inline(always)]
    pub fn zero_cell(&self) -> (Lanes<S>, Lanes<S>) {
        let simd = self.zeros.token();
        (self.zeros.simd_gt(0.0).select(splat(simd, 0.0), splat(simd, 1.0)), self.zeros)
    }

    /// Adds the counts to tables that are indexed by answer.
    #[inline(always)]
    pub fn add_to(&self, frequencies: &mut Vec<Lanes<S>>) {
        let simd = self.zeros.token();
        cell(simd, frequencies, self.largest);
        frequencies[0] += self.zeros;
        for &(answer, counts) in &self.cells {
            frequencies[answer as u32 as usize] += counts;
        }
    }
}

/// From how many gave each answer to how many gave more, up to the last that any exceed.
#[inline(always)]
pub fn count_exceeding<S: Simd>(frequencies: &mut Vec<Lanes<S>>) {
    let Some(mut above) = frequencies.pop() else { return };
    for count in frequencies.iter_mut().rev() {
        (*count, above) = (above, above + *count);
    }
}

/// An answer's counts in tables that are indexed by answer, lengthened if they must be.
#[inline(always)]
pub fn cell<S: Simd>(simd: S, frequencies: &mut Vec<Lanes<S>>, answer: f64) -> &mut Lanes<S> {
    let answer = answer as usize;
    if answer >= frequencies.len() {
        frequencies.resize(answer + 1, splat(simd, 0.0));
    }
    &mut frequencies[answer]
}

/// The mean and central moments of eight groups of one size. All divide by the size.
#[derive(Clone, Copy)]
pub struct Moments<S: Simd> {
    pub size: f64,
    /// One over the size.
    pub share: f64,
    pub mean: Lanes<S>,
    pub variance: Lanes<S>,
    pub third: Lanes<S>,
}

impl<S: Simd> Moments<S> {
    /// From `(answer, count)` pairs. The `origin` is near their mean, so that nothing cancels.
    #[inline(always)]
    pub fn of(simd: S, size: f64, origin: f64, cells: impl Iterator<Item = (f64, f64)>) -> Self {
        let [mut first, mut second, mut third] = [0.0; 3];
        for (answer, count) in cells {
            let gap = answer - origin;
            first += count * gap;
            second += count * gap * gap;
            third += count * gap * gap * gap;
        }
        let sums = [splat(simd, first), splat(simd, second), splat(simd, third)];
        Self::from_sums(size, origin, sums)
    }

    /// From the sums of the first three powers of `answer - origin`.
    #[inline(always)]
    pub fn from_sums(size: f64, origin: f64, [first, second, third]: [Lanes<S>; 3]) -> Self {
        let share = 1.0 / size;
        let shift = first * share;
        // Written so that a group without variation gives exactly zero.
        let variance = (second * size - first * first) * (share * share);
        let third = third * share - shift * (variance * 3.0 + shift * shift);
        Self { size, share, mean: shift + origin, variance, third }
    }

    /// The unbiased estimate of the variance of the mean.
    #[inline(always)]
    pub fn variance_of_mean(&self) -> Lanes<S> {
        self.variance * (1.0 / (self.size - 1.0))
    }
}

/// Eight surveys with the same groups: simulated ones, or one observed survey eight times.
pub trait Surveys<S: Simd> {
    fn moments(&self, simd: S, group: usize) -> Moments<S>;
    fn tables(&self, simd: S, group: usize, out: &mut Tables<S>);

    /// What the variance of the group's estimated variance must be multiplied by, if more than a
    /// mean was fitted to it.
    #[inline(always)]
    fn df_penalty(&self, simd: S, _group: usize) -> Lanes<S> {
        splat(simd, 1.0)
    }
}

impl<S: Simd> Surveys<S> for [Table] {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        self[group].moments(simd)
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut Tables<S>) {
        out.cells.clear();
        for (answer, count) in self[group].cells() {
            out.cells.push((answer, splat(simd, count)));
        }
        out.finish(self[group].size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabulating_names_the_first_bad_position() {
        let answer = |value: i64| usize::try_from(value).ok();
        assert_eq!(tabulate([2, 0, 2].into_iter(), answer), Ok(vec![1, 0, 2]));
        assert_eq!(tabulate([2, -1, 2].into_iter(), answer), Err(1));
        assert_eq!(tabulate([0, 0, 1 << 40].into_iter(), answer), Err(2));
    }

    #[test]
    fn a_constant_group_has_no_variance_from_any_origin() {
        with_simd!(simd => for size in 2..200 {
            let size = f64::from(size);
            let sums = [7.0, 49.0, 343.0].map(|power| splat(simd, size * power));
            assert_eq!(Moments::from_sums(size, 3.0, sums).variance[0], 0.0);
        });
    }
}
