//! A contrast of cells whose weights are the same in every survey, for eight surveys at once.
//!
//! Whatever rests on the weights alone is then found once. That includes the traces behind the
//! degrees of freedom, as forms in the cells' variances.

use std::sync::Arc;

use super::freedom::{Freedom, Part, Traces};
use super::joined::Joined;
use super::means::plain_inverse_df;
use super::skewness::{Cumulants, Shape};
use super::{Estimate, Term, WeightedCell};
use crate::lanes::*;

/// A cell's answers in eight surveys, as [`super::WeightedMean::of_scores`] takes one's.
#[derive(Default)]
pub struct Scores {
    pub value: LaneArray,
    pub second: LaneArray,
    pub third: LaneArray,
    pub clusters: Vec<LaneArray>,
}

pub struct Steady {
    /// For each term, its cell and that cell's place among a survey's scores.
    cells: Vec<(Arc<WeightedCell>, usize)>,
    terms: Vec<Term>,
    joined: Joined,
    reference: Reference,
}

enum Reference {
    /// One over R's degrees of freedom, for R's test.
    Plain(f64),
    /// For the terms i ≥ j, what the product of their scales adds to the quadratic traces. Where
    /// i = j, also what the scale adds to the linear ones.
    Corrected(Vec<Vec<Traces<f64>>>),
}

impl Steady {
    /// There is a cell for each term. A cell's rows are its clusters, in order.
    pub fn new(
        joined: Joined,
        cells: Vec<Arc<WeightedCell>>,
        terms: &[Term],
        corrected: bool,
    ) -> Self {
        let freedom = Freedom::default();
        let of = |chosen: [usize; 2]| {
            let parts: Vec<Part> = cells
                .iter()
                .enumerate()
                .map(|(index, cell)| cell.part(chosen.contains(&index).into()))
                .collect();
            freedom.traces(&joined, &parts, f64::INFINITY)
        };
        let reference = if corrected {
            let alone: Vec<_> = (0..cells.len()).map(|i| of([i, i])).collect();
            let mixed = |i: usize, j: usize| {
                let both = of([i, j]).quadratic;
                let quadratic =
                    [0, 1, 2].map(|k| both[k] - alone[i].quadratic[k] - alone[j].quadratic[k]);
                Traces { linear: [0.0; 3], quadratic }
            };
            let row = |i: usize| (0..i).map(|j| mixed(i, j)).chain([alone[i]]).collect();
            Reference::Corrected((0..cells.len()).map(row).collect())
        } else {
            Reference::Plain(plain_inverse_df(cells.iter().map(|cell| &**cell)))
        };
        let cells = cells.into_iter().zip(terms.iter().map(|term| term.cell)).collect();
        Self { cells, terms: Term::renumbered(terms), joined, reference }
    }

    #[inline(always)]
    fn shapes<S: Simd>(&self, simd: S, scores: &[Scores]) -> impl Fn(usize) -> Shape<S> {
        #[inline(always)]
        move |index| {
            let (cell, Scores { value, second, third, .. }) =
                (&self.cells[index].0, &scores[self.cells[index].1]);
            cell.shape([from_array(simd, value), from_array(simd, second), from_array(simd, third)])
        }
    }

    /// As [`super::Combined::estimate`] gives it.
    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, scores: &[Scores]) -> Estimate<S> {
        let (zero, corrected) =
            (splat(simd, 0.0), matches!(self.reference, Reference::Corrected(_)));
        let (mut value, mut totals) = (zero, vec![zero; self.joined.span.len()]);
        for (term, (cell, place)) in self.terms.iter().zip(&self.cells) {
            let factor = term.coefficient * if corrected { cell.enlargement() } else { 1.0 };
            let clusters = scores[*place].clusters.iter().map(
                #[inline(always)]
                |own| from_array(simd, own),
            );
            self.joined.add(&mut totals, term.cell, factor, clusters);
            value += from_array(simd, &scores[*place].value) * term.coefficient;
        }
        let variance = self.joined.span.square(simd, &totals);
        let forms = match &self.reference {
            &Reference::Plain(inverse_df) => {
                return Estimate::symmetric(value, variance, splat(simd, inverse_df));
            }
            Reference::Corrected(forms) => forms,
        };
        let shape = self.shapes(simd, scores);
        let mut sums = Traces { linear: [zero; 3], quadratic: [zero; 3] };
        let mut scales = totals;
        scales.clear();
        for (term, row) in self.terms.iter().zip(forms) {
            let factor = term.coefficient * term.coefficient * self.cells[term.cell].0.unbiasing();
            let scale = shape(term.cell).moments.variance * factor;
            scales.push(scale);
            for (&other, form) in scales.iter().zip(row) {
                for k in 0..3 {
                    sums.linear[k] += scale * form.linear[k];
                    sums.quadratic[k] += scale * other * form.quadratic[k];
                }
            }
        }
        let skewness = Cumulants::of_contrast(simd, &self.terms, &shape).skewness();
        Estimate { value, variance, inverse_df: sums.inverse_df(), skewness }
    }
}
