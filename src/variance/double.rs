//! The double design, in which everyone answers two questions, A and B.
//!
//! The first group has the sensitive item in A, and the second group has it in B. For any weight w,
//! the mean of the *blend* U = wA − (1 − w)B then differs between the groups by the prevalence. So
//! once w is chosen, the two groups are like the treatment and the control group of a classic
//! design, and every test of a contrast applies.

use super::contrast::Term;
use super::estimate::Estimate;
use super::welch::welch;
use crate::lanes::*;
use crate::table::{GroupSummary, Moments};

/// If two sums of squares cancel to less than this share of their size, the remainder is treated as
/// rounding error.
const ROUNDING: f64 = 1e-12;

/// The coefficients of a linear combination of a respondent's two answers.
#[derive(Clone, Copy)]
pub struct Coefficients<T> {
    pub a: T,
    pub b: T,
}

/// How many respondents gave a pair of answers. An answer that was not given is NaN.
#[derive(Clone, Copy)]
pub struct PairCount {
    pub a: f64,
    pub b: f64,
    pub count: f64,
}

/// The sums of the products of two answers, up to the third degree. `aab` is ΣA²B, and so on.
#[derive(Clone, Copy, Default)]
pub struct PairSums<T> {
    pub a: T,
    pub b: T,
    pub aa: T,
    pub ab: T,
    pub bb: T,
    pub aaa: T,
    pub aab: T,
    pub abb: T,
    pub bbb: T,
}

/// The exponents of A and of B in each field of [`PairSums`], in the order of the fields.
pub const PAIR_EXPONENTS: [(u32, u32); 9] =
    [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)];

impl<T> From<[T; 9]> for PairSums<T> {
    #[inline(always)]
    fn from([a, b, aa, ab, bb, aaa, aab, abb, bbb]: [T; 9]) -> Self {
        Self { a, b, aa, ab, bb, aaa, aab, abb, bbb }
    }
}

impl<T: Copy> PairSums<T> {
    #[inline(always)]
    pub fn map<U>(&self, function: impl Fn(T) -> U) -> PairSums<U> {
        PairSums {
            a: function(self.a),
            b: function(self.b),
            aa: function(self.aa),
            ab: function(self.ab),
            bb: function(self.bb),
            aaa: function(self.aaa),
            aab: function(self.aab),
            abb: function(self.abb),
            bbb: function(self.bbb),
        }
    }
}

/// How many of a group's respondents answered each question, and how many answered both.
#[derive(Clone, Copy)]
struct Answered {
    a: f64,
    b: f64,
    both: f64,
}

/// The joint moments of one group's two answers, in eight surveys.
#[derive(Clone, Copy)]
pub struct PairMoments<S: Simd> {
    size: f64,
    answered: Answered,
    mean_a: Lanes<S>,
    mean_b: Lanes<S>,
    /// The sums of the products of the deviations from those means.
    central: PairSums<Lanes<S>>,
}

impl<S: Simd> PairMoments<S> {
    /// The moments of an observed group, in which some may have answered only one question.
    #[inline(always)]
    pub fn from_counts(simd: S, pairs: &[PairCount]) -> Self {
        // Each sum is over the respondents who gave the answers that it needs.
        let sum = |value: &dyn Fn(f64, f64) -> f64| {
            let terms = pairs.iter().map(|pair| pair.count * value(pair.a, pair.b));
            terms.filter(|term| !term.is_nan()).sum::<f64>()
        };
        let is_given = |answer: f64| f64::from(!answer.is_nan());
        let answered = Answered {
            a: sum(&|a, _| is_given(a)),
            b: sum(&|_, b| is_given(b)),
            both: sum(&|a, b| is_given(a + b)),
        };
        let (mean_a, mean_b) = (sum(&|a, _| a) / answered.a, sum(&|_, b| b) / answered.b);
        let power = |x: f64, exponent: u32| (0..exponent).fold(1.0, |product, _| product * x);
        let central =
            PAIR_EXPONENTS.map(|(i, j)| sum(&|a, b| power(a - mean_a, i) * power(b - mean_b, j)));
        Self {
            size: sum(&|_, _| 1.0),
            answered,
            mean_a: splat(simd, mean_a),
            mean_b: splat(simd, mean_b),
            central: PairSums::from(central).map(|sum| splat(simd, sum)),
        }
    }

    /// The moments of complete pairs, from sums that were taken about the pair `origin`.
    #[inline(always)]
    pub fn from_sums(size: f64, origin: [f64; 2], sums: PairSums<Lanes<S>>) -> Self {
        let (PairSums { a, b, .. }, inverse_size) = (sums, 1.0 / size);
        let (shift_a, shift_b, zero) = (a * inverse_size, b * inverse_size, splat(a.token(), 0.0));
        let aa = (sums.aa * size - a * a) * inverse_size;
        let ab = (sums.ab * size - a * b) * inverse_size;
        let bb = (sums.bb * size - b * b) * inverse_size;
        let aaa = sums.aaa - shift_a * (aa * 3.0 + a * shift_a);
        let aab = sums.aab - shift_a * (ab * 2.0 + b * shift_a) - shift_b * aa;
        let abb = sums.abb - shift_b * (ab * 2.0 + a * shift_b) - shift_a * bb;
        let bbb = sums.bbb - shift_b * (bb * 3.0 + b * shift_b);
        Self {
            size,
            answered: Answered { a: size, b: size, both: size },
            mean_a: shift_a + origin[0],
            mean_b: shift_b + origin[1],
            central: PairSums { a: zero, b: zero, aa, ab, bb, aaa, aab, abb, bbb },
        }
    }

