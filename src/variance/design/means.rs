//! Weighted means of cells, and their contrasts, under a sampling design.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::degrees_of_freedom::{Component, TraceCalculator};
use super::domain::{Domain, DomainUnion};
use super::sampling_design::SamplingDesign;
use super::strata::{SparseVector, cosines};
use super::working_model::{FittedParameter, WorkingModel};
use crate::lanes::*;
use crate::matrix::{dot, sum, times};
use crate::table::Moments;
use crate::variance::contrast::Term;
use crate::variance::estimate::Estimate;
use crate::variance::skewness::{CellMoments, Cumulants};

/// A cell counts as empty in a replicate if it keeps less than this share of its weight.
const EMPTY: f64 = 1e-9;

/// The respondents' shares of a cell's weight. A row is one respondent in an observed survey, and
/// all of a cluster's respondents in a simulated one.
pub struct WeightShares {
    /// For each row, the sum of its respondents' shares, and the sum of their squares.
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
    /// The sum of the cubed shares over all the rows.
    pub total_cubes: f64,
    pub respondents: f64,
}

/// The respondents of a cell. Everything here depends on their weights, and not on their answers.
pub struct WeightedCell {
    pub domain: Arc<Domain>,
    /// Each row's share of the cell's weight.
    shares: Vec<f64>,
    total_cubes: f64,
    respondents: f64,
    /// The working model of the cell's mean, for answers with a variance of one.
    model: WorkingModel,
    inflation: f64,
    /// The cell's weight in each replicate, relative to its full weight. It is empty for clusters.
    replicate_weights: Vec<f64>,
}

impl WeightedCell {
    /// The cell of these `rows`. Returns `None` if the design gives no variance estimate for their
    /// mean, as when they lie in a single cluster.
    pub fn new(design: Arc<SamplingDesign>, rows: Vec<usize>) -> Option<Self> {
        let total_weight: f64 = rows.iter().map(|&row| design.weights[row]).sum();
        let sums: Vec<f64> = rows.iter().map(|&row| design.weights[row] / total_weight).collect();
        let squares = times(&sums, &sums);
        let (total_cubes, respondents) = (dot(&squares, &sums), rows.len() as f64);
        let shares = WeightShares { sums, squares, total_cubes, respondents };
        Self::from_shares(Arc::new(Domain::new(design, rows)), shares)
    }

    /// Like [`Self::new`], for shares that are already known.
    pub fn from_shares(domain: Arc<Domain>, shares: WeightShares) -> Option<Self> {
        let WeightShares { sums: shares, squares, total_cubes, respondents } = shares;
        let mean = FittedParameter {
            slopes: shares.clone(),
            covariances: squares.clone(),
            variance: sum(&squares),
        };
        let model = WorkingModel::new(&domain, &squares, [mean].into_iter(), 0.0);
        let replicate_weights = match domain.design.clusters() {
            Some(_) => Vec::new(),
            None => domain.totals(&shares).iter().map(|change| 1.0 + change).collect(),
        };
        let inflation = model.inflation()?;
        Some(Self { domain, shares, total_cubes, respondents, model, inflation, replicate_weights })
    }

    /// Kish's effective size: how many respondents of equal weight would give as precise a mean.
    pub fn effective_size(&self) -> f64 {
        1.0 / self.model.variance
    }

    /// Each row's share of the cell's weight.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// How many replicates give the cell no weight.
    pub fn empty_replicates(&self) -> usize {
        self.replicate_weights.iter().filter(|&&weight| weight < EMPTY).count()
    }

    /// The factor by which the corrected test multiplies the cell's scores. It removes the downward
    /// bias in the variance that comes from estimating the cell's mean.
    pub(super) fn score_factor(&self) -> f64 {
        self.inflation.sqrt()
    }

    /// n/(n − 1), which turns a second central moment into a sample variance.
    pub(super) fn bessel_factor(&self) -> f64 {
        self.respondents / (self.respondents - 1.0)
    }

    /// The cell's mean as a component of an estimate. `scale` is the variance of one answer, times
    /// the square of the cell's coefficient.
    pub(super) fn component(&self, scale: f64) -> Component<'_> {
        Component { model: &self.model, scale }
    }

    /// The cell's inputs to the skewness of a contrast, if its answers have these moments.
    #[inline(always)]
    pub(super) fn with_moments<S: Simd>(
        &self,
        mean: Lanes<S>,
        CentralMoments { second, third }: CentralMoments<Lanes<S>>,
    ) -> CellMoments<S> {
        let (size, inverse_size) = (self.respondents, 1.0 / self.respondents);
        CellMoments {
            moments: Moments { size, inverse_size, mean, variance: second, third_moment: third },
            squared_shares: self.model.variance,
            cubed_shares: self.total_cubes,
        }
    }

    /// The rows that have any weight.
    fn weighted_rows(&self) -> impl Iterator<Item = usize> {
        let rows = self.domain.rows.iter().zip(&self.shares);
        rows.filter(|&(_, &share)| share > 0.0).map(|(&row, _)| row)
    }
}

