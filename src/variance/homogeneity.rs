//! The test that several populations have the same prevalence, after Alexander and Govern (1994).
//!
//! Each population is compared with the precision-weighted mean of the others by the default t
//! test, and the result is converted to a normal score zᵢ. This allows each population to have
//! different degrees of freedom and a different skewness. Let hᵢ be the population's share of the
//! total precision. For k populations, Σ(1 − hᵢ)zᵢ² is then chi-squared on k − 1 degrees of
//! freedom.
//!
//! The precisions use each question's variance pooled over everyone who answers it. With skewed
//! answers, a group that has a low sample mean also tends to have a low sample variance. Separate
//! variances would therefore bias the weighted mean downwards.

use nalgebra::{DMatrix, DVector};

use super::contrast::Term;
use super::design::{WeightedContrast, WeightedMean};
use super::estimate::Estimate;
use super::skewness::Cumulants;
use super::welch::{cell_moments, welch};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::table::Surveys;

/// The *gap* of a population is its difference from the mean of the others. If a population has
/// less than this share of the total precision, nearly all the error of its gap comes from its own
/// estimate. The gap then uses the degrees of freedom and the skewness of that estimate.
const MINOR_SHARE: f64 = 0.02;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct HomogeneityTest {
    /// For each population, the terms that give its prevalence, up to a constant common to all.
    /// Each contrast is within one question, and they come in the order of their questions.
    pub contrasts: Vec<Vec<Term>>,
}

/// A statistic with the mean k − 1, which is a multiple of a chi-squared variable on `df` degrees
/// of freedom. In a simple sample `df` is k − 1 too.
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct ChiSquared {
    pub statistic: f64,
    pub df: f64,
}

impl HomogeneityTest {
    pub fn check(&self, cells: usize) -> Result<()> {
        require(self.contrasts.len() > 1, "number of populations")?;
        for terms in &self.contrasts {
            Term::check(terms, cells)?;
            require(Term::by_question(terms).count() == 1, "contrast")?;
        }
        require(self.contrasts.is_sorted_by_key(|terms| terms[0].question), "order of contrasts")
    }

    /// The degrees of freedom in a simple sample.
    pub fn df(&self) -> f64 {
        self.contrasts.len() as f64 - 1.0
    }

    /// The populations, grouped by the question that they answer.
    fn by_question(&self) -> Vec<QuestionContrasts<'_>> {
        let questions = self.contrasts.chunk_by(|a, b| a[0].question == b[0].question);
        questions
            .map(|contrasts| QuestionContrasts { contrasts, terms: contrasts.concat() })
            .collect()
    }
}

/// The contrasts of the populations that answer one question, and all their terms together.
struct QuestionContrasts<'a> {
    contrasts: &'a [Vec<Term>],
    terms: Vec<Term>,
}

/// The test for simple samples. It keeps its buffer from one set of surveys to the next.
pub struct SimpleHomogeneity<'a, S: Simd> {
    questions: Vec<QuestionContrasts<'a>>,
    populations: Vec<Population<S>>,
}

struct Population<S: Simd> {
    estimate: WeightedSum<S>,
    /// The estimate times its precision.
    weighted: WeightedSum<S>,
    /// The sum of the weighted estimates of the earlier populations.
    before: WeightedSum<S>,
}

impl<'a, S: Simd> SimpleHomogeneity<'a, S> {
    pub fn new(test: &'a HomogeneityTest) -> Self {
        Self { questions: test.by_question(), populations: Vec::new() }
    }

    /// The statistic Σ(1 − hᵢ)zᵢ². It is NaN if the answers to a question do not vary.
    #[inline(always)]
    pub fn statistic(&mut self, simd: S, surveys: &(impl Surveys<S> + ?Sized)) -> Lanes<S> {
        let (cells, mut all) = (cell_moments(simd, surveys), WeightedSum::empty(simd));
        self.populations.clear();
        for question in &self.questions {
            let one_answer = Cumulants::of_one_answer(simd, &question.terms, &cells);
            for terms in question.contrasts {
                let cumulants = one_answer.of_terms(terms, &cells);
                let estimate = WeightedSum::single(welch(simd, surveys, terms), cumulants);
                let weighted = estimate.scaled(1.0 / cumulants.second);
                self.populations.push(Population { estimate, weighted, before: all });
                all = all.plus(weighted);
            }
        }
        // The sum over the other populations adds the earlier ones to the later ones. Subtracting
        // one population from the total could lose precision to cancellation.
        let (mut statistic, mut after) = (splat(simd, 0.0), WeightedSum::empty(simd));
        for Population { estimate, weighted, before } in self.populations.iter().rev() {
            let others = before.plus(after);
            let gap = estimate.plus(others.scaled(-1.0 / others.weight));
            statistic += gap.to_estimate().squared_normal_score() * others.weight;
            after = after.plus(*weighted);
        }
        statistic / all.weight
    }
}

