//! Turns a group's totals into its mean and its clusters' scores.
//!
//! The double design's blend, the linearised answer below a cap, and the gap to a direct question
//! are all linear combinations of A and B (see [`GroupTotals`]). So their scores are that
//! combination of the scores of A and B.

use super::totals::GroupTotals;
use crate::lanes::*;
use crate::table::{Moments, PowerSums};
use crate::variance::below_cap::linearised_coefficients;
use crate::variance::design::{CentralMoments, LaneMeans};
use crate::variance::double::{Blend, Coefficients, PairMoments};

/// The fewest respondents from which a group's variance can be estimated. The double design needs
/// one more, because it also estimates a weight.
const MIN_RESPONDENTS: f64 = 2.0;

/// Scores a group whose answers are used as they are.
#[simd]
pub fn score_plain<S: Simd>(simd: S, totals: &GroupTotals, out: &mut LaneMeans) {
    let sums = PowerSums {
        answers: from_array(simd, &totals.unweighted.a),
        squares: from_array(simd, &totals.unweighted.aa),
        cubes: from_array(simd, &totals.unweighted.aaa),
    };
    let coefficients = Coefficients { a: splat(simd, 1.0), b: splat(simd, 0.0) };
    let [answer] = for_every_lane(
        simd,
        [totals],
        #[inline(always)]
        |lane| {
            [AnalysedAnswer::new(
                coefficients,
                Moments::from_sums(totals.weights.respondents[lane], 0.0, sums),
            )]
        },
    );
    let is_defined = has_respondents(simd, totals, MIN_RESPONDENTS);
    answer.write(totals, WeightedMeans::new(simd, totals), is_defined, out);
}

/// Scores the blended answers of one population's two groups in the double design.
#[simd]
pub fn score_blend<S: Simd>(simd: S, totals: [&GroupTotals; 2], out: [&mut LaneMeans; 2]) {
    let [first, second] = totals;
    let blends = for_every_lane(
        simd,
        totals,
        #[inline(always)]
        |lane| {
            let Blend { weight, inflation, groups } = Blend::new(
                simd,
                &pair_moments(simd, first, lane),
                &pair_moments(simd, second, lane),
            );
            let (coefficients, stretch) =
                (Coefficients { a: weight, b: weight - 1.0 }, inflation.sqrt());
            [
                AnalysedAnswer { stretch, ..AnalysedAnswer::new(coefficients, groups[0].moments) },
                AnalysedAnswer { stretch, ..AnalysedAnswer::new(coefficients, groups[1].moments) },
            ]
        },
    );
    let is_defined = has_respondents(simd, first, MIN_RESPONDENTS + 1.0)
        & has_respondents(simd, second, MIN_RESPONDENTS + 1.0);
    for ((blend, totals), out) in blends.iter().zip(totals).zip(out) {
        blend.write(totals, WeightedMeans::new(simd, totals), is_defined, out);
    }
}

/// Scores one population's treatment and control group, for the prevalence below their cap.
#[simd]
pub fn score_below_cap<S: Simd>(simd: S, totals: [&GroupTotals; 2], out: [&mut LaneMeans; 2]) {
    let [treatment, control] = totals;
    let means = [WeightedMeans::new(simd, treatment), WeightedMeans::new(simd, control)];
    let (difference, share_at_cap) = (means[0].a - means[1].a, means[1].b);
    let linearised = combined(simd, totals, linearised_coefficients(difference, share_at_cap));
    let at_cap = from_array(simd, &control.unweighted.b);
    let is_defined = at_cap.simd_lt(from_array(simd, &control.weights.respondents));
    for (group, out) in out.into_iter().enumerate() {
        linearised[group].write_scores(totals[group], means[group], out);
        // The indicator of the cap is centred, so it adds nothing to the mean.
        let value = means[group].a * linearised[group].coefficients.a;
        is_defined.select(value, splat(simd, f64::NAN)).store_array(&mut out.value);
    }
}

/// Scores one population's treatment and control group, so that the difference of their means is
/// the indirect estimate less the share of both groups who say yes directly.
#[simd]
pub fn score_less_direct<S: Simd>(simd: S, totals: [&GroupTotals; 2], out: [&mut LaneMeans; 2]) {
    let means = [WeightedMeans::new(simd, totals[0]), WeightedMeans::new(simd, totals[1])];
    let (a, weight) = (splat(simd, 1.0), means[0].weight + means[1].weight);
    let coefficients = [
        Coefficients { a, b: -means[0].weight / weight },
        Coefficients { a, b: means[1].weight / weight },
    ];
    let answers = combined(simd, totals, coefficients);
    for (group, out) in out.into_iter().enumerate() {
        let is_defined = has_respondents(simd, totals[group], MIN_RESPONDENTS);
        answers[group].write(totals[group], means[group], is_defined, out);
    }
}

/// Each of two groups' combination of A and B.
#[simd]
fn combined<S: Simd>(
    simd: S,
    totals: [&GroupTotals; 2],
    [first, second]: [Coefficients<Lanes<S>>; 2],
) -> [AnalysedAnswer<S>; 2] {
    for_every_lane(
        simd,
        totals,
        #[inline(always)]
        |lane| {
            [
                AnalysedAnswer::new(first, pair_moments(simd, totals[0], lane).combine(first)),
                AnalysedAnswer::new(second, pair_moments(simd, totals[1], lane).combine(second)),
            ]
        },
    )
}

