//! Homogeneity under a sampling design, where the populations' estimates may be correlated.
//!
//! Few clusters cannot support the inverse of a covariance matrix. So the statistic stays as it is,
//! and the correlations lower its degrees of freedom, as in Rao and Scott's second-order correction.

use nalgebra::{DMatrix, DVector};

use super::{ChiSquared, HomogeneityTest};
use crate::lanes::*;
use crate::variance::means::Combined;
use crate::variance::skewness::Cumulants;
use crate::variance::{Estimate, WeightedMean};

/// A population with less of the precision than this has nearly all the error of its gap to itself.
const MINOR: f64 = 0.02;

#[simd]
pub fn sampled<S: Simd>(simd: S, test: &HomogeneityTest, means: &[&WeightedMean]) -> ChiSquared {
    let own: Vec<Combined> =
        test.contrasts.iter().map(|terms| Combined::new(means, terms)).collect();
    let (count, between) = (own.len(), own.len() as f64 - 1.0);
    // The precisions rest on all respondents, so these shares do not follow a few clusters.
    let (shape, mut precision) = (|cell: usize| means[cell].shape(simd), Vec::new());
    for question in test.questions() {
        let answer = Cumulants::of_answer(simd, &question, &shape);
        let levels =
            test.contrasts.iter().filter(|terms| terms[0].question == question[0].question);
        precision.extend(levels.map(|terms| 1.0 / answer.carried_into(terms, &shape).second[0]));
    }
    let precision = DVector::from_vec(precision);
    let shares = &precision / precision.sum();
    let centre: f64 = own.iter().zip(&shares).map(|(level, share)| level.value() * share).sum();

    let strata = &means[0].cell.domain.sampling.strata;
    let covariance = strata.covariances(own.iter().map(Combined::scores));
    let gaps = covariance_of_gaps(&covariance, &shares);

    let alone: Vec<Estimate<S>> = own.iter().map(|level| level.estimate(simd, true)).collect();
    let (mut statistic, terms, mut all) = (0.0, test.contrasts.concat(), None);
    for (index, level) in alone.iter().enumerate() {
        let gap = if shares[index] < MINOR {
            let variance = splat(simd, gaps[(index, index)]);
            Estimate { value: level.value - centre, variance, ..*level }
        } else {
            let all = all.get_or_insert_with(|| Combined::new(means, &terms));
            all.reweigh(against_others(test, &precision, index));
            all.estimate(simd, true)
        };
        statistic += (1.0 - shares[index]) * gap.squared_normal_score()[0];
    }

    // Only the correlations are taken from the clusters: their variances are too unsteady.
    let steadied = |i: usize| (precision[i] * covariance[(i, i)]).sqrt().max(1e-100).recip();
    let gaps = covariance_of_gaps(
        &covariance.map_with_location(|i, j, c| c * steadied(i) * steadied(j)),
        &shares,
    );
    // Two estimates from the same few clusters are correlated by chance, which must not count.
    let overlap: DMatrix<f64> = strata.overlaps(own.iter().map(Combined::profile));
    let mut squares = 0.0;
    for i in 0..count {
        for j in 0..count {
            let correlated = gaps[(i, j)].powi(2) / (gaps[(i, i)] * gaps[(j, j)]);
            let chance = overlap[(i, j)] * (alone[i].inverse_df * alone[j].inverse_df)[0].sqrt();
            let noise = (1.0 - correlated) * chance / (1.0 - chance).max(0.5);
            squares += (1.0 - shares[i]) * (1.0 - shares[j]) * (correlated - noise);
        }
    }
    ChiSquared { statistic, df: between * between / squares.max(between) }
}

/// Of each estimate less the mean that has these shares.
fn covariance_of_gaps(covariance: &DMatrix<f64>, shares: &DVector<f64>) -> DMatrix<f64> {
    let with_centre = covariance.tr_mul(shares);
    let of_centre = with_centre.dot(shares);
    covariance.map_with_location(|i, j, own| own - with_centre[i] - with_centre[j] + of_centre)
}

/// The coefficient of each of the levels' terms.
fn against_others(
    test: &HomogeneityTest,
    precision: &DVector<f64>,
    own: usize,
) -> impl Iterator<Item = f64> {
    let others = (0..precision.len()).filter(|&index| index != own);
    let total: f64 = others.map(|index| precision[index]).sum();
    test.contrasts.iter().enumerate().flat_map(move |(index, level)| {
        let factor = if index == own { 1.0 } else { -precision[index] / total };
        level.iter().map(move |term| term.coefficient * factor)
    })
}
