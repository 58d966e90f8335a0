//! The matrix P of a design, for which the variance of an estimate with unit totals u is u′Pu.
//!
//! P centres the totals within strata and scales them. Most estimates touch few units, so vectors
//! hold only the units of a [`Span`].

use std::ops::Range;

use nalgebra::DMatrix;

use crate::lanes::*;
use crate::matrix::{gram, sum, sum_by};

/// Within it, P is `scale` × (I − `centring` × 11′). A replicate is a stratum of its own.
#[derive(Clone, Copy)]
pub struct Stratum {
    /// One past its last unit.
    pub end: usize,
    pub scale: f64,
    pub centring: f64,
}

pub struct Strata(pub Vec<Stratum>);

/// Some units, in order, and where each stratum lies among them.
#[derive(Clone)]
pub struct Span {
    pub units: Vec<usize>,
    strata: Vec<(Range<usize>, Stratum)>,
}

/// A value for each unit of a span.
pub type Sparse<'a> = (&'a [usize], Vec<f64>);

impl Strata {
    fn of(&self, unit: usize) -> usize {
        self.0.partition_point(|stratum| stratum.end <= unit)
    }

    pub fn span(&self, units: impl Iterator<Item = usize>) -> Span {
        let mut units: Vec<usize> = units.collect();
        let all = self.0.last().map_or(0, |stratum| stratum.end);
        if units.len() < all / 16 {
            units.sort_unstable();
            units.dedup();
        } else {
            let mut seen = vec![false; all];
            units.iter().for_each(|&unit| seen[unit] = true);
            // Without a branch, which would mispredict at every other unit.
            let mut count = 0;
            units.push(0);
            for (unit, seen) in seen.into_iter().enumerate() {
                units[count] = unit;
                count += usize::from(seen);
            }
            units.truncate(count);
            units.shrink_to_fit();
        }
        let (mut strata, mut start) = (Vec::new(), 0);
        while let Some(&unit) = units.get(start) {
            let stratum = self.0[self.of(unit)];
            let end = start + units[start..].partition_point(|&unit| unit < stratum.end);
            strata.push((start..end, stratum));
            start = end;
        }
        Span { units, strata }
    }

    /// u′Pv for each two of these vectors.
    pub fn covariances<'a>(&self, vectors: impl Iterator<Item = Sparse<'a>>) -> DMatrix<f64> {
        let (count, mut entries) = flattened(vectors);
        let mut sums = DMatrix::zeros(count, count);
        add_products(&mut sums, &mut entries, |unit| self.0[self.of(unit)].scale);
        entries.iter_mut().for_each(|entry| entry.unit = self.of(entry.unit));
        add_products(&mut sums, &mut entries, |index| {
            -self.0[index].scale * self.0[index].centring
        });
        sums
    }

    /// The cosine between each two of these vectors.
    pub fn overlaps<'a>(&self, vectors: impl Iterator<Item = Sparse<'a>>) -> DMatrix<f64> {
        let (count, mut entries) = flattened(vectors);
        let mut sums = DMatrix::zeros(count, count);
        add_products(&mut sums, &mut entries, |_| 1.0);
        sums.map_with_location(|i, j, sum: f64| sum / (sums[(i, i)] * sums[(j, j)]).sqrt())
    }
}

impl Span {
    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn strata(&self) -> usize {
        self.strata.len()
    }

    /// Where each of `units`, which must all be in the span, stands in it.
    pub fn places(&self, units: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
        let reach = self.units.last().map_or(0, |last| last + 1);
        if units.len() < reach / 16 {
            return units.map(|unit| self.units.partition_point(|&other| other < unit)).collect();
        }
        let mut place = vec![0; reach];
        self.units.iter().enumerate().for_each(|(index, &unit)| place[unit] = index);
        units.map(|unit| place[unit]).collect()
    }

    /// The diagonal of P.
    pub fn diagonal(&self) -> Vec<f64> {
        let each = |(range, h): &(Range<usize>, Stratum)| {
            std::iter::repeat_n(h.scale * (1.0 - h.centring), range.len())
        };
        self.strata.iter().flat_map(each).collect()
    }

