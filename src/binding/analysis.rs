//! One observed survey, through the kernels that the replication loops call.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::{self, Frequencies, NewReals};
use crate::answers::{self, Family};
use crate::error::{MAX_ANSWER, require};
use crate::lanes::*;
use crate::statistics::{self, MomentTest, NeutralEstimator};
use crate::table;
use crate::variance::Estimate;
use crate::variance::homogeneity::{ChiSquared, Homogeneity};

#[derive(FromPyObject)]
pub enum Numbers<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Reals(PyReadonlyArray1<'py, f64>),
}

#[derive(IntoPyObject)]
pub enum Tabulated<'py> {
    Frequencies(Bound<'py, PyArray1<i64>>),
    FirstBadPosition(usize),
}

#[pyfunction]
pub fn tabulate<'py>(py: Python<'py>, answers: Numbers<'py>) -> Tabulated<'py> {
    fn count<T: numpy::Element + Copy>(
        array: &PyReadonlyArray1<T>,
        as_answer: impl Fn(T) -> Option<usize>,
    ) -> Result<Vec<i64>, usize> {
        match array.as_slice() {
            Ok(values) => table::tabulate(values.iter().copied(), as_answer),
            Err(_) => table::tabulate(array.as_array().iter().copied(), as_answer),
        }
    }
    let counted = match answers {
        Numbers::Integers(array) => count(&array, |value| usize::try_from(value).ok()),
        Numbers::Reals(array) => count(&array, |value| {
            Some(value as u32).filter(|&k| f64::from(k) == value).map(|k| k as usize)
        }),
    };
    counted.map_or_else(Tabulated::FirstBadPosition, |counts| {
        Tabulated::Frequencies(counts.into_pyarray(py))
    })
}

#[derive(IntoPyObject)]
pub struct Moments {
    mean: f64,
    /// It divides by the size.
    variance: f64,
}

#[pyfunction]
pub fn moments(frequencies: Frequencies) -> PyResult<Moments> {
    let table = arguments::table(&frequencies)?;
    Ok(Moments {
        mean: table.mean(),
        variance: with_simd!(simd => table.moments(simd).variance[0]),
    })
}

/// By how much the fitted negative binomial's variance exceeds its mean.
#[pyfunction]
pub fn excess_variance(frequencies: Frequencies, estimator: NeutralEstimator) -> PyResult<f64> {
    let tables = [arguments::table(&frequencies)?];
    Ok(with_simd!(simd => {
        let variance = statistics::neutral_variance(simd, &tables[..], 0, estimator);
        (variance - tables[0].moments(simd).mean)[0]
    }))
}

#[pyfunction]
pub fn pmf(
    py: Python<'_>,
    family: Family,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> PyResult<NewReals<'_>> {
    require(length <= 100 * MAX_ANSWER, "length")?;
    Ok(with_simd!(simd => answers::pmf(simd, family, mean, dispersion, length)).into_pyarray(py))
}

#[derive(IntoPyObject)]
pub struct Estimated {
    pub value: f64,
    /// The square of the standard error to report, and the variance that the test uses.
    pub variance: f64,
    pub test_variance: f64,
    pub df: f64,
    pub skewness: f64,
    /// NaN where the test is undefined.
    pub statistic: f64,
}

impl Estimated {
    #[inline(always)]
    pub fn new<S: Simd>(estimate: Estimate<S>) -> Self {
        Self {
            value: estimate.value[0],
            variance: estimate.variance[0],
            test_variance: estimate.variance[0],
            df: 1.0 / estimate.inverse_df[0],
            skewness: estimate.skewness[0],
            statistic: estimate.statistic(0.0)[0],
        }
    }
}

#[pyfunction]
pub fn estimate(tables: Vec<Frequencies>, test: MomentTest) -> PyResult<Estimated> {
    let tables = arguments::tables(&tables)?;
    test.check(tables.len())?;
    Ok(with_simd!(simd => Estimated::new(test.estimate(simd, &tables[..]))))
}

#[pyfunction]
pub fn homogeneity(tables: Vec<Frequencies>, test: Homogeneity) -> PyResult<ChiSquared> {
    let tables = arguments::tables(&tables)?;
    test.check(tables.len())?;
    let statistic = with_simd!(simd => {
        test.independent(simd, &tables[..], &test.questions(), &mut Vec::new())[0]
    });
    Ok(ChiSquared { statistic, df: test.levels.len() as f64 - 1.0 })
}
