//! One question's log-likelihood and its derivatives, as a sum over the question's groups.

use std::cell::{RefCell, RefMut};

use super::layout::{Parameters, Question, QuestionLayout};
use crate::answers::{
    AnswerModel, CountFamily, DISPERSION, Derivatives, LogProbability, MIN_MEAN, MixtureSums,
    ReportProbability, ReportTable, Rescaled, mixture_factor,
};
use crate::elementary::ln;
use crate::lanes::*;
use crate::table::{LaneTables, Surveys, Table, count_exceeding};

/// What the likelihood needs of all the answers to one question, in eight surveys.
pub struct PooledAnswers<S: Simd> {
    /// The number of respondents, and the sum of their answers.
    pub size: f64,
    pub total: Lanes<S>,
    /// If the family has a dispersion: the variance of the answers, and how many answers exceed
    /// each of 0, 1, 2, ...
    pub variance: Lanes<S>,
    pub exceeding: Vec<Lanes<S>>,
    /// If the answers are bounded: each group's frequencies, indexed by answer.
    frequencies: Vec<Vec<Lanes<S>>>,
    /// Their probabilities are needed too often to be allocated each time.
    reports: RefCell<ReportScratch<S>>,
}

impl<S: Simd> PooledAnswers<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            size: 0.0,
            total: splat(simd, 0.0),
            variance: splat(simd, 0.0),
            exceeding: Vec::new(),
            frequencies: Vec::new(),
            reports: RefCell::new(ReportScratch {
                table: ReportTable::new(simd),
                rescaled: Vec::new(),
            }),
        }
    }

    /// Replaces the contents by those of the question's groups.
    #[inline(always)]
    pub fn pool(&mut self, simd: S, question: &Question, tables: &[LaneTables<S>]) {
        let zero = splat(simd, 0.0);
        (self.size, self.total, self.variance) = (0.0, zero, zero);
        self.exceeding.clear();
        for group in question.groups() {
            self.size += tables[group].size;
            self.total += tables[group].total;
        }
        if question.answer_model.is_bounded() {
            self.frequencies.resize(tables.len(), Vec::new());
            for group in question.groups() {
                self.frequencies[group].clear();
                tables[group].add_to(&mut self.frequencies[group]);
            }
        }
        if question.answer_model.family.has_dispersion() {
            let (mean, frequencies) = (self.total / self.size, &mut self.exceeding);
            for group in question.groups() {
                tables[group].add_to(frequencies);
            }
            for (answer, &count) in frequencies.iter().enumerate() {
                let deviation = answer as f64 - mean;
                self.variance += count * deviation * deviation * (1.0 / self.size);
            }
            count_exceeding(frequencies);
        }
    }
}

/// One question's answers, and the model that is being fitted to them.
#[derive(Clone, Copy)]
pub struct QuestionData<'a, S: Simd> {
    pub question: &'a Question,
    /// This is the question's model, except while a search tries it without its dispersion.
    pub model: AnswerModel,
    /// The tables of all the survey's groups.
    pub tables: &'a [LaneTables<S>],
    pub pooled: &'a PooledAnswers<S>,
}