    /// tr(PD), for a diagonal D.
    pub fn trace(&self, diagonal: &[f64]) -> f64 {
        let within = |(range, h): &(Range<usize>, Stratum)| {
            h.scale * (1.0 - h.centring) * sum(&diagonal[range.clone()])
        };
        self.strata.iter().map(within).sum()
    }

    /// Pu. Outside the span it is not zero, but nothing there is ever multiplied by it.
    pub fn centred(&self, u: &[f64]) -> Vec<f64> {
        let mut centred = Vec::with_capacity(u.len());
        for (range, stratum) in &self.strata {
            let u = &u[range.clone()];
            let mean = stratum.centring * sum(u);
            centred.extend(u.iter().map(|value| stratum.scale * (value - mean)));
        }
        centred
    }

    /// u′Pv.
    pub fn product(&self, u: &[f64], v: &[f64]) -> f64 {
        let within = |(range, stratum): &(Range<usize>, Stratum)| {
            let (u, v) = (&u[range.clone()], &v[range.clone()]);
            let mean = stratum.centring * sum(u);
            stratum.scale * sum_by(u, v, |u, v| (u - mean) * v)
        };
        self.strata.iter().map(within).sum()
    }

    /// u′Pu, in eight surveys.
    #[inline(always)]
    pub fn square<S: Simd>(&self, simd: S, u: &[Lanes<S>]) -> Lanes<S> {
        let mut total = splat(simd, 0.0);
        for (range, stratum) in &self.strata {
            let [mut sum, mut squares] = [splat(simd, 0.0); 2];
            for &value in &u[range.clone()] {
                (sum, squares) = (sum + value, squares + value * value);
            }
            total += (squares - sum * sum * stratum.centring) * stratum.scale;
        }
        total
    }

    /// u′Pv for each two of these vectors.
    pub fn products(&self, vectors: &[Vec<f64>]) -> DMatrix<f64> {
        let scales =
            self.strata.iter().flat_map(|(range, h)| std::iter::repeat_n(h.scale, range.len()));
        let totals = |u: &Vec<f64>| {
            self.strata.iter().map(|(range, _)| u[range.clone()].iter().sum()).collect()
        };
        let totals: Vec<Vec<f64>> = vectors.iter().map(totals).collect();
        let centring: Vec<f64> = self.strata.iter().map(|(_, h)| h.scale * h.centring).collect();
        gram(vectors, &scales.collect::<Vec<_>>()) - gram(&totals, &centring)
    }

    /// tr(PDPD), for a diagonal D.
    pub fn squared_trace(&self, diagonal: &[f64]) -> f64 {
        let within = |(range, h): &(Range<usize>, Stratum)| {
            let d = &diagonal[range.clone()];
            let (sum, squares) = (sum(d), sum_by(d, d, |d, _| d * d));
            h.scale.powi(2) * ((1.0 - 2.0 * h.centring) * squares + (h.centring * sum).powi(2))
        };
        self.strata.iter().map(within).sum()
    }
}

struct Entry {
    unit: usize,
    vector: usize,
    value: f64,
}

fn flattened<'a>(vectors: impl Iterator<Item = Sparse<'a>>) -> (usize, Vec<Entry>) {
    let (mut count, mut entries) = (0, Vec::new());
    for (units, values) in vectors {
        entries.extend(units.iter().zip(values).map(|(&unit, value)| Entry {
            unit,
            vector: count,
            value,
        }));
        count += 1;
    }
    (count, entries)
}

/// Adds the weighted products of the entries that share a unit, at a cost that follows their number.
fn add_products(sums: &mut DMatrix<f64>, entries: &mut Vec<Entry>, weight: impl Fn(usize) -> f64) {
    entries.sort_by_key(|entry| (entry.unit, entry.vector));
    entries.dedup_by(|later, kept| {
        let same = (later.unit, later.vector) == (kept.unit, kept.vector);
        if same {
            kept.value += later.value;
        }
        same
    });
    for shared in entries.chunk_by(|a, b| a.unit == b.unit) {
        let weight = weight(shared[0].unit);
        for a in shared {
            for b in shared {
                sums[(b.vector, a.vector)] += weight * a.value * b.value;
            }
        }
    }
}