/// A weighted sum of independent estimates.
#[derive(Clone, Copy)]
struct WeightedSum<S: Simd> {
    /// The sum of the weights.
    weight: Lanes<S>,
    value: Lanes<S>,
    variance: Lanes<S>,
    /// Σ variance²/df, which is the denominator of Satterthwaite's degrees of freedom.
    satterthwaite: Lanes<S>,
    cumulants: Cumulants<S>,
}

impl<S: Simd> WeightedSum<S> {
    #[inline(always)]
    fn empty(simd: S) -> Self {
        let (zero, cumulants) = (splat(simd, 0.0), Cumulants::zero(simd));
        Self { weight: zero, value: zero, variance: zero, satterthwaite: zero, cumulants }
    }

    /// One estimate, with a weight of one.
    #[inline(always)]
    fn single(estimate: Estimate<S>, cumulants: Cumulants<S>) -> Self {
        let (Estimate { value, variance, inverse_df, .. }, simd) =
            (estimate, estimate.value.token());
        let satterthwaite =
            variance.simd_gt(0.0).select(inverse_df * variance * variance, splat(simd, 0.0));
        Self { weight: splat(simd, 1.0), value, variance, satterthwaite, cumulants }
    }

    #[inline(always)]
    fn scaled(self, factor: Lanes<S>) -> Self {
        let square = factor * factor;
        Self {
            weight: self.weight * factor,
            value: self.value * factor,
            variance: self.variance * square,
            satterthwaite: self.satterthwaite * square * square,
            cumulants: self.cumulants.scaled(factor),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            value: self.value + other.value,
            variance: self.variance + other.variance,
            satterthwaite: self.satterthwaite + other.satterthwaite,
            cumulants: self.cumulants + other.cumulants,
        }
    }

    #[inline(always)]
    fn to_estimate(self) -> Estimate<S> {
        Estimate {
            value: self.value,
            variance: self.variance,
            inverse_df: self.satterthwaite / (self.variance * self.variance),
            skewness: self.cumulants.skewness(),
        }
    }
}

/// The test under a sampling design, where the populations' estimates may be correlated.
///
/// With few clusters, the inverse of the estimated covariance matrix is unreliable. So the
/// statistic has the same form as in a simple sample, and the correlations lower its degrees of
/// freedom instead.
#[simd]
pub fn sampled_homogeneity<S: Simd>(
    simd: S,
    test: &HomogeneityTest,
    means: &[&WeightedMean],
) -> ChiSquared {
    let populations: Vec<_> =
        test.contrasts.iter().map(|terms| WeightedContrast::new(means, terms)).collect();
    let estimates: Vec<_> = populations.iter().map(|each| each.corrected_estimate(simd)).collect();

    // The precisions treat the respondents as independent, because variances that are estimated
    // from a few clusters are too noisy.
    let (cells, mut precisions) = (|cell: usize| means[cell].cell_moments(simd), Vec::new());
    for question in test.by_question() {
        let one_answer = Cumulants::of_one_answer(simd, &question.terms, &cells);
        for terms in question.contrasts {
            precisions.push(1.0 / one_answer.of_terms(terms, &cells).second[0]);
        }
    }
    let precisions = DVector::from_vec(precisions);
    let shares = &precisions / precisions.sum();
    let weighted_mean: f64 = estimates.iter().zip(&shares).map(|(each, h)| each.value[0] * h).sum();

    let covariance = WeightedContrast::covariance(&populations);
    let gap_covariance = covariance_of_gaps(&covariance, &shares);
    let (all_terms, mut gap_contrast) = (test.contrasts.concat(), None);
    let mut statistic = 0.0;
    for (index, estimate) in estimates.iter().enumerate() {
        let gap = if shares[index] < MINOR_SHARE {
            let variance = splat(simd, gap_covariance[(index, index)]);
            Estimate { value: estimate.value - weighted_mean, variance, ..*estimate }
        } else {
            let contrast =
                gap_contrast.get_or_insert_with(|| WeightedContrast::new(means, &all_terms));
            contrast.set_coefficients(gap_coefficients(test, &precisions, index));
            contrast.corrected_estimate(simd)
        };
        statistic += (1.0 - shares[index]) * gap.squared_normal_score()[0];
    }

    // Two estimates from the same few clusters appear correlated by chance alone. That part of
    // their correlation must not lower the degrees of freedom.
    let chance = WeightedContrast::overlaps(&populations).map_with_location(|i, j, overlap| {
        overlap * (estimates[i].inverse_df[0] * estimates[j].inverse_df[0]).sqrt()
    });
    ChiSquared { statistic, df: rao_scott_df(&covariance, &precisions, &chance) }
}

