//! From a group's totals to its mean and its clusters' scores.
//!
//! A blend, and the estimate below a cap, are means of a combination of the two answers. So their
//! scores are that combination of the two answers' own.

use super::totals::Totals;
use crate::lanes::*;
use crate::sampling::ClusterSet;
use crate::table::{Moments, PowerSums};
use crate::variance::below_cap;
use crate::variance::design::LaneMeans;
use crate::variance::double::{Blend, PairMoments};

/// How one of a population's groups enters its estimate.
#[derive(Clone, Copy)]
struct Combination<S: Simd> {
    coefficients: [Lanes<S>; 2],
    /// What the deviations from the mean are multiplied by.
    stretch: Lanes<S>,
    moments: Moments<S>,
}

/// The sum of the weights, and the weighted means of the two answers.
#[derive(Clone, Copy)]
struct Means<S: Simd> {
    weight: Lanes<S>,
    answers: [Lanes<S>; 2],
}

#[inline(always)]
fn sum<S: Simd>(simd: S, clusters: &[LaneArray]) -> Lanes<S> {
    let mut sum = splat(simd, 0.0);
    for own in clusters {
        sum += from_array(simd, own);
    }
    sum
}

impl Totals {
    #[inline(always)]
    fn means<S: Simd>(&self, simd: S) -> Means<S> {
        let (weight, [first, second]) = (sum(simd, &self.weights), &self.answers);
        Means { weight, answers: [sum(simd, first) / weight, sum(simd, second) / weight] }
    }

    /// Right in the lanes that have as many respondents as this one.
    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, lane: usize) -> PairMoments<S> {
        let mut sums = [splat(simd, 0.0); 9];
        for (lanes, stored) in sums.iter_mut().zip(&self.powers) {
            *lanes = from_array(simd, stored);
        }
        PairMoments::from_sums(self.people[lane], [0.0; 2], sums.into())
    }

    /// Writes the scores, about these `means`.
    #[inline(always)]
    fn score<S: Simd>(&self, means: Means<S>, [x, y]: [Lanes<S>; 2], out: &mut Vec<LaneArray>) {
        let (simd, [firsts, seconds]) = (x.token(), &self.answers);
        let (x, y) = (x / means.weight, y / means.weight);
        out.resize(firsts.len(), [0.0; LANES]);
        for ((out, first), weight) in out.iter_mut().zip(firsts).zip(&self.weights) {
            ((from_array(simd, first) - means.answers[0] * from_array(simd, weight)) * x)
                .store_array(out);
        }
        for ((out, second), weight) in out.iter_mut().zip(seconds).zip(&self.weights) {
            add_to(
                out,
                (from_array(simd, second) - means.answers[1] * from_array(simd, weight)) * y,
            );
        }
    }
}

/// A group that stands by itself.
#[simd]
pub fn plain<S: Simd>(simd: S, totals: &Totals, out: &mut LaneMeans) {
    let ([first, _, second, _, _, third, ..], one) = (&totals.powers, splat(simd, 1.0));
    let sums = PowerSums {
        answers: from_array(simd, first),
        squares: from_array(simd, second),
        cubes: from_array(simd, third),
    };
    let means = totals.means(simd);
    write(
        [totals],
        [means],
        [out],
        2.0,
        #[inline(always)]
        |lane| {
            let moments = Moments::from_sums(totals.people[lane], 0.0, sums);
            [Combination { coefficients: [one, splat(simd, 0.0)], stretch: one, moments }]
        },
    );
}

/// A population's two groups, in the double design or under a cap.
#[simd]
pub fn together<S: Simd>(
    simd: S,
    site: &ClusterSet,
    totals: [&Totals; 2],
    mut out: [&mut LaneMeans; 2],
) {
    let (means, one) = ([totals[0].means(simd), totals[1].means(simd)], splat(simd, 1.0));
    let (gap, at_top) = (means[0].answers[0] - means[1].answers[0], means[1].answers[1]);
    let [of_treatment, of_control] = below_cap::linearised_coefficients(gap, at_top);
    let below_cap = [[of_treatment.a, of_treatment.b], [of_control.a, of_control.b]];
    write(
        totals,
        means,
        out.each_mut().map(|out| &mut **out),
        if site.is_paired() { 3.0 } else { 2.0 },
        #[inline(always)]
        |lane| {
            let own = [totals[0].moments(simd, lane), totals[1].moments(simd, lane)];
            let (coefficients, stretch, moments) = if site.is_paired() {
                let Blend { weight, inflation, groups } = Blend::new(simd, &own[0], &own[1]);
                (
                    [[weight, weight - 1.0]; 2],
                    inflation.sqrt(),
                    [groups[0].moments, groups[1].moments],
                )
            } else {
                (below_cap, one, [own[0].combine(of_treatment), own[1].combine(of_control)])
            };
            [
                Combination { coefficients: coefficients[0], stretch, moments: moments[0] },
                Combination { coefficients: coefficients[1], stretch, moments: moments[1] },
            ]
        },
    );
    if !site.is_paired() {
        // The control group's second answer counts only by its deviations.
        let seen =
            from_array(simd, &totals[1].powers[1]).simd_lt(from_array(simd, &totals[1].people));
        for (out, own) in out.into_iter().zip(means) {
            let value = own.answers[0] * below_cap[0][0];
            seen.select(value, splat(simd, f64::NAN)).store_array(&mut out.value);
        }
    }
}

/// `combinations` are right for a lane, and for all whose groups are as large. A group of fewer
/// than `fewest` leaves no value.
#[inline(always)]
fn write<S: Simd, const N: usize>(
    totals: [&Totals; N],
    means: [Means<S>; N],
    out: [&mut LaneMeans; N],
    fewest: f64,
    combinations: impl Fn(usize) -> [Combination<S>; N],
) {
    let (simd, mut found) = (means[0].weight.token(), combinations(0));
    let (mut alike, mut enough) = (Mask::splat(simd, true), Mask::splat(simd, true));
    for own in totals {
        alike &= from_array(simd, &own.people).simd_eq(own.people[0]);
        enough &= from_array(simd, &own.people).simd_ge(fewest);
    }
    let unlike = !alike.to_bitmask();
    for lane in (1..LANES).filter(|lane| unlike >> lane & 1 == 1) {
        let here = Mask::from_bitmask(simd, 1 << lane);
        for (all, own) in found.iter_mut().zip(combinations(lane)) {
            all.coefficients[0] = here.select(own.coefficients[0], all.coefficients[0]);
            all.coefficients[1] = here.select(own.coefficients[1], all.coefficients[1]);
            all.stretch = here.select(own.stretch, all.stretch);
            all.moments.variance = here.select(own.moments.variance, all.moments.variance);
            all.moments.third_moment =
                here.select(own.moments.third_moment, all.moments.third_moment);
        }
    }
    for (index, out) in out.into_iter().enumerate() {
        let (Combination { coefficients: [x, y], stretch, moments }, means) =
            (found[index], means[index]);
        // Without variation, what the weights leave is rounding.
        let stretch = moments.variance.simd_gt(0.0).select(stretch, splat(simd, 0.0));
        totals[index].score(means, [x * stretch, y * stretch], &mut out.cluster_scores);
        let value = x * means.answers[0] + y * means.answers[1];
        enough.select(value, splat(simd, f64::NAN)).store_array(&mut out.value);
        (out.moments.second, out.moments.third) =
            (moments.variance.to_array(), moments.third_moment.to_array());
    }
}
