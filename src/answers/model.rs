//! The families, and the probabilities of answers that are bounded by a list's length or a cap.

use std::sync::LazyLock;

use super::beta_binomial::{ItemList, MAX_CORRELATION};
use super::count_family::{CountFamily, MIN_MEAN};
use super::derivatives::Derivatives;
use super::log_probability::{LogProbability, ProbabilitySum};
use super::mixture::ReportProbability;
use super::negative_binomial::MAX_DISPERSION;
use crate::elementary::exp;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::{MAX_LIST_LENGTH, MAX_TOP_CODE};

/// If the probability of reaching a cap is below this, computing it as one minus the other
/// probabilities would be inexact. The tail is then added up term by term, for at most
/// `MAX_TAIL_TERMS` terms.
const THIN_TAIL: f64 = 1e-6;
const MAX_TAIL_TERMS: usize = 2_000;

/// The logarithm of each whole number up to the largest cap.
static LOGARITHMS: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..=MAX_TOP_CODE).map(|k| libm::log(k.into())).collect());

/// A family of distributions for the neutral answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum Family {
    Poisson,
    NegativeBinomial,
    Binomial,
    BetaBinomial,
}

impl Family {
    /// The family that this one becomes at a dispersion of zero.
    #[inline(always)]
    pub fn without_dispersion(self) -> Self {
        match self {
            Self::Poisson | Self::NegativeBinomial => Self::Poisson,
            Self::Binomial | Self::BetaBinomial => Self::Binomial,
        }
    }

    /// Whether the family describes a list of items, rather than a count.
    #[inline(always)]
    pub fn is_list(self) -> bool {
        self.without_dispersion() == Self::Binomial
    }

    #[inline(always)]
    pub fn has_dispersion(self) -> bool {
        self != self.without_dispersion()
    }
}

/// Runs an expression with the type `$name` bound to the [`CountFamily`] of a [`Family`].
macro_rules! with_count_family {
    ($family:expr, $name:ident => $body:expr) => {
        match $family {
            $crate::answers::Family::Poisson => {
                type $name<S> = $crate::answers::Poisson<S>;
                $body
            }
            $crate::answers::Family::NegativeBinomial => {
                type $name<S> = $crate::answers::NegativeBinomial<S>;
                $body
            }
            $crate::answers::Family::Binomial | $crate::answers::Family::BetaBinomial => {
                unreachable!("a list's answers are bounded")
            }
        }
    };
}
pub(crate) use with_count_family;

/// A family, and the limits within which its answers were recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct AnswerModel {
    pub family: Family,
    /// The number of neutral items. A list's family needs it, and a count's ignores it.
    pub list_length: Option<u32>,
    /// The cap: the answer that stands for "this many or more".
    pub top_code: Option<u32>,
}

/// The parameters of a neutral distribution. In regression, the lanes hold different respondents,
/// whose lists may differ in length.
#[derive(Clone, Copy)]
pub struct NeutralParameters<S: Simd> {
    pub mean: Lanes<S>,
    pub dispersion: Lanes<S>,
    pub list_length: Lanes<S>,
}

/// The probabilities of the bounded reports 0, 1, 2, ..., given each sensitive answer.
pub struct ReportTable<S: Simd> {
    pub given_no: Vec<LogProbability<S>>,
    /// A yes adds one to the report, so `given_no` also serves for a yes. The exceptions are the
    /// report zero, and the last report, which may be a cap.
    first_given_yes: LogProbability<S>,
    last_given_yes: LogProbability<S>,
}

impl<S: Simd> ReportTable<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let impossible = LogProbability::impossible(simd);
        Self { given_no: Vec::new(), first_given_yes: impossible, last_given_yes: impossible }
    }

    #[inline(always)]
    pub fn given_yes(&self, report: usize) -> &LogProbability<S> {
        match report {
            0 => &self.first_given_yes,
            _ if report + 1 == self.given_no.len() => &self.last_given_yes,
            _ => &self.given_no[report - 1],
        }
    }
}

impl AnswerModel {
    /// Counts without a cap.
    pub const fn unbounded(family: Family) -> Self {
        Self { family, list_length: None, top_code: None }
    }

