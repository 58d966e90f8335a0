//! One observed survey in the double design.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::analysis::{GroupMoments, Inference};
use super::arguments::Reals;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::variance::pairs::{self, Blend, PairMoments};

/// A group's distinct pairs of answers, with NaN for none, and how many gave each.
#[derive(FromPyObject)]
pub struct PairTable<'py> {
    answers: PyReadonlyArray2<'py, f64>,
    people: Reals<'py>,
}

impl PairTable<'_> {
    fn read(&self) -> Result<Vec<([f64; 2], f64)>> {
        let (answers, people) = (self.answers.as_array(), self.people.as_array());
        require(answers.dim() == (people.len(), 2), "pairs")?;
        let rows = answers.rows().into_iter().zip(people);
        Ok(rows.map(|(pair, &people)| ([pair[0], pair[1]], people)).collect())
    }
}

#[derive(IntoPyObject)]
pub struct BlendResult {
    weight: f64,
    inflation: f64,
    groups: [GroupMoments; 2],
}

/// One population's two groups, blended with the best weight.
#[pyfunction]
pub fn blend(first: PairTable, second: PairTable) -> PyResult<BlendResult> {
    let (first, second) = (first.read()?, second.read()?);
    let simd = baseline();
    let found = Blend::of(simd, &PairMoments::of(simd, &first), &PairMoments::of(simd, &second));
    let groups = found.groups.map(GroupMoments::new);
    Ok(BlendResult { weight: found.weight[0], inflation: found.inflation[0], groups })
}

/// The first group's mean of a given combination of the two answers, less the second's.
#[pyfunction]
pub fn pair_contrast(
    first: PairTable,
    second: PairTable,
    coefficients: [f64; 2],
) -> PyResult<Inference> {
    let (first, second) = (first.read()?, second.read()?);
    let simd = baseline();
    let (first, second) = (PairMoments::of(simd, &first), PairMoments::of(simd, &second));
    let coefficients = coefficients.map(|each| splat(simd, each));
    Ok(Inference::new(pairs::contrast(simd, &first, &second, coefficients), 0.0))
}