#[inline(always)]
fn has_respondents<S: Simd>(simd: S, totals: &GroupTotals, fewest: f64) -> Mask<S> {
    from_array(simd, &totals.weights.respondents).simd_ge(fewest)
}

/// A group's unweighted moments. They are valid only in the lanes that have as many respondents as
/// `lane`.
#[inline(always)]
fn pair_moments<S: Simd>(simd: S, totals: &GroupTotals, lane: usize) -> PairMoments<S> {
    let sums = totals.unweighted.map(
        #[inline(always)]
        |sums| from_array(simd, &sums),
    );
    PairMoments::from_sums(totals.weights.respondents[lane], [0.0; 2], sums)
}

/// The sum of a group's weights, and its weighted means of A and of B.
#[derive(Clone, Copy)]
struct WeightedMeans<S: Simd> {
    weight: Lanes<S>,
    a: Lanes<S>,
    b: Lanes<S>,
}

impl<S: Simd> WeightedMeans<S> {
    #[inline(always)]
    fn new(simd: S, totals: &GroupTotals) -> Self {
        let weight = sum_of(simd, &totals.weights.sums);
        let a = sum_of(simd, &totals.weighted_a) / weight;
        let b = sum_of(simd, &totals.weighted_b) / weight;
        Self { weight, a, b }
    }
}

/// The combination of A and B that is analysed in one group, with its unweighted moments.
#[derive(Clone, Copy)]
struct AnalysedAnswer<S: Simd> {
    coefficients: Coefficients<Lanes<S>>,
    /// The factor on the deviations from the mean. It allows for the estimation of a blend's
    /// weight.
    stretch: Lanes<S>,
    variance: Lanes<S>,
    third_moment: Lanes<S>,
}

impl<S: Simd> AnalysedAnswer<S> {
    #[inline(always)]
    fn new(coefficients: Coefficients<Lanes<S>>, moments: Moments<S>) -> Self {
        let Moments { variance, third_moment, .. } = moments;
        Self { coefficients, stretch: splat(variance.token(), 1.0), variance, third_moment }
    }

    /// Takes these `lanes` from `other`.
    #[inline(always)]
    fn replace(&mut self, lanes: Mask<S>, other: Self) {
        self.coefficients.a = lanes.select(other.coefficients.a, self.coefficients.a);
        self.coefficients.b = lanes.select(other.coefficients.b, self.coefficients.b);
        self.stretch = lanes.select(other.stretch, self.stretch);
        self.variance = lanes.select(other.variance, self.variance);
        self.third_moment = lanes.select(other.third_moment, self.third_moment);
    }

    /// Writes the scores, the moments and the mean. The mean is NaN unless it `is_defined`.
    #[inline(always)]
    fn write(
        &self,
        totals: &GroupTotals,
        means: WeightedMeans<S>,
        is_defined: Mask<S>,
        out: &mut LaneMeans,
    ) {
        self.write_scores(totals, means, out);
        let value = self.coefficients.a * means.a + self.coefficients.b * means.b;
        is_defined.select(value, splat(value.token(), f64::NAN)).store_array(&mut out.value);
    }

    /// Writes the scores and the moments.
    #[inline(always)]
    fn write_scores(&self, totals: &GroupTotals, means: WeightedMeans<S>, out: &mut LaneMeans) {
        let simd = self.stretch.token();
        // If the answers do not vary, the scores hold only rounding error, and are set to zero.
        let stretch = self.variance.simd_gt(0.0).select(self.stretch, splat(simd, 0.0));
        let on_a = self.coefficients.a * stretch / means.weight;
        let on_b = self.coefficients.b * stretch / means.weight;

        let (scores, weights) = (&mut out.cluster_scores, &totals.weights.sums);
        scores.resize(weights.len(), [0.0; LANES]);
        for ((score, total), weight) in scores.iter_mut().zip(&totals.weighted_a).zip(weights) {
            let residual = from_array(simd, total) - means.a * from_array(simd, weight);
            (residual * on_a).store_array(score);
        }
        for ((score, total), weight) in scores.iter_mut().zip(&totals.weighted_b).zip(weights) {
            let residual = from_array(simd, total) - means.b * from_array(simd, weight);
            add_to(score, residual * on_b);
        }
        out.moments = CentralMoments {
            second: self.variance.to_array(),
            third: self.third_moment.to_array(),
        };
    }
}

/// Analyses some groups in all eight surveys.
///
/// Moments are computed for one number of respondents at a time. So `analyse(lane)` is valid in
/// that lane, and in every lane whose groups have the same sizes. It is called for the first lane,
/// and again for each lane whose sizes differ from the first lane's because of non-response.
#[inline(always)]
fn for_every_lane<S: Simd, const GROUPS: usize>(
    simd: S,
    totals: [&GroupTotals; GROUPS],
    analyse: impl Fn(usize) -> [AnalysedAnswer<S>; GROUPS],
) -> [AnalysedAnswer<S>; GROUPS] {
    let mut is_like_first = Mask::splat(simd, true);
    for group in totals {
        is_like_first &=
            from_array(simd, &group.weights.respondents).simd_eq(group.weights.respondents[0]);
    }
    let mut groups = analyse(0);
    for lane in lanes_in(!is_like_first.to_bitmask()) {
        let only_lane = Mask::from_bitmask(simd, 1 << lane);
        for (group, in_lane) in groups.iter_mut().zip(analyse(lane)) {
            group.replace(only_lane, in_lane);
        }
    }
    groups
}
