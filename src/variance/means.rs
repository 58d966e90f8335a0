//! Weighted means of cells, and their contrasts, under a sampling design.

use std::borrow::Cow;
use std::sync::Arc;

use super::freedom::{Freedom, Part};
use super::joined::Joined;
use super::skewness::{Cumulants, Shape};
use super::units::Sparse;
use super::working::{Fitted, Working};
use super::{Domain, Estimate, SamplingDesign, Term};
use crate::lanes::*;
use crate::matrix::{dot, sum, times};
use crate::table::Moments;

/// A replicate that leaves a cell less than this share of its weight leaves it none.
const EMPTY: f64 = 1e-9;

/// The respondents' shares of a cell's weight. A row is one of them, or all of a cluster's.
pub struct Shares {
    /// For each row, the sums of the shares and of their squares.
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
    /// Over all rows.
    pub cubes: f64,
    pub people: f64,
}

/// The respondents of a cell, whatever they answered.
pub struct WeightedCell {
    pub domain: Arc<Domain>,
    /// As in [`Shares`].
    shares: Vec<f64>,
    cubes: f64,
    people: f64,
    /// For answers of variance one.
    working: Working,
    inflation: f64,
    /// The share of its weight that the cell has in each replicate.
    kept: Vec<f64>,
}

impl WeightedCell {
    /// `None` if the design can see no variation in it, as when it lies in a single cluster.
    pub fn new(sampling: Arc<SamplingDesign>, rows: Vec<usize>) -> Option<Self> {
        let total: f64 = rows.iter().map(|&row| sampling.weights[row]).sum();
        let shares: Vec<f64> = rows.iter().map(|&row| sampling.weights[row] / total).collect();
        let (squares, people) = (times(&shares, &shares), rows.len() as f64);
        let shares = Shares { cubes: dot(&squares, &shares), sums: shares, squares, people };
        Self::of_shares(Arc::new(Domain::new(sampling, rows)), shares)
    }

    pub fn of_shares(domain: Arc<Domain>, shares: Shares) -> Option<Self> {
        let Shares { sums: shares, squares, cubes, people } = shares;
        let variance = sum(&squares);
        let mean = Fitted { pull: shares.clone(), covariance: squares.clone(), variance };
        let working = Working::new(&domain, &squares, [mean].into_iter(), 0.0);
        let kept = match domain.sampling.clusters() {
            Some(_) => Vec::new(),
            None => domain.totals(&shares).iter().map(|change| 1.0 + change).collect(),
        };
        let inflation = working.inflation()?;
        Some(Self { domain, shares, cubes, people, working, inflation, kept })
    }

    /// What its totals are multiplied by, for what fitting its mean took from them.
    pub(super) fn enlargement(&self) -> f64 {
        self.inflation.sqrt()
    }

    /// From a second central moment to a sample variance.
    pub(super) fn unbiasing(&self) -> f64 {
        self.people / (self.people - 1.0)
    }

    pub(super) fn part(&self, scale: f64) -> Part<'_> {
        Part { domain: &self.domain, working: &self.working, scale }
    }

    /// From its answers' mean, and their second and third central moments.
    #[inline(always)]
    pub(super) fn shape<S: Simd>(&self, [mean, variance, third]: [Lanes<S>; 3]) -> Shape<S> {
        let moments = Moments {
            size: self.people,
            inverse_size: 1.0 / self.people,
            mean,
            variance,
            third_moment: third,
        };
        Shape { moments, squares: self.working.variance, cubes: self.cubes }
    }

    /// The rows that have any weight.
    fn weighted_rows(&self) -> impl Iterator<Item = usize> {
        self.domain.rows.iter().zip(&self.shares).filter(|pair| *pair.1 > 0.0).map(|pair| *pair.0)
    }

    /// Kish's: how many respondents of equal weight would give as precise a mean.
    pub fn effective_size(&self) -> f64 {
        1.0 / self.working.variance
    }

    /// Each row's share of its weight.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// How many replicates give it no weight.
    pub fn empty_replicates(&self) -> usize {
        self.kept.iter().filter(|&&kept| kept < EMPTY).count()
    }
}

