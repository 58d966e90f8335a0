//! The analysis of one observed simple sample, by the kernels that simulation uses.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::{self, FloatArray, Frequencies, IntArray};
use super::interrupt::interruptible;
use crate::answers::{self, AnswerModel};
use crate::error::{Error, Result, require};
use crate::lanes::*;
use crate::likelihood::DispersionScratch;
use crate::limits::MAX_ANSWER;
use crate::statistics::classic::neutral_variance;
use crate::statistics::{MomentTest, NeutralEstimator, Statistic};
use crate::table::{self, GroupSummary, Table};
use crate::variance::below_cap::linearised_moments;
use crate::variance::homogeneity::{ChiSquared, HomogeneityTest, SimpleHomogeneity};
use crate::variance::{Estimate, Term};

#[derive(FromPyObject)]
pub enum Answers<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
}

#[derive(IntoPyObject)]
pub enum Tabulation<'py> {
    Frequencies(IntArray<'py>),
    FirstBadPosition(usize),
}

/// The counts of the answers 0, 1, 2, ..., or the position of the first value that is not a valid
/// answer.
#[pyfunction]
pub fn tabulate<'py>(py: Python<'py>, answers: Answers<'py>) -> Tabulation<'py> {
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
        Answers::Integers(array) => count(&array, |value| usize::try_from(value).ok()),
        Answers::Floats(array) => count(&array, |value| {
            Some(value as u32).filter(|&k| f64::from(k) == value).map(|k| k as usize)
        }),
    };
    match counted {
        Ok(counts) => Tabulation::Frequencies(PyArray1::from_vec(py, counts)),
        Err(position) => Tabulation::FirstBadPosition(position),
    }
}

#[derive(IntoPyObject)]
pub struct Moments {
    mean: f64,
    /// This variance divides by n.
    variance: f64,
}

#[pyfunction]
pub fn moments(frequencies: Frequencies) -> PyResult<Moments> {
    let table = arguments::table(&frequencies)?;
    Ok(Moments { mean: table.mean(), variance: table.moments(portable()).variance[0] })
}

/// By how much the variance of the fitted negative binomial exceeds its mean.
#[pyfunction]
pub fn excess_variance(frequencies: Frequencies, estimator: NeutralEstimator) -> PyResult<f64> {
    let tables = [arguments::table(&frequencies)?];
    let variance = with_simd!(simd => {
        neutral_variance(simd, &tables[..], 0, estimator, &mut DispersionScratch::new(simd))[0]
    });
    Ok(variance - tables[0].moments(portable()).mean[0])
}

/// A neutral question's probabilities of the answers below `length`.
#[pyfunction]
pub fn pmf(
    py: Python<'_>,
    model: AnswerModel,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> PyResult<FloatArray<'_>> {
    model.check()?;
    require(length <= 100 * MAX_ANSWER, "length")?;
    Ok(with_simd!(simd => answers::pmf(simd, model, mean, dispersion, length)).into_pyarray(py))
}

/// An estimate of one survey, with its error and its test.
#[derive(IntoPyObject)]
pub struct Inference {
    pub value: f64,
    /// The square of the standard error to report.
    pub variance: f64,
    /// The variance that the test uses. Under a sampling design it can differ from `variance`.
    pub test_variance: f64,
    pub df: f64,
    pub skewness: f64,
    /// The statistic is NaN if the test is undefined.
    pub statistic: f64,
}

/// Several [`Inference`]s, with an array for each field.
#[derive(IntoPyObject)]
pub struct Inferences<'py> {
    value: FloatArray<'py>,
    variance: FloatArray<'py>,
    test_variance: FloatArray<'py>,
    df: FloatArray<'py>,
    skewness: FloatArray<'py>,
    statistic: FloatArray<'py>,
}

/// Applies `infer` to the difference between each of the `levels` and each earlier one. The first
/// level is the baseline of the first pairs.
pub fn infer_pairs<'py>(
    py: Python<'py>,
    levels: &[Vec<Term>],
    mut infer: impl FnMut(Vec<Term>) -> Result<Inference> + Send,
) -> PyResult<Inferences<'py>> {
    let pairs = interruptible(py, |poll| {
        let mut pairs = Vec::new();
        for (position, baseline) in levels.iter().enumerate() {
            for level in &levels[position + 1..] {
                poll()?;
                let less = |&term: &Term| Term { coefficient: -term.coefficient, ..term };
                pairs
                    .push(infer(level.iter().copied().chain(baseline.iter().map(less)).collect())?);
            }
        }
        Ok(pairs)
    })?;
    let array = |field: fn(&Inference) -> f64| PyArray1::from_iter(py, pairs.iter().map(field));
    Ok(Inferences {
        value: array(|pair| pair.value),
        variance: array(|pair| pair.variance),
        test_variance: array(|pair| pair.test_variance),
        df: array(|pair| pair.df),
        skewness: array(|pair| pair.skewness),
        statistic: array(|pair| pair.statistic),
    })
}

