//! A group's answers as a frequency table, and the group's moments.

use crate::lanes::*;
use crate::limits::MAX_ANSWER;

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
            frequencies = lengthened(frequencies, answer + 1);
        }
        frequencies[answer] += 1;
    }
    Ok(frequencies)
}

/// Pads with zeros. This is seldom needed, so it is kept out of the loop that counts.
#[cold]
#[inline(never)]
fn lengthened(mut frequencies: Vec<i64>, length: usize) -> Vec<i64> {
    frequencies.resize(length, 0);
    frequencies
}

/// One group's frequency table: the answers that occur, and how many respondents gave each.
///
/// The entries may come in any order, and an answer may have more than one entry.
#[derive(Clone, Debug, Default)]
pub struct Table {
    answers: Vec<f64>,
    counts: Vec<f64>,
    /// The number of respondents.
    pub size: f64,
    /// The sum of their answers.
    pub total: f64,
}

impl Table {
    /// Builds a table from the counts of the answers 0, 1, 2, ...
    pub fn from_frequencies(frequencies: impl IntoIterator<Item = f64>) -> Self {
        let mut table = Self::default();
        table.refill((0..).map(f64::from).zip(frequencies));
        table
    }

    /// Replaces the contents by `(answer, count)` pairs.
    #[inline(always)]
    pub fn refill(&mut self, entries: impl Iterator<Item = (f64, f64)>) {
        self.answers.clear();
        self.counts.clear();
        (self.size, self.total) = (0.0, 0.0);
        entries.filter(|&(_, count)| count > 0.0).for_each(|(answer, count)| {
            self.answers.push(answer);
            self.counts.push(count);
            self.size += count;
            self.total += answer * count;
        });
    }

    /// The `(answer, count)` pairs.
    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.answers.iter().copied().zip(self.counts.iter().copied())
    }

    pub fn mean(&self) -> f64 {
        self.total / self.size
    }

    #[inline(always)]
    pub fn moments<S: Simd>(&self, simd: S) -> Moments<S> {
        let origin = self.mean().round();
        Moments::from_entries(simd, self.size, origin, self.entries())
    }
}

/// One group's frequency tables in eight surveys. The group has the same size in all of them.
#[derive(Clone)]
pub struct LaneTables<S: Simd> {
    /// Each positive answer that occurs in any of the surveys, in any order, with its counts.
    pub entries: Vec<(f64, Lanes<S>)>,
    /// How many respondents answered zero.
    pub zeros: Lanes<S>,
    largest_answer: f64,
    /// The number of respondents.
    pub size: f64,
    /// The sum of their answers.
    pub total: Lanes<S>,
}

impl<S: Simd> LaneTables<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self { entries: Vec::new(), zeros: zero, largest_answer: 0.0, size: 0.0, total: zero }
    }

    /// Completes the tables after `entries` was filled. The entries for the answer zero move to
    /// `zeros`, and answers that nobody gave are dropped.
    #[inline(always)]
    pub fn finish(&mut self, size: f64) {
        let zero = splat(self.total.token(), 0.0);
        let (mut total, mut zeros, mut kept) = (zero, zero, 0);
        for index in 0..self.entries.len() {
            let (answer, counts) = self.entries[index];
            total += counts * answer;
            if answer == 0.0 {
                zeros += counts;
            }
            self.entries[kept] = (answer, counts);
            kept += usize::from((answer > 0.0) & counts.simd_gt(0.0).any_true());
        }
        self.entries.truncate(kept);
        let answers = self.entries.iter().map(|&(answer, _)| answer as u32);
        self.largest_answer = answers.max().unwrap_or(0).into();
        (self.size, self.total, self.zeros) = (size, total, zeros);
    }

    /// The entry for the answer zero, with its counts. In a survey where nobody answered zero, the
    /// answer is replaced by one. The count is still zero, so the result is unchanged, but a
    /// likelihood never has to multiply zero by an infinite logarithm.
    #[inline(always)]
    pub fn zero_entry(&self) -> (Lanes<S>, Lanes<S>) {
        let simd = self.zeros.token();
        (self.zeros.simd_gt(0.0).select(splat(simd, 0.0), splat(simd, 1.0)), self.zeros)
    }

    /// Adds the counts to `frequencies`, which is indexed by answer.
    #[inline(always)]
    pub fn add_to(&self, frequencies: &mut Vec<Lanes<S>>) {
        frequency_of(self.zeros.token(), frequencies, self.largest_answer);
        frequencies[0] += self.zeros;
        for &(answer, counts) in &self.entries {
            frequencies[answer as u32 as usize] += counts;
        }
    }
}

/// Replaces the count of each answer by the number of respondents who gave a larger answer. The
/// last entry is dropped, because nobody's answer exceeds it.
#[inline(always)]
pub fn count_exceeding<S: Simd>(frequencies: &mut Vec<Lanes<S>>) {
    let Some(mut above) = frequencies.pop() else { return };
    for count in frequencies.iter_mut().rev() {
        (*count, above) = (above, above + *count);
    }
}

/// An answer's counts in `frequencies`, which is indexed by answer and grows if it is too short.
#[inline(always)]
pub fn frequency_of<S: Simd>(
    simd: S,
    frequencies: &mut Vec<Lanes<S>>,
    answer: f64,
) -> &mut Lanes<S> {
    let answer = answer as usize;
    if answer >= frequencies.len() {
        frequencies.resize(answer + 1, splat(simd, 0.0));
    }
    &mut frequencies[answer]
}

/// The sums of some respondents' answers, of their squares and of their cubes.
#[derive(Clone, Copy)]
pub struct PowerSums<T> {
    pub answers: T,
    pub squares: T,
    pub cubes: T,
}

