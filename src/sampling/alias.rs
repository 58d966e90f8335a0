//! Walker's alias method: one random word and one load for a draw from any finite distribution.
//!
//! A table has a power of two of columns. The word's low bits choose a column, and its other bits
//! are compared with the column's threshold. Threshold and alias share 32 bits, so that a vector
//! holds many. A second word settles the rare tie, which keeps probabilities exact to 2⁻⁶⁴.

use rand::Rng;

use super::stream::{BATCH, Stream};
use crate::lanes::*;

/// Alias tables for one range of outcomes, side by side.
pub struct Alias {
    bits: u32,
    /// The first outcome.
    origin: u32,
    columns: Vec<u32>,
    /// The next 32 bits of each threshold.
    remainders: Vec<u32>,
}

impl Alias {
    /// `tables` gives each table's first outcome and its weights from there on.
    pub fn new<'a>(tables: impl Iterator<Item = (u32, &'a [f64])> + Clone) -> Self {
        let origin = tables.clone().map(|table| table.0).min().unwrap_or(0);
        let ends = tables.clone().map(|(first, weights)| (first - origin) as usize + weights.len());
        let (count, width) = (ends.clone().count(), ends.max().unwrap_or(1).next_power_of_two());
        let (mut columns, mut remainders) = (vec![0; width * count], vec![0; width * count]);
        let (mut heights, mut lists) = (vec![0.0; width], [0; 2].map(|_| vec![0; width + 1]));
        let places = columns.chunks_exact_mut(width).zip(remainders.chunks_exact_mut(width));
        for ((first, weights), (columns, remainders)) in tables.zip(places) {
            let scale = width as f64 / weights.iter().sum::<f64>();
            heights.fill(0.0);
            for (height, weight) in heights[(first - origin) as usize..].iter_mut().zip(weights) {
                *height = weight * scale;
            }
            fill(columns, remainders, &heights, &mut lists);
        }
        Self { bits: width.ilog2(), origin, columns, remainders }
    }

    pub fn single(first: u32, weights: &[f64]) -> Self {
        Self::new([(first, weights)].into_iter())
    }

    /// Then a word's low bits are its place.
    fn is_single(&self) -> bool {
        self.columns.len() == 1 << self.bits
    }

    /// Stores a draw from the first table in each of `out`.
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

    /// The same from the tables that `tables` names, given the place in `out` to start at.
    #[inline(always)]
    pub fn draw_from<S: Simd, T, I: Iterator<Item = u32>>(
        &self,
        simd: S,
        stream: &mut Stream,
        tables: impl Fn(usize) -> I,
        out: &mut [T],
        store: impl Fn(&mut T, u32),
    ) {
        let (bits, mask, origin) = (self.bits, (1u32 << self.bits) - 1, self.origin);
        let Stream { many, single, room } = stream;
        let [words, places, chosen] = &mut **room;
        for (index, out) in out.chunks_mut(BATCH).enumerate() {
            let (count, padded) = (out.len(), out.len().next_multiple_of(LANES));
            many.fill(simd, count, words);
            let columns = chosen.as_chunks_mut().0;
            let places: &[u32] = if self.is_single() {
                gather::<true>(&self.columns, words[..padded].as_chunks().0, columns);
                &words[..]
            } else {
                for ((place, word), table) in
                    places[..count].iter_mut().zip(&*words).zip(tables(index * BATCH))
                {
                    *place = table << bits | word & mask;
                }
                if count < padded {
                    places[count..padded].fill(0);
                }
                gather::<false>(&self.columns, places[..padded].as_chunks().0, columns);
                &places[..]
            };
            let mut nearest = u32::MAX;
            for (column, &word) in chosen[..count].iter_mut().zip(&*words) {
                nearest = nearest.min(word ^ *column);
                *column = word.min(*column) & mask;
            }
            if nearest <= mask {
                self.settle_ties(single, &words[..count], places, chosen);
            }
            for (out, outcome) in out.iter_mut().zip(&*chosen) {
                store(out, origin + outcome);
            }
        }
    }

    #[cold]
    fn settle_ties(&self, rng: &mut impl Rng, words: &[u32], places: &[u32], out: &mut [u32]) {
        let mask = (1u32 << self.bits) - 1;
        for ((&word, &place), out) in words.iter().zip(places).zip(out) {
            let place = if self.is_single() { place & mask } else { place };
            let column = self.columns[place as usize];
            if word ^ column <= mask {
                let stays = rng.next_u32() < self.remainders[place as usize];
                *out = (if stays { word } else { column }) & mask;
            }
        }
    }
}