    pub fn check(&self) -> Result<()> {
        let is_within = |limit: Option<u32>, max| limit.is_none_or(|k| (1..=max).contains(&k));
        require(is_within(self.list_length, MAX_LIST_LENGTH), "list length")?;
        require(is_within(self.top_code, MAX_TOP_CODE), "top code")?;
        require(self.list_length.is_some() || !self.family.is_list(), "list")
    }

    /// Whether there is a largest answer.
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        self.family.is_list() || self.top_code.is_some()
    }

    /// The list's length, if the family is one that uses it.
    #[inline(always)]
    pub fn fitted_length(&self) -> Option<f64> {
        self.list_length.filter(|_| self.family.is_list()).map(f64::from)
    }

    #[inline(always)]
    pub fn max_dispersion(&self) -> f64 {
        if self.family.is_list() { MAX_CORRELATION } else { MAX_DISPERSION }
    }

    /// This mean and dispersion, with the model's list length in every lane.
    #[inline(always)]
    pub fn parameters<S: Simd>(
        &self,
        mean: Lanes<S>,
        dispersion: Lanes<S>,
    ) -> NeutralParameters<S> {
        let list_length = splat(mean.token(), self.fitted_length().unwrap_or(0.0));
        NeutralParameters { mean, dispersion, list_length }
    }

    /// Replaces `table` by the probabilities of all the reports of a bounded model.
    #[simd]
    pub fn tabulate_reports<S: Simd>(
        &self,
        simd: S,
        parameters: NeutralParameters<S>,
        table: &mut ReportTable<S>,
    ) {
        let NeutralParameters { mean, dispersion, list_length } = parameters;
        let ReportTable { given_no, last_given_yes, .. } = table;
        let cap = self.top_code.map(|cap| cap as usize);
        given_no.clear();
        if self.family.is_list() {
            let list = ItemList::new(mean, list_length);
            if self.family.has_dispersion() {
                list.push_beta_binomial(dispersion, given_no);
            } else {
                list.push_binomial(given_no);
            }
            // Only a yes can give the report J + 1.
            given_no.push(LogProbability::impossible(simd));
            if let Some(cap) = cap {
                merge_into_cap(given_no, cap);
            }
            let last = given_no.len() - 1;
            *last_given_yes = given_no[last - 1];
            if cap == Some(last) {
                *last_given_yes = last_given_yes.either(given_no[last]);
            }
        } else {
            *last_given_yes = with_count_family!(self.family, Count => {
                let family = Count::new(mean.max(MIN_MEAN), dispersion);
                push_capped_count(simd, &family, cap.unwrap_or(1), given_no)
            });
        }
    }

    /// The probability of one report in each lane, for a bounded model. An answer above the largest
    /// report counts as the largest. `scratch` is overwritten.
    #[inline(always)]
    pub fn report_probability<S: Simd>(
        &self,
        parameters: NeutralParameters<S>,
        answer: Lanes<S>,
        scratch: &mut ReportTable<S>,
    ) -> ReportProbability<S> {
        if self.family == Family::Binomial && self.top_code.is_none() {
            // The binomial has a closed form, so the other reports need not be tabulated.
            let list = ItemList::new(parameters.mean, parameters.list_length);
            let (binomial, answer) = (list.binomial(), answer.min(parameters.list_length + 1.0));
            let given_no = binomial.log_probability(answer);
            return ReportProbability::new(given_no, binomial.log_probability(answer - 1.0));
        }
        self.tabulate_reports(answer.token(), parameters, scratch);
        let (mut given_no, mut given_yes) = (scratch.given_no[0], *scratch.given_yes(0));
        for k in 1..scratch.given_no.len() {
            let is_reached = answer.simd_ge(k as f64);
            given_no = LogProbability::select(is_reached, scratch.given_no[k], given_no);
            given_yes = LogProbability::select(is_reached, *scratch.given_yes(k), given_yes);
        }
        ReportProbability::new(given_no, given_yes)
    }
}

/// Adds the probabilities of the answers above `cap` to that of the cap, and removes them.
#[inline(always)]
fn merge_into_cap<S: Simd>(probabilities: &mut Vec<LogProbability<S>>, cap: usize) {
    for k in (cap + 1..probabilities.len()).rev() {
        probabilities[k - 1] = probabilities[k - 1].either(probabilities[k]);
    }
    probabilities.truncate(cap + 1);
}

