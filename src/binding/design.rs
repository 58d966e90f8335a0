//! Sampling designs, and the means and contrasts of cells under them.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::arguments::{Floats, Indices, indices};
use super::interrupt::abandonable;
use super::simple::{Inference, Inferences, infer_pairs};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::variance::Term;
use crate::variance::below_cap::linearised_means;
use crate::variance::design::{self, Clusters, WeightedContrast};
use crate::variance::double::{Coefficients, combined_answers};
use crate::variance::homogeneity::{self, ChiSquared, HomogeneityTest};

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
pub struct SamplingDesign(pub Arc<design::SamplingDesign>);

#[pymethods]
impl SamplingDesign {
    #[new]
    fn new(weights: Floats, units: Units, blocks: Option<Blocks>) -> PyResult<Self> {
        let full_weights = weights.as_array().to_vec();
        let mut design = match units {
            Units::Clusters { cluster, stratum } => {
                let clusters =
                    Clusters { cluster: indices(&cluster)?, stratum: indices(&stratum)? };
                design::SamplingDesign::with_clusters(full_weights, clusters)?
            }
            Units::ReplicateWeights { weights, scales } => {
                let rows = weights.as_array().rows().into_iter().map(|row| row.to_vec()).collect();
                design::SamplingDesign::with_replicates(full_weights, rows, &scales)?
            }
        };
        if let Some(Blocks { block, group }) = blocks {
            let block = block.as_array().iter().map(|&code| usize::try_from(code).ok()).collect();
            design = design.within_blocks(block, indices(&group)?)?;
        }
        Ok(Self(Arc::new(design)))
    }

    /// R's degrees of freedom for the whole sample.
    fn df(&self, py: Python) -> usize {
        py.detach(|| self.0.df())
    }

    /// The cell of these rows, or `None` if the design gives no variance estimate for their mean.
    fn cell(&self, py: Python, rows: Indices) -> PyResult<Option<WeightedCell>> {
        let rows = indices(&rows)?;
        let are_in_range = rows.last().is_some_and(|&last| last < self.0.weights.len());
        require(are_in_range && rows.is_sorted_by(|a, b| a < b), "rows")?;
        let cell = py.detach(|| design::WeightedCell::new(self.0.clone(), rows));
        Ok(cell.map(|cell| WeightedCell(Arc::new(cell))))
    }
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct WeightedCell(Arc<design::WeightedCell>);

/// Checks that there is one answer for each of the cell's rows.
fn answers_of<'a>(cell: &design::WeightedCell, answers: &'a Floats) -> PyResult<&'a [f64]> {
    let answers = answers.as_slice()?;
    require(answers.len() == cell.shares().len(), "number of answers")?;
    Ok(answers)
}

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

    fn mean(&self, answers: Floats) -> PyResult<WeightedMean> {
        Ok(WeightedMean(design::WeightedMean::new(self.0.clone(), answers_of(&self.0, &answers)?)))
    }

    /// The mean of a combination of two answers, either of which may be NaN.
    fn combined_mean(
        &self,
        answers: [Floats; 2],
        coefficients: [f64; 2],
        inflation: f64,
    ) -> PyResult<WeightedMean> {
        let (cell, [a, b]) = (&self.0, coefficients);
        let answers = [answers_of(cell, &answers[0])?, answers_of(cell, &answers[1])?];
        let combined = combined_answers(cell.shares(), answers, Coefficients { a, b }, inflation);
        Ok(WeightedMean(design::WeightedMean::new(cell.clone(), &combined)))
    }
}

#[pyclass(frozen, module = "itemcount._core")]
pub struct WeightedMean(design::WeightedMean);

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

/// Unwraps some means, which must all belong to one design.
fn means_of_one_design(means: &[Py<WeightedMean>]) -> Result<Vec<&design::WeightedMean>> {
    let means: Vec<_> = means.iter().map(|mean| &mean.get().0).collect();
    let design = |index: usize| &means[index].cell.domain.design;
    require((1..means.len()).all(|index| Arc::ptr_eq(design(index), design(0))), "design")?;
    Ok(means)
}

#[derive(IntoPyObject)]
pub struct SampledContrast {
    estimate: Inference,
    /// The variance that the contrast would have if the answers were independent.
    working_variance: f64,
}

/// Estimates a contrast, and tests it against `null`. Unless `corrected` is set, the test is that
/// of R's `survey`.
#[pyfunction]
pub fn sampled_contrast(
    py: Python,
    means: Vec<Py<WeightedMean>>,
    terms: Vec<Term>,
    corrected: bool,
    null: f64,
) -> PyResult<SampledContrast> {
    let means = means_of_one_design(&means)?;
    Term::check(&terms, means.len())?;
    Ok(py.detach(|| {
        let contrast = WeightedContrast::new(&means, &terms);
        let estimate = inference(&contrast, corrected, null);
        SampledContrast { estimate, working_variance: contrast.working_variance() }
    }))
}

/// Tests the difference within every pair of `levels`. See [`infer_pairs`].
#[pyfunction]
pub fn sampled_pairs(
    py: Python<'_>,
    means: Vec<Py<WeightedMean>>,
    levels: Vec<Vec<Term>>,
    corrected: bool,
) -> PyResult<Inferences<'_>> {
    let means = means_of_one_design(&means)?;
    infer_pairs(py, &levels, |terms| {
        Term::check(&terms, means.len())?;
        Ok(inference(&WeightedContrast::new(&means, &terms), corrected, 0.0))
    })
}

fn inference(contrast: &WeightedContrast, corrected: bool, null: f64) -> Inference {
    Inference {
        variance: contrast.reported_variance(),
        ..Inference::new(contrast.estimate(portable(), corrected), null)
    }
}

#[pyfunction]
pub fn sampled_homogeneity(
    py: Python,
    means: Vec<Py<WeightedMean>>,
    test: HomogeneityTest,
) -> PyResult<ChiSquared> {
    test.check(means.len())?;
    abandonable(py, move |_| {
        Ok(homogeneity::sampled_homogeneity(portable(), &test, &means_of_one_design(&means)?))
    })
}

/// Transforms the means of a treatment and a control group, so that they differ by the prevalence
/// among those below the cap.
#[pyfunction]
pub fn sampled_below_cap(
    means: [Py<WeightedMean>; 2],
    answers: [Floats; 2],
    cap: f64,
) -> PyResult<[WeightedMean; 2]> {
    let means = means_of_one_design(&means)?;
    let answers =
        [answers_of(&means[0].cell, &answers[0])?, answers_of(&means[1].cell, &answers[1])?];
    Ok(linearised_means([means[0], means[1]], answers, cap).map(WeightedMean))
}