/// The degrees of freedom of Rao and Scott's second-order correction. `chance` holds the squared
/// correlation that each pair of estimates would show by chance alone.
fn rao_scott_df(
    covariance: &DMatrix<f64>,
    precisions: &DVector<f64>,
    chance: &DMatrix<f64>,
) -> f64 {
    let (count, shares) = (precisions.len(), precisions / precisions.sum());
    // Only the correlations are taken from the clusters, whose variances are too noisy. So each
    // estimate is rescaled to the variance that its precision implies.
    let rescale = |i: usize| (precisions[i] * covariance[(i, i)]).sqrt().max(1e-100).recip();
    let rescaled = covariance.map_with_location(|i, j, entry| entry * rescale(i) * rescale(j));
    let gaps = covariance_of_gaps(&rescaled, &shares);
    let mut half_variance = 0.0;
    for i in 0..count {
        for j in 0..count {
            let squared_correlation = gaps[(i, j)].powi(2) / (gaps[(i, i)] * gaps[(j, j)]);
            let noise =
                (1.0 - squared_correlation) * chance[(i, j)] / (1.0 - chance[(i, j)]).max(0.5);
            half_variance += (1.0 - shares[i]) * (1.0 - shares[j]) * (squared_correlation - noise);
        }
    }
    let mean = count as f64 - 1.0;
    mean * mean / half_variance.max(mean)
}

/// The covariance of the estimates' deviations from their mean, which is weighted by `shares`.
fn covariance_of_gaps(covariance: &DMatrix<f64>, shares: &DVector<f64>) -> DMatrix<f64> {
    let with_mean = covariance.tr_mul(shares);
    let of_mean = with_mean.dot(shares);
    covariance.map_with_location(|i, j, entry| entry - with_mean[i] - with_mean[j] + of_mean)
}

/// The coefficients of all the test's terms in one population's gap from the mean of the others.
fn gap_coefficients(
    test: &HomogeneityTest,
    precisions: &DVector<f64>,
    population: usize,
) -> impl Iterator<Item = f64> {
    let others = (0..precisions.len()).filter(|&index| index != population);
    let others_precision: f64 = others.map(|index| precisions[index]).sum();
    test.contrasts.iter().enumerate().flat_map(move |(index, terms)| {
        let factor = if index == population { 1.0 } else { -precisions[index] / others_precision };
        terms.iter().map(move |term| term.coefficient * factor)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{GroupSummary, Moments};
    use crate::testing::{assert_close, assert_within, independent_means, table_of};
    use crate::variance::welch::corrected_welch;

    /// The shared design, in which each population is one cell of the same question.
    fn shared_design(populations: usize) -> HomogeneityTest {
        let contrast = |cell| vec![Term { cell, coefficient: 1.0, question: 0 }];
        HomogeneityTest { contrasts: (0..populations).map(contrast).collect() }
    }

    #[test]
    fn huge_groups_give_the_weighted_sum_of_squares() {
        // The means 0, 1 and 3 have the precisions 1, 2 and 1, and so the weighted mean 5/4.
        let simd = portable();
        let groups = [(0.0, 1e9), (1.0, 2e9), (3.0, 1e9)].map(|(mean, size)| {
            let [mean, variance, third_moment] = [mean, 1e9, 0.0].map(|value| splat(simd, value));
            let inverse_size = 1.0 / size;
            GroupSummary::unpenalised(Moments { size, inverse_size, mean, variance, third_moment })
        });
        let statistic = SimpleHomogeneity::new(&shared_design(3)).statistic(simd, &groups[..]);
        assert_within(statistic[0], (25.0 + 2.0 + 49.0) / 16.0, 1e-6);
    }

    #[test]
    fn two_populations_give_the_default_test() {
        let tables = [table_of(&[0, 0, 1, 5]), table_of(&[0, 0, 0, 1, 1, 1, 2, 4])];
        let swapped = [tables[1].clone(), tables[0].clone()];
        let statistic =
            SimpleHomogeneity::new(&shared_design(2)).statistic(portable(), &tables[..]);
        for tables in [tables, swapped] {
            let estimate = corrected_welch(portable(), &tables[..], &Term::DIFFERENCE);
            assert_close(statistic[0], estimate.squared_normal_score()[0]);
        }
    }

    #[test]
    fn a_design_without_weights_or_clusters_gives_the_simple_statistic() {
        let answers: [&[u32]; 3] = [&[0, 2, 4], &[0, 1, 1, 2], &[1, 3, 3, 4, 9]];
        let (test, means) = (shared_design(3), independent_means(&answers));
        let sampled = sampled_homogeneity(portable(), &test, &Vec::from_iter(&means));
        let simple =
            SimpleHomogeneity::new(&test).statistic(portable(), &answers.map(table_of)[..]);
        assert_close(sampled.statistic, simple[0]);
        assert_close(sampled.df, 2.0);
    }
}