/// The central moments of a cell's answers. They are not weighted, because uneven weights would
/// make them noisy.
#[derive(Clone, Copy, Default)]
pub struct CentralMoments<T> {
    pub second: T,
    pub third: T,
}

/// The weighted mean of a cell's answers.
pub struct WeightedMean {
    pub cell: Arc<WeightedCell>,
    pub value: f64,
    /// The weighted variance of the answers, times n/(n − 1).
    pub variance: f64,
    moments: CentralMoments<f64>,
    /// The units' totals of the mean's scores.
    totals: Vec<f64>,
}

impl WeightedMean {
    /// Takes one answer for each of the cell's rows.
    pub fn new(cell: Arc<WeightedCell>, answers: &[f64]) -> Self {
        // The sums are taken about one of the answers, so that equal answers give exactly zero.
        let (origin, size) = (answers[0], answers.len() as f64);
        let mut residuals: Vec<f64> = answers.iter().map(|answer| answer - origin).collect();
        let shift = dot(&cell.shares, &residuals);
        residuals.iter_mut().for_each(|residual| *residual -= shift);
        let scores = times(&cell.shares, &residuals);
        let variance = dot(&scores, &residuals) * size / (size - 1.0);

        let entries = answers.iter().map(|&answer| (answer, 1.0));
        let moments = Moments::from_entries(portable(), size, origin, entries);
        let moments =
            CentralMoments { second: moments.variance[0], third: moments.third_moment[0] };
        Self { variance, ..Self::from_scores(cell, origin + shift, &scores, moments) }
    }

    /// Takes each row's score, which is its sum of share × residual. The `variance` of the result
    /// is the unweighted one.
    pub fn from_scores(
        cell: Arc<WeightedCell>,
        value: f64,
        scores: &[f64],
        moments: CentralMoments<f64>,
    ) -> Self {
        let variance = moments.second * cell.bessel_factor();
        Self { value, variance, moments, totals: cell.domain.totals(scores), cell }
    }

    /// The variance of one answer in the working model.
    fn answer_variance(&self) -> f64 {
        self.moments.second * self.cell.bessel_factor()
    }

    #[inline(always)]
    pub(in crate::variance) fn cell_moments<S: Simd>(&self, simd: S) -> CellMoments<S> {
        let CentralMoments { second, third } = self.moments;
        let moments = CentralMoments { second: splat(simd, second), third: splat(simd, third) };
        self.cell.with_moments(splat(simd, self.value), moments)
    }
}

/// A contrast of weighted means that share one design.
pub struct WeightedContrast<'a> {
    means: &'a [&'a WeightedMean],
    terms: Cow<'a, [Term]>,
    /// The union of the terms' domains.
    union: DomainUnion,
    traces: TraceCalculator,
}

