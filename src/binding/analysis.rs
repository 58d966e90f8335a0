//! One observed survey, through the kernels that the replication loops call.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::{self, Frequencies, NewReals};
use crate::answers::{self, AnswerModel};
use crate::error::{Error, Result, require};
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::limits::MAX_ANSWER;
use crate::statistics::{self, MomentTest, NeutralEstimator};
use crate::table::{self, GroupSummary};
use crate::variance::Estimate;
use crate::variance::capped;
use crate::variance::homogeneity::{ChiSquared, HomogeneityTest};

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
    ) -> std::result::Result<Vec<i64>, usize> {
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
    Ok(Moments { mean: table.mean(), variance: table.moments(baseline()).variance[0] })
}

/// By how much the fitted negative binomial's variance exceeds its mean.
#[pyfunction]
pub fn excess_variance(frequencies: Frequencies, estimator: NeutralEstimator) -> PyResult<f64> {
    let tables = [arguments::table(&frequencies)?];
    let simd = baseline();
    let variance = statistics::neutral_variance(
        simd,
        &tables[..],
        0,
        estimator,
        &mut DispersionScratch::new(simd),
    );
    Ok((variance - tables[0].moments(simd).mean)[0])
}

#[pyfunction]
pub fn pmf(
    py: Python<'_>,
    model: AnswerModel,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> PyResult<NewReals<'_>> {
    model.check()?;
    require(length <= 100 * MAX_ANSWER, "length")?;
    Ok(with_simd!(simd => answers::pmf(simd, model, mean, dispersion, length)).into_pyarray(py))
}

#[derive(IntoPyObject)]
pub struct Inference {
    pub value: f64,
    /// The square of the standard error to report, and the variance that the test uses.
    pub variance: f64,
    pub test_variance: f64,
    pub df: f64,
    pub skewness: f64,
    /// NaN where the test is undefined.
    pub statistic: f64,
}

impl Inference {
    #[inline(always)]
    pub fn new<S: Simd>(estimate: Estimate<S>, null: f64) -> Self {
        Self {
            value: estimate.value[0],
            variance: estimate.variance[0],
            test_variance: estimate.variance[0],
            df: 1.0 / estimate.inverse_df[0],
            skewness: estimate.skewness[0],
            statistic: estimate.statistic(null)[0],
        }
    }
}

/// A group that is known by its moments alone, which divide by its size.
#[derive(Clone, Copy, FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct GroupMoments {
    size: f64,
    mean: f64,
    variance: f64,
    third_moment: f64,
    df_penalty: f64,
}

impl GroupMoments {
    #[inline(always)]
    pub fn new<S: Simd>(GroupSummary { moments, df_penalty }: GroupSummary<S>) -> Self {
        Self {
            size: moments.size,
            mean: moments.mean[0],
            variance: moments.variance[0],
            third_moment: moments.third_moment[0],
            df_penalty: df_penalty[0],
        }
    }
}

#[derive(FromPyObject)]
pub enum Group<'py> {
    Table(Frequencies<'py>),
    GroupMoments(GroupMoments),
}

#[inline(always)]
fn summaries<S: Simd>(simd: S, groups: &[Group]) -> Result<Vec<GroupSummary<S>>> {
    let summary = |group: &Group| match *group {
        Group::Table(ref table) => {
            Ok(GroupSummary::unpenalised(arguments::table(table)?.moments(simd)))
        }
        Group::GroupMoments(GroupMoments {
            size,
            mean,
            variance,
            third_moment: third,
            df_penalty,
        }) => {
            let [mean, variance, third, df_penalty] =
                [mean, variance, third, df_penalty].map(|value| splat(simd, value));
            let moments = table::Moments {
                size,
                inverse_size: 1.0 / size,
                mean,
                variance,
                third_moment: third,
            };
            Ok(GroupSummary { moments, df_penalty })
        }
    };
    groups.iter().map(summary).collect()
}

/// A treatment and a control group whose means differ by the prevalence among those below the cap.
#[pyfunction]
pub fn below_cap(tables: [Frequencies; 2], cap: f64) -> PyResult<[GroupMoments; 2]> {
    let tables = arguments::tables(&tables)?;
    let at_top = tables[1].entries().filter(|cell| cell.0 >= cap).map(|cell| cell.1).sum::<f64>();
    let simd = baseline();
    let moments = [tables[0].moments(simd), tables[1].moments(simd)];
    let found = capped::below_cap(moments, splat(simd, at_top / tables[1].size), cap);
    Ok(found.map(|moments| GroupMoments::new(GroupSummary::unpenalised(moments))))
}

/// The statistic is that against the `null` value.
#[pyfunction]
pub fn estimate(groups: Vec<Group>, test: MomentTest, null: f64) -> PyResult<Inference> {
    test.check(groups.len())?;
    let table = |group: &Group| match group {
        Group::Table(table) => arguments::table(table),
        Group::GroupMoments(_) => Err(Error::Invalid("table")),
    };
    let simd = baseline();
    let room = &mut DispersionScratch::new(simd);
    let found = if test.is_of_moments() {
        test.estimate(simd, &summaries(simd, &groups)?[..], room)
    } else {
        let tables = groups.iter().map(table).collect::<Result<Vec<_>>>()?;
        test.estimate(simd, &tables[..], room)
    };
    Ok(Inference::new(found, null))
}

#[pyfunction]
pub fn homogeneity(groups: Vec<Group>, test: HomogeneityTest) -> PyResult<ChiSquared> {
    test.check(groups.len())?;
    let simd = baseline();
    let groups = summaries(simd, &groups)?;
    let statistic = test.independent(simd, &groups[..], &test.questions(), &mut Vec::new())[0];
    Ok(ChiSquared { statistic, df: test.contrasts.len() as f64 - 1.0 })
}