/// A question's log-likelihood at one neutral mean and dispersion, up to a constant.
///
/// It is a *neutral part*, which no prevalence changes, plus a part for each treatment group. The
/// searches run on the derivatives, and need the values only to choose among peaks.
pub trait Loglik<'a, S: Simd> {
    fn has_dispersion(model: &AnswerModel) -> bool;
    fn new(data: QuestionData<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self;
    fn neutral_value(&self) -> Lanes<S>;
    fn neutral_derivatives(&self) -> Derivatives<S>;
    fn treatment_value(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S>;
    fn treatment_derivatives(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S>;
}

/// Runs an expression with the type `$name` bound to the [`Loglik`] of an [`AnswerModel`].
macro_rules! with_loglik {
    ($model:expr, $name:ident => $body:expr) => {
        if $model.is_bounded() {
            type $name<'a, S> = $crate::likelihood::loglik::BoundedLoglik<'a, S>;
            $body
        } else {
            $crate::answers::with_count_family!($model.family, Count => {
                type $name<'a, S> = $crate::likelihood::loglik::UnboundedLoglik<'a, S, Count<S>>;
                $body
            })
        }
    };
}
pub(super) use with_loglik;

/// The log-likelihood of counts without a cap.
///
/// The neutral part treats all the answers as if nobody had said yes, and leaves out the
/// factorials. A treatment group's part is the sum of the logarithms of its mixture factors.
pub struct UnboundedLoglik<'a, S: Simd, F> {
    family: F,
    data: QuestionData<'a, S>,
}

impl<'a, S: Simd, F: CountFamily<S>> Loglik<'a, S> for UnboundedLoglik<'a, S, F> {
    #[inline(always)]
    fn has_dispersion(_: &AnswerModel) -> bool {
        F::HAS_DISPERSION
    }

    #[inline(always)]
    fn new(data: QuestionData<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        Self { family: F::new(mean, dispersion), data }
    }

    #[inline(always)]
    fn neutral_value(&self) -> Lanes<S> {
        let (pooled, simd) = (self.data.pooled, self.data.pooled.total.token());
        let mut sum = self.family.linear_part(splat(simd, pooled.size), pooled.total);
        // The term of step 0 is zero.
        for (step, &count) in pooled.exceeding.iter().enumerate().skip(1) {
            sum += count * self.family.step_term(splat(simd, step as f64));
        }
        sum
    }

    #[inline(always)]
    fn neutral_derivatives(&self) -> Derivatives<S> {
        let (pooled, simd) = (self.data.pooled, self.data.pooled.total.token());
        let mut sums = self.family.linear_part_derivatives(splat(simd, pooled.size), pooled.total);
        let exceeding = pooled.exceeding.get(1..).unwrap_or_default();
        self.family.add_step_derivatives(&mut sums, 1, exceeding);
        sums
    }

    #[inline(always)]
    fn treatment_value(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        let (simd, table) = (prevalence.token(), &self.data.tables[group]);
        let (zero, zeros) = table.zero_entry();
        let mut sum = zeros * ln(mixture_factor(prevalence, self.family.ratio(zero)));
        for &(answer, count) in &table.entries {
            sum += count * ln(mixture_factor(prevalence, self.family.ratio(splat(simd, answer))));
        }
        sum
    }

    #[inline(always)]
    fn treatment_derivatives(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        let (simd, table) = (prevalence.token(), &self.data.tables[group]);
        let mut sums = MixtureSums::new(&self.family, prevalence);
        // The answers go two at a time. Zero goes with the odd one out, or with an empty entry.
        let (pairs, odd) = table.entries.as_chunks();
        let (odd_answer, odd_count) = odd.first().copied().unwrap_or((1.0, splat(simd, 0.0)));
        let (zero, zeros) = table.zero_entry();
        sums.add_two([zero, splat(simd, odd_answer)], [zeros, odd_count]);
        for &[(a, count_a), (b, count_b)] in pairs {
            sums.add_two([splat(simd, a), splat(simd, b)], [count_a, count_b]);
        }
        sums.derivatives(table.size)
    }
}

/// Buffers for the probabilities of all the reports of a bounded model.
struct ReportScratch<S: Simd> {
    table: ReportTable<S>,
    /// Each report's probabilities given a no and a yes, without their logarithms.
    rescaled: Vec<Rescaled<S>>,
}

impl<S: Simd> ReportScratch<S> {
    #[simd]
    fn fill(&mut self, simd: S, model: &AnswerModel, mean: Lanes<S>, dispersion: Lanes<S>) {
        model.tabulate_reports(simd, model.parameters(mean, dispersion), &mut self.table);
        self.rescaled.clear();
        for (report, given_no) in self.table.given_no.iter().enumerate() {
            self.rescaled.push(Rescaled::new(given_no.value, self.table.given_yes(report).value));
        }
    }

    #[inline(always)]
    fn probability(&self, report: usize) -> ReportProbability<S> {
        ReportProbability {
            given_no: self.table.given_no[report],
            given_yes: *self.table.given_yes(report),
            rescaled: self.rescaled[report],
        }
    }
}

/// The log-likelihood of a list, or of counts under a cap. The neutral part is the control group's.
pub struct BoundedLoglik<'a, S: Simd> {
    reports: RefMut<'a, ReportScratch<S>>,
    data: QuestionData<'a, S>,
}