impl<'a> WeightedContrast<'a> {
    pub fn new(means: &'a [&'a WeightedMean], terms: &'a [Term]) -> Self {
        let domains: Vec<_> = terms.iter().map(|term| &*means[term.cell].cell.domain).collect();
        let (union, traces) = (DomainUnion::new(&domains), TraceCalculator::default());
        Self { means, terms: terms.into(), union, traces }
    }

    /// Changes the coefficients of the contrast. The results that depend only on its cells are
    /// kept.
    pub fn set_coefficients(&mut self, coefficients: impl Iterator<Item = f64>) {
        for (term, coefficient) in self.terms.to_mut().iter_mut().zip(coefficients) {
            term.coefficient = coefficient;
        }
    }

    /// The estimate for the corrected test, or else for the test of R's `survey`.
    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, corrected: bool) -> Estimate<S> {
        if corrected { self.corrected_estimate(simd) } else { self.uncorrected_estimate(simd) }
    }

    #[simd]
    fn uncorrected_estimate<S: Simd>(&self, simd: S) -> Estimate<S> {
        let inverse_df = uncorrected_inverse_df(self.terms().map(|(mean, _)| &*mean.cell));
        let variance = splat(simd, self.reported_variance());
        Estimate::symmetric(splat(simd, self.value()), variance, splat(simd, inverse_df))
    }

    #[simd]
    pub fn corrected_estimate<S: Simd>(&self, simd: S) -> Estimate<S> {
        let components: Vec<_> = self
            .terms()
            .map(|(mean, a)| mean.cell.component(a * a * mean.answer_variance()))
            .collect();
        let cells = |cell: usize| self.means[cell].cell_moments(simd);
        Estimate {
            value: splat(simd, self.value()),
            variance: splat(simd, self.corrected_variance()),
            inverse_df: self.traces.inverse_df(simd, &self.union, &components),
            skewness: Cumulants::of_contrast(simd, &self.terms, cells).skewness(),
        }
    }

    fn value(&self) -> f64 {
        self.terms().map(|(mean, a)| a * mean.value).sum()
    }

    /// The square of the standard error to report. It is the variance that R's `survey` gives. If
    /// any row is in a block, it is the corrected variance instead.
    pub fn reported_variance(&self) -> f64 {
        if self.terms().any(|(mean, _)| mean.cell.domain.is_in_blocks()) {
            self.corrected_variance()
        } else {
            self.uncorrected_variance()
        }
    }

    /// The variance that the contrast would have if the answers were independent.
    pub fn working_variance(&self) -> f64 {
        self.terms()
            .map(|(mean, a)| a * a * mean.answer_variance() * mean.cell.model.variance)
            .sum()
    }

    /// The corrected covariance matrix of some contrasts, of which there must be at least one.
    pub fn covariance(contrasts: &[Self]) -> DMatrix<f64> {
        let totals: Vec<_> = contrasts.iter().map(Self::corrected_totals).collect();
        contrasts[0].design().strata.covariance(&totals)
    }

    /// For each pair of contrasts, a measure from 0 to 1 of how far their variances come from the
    /// same units.
    pub fn overlaps(contrasts: &[Self]) -> DMatrix<f64> {
        cosines(&contrasts.iter().map(Self::unit_variances).collect::<Vec<_>>())
    }

    fn design(&self) -> &SamplingDesign {
        &self.means[self.terms[0].cell].cell.domain.design
    }

    /// Each term's mean and coefficient.
    fn terms(&self) -> impl Iterator<Item = (&'a WeightedMean, f64)> + Clone {
        self.terms.iter().map(|term| (self.means[term.cell], term.coefficient))
    }

    /// Adds up over the terms. Given a term's mean and coefficient, `values` gives a value for each
    /// unit of the term's domain.
    fn sum_by_unit<V: Iterator<Item = f64>>(
        &self,
        values: impl Fn(&'a WeightedMean, f64) -> V,
    ) -> SparseVector<'_> {
        let mut sums = vec![0.0; self.union.units.len()];
        for (index, (mean, coefficient)) in self.terms().enumerate() {
            self.union.add(&mut sums, index, 1.0, values(mean, coefficient));
        }
        SparseVector { units: &self.union.units.units, values: sums }
    }

    /// The units' totals of the scores, each multiplied by its cell's score factor.
    fn corrected_totals(&self) -> SparseVector<'_> {
        self.sum_by_unit(|mean, coefficient| {
            let factor = coefficient * mean.cell.score_factor();
            mean.totals.iter().map(move |total| factor * total)
        })
    }

    /// How the working variance is spread over the units.
    fn unit_variances(&self) -> SparseVector<'_> {
        self.sum_by_unit(|mean, coefficient| {
            let factor = coefficient * coefficient * mean.answer_variance();
            mean.cell.model.unit_variances().into_iter().map(move |variance| factor * variance)
        })
    }

    fn corrected_variance(&self) -> f64 {
        let totals = self.corrected_totals().values;
        self.union.units.bilinear_form(&totals, &totals)
    }

    /// The variance that R's `survey` gives. A replicate estimates each mean anew, so its
    /// linearised deviation is divided by the cell's weight in that replicate. A replicate in which
    /// any cell is empty adds nothing.
    fn uncorrected_variance(&self) -> f64 {
        let deviations = self.sum_by_unit(|mean, coefficient| {
            let weights = mean.cell.replicate_weights.iter().chain(std::iter::repeat(&1.0));
            mean.totals.iter().zip(weights).map(move |(total, &weight)| {
                if weight < EMPTY { f64::NAN } else { coefficient * total / weight }
            })
        });
        let mut totals = deviations.values;
        totals.iter_mut().filter(|total| total.is_nan()).for_each(|total| *total = 0.0);
        self.union.units.bilinear_form(&totals, &totals)
    }
}

