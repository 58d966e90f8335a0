//! Products of long columns, and a little linear algebra on small matrices.
//!
//! A BLAS library would be as fast. But the order of its additions and its use of fused operations
//! depend on the processor, and our results must be identical on every processor.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::lanes::*;

/// Long columns are processed in tiles of this many rows, so that their products run in cache.
const TILE_ROWS: usize = 256;
/// The inner loops take four vectors at a time, so that additions do not wait for each other.
const STRIDE: usize = 4 * LANES;
/// A column is collinear with others if its residual on them keeps less than this share of its
/// squared length.
const COLLINEAR: f64 = 1e-10;

/// A value for each row of a sample. Several fits may share one column.
pub type Column = std::sync::Arc<[f64]>;

/// Splits the rows into tiles that fit the cache.
pub fn tiles(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(TILE_ROWS).map(move |start| start..rows.min(start + TILE_ROWS))
}

/// Eight partial sums that add up to the dot product.
#[inline(always)]
pub fn lane_dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> Lanes<S> {
    let mut sums = [splat(simd, 0.0); 4];
    let (strides_a, rest_a) = a.as_chunks::<STRIDE>();
    let (strides_b, rest_b) = b.as_chunks::<STRIDE>();
    for (a, b) in strides_a.iter().zip(strides_b) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum += load(simd, a, index * LANES, 0.0) * load(simd, b, index * LANES, 0.0);
        }
    }
    for start in (0..rest_a.len()).step_by(LANES) {
        sums[0] += load(simd, rest_a, start, 0.0) * load(simd, rest_b, start, 0.0);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < TILE_ROWS {
        return sum_by(a, b, |a, b| a * b);
    }
    with_simd!(simd => lane_dot(simd, a, b).iter().sum())
}

/// Σ term(aᵢ, bᵢ). The compiler vectorises its eight running sums, and since it needs no dispatch
/// it is quick on a few values.
#[inline(always)]
pub fn sum_by(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (vectors_a, rest_a) = a.as_chunks::<LANES>();
    let (vectors_b, rest_b) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in vectors_a.iter().zip(vectors_b) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest: f64 = rest_a.iter().zip(rest_b).map(|(&a, &b)| term(a, b)).sum();
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest
}

pub fn sum(values: &[f64]) -> f64 {
    sum_by(values, values, |value, _| value)
}

/// The elementwise product.
pub fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// The columns with each row multiplied by its factor.
pub fn scale_rows<'a>(columns: &'a [Column], factors: &'a [f64]) -> impl Iterator<Item = Column> {
    columns.iter().map(move |column| column.iter().zip(factors).map(|(a, b)| a * b).collect())
}

/// The values in these rows.
pub fn select_rows(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).collect()
}

/// Adds `factor` × `values` to `sums`.
#[inline(always)]
pub fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// Σ coefficient × column, in these rows.
pub fn linear_combination(
    columns: &[Column],
    coefficients: &[f64],
    rows: Range<usize>,
) -> Vec<f64> {
    let mut sums = vec![0.0; rows.len()];
    with_simd!(simd => combine_into(simd, columns, coefficients, rows.start, &mut sums));
    sums
}

/// Writes a linear combination to `out`. The sums for `STRIDE` rows stay in registers while each
/// column is added.
#[simd]
fn combine_into<S: Simd>(
    simd: S,
    columns: &[Column],
    coefficients: &[f64],
    first_row: usize,
    out: &mut [f64],
) {
    // The columns of a triangular matrix end in zeros, which are skipped.
    let used = coefficients.iter().rposition(|&value| value != 0.0).map_or(0, |last| last + 1);
    let (strides, rest) = out.as_chunks_mut::<STRIDE>();
    for (start, out) in (first_row..).step_by(STRIDE).zip(strides.iter_mut()) {
        let mut sums = [splat(simd, 0.0); 4];
        for (column, &coefficient) in columns.iter().zip(&coefficients[..used]) {
            let (vectors, _) = column[start..start + STRIDE].as_chunks::<LANES>();
            for (sum, values) in sums.iter_mut().zip(vectors) {
                *sum += from_array(simd, values) * coefficient;
            }
        }
        for (sum, out) in sums.iter().zip(out.as_chunks_mut::<LANES>().0) {
            sum.store_array(out);
        }
    }
    for (column, &coefficient) in columns.iter().zip(coefficients) {
        add_multiple(rest, coefficient, &column[first_row + STRIDE * strides.len()..]);
    }
}

/// A Gram matrix X′WX that is being added up, tile by tile.
pub struct GramSums<S: Simd> {
    width: usize,
    /// The lower triangle, row by row. Each entry is held as eight partial sums.
    sums: Vec<Lanes<S>>,
}

