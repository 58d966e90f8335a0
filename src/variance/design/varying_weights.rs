//! A contrast of cells whose weights differ from one simulated survey to the next.
//!
//! This gives the results of [`super::WeightedContrast`] for eight surveys at once. A simulated
//! survey has one stratum, and each cell has one fitted parameter, which is its mean. So all the
//! traces of its working model follow from the products of two vectors for each cell:
//!
//! - h has each cluster's share of the cell's weight, and adds up to one;
//! - d has each cluster's sum of squared shares, and adds up to the mean's variance V.
//!
//! The cell's pair of factors is then H = h and T = d − Vh/2. Its covariance with the estimate is
//! c = d − Vh.

use super::degrees_of_freedom::{SquaredTraces, has_few_df, inverse_df};
use super::fixed_weights::LaneMeans;
use super::means::CentralMoments;
use super::strata::Stratum;
use super::working_model::{MIN_TRACE_SHARE, Traces};
use crate::lanes::*;
use crate::table::Moments;
use crate::variance::contrast::Term;
use crate::variance::estimate::Estimate;
use crate::variance::skewness::{CellMoments, Cumulants};

/// One cell's weights in eight surveys.
#[derive(Default)]
pub struct LaneWeights {
    /// For each cluster, the sums of the weights and of their squares.
    pub sums: Vec<LaneArray>,
    pub squares: Vec<LaneArray>,
    /// The sum of the cubed weights, and the number of respondents, over all the clusters.
    pub total_cubes: LaneArray,
    pub respondents: LaneArray,
}

/// One cell in eight surveys.
#[derive(Clone, Copy)]
pub struct LaneCell<'a> {
    pub means: &'a LaneMeans,
    pub weights: &'a LaneWeights,
    /// The number of the cell's first cluster. Two cells either have all their clusters in common
    /// or have none, so this number tells which is the case.
    pub first_cluster: usize,
}

/// The quantities that depend on only one term of the contrast.
#[derive(Clone, Copy)]
struct Part<'a, S: Simd> {
    cell: LaneCell<'a>,
    /// One over the cell's weight.
    per_weight: Lanes<S>,
    /// V, for answers with a variance of one.
    variance: Lanes<S>,
    /// tr(PΩ), for answers with a variance of one.
    trace: Lanes<S>,
    /// The factor on the cell's scores, and the factors on its Ω and its c.
    on_scores: Lanes<S>,
    scale: Lanes<S>,
    on_covariance: Lanes<S>,
}

/// The products x′Py of one cell's vectors with another's.
#[derive(Clone, Copy)]
struct Products<S: Simd> {
    hh: Lanes<S>,
    hd: Lanes<S>,
    dh: Lanes<S>,
    dd: Lanes<S>,
    /// The product of their scores.
    scores: Lanes<S>,
    /// d′d, without P.
    plain_dd: Lanes<S>,
}

/// The estimate of a contrast in a survey with this number of `clusters`. There is a cell for each
/// term, and the terms are renumbered to refer to them. The estimate is NaN where the analysis of a
/// real survey would be refused.
#[simd]
pub fn varying_weight_estimate<S: Simd>(
    simd: S,
    clusters: usize,
    cells: &[LaneCell],
    terms: &[Term],
    corrected: bool,
) -> Estimate<S> {
    let (zero, stratum) = (splat(simd, 0.0), Stratum::of_clusters(clusters, clusters));
    let (mut parts, mut products) = (Vec::new(), Vec::new());
    let (mut value, mut variance, mut is_defined) = (zero, zero, Mask::splat(simd, true));
    for (&cell, term) in cells.iter().zip(terms) {
        let mut part = Part::new(simd, cell);
        let with_itself = part.products_with(simd, &part, stratum);
        part.set_scales(with_itself, stratum, term.coefficient, corrected);
        is_defined &= part.trace.simd_gt(part.variance * MIN_TRACE_SHARE);
        value += from_array(simd, &cell.means.value) * term.coefficient;
        variance += with_itself.scores * part.on_scores * part.on_scores;
        for other in &parts {
            let between = part.products_with(simd, other, stratum);
            variance += between.scores * part.on_scores * other.on_scores * 2.0;
            products.push(between);
        }
        products.push(with_itself);
        parts.push(part);
    }
    is_defined &= value.abs().simd_lt(f64::INFINITY);
    let (inverse_df, skewness) = match corrected {
        true => (
            corrected_inverse_df(simd, &parts, &products, stratum),
            skewness_of(simd, &parts, terms),
        ),
        false => (uncorrected_inverse_df(simd, cells), zero),
    };
    let nan = splat(simd, f64::NAN);
    Estimate {
        value: is_defined.select(value, nan),
        variance: is_defined.select(variance, nan),
        inverse_df: is_defined.select(inverse_df, nan),
        skewness: is_defined.select(skewness, nan),
    }
}

