//! Walker's alias method: one random word and one load for a draw from any finite distribution.
//!
//! A table has a power of two of columns. The word's low bits choose a column, and its other bits
//! are compared with the column's threshold. Threshold and alias share one `u64`, so probabilities
//! are exact to 2⁻⁶⁴ and a draw has no branch.

use super::stream::Stream;
use crate::lanes::*;

/// Draws go in passes over this many, so that all but the loads themselves is vector work.
const BATCH: usize = 256;

/// Alias tables of one width, side by side.
pub struct Alias {
    bits: u32,
    columns: Vec<u64>,
    /// Each table's first outcome.
    origins: Vec<u32>,
}

impl Alias {
    /// `tables` gives each table's first outcome and its weights from there on.
    pub fn new<'a>(tables: impl Iterator<Item = (u32, &'a [f64])> + Clone) -> Self {
        let width =
            tables.clone().map(|table| table.1.len()).max().unwrap_or(1).next_power_of_two();
        let origins: Vec<u32> = tables.clone().map(|table| table.0).collect();
        let mut columns = vec![0; width * origins.len()];
        let mut scratch = (vec![0.0; width], vec![0; width + 1], vec![0; width + 1]);
        for ((_, weights), columns) in tables.zip(columns.chunks_exact_mut(width)) {
            fill(columns, weights, &mut scratch);
        }
        Self { bits: width.ilog2(), columns, origins }
    }

    pub fn single(first: u32, weights: &[f64]) -> Self {
        Self::new([(first, weights)].into_iter())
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
        let mask = (1usize << self.bits) - 1;
        let (columns, origin) = (&self.columns[..=mask], self.origins[0]);
        for out in out.chunks_mut(BATCH) {
            let words = stream.words(simd, out.len());
            let mut chosen = [0; BATCH];
            for (column, &word) in chosen.iter_mut().zip(words) {
                *column = columns[word as usize & mask];
            }
            for ((out, &word), column) in out.iter_mut().zip(words).zip(&chosen) {
                store(out, origin + choose(word, *column, mask as u64));
            }
        }
    }

    /// Adds to each of `out` a draw from the table that `tables` names.
    #[inline(always)]
    pub fn add_draws<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        tables: &[u32],
        out: &mut [u32],
    ) {
        let (bits, mask) = (self.bits, (1u32 << self.bits) - 1);
        let (columns, origins) = (&self.columns[..], &self.origins[..]);
        let (mut chosen, mut places) = ([0; BATCH], [0; BATCH]);
        for (out, tables) in out.chunks_mut(BATCH).zip(tables.chunks(BATCH)) {
            let words = stream.words(simd, out.len());
            for ((place, &word), table) in places.iter_mut().zip(words).zip(tables) {
                *place = table << bits | word as u32 & mask;
            }
            for ((column, place), &table) in chosen.iter_mut().zip(&mut places).zip(tables) {
                (*column, *place) = (columns[*place as usize], origins[table as usize]);
            }
            for (((out, &word), column), origin) in
                out.iter_mut().zip(words).zip(&chosen).zip(&places)
            {
                *out += origin + choose(word, *column, mask.into());
            }
        }
    }
}

#[inline(always)]
fn choose(word: u64, column: u64, mask: u64) -> u32 {
    (if word | mask < column { word } else { column } & mask) as u32
}

/// Tops up each light column from a heavy one; a heavy one that becomes light is topped up next.
fn fill(
    columns: &mut [u64],
    weights: &[f64],
    (heights, light, heavy): &mut (Vec<f64>, Vec<u32>, Vec<u32>),
) {
    let mask = columns.len() as u64 - 1;
    let scale = columns.len() as f64 / weights.iter().sum::<f64>();
    heights.fill(0.0);
    heights.iter_mut().zip(weights).for_each(|(height, weight)| *height = weight * scale);
    let (mut lights, mut heavies) = (0, 0);
    for (index, (&height, column)) in heights.iter().zip(columns.iter_mut()).enumerate() {
        *column = index as u64;
        (light[lights], heavy[heavies]) = (index as u32, index as u32);
        lights += usize::from(height < 1.0);
        heavies += usize::from(height >= 1.0);
    }
    let pack = |height: f64, alias: u32| {
        (((height * (1u64 << 63) as f64) as i64 as u64) << 1) & !mask | u64::from(alias)
    };
    let mut donors = heavy[..heavies].iter().copied();
    let Some(mut donor) = donors.next() else { return };
    let mut left = heights[donor as usize];
    for &index in &light[..lights] {
        let height = heights[index as usize];
        columns[index as usize] = pack(height, donor);
        left -= 1.0 - height;
        while left < 1.0 {
            let Some(next) = donors.next() else { break };
            columns[donor as usize] = pack(left, next);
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
            let own = (column & !(width as u64 - 1)) as f64 / 2f64.powi(64);
            probabilities[index] += own / width as f64;
            probabilities[*column as usize & (width - 1)] += (1.0 - own) / width as f64;
        }
        probabilities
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
