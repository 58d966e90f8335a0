//! Many surveys of one layout, as an array of frequency tables.
//!
//! `draw` fills such an array, and `analyse` runs the kernels of simulation over one. The kernels
//! need each group to have one size in all their lanes, so they take the surveys in [`Run`]s.

mod analyse;
mod draw;
#[cfg(test)]
mod seeded_results;

pub use analyse::{Answers, MomentResults, fit_each, likelihood_ratios, moment_tests};
pub use draw::DrawnArray;

use std::ops::Range;

use fearless_simd::u64x8;

use crate::elementary::SHIFTER;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_ANSWER;
use crate::table::{LaneTables, Moments, PowerSums, Surveys, Table};
use crate::variance::double::{PairCount, PairMoments, PairSums};

#[derive(Clone, Copy)]
pub struct SurveyArray<'a> {
    /// The counts, by survey, group and cell.
    counts: &'a [i64],
    groups: usize,
    /// A table has a cell for each answer or, in the double design, for each pair of answers.
    cells: usize,
}

/// How many respondents a group has, and how many of them gave its most common answer.
pub struct GroupSizes {
    pub respondents: Vec<i64>,
    pub in_fullest_cell: Vec<i64>,
}

impl<'a> SurveyArray<'a> {
    pub fn new(counts: &'a [i64], groups: usize, cells: usize) -> Result<Self> {
        require(groups > 0 && cells > 0 && counts.len().is_multiple_of(groups * cells), "tables")?;
        Ok(Self { counts, groups, cells })
    }

    pub fn surveys(&self) -> usize {
        self.counts.len() / (self.groups * self.cells)
    }

    /// The sizes of all the groups, survey by survey.
    #[simd]
    pub fn sizes<S: Simd>(&self, _: S) -> GroupSizes {
        let zeros = vec![0; self.counts.len() / self.cells];
        let mut sizes = GroupSizes { respondents: zeros.clone(), in_fullest_cell: zeros };
        for (index, table) in self.counts.chunks_exact(self.cells).enumerate() {
            sizes.respondents[index] = total(table);
            sizes.in_fullest_cell[index] = table.iter().fold(0, |most, &count| count.max(most));
        }
        sizes
    }

    /// A likelihood needs a respondent in every group.
    #[inline(always)]
    fn require_respondents(&self, surveys: Range<usize>) -> Result<()> {
        let length = self.groups * self.cells;
        let counts = &self.counts[surveys.start * length..surveys.end * length];
        let are_counts = counts.iter().fold(0, |all, &count| all | count) >= 0;
        let has_respondents = |group| total(self.counts_of(surveys.start, group)) > 0;
        require(are_counts && (0..self.groups).all(has_respondents), "tables")
    }

    #[inline(always)]
    fn counts_of(&self, survey: usize, group: usize) -> &'a [i64] {
        &self.counts[(survey * self.groups + group) * self.cells..][..self.cells]
    }

    /// One survey's tables of single answers.
    fn tables_of(&self, survey: usize) -> Vec<Table> {
        let counts = |group| self.counts_of(survey, group).iter().map(|&count| count as f64);
        (0..self.groups).map(|group| Table::from_frequencies(counts(group))).collect()
    }

    fn require_single_answers(&self) -> Result<()> {
        require(self.cells <= MAX_ANSWER + 2, "number of answers")
    }

    /// The longest run that starts at the survey `first`, of at most `most` surveys.
    #[inline(always)]
    fn run_from(self, first: usize, most: usize) -> Run<'a> {
        let size = |survey, group| total(self.counts_of(survey, group));
        let mut end = self.surveys().min(first + most);
        for group in 0..self.groups {
            let wanted = size(first, group);
            end = (first + 1..end).find(|&survey| size(survey, group) != wanted).unwrap_or(end);
        }
        Run { array: self, surveys: first..end }
    }
}

#[inline(always)]
fn total(table: &[i64]) -> i64 {
    table.iter().fold(0, |sum: i64, &count| sum.wrapping_add(count))
}

#[inline(always)]
fn entries(table: &[i64]) -> impl Iterator<Item = (f64, f64)> {
    table.iter().enumerate().map(|(answer, &count)| (answer as i64 as f64, count as f64))
}

/// Up to eight neighbouring surveys whose groups have the same sizes. Any lanes past their end
/// repeat the last one.
struct Run<'a> {
    array: SurveyArray<'a>,
    surveys: Range<usize>,
}