impl<T: Copy + std::ops::AddAssign + std::ops::Mul<f64, Output = T>> PowerSums<T> {
    /// Adds `count` respondents who gave this answer.
    #[inline(always)]
    pub fn add(&mut self, answer: f64, count: T) {
        self.answers += count * answer;
        self.squares += count * answer * answer;
        self.cubes += count * answer * answer * answer;
    }
}

impl PowerSums<f64> {
    /// The sums for `(answer, count)` pairs, with the answers measured from the `origin`.
    #[inline(always)]
    pub fn of_entries(origin: f64, entries: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut sums = Self { answers: 0.0, squares: 0.0, cubes: 0.0 };
        entries.for_each(|(answer, count)| sums.add(answer - origin, count));
        sums
    }
}

/// A group's mean and central moments in eight surveys. The moments divide by n, not by n − 1.
#[derive(Clone, Copy)]
pub struct Moments<S: Simd> {
    pub size: f64,
    pub inverse_size: f64,
    pub mean: Lanes<S>,
    pub variance: Lanes<S>,
    pub third_moment: Lanes<S>,
}

impl<S: Simd> Moments<S> {
    /// The moments of `(answer, count)` pairs. The `origin` should be near their mean, so that
    /// little precision is lost to cancellation.
    #[inline(always)]
    pub fn from_entries(
        simd: S,
        size: f64,
        origin: f64,
        entries: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        let PowerSums { answers, squares, cubes } = PowerSums::of_entries(origin, entries);
        let sums = PowerSums {
            answers: splat(simd, answers),
            squares: splat(simd, squares),
            cubes: splat(simd, cubes),
        };
        Self::from_sums(size, origin, sums)
    }

    /// The moments that follow from the sums of the powers of `answer − origin`.
    #[inline(always)]
    pub fn from_sums(size: f64, origin: f64, sums: PowerSums<Lanes<S>>) -> Self {
        let PowerSums { answers, squares, cubes } = sums;
        let inverse_size = 1.0 / size;
        let shift = answers * inverse_size;
        // In this form, a group without variation has a variance of exactly zero.
        let variance = (squares * size - answers * answers) * (inverse_size * inverse_size);
        let third_moment = cubes * inverse_size - shift * (variance * 3.0 + shift * shift);
        Self { size, inverse_size, mean: shift + origin, variance, third_moment }
    }

    /// The unbiased estimate of the variance of the mean.
    #[inline(always)]
    pub fn variance_of_mean(&self) -> Lanes<S> {
        self.variance * (1.0 / (self.size - 1.0))
    }
}

/// Eight surveys with the same groups: eight simulated ones, or eight copies of an observed one.
pub trait Surveys<S: Simd> {
    fn moments(&self, simd: S, group: usize) -> Moments<S>;

    /// Replaces `out` by the group's frequency tables.
    fn tables(&self, simd: S, group: usize, out: &mut LaneTables<S>);

    /// The factor on the group's term in Satterthwaite's 1/df. It exceeds one if more than a mean
    /// was estimated from the group, as the double design's weight is.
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
    fn tables(&self, simd: S, group: usize, out: &mut LaneTables<S>) {
        out.entries.clear();
        for (answer, count) in self[group].entries() {
            out.entries.push((answer, splat(simd, count)));
        }
        out.finish(self[group].size);
    }
}

/// A group that is known by its moments alone, because its answers were transformed: blended in
/// the double design, or rescaled to give the prevalence below a cap.
#[derive(Clone, Copy)]
pub struct GroupSummary<S: Simd> {
    pub moments: Moments<S>,
    /// See [`Surveys::df_penalty`].
    pub df_penalty: Lanes<S>,
}

impl<S: Simd> GroupSummary<S> {
    #[inline(always)]
    pub fn unpenalised(moments: Moments<S>) -> Self {
        Self { moments, df_penalty: splat(moments.mean.token(), 1.0) }
    }
}

impl<S: Simd> Surveys<S> for [GroupSummary<S>] {
    #[inline(always)]
    fn moments(&self, _: S, group: usize) -> Moments<S> {
        self[group].moments
    }

    #[inline(always)]
    fn df_penalty(&self, _: S, group: usize) -> Lanes<S> {
        self[group].df_penalty
    }

    fn tables(&self, _: S, _: usize, _: &mut LaneTables<S>) {
        unreachable!("a method that needs tables is refused before it meets a summary")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, table_of};

    #[test]
    fn tabulating_names_the_first_bad_position() {
        let answer = |value: i64| usize::try_from(value).ok();
        assert_eq!(tabulate([2, 0, 2].into_iter(), answer), Ok(vec![1, 0, 2]));
        assert_eq!(tabulate([2, -1, 2].into_iter(), answer), Err(1));
        assert_eq!(tabulate([0, 0, 1 << 40].into_iter(), answer), Err(2));
    }

    #[test]
    fn moments_divide_by_the_size() {
        // The deviations from the mean are −1.25, −1.25, −0.25 and 2.75.
        let moments = table_of(&[0, 0, 1, 4]).moments(portable());
        assert_close(moments.mean[0], 1.25);
        assert_close(moments.variance[0], 10.75 / 4.0);
        assert_close(moments.third_moment[0], 16.875 / 4.0);
        assert_close(moments.variance_of_mean()[0], 10.75 / 3.0 / 4.0);
    }

    #[test]
    fn a_constant_group_has_no_variance_from_any_origin() {
        for size in (2..200).map(f64::from) {
            let moments = Moments::from_entries(portable(), size, 3.0, [(10.0, size)].into_iter());
            assert_eq!(moments.variance[0], 0.0);
        }
    }
}
