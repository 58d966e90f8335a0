//! Random draws, and simulation studies.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arguments::{FloatArray, Floats, IntArray};
use crate::error::{Result, require};
use crate::lanes::with_simd;
use crate::likelihood::Question;
use crate::limits::MAX_GROUP_SIZE;
use crate::random::{self, ClusterSet, ComplexSample, Stream, pack_pair, unpack_pair};
use crate::simulation::{self, Accuracy, Chunks, CriticalValue, ErrorSums, Tally, Task};

/// Answers are drawn in runs of this many, between which Ctrl-C is checked.
const DRAWS_PER_POLL: usize = 1 << 24;

#[derive(FromPyObject)]
pub enum Distribution<'py> {
    Count { mean: f64, dispersion: f64 },
    Pmf { probabilities: Floats<'py> },
    JointPmf { joint: PyReadonlyArray2<'py, f64> },
}

impl Distribution<'_> {
    fn read(&self) -> Result<random::Distribution> {
        Ok(match self {
            &Self::Count { mean, dispersion } => random::Distribution::Count { mean, dispersion },
            Self::Pmf { probabilities } => {
                random::Distribution::Pmf(probabilities.as_array().to_vec())
            }
            Self::JointPmf { joint } => {
                let joint = joint.as_array();
                require(joint.nrows().max(joint.ncols()) <= 1 << 16, "pairs")?;
                let possible = joint.indexed_iter().filter(|&(_, &p)| p != 0.0);
                let pairs = possible.map(|((a, b), &p)| (pack_pair([a as u16, b as u16]), p));
                random::Distribution::Pairs(pairs.collect())
            }
        })
    }
}

#[derive(FromPyObject)]
pub struct Group<'py> {
    neutral: Distribution<'py>,
    prevalence: f64,
    size: u32,
}

pub(super) fn read_groups(groups: &[Group]) -> Result<Vec<random::Group>> {
    let read =
        |group: &Group| random::Group::new(group.neutral.read()?, group.prevalence, group.size);
    groups.iter().map(read).collect()
}

/// Draws `size` independent answers to a neutral question.
#[pyfunction]
pub fn draw_answers<'py>(
    py: Python<'py>,
    distribution: Distribution,
    size: usize,
    key: [u8; 32],
) -> PyResult<IntArray<'py>> {
    require(size <= MAX_GROUP_SIZE as usize, "size")?;
    // NumPy allocates the array, so that a lack of memory is a MemoryError and not an abort.
    let array = numpy::get_array_module(py)?
        .call_method1("empty", (size, "int64"))?
        .cast_into::<PyArray1<i64>>()?;
    let (distribution, mut answers) = (distribution.read()?, array.readwrite());
    let mut stream = Stream::new(key, 0);
    for run in answers.as_slice_mut()?.chunks_mut(DRAWS_PER_POLL) {
        py.detach(|| distribution.draw(&mut stream, run))?;
        py.check_signals()?;
    }
    drop(answers);
    Ok(array)
}

/// A group's answers, and how many people gave each. An answer may be listed more than once.
#[derive(IntoPyObject)]
pub struct DrawnTable<'py> {
    /// In the double design there are two answers for each count of people.
    answers: FloatArray<'py>,
    people: FloatArray<'py>,
}

/// Draws one simple sample.
#[pyfunction]
pub fn draw_tables<'py>(
    py: Python<'py>,
    groups: Vec<Group>,
    key: [u8; 32],
) -> PyResult<Vec<DrawnTable<'py>>> {
    let groups = read_groups(&groups)?;
    require(!groups.is_empty(), "number of groups")?;
    let tables = py.detach(|| random::draw_tables(&groups, key));
    let convert = |(group, entries): (&random::Group, Vec<(f64, f64)>)| {
        let (mut answers, people): (Vec<f64>, Vec<f64>) = entries.into_iter().unzip();
        if group.is_paired() {
            answers =
                answers.iter().flat_map(|&pair| unpack_pair(pair as u32)).map(f64::from).collect();
        }
        DrawnTable { answers: answers.into_pyarray(py), people: people.into_pyarray(py) }
    };
    Ok(groups.iter().zip(tables).map(convert).collect())
}

/// See [`random::DrawnPeople`].
#[derive(IntoPyObject)]
pub struct DrawnPeople<'py> {
    answers: [FloatArray<'py>; 2],
    direct_answers: FloatArray<'py>,
    weights: FloatArray<'py>,
    clusters: IntArray<'py>,
}