    /// The moments of xA + yB. A respondent who gave only one answer still counts in the mean of
    /// that answer.
    #[inline(always)]
    pub fn combine(&self, Coefficients { a: x, b: y }: Coefficients<Lanes<S>>) -> Moments<S> {
        let PairSums { aa, ab, bb, aaa, aab, abb, bbb, .. } = self.central;
        let (size, inverse_size) = (self.size, 1.0 / self.size);
        let mean = x * self.mean_a + y * self.mean_b;
        // If fewer people answered a question, each of their answers has more weight in the mean.
        let (x, y) = (x * (size / self.answered.a), y * (size / self.answered.b));
        let separate_squares = x * x * aa + y * y * bb;
        let squares = separate_squares + x * y * ab * 2.0;
        let has_variation = squares.simd_gt(separate_squares * ROUNDING);
        let variance = has_variation.select(squares, splat(x.token(), 0.0)) * inverse_size;
        let cubes = x * x * (x * aaa + y * aab * 3.0) + y * y * (x * abb * 3.0 + y * bbb);
        Moments { size, inverse_size, mean, variance, third_moment: cubes * inverse_size }
    }
}

/// Welch's test of the first group's mean of xA + yB less the second group's, for a given x and y.
#[inline(always)]
pub fn pair_contrast<S: Simd>(
    first: &PairMoments<S>,
    second: &PairMoments<S>,
    coefficients: Coefficients<Lanes<S>>,
) -> Estimate<S> {
    difference(first.combine(coefficients), second.combine(coefficients))
}

#[inline(always)]
fn difference<S: Simd>(first: Moments<S>, second: Moments<S>) -> Estimate<S> {
    let groups = [GroupSummary::unpenalised(first), GroupSummary::unpenalised(second)];
    welch(first.mean.token(), &groups[..], &Term::DIFFERENCE)
}

/// One population's two groups, with each respondent's answers blended into one.
#[derive(Clone, Copy)]
pub struct Blend<S: Simd> {
    /// The weight w of the first question.
    pub weight: Lanes<S>,
    /// The factor on the variance that allows for the estimation of w. The `groups` already include
    /// it.
    pub inflation: Lanes<S>,
    pub groups: [GroupSummary<S>; 2],
}

impl<S: Simd> Blend<S> {
    /// Blends the answers with the weight that minimises the variance.
    ///
    /// Estimating the weight multiplies the variance by 1 + (1 + t²)/ν, and uses up one of
    /// Satterthwaite's ν degrees of freedom. Here t is the statistic for the difference between the
    /// two questions' separate estimates.
    #[inline(always)]
    pub fn new(simd: S, first: &PairMoments<S>, second: &PairMoments<S>) -> Self {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let weight = best_weight(simd, first, second);
        let coefficients = Coefficients { a: weight, b: weight - 1.0 };
        let (first_blend, second_blend) =
            (first.combine(coefficients), second.combine(coefficients));
        let inverse_df = difference(first_blend, second_blend).inverse_df;
        let inverse_df = inverse_df.is_nan().select(zero, inverse_df);

        // The groups' means of A + B differ by the first question's estimate less the second's.
        let Estimate { value, variance, .. } =
            pair_contrast(first, second, Coefficients { a: one, b: one });
        let t_squared = variance.simd_gt(0.0).select(value * value / variance, zero);
        let inflation = (t_squared + 1.0) * inverse_df + 1.0;

        let df_penalty = 1.0 / (1.0 - inverse_df);
        let mut groups = [
            GroupSummary { moments: first_blend, df_penalty },
            GroupSummary { moments: second_blend, df_penalty },
        ];
        for group in &mut groups {
            group.moments.variance *= inflation;
            group.moments.third_moment *= inflation * inflation.sqrt();
        }
        Self { weight, inflation, groups }
    }
}