/// Appends a count's probabilities of the answers below `cap`, and then that of `cap` or more.
/// Returns the probability of `cap` − 1 or more, which is that of reaching the cap after a yes.
#[inline(always)]
fn push_capped_count<S: Simd>(
    simd: S,
    family: &impl CountFamily<S>,
    cap: usize,
    out: &mut Vec<LogProbability<S>>,
) -> LogProbability<S> {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let per_unit = linear_part(family, zero, one);
    let mut current = linear_part(family, one, zero);
    let (mut below_cap, mut below_last) = (ProbabilitySum::zero(simd), ProbabilitySum::zero(simd));
    let mut probability = zero;
    for k in 0..cap {
        // Each probability follows from the one before it, unless that one has underflowed.
        probability = if probability.simd_gt(1e-290).all_true() {
            probability * rise(simd, family, k)
        } else {
            exp(current.value.max(-700.0))
        };
        out.push(current);
        below_last = below_cap;
        below_cap.add(probability, current);
        current = current + per_unit + step_part(simd, family, k);
    }

    let mut is_thin = below_cap.total().simd_gt(1.0 - THIN_TAIL);
    if !is_thin.any_true() {
        out.push(below_cap.complement());
        return below_last.complement();
    }
    // If the terms still fall slowly at the last one allowed, their sum would not converge.
    is_thin &= rise(simd, family, cap + MAX_TAIL_TERMS).simd_lt(1.0 - 30.0 / MAX_TAIL_TERMS as f64);
    // The terms are summed as multiples of the first, so that none needs a logarithm.
    let (log_first, mut tail) = (current.value, ProbabilitySum::zero(simd));
    let mut multiple = is_thin.select(one, zero);
    for k in cap..cap + MAX_TAIL_TERMS {
        tail.add(multiple, current);
        multiple *= rise(simd, family, k + 1);
        multiple = multiple.simd_gt(tail.total() * 4e-18).select(multiple, zero);
        if !multiple.simd_gt(0.0).any_true() {
            break;
        }
        current =
            current + per_unit + LogProbability::new(zero, &step_derivatives(simd, family, k));
    }
    let tail = tail.log() + LogProbability::constant(log_first);
    out.push(LogProbability::select(is_thin & multiple.simd_eq(0.0), tail, below_cap.complement()));
    out[cap - 1].either(out[cap])
}

/// f(k)/f(k − 1).
#[inline(always)]
fn rise<S: Simd>(simd: S, family: &impl CountFamily<S>, k: usize) -> Lanes<S> {
    family.ratio_divisor(splat(simd, k as f64)) * (1.0 / k as f64)
}

#[inline(always)]
fn linear_part<S: Simd>(
    family: &impl CountFamily<S>,
    size: Lanes<S>,
    total: Lanes<S>,
) -> LogProbability<S> {
    let derivatives = family.linear_part_derivatives(size, total);
    LogProbability::new(family.linear_part(size, total), &derivatives)
}

/// log f(k + 1) − log f(k), apart from the linear part.
#[inline(always)]
fn step_part<S: Simd>(simd: S, family: &impl CountFamily<S>, k: usize) -> LogProbability<S> {
    let value = family.step_term(splat(simd, k as f64)) - LOGARITHMS[k + 1];
    LogProbability::new(value, &step_derivatives(simd, family, k))
}

#[inline(always)]
fn step_derivatives<S: Simd>(simd: S, family: &impl CountFamily<S>, k: usize) -> Derivatives<S> {
    let mut derivatives = Derivatives::zero(simd);
    family.add_step_derivatives(&mut derivatives, k, &[splat(simd, 1.0)]);
    derivatives
}

