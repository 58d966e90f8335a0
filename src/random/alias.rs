//! Walker's alias method, which draws from a finite distribution by one random word and one load.
//!
//! A table's number of columns is a power of two. The low bits of a random word choose a column.
//! If the word's other bits are below the column's threshold, the outcome is the column itself, and
//! otherwise it is the column's alias.
//!
//! The threshold and the alias are packed into 32 bits, in the same places as the two parts of the
//! word. So the smaller of the word and the column has the outcome in its low bits, and a vector
//! holds many. A second word settles the rare tie, which keeps the probabilities exact to 2⁻⁶⁴.

use rand::Rng;

use super::stream::{DRAWS_PER_PASS, PassScratch, Stream};
use crate::lanes::*;

/// One or more alias tables over the same range of outcomes, stored one after another.
pub struct AliasTables {
    /// Each table has 2^`bits` columns.
    bits: u32,
    /// The outcome of each table's first column.
    first_outcome: u32,
    columns: Vec<u32>,
    /// The next 32 bits of each column's threshold.
    remainders: Vec<u32>,
}

impl AliasTables {
    /// `tables` gives each table's first outcome, and its masses from that outcome on.
    pub fn new<'a>(tables: impl Iterator<Item = (u32, &'a [f64])> + Clone) -> Self {
        let first_outcome = tables.clone().map(|(first, _)| first).min().unwrap_or(0);
        let offset = |first: u32| (first - first_outcome) as usize;
        let ends = tables.clone().map(|(first, masses)| offset(first) + masses.len());
        let (count, width) = (ends.clone().count(), ends.max().unwrap_or(1).next_power_of_two());

        let (mut columns, mut remainders) = (vec![0; width * count], vec![0; width * count]);
        let mut builder = TableBuilder::new(width);
        let outputs = columns.chunks_exact_mut(width).zip(remainders.chunks_exact_mut(width));
        for ((first, masses), (columns, remainders)) in tables.zip(outputs) {
            builder.set_masses(offset(first), masses);
            builder.build(columns, remainders);
        }
        Self { bits: width.ilog2(), first_outcome, columns, remainders }
    }

    pub fn single(first_outcome: u32, masses: &[f64]) -> Self {
        Self::new([(first_outcome, masses)].into_iter())
    }

    /// Draws from the first table for each element of `out`, and passes the outcome to `store`.
    #[inline(always)]
    pub fn draw<S: Simd, T>(
        &self,
        simd: S,
        stream: &mut Stream,
        out: &mut [T],
        store: impl Fn(&mut T, u32),
    ) {
        self.draw_from(simd, stream, |_| std::iter::repeat(0), out, store);
    }

    /// Like [`Self::draw`], but each element has its own table. Given a position in `out`, `tables`
    /// lists the tables of the elements from there on.
    #[inline(always)]
    pub fn draw_from<S: Simd, T, I: Iterator<Item = u32>>(
        &self,
        simd: S,
        stream: &mut Stream,
        tables: impl Fn(usize) -> I,
        out: &mut [T],
        store: impl Fn(&mut T, u32),
    ) {
        let (bits, mask, first_outcome) = (self.bits, (1u32 << self.bits) - 1, self.first_outcome);
        let PassScratch { words, indices, outcomes } = &mut *stream.scratch;
        for (pass, out) in out.chunks_mut(DRAWS_PER_PASS).enumerate() {
            let (count, padded) = (out.len(), out.len().next_multiple_of(LANES));
            stream.vector.fill(simd, count, words);

            let sources = words.iter().zip(tables(pass * DRAWS_PER_PASS));
            for (index, (word, table)) in indices[..count].iter_mut().zip(sources) {
                *index = table << bits | word & mask;
            }
            if count < padded {
                indices[count..padded].fill(0);
            }
            // Each word's column is first loaded into `outcomes`.
            gather(&self.columns, indices[..padded].as_chunks().0, outcomes.as_chunks_mut().0);

            // A word ties with its column if they differ only in their low bits.
            let mut smallest_difference = u32::MAX;
            for (column, &word) in outcomes[..count].iter_mut().zip(&*words) {
                smallest_difference = smallest_difference.min(word ^ *column);
                *column = word.min(*column) & mask;
            }
            if smallest_difference <= mask {
                self.settle_ties(&mut stream.scalar, &words[..count], indices, outcomes);
            }
            for (out, outcome) in out.iter_mut().zip(&*outcomes) {
                store(out, first_outcome + outcome);
            }
        }
    }

    #[cold]
    fn settle_ties(
        &self,
        rng: &mut impl Rng,
        words: &[u32],
        indices: &[u32],
        outcomes: &mut [u32],
    ) {
        let mask = (1u32 << self.bits) - 1;
        for ((&word, &index), outcome) in words.iter().zip(indices).zip(outcomes) {
            let column = self.columns[index as usize];
            if word ^ column <= mask {
                let is_below_threshold = rng.next_u32() < self.remainders[index as usize];
                *outcome = (if is_below_threshold { word } else { column }) & mask;
            }
        }
    }
}