/// Draws one sample in clusters or with weights.
#[pyfunction]
pub fn draw_people(
    py: Python<'_>,
    cluster_sets: Vec<ClusterSet>,
    key: [u8; 32],
) -> PyResult<Vec<DrawnPeople<'_>>> {
    let (sample, mut stream) = (ComplexSample::new(cluster_sets)?, Stream::new(key, 0));
    let groups = py.detach(|| with_simd!(simd => sample.draw_survey(simd, &mut stream)));
    let convert = |people: random::DrawnPeople| DrawnPeople {
        answers: [people.first_answers.into_pyarray(py), people.second_answers.into_pyarray(py)],
        direct_answers: people.direct_answers.into_pyarray(py),
        weights: people.weights.into_pyarray(py),
        clusters: people.clusters.into_pyarray(py),
    };
    Ok(groups.into_iter().map(convert).collect())
}

#[derive(FromPyObject)]
enum Sample<'py> {
    Simple { groups: Vec<Group<'py>>, caps: Vec<Option<f64>> },
    Complex { cluster_sets: Vec<ClusterSet> },
}

#[derive(FromPyObject)]
struct ChebyshevSeries {
    max_inverse_df: f64,
    coefficients: Vec<f64>,
}

impl FromPyObject<'_, '_> for CriticalValue {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let ChebyshevSeries { max_inverse_df, coefficients } = object.extract()?;
        Ok(Self::new(max_inverse_df, coefficients))
    }
}

#[derive(FromPyObject)]
pub struct Study<'py> {
    sample: Sample<'py>,
    questions: Vec<Question>,
    task: Task,
    critical_value: CriticalValue,
    chunks: Chunks,
}

impl Study<'_> {
    fn read(self) -> Result<simulation::Study> {
        let sample = match self.sample {
            Sample::Simple { groups, caps } => {
                simulation::Sample::Simple { groups: read_groups(&groups)?, caps }
            }
            Sample::Complex { cluster_sets } => {
                simulation::Sample::Complex(ComplexSample::new(cluster_sets)?.into())
            }
        };
        simulation::Study::new(sample, self.questions, self.task, self.critical_value, self.chunks)
    }
}

/// The tallies of a study's chunks together. The lists have a count for each estimate.
#[derive(IntoPyObject)]
pub struct StudyResult<'py> {
    rejected: u64,
    undefined: u64,
    rejected_by_pair: Vec<u64>,
    covered: Vec<u64>,
    no_interval: Vec<u64>,
    no_estimate: Vec<u64>,
    at_boundary: Vec<u64>,
    not_converged: Vec<u64>,
    /// These are indexed by chunk, estimate and power. Python adds up the chunks, so that the order
    /// of the additions does not depend on how a study was split among executors.
    error_sums: FloatArray<'py>,
    estimates: FloatArray<'py>,
}

impl<'py> StudyResult<'py> {
    fn new(py: Python<'py>, tallies: Vec<Tally>) -> Self {
        let width = tallies.first().map_or(0, |tally| tally.accuracy.len());
        let totals = |count: fn(&Accuracy) -> u64| {
            let total =
                |column: usize| tallies.iter().map(|tally| count(&tally.accuracy[column])).sum();
            (0..width).map(total).collect()
        };
        let error_sums = tallies.iter().flat_map(|tally| &tally.accuracy).flat_map(|accuracy| {
            let ErrorSums { errors, squares, fourth_powers } = accuracy.errors;
            [errors, squares, fourth_powers]
        });
        let estimates: Vec<&[f64]> = tallies.iter().map(|tally| &tally.estimates[..]).collect();
        Self {
            rejected: tallies.iter().map(|tally| tally.rejected).sum(),
            undefined: tallies.iter().map(|tally| tally.undefined).sum(),
            rejected_by_pair: (0..tallies.first().map_or(0, |tally| tally.rejected_by_pair.len()))
                .map(|pair| tallies.iter().map(|tally| tally.rejected_by_pair[pair]).sum())
                .collect(),
            covered: totals(|accuracy| accuracy.covered),
            no_interval: totals(|accuracy| accuracy.no_interval),
            no_estimate: totals(|accuracy| accuracy.no_estimate),
            at_boundary: totals(|accuracy| accuracy.at_boundary),
            not_converged: totals(|accuracy| accuracy.not_converged),
            error_sums: PyArray1::from_iter(py, error_sums),
            estimates: estimates.concat().into_pyarray(py),
        }
    }
}

/// Runs studies on this machine. Now and then `progress` is told how many replicates are done.
#[pyfunction]
pub fn simulate<'py>(
    py: Python<'py>,
    studies: Vec<Study>,
    workers: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<StudyResult<'py>>> {
    let studies = studies.into_iter().map(Study::read).collect::<Result<Vec<_>>>()?;
    let report = |done: u64| {
        Python::attach(|py| {
            py.check_signals()?;
            progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
        })
    };
    let results = py.detach(|| simulation::run_studies(&studies, workers, report))?;
    Ok(results.into_iter().map(|tallies| StudyResult::new(py, tallies)).collect())
}
