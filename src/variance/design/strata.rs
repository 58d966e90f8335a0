//! The matrix P of a sampling design. If u holds the total of an estimate's scores in each unit,
//! the estimated variance is u′Pu.
//!
//! P centres the totals within strata and scales them. The matrix itself is never stored. Most
//! estimates involve few of the units, so a vector of totals holds only the units of a [`UnitSet`].

use std::iter::repeat_n;
use std::ops::{Add, Mul, Range};

use nalgebra::DMatrix;

use crate::lanes::*;
use crate::matrix::{gram, sum, sum_by};

/// A list of units counts as sparse if it is this many times shorter than the list of all units.
/// Sorting or searching it is then quicker than a pass over all the units.
const SPARSE: usize = 16;

/// Within a stratum, P is `scale` × (I − `centring` × 11′). Each replicate is a stratum by itself.
#[derive(Clone, Copy)]
pub struct Stratum {
    /// One past the number of the stratum's last unit.
    pub end: usize,
    pub scale: f64,
    pub centring: f64,
}

impl Stratum {
    /// A stratum with `count` clusters. If there is only one cluster, its total is not centred.
    pub fn of_clusters(count: usize, end: usize) -> Self {
        let size = count as f64;
        match count {
            1 => Self { end, scale: 1.0, centring: 0.0 },
            _ => Self { end, scale: size / (size - 1.0), centring: 1.0 / size },
        }
    }

    pub fn diagonal_entry(&self) -> f64 {
        self.scale * (1.0 - self.centring)
    }

    /// tr(PDPD) within the stratum, from the sum of D's diagonal and the sum of its squares.
    #[inline(always)]
    pub fn trace_of_square<T>(&self, sum: T, squares: T) -> T
    where
        T: Copy + Add<Output = T> + Mul<Output = T> + Mul<f64, Output = T>,
    {
        let centred = sum * self.centring;
        (squares * (1.0 - 2.0 * self.centring) + centred * centred) * self.scale.powi(2)
    }
}

/// All the strata of a design, in the order of their units.
pub struct Strata(pub Vec<Stratum>);

/// A value for each of some units. The other units have the value zero.
pub struct SparseVector<'a> {
    pub units: &'a [usize],
    pub values: Vec<f64>,
}

impl Strata {
    /// The position of a unit's stratum.
    fn position_of(&self, unit: usize) -> usize {
        self.0.partition_point(|stratum| stratum.end <= unit)
    }

    /// The set of these units, which may come in any order and more than once.
    pub fn unit_set(&self, units: impl Iterator<Item = usize>) -> UnitSet {
        let all_units = self.0.last().map_or(0, |stratum| stratum.end);
        let units = sorted_distinct(units.collect(), all_units);
        let (mut strata, mut start) = (Vec::new(), 0);
        while let Some(&unit) = units.get(start) {
            let stratum = self.0[self.position_of(unit)];
            let end = start + units[start..].partition_point(|&unit| unit < stratum.end);
            strata.push((start..end, stratum));
            start = end;
        }
        UnitSet { units, strata }
    }

    /// The matrix of u′Pv for each pair of these vectors.
    pub fn covariance(&self, vectors: &[SparseVector]) -> DMatrix<f64> {
        let mut entries = entries_of(vectors);
        let mut covariance = DMatrix::zeros(vectors.len(), vectors.len());
        add_products(&mut covariance, &mut entries, |unit| self.0[self.position_of(unit)].scale);
        // The centring subtracts the products of the totals of whole strata.
        for entry in &mut entries {
            entry.key = self.position_of(entry.key);
        }
        add_products(&mut covariance, &mut entries, |h| -self.0[h].scale * self.0[h].centring);
        covariance
    }
}

/// The matrix of the cosines between all pairs of these vectors.
pub fn cosines(vectors: &[SparseVector]) -> DMatrix<f64> {
    let mut products = DMatrix::zeros(vectors.len(), vectors.len());
    add_products(&mut products, &mut entries_of(vectors), |_| 1.0);
    products
        .map_with_location(|i, j, product| product / (products[(i, i)] * products[(j, j)]).sqrt())
}

