//! The double design, in which everyone answers two questions, A and B.
//!
//! The first group has the sensitive item in A, and the second in B. Each respondent's blend
//! U = wA − (1 − w)B then differs between the groups by the prevalence, whatever w is. So with the
//! best w the two groups are a classic design's treatment and control group, and every test applies.

use super::independent::welch;
use super::{Estimate, Term};
use crate::lanes::*;
use crate::table::{GroupSummary, Moments};

/// The pairs of answers of eight groups of one size. Some may have given only one of the two.
#[derive(Clone, Copy)]
pub struct PairMoments<S: Simd> {
    size: f64,
    /// How many answered A, B, and both.
    answered: [f64; 3],
    means: [Lanes<S>; 2],
    /// Sums of products of the deviations: AA, AB, BB; and AAA, AAB, ABB, BBB.
    second: [Lanes<S>; 3],
    third: [Lanes<S>; 4],
}

/// The powers of A and B whose sums give a `PairMoments`. The first five give all but the skewness.
pub const POWERS: [(u32, u32); 9] =
    [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)];

impl<S: Simd> PairMoments<S> {
    /// From pairs of answers, with NaN for none, and how many gave each.
    #[inline(always)]
    pub fn of(simd: S, pairs: &[([f64; 2], f64)]) -> Self {
        let sum = |value: &dyn Fn([f64; 2]) -> f64| {
            let terms = pairs.iter().map(|&(pair, count)| count * value(pair));
            terms.filter(|term| !term.is_nan()).sum::<f64>()
        };
        let given = |answer: f64| f64::from(!answer.is_nan());
        let answered =
            [sum(&|[a, _]| given(a)), sum(&|[_, b]| given(b)), sum(&|[a, b]| given(a + b))];
        let means = [sum(&|[a, _]| a) / answered[0], sum(&|[_, b]| b) / answered[1]];
        let power = |x: f64, times: u32| (0..times).fold(1.0, |product, _| product * x);
        let [_, _, aa, ab, bb, aaa, aab, abb, bbb] =
            POWERS.map(|(i, j)| sum(&|[a, b]| power(a - means[0], i) * power(b - means[1], j)));
        Self {
            size: sum(&|_| 1.0),
            answered,
            means: [splat(simd, means[0]), splat(simd, means[1])],
            second: [splat(simd, aa), splat(simd, ab), splat(simd, bb)],
            third: [splat(simd, aaa), splat(simd, aab), splat(simd, abb), splat(simd, bbb)],
        }
    }

    /// From the sums of the `POWERS` of complete pairs, taken about `origin`.
    #[inline(always)]
    pub fn from_sums(size: f64, origin: [f64; 2], sums: [Lanes<S>; 9]) -> Self {
        let ([a, b, aa, ab, bb, aaa, aab, abb, bbb], share) = (sums, 1.0 / size);
        let (x, y) = (a * share, b * share);
        let (aa, ab, bb) =
            ((aa * size - a * a) * share, (ab * size - a * b) * share, (bb * size - b * b) * share);
        Self {
            size,
            answered: [size; 3],
            means: [x + origin[0], y + origin[1]],
            second: [aa, ab, bb],
            third: [
                aaa - x * (aa * 3.0 + a * x),
                aab - x * (ab * 2.0 + b * x) - y * aa,
                abb - y * (ab * 2.0 + a * y) - x * bb,
                bbb - y * (bb * 3.0 + b * y),
            ],
        }
    }

    /// The moments of xA + yB. Whoever gave one answer counts in that one's mean.
    #[inline(always)]
    pub fn combined(&self, [x, y]: [Lanes<S>; 2]) -> GroupSummary<S> {
        let Self { size, answered, second: [aa, ab, bb], third: [aaa, aab, abb, bbb], .. } = *self;
        let (mean, share) = (x * self.means[0] + y * self.means[1], 1.0 / size);
        let (x, y) = (x * (size / answered[0]), y * (size / answered[1]));
        let apart = x * x * aa + y * y * bb;
        let squares = apart + x * y * ab * 2.0;
        // Where the two cancel, what is left is rounding.
        let variance =
            squares.simd_gt(apart * 1e-12).select(squares, splat(x.token(), 0.0)) * share;
        let third = (x * x * (x * aaa + y * aab * 3.0) + y * y * (x * abb * 3.0 + y * bbb)) * share;
        GroupSummary::unpenalised(Moments {
            size,
            inverse_size: share,
            mean,
            variance,
            third_moment: third,
        })
    }
}