impl<S: Simd> BoundedLoglik<'_, S> {
    /// Each of a group's reports, with its counts. An answer above the largest report counts as the
    /// largest.
    #[inline(always)]
    fn entries(&self, group: usize) -> impl Iterator<Item = (usize, Lanes<S>)> {
        let largest = self.reports.rescaled.len() - 1;
        let counts = self.data.pooled.frequencies[group].iter().enumerate();
        counts.map(move |(answer, &count)| (answer.min(largest), count))
    }

    /// The control group's log-likelihood, with its derivatives.
    #[simd]
    fn control_part(&self, simd: S) -> LogProbability<S> {
        let mut sum = LogProbability::constant(splat(simd, 0.0));
        let Some(control) = self.data.question.control else { return sum };
        for (report, count) in self.entries(control) {
            sum = sum + self.reports.table.given_no[report].power(count);
        }
        sum
    }

    #[simd]
    fn group_value(&self, simd: S, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        let mut sum = splat(simd, 0.0);
        for (report, count) in self.entries(group) {
            sum += count * self.reports.probability(report).log(prevalence);
        }
        sum
    }

    #[simd]
    fn group_derivatives(&self, simd: S, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        let mut sums = Derivatives::zero(simd);
        if self.data.model.family.has_dispersion() {
            for (report, count) in self.entries(group) {
                sums += self.reports.probability(report).derivatives(prevalence, count);
            }
        } else {
            // In a loop of its own, the compiler leaves out all that concerns the dispersion.
            for (report, count) in self.entries(group) {
                let probability = self.reports.probability(report);
                sums += probability.derivatives(prevalence, count).without_axis::<DISPERSION>();
            }
        }
        sums
    }
}

impl<'a, S: Simd> Loglik<'a, S> for BoundedLoglik<'a, S> {
    #[inline(always)]
    fn has_dispersion(model: &AnswerModel) -> bool {
        model.family.has_dispersion()
    }

    #[inline(always)]
    fn new(data: QuestionData<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        // A cap that nobody reaches is lowered to just past the largest answer. That changes no
        // probability that is used, and shortens the table.
        let lengths = data.question.groups().map(|group| data.pooled.frequencies[group].len());
        let past_largest = lengths.max().unwrap_or(1) as u32;
        let top_code = data.model.top_code.map(|cap| cap.min(past_largest));
        let mut reports = data.pooled.reports.borrow_mut();
        reports.fill(mean.token(), &AnswerModel { top_code, ..data.model }, mean, dispersion);
        Self { reports, data }
    }

    #[inline(always)]
    fn neutral_value(&self) -> Lanes<S> {
        self.control_part(self.data.pooled.total.token()).value
    }

    #[inline(always)]
    fn neutral_derivatives(&self) -> Derivatives<S> {
        self.control_part(self.data.pooled.total.token()).derivatives()
    }

    #[inline(always)]
    fn treatment_value(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        self.group_value(prevalence.token(), group, prevalence)
    }

    #[inline(always)]
    fn treatment_derivatives(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        self.group_derivatives(prevalence.token(), group, prevalence)
    }
}

/// The log-likelihood of question `index` at these parameters, up to a constant.
#[simd]
pub fn question_loglik<S: Simd>(
    simd: S,
    layout: &QuestionLayout,
    index: usize,
    tables: &[LaneTables<S>],
    parameters: &Parameters<Lanes<S>>,
) -> Lanes<S> {
    let (question, mut pooled) = (&layout.questions[index], PooledAnswers::new(simd));
    pooled.pool(simd, question, tables);
    let data = QuestionData { question, model: question.answer_model, tables, pooled: &pooled };
    let (mean, dispersion) = (parameters.mean[index].max(MIN_MEAN), parameters.dispersion[index]);
    with_loglik!(data.model, L => {
        let loglik = L::new(data, mean, dispersion);
        let mut sum = loglik.neutral_value();
        for &group in &question.treatment {
            sum += loglik.treatment_value(group, parameters.prevalence[group]);
        }
        sum
    })
}

/// The log-likelihood of one survey, with its constants.
#[simd]
pub fn survey_loglik<S: Simd>(
    simd: S,
    layout: &QuestionLayout,
    survey: &[Table],
    parameters: &Parameters,
) -> f64 {
    let mut tables = vec![LaneTables::new(simd); survey.len()];
    for (group, out) in tables.iter_mut().enumerate() {
        survey.tables(simd, group, out);
    }
    let parameters = parameters.map(|value| splat(simd, value));
    let mut sum = 0.0;
    for index in 0..layout.questions.len() {
        sum += question_loglik(simd, layout, index, &tables, &parameters)[0];
    }
    let unbounded = layout.questions.iter().filter(|question| !question.answer_model.is_bounded());
    let entries = unbounded.flat_map(Question::groups).flat_map(|group| survey[group].entries());
    sum - entries.map(|(k, count)| count * libm::lgamma(k + 1.0)).sum::<f64>()
}