/// A neutral question's probabilities of the answers below `length`.
#[simd]
pub fn pmf<S: Simd>(
    simd: S,
    model: AnswerModel,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> Vec<f64> {
    let mut probabilities = Vec::with_capacity(length);
    if model.is_bounded() {
        let parameters = model.parameters(splat(simd, mean), splat(simd, dispersion));
        let mut table = ReportTable::new(simd);
        model.tabulate_reports(simd, parameters, &mut table);
        probabilities.extend(table.given_no.iter().map(|log| libm::exp(log.value[0])));
        probabilities.resize(length, 0.0);
        return probabilities;
    }
    with_count_family!(model.family, Count => {
        let family = Count::new(splat(simd, mean.max(MIN_MEAN)), splat(simd, dispersion));
        let mut step_terms = 0.0;
        for k in (0..length).map(|k| k as f64) {
            let linear = family.linear_part(splat(simd, 1.0), splat(simd, k))[0];
            let log = linear + step_terms - libm::lgamma(k + 1.0);
            probabilities.push(if mean > 0.0 || k == 0.0 { libm::exp(log) } else { 0.0 });
            step_terms += family.step_term(splat(simd, k))[0];
        }
    });
    probabilities
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, assert_within};

    fn list(family: Family, length: u32, top_code: Option<u32>) -> AnswerModel {
        AnswerModel { family, list_length: Some(length), top_code }
    }

    fn capped(family: Family, top_code: u32) -> AnswerModel {
        AnswerModel { family, list_length: None, top_code: Some(top_code) }
    }

    #[track_caller]
    fn assert_pmf(model: AnswerModel, mean: f64, dispersion: f64, expected: &[f64]) {
        let probabilities = pmf(portable(), model, mean, dispersion, expected.len());
        for (actual, &expected) in probabilities.into_iter().zip(expected) {
            assert_close(actual, expected);
        }
    }

    #[test]
    fn the_poisson_is_the_negative_binomial_without_dispersion() {
        let expected = [1.0, 2.0, 2.0, 4.0 / 3.0].map(|term| term * libm::exp(-2.0));
        assert_pmf(AnswerModel::unbounded(Family::Poisson), 2.0, 0.0, &expected);
        assert_pmf(AnswerModel::unbounded(Family::NegativeBinomial), 2.0, 0.0, &expected);
    }

    #[test]
    fn a_dispersion_of_one_gives_the_geometric_distribution() {
        let unbounded = AnswerModel::unbounded(Family::NegativeBinomial);
        assert_pmf(unbounded, 3.0, 1.0, &[1.0 / 4.0, 3.0 / 16.0, 9.0 / 64.0]);
        let capped = capped(Family::NegativeBinomial, 2);
        assert_pmf(capped, 3.0, 1.0, &[1.0 / 4.0, 3.0 / 16.0, 9.0 / 16.0, 0.0]);
    }

    #[test]
    fn a_thin_tail_keeps_its_precision() {
        // A geometric count with a mean of one reaches K with the probability 2⁻ᴷ.
        let probabilities = pmf(portable(), capped(Family::NegativeBinomial, 60), 1.0, 1.0, 61);
        assert_within(libm::log2(probabilities[60]), -60.0, 1e-10);
    }

    #[test]
    fn the_binomial_is_the_beta_binomial_without_correlation() {
        let expected = [8.0, 12.0, 6.0, 1.0, 0.0].map(|ways| ways / 27.0);
        assert_pmf(list(Family::Binomial, 3, None), 1.0, 0.0, &expected);
        assert_pmf(list(Family::BetaBinomial, 3, None), 1.0, 0.0, &expected);
    }

    #[test]
    fn a_uniform_item_probability_makes_every_answer_equally_likely() {
        // Beta(1, 1) has the mean 1/2, and gives the items a correlation of 1/3.
        assert_pmf(list(Family::BetaBinomial, 4, None), 2.0, 1.0 / 3.0, &[0.2; 5]);
        assert_pmf(list(Family::BetaBinomial, 4, Some(2)), 2.0, 1.0 / 3.0, &[0.2, 0.2, 0.6]);
    }

    #[test]
    fn a_yes_raises_the_report_unless_it_is_at_the_cap() {
        // Two fair items give the neutral answers 0, 1 and 2 in the proportions 1 : 2 : 1.
        let number = |value| splat(portable(), value);
        for (top_code, report, given_yes) in
            [(None, 2.0, 0.5), (None, 3.0, 0.25), (Some(2), 2.0, 0.75)]
        {
            let model = list(Family::Binomial, 2, top_code);
            let parameters = model.parameters(number(1.0), number(0.0));
            let probability = model.report_probability(
                parameters,
                number(report),
                &mut ReportTable::new(portable()),
            );
            assert_close(probability.log(number(1.0))[0], libm::log(given_yes));
        }
    }
}
