//! The test that several populations are alike, after Alexander and Govern (1994).
//!
//! Each population is set against the precision-weighted mean of the others by the default t test,
//! and the result is turned into a normal score. So each keeps its own degrees of freedom and its
//! own skewness. The squared scores are weighted by the others' share of the precision; those
//! shares add up to the populations less one, and the sum is chi-squared.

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
pub struct Homogeneity {
    /// For each population, the terms of one question that give its prevalence, or that plus an
    /// amount common to all.
    pub levels: Vec<Vec<Term>>,
}

/// A weighted sum of independent estimates.
#[derive(Clone, Copy)]
pub struct Sum<S: Simd> {
    weight: Lanes<S>,
    value: Lanes<S>,
    /// Σ variance²/df.
    spread: Lanes<S>,
    cumulants: Cumulants<S>,
}

impl<S: Simd> Sum<S> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            value: self.value + other.value,
            spread: self.spread + other.spread,
            cumulants: self.cumulants + other.cumulants,
        }
    }
}

/// One population, and the sum of those before it. Each is weighted by its precision.
pub struct Level<S: Simd> {
    estimate: Estimate<S>,
    cumulants: Cumulants<S>,
    weighted: Sum<S>,
    before: Sum<S>,
}

impl Homogeneity {
    pub fn check(&self, cells: usize) -> Result<()> {
        require(self.levels.len() > 1, "number of populations")?;
        self.levels.iter().try_for_each(|terms| Term::check(terms, cells))
    }

    /// The levels' terms, question by question.
    pub fn questions(&self) -> Vec<Vec<Term>> {
        Term::by_question(&self.levels.concat()).map(<[Term]>::to_vec).collect()
    }

    /// The statistic for simple samples. It is NaN if a population has no variance. `questions`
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
        let none =
            Sum { weight: zero, value: zero, spread: zero, cumulants: Cumulants::zero(simd) };
        let (mut all, mut remaining) = (none, self.levels.iter().peekable());
        levels.clear();
        for question in questions {
            let answer = Cumulants::of_answer(simd, question, &shape);
            while let Some(terms) =
                remaining.next_if(|terms| terms[0].question == question[0].question)
            {
                let (estimate, cumulants) =
                    (welch(simd, surveys, terms), answer.carried_into(terms, &shape));
                let weight = 1.0 / estimate.variance;
                let weighted = Sum {
                    weight,
                    value: estimate.value * weight,
                    spread: estimate.inverse_df * weight * weight,
                    cumulants: cumulants.times(weight),
                };
                levels.push(Level { estimate, cumulants, weighted, before: all });
                all = all.plus(weighted);
            }
        }
        // The others are those before and those after: the whole less one's own could cancel.
        let (mut statistic, mut after) = (zero, none);
        for Level { estimate: own, cumulants, weighted, before } in levels.iter().rev() {
            let others = before.plus(after);
            let their_variance = 1.0 / others.weight;
            let (variance, square) =
                (own.variance + their_variance, their_variance * their_variance);
            let spread =
                own.inverse_df * own.variance * own.variance + others.spread * square * square;
            let gap = Estimate {
                value: own.value - others.value * their_variance,
                variance,
                inverse_df: spread / (variance * variance),
                skewness: (*cumulants + others.cumulants.times(-their_variance)).skewness(),
            };
            statistic += gap.squared_normal_score() * others.weight;
            after = after.plus(*weighted);
        }
        statistic / all.weight
    }
}
