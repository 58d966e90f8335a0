//! The arguments that several functions share. Arrays are copied, so that the GIL can be released.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::answers::Family;
use crate::error::{Error, Result, require};
use crate::limits::MAX_ANSWER;
use crate::regression::RegressionModel;
use crate::statistics::{NeutralEstimator, Statistic};
use crate::table::Table;

/// The counts of the answers 0, 1, 2, ...
pub type Frequencies<'py> = PyReadonlyArray1<'py, i64>;
pub type Indices<'py> = PyReadonlyArray1<'py, i64>;
pub type Floats<'py> = PyReadonlyArray1<'py, f64>;
/// `IntArray` and `FloatArray` are new arrays, which are returned to Python.
pub type IntArray<'py> = Bound<'py, PyArray1<i64>>;
pub type FloatArray<'py> = Bound<'py, PyArray1<f64>>;

pub fn table(frequencies: &Frequencies) -> Result<Table> {
    let frequencies = frequencies.as_array();
    // A simulated treatment group can report one more than the largest neutral answer.
    let is_possible =
        frequencies.len() <= MAX_ANSWER + 2 && frequencies.iter().all(|&count| count >= 0);
    let table = Table::from_frequencies(frequencies.iter().map(|&count| count as f64));
    require(is_possible && table.size >= 1.0, "table")?;
    Ok(table)
}

pub fn tables(frequencies: &[Frequencies]) -> Result<Vec<Table>> {
    frequencies.iter().map(table).collect()
}

pub fn indices(array: &Indices) -> Result<Vec<usize>> {
    let array = array.as_array();
    array.iter().map(|&index| usize::try_from(index).map_err(|_| Error::Invalid("index"))).collect()
}

/// Lets these enums be pickled for an executor's workers. A variant is restored as the attribute of
/// its class that has its name.
macro_rules! picklable {
    ($($name:ty),*) => {$(
        #[pymethods]
        impl $name {
            fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
                let getattr = py.import("builtins")?.getattr("getattr")?;
                let reduced = (getattr, (py.get_type::<Self>(), format!("{self:?}")));
                Ok(reduced.into_pyobject(py)?.into_any())
            }
        }
    )*};
}
picklable!(Family, RegressionModel, NeutralEstimator, Statistic);