pub struct WeightedMean {
    pub cell: Arc<WeightedCell>,
    pub value: f64,
    /// The weighted variance of the answers, scaled as a sample variance is.
    pub variance: f64,
    /// The unweighted second and third central moments. Uneven weights would make them unsteady.
    second: f64,
    third: f64,
    totals: Vec<f64>,
}

impl WeightedMean {
    /// From one answer for each of the cell's rows.
    pub fn new(cell: Arc<WeightedCell>, answers: &[f64]) -> Self {
        // About one of the answers, so that answers without variation give exactly zero.
        let (origin, size) = (answers[0], answers.len() as f64);
        let mut residuals: Vec<f64> = answers.iter().map(|answer| answer - origin).collect();
        let shift = dot(&cell.shares, &residuals);
        residuals.iter_mut().for_each(|residual| *residual -= shift);
        let each_once = answers.iter().map(|&answer| (answer, 1.0));
        let moments = Moments::from_entries(baseline(), size, origin, each_once);
        let (second, third) = (moments.variance[0], moments.third_moment[0]);
        let scores = times(&cell.shares, &residuals);
        let variance = dot(&scores, &residuals) * size / (size - 1.0);
        Self { variance, ..Self::of_scores(cell, origin + shift, &scores, [second, third]) }
    }

    /// From each row's sum of share × residual. Its `variance` is the unweighted one.
    pub fn of_scores(
        cell: Arc<WeightedCell>,
        value: f64,
        scores: &[f64],
        [second, third]: [f64; 2],
    ) -> Self {
        let variance = second * cell.unbiasing();
        Self { value, variance, second, third, totals: cell.domain.totals(scores), cell }
    }

    /// The variance of one answer in the working model.
    fn answer_variance(&self) -> f64 {
        self.second * self.cell.unbiasing()
    }

    #[inline(always)]
    pub(super) fn shape<S: Simd>(&self, simd: S) -> Shape<S> {
        self.cell.shape([
            splat(simd, self.value),
            splat(simd, self.second),
            splat(simd, self.third),
        ])
    }
}

/// A contrast of means that share a design, on the units that any of them reaches.
pub struct Combined<'a> {
    means: &'a [&'a WeightedMean],
    terms: Cow<'a, [Term]>,
    joined: Cow<'a, Joined>,
    freedom: Freedom,
}