impl Run<'_> {
    /// A value for each lane, from one group's table in that lane's survey.
    #[inline(always)]
    fn by_lane<T: Copy>(&self, group: usize, value: impl Fn(&[i64]) -> T) -> [T; LANES] {
        let Range { start, end } = self.surveys;
        let mut values = [value(self.array.counts_of(end - 1, group)); LANES];
        for (out, survey) in values.iter_mut().zip(start..end - 1) {
            *out = value(self.array.counts_of(survey, group));
        }
        values
    }

    /// Visits each answer up to the largest in the run, with its count in each lane.
    #[inline(always)]
    fn for_each_answer<S: Simd>(
        &self,
        simd: S,
        group: usize,
        mut visit: impl FnMut(f64, Lanes<S>),
    ) {
        let Range { start, end } = self.surveys;
        let tables: [&[i64]; LANES] = std::array::from_fn(
            #[inline(always)]
            |lane| self.array.counts_of((start + lane).min(end - 1), group),
        );
        let is_given =
            |&answer: &usize| tables.iter().fold(0, |any, table| any | table[answer]) != 0;
        let largest = (0..self.array.cells).rfind(is_given).unwrap_or(0);
        for answer in 0..largest + 1 {
            // AVX2 has no instruction that converts a 64-bit integer to a float. These bit
            // operations do so for any count below 2⁵².
            let counts = tables.map(
                #[inline(always)]
                |table| table[answer] as u64,
            );
            let shifted = u64x8::load_array(simd, counts) | SHIFTER.to_bits();
            visit(answer as f64, shifted.bitcast::<Lanes<S>>() - SHIFTER);
        }
    }

    #[inline(always)]
    fn first_table(&self, group: usize) -> &[i64] {
        self.array.counts_of(self.surveys.start, group)
    }

    /// The moments of a group in the double design, whose table has rows of this `width`.
    #[inline(always)]
    fn pair_moments<S: Simd>(&self, simd: S, group: usize, width: usize) -> PairMoments<S> {
        let first = self.first_table(group);
        // The sums are taken about a pair that occurs, so that little is lost to cancellation.
        let cell = first.iter().position(|&count| count > 0).unwrap_or(0);
        let origin = [(cell / width) as f64, (cell % width) as f64];
        let sums = self.by_lane(group, |table| pair_sums(table, width, origin));
        let lanes: [Lanes<S>; 9] = std::array::from_fn(
            #[inline(always)]
            |index| Lanes::from_fn(simd, |lane| sums[lane][index]),
        );
        PairMoments::from_sums(total(first) as f64, origin, PairSums::from(lanes))
    }

    /// Like [`Self::pair_moments`], for a run of one survey in which some answers are missing. The
    /// last row and the last column of its table count the missing answers.
    fn incomplete_pair_moments<S: Simd>(
        &self,
        simd: S,
        group: usize,
        width: usize,
    ) -> PairMoments<S> {
        let answer =
            |index: usize, length: usize| if index + 1 < length { index as f64 } else { f64::NAN };
        let cells = self.first_table(group).iter().enumerate().filter(|&(_, &count)| count > 0);
        let pair = |(cell, &count): (usize, &i64)| PairCount {
            a: answer(cell / width, self.array.cells / width),
            b: answer(cell % width, width),
            count: count as f64,
        };
        PairMoments::from_counts(simd, &cells.map(pair).collect::<Vec<_>>())
    }
}

/// The fields of [`PairSums`] for one table, with the answers measured from the `origin`.
fn pair_sums(table: &[i64], width: usize, origin: [f64; 2]) -> [f64; 9] {
    let mut sums = [0.0; 9];
    for (first, row) in table.chunks_exact(width).enumerate() {
        let people = total(row) as f64;
        if people == 0.0 {
            continue;
        }
        let a = first as f64 - origin[0];
        let PowerSums { answers: b, squares: bb, cubes: bbb } =
            PowerSums::of_entries(origin[1], entries(row));
        let (aa, aaa) = (people * a * a, people * a * a * a);
        let of_row = [people * a, b, aa, a * b, bb, aaa, a * a * b, a * bb, bbb];
        sums.iter_mut().zip(of_row).for_each(|(sum, term)| *sum += term);
    }
    sums
}

impl<S: Simd> Surveys<S> for Run<'_> {
    #[inline(always)]
    fn moments(&self, simd: S, group: usize) -> Moments<S> {
        let first = self.first_table(group);
        let origin = first.iter().position(|&count| count > 0).unwrap_or(0) as f64;
        let zero = splat(simd, 0.0);
        let mut sums = PowerSums { answers: zero, squares: zero, cubes: zero };
        self.for_each_answer(
            simd,
            group,
            #[inline(always)]
            |answer, counts| sums.add(answer - origin, counts),
        );
        Moments::from_sums(total(first) as f64, origin, sums)
    }

    #[inline(always)]
    fn tables(&self, simd: S, group: usize, out: &mut LaneTables<S>) {
        out.entries.clear();
        self.for_each_answer(
            simd,
            group,
            #[inline(always)]
            |answer, counts| out.entries.push((answer, counts)),
        );
        out.finish(total(self.first_table(group)) as f64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn a_run_ends_where_a_size_changes_and_has_each_surveys_moments() {
        let counts = [1, 2, 0, 0, 1, 2, 3, 0, 0, 2, 2, 0];
        let array = SurveyArray::new(&counts, 1, 3).unwrap();
        let run = array.run_from(0, LANES);
        assert_eq!(run.surveys, 0..3);
        let moments = run.moments(portable(), 0);
        for (lane, mean) in [2.0 / 3.0, 5.0 / 3.0, 0.0, 0.0].into_iter().enumerate() {
            assert_close(moments.mean[lane], mean);
        }
        assert_close(moments.variance[1], 2.0 / 9.0);
        assert_eq!(array.run_from(3, LANES).surveys, 3..4);
    }
}