/// Kept out of vector code, since plain loads are quicker than a processor's own gather.
#[inline(never)]
fn gather<const WRAP: bool>(values: &[u32], places: &[[u32; LANES]], out: &mut [[u32; LANES]]) {
    // With a power of two of values, a place that wraps round them needs no bounds check.
    let mask = if WRAP { values.len().checked_sub(1).expect("a column") } else { usize::MAX };
    for (out, places) in out.iter_mut().zip(places) {
        for (out, &place) in out.iter_mut().zip(places) {
            *out = values[place as usize & mask];
        }
    }
}

/// Tops up each light column from a heavy one; a heavy one that becomes light is topped up next.
fn fill(
    columns: &mut [u32],
    remainders: &mut [u32],
    heights: &[f64],
    [light, heavy]: &mut [Vec<u32>; 2],
) {
    let bits = columns.len().ilog2();
    let (mut lights, mut heavies) = (0, 0);
    for (index, (&height, column)) in heights.iter().zip(columns.iter_mut()).enumerate() {
        *column = index as u32;
        (light[lights], heavy[heavies]) = (index as u32, index as u32);
        lights += usize::from(height < 1.0);
        heavies += usize::from(height >= 1.0);
    }
    let mut top_up = |index: u32, height: f64, alias: u32| {
        let threshold = ((height * (1u64 << 63) as f64) as i64 as u64) << 1 >> bits;
        columns[index as usize] = ((threshold >> 32) as u32) << bits | alias;
        remainders[index as usize] = threshold as u32;
    };
    let mut donors = heavy[..heavies].iter().copied();
    let Some(mut donor) = donors.next() else { return };
    let mut left = heights[donor as usize];
    for &index in &light[..lights] {
        let height = heights[index as usize];
        top_up(index, height, donor);
        left -= 1.0 - height;
        while left < 1.0 {
            let Some(next) = donors.next() else { break };
            top_up(donor, left, next);
            left = heights[next as usize] - (1.0 - left);
            donor = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::distribution::Recurrence;
    use super::*;

    /// The probability of each outcome, read off the columns.
    fn implied(alias: &Alias) -> Vec<f64> {
        let width = alias.columns.len();
        let mut probabilities = vec![0.0; width];
        for (index, column) in alias.columns.iter().enumerate() {
            let threshold =
                u64::from(column >> alias.bits) << 32 | u64::from(alias.remainders[index]);
            let own = (threshold << alias.bits) as f64 / 2f64.powi(64);
            probabilities[index] += own / width as f64;
            probabilities[*column as usize & (width - 1)] += (1.0 - own) / width as f64;
        }
        probabilities
    }

    /// In a table this wide, the first column's whole chance lies in its remainder.
    #[test]
    fn ties_are_settled_by_the_remainder() {
        let mut weights = vec![1.0; 1 << 20];
        weights[0] = 0.25 / f64::from(1 << 12);
        let (alias, mut stream) = (Alias::single(0, &weights), Stream::new([1; 32], 0));
        let mut out = [1; 10_000];
        alias.settle_ties(&mut stream.single, &[0; 10_000], &[0; 10_000], &mut out);
        let share = out.iter().filter(|&&outcome| outcome == 0).count() as f64 / 1e4;
        assert!((share - 0.25).abs() < 5.0 * (0.25 * 0.75 / 1e4f64).sqrt(), "{share}");
    }

    #[test]
    fn tables_hold_their_weights_to_rounding() {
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
            let mut weights = Vec::new();
            shape.weights(&mut weights, usize::MAX).unwrap();
            let sum: f64 = weights.iter().sum();
            for (index, found) in implied(&Alias::single(0, &weights)).into_iter().enumerate() {
                let wanted = weights.get(index).map_or(0.0, |weight| weight / sum);
                assert!((found - wanted).abs() < 1e-14 && (wanted > 0.0 || found == 0.0));
            }
        }
    }
}