impl<'a> Combined<'a> {
    pub fn new(means: &'a [&'a WeightedMean], terms: &'a [Term]) -> Self {
        let joined = Joined::of(terms.iter().map(|term| &*means[term.cell].cell.domain));
        Self { means, terms: terms.into(), joined: Cow::Owned(joined), freedom: Freedom::default() }
    }

    /// For terms whose cells' domains are already joined.
    pub fn on(joined: &'a Joined, means: &'a [&'a WeightedMean], terms: &'a [Term]) -> Self {
        Self {
            means,
            terms: terms.into(),
            joined: Cow::Borrowed(joined),
            freedom: Freedom::default(),
        }
    }

    /// Another contrast of the same cells, which keeps what was found of them.
    pub(super) fn reweigh(&mut self, coefficients: impl Iterator<Item = f64>) {
        for (term, coefficient) in self.terms.to_mut().iter_mut().zip(coefficients) {
            term.coefficient = coefficient;
        }
    }

    fn each(&self) -> impl Iterator<Item = (&'a WeightedMean, f64)> + Clone {
        self.terms.iter().map(|term| (self.means[term.cell], term.coefficient))
    }

    /// Adds up a value for each term, given its mean and its coefficient, in each of its units.
    fn sum<V: Iterator<Item = f64>>(
        &self,
        values: impl Fn(&'a WeightedMean, f64) -> V,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; self.joined.span.len()];
        for (index, (mean, coefficient)) in self.each().enumerate() {
            self.joined.add(&mut sums, index, 1.0, values(mean, coefficient));
        }
        sums
    }

    pub fn value(&self) -> f64 {
        self.each().map(|(mean, coefficient)| coefficient * mean.value).sum()
    }

    /// The variance if the answers were independent.
    pub fn working_variance(&self) -> f64 {
        let part = |(mean, a): (&WeightedMean, f64)| {
            a * a * mean.answer_variance() * mean.cell.working.variance
        };
        self.each().map(part).sum()
    }

    /// The units' totals, enlarged.
    pub(super) fn scores(&self) -> Sparse<'_> {
        let totals = self.sum(|mean, coefficient| {
            let factor = coefficient * mean.cell.enlargement();
            mean.totals.iter().map(move |total| factor * total)
        });
        (&self.joined.span.units, totals)
    }

    /// How the working variance is spread over the units.
    pub(super) fn profile(&self) -> Sparse<'_> {
        let variances = self.sum(|mean, coefficient| {
            let factor = coefficient * coefficient * mean.answer_variance();
            mean.cell.working.profile().into_iter().map(move |variance| factor * variance)
        });
        (&self.joined.span.units, variances)
    }

    fn corrected_variance(&self) -> f64 {
        let scores = self.scores().1;
        self.joined.span.product(&scores, &scores)
    }

    #[inline(always)]
    fn corrected<S: Simd>(&self, simd: S) -> Estimate<S> {
        let part =
            |(mean, a): (&'a WeightedMean, f64)| mean.cell.part(a * a * mean.answer_variance());
        let parts: Vec<_> = self.each().map(part).collect();
        let shape = |cell: usize| self.means[cell].shape(simd);
        Estimate {
            value: splat(simd, self.value()),
            variance: splat(simd, self.corrected_variance()),
            inverse_df: self.freedom.inverse_df(simd, &self.joined, &parts),
            skewness: Cumulants::of_contrast(simd, &self.terms, &shape).skewness(),
        }
    }

    /// Unless it is `corrected`, the test is R's.
    #[simd]
    pub fn estimate<S: Simd>(&self, simd: S, corrected: bool) -> Estimate<S> {
        if corrected {
            return self.corrected(simd);
        }
        let inverse_df = plain_inverse_df(self.each().map(|(mean, _)| &*mean.cell));
        let (value, variance) = (splat(simd, self.value()), splat(simd, self.reported_variance()));
        Estimate::symmetric(value, variance, splat(simd, inverse_df))
    }

    /// The square of the standard error to report.
    pub fn reported_variance(&self) -> f64 {
        let sampling = &self.means[self.terms[0].cell].cell.domain.sampling;
        if sampling.has_plain_error() { self.plain_variance() } else { self.corrected_variance() }
    }

    /// R's variance. A replicate estimates each mean anew, and adds nothing if one of them is empty.
    fn plain_variance(&self) -> f64 {
        let mut totals = self.sum(|mean, coefficient| {
            let kept = mean.cell.kept.iter().chain(std::iter::repeat(&1.0));
            let change = move |(total, &kept): (&f64, &f64)| {
                if kept < EMPTY { f64::NAN } else { coefficient * total / kept }
            };
            mean.totals.iter().zip(kept).map(change)
        });
        totals.iter_mut().filter(|total| total.is_nan()).for_each(|total| *total = 0.0);
        self.joined.span.product(&totals, &totals)
    }
}

/// One over R's degrees of freedom.
pub(super) fn plain_inverse_df<'a>(
    mut cells: impl Iterator<Item = &'a WeightedCell> + Clone,
) -> f64 {
    let rows: Vec<usize> = cells.clone().flat_map(WeightedCell::weighted_rows).collect();
    cells.next().map_or(0.0, |cell| 1.0 / cell.domain.sampling.subset_df(&rows) as f64)
}