const GAP: [Term; 2] = [Term::new(0, 1.0), Term::new(1, -1.0)];

/// The first group's mean of xA + yB less the second's, for coefficients that are given.
#[inline(always)]
pub fn contrast<S: Simd>(
    simd: S,
    first: &PairMoments<S>,
    second: &PairMoments<S>,
    coefficients: [Lanes<S>; 2],
) -> Estimate<S> {
    welch(simd, &[first.combined(coefficients), second.combined(coefficients)][..], &GAP)
}

/// One population's two groups, each with one blended answer for each respondent.
#[derive(Clone, Copy)]
pub struct Blend<S: Simd> {
    /// The first question's, w.
    pub weight: Lanes<S>,
    /// What estimating w multiplies the variance by. The groups include it.
    pub inflation: Lanes<S>,
    pub groups: [GroupSummary<S>; 2],
}

impl<S: Simd> Blend<S> {
    #[inline(always)]
    pub fn of(simd: S, first: &PairMoments<S>, second: &PairMoments<S>) -> Self {
        let weight = best_weight(simd, first, second);
        // The first question's estimate less the second's.
        let disagreement = contrast(simd, first, second, [splat(simd, 1.0); 2]);
        let blend = [weight, weight - 1.0];
        let mut groups = [first.combined(blend), second.combined(blend)];
        let inverse_df = welch(simd, &groups[..], &GAP).inverse_df;
        let t_squared = disagreement.value * disagreement.value / disagreement.variance;
        let t_squared = disagreement.variance.simd_gt(0.0).select(t_squared, splat(simd, 0.0));
        let inverse_df = inverse_df.is_nan().select(splat(simd, 0.0), inverse_df);
        let inflation = (t_squared + 1.0) * inverse_df + 1.0;
        // The weight also takes one of Satterthwaite's degrees of freedom.
        let df_penalty = 1.0 / (1.0 - inverse_df);
        for group in &mut groups {
            group.moments.variance *= inflation;
            group.moments.third_moment *= inflation * inflation.sqrt();
            group.df_penalty = df_penalty;
        }
        Self { weight, inflation, groups }
    }
}

/// The covariances are pooled over the groups: each one's own would bias the estimate.
#[inline(always)]
fn best_weight<S: Simd>(simd: S, first: &PairMoments<S>, second: &PairMoments<S>) -> Lanes<S> {
    let pooled = |k: usize, answered: usize| {
        let count = first.answered[answered] + second.answered[answered];
        (first.second[k] + second.second[k], 1.0 / count.max(1.0))
    };
    let overlap = |[a, b, both]: [f64; 3]| [1.0 / a, both / (a * b), 1.0 / b];
    let (of_first, of_second) = (overlap(first.answered), overlap(second.answered));
    // The variances of the two questions' own estimates, and their covariance with its sign turned.
    let mut parts = [splat(simd, 0.0); 3];
    for (k, answered) in [0, 2, 1].into_iter().enumerate() {
        let (sum, share) = pooled(k, answered);
        parts[k] = sum * (share * (of_first[k] + of_second[k]));
    }
    let [a, both, b] = parts;
    let total = a + b + both * 2.0;
    total.simd_gt((a + b) * 1e-12).select((b + both) / total, splat(simd, 0.5))
}

/// Each respondent's xA + yB, such that its mean by these `shares` is that of the two questions'
/// own means. Its spread about that mean is multiplied by the root of `inflation`.
pub fn combined_answers(
    shares: &[f64],
    answers: [&[f64]; 2],
    coefficients: [f64; 2],
    inflation: f64,
) -> Vec<f64> {
    let mut combined = vec![0.0; shares.len()];
    for (answers, coefficient) in answers.into_iter().zip(coefficients) {
        let given = || shares.iter().zip(answers).filter(|(_, answer)| !answer.is_nan());
        let answered: f64 = given().map(|(share, _)| share).sum();
        let mean = given().map(|(share, answer)| share * answer).sum::<f64>() / answered;
        let stretch = inflation.sqrt() / answered;
        for (value, answer) in combined.iter_mut().zip(answers) {
            let deviation = if answer.is_nan() { 0.0 } else { answer - mean };
            *value += coefficient * (mean + stretch * deviation);
        }
    }
    combined
}
