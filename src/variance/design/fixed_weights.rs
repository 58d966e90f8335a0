//! A contrast of cells whose weights are the same in every simulated survey.
//!
//! This gives the results of [`super::WeightedContrast`] for eight surveys at once. Whatever
//! depends on the weights alone is computed once. That includes the traces behind the degrees of
//! freedom, which are linear and quadratic forms in the cells' variances.

use std::sync::Arc;

use super::degrees_of_freedom::{SquaredTraces, TraceCalculator, inverse_df};
use super::domain::DomainUnion;
use super::means::{CentralMoments, WeightedCell, uncorrected_inverse_df};
use super::working_model::Traces;
use crate::lanes::*;
use crate::variance::contrast::Term;
use crate::variance::estimate::Estimate;
use crate::variance::skewness::{CellMoments, Cumulants};

/// One cell's mean in eight surveys. See [`super::WeightedMean::from_scores`].
#[derive(Default)]
pub struct LaneMeans {
    pub value: LaneArray,
    pub moments: CentralMoments<LaneArray>,
    /// The total of the scores in each cluster.
    pub cluster_scores: Vec<LaneArray>,
}

pub struct FixedWeightContrast {
    /// The terms are renumbered, so that term i refers to `cells[i]`.
    terms: Vec<Term>,
    cells: Vec<Arc<WeightedCell>>,
    /// The position of each cell among the means of a survey.
    positions: Vec<usize>,
    union: DomainUnion,
    df: DegreesOfFreedom,
}

enum DegreesOfFreedom {
    /// R's degrees of freedom are the same in every survey.
    Uncorrected { inverse_df: f64 },
    /// The degrees of freedom of the corrected test depend on the cells' variances.
    Corrected(TraceForms),
}

impl FixedWeightContrast {
    /// Takes one cell for each term. The rows of a cell must be its clusters, in order.
    pub fn new(
        union: DomainUnion,
        cells: Vec<Arc<WeightedCell>>,
        terms: &[Term],
        corrected: bool,
    ) -> Self {
        let df = if corrected {
            DegreesOfFreedom::Corrected(TraceForms::new(&union, &cells))
        } else {
            let inverse_df = uncorrected_inverse_df(cells.iter().map(|cell| &**cell));
            DegreesOfFreedom::Uncorrected { inverse_df }
        };
        let positions = terms.iter().map(|term| term.cell).collect();
        Self { terms: Term::renumbered(terms), cells, positions, union, df }
    }

    /// `means` has the means of all the surveys' cells.
    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, means: &[LaneMeans]) -> Estimate<S> {
        let corrected = matches!(self.df, DegreesOfFreedom::Corrected(_));
        let zero = splat(simd, 0.0);
        let (mut value, mut totals) = (zero, vec![zero; self.union.units.len()]);
        for &Term { cell, coefficient, .. } in &self.terms {
            let mean = &means[self.positions[cell]];
            let factor =
                coefficient * if corrected { self.cells[cell].score_factor() } else { 1.0 };
            let scores = mean.cluster_scores.iter().map(
                #[inline(always)]
                |scores| from_array(simd, scores),
            );
            self.union.add(&mut totals, cell, factor, scores);
            value += from_array(simd, &mean.value) * coefficient;
        }
        let variance = self.union.units.quadratic_form(simd, &totals);

        match &self.df {
            &DegreesOfFreedom::Uncorrected { inverse_df } => {
                Estimate::symmetric(value, variance, splat(simd, inverse_df))
            }
            DegreesOfFreedom::Corrected(forms) => {
                let cells = self.cell_moments(simd, means);
                // The buffer of the totals is reused, to spare an allocation.
                let mut scales = totals;
                scales.clear();
                for &Term { cell, coefficient, .. } in &self.terms {
                    let factor = coefficient * coefficient * self.cells[cell].bessel_factor();
                    scales.push(cells(cell).moments.variance * factor);
                }
                let skewness = Cumulants::of_contrast(simd, &self.terms, cells).skewness();
                Estimate { value, variance, inverse_df: forms.inverse_df(simd, &scales), skewness }
            }
        }
    }

    #[inline(always)]
    fn cell_moments<S: Simd>(
        &self,
        simd: S,
        means: &[LaneMeans],
    ) -> impl Fn(usize) -> CellMoments<S> {
        #[inline(always)]
        move |cell| {
            let LaneMeans { value, moments, .. } = &means[self.positions[cell]];
            let (second, third) =
                (from_array(simd, &moments.second), from_array(simd, &moments.third));
            self.cells[cell].with_moments(from_array(simd, value), CentralMoments { second, third })
        }
    }
}