impl<S: Simd> GramSums<S> {
    #[inline(always)]
    pub fn new(simd: S, width: usize) -> Self {
        Self { width, sums: vec![splat(simd, 0.0); width * (width + 1) / 2] }
    }

    /// Adds Σ weight × xᵢ × xⱼ over one tile, for each i in `left` and each j ≤ i in `right`.
    /// `column` gives a column's values in the tile, and `weighted` is a scratch buffer of the same
    /// length.
    #[inline(always)]
    pub fn add_tile<'a>(
        &mut self,
        simd: S,
        column: impl Fn(usize) -> &'a [f64],
        weights: &[f64],
        (left, right): (Range<usize>, Range<usize>),
        weighted: &mut [f64],
    ) {
        for i in left {
            for ((product, value), weight) in weighted.iter_mut().zip(column(i)).zip(weights) {
                *product = value * weight;
            }
            let row = &mut self.sums[i * (i + 1) / 2..][..=i];
            for (j, sum) in row.iter_mut().enumerate().take(right.end).skip(right.start) {
                *sum += lane_dot(simd, weighted, column(j));
            }
        }
    }

    /// The whole symmetric matrix.
    pub fn to_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.width, self.width, |i, j| {
            let (row, column) = (i.max(j), i.min(j));
            self.sums[row * (row + 1) / 2 + column].iter().sum()
        })
    }
}

/// The Gram matrix X′WX of these columns, over as many rows as there are weights.
pub fn gram(columns: &[impl AsRef<[f64]>], weights: &[f64]) -> DMatrix<f64> {
    let columns: Vec<&[f64]> = columns.iter().map(AsRef::as_ref).collect();
    with_simd!(simd => gram_by_tiles(simd, &columns, weights))
}

#[simd]
fn gram_by_tiles<S: Simd>(simd: S, columns: &[&[f64]], weights: &[f64]) -> DMatrix<f64> {
    let width = columns.len();
    let (mut sums, mut scratch) = (GramSums::new(simd, width), [0.0; TILE_ROWS]);
    for rows in tiles(weights.len()) {
        let column = |index: usize| &columns[index][rows.clone()];
        let scratch = &mut scratch[..rows.len()];
        sums.add_tile(simd, column, &weights[rows.clone()], (0..width, 0..width), scratch);
    }
    sums.to_matrix()
}

/// x′RR′x for each row x of the columns, where R is `root`.
pub fn quadratic_forms(columns: &[Column], root: &DMatrix<f64>, rows: usize) -> Vec<f64> {
    let mut forms = vec![0.0; rows];
    for tile in tiles(rows) {
        for coefficients in root.column_iter() {
            let values = linear_combination(columns, coefficients.as_slice(), tile.clone());
            for (form, value) in forms[tile.clone()].iter_mut().zip(values) {
                *form += value * value;
            }
        }
    }
    forms
}

/// The columns that are linear combinations of earlier ones, found from their Gram matrix. Each
/// column's residual is judged against its entry in `squared_lengths`.
pub fn collinear_columns(gram: &DMatrix<f64>, squared_lengths: &[f64]) -> Vec<usize> {
    let (mut residual, mut collinear) = (gram.clone(), Vec::new());
    for (index, squared_length) in squared_lengths.iter().enumerate() {
        let pivot = residual[(index, index)];
        if pivot > COLLINEAR * squared_length {
            let column = residual.column(index).rows_range(index..).into_owned();
            residual.view_range_mut(index.., index..).syger(-1.0 / pivot, &column, &column, 1.0);
        } else {
            collinear.push(index);
        }
    }
    collinear
}

/// An upper triangular R such that RR′ is the inverse of a matrix, if that is positive definite.
pub fn inverse_root(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let identity = DMatrix::identity(matrix.nrows(), matrix.nrows());
    matrix.clone().cholesky()?.l().tr_solve_lower_triangular(&identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The columns 1 and k for k = 1, ..., n, with n past a tile and not a multiple of the lanes.
    #[test]
    fn a_gram_matrix_holds_the_weighted_sums_of_products() {
        let n = 301.0;
        let columns = [vec![1.0; 301], (1..=301).map(f64::from).collect()];
        let (sum, squares) = (n * (n + 1.0) / 2.0, n * (n + 1.0) * (2.0 * n + 1.0) / 6.0);
        let expected = DMatrix::from_row_slice(2, 2, &[n, sum, sum, squares]) * 2.0;
        assert_eq!(gram(&columns, &[2.0; 301]), expected);
    }

    #[test]
    fn a_sum_of_earlier_columns_is_collinear() {
        let columns = [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [2.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        assert_eq!(collinear_columns(&gram(&columns, &[1.0; 3]), &[1.0; 4]), [2]);
    }
}