/// Sorts `units`, which are all below `limit`, and removes the repeats.
fn sorted_distinct(mut units: Vec<usize>, limit: usize) -> Vec<usize> {
    if units.len() < limit / SPARSE {
        units.sort_unstable();
        units.dedup();
        return units;
    }
    let mut is_present = vec![false; limit];
    units.iter().for_each(|&unit| is_present[unit] = true);
    // Every unit is written, and then kept only if it is present. A branch would often mispredict.
    let mut count = 0;
    units.push(0);
    for (unit, is_present) in is_present.into_iter().enumerate() {
        units[count] = unit;
        count += usize::from(is_present);
    }
    units.truncate(count);
    units.shrink_to_fit();
    units
}

/// Some of a design's units. The methods take vectors that have a value for each of them.
#[derive(Clone)]
pub struct UnitSet {
    /// The units, in increasing order.
    pub units: Vec<usize>,
    /// Each stratum that has any of these units, with the range of their positions.
    strata: Vec<(Range<usize>, Stratum)>,
}

impl UnitSet {
    pub fn len(&self) -> usize {
        self.units.len()
    }

    /// The number of strata that the units lie in.
    pub fn strata(&self) -> usize {
        self.strata.len()
    }

    /// The position in the set of each of these `units`, which must all belong to it.
    pub fn positions(&self, units: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
        let limit = self.units.last().map_or(0, |last| last + 1);
        if units.len() < limit / SPARSE {
            return units.map(|unit| self.units.partition_point(|&other| other < unit)).collect();
        }
        let mut position_of = vec![0; limit];
        for (position, &unit) in self.units.iter().enumerate() {
            position_of[unit] = position;
        }
        units.map(|unit| position_of[unit]).collect()
    }

    /// For each unit, a value that depends only on its stratum.
    fn by_unit(&self, value: fn(&Stratum) -> f64) -> Vec<f64> {
        self.strata
            .iter()
            .flat_map(|(range, stratum)| repeat_n(value(stratum), range.len()))
            .collect()
    }

    fn sum_over_strata(&self, term: impl Fn(Range<usize>, &Stratum) -> f64) -> f64 {
        self.strata.iter().map(|(range, stratum)| term(range.clone(), stratum)).sum()
    }

    /// The diagonal of P.
    pub fn p_diagonal(&self) -> Vec<f64> {
        self.by_unit(Stratum::diagonal_entry)
    }

    /// The product Pu, for the units in the set. Its other entries are left out, because they are
    /// only ever multiplied by zero.
    pub fn p_times(&self, u: &[f64]) -> Vec<f64> {
        let mut product = Vec::with_capacity(u.len());
        for (range, stratum) in &self.strata {
            let u = &u[range.clone()];
            let mean = stratum.centring * sum(u);
            product.extend(u.iter().map(|value| stratum.scale * (value - mean)));
        }
        product
    }

    /// u′Pv.
    pub fn bilinear_form(&self, u: &[f64], v: &[f64]) -> f64 {
        self.sum_over_strata(|range, stratum| {
            let (u, v) = (&u[range.clone()], &v[range]);
            let mean = stratum.centring * sum(u);
            stratum.scale * sum_by(u, v, |u, v| (u - mean) * v)
        })
    }

    /// u′Pu, in eight surveys.
    #[inline(always)]
    pub fn quadratic_form<S: Simd>(&self, simd: S, u: &[Lanes<S>]) -> Lanes<S> {
        let mut form = splat(simd, 0.0);
        for (range, stratum) in &self.strata {
            let [mut sum, mut squares] = [splat(simd, 0.0); 2];
            for &value in &u[range.clone()] {
                sum += value;
                squares += value * value;
            }
            form += (squares - sum * sum * stratum.centring) * stratum.scale;
        }
        form
    }

    /// The matrix of u′Pv for each pair of these vectors.
    pub fn covariance(&self, vectors: &[Vec<f64>]) -> DMatrix<f64> {
        let stratum_totals = |u: &Vec<f64>| {
            self.strata.iter().map(|(range, _)| u[range.clone()].iter().sum()).collect()
        };
        let totals: Vec<Vec<f64>> = vectors.iter().map(stratum_totals).collect();
        let centring: Vec<f64> = self.strata.iter().map(|(_, h)| h.scale * h.centring).collect();
        gram(vectors, &self.by_unit(|stratum| stratum.scale)) - gram(&totals, &centring)
    }