/// The traces of a contrast, as linear and quadratic forms in the scales of its cells. A cell's
/// scale is the variance of one answer, times the square of the cell's coefficient.
struct TraceForms {
    /// For each cell, the coefficients of its scale.
    linear: Vec<Traces<f64>>,
    /// For the cells i ≥ j, the coefficients of the product of their scales.
    quadratic: Vec<Vec<SquaredTraces<f64>>>,
}

impl TraceForms {
    /// Derives the coefficients from the traces of each cell alone, and of each pair of cells.
    fn new(union: &DomainUnion, cells: &[Arc<WeightedCell>]) -> Self {
        let calculator = TraceCalculator::default();
        let traces_of = |chosen: &[usize]| {
            let scale = |index: usize| f64::from(chosen.contains(&index));
            let components: Vec<_> =
                (0..cells.len()).map(|i| cells[i].component(scale(i))).collect();
            calculator.traces(union, &components, f64::INFINITY)
        };
        let (linear, alone): (Vec<_>, Vec<_>) = (0..cells.len()).map(|i| traces_of(&[i])).unzip();
        let cross_term = |i: usize, j: usize| {
            let ((_, both), a, b) = (traces_of(&[i, j]), alone[i], alone[j]);
            SquaredTraces {
                unfitted: both.unfitted - a.unfitted - b.unfitted,
                exact: both.exact.and_then(|both| Some(both - a.exact? - b.exact?)),
                with_estimate: both.with_estimate - a.with_estimate - b.with_estimate,
            }
        };
        let row = |i: usize| (0..i).map(|j| cross_term(i, j)).chain([alone[i]]).collect();
        Self { linear, quadratic: (0..cells.len()).map(row).collect() }
    }

    #[inline(always)]
    fn inverse_df<S: Simd>(&self, simd: S, scales: &[Lanes<S>]) -> Lanes<S> {
        let zero = splat(simd, 0.0);
        let mut traces = Traces { unfitted: zero, factored: zero, full: zero };
        let mut squared = SquaredTraces { unfitted: zero, exact: Some(zero), with_estimate: zero };
        for ((&scale, linear), row) in scales.iter().zip(&self.linear).zip(&self.quadratic) {
            traces.unfitted += scale * linear.unfitted;
            traces.factored += scale * linear.factored;
            traces.full += scale * linear.full;
            for (&other_scale, form) in scales.iter().zip(row) {
                let product = scale * other_scale;
                squared.unfitted += product * form.unfitted;
                squared.with_estimate += product * form.with_estimate;
                squared.exact = match (squared.exact, form.exact) {
                    (Some(sum), Some(coefficient)) => Some(sum + product * coefficient),
                    _ => None,
                };
            }
        }
        inverse_df(traces, squared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, independent_means};

    #[test]
    fn independent_respondents_give_welchs_test() {
        // The answers 0, 2, 4 and 0, 1, 1, 2 give means with the variances 4/3 on 2 df and 1/6 on
        // 3 df. Each respondent is a cluster, whose score is the residual over the group's size.
        let cells =
            independent_means(&[&[0, 2, 4], &[0, 1, 1, 2]]).into_iter().map(|mean| mean.cell);
        let cells: Vec<_> = cells.collect();
        let union = DomainUnion::new(&[&cells[0].domain, &cells[1].domain]);
        let mean = |value: f64, second: f64, scores: &[f64]| LaneMeans {
            value: [value; LANES],
            moments: CentralMoments { second: [second; LANES], third: [0.0; LANES] },
            cluster_scores: scores.iter().map(|&score| [score; LANES]).collect(),
        };
        let means = [
            mean(2.0, 8.0 / 3.0, &[-2.0 / 3.0, 0.0, 2.0 / 3.0]),
            mean(1.0, 0.5, &[-0.25, 0.0, 0.0, 0.25]),
        ];
        let contrast = FixedWeightContrast::new(union, cells, &Term::DIFFERENCE, true);
        let estimate = contrast.estimate(portable(), &means);
        assert_close(estimate.value[0], 1.0);
        assert_close(estimate.variance[0], 1.5);
        assert_close(1.0 / estimate.inverse_df[0], 243.0 / 97.0);
    }
}