/// Loads the `values` at these `indices`.
///
/// This is kept out of the vector code, because plain loads are quicker than a gather instruction.
#[inline(never)]
fn gather(values: &[u32], indices: &[[u32; LANES]], out: &mut [[u32; LANES]]) {
    for (out, indices) in out.iter_mut().zip(indices) {
        for (out, &index) in out.iter_mut().zip(indices) {
            *out = values[index as usize];
        }
    }
}

/// Builds one table after another, in the same buffers.
struct TableBuilder {
    /// Each outcome's probability times the number of columns, so that a full column holds one.
    heights: Vec<f64>,
    /// The columns whose height is below one, and the others.
    light: Vec<u32>,
    heavy: Vec<u32>,
}

impl TableBuilder {
    fn new(width: usize) -> Self {
        Self { heights: vec![0.0; width], light: vec![0; width + 1], heavy: vec![0; width + 1] }
    }

    /// Gives these masses to the columns from `first_column` on, and none to the others.
    fn set_masses(&mut self, first_column: usize, masses: &[f64]) {
        let scale = self.heights.len() as f64 / masses.iter().sum::<f64>();
        self.heights.fill(0.0);
        for (height, mass) in self.heights[first_column..].iter_mut().zip(masses) {
            *height = mass * scale;
        }
    }

    /// Tops up each light column from a heavy one, which becomes its alias. A heavy column that
    /// this makes light is topped up from the next heavy one.
    fn build(&mut self, columns: &mut [u32], remainders: &mut [u32]) {
        let (heights, light, heavy) = (&self.heights[..], &mut self.light[..], &mut self.heavy[..]);
        let bits = columns.len().ilog2();
        // Each column is written to both lists and counted in one, to avoid a branch.
        let (mut light_count, mut heavy_count) = (0, 0);
        for (index, (&height, column)) in heights.iter().zip(columns.iter_mut()).enumerate() {
            *column = index as u32;
            (light[light_count], heavy[heavy_count]) = (index as u32, index as u32);
            light_count += usize::from(height < 1.0);
            heavy_count += usize::from(height >= 1.0);
        }
        let mut top_up = |index: u32, height: f64, alias: u32| {
            let threshold = ((height * (1u64 << 63) as f64) as i64 as u64) << 1 >> bits;
            columns[index as usize] = ((threshold >> 32) as u32) << bits | alias;
            remainders[index as usize] = threshold as u32;
        };
        let mut donors = heavy[..heavy_count].iter().copied();
        let Some(mut donor) = donors.next() else { return };
        let mut donor_height = heights[donor as usize];
        for &index in &light[..light_count] {
            let height = heights[index as usize];
            top_up(index, height, donor);
            donor_height -= 1.0 - height;
            while donor_height < 1.0 {
                let Some(next) = donors.next() else { break };
                top_up(donor, donor_height, next);
                donor_height = heights[next as usize] - (1.0 - donor_height);
                donor = next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::distribution::Recurrence;

    /// The probability of each outcome, read off the columns.
    fn implied(alias: &AliasTables) -> Vec<f64> {
        let width = alias.columns.len();
        let mut probabilities = vec![0.0; width];
        for (index, column) in alias.columns.iter().enumerate() {
            let threshold =
                u64::from(column >> alias.bits) << 32 | u64::from(alias.remainders[index]);
            let kept = (threshold << alias.bits) as f64 / 2f64.powi(64);
            probabilities[index] += kept / width as f64;
            probabilities[*column as usize & (width - 1)] += (1.0 - kept) / width as f64;
        }
        probabilities
    }

    /// In a table this wide, the first column's whole probability lies in its remainder.
    #[test]
    fn ties_are_settled_by_the_remainder() {
        let mut masses = vec![1.0; 1 << 20];
        masses[0] = 0.25 / f64::from(1 << 12);
        let (alias, mut stream) = (AliasTables::single(0, &masses), Stream::new([1; 32], 0));
        let mut out = [1; 10_000];
        alias.settle_ties(&mut stream.scalar, &[0; 10_000], &[0; 10_000], &mut out);
        let share = out.iter().filter(|&&outcome| outcome == 0).count() as f64 / 1e4;
        assert!((share - 0.25).abs() < 5.0 * (0.25 * 0.75 / 1e4f64).sqrt(), "{share}");
    }

    #[test]
    fn tables_hold_their_masses_to_rounding() {
        let shapes = [
            Recurrence::count(0.0, 0.0),
            Recurrence::count(2.0, 0.0),
            Recurrence::count(2e6, 0.0),
            Recurrence::count(3.0, 5.0),
            Recurrence::binomial(1, 0.5),
            Recurrence::binomial(5000, 0.999),
            Recurrence::binomial(7, 1.0),
        ];
        for shape in shapes {
            let mut masses = Vec::new();
            shape.masses(&mut masses, usize::MAX).unwrap();
            let sum: f64 = masses.iter().sum();
            for (index, actual) in implied(&AliasTables::single(0, &masses)).into_iter().enumerate()
            {
                let expected = masses.get(index).map_or(0.0, |mass| mass / sum);
                assert!((actual - expected).abs() < 1e-14 && (expected > 0.0 || actual == 0.0));
            }
        }
    }
}
