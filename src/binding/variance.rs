//! Sampling designs, and the means of cells under them.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::analysis::Inference;
use super::arguments::{Indices, Reals, indices};
use super::waiting::abandonable;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::variance::homogeneity::{self, ChiSquared, HomogeneityTest};
use crate::variance::pairs::combined_answers;
use crate::variance::{self, Clusters, Term};

#[derive(FromPyObject)]
enum Units<'py> {
    Clusters { cluster: Indices<'py>, stratum: Indices<'py> },
    ReplicateWeights { weights: PyReadonlyArray2<'py, f64>, scales: Vec<f64> },
}

#[derive(FromPyObject)]
struct Blocks<'py> {
    block: Indices<'py>,
    group: Indices<'py>,
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct SamplingDesign(pub Arc<variance::SamplingDesign>);

#[pymethods]
impl SamplingDesign {
    #[new]
    fn new(weights: Reals, units: Units, blocks: Option<Blocks>) -> PyResult<Self> {
        let full = weights.as_array().to_vec();
        let mut sampling = match units {
            Units::Clusters { cluster, stratum } => variance::SamplingDesign::linearised(
                full,
                Clusters { cluster: indices(&cluster)?, stratum: indices(&stratum)? },
            ),
            Units::ReplicateWeights { weights, scales } => {
                let replicates =
                    weights.as_array().rows().into_iter().map(|row| row.to_vec()).collect();
                variance::SamplingDesign::replicated(full, replicates, &scales)
            }
        }?;
        if let Some(Blocks { block, group }) = blocks {
            sampling = sampling.within_blocks(indices(&block)?, indices(&group)?)?;
        }
        Ok(Self(Arc::new(sampling)))
    }

    /// R's degrees of freedom for all the rows.
    fn df(&self, py: Python) -> usize {
        py.detach(|| self.0.subset_df(&(0..self.0.weights.len()).collect::<Vec<_>>()))
    }

    /// `None` if the design can see no variation among these rows.
    fn cell(&self, py: Python, rows: Indices) -> PyResult<Option<WeightedCell>> {
        let rows = indices(&rows)?;
        let inside = rows.last().is_some_and(|&last| last < self.0.weights.len());
        require(inside && rows.is_sorted_by(|a, b| a < b), "rows")?;
        Ok(py
            .detach(|| variance::WeightedCell::new(self.0.clone(), rows))
            .map(Arc::new)
            .map(WeightedCell))
    }
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct WeightedCell(Arc<variance::WeightedCell>);

#[pymethods]
impl WeightedCell {
    #[getter]
    fn effective_size(&self) -> f64 {
        self.0.effective_size()
    }

    #[getter]
    fn empty_replicates(&self) -> usize {
        self.0.empty_replicates()
    }

    fn mean(&self, answers: Reals) -> PyResult<WeightedMean> {
        let answers = answers.as_slice()?;
        require(answers.len() == self.0.domain.rows.len(), "number of answers")?;
        Ok(WeightedMean(variance::WeightedMean::new(self.0.clone(), answers)))
    }

    /// The mean of a combination of two answers, either of which may be NaN.
    fn combined_mean(
        &self,
        answers: [Reals; 2],
        coefficients: [f64; 2],
        inflation: f64,
    ) -> PyResult<WeightedMean> {
        let (shares, answers) = (self.0.shares(), [answers[0].as_slice()?, answers[1].as_slice()?]);
        require(answers.iter().all(|each| each.len() == shares.len()), "number of answers")?;
        let combined = combined_answers(shares, answers, coefficients, inflation);
        Ok(WeightedMean(variance::WeightedMean::new(self.0.clone(), &combined)))
    }
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct WeightedMean(variance::WeightedMean);

#[pymethods]
impl WeightedMean {
    #[getter]
    fn value(&self) -> f64 {
        self.0.value
    }

    #[getter]
    fn variance(&self) -> f64 {
        self.0.variance
    }
}

fn of_one_design(means: &[Py<WeightedMean>]) -> Result<Vec<&variance::WeightedMean>> {
    let means: Vec<_> = means.iter().map(|mean| &mean.get().0).collect();
    let same = |pair: &[&variance::WeightedMean]| {
        Arc::ptr_eq(&pair[0].cell.domain.sampling, &pair[1].cell.domain.sampling)
    };
    require(means.windows(2).all(same), "design")?;
    Ok(means)
}

#[derive(IntoPyObject)]
pub struct SampledContrast {
    estimate: Inference,
    /// The variance if the answers were independent.
    working_variance: f64,
}

#[pyfunction]
pub fn sampled_contrast(
    py: Python,
    means: Vec<Py<WeightedMean>>,
    terms: Vec<Term>,
    corrected: bool,
    null: f64,
) -> PyResult<SampledContrast> {
    let means = of_one_design(&means)?;
    Term::check(&terms, means.len())?;
    Ok(py.detach(|| {
        let combined = variance::Combined::new(&means, &terms);
        let mut estimate = Inference::new(combined.estimate(baseline(), corrected), null);
        estimate.variance = combined.reported_variance();
        SampledContrast { estimate, working_variance: combined.working_variance() }
    }))
}

#[pyfunction]
pub fn sampled_homogeneity(
    py: Python,
    means: Vec<Py<WeightedMean>>,
    test: HomogeneityTest,
) -> PyResult<ChiSquared> {
    test.check(of_one_design(&means)?.len())?;
    abandonable(py, move |_| {
        let means = of_one_design(&means)?;
        Ok(homogeneity::sampled(baseline(), &test, &means))
    })
}

/// A treatment and a control group's means that differ by the prevalence among those below the cap.
#[pyfunction]
pub fn sampled_below_cap(
    means: [Py<WeightedMean>; 2],
    answers: [Reals; 2],
    cap: f64,
) -> PyResult<[WeightedMean; 2]> {
    let (means, answers) =
        (of_one_design(&means)?, [answers[0].as_slice()?, answers[1].as_slice()?]);
    let aligned =
        means.iter().zip(answers).all(|(mean, own)| mean.cell.shares().len() == own.len());
    require(aligned, "number of answers")?;
    Ok(variance::capped::sampled_below_cap([means[0], means[1]], answers, cap).map(WeightedMean))
}