/// The weight that minimises the variance. If everyone gave both answers, it is
/// (S_BB + S_AB)/(S_AA + S_BB + 2S_AB).
///
/// The sums of squares and products S are pooled over the groups, because separate ones would bias
/// the estimate.
#[inline(always)]
fn best_weight<S: Simd>(simd: S, first: &PairMoments<S>, second: &PairMoments<S>) -> Lanes<S> {
    let (m, n) = (first.answered, second.answered);
    let per_person = |count: f64| 1.0 / count.max(1.0);
    let overlap = |group: Answered| group.both / (group.a * group.b);
    // These are the variances of the two questions' separate estimates, and minus their covariance.
    let variance_a =
        (first.central.aa + second.central.aa) * (per_person(m.a + n.a) * (1.0 / m.a + 1.0 / n.a));
    let variance_b =
        (first.central.bb + second.central.bb) * (per_person(m.b + n.b) * (1.0 / m.b + 1.0 / n.b));
    let cross = (first.central.ab + second.central.ab)
        * (per_person(m.both + n.both) * (overlap(m) + overlap(n)));
    let total = variance_a + variance_b + cross * 2.0;
    let is_determined = total.simd_gt((variance_a + variance_b) * ROUNDING);
    is_determined.select((variance_b + cross) / total, splat(simd, 0.5))
}

/// Each respondent's xA + yB, for use under a sampling design.
///
/// A missing answer is replaced by the question's mean, and the deviations of the observed answers
/// are scaled up to compensate. The mean of the result, weighted by `shares`, is therefore the same
/// combination of the two questions' separate means. The deviations are also multiplied by the
/// square root of `inflation`.
pub fn combined_answers(
    shares: &[f64],
    [answers_a, answers_b]: [&[f64]; 2],
    coefficients: Coefficients<f64>,
    inflation: f64,
) -> Vec<f64> {
    let mut combined = vec![0.0; shares.len()];
    for (answers, coefficient) in [(answers_a, coefficients.a), (answers_b, coefficients.b)] {
        let given = || shares.iter().zip(answers).filter(|(_, answer)| !answer.is_nan());
        let answered_share: f64 = given().map(|(share, _)| share).sum();
        let mean = given().map(|(share, answer)| share * answer).sum::<f64>() / answered_share;
        let stretch = inflation.sqrt() / answered_share;
        for (value, answer) in combined.iter_mut().zip(answers) {
            let deviation = if answer.is_nan() { 0.0 } else { answer - mean };
            *value += coefficient * (mean + stretch * deviation);
        }
    }
    combined
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, table_of};

    fn group<S: Simd>(simd: S, pairs: &[(f64, f64)]) -> PairMoments<S> {
        let counts: Vec<_> = pairs.iter().map(|&(a, b)| PairCount { a, b, count: 1.0 }).collect();
        PairMoments::from_counts(simd, &counts)
    }

    #[test]
    fn a_blend_takes_the_weight_of_least_variance_and_pays_for_it() {
        // In each group S_AA = 4, S_BB = 16 and S_AB = 0, so w = 4/5 and U has the squares 3.2.
        // Equal groups of four have 6 df. The means of A + B differ by 1, with the variance 10/3.
        let simd = portable();
        let first = group(simd, &[(1.0, 0.0), (1.0, 4.0), (3.0, 0.0), (3.0, 4.0)]);
        let second = group(simd, &[(0.0, 0.0), (0.0, 4.0), (2.0, 0.0), (2.0, 4.0)]);
        let blend = Blend::new(simd, &first, &second);
        let inflation = 1.0 + (1.0 + 0.3) / 6.0;
        assert_close(blend.weight[0], 0.8);
        assert_close(blend.inflation[0], inflation);
        let estimate = welch(simd, &blend.groups[..], &Term::DIFFERENCE);
        assert_close(estimate.value[0], 0.8);
        assert_close(estimate.variance[0], 2.0 * (3.2 / 3.0 / 4.0) * inflation);
        assert_close(1.0 / estimate.inverse_df[0], 5.0);
    }

    #[test]
    fn a_combination_has_the_moments_of_the_combined_answers() {
        // For the pairs (0, 1), (1, 0) and (3, 2), the values of 2A + B are 1, 2 and 8.
        let number = |value| splat(portable(), value);
        let sums = PairSums::from([4.0, 3.0, 10.0, 6.0, 5.0, 28.0, 18.0, 12.0, 9.0]).map(number);
        let observed = group(portable(), &[(0.0, 1.0), (1.0, 0.0), (3.0, 2.0)]);
        let expected = table_of(&[1, 2, 8]).moments(portable());
        for pairs in [observed, PairMoments::from_sums(3.0, [0.0; 2], sums)] {
            let moments = pairs.combine(Coefficients { a: number(2.0), b: number(1.0) });
            assert_close(moments.mean[0], expected.mean[0]);
            assert_close(moments.variance[0], expected.variance[0]);
            assert_close(moments.third_moment[0], expected.third_moment[0]);
        }
    }

    #[test]
    fn each_mean_takes_everyone_who_answered_its_question() {
        // A has the mean 3 among all four, and B has the mean 2 among the first two.
        let answers = [[0.0, 2.0, 4.0, 6.0], [1.0, 3.0, f64::NAN, f64::NAN]];
        let coefficients = Coefficients { a: 1.0, b: -1.0 };
        let combined = combined_answers(&[0.25; 4], [&answers[0], &answers[1]], coefficients, 1.0);
        assert_eq!(combined, [0.0, -2.0, 2.0, 4.0]);
    }
}