    /// tr(PD), where the matrix D has this diagonal and is otherwise zero.
    pub fn trace(&self, diagonal: &[f64]) -> f64 {
        self.sum_over_strata(|range, stratum| stratum.diagonal_entry() * sum(&diagonal[range]))
    }

    /// tr(PDPD), where the matrix D has this diagonal and is otherwise zero.
    pub fn trace_of_square(&self, diagonal: &[f64]) -> f64 {
        self.sum_over_strata(|range, stratum| {
            let d = &diagonal[range];
            stratum.trace_of_square(sum(d), sum_by(d, d, |d, _| d * d))
        })
    }
}

/// One value of one sparse vector. Its key is a unit or a stratum.
struct Entry {
    key: usize,
    vector: usize,
    value: f64,
}

fn entries_of(vectors: &[SparseVector]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (vector, SparseVector { units, values }) in vectors.iter().enumerate() {
        entries.extend(units.iter().zip(values).map(|(&key, &value)| Entry { key, vector, value }));
    }
    entries
}

/// Adds the weighted products of the entries that share a key, after merging those of one vector.
/// The cost depends on the number of entries, so thousands of vectors with few units each are
/// cheap.
fn add_products(sums: &mut DMatrix<f64>, entries: &mut Vec<Entry>, weight: impl Fn(usize) -> f64) {
    entries.sort_by_key(|entry| (entry.key, entry.vector));
    entries.dedup_by(|later, kept| {
        let is_same = (later.key, later.vector) == (kept.key, kept.vector);
        if is_same {
            kept.value += later.value;
        }
        is_same
    });
    for sharing in entries.chunk_by(|a, b| a.key == b.key) {
        let weight = weight(sharing[0].key);
        for a in sharing {
            for b in sharing {
                sums[(b.vector, a.vector)] += weight * a.value * b.value;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;

    use super::*;
    use crate::testing::assert_close;

    /// A stratum of three clusters and one of two, with P written out.
    fn two_strata() -> (Strata, DMatrix<f64>) {
        let three = Stratum { end: 3, scale: 1.5, centring: 1.0 / 3.0 };
        let two = Stratum { end: 5, scale: 2.0, centring: 0.5 };
        let rows = [
            [1.0, -0.5, -0.5, 0.0, 0.0],
            [-0.5, 1.0, -0.5, 0.0, 0.0],
            [-0.5, -0.5, 1.0, 0.0, 0.0],
            [0.0, 0.0, 0.0, 1.0, -1.0],
            [0.0, 0.0, 0.0, -1.0, 1.0],
        ];
        (Strata(vec![three, two]), DMatrix::from_row_slice(5, 5, rows.as_flattened()))
    }

    #[test]
    fn every_form_agrees_with_the_whole_matrix() {
        let (strata, p) = two_strata();
        // The set lacks unit 1, where both vectors are zero.
        let set = strata.unit_set([4, 0, 2, 3, 0].into_iter());
        let (u, v) = (vec![1.0, 4.0, 2.0, 7.0], vec![3.0, -1.0, 5.0, 2.0]);
        let whole = |x: &[f64]| DVector::from_vec(vec![x[0], 0.0, x[1], x[2], x[3]]);

        let expected = whole(&u).dot(&(&p * whole(&v)));
        assert_close(set.bilinear_form(&u, &v), expected);
        assert_close(whole(&set.p_times(&u)).dot(&whole(&v)), expected);
        assert_close(set.covariance(&[u.clone(), v.clone()])[(0, 1)], expected);
        let sparse = [&u, &v].map(|x| SparseVector { units: &set.units, values: x.clone() });
        assert_close(strata.covariance(&sparse)[(0, 1)], expected);

        let lanes: Vec<_> = u.iter().map(|&value| splat(portable(), value)).collect();
        assert_close(set.quadratic_form(portable(), &lanes)[0], whole(&u).dot(&(&p * whole(&u))));

        let pd = &p * DMatrix::from_diagonal(&whole(&u));
        assert_close(set.trace(&u), pd.trace());
        assert_close(set.trace_of_square(&u), (&pd * &pd).trace());
    }
}
