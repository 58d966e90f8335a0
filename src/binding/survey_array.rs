//! Many surveys at once, as an array that is indexed by survey, group and cell.
//!
//! The array is read in place while the GIL is released. Python's `Batch` owns it, and never writes
//! to it.

use numpy::{IntoPyArray, PyArray4, PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arguments::{FloatArray, IntArray};
use super::interrupt::interruptible;
use super::simulation::{Group, read_groups};
use crate::error::require;
use crate::lanes::with_simd;
use crate::likelihood::{CriticalRoots, Quantity, Question, QuestionLayout};
use crate::simulation::Chunks;
use crate::statistics::MomentTest;
use crate::survey_array::{self, Answers, DrawnArray, SurveyArray};

type Tables<'py> = PyReadonlyArray3<'py, i64>;

fn read<'a>(tables: &'a Tables) -> PyResult<SurveyArray<'a>> {
    require(tables.is_c_contiguous(), "tables")?;
    Ok(SurveyArray::new(tables.as_slice()?, tables.shape()[1], tables.shape()[2])?)
}

/// Draws some chunks of surveys. The last axis is for the double design's second answer.
#[pyfunction]
pub fn draw_array<'py>(
    py: Python<'py>,
    groups: Vec<Group>,
    chunks: Chunks,
) -> PyResult<Bound<'py, PyArray4<i64>>> {
    let groups = read_groups(&groups)?;
    let drawn = interruptible(py, |poll| DrawnArray::new(&groups, &chunks, poll))?;
    let shape = py.detach(|| drawn.shape());
    // NumPy allocates the array, so that a lack of memory is a MemoryError and not an abort.
    let array = numpy::get_array_module(py)?
        .call_method1("zeros", (shape, "int64"))?
        .cast_into::<PyArray4<i64>>()?;
    let mut counts = array.readwrite();
    let out = counts.as_slice_mut()?;
    interruptible(py, |poll| drawn.write(shape, out, poll))?;
    Ok(array)
}

/// See [`survey_array::GroupSizes`].
#[derive(IntoPyObject)]
pub struct GroupSizes<'py> {
    respondents: IntArray<'py>,
    in_fullest_cell: IntArray<'py>,
}

#[pyfunction]
pub fn group_sizes<'py>(py: Python<'py>, tables: Tables) -> PyResult<GroupSizes<'py>> {
    let array = read(&tables)?;
    let sizes = py.detach(|| with_simd!(simd => array.sizes(simd)));
    Ok(GroupSizes {
        respondents: sizes.respondents.into_pyarray(py),
        in_fullest_cell: sizes.in_fullest_cell.into_pyarray(py),
    })
}

/// See [`survey_array::MomentResults`].
#[derive(IntoPyObject)]
pub struct MomentResults<'py> {
    value: FloatArray<'py>,
    variance: FloatArray<'py>,
    inverse_df: FloatArray<'py>,
    skewness: FloatArray<'py>,
    statistic: FloatArray<'py>,
}

#[pyfunction]
pub fn estimate_each<'py>(
    py: Python<'py>,
    tables: Tables,
    answers: Answers,
    test: MomentTest,
) -> PyResult<MomentResults<'py>> {
    let array = read(&tables)?;
    let results = interruptible(
        py,
        |poll| with_simd!(simd => survey_array::moment_tests(simd, array, &answers, &test, poll)),
    )?;
    Ok(MomentResults {
        value: results.value.into_pyarray(py),
        variance: results.variance.into_pyarray(py),
        inverse_df: results.inverse_df.into_pyarray(py),
        skewness: results.skewness.into_pyarray(py),
        statistic: results.statistic.into_pyarray(py),
    })
}

/// Each parameter's value in every survey.
#[derive(IntoPyObject)]
pub struct Fits<'py> {
    prevalence: Vec<FloatArray<'py>>,
    mean: Vec<FloatArray<'py>>,
    dispersion: Vec<FloatArray<'py>>,
}

#[pyfunction]
pub fn fit_each<'py>(
    py: Python<'py>,
    tables: Tables,
    questions: Vec<Question>,
) -> PyResult<Fits<'py>> {
    let (array, layout) = (read(&tables)?, QuestionLayout::new(questions, tables.shape()[1])?);
    let fits = interruptible(
        py,
        |poll| with_simd!(simd => survey_array::fit_each(simd, array, &layout, poll)),
    )?;
    let convert = |columns: Vec<Vec<f64>>| {
        columns.into_iter().map(|column| column.into_pyarray(py)).collect()
    };
    Ok(Fits {
        prevalence: convert(fits.prevalence),
        mean: convert(fits.mean),
        dispersion: convert(fits.dispersion),
    })
}

/// See [`survey_array::likelihood_ratios`]. Each interval is given by the signed roots at its ends.
#[pyfunction]
pub fn profile_each<'py>(
    py: Python<'py>,
    tables: Tables,
    questions: Vec<Question>,
    quantity: Quantity,
    intervals: Vec<[f64; 2]>,
) -> PyResult<FloatArray<'py>> {
    let (array, layout) = (read(&tables)?, QuestionLayout::new(questions, tables.shape()[1])?);
    require(layout.questions.len() <= 2, "number of questions")?;
    require(!intervals.as_flattened().iter().any(|root| root.is_nan()), "level")?;
    let critical =
        |&[at_low_end, at_high_end]: &[f64; 2]| CriticalRoots { at_low_end, at_high_end };
    let intervals: Vec<_> = intervals.iter().map(critical).collect();
    let rows = interruptible(py, |poll| {
        survey_array::likelihood_ratios(array, &layout, quantity, &intervals, poll)
    })?;
    Ok(rows.into_pyarray(py))
}
