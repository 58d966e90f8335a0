//! The test that several populations are alike, after Alexander and Govern (1994).
//!
//! Each population is set against the precision-weighted mean of the others by the default t test,
//! and the result is turned into a normal score. So each keeps its own degrees of freedom and its
//! own skewness. The squared scores are weighted by the others' share of the precision; those
//! shares add up to the populations less one, and the sum is chi-squared.
//!
//! The precisions take each question's variance from all who answer it. A skewed group's own
//! variance falls with its mean, and would draw the weighted mean down.

mod sampled;

pub use sampled::sampled;

use super::independent::{shapes, welch};
use super::skewness::Cumulants;
use super::{Estimate, Term};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::table::Surveys;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct HomogeneityTest {
    /// For each population, the terms of one question that give its prevalence, or that plus an
    /// amount common to all.
    pub contrasts: Vec<Vec<Term>>,
}

/// A statistic whose mean is the populations less one, and the degrees of freedom of the
/// chi-squared distribution that it is a multiple of.
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct ChiSquared {
    pub statistic: f64,
    pub df: f64,
}

/// A weighted sum of independent estimates.
#[derive(Clone, Copy)]
pub struct Sum<S: Simd> {
    weight: Lanes<S>,
    value: Lanes<S>,
    variance: Lanes<S>,
    /// Σ variance²/df.
    spread: Lanes<S>,
    cumulants: Cumulants<S>,
}

impl<S: Simd> Sum<S> {
    #[inline(always)]
    fn times(self, factor: Lanes<S>) -> Self {
        let square = factor * factor;
        Self {
            weight: self.weight * factor,
            value: self.value * factor,
            variance: self.variance * square,
            spread: self.spread * square * square,
            cumulants: self.cumulants.times(factor),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            value: self.value + other.value,
            variance: self.variance + other.variance,
            spread: self.spread + other.spread,
            cumulants: self.cumulants + other.cumulants,
        }
    }
}

/// One population, the same weighted by its precision, and the sum of those before it.
pub struct Level<S: Simd> {
    own: Sum<S>,
    weighted: Sum<S>,
    before: Sum<S>,
}

impl HomogeneityTest {
    pub fn check(&self, cells: usize) -> Result<()> {
        require(self.contrasts.len() > 1, "number of populations")?;
        self.contrasts.iter().try_for_each(|terms| Term::check(terms, cells))?;
        let of_one = |terms: &Vec<Term>| Term::by_question(terms).count() == 1;
        require(
            self.contrasts.iter().all(of_one)
                && self.contrasts.is_sorted_by_key(|terms| terms[0].question),
            "levels",
        )
    }

    /// The levels' terms, question by question.
    pub fn questions(&self) -> Vec<Vec<Term>> {
        Term::by_question(&self.contrasts.concat()).map(<[Term]>::to_vec).collect()
    }

    /// The statistic for simple samples. It is NaN if a question has no variance. `questions`
    /// are the test's own, and `levels` is room to work in.
    #[inline(always)]
    pub fn independent<S: Simd>(
        &self,
        simd: S,
        surveys: &(impl Surveys<S> + ?Sized),
        questions: &[Vec<Term>],
        levels: &mut Vec<Level<S>>,
    ) -> Lanes<S> {
        let (zero, shape) = (splat(simd, 0.0), shapes(simd, surveys));
        let none = Sum {
            weight: zero,
            value: zero,
            variance: zero,
            spread: zero,
            cumulants: Cumulants::zero(simd),
        };
        let (mut all, mut remaining) = (none, self.contrasts.iter().peekable());
        levels.clear();
        for question in questions {
            let answer = Cumulants::of_answer(simd, question, &shape);
            while let Some(terms) =
                remaining.next_if(|terms| terms[0].question == question[0].question)
            {
                let (estimate, cumulants) =
                    (welch(simd, surveys, terms), answer.carried_into(terms, &shape));
                let spread = estimate.inverse_df * estimate.variance * estimate.variance;
                let own = Sum {
                    weight: splat(simd, 1.0),
                    value: estimate.value,
                    variance: estimate.variance,
                    spread: estimate.variance.simd_gt(0.0).select(spread, zero),
                    cumulants,
                };
                let weighted = own.times(1.0 / cumulants.second);
                levels.push(Level { own, weighted, before: all });
                all = all.plus(weighted);
            }
        }
        // The others are those before and those after: the whole less one's own could cancel.
        let (mut statistic, mut after) = (zero, none);
        for Level { own, weighted, before } in levels.iter().rev() {
            let others = before.plus(after);
            let gap = own.plus(others.times(-1.0 / others.weight));
            let gap = Estimate {
                value: gap.value,
                variance: gap.variance,
                inverse_df: gap.spread / (gap.variance * gap.variance),
                skewness: gap.cumulants.skewness(),
            };
            statistic += gap.squared_normal_score() * others.weight;
            after = after.plus(*weighted);
        }
        statistic / all.weight
    }
}
