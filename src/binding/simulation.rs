//! Sampling and the replication loops.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::arguments::{FloatArray, Neutral};
use crate::error::{Result, require};
use crate::lanes::with_simd;
use crate::likelihood::Question;
use crate::limits::MAX_GROUP_SIZE;
use crate::sampling::{self, ClusterSet, Field, Stream, unpacked};
use crate::simulation::{self, Accuracy, Chunks, Tally, Task};

#[derive(FromPyObject)]
pub struct Group<'py> {
    neutral: Neutral<'py>,
    prevalence: f64,
    size: u32,
}

fn groups(groups: &[Group]) -> Result<Vec<sampling::Group>> {
    let read =
        |group: &Group| sampling::Group::new(group.neutral.read()?, group.prevalence, group.size);
    groups.iter().map(read).collect()
}

#[pyfunction]
pub fn draw_answers<'py>(
    py: Python<'py>,
    distribution: Neutral,
    size: usize,
    key: [u8; 32],
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    require(size <= MAX_GROUP_SIZE as usize, "size")?;
    // Through Python, so that a lack of memory is a MemoryError.
    let array = numpy::get_array_module(py)?
        .call_method1("empty", (size, "int64"))?
        .cast_into::<PyArray1<i64>>()?;
    let (distribution, mut guard) = (distribution.read()?, array.readwrite());
    let mut stream = Stream::new(key, 0);
    for chunk in guard.as_slice_mut()?.chunks_mut(1 << 24) {
        py.detach(|| distribution.sample(&mut stream, chunk))?;
        py.check_signals()?;
    }
    drop(guard);
    Ok(array)
}

/// A group's answers, and how many gave each. An answer may be listed twice.
#[derive(IntoPyObject)]
pub struct DrawnTable<'py> {
    /// In the double design, two for each count.
    answers: FloatArray<'py>,
    people: FloatArray<'py>,
}

/// One survey.
#[pyfunction]
pub fn draw_tables<'py>(
    py: Python<'py>,
    groups: Vec<Group>,
    key: [u8; 32],
) -> PyResult<Vec<DrawnTable<'py>>> {
    let groups = self::groups(&groups)?;
    require(!groups.is_empty(), "number of groups")?;
    let drawn = py.detach(|| simulation::draw_survey(&groups, key));
    let convert = |(group, cells): (&sampling::Group, Vec<(f64, f64)>)| {
        let (mut answers, people): (Vec<f64>, Vec<f64>) = cells.into_iter().unzip();
        if group.is_paired() {
            answers =
                answers.iter().flat_map(|&pair| unpacked(pair as u32)).map(f64::from).collect();
        }
        DrawnTable { answers: answers.into_pyarray(py), people: people.into_pyarray(py) }
    };
    Ok(groups.iter().zip(drawn).map(convert).collect())
}

/// A group's people. Whoever did not answer has a weight of zero.
#[derive(IntoPyObject)]
pub struct DrawnPeople<'py> {
    /// The second question's are zero, but in the double design.
    answers: [FloatArray<'py>; 2],
    weights: FloatArray<'py>,
    clusters: Bound<'py, PyArray1<i64>>,
}

/// One survey in clusters or with weights.
#[pyfunction]
pub fn draw_people(
    py: Python<'_>,
    cluster_sets: Vec<ClusterSet>,
    key: [u8; 32],
) -> PyResult<Vec<DrawnPeople<'_>>> {
    let field = Field::new(cluster_sets)?;
    let people = py.detach(|| with_simd!(simd => field.draw(simd, &mut Stream::new(key, 0))));
    let convert = |own: sampling::People| DrawnPeople {
        answers: own.answers.map(|answers| answers.into_pyarray(py)),
        weights: own.weights.into_pyarray(py),
        clusters: own.clusters.into_pyarray(py),
    };
    Ok(people.into_iter().map(convert).collect())
}

#[derive(FromPyObject)]
enum Sample<'py> {
    Simple { groups: Vec<Group<'py>>, caps: Vec<Option<f64>> },
    Complex { cluster_sets: Vec<ClusterSet> },
}

impl Sample<'_> {
    fn read(self) -> Result<simulation::Sample> {
        Ok(match self {
            Self::Simple { groups: own, caps } if caps.is_empty() => {
                simulation::Sample::Simple(groups(&own)?)
            }
            Self::Simple { groups: own, caps } => simulation::Sample::Capped(groups(&own)?, caps),
            Self::Complex { cluster_sets } => {
                simulation::Sample::Fielded(Field::new(cluster_sets)?.into())
            }
        })
    }
}

#[derive(FromPyObject)]
struct CriticalValue {
    max_inverse_df: f64,
    coefficients: Vec<f64>,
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
        let critical = simulation::CriticalValue::new(
            self.critical_value.max_inverse_df,
            self.critical_value.coefficients,
        );
        simulation::Study::new(
            self.sample.read()?,
            self.questions,
            self.task,
            critical,
            self.chunks,
        )
    }
}

/// A study's tallies together. The lists have a count for each estimate.
#[derive(IntoPyObject)]
pub struct StudyResult<'py> {
    rejected: u64,
    undefined: u64,
    covered: Vec<u64>,
    no_interval: Vec<u64>,
    no_estimate: Vec<u64>,
    at_boundary: Vec<u64>,
    not_converged: Vec<u64>,
    /// By part, estimate and power. The caller adds the parts, so that the order is always the same.
    error_sums: FloatArray<'py>,
    estimates: FloatArray<'py>,
}

impl<'py> StudyResult<'py> {
    fn new(py: Python<'py>, parts: Vec<Tally>) -> Self {
        let width = parts.first().map_or(0, |part| part.accuracy.len());
        let counts = |count: fn(&Accuracy) -> u64| {
            let total = |index: usize| parts.iter().map(|part| count(&part.accuracy[index])).sum();
            (0..width).map(total).collect()
        };
        let errors = parts.iter().flat_map(|part| &part.accuracy).flat_map(|sums| sums.errors);
        let rows: Vec<&[f64]> = parts.iter().map(|part| &part.rows[..]).collect();
        Self {
            rejected: parts.iter().map(|part| part.rejected).sum(),
            undefined: parts.iter().map(|part| part.undefined).sum(),
            covered: counts(|sums| sums.covered),
            no_interval: counts(|sums| sums.undefined),
            no_estimate: counts(|sums| sums.no_estimate),
            at_boundary: counts(|sums| sums.at_boundary),
            not_converged: counts(|sums| sums.not_converged),
            error_sums: PyArray1::from_iter(py, errors),
            estimates: rows.concat().into_pyarray(py),
        }
    }
}

#[pyfunction]
pub fn simulate<'py>(
    py: Python<'py>,
    studies: Vec<Study>,
    workers: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<StudyResult<'py>>> {
    let studies = studies.into_iter().map(Study::read).collect::<Result<Vec<_>>>()?;
    let poll = |done: u64| {
        Python::attach(|py| {
            py.check_signals()?;
            progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
        })
    };
    let tallies = py.detach(|| simulation::run(&studies, workers, poll))?;
    Ok(tallies.into_iter().map(|parts| StudyResult::new(py, parts)).collect())
}