impl Inference {
    /// The first lane of an estimate, with its statistic against `null`.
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

/// One lane of a [`GroupSummary`]. The moments divide by n.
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
    pub fn new<S: Simd>(GroupSummary { moments, df_penalty }: GroupSummary<S>) -> Self {
        Self {
            size: moments.size,
            mean: moments.mean[0],
            variance: moments.variance[0],
            third_moment: moments.third_moment[0],
            df_penalty: df_penalty[0],
        }
    }

    fn to_summary<S: Simd>(self, simd: S) -> GroupSummary<S> {
        let moments = table::Moments {
            size: self.size,
            inverse_size: 1.0 / self.size,
            mean: splat(simd, self.mean),
            variance: splat(simd, self.variance),
            third_moment: splat(simd, self.third_moment),
        };
        GroupSummary { moments, df_penalty: splat(simd, self.df_penalty) }
    }
}

#[derive(FromPyObject)]
pub enum ObservedGroup<'py> {
    Table(Frequencies<'py>),
    Moments(GroupMoments),
}

impl ObservedGroup<'_> {
    fn to_table(&self) -> Result<Table> {
        match self {
            Self::Table(frequencies) => arguments::table(frequencies),
            Self::Moments(_) => Err(Error::Invalid("table")),
        }
    }
}

fn summaries<S: Simd>(simd: S, groups: &[ObservedGroup]) -> Result<Vec<GroupSummary<S>>> {
    let summary = |group: &ObservedGroup| match group {
        ObservedGroup::Table(_) => Ok(GroupSummary::unpenalised(group.to_table()?.moments(simd))),
        ObservedGroup::Moments(moments) => Ok(moments.to_summary(simd)),
    };
    groups.iter().map(summary).collect()
}

/// Transforms a treatment and a control group, so that their means differ by the prevalence among
/// those below the cap.
#[pyfunction]
pub fn below_cap(tables: [Frequencies; 2], cap: f64) -> PyResult<[GroupMoments; 2]> {
    let (treatment, control) = (arguments::table(&tables[0])?, arguments::table(&tables[1])?);
    let at_cap = control.entries().filter(|&(answer, _)| answer >= cap).map(|(_, count)| count);
    let simd = portable();
    let share_at_cap = splat(simd, at_cap.sum::<f64>() / control.size);
    let groups =
        linearised_moments(treatment.moments(simd), control.moments(simd), share_at_cap, cap);
    Ok(groups.map(|moments| GroupMoments::new(GroupSummary::unpenalised(moments))))
}

/// Estimates a contrast, and tests it against `null`.
#[pyfunction]
pub fn estimate(groups: Vec<ObservedGroup>, test: MomentTest, null: f64) -> PyResult<Inference> {
    test.check(groups.len())?;
    if test.models_neutral_answers() {
        // Fitting a dispersion to widely spread answers is slow enough to gain from dispatch.
        let tables = groups.iter().map(ObservedGroup::to_table).collect::<Result<Vec<_>>>()?;
        return Ok(with_simd!(simd => {
            let mut scratch = DispersionScratch::new(simd);
            Inference::new(test.estimate(simd, &tables[..], &mut scratch), null)
        }));
    }
    Ok(infer_from_summaries(&test, &summaries(portable(), &groups)?, null))
}

/// Tests the difference within every pair of `levels`. See [`infer_pairs`].
#[pyfunction]
pub fn estimate_pairs<'py>(
    py: Python<'py>,
    groups: Vec<ObservedGroup>,
    levels: Vec<Vec<Term>>,
    statistic: Statistic,
) -> PyResult<Inferences<'py>> {
    let summaries = summaries(portable(), &groups)?;
    infer_pairs(py, &levels, |terms| {
        let test = MomentTest { statistic, terms, estimators: Vec::new() };
        test.check(summaries.len())?;
        Ok(infer_from_summaries(&test, &summaries, 0.0))
    })
}

#[inline(never)]
fn infer_from_summaries<S: Simd>(
    test: &MomentTest,
    groups: &[GroupSummary<S>],
    null: f64,
) -> Inference {
    let simd = groups[0].df_penalty.token();
    Inference::new(test.estimate(simd, groups, &mut DispersionScratch::new(simd)), null)
}

#[pyfunction]
pub fn homogeneity(groups: Vec<ObservedGroup>, test: HomogeneityTest) -> PyResult<ChiSquared> {
    test.check(groups.len())?;
    let summaries = summaries(portable(), &groups)?;
    let statistic = SimpleHomogeneity::new(&test).statistic(portable(), &summaries[..])[0];
    Ok(ChiSquared { statistic, df: test.df() })
}