impl<'a, S: Simd> Part<'a, S> {
    #[inline(always)]
    fn new(simd: S, cell: LaneCell<'a>) -> Self {
        let zero = splat(simd, 0.0);
        let per_weight = 1.0 / sum_of(simd, &cell.weights.sums);
        let variance = sum_of(simd, &cell.weights.squares) * per_weight * per_weight;
        Self {
            cell,
            per_weight,
            variance,
            trace: zero,
            on_scores: zero,
            scale: zero,
            on_covariance: zero,
        }
    }

    #[inline(always)]
    fn set_scales(
        &mut self,
        with_itself: Products<S>,
        stratum: Stratum,
        coefficient: f64,
        corrected: bool,
    ) {
        let (simd, variance) = (with_itself.hh.token(), self.variance);
        self.trace = variance * stratum.diagonal_entry()
            - (with_itself.hd * 2.0 - variance * with_itself.hh);
        let inflation = if corrected { variance / self.trace } else { splat(simd, 1.0) };
        let respondents = from_array(simd, &self.cell.weights.respondents);
        let of_answer =
            from_array(simd, &self.cell.means.moments.second) * respondents / (respondents - 1.0);
        let scale = of_answer * (coefficient * coefficient);
        self.on_scores = inflation.sqrt() * coefficient;
        (self.scale, self.on_covariance) = (scale * inflation, scale * inflation.sqrt());
    }

    #[simd]
    fn products_with(&self, simd: S, other: &Self, stratum: Stratum) -> Products<S> {
        let [mut hh, mut hd, mut dh, mut dd, mut scores] = [splat(simd, 0.0); 5];
        if self.cell.first_cluster == other.cell.first_cluster {
            for (cluster, other_cluster) in self.clusters().zip(other.clusters()) {
                let (weight, square) = (from_array(simd, cluster[0]), from_array(simd, cluster[1]));
                hh += weight * from_array(simd, other_cluster[0]);
                hd += weight * from_array(simd, other_cluster[1]);
                dh += square * from_array(simd, other_cluster[0]);
                dd += square * from_array(simd, other_cluster[1]);
                scores += from_array(simd, cluster[2]) * from_array(simd, other_cluster[2]);
            }
        }
        let (Stratum { scale, centring, .. }, both) = (stratum, self.per_weight * other.per_weight);
        let plain_dd = dd * both * both;
        Products {
            hh: (hh * both - centring) * scale,
            hd: (hd * both * other.per_weight - other.variance * centring) * scale,
            dh: (dh * both * self.per_weight - self.variance * centring) * scale,
            dd: (plain_dd - self.variance * other.variance * centring) * scale,
            // A mean's scores add up to zero, so there is nothing to centre.
            scores: scores * scale,
            plain_dd,
        }
    }

    /// Each cluster's sum of weights, sum of squared weights and score.
    #[inline(always)]
    fn clusters(&self) -> impl Iterator<Item = [&'a LaneArray; 3]> {
        let LaneCell { weights, means, .. } = self.cell;
        let columns = weights.sums.iter().zip(&weights.squares).zip(&means.cluster_scores);
        columns.map(|((sum, square), score)| [sum, square, score])
    }

    /// Σ (PH)(PT) d over all the clusters, for this cell's factors and the `other` cell's d.
    #[simd]
    fn factors_with_diagonal(&self, simd: S, other: &Self, stratum: Stratum) -> Lanes<S> {
        let (Stratum { scale, centring, .. }, half) = (stratum, self.variance * 0.5);
        if self.cell.first_cluster != other.cell.first_cluster {
            return half * other.variance * (scale * centring).powi(2);
        }
        let (mut sum, per_square) = (splat(simd, 0.0), self.per_weight * self.per_weight);
        for (cluster, other_cluster) in self.clusters().zip(other.clusters()) {
            let h = from_array(simd, cluster[0]) * self.per_weight;
            let centred_t = from_array(simd, cluster[1]) * per_square - half * (h + centring);
            sum += (h - centring) * centred_t * from_array(simd, other_cluster[1]);
        }
        sum * other.per_weight * other.per_weight * (scale * scale)
    }
}

