//! Sampling and the replication loops.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::{self, EmArgument, LayoutArgument, Pair};
use crate::error::{MAX_GROUP, Result, require};
use crate::layout::Layout;
use crate::sampling::{Distribution, Group, Stream};
use crate::simulation::{self, Algorithm, Critical, Estimates, Power, Study, Task, Test};

const MOST_PARTS: u64 = 1 << 16;

#[derive(FromPyObject)]
pub enum DistributionArgument<'py> {
    Listed(PyReadonlyArray1<'py, f64>),
    Count(f64, f64),
}

impl DistributionArgument<'_> {
    fn read(&self) -> Distribution {
        match self {
            &Self::Count(mean, dispersion) => Distribution::Count { mean, dispersion },
            Self::Listed(weights) => Distribution::Listed(weights.as_array().to_vec()),
        }
    }
}

/// Each group's neutral question, prevalence and size.
type Groups<'py> = Vec<(DistributionArgument<'py>, f64, u32)>;

fn groups(groups: &Groups) -> Result<Vec<Group>> {
    groups
        .iter()
        .map(|(neutral, prevalence, size)| Group::new(neutral.read(), *prevalence, *size))
        .collect()
}

#[pyfunction]
pub fn sample<'py>(
    py: Python<'py>,
    distribution: DistributionArgument,
    size: usize,
    key: [u8; 32],
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    require(size <= MAX_GROUP as usize, "size")?;
    // Through Python, so that a lack of memory is a MemoryError.
    let array = numpy::get_array_module(py)?
        .call_method1("empty", (size, "int64"))?
        .cast_into::<PyArray1<i64>>()?;
    let (distribution, mut guard) = (distribution.read(), array.readwrite());
    let mut stream = Stream::new(key, 0);
    for chunk in guard.as_slice_mut()?.chunks_mut(1 << 24) {
        py.detach(|| distribution.sample(&mut stream, chunk))?;
        py.check_signals()?;
    }
    drop(guard);
    Ok(array)
}

/// One survey, as each group's frequencies.
#[pyfunction]
pub fn draw<'py>(
    py: Python<'py>,
    groups: Groups,
    key: [u8; 32],
) -> PyResult<Vec<Bound<'py, PyArray1<i64>>>> {
    let groups = self::groups(&groups)?;
    require(!groups.is_empty(), "number of groups")?;
    let drawn = py.detach(|| simulation::draw_survey(&groups, key));
    Ok(drawn.into_iter().map(|frequencies| frequencies.into_pyarray(py)).collect())
}

/// The fields of `itemcount._simulation.study.Study`.
#[derive(FromPyObject)]
pub struct StudyArgument<'py> {
    layout: LayoutArgument,
    groups: Groups<'py>,
    negbin: Vec<bool>,
    task: TaskArgument,
    critical: (f64, Vec<f64>),
    key: [u8; 32],
    replicates: u64,
    part_size: u64,
    parts: (u64, u64),
}

#[derive(FromPyObject)]
enum TaskArgument {
    Power {
        method: String,
        pair: Pair,
        estimators: [String; 2],
        side: f64,
    },
    Estimates {
        method: String,
        moments: Vec<Pair>,
        likelihood: Vec<Pair>,
        rule: Option<EmArgument>,
        keep_rows: bool,
    },
}

impl TaskArgument {
    fn read(self, layout: &Layout, groups: &[Group], critical: Critical) -> Result<Task> {
        match self {
            Self::Power { method, pair, estimators, side } => {
                let test = match method.as_str() {
                    "homogeneity" => Test::Homogeneity,
                    "likelihood-ratio" => Test::LikelihoodRatio(layout.quantity(pair)?),
                    name => Test::Moments(
                        layout.contrast(layout.quantity(pair)?)?,
                        arguments::method(name, &estimators)?,
                    ),
                };
                Ok(Task::Power(Power { test, side, critical }))
            }
            Self::Estimates { method, moments, likelihood, rule, keep_rows } => {
                let prevalence: Vec<f64> = groups.iter().map(|group| group.prevalence).collect();
                let truth = |pair| {
                    layout.quantity(pair).map(|quantity| (quantity, quantity.at(&prevalence)))
                };
                let moments = moments.into_iter().map(|pair| {
                    let (quantity, truth) = truth(pair)?;
                    Ok((layout.contrast(quantity)?, truth))
                });
                let likelihood = likelihood.into_iter().map(truth);
                let rule = rule.map(|rule| arguments::em_rule(layout, rule)).transpose()?;
                Ok(Task::Estimates(Estimates {
                    moments: moments.collect::<Result<_>>()?,
                    method: arguments::method(&method, &Default::default())?,
                    critical,
                    likelihood: likelihood.collect::<Result<_>>()?,
                    algorithm: rule.map_or(Algorithm::Global, Algorithm::Em),
                    keep_rows,
                }))
            }
        }
    }
}

impl StudyArgument<'_> {
    fn read(self) -> Result<Study> {
        let Self { key, replicates, part_size, parts: (first, last), .. } = self;
        let (layout, groups) = (arguments::layout(self.layout)?, groups(&self.groups)?);
        require(groups.len() == layout.groups(), "number of groups")?;
        require(part_size > 0 && last <= replicates.div_ceil(part_size).min(MOST_PARTS), "parts")?;
        let families = arguments::families(&layout, &self.negbin)?;
        let task =
            self.task.read(&layout, &groups, Critical::new(self.critical.0, self.critical.1))?;
        Ok(Study { layout, groups, families, task, key, replicates, part_size, parts: first..last })
    }
}

type Reals<'py> = Bound<'py, PyArray1<f64>>;

/// For each study, its parts' sums and its rows, both flattened.
#[pyfunction]
pub fn simulate<'py>(
    py: Python<'py>,
    studies: Vec<StudyArgument>,
    workers: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<(Reals<'py>, Reals<'py>)>> {
    let studies = studies.into_iter().map(StudyArgument::read).collect::<Result<Vec<_>>>()?;
    let poll = |done: u64| {
        Python::attach(|py| {
            py.check_signals()?;
            progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
        })
    };
    let tallies = py.detach(|| simulation::run(&studies, workers, poll))?;
    let flatten = |parts: Vec<simulation::Tally>| {
        let (sums, rows): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|tally| (tally.sums, tally.rows)).unzip();
        (sums.concat().into_pyarray(py), rows.concat().into_pyarray(py))
    };
    Ok(tallies.into_iter().map(flatten).collect())
}