/// One over R's degrees of freedom for the rows of these cells.
pub(super) fn uncorrected_inverse_df<'a>(
    mut cells: impl Iterator<Item = &'a WeightedCell> + Clone,
) -> f64 {
    let rows: Vec<usize> = cells.clone().flat_map(WeightedCell::weighted_rows).collect();
    cells.next().map_or(0.0, |cell| 1.0 / cell.domain.design.subset_df(&rows) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, independent_means};
    use crate::variance::design::Clusters;

    const MEAN: [Term; 1] = [Term { cell: 0, coefficient: 1.0, question: 0 }];

    fn mean_of_all(design: SamplingDesign, answers: &[f64]) -> WeightedMean {
        let cell = WeightedCell::new(Arc::new(design), (0..answers.len()).collect()).unwrap();
        WeightedMean::new(Arc::new(cell), answers)
    }

    fn in_clusters(weights: &[f64], cluster: &[usize], stratum: &[usize]) -> SamplingDesign {
        let clusters = Clusters { cluster: cluster.to_vec(), stratum: stratum.to_vec() };
        SamplingDesign::with_clusters(weights.to_vec(), clusters).unwrap()
    }

    #[test]
    fn the_reported_variance_is_that_of_the_clusters_totals_within_strata() {
        // The mean is 2, and the clusters' totals of the scores are (−2, 0) and (−1, 3) over 8.
        // A stratum of two clusters adds the square of their difference.
        let design = in_clusters(&[1.0, 3.0, 1.0, 1.0, 2.0], &[0, 1, 2, 3, 3], &[0, 0, 1, 1]);
        let mean = mean_of_all(design, &[0.0, 2.0, 1.0, 3.0, 3.0]);
        let means = [&mean];
        let estimate = WeightedContrast::new(&means, &MEAN).uncorrected_estimate(portable());
        assert_close(estimate.value[0], 2.0);
        assert_close(estimate.variance[0], (4.0 + 16.0) / 64.0);
        assert_close(1.0 / estimate.inverse_df[0], 4.0 - 2.0);
        assert_close(mean.cell.effective_size(), 64.0 / 16.0);
    }

    #[test]
    fn equal_clusters_give_the_t_test_of_their_means() {
        // The clusters' means are 1, 2 and 6, whose sample variance is 7.
        let design = in_clusters(&[1.0; 6], &[0, 0, 1, 1, 2, 2], &[0; 3]);
        let mean = mean_of_all(design, &[0.0, 2.0, 2.0, 2.0, 5.0, 7.0]);
        let estimate = WeightedContrast::new(&[&mean], &MEAN).corrected_estimate(portable());
        assert_close(estimate.variance[0], 7.0 / 3.0);
        assert_close(1.0 / estimate.inverse_df[0], 2.0);
    }

    #[test]
    fn without_weights_or_clusters_the_corrected_test_is_welchs() {
        // The variances of the means are 4/3 on 2 df, and 1/6 on 3 df.
        let means = independent_means(&[&[0, 2, 4], &[0, 1, 1, 2]]);
        let means = Vec::from_iter(&means);
        let estimate =
            WeightedContrast::new(&means, &Term::DIFFERENCE).corrected_estimate(portable());
        assert_close(estimate.variance[0], 1.5);
        assert_close(1.0 / estimate.inverse_df[0], 243.0 / 97.0);
    }

    #[test]
    fn the_jackknife_of_a_mean_gives_its_usual_variance() {
        let leave_out = |left| (0..3).map(|row| if row == left { 0.0 } else { 1.5 }).collect();
        let replicates = (0..3).map(leave_out).collect();
        let design = SamplingDesign::with_replicates(vec![1.0; 3], replicates, &[2.0 / 3.0; 3]);
        let mean = mean_of_all(design.unwrap(), &[0.0, 2.0, 4.0]);
        for corrected in [false, true] {
            let estimate = WeightedContrast::new(&[&mean], &MEAN).estimate(portable(), corrected);
            assert_close(estimate.variance[0], 4.0 / 3.0);
            assert_close(1.0 / estimate.inverse_df[0], 2.0);
        }
    }

    #[test]
    fn a_cell_within_one_cluster_has_no_variance() {
        let design = in_clusters(&[1.0; 4], &[0, 0, 1, 2], &[0; 3]);
        assert!(WeightedCell::new(Arc::new(design), vec![0, 1]).is_none());
    }
}
