//! The analysis of one observed survey in the double design.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::arguments::Floats;
use super::simple::{GroupMoments, Inference};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::variance::double::{self, Coefficients, PairCount, PairMoments};

/// A group's distinct pairs of answers, with NaN for a missing one, and how many people gave each.
#[derive(FromPyObject)]
pub struct PairTable<'py> {
    answers: PyReadonlyArray2<'py, f64>,
    people: Floats<'py>,
}

impl PairTable<'_> {
    fn moments<S: Simd>(&self, simd: S) -> Result<PairMoments<S>> {
        let (answers, people) = (self.answers.as_array(), self.people.as_array());
        require(answers.dim() == (people.len(), 2), "pairs")?;
        let rows = answers.rows().into_iter().zip(people);
        let pairs = rows.map(|(pair, &count)| PairCount { a: pair[0], b: pair[1], count });
        Ok(PairMoments::from_counts(simd, &pairs.collect::<Vec<_>>()))
    }
}

/// One lane of a [`double::Blend`].
#[derive(IntoPyObject)]
pub struct Blend {
    weight: f64,
    inflation: f64,
    groups: [GroupMoments; 2],
}

/// Blends the answers of one population's two groups, with the weight that minimises the variance.
#[pyfunction]
pub fn blend(first: PairTable, second: PairTable) -> PyResult<Blend> {
    let simd = portable();
    let double::Blend { weight, inflation, groups } =
        double::Blend::new(simd, &first.moments(simd)?, &second.moments(simd)?);
    Ok(Blend { weight: weight[0], inflation: inflation[0], groups: groups.map(GroupMoments::new) })
}

/// The first group's mean of a given combination of the two answers, less the second group's.
#[pyfunction]
pub fn pair_contrast(
    first: PairTable,
    second: PairTable,
    coefficients: [f64; 2],
) -> PyResult<Inference> {
    let simd = portable();
    let [a, b] = coefficients.map(|coefficient| splat(simd, coefficient));
    let (first, second) = (first.moments(simd)?, second.moments(simd)?);
    Ok(Inference::new(double::pair_contrast(&first, &second, Coefficients { a, b }), 0.0))
}
