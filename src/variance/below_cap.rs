//! The prevalence among people whose neutral count is below a cap K. For people with X ≥ K, a yes
//! does not change the answer.
//!
//! The difference in means then estimates P(Z = 1, X < K). Divided by the control group's share s
//! below the cap, it estimates the prevalence θ among those people. The linearised ratio is again a
//! difference in means: of Y/s in the treatment group, and of (X − θ(T − 1 + s))/s in the control
//! group, where the indicator T is one at the cap and zero below it.

use super::design::WeightedMean;
use super::double::Coefficients;
use crate::lanes::*;
use crate::matrix::dot;
use crate::table::{GroupSummary, LaneTables, Moments, Surveys};

/// The groups of a classic design, transformed so that their means give the prevalences below the
/// populations' `caps`. All the treatment groups come before all the control groups.
#[simd]
pub fn below_caps<S: Simd, T: Surveys<S>>(
    simd: S,
    surveys: &T,
    caps: &[Option<f64>],
) -> Vec<GroupSummary<S>> {
    let (mut groups, mut tables) = (Vec::new(), LaneTables::new(simd));
    for group in 0..2 * caps.len() {
        groups.push(GroupSummary::unpenalised(surveys.moments(simd, group)));
    }
    for (treatment, cap) in caps.iter().enumerate() {
        let Some(cap) = *cap else { continue };
        let control = treatment + caps.len();
        surveys.tables(simd, control, &mut tables);
        let mut at_cap = splat(simd, 0.0);
        for &(_, count) in tables.entries.iter().filter(|&&(answer, _)| answer >= cap) {
            at_cap += count;
        }
        let (treated, untreated) = (groups[treatment].moments, groups[control].moments);
        [groups[treatment].moments, groups[control].moments] =
            linearised_moments(treated, untreated, at_cap / tables.size, cap);
    }
    groups
}

/// The moments of the linearised answers, in the treatment and in the control group.
/// `share_at_cap` is the control group's.
#[inline(always)]
pub fn linearised_moments<S: Simd>(
    treatment: Moments<S>,
    control: Moments<S>,
    share_at_cap: Lanes<S>,
    cap: f64,
) -> [Moments<S>; 2] {
    let share_below = 1.0 - share_at_cap;
    let prevalence = (treatment.mean - control.mean) / share_below;
    // These are the moments of X − θT. T is one only where X = K, which gives their joint moments.
    let (cap_deviation, indicator_variance) = (cap - control.mean, share_at_cap * share_below);
    let covariance = share_at_cap * cap_deviation;
    let variance =
        control.variance - prevalence * (covariance * 2.0 - prevalence * indicator_variance);
    let third_change = share_at_cap * (cap_deviation * cap_deviation - control.variance) * 3.0
        - prevalence
            * (share_below - share_at_cap)
            * (covariance * 3.0 - prevalence * indicator_variance);
    let control = Moments {
        variance: variance.max(0.0),
        third_moment: control.third_moment - prevalence * third_change,
        ..control
    };
    [scaled(treatment, 1.0 / share_below), scaled(control, 1.0 / share_below)]
}

#[inline(always)]
fn scaled<S: Simd>(moments: Moments<S>, factor: Lanes<S>) -> Moments<S> {
    let square = factor * factor;
    Moments {
        mean: moments.mean * factor,
        variance: moments.variance * square,
        third_moment: moments.third_moment * square * factor,
        ..moments
    }
}

/// The linearised answers of the treatment and the control group, as combinations of the answer
/// (`a`) and the centred indicator T (`b`).
#[inline(always)]
pub fn linearised_coefficients<S: Simd>(
    difference_in_means: Lanes<S>,
    share_at_cap: Lanes<S>,
) -> [Coefficients<Lanes<S>>; 2] {
    let inverse = 1.0 / (1.0 - share_at_cap);
    let treatment = Coefficients { a: inverse, b: splat(inverse.token(), 0.0) };
    let control = Coefficients { a: inverse, b: -difference_in_means * inverse * inverse };
    [treatment, control]
}

/// The means of the linearised answers under a sampling design. The arguments and the result have
/// the treatment group first, and the control group second.
pub fn linearised_means(
    means: [&WeightedMean; 2],
    answers: [&[f64]; 2],
    cap: f64,
) -> [WeightedMean; 2] {
    let ([treatment, control], [_, control_answers]) = (means, answers);
    let indicator = |answer: &f64| f64::from(*answer >= cap);
    let indicators: Vec<f64> = control_answers.iter().map(indicator).collect();
    let share_at_cap = dot(control.cell.shares(), &indicators);
    let difference = splat(portable(), treatment.value - control.value);
    let coefficients = linearised_coefficients(difference, splat(portable(), share_at_cap));
    [0, 1].map(|group| {
        let (a, b) = (coefficients[group].a[0], coefficients[group].b[0]);
        let linearise = |answer: &f64| a * answer + b * (indicator(answer) - share_at_cap);
        let linearised: Vec<f64> = answers[group].iter().map(linearise).collect();
        WeightedMean::new(means[group].cell.clone(), &linearised)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, table_of};

    /// Half of the control group is at the cap of 2, and the means differ by 1/4, so θ = 1/2. The
    /// control group's answers 0, 1, 2, 2 are linearised to 0.5, 2.5, 3.5, 3.5.
    #[test]
    fn the_moments_are_those_of_the_linearised_answers() {
        let simd = portable();
        let (treatment, control) = (table_of(&[1, 1, 2, 2]), table_of(&[0, 1, 2, 2]));
        let [treatment, control] = linearised_moments(
            treatment.moments(simd),
            control.moments(simd),
            splat(simd, 0.5),
            2.0,
        );
        assert_close(treatment.mean[0] - control.mean[0], 0.5);
        assert_close(treatment.variance[0], 1.0);
        assert_close(control.variance[0], (4.0 + 0.0 + 1.0 + 1.0) / 4.0);
        assert_close(control.third_moment[0], (-8.0 + 0.0 + 1.0 + 1.0) / 4.0);
    }

    #[test]
    fn the_coefficients_give_the_same_answers() {
        let [_, control] = linearised_coefficients(splat(portable(), 0.25), splat(portable(), 0.5));
        let linearise =
            |answer: f64, at_cap: f64| (control.a * answer + control.b * (at_cap - 0.5))[0];
        assert_eq!(
            [linearise(0.0, 0.0), linearise(1.0, 0.0), linearise(2.0, 1.0)],
            [0.5, 2.5, 3.5]
        );
    }
}
