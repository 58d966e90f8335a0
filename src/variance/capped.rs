//! Answers on a form that stops at K, where a yes adds nothing to those with X ≥ K.
//!
//! The difference in means is then P(Z = 1, X < K). Over the control group's share below the cap,
//! s, it is the prevalence θ among those people. Linearised, that is again a difference in means:
//! of Y/s in the treatment group, and of (X − θ(T − 1 + s))/s in the control group, where T is one
//! at the cap and zero below.

use super::WeightedMean;
use crate::lanes::*;
use crate::matrix::dot;
use crate::table::Moments;

/// The moments of those two, from the groups' own and the control group's share `at_top`.
#[inline(always)]
pub fn below_cap<S: Simd>(
    [treatment, control]: [Moments<S>; 2],
    at_top: Lanes<S>,
    cap: f64,
) -> [Moments<S>; 2] {
    let below = 1.0 - at_top;
    let prevalence = (treatment.mean - control.mean) / below;
    // T is one only where X is the cap, which gives their joint moments.
    let (gap, spread) = (cap - control.mean, at_top * below);
    let variance = control.variance - prevalence * (at_top * gap * 2.0 - prevalence * spread);
    let mixed = at_top * (gap * gap - control.variance) * 3.0
        - prevalence * (below - at_top) * (at_top * gap * 3.0 - prevalence * spread);
    let control = Moments {
        variance: variance.max(0.0),
        third_moment: control.third_moment - prevalence * mixed,
        ..control
    };
    [scaled(treatment, 1.0 / below), scaled(control, 1.0 / below)]
}

#[inline(always)]
fn scaled<S: Simd>(moments: Moments<S>, factor: Lanes<S>) -> Moments<S> {
    let Moments { mean, variance, third_moment: third, .. } = moments;
    let square = factor * factor;
    Moments {
        mean: mean * factor,
        variance: variance * square,
        third_moment: third * square * factor,
        ..moments
    }
}

/// For each group, what multiplies its answer and T, given the `gap` between the means.
#[inline(always)]
pub fn coefficients<S: Simd>(gap: Lanes<S>, at_top: Lanes<S>) -> [[Lanes<S>; 2]; 2] {
    let inverse = 1.0 / (1.0 - at_top);
    [[inverse, splat(gap.token(), 0.0)], [inverse, -gap * inverse * inverse]]
}

/// Their means under a sampling design, from the groups' own means and answers.
pub fn sampled_below_cap(
    means: [&WeightedMean; 2],
    answers: [&[f64]; 2],
    cap: f64,
) -> [WeightedMean; 2] {
    let top = |answer: &f64| f64::from(*answer >= cap);
    let at_top = dot(means[1].cell.shares(), &answers[1].iter().map(top).collect::<Vec<_>>());
    let gap = splat(baseline(), means[0].value - means[1].value);
    let coefficients =
        coefficients(gap, splat(baseline(), at_top)).map(|own| own.map(|lanes| lanes[0]));
    [0, 1].map(|group| {
        let [x, y] = coefficients[group];
        let linearised =
            answers[group].iter().map(|answer| x * answer + y * (top(answer) - at_top));
        WeightedMean::new(means[group].cell.clone(), &linearised.collect::<Vec<_>>())
    })
}