/// The `products` are those of each part with every earlier one, and then with itself.
#[inline(always)]
fn corrected_inverse_df<S: Simd>(
    simd: S,
    parts: &[Part<S>],
    products: &[Products<S>],
    stratum: Stratum,
) -> Lanes<S> {
    let [mut sum, mut squares, mut full, mut with_estimate, mut between] = [splat(simd, 0.0); 5];
    let mut products = products.iter();
    for (index, part) in parts.iter().enumerate() {
        sum += part.scale * part.variance;
        full += part.scale * part.trace;
        for (other_index, (other, product)) in parts[..=index].iter().zip(&mut products).enumerate()
        {
            let Products { hh, hd, dh, dd, plain_dd, .. } = *product;
            let orders = if other_index == index { 1.0 } else { 2.0 };
            let (scales, variance, other_variance) =
                (part.scale * other.scale * orders, part.variance, other.variance);
            squares += plain_dd * scales;
            let cc = dd - hd * variance - dh * other_variance + hh * variance * other_variance;
            with_estimate += cc * part.on_covariance * other.on_covariance * orders;
            let (th, ht) = (dh - hh * variance * 0.5, hd - hh * other_variance * 0.5);
            let tt = dd - (hd * variance + th * other_variance) * 0.5;
            between += (th * ht + tt * hh) * scales * 2.0;
        }
    }
    let traces = Traces { unfitted: sum * stratum.diagonal_entry(), factored: full, full };
    let unfitted = stratum.trace_of_square(sum, squares);
    let mut exact = None;
    if has_few_df(traces, unfitted).any_true() {
        for part in parts {
            for other in parts {
                between -= part.factors_with_diagonal(simd, other, stratum)
                    * part.scale
                    * other.scale
                    * 4.0;
            }
        }
        exact = Some(unfitted + between);
    }
    inverse_df(traces, SquaredTraces { unfitted, exact, with_estimate })
}

/// R's degrees of freedom are one less than the number of clusters in which the cells have any
/// weight.
#[inline(always)]
fn uncorrected_inverse_df<S: Simd>(simd: S, cells: &[LaneCell]) -> Lanes<S> {
    let mut df = splat(simd, -1.0);
    for (index, cell) in cells.iter().enumerate() {
        let shares_clusters = |other: &&LaneCell| other.first_cluster == cell.first_cluster;
        let earlier: Vec<_> = cells[..index].iter().filter(shares_clusters).collect();
        for (cluster, weight) in cell.weights.sums.iter().enumerate() {
            let mut is_new = from_array(simd, weight).simd_gt(0.0);
            for other in &earlier {
                is_new &= from_array(simd, &other.weights.sums[cluster]).simd_eq(0.0);
            }
            df = is_new.select(df + 1.0, df);
        }
    }
    1.0 / df
}

/// The skewness of the contrast. [`Cumulants`] assumes the same sizes in every lane, so each survey
/// is computed separately.
#[inline(always)]
fn skewness_of<S: Simd>(simd: S, parts: &[Part<S>], terms: &[Term]) -> Lanes<S> {
    let mut skewness = splat(simd, 0.0);
    for lane in 0..LANES {
        let cumulants = Cumulants::of_contrast(
            simd,
            terms,
            #[inline(always)]
            |index: usize| {
                let Part { cell: LaneCell { means, weights, .. }, per_weight, variance, .. } =
                    &parts[index];
                let (CentralMoments { second, third }, size) =
                    (&means.moments, weights.respondents[lane]);
                CellMoments {
                    moments: Moments {
                        size,
                        inverse_size: 1.0 / size,
                        mean: from_array(simd, &means.value),
                        variance: from_array(simd, second),
                        third_moment: from_array(simd, third),
                    },
                    squared_shares: variance[lane],
                    cubed_shares: weights.total_cubes[lane] * per_weight[lane].powi(3),
                }
            },
        );
        skewness[lane] = cumulants.skewness()[lane];
    }
    skewness
}
