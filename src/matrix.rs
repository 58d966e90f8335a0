//! Products of long columns, added in one order on every processor, and small linear algebra.
//!
//! A BLAS would be as fast, but picks its order and its fused operations by the processor.

use nalgebra::DMatrix;

use crate::lanes::*;

/// Rows go in blocks of this many, so that the columns' products run in cache.
const BLOCK: usize = 256;
/// A column is a combination of others if they leave less than this share of its squared length.
const DEPENDENT: f64 = 1e-10;

/// A value for each row, which several fits may share.
pub type Column = std::sync::Arc<[f64]>;

pub fn blocks(rows: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..rows).step_by(BLOCK).map(move |start| start..rows.min(start + BLOCK))
}

/// Four running sums, so that the additions do not wait for each other.
#[inline(always)]
fn products<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> Lanes<S> {
    let mut sums = [splat(simd, 0.0); 4];
    let ((long_a, rest_a), (long_b, rest_b)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    for (a, b) in long_a.iter().zip(long_b) {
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
    if a.len() < BLOCK {
        return sum_of(a, b, |a, b| a * b);
    }
    with_simd!(simd => products(simd, a, b).iter().sum())
}

/// Σ term(a, b). Eight running sums make it vector work, and it is quick to start on a few values.
#[inline(always)]
pub fn sum_of(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((long_a, rest_a), (long_b, rest_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in long_a.iter().zip(long_b) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest: f64 = rest_a.iter().zip(rest_b).map(|(&a, &b)| term(a, b)).sum();
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest
}

pub fn sum(values: &[f64]) -> f64 {
    sum_of(values, values, |value, _| value)
}

pub fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

pub fn each_times<'a>(columns: &'a [Column], factors: &'a [f64]) -> impl Iterator<Item = Column> {
    columns.iter().map(move |column| column.iter().zip(factors).map(|(a, b)| a * b).collect())
}

#[inline(always)]
pub fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// These rows of Σ coefficient × column.
pub fn combination<C: AsRef<[f64]>>(
    columns: &[C],
    coefficients: &[f64],
    rows: std::ops::Range<usize>,
) -> Vec<f64> {
    let mut sums = vec![0.0; rows.len()];
    with_simd!(simd => combine(simd, columns, coefficients, rows.start, &mut sums));
    sums
}

/// Thirty-two rows at a time stay in registers while the columns pass.
#[simd]
fn combine<S: Simd, C: AsRef<[f64]>>(
    simd: S,
    columns: &[C],
    coefficients: &[f64],
    first: usize,
    out: &mut [f64],
) {
    let used = coefficients.iter().rposition(|&value| value != 0.0).map_or(0, |last| last + 1);
    let (whole, rest) = out.as_chunks_mut::<32>();
    for (start, out) in (first..).step_by(32).zip(whole.iter_mut()) {
        let mut sums = [splat(simd, 0.0); 4];
        for (column, &coefficient) in columns.iter().zip(&coefficients[..used]) {
            let values = column.as_ref()[start..start + 32].as_chunks::<LANES>().0;
            for (sum, values) in sums.iter_mut().zip(values) {
                *sum += Lanes::load_array_ref(simd, values) * coefficient;
            }
        }
        sums.iter().zip(out.as_chunks_mut::<LANES>().0).for_each(|(sum, out)| sum.store_array(out));
    }
    for (column, &coefficient) in columns.iter().zip(coefficients) {
        add_multiple(rest, coefficient, &column.as_ref()[first + 32 * whole.len()..]);
    }
}

/// The weighted products of each column with each other.
pub fn gram<C: AsRef<[f64]>>(columns: &[C], weights: &[f64]) -> DMatrix<f64> {
    let mut sums = with_simd!(simd => lower_products(simd, columns, weights));
    sums.fill_upper_triangle_with_lower_triangle();
    sums
}

#[simd]
fn lower_products<S: Simd, C: AsRef<[f64]>>(
    simd: S,
    columns: &[C],
    weights: &[f64],
) -> DMatrix<f64> {
    let width = columns.len();
    let mut sums = vec![splat(simd, 0.0); width * (width + 1) / 2];
    let mut weighted = [0.0; BLOCK];
    for rows in blocks(weights.len()) {
        let (weighted, mut sums) = (&mut weighted[..rows.len()], sums.iter_mut());
        for (index, column) in columns.iter().enumerate() {
            weighted.copy_from_slice(&column.as_ref()[rows.clone()]);
            weighted.iter_mut().zip(&weights[rows.clone()]).for_each(|(x, weight)| *x *= weight);
            for (other, sum) in columns[..=index].iter().zip(&mut sums) {
                *sum += products(simd, weighted, &other.as_ref()[rows.clone()]);
            }
        }
    }
    let total = |i: usize, j: usize| sums[i * (i + 1) / 2 + j].iter().sum();
    DMatrix::from_fn(width, width, |i, j| if j <= i { total(i, j) } else { 0.0 })
}

/// Each row's x′Ax, where A is `root` times its transpose.
pub fn quadratic_forms<C: AsRef<[f64]>>(
    columns: &[C],
    root: &DMatrix<f64>,
    rows: usize,
) -> Vec<f64> {
    let mut forms = vec![0.0; rows];
    for block in blocks(rows) {
        for coefficients in root.column_iter() {
            let values = combination(columns, coefficients.as_slice(), block.clone());
            forms[block.clone()].iter_mut().zip(values).for_each(|(sum, x)| *sum += x * x);
        }
    }
    forms
}

/// The columns, of which this is the Gram matrix, that are combinations of earlier ones. `lengths`
/// are the squared lengths to judge by.
pub fn dependent_columns(gram: &DMatrix<f64>, lengths: &[f64]) -> Vec<usize> {
    let (mut left, mut dependent) = (gram.clone(), Vec::new());
    for (index, length) in lengths.iter().enumerate() {
        let pivot = left[(index, index)];
        if pivot > DEPENDENT * length {
            let (column, rest) = (left.column(index).rows_range(index..).into_owned(), index..);
            left.view_range_mut(rest.clone(), rest).syger(-1.0 / pivot, &column, &column, 1.0);
        } else {
            dependent.push(index);
        }
    }
    dependent
}

/// An upper triangular R such that RR′ is the inverse of a positive definite matrix.
pub fn inverse_root(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let identity = DMatrix::identity(matrix.nrows(), matrix.nrows());
    matrix.clone().cholesky()?.l().tr_solve_lower_triangular(&identity)
}
