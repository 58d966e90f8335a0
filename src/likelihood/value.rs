//! One question's log-likelihood at a mean and a dispersion, as a sum over its groups.

use std::cell::{RefCell, RefMut};

use super::Parameters;
use super::{Likelihood, Question};
use crate::answers::{
    AnswerModel, CountFamily, Derivatives, MIN_MEAN, MixtureSums, PREVALENCE, ReportProbability,
    ReportTable, mixture_factor,
};
use crate::elementary::ln;
use crate::lanes::*;
use crate::table::{LaneTables, Surveys, Table, count_exceeding};

/// All answers to one question, in eight surveys.
pub struct Pooled<S: Simd> {
    pub size: f64,
    pub total: Lanes<S>,
    /// For a family with a dispersion: their variance, and how many exceed each of 0, 1, 2, ...
    pub variance: Lanes<S>,
    pub exceeding: Vec<Lanes<S>>,
    /// For a closed form: by group, how many gave each answer.
    frequencies: Vec<Vec<Lanes<S>>>,
    /// And room for its chances, which are wanted too often to be allocated each time.
    room: RefCell<Room<S>>,
}

struct Room<S: Simd> {
    chances: ReportTable<S>,
    reports: Vec<ReportProbability<S>>,
}

impl<S: Simd> Pooled<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            size: 0.0,
            total: splat(simd, 0.0),
            variance: splat(simd, 0.0),
            exceeding: Vec::new(),
            frequencies: Vec::new(),
            room: RefCell::new(Room { chances: ReportTable::default(), reports: Vec::new() }),
        }
    }

    #[inline(always)]
    pub fn gather(&mut self, simd: S, question: &Question, tables: &[LaneTables<S>]) {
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
            let mean = self.total / self.size;
            for table in question.groups().map(|group| &tables[group]) {
                table.add_to(&mut self.exceeding);
            }
            for (answer, &count) in self.exceeding.iter().enumerate() {
                let gap = answer as f64 - mean;
                self.variance += count * gap * gap * (1.0 / self.size);
            }
            count_exceeding(&mut self.exceeding);
        }
    }
}

/// One question's answers, and the form that is fitted to them.
#[derive(Clone, Copy)]
pub struct Answers<'a, S: Simd> {
    pub question: &'a Question,
    pub form: AnswerModel,
    pub tables: &'a [LaneTables<S>],
    pub pooled: &'a Pooled<S>,
}

/// The log-likelihood is a part that no prevalence changes, plus one for each treatment group.
/// Searches run on the derivatives, and need the heights only to pick a peak.
pub trait Terms<'a, S: Simd> {
    fn has_dispersion(form: &AnswerModel) -> bool;
    fn new(answers: Answers<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self;
    fn shared(&self) -> Derivatives<S>;
    fn treated(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S>;
    fn shared_height(&self) -> Lanes<S>;
    fn treated_height(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S>;
}

/// Runs an expression with the type `$terms` bound to a form's [`Terms`].
macro_rules! with_terms {
    ($form:expr, $terms:ident => $body:expr) => {
        if $form.is_bounded() {
            type $terms<'a, S> = $crate::likelihood::value::Closed<'a, S>;
            $body
        } else {
            $crate::answers::with_count_family!($form.family, Model => {
                type $terms<'a, S> = $crate::likelihood::value::Open<'a, S, Model<S>>;
                $body
            })
        }
    };
}
pub(super) use with_terms;

/// Counts without a cap. The shared part is as if nobody had said yes, and lacks the factorials.
pub struct Open<'a, S: Simd, M> {
    model: M,
    answers: Answers<'a, S>,
}

impl<'a, S: Simd, M: CountFamily<S>> Terms<'a, S> for Open<'a, S, M> {
    #[inline(always)]
    fn has_dispersion(_: &AnswerModel) -> bool {
        M::HAS_DISPERSION
    }

    #[inline(always)]
    fn new(answers: Answers<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        Self { model: M::new(mean, dispersion), answers }
    }

    #[inline(always)]
    fn shared(&self) -> Derivatives<S> {
        let (pooled, simd) = (self.answers.pooled, self.answers.pooled.total.token());
        let mut local = self.model.linear_part_derivatives(splat(simd, pooled.size), pooled.total);
        self.model.add_step_derivatives(
            &mut local,
            1,
            pooled.exceeding.get(1..).unwrap_or_default(),
        );
        local
    }

    #[inline(always)]
    fn treated(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        let mut mixture = MixtureSums::new(&self.model, prevalence);
        let (simd, table) = (prevalence.token(), &self.answers.tables[group]);
        let ((zero, zeros), (pairs, odd)) = (table.zero_entry(), table.entries.as_chunks());
        let (answer, count) = odd.first().copied().unwrap_or((1.0, splat(simd, 0.0)));
        mixture.add_two([zero, splat(simd, answer)], [zeros, count]);
        for &[(a, of_a), (b, of_b)] in pairs {
            mixture.add_two([splat(simd, a), splat(simd, b)], [of_a, of_b]);
        }
        mixture.derivatives(table.size)
    }

    #[inline(always)]
    fn shared_height(&self) -> Lanes<S> {
        let (pooled, simd) = (self.answers.pooled, self.answers.pooled.total.token());
        let mut sum = self.model.linear_part(splat(simd, pooled.size), pooled.total);
        for (step, &count) in pooled.exceeding.iter().enumerate().skip(1) {
            sum += count * self.model.step_term(splat(simd, step as f64));
        }
        sum
    }

    #[inline(always)]
    fn treated_height(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        let (simd, table) = (prevalence.token(), &self.answers.tables[group]);
        let (zero, zeros) = table.zero_entry();
        let mut sum = zeros * ln(mixture_factor(prevalence, self.model.ratio(zero)));
        for &(answer, count) in &table.entries {
            sum += count * ln(mixture_factor(prevalence, self.model.ratio(splat(simd, answer))));
        }
        sum
    }
}

/// A list, or a capped count. The shared part is the control group's.
pub struct Closed<'a, S: Simd> {
    room: RefMut<'a, Room<S>>,
    answers: Answers<'a, S>,
}

impl<S: Simd> Closed<'_, S> {
    /// An answer past the last report counts as the last.
    #[inline(always)]
    fn given(&self, group: usize) -> impl Iterator<Item = (&ReportProbability<S>, Lanes<S>)> {
        let counts = self.answers.pooled.frequencies[group].iter().enumerate();
        let reports = &self.room.reports;
        counts.map(|(answer, &count)| (&reports[answer.min(reports.len() - 1)], count))
    }

    #[simd]
    fn derivatives(&self, simd: S, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        let mut local = Derivatives::zero(simd);
        for (report, count) in self.given(group) {
            local += report.derivatives(prevalence, count);
        }
        local
    }

    #[simd]
    fn height(&self, simd: S, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        let mut sum = splat(simd, 0.0);
        for (report, count) in self.given(group) {
            sum += count * report.log(prevalence);
        }
        sum
    }
}

impl<S: Simd> Room<S> {
    #[simd]
    fn fill(&mut self, simd: S, form: &AnswerModel, mean: Lanes<S>, dispersion: Lanes<S>) {
        let Self { chances, reports } = self;
        form.tabulate_reports(simd, form.parameters(mean, dispersion), chances);
        reports.clear();
        for (&no, &yes) in chances.given_no.iter().zip(&chances.given_yes) {
            reports.push(ReportProbability::new(no, yes));
        }
    }
}

impl<'a, S: Simd> Terms<'a, S> for Closed<'a, S> {
    #[inline(always)]
    fn has_dispersion(form: &AnswerModel) -> bool {
        form.family.has_dispersion()
    }

    #[inline(always)]
    fn new(answers: Answers<'a, S>, mean: Lanes<S>, dispersion: Lanes<S>) -> Self {
        // A cap that nobody reaches might as well be just past the largest answer.
        let given = answers.question.groups().map(|group| answers.pooled.frequencies[group].len());
        let past = given.max().unwrap_or(1) as u32;
        let form = AnswerModel {
            top_code: answers.form.top_code.map(|cap| cap.min(past)),
            ..answers.form
        };
        let mut room = answers.pooled.room.borrow_mut();
        room.fill(mean.token(), &form, mean, dispersion);
        Self { room, answers }
    }

    #[inline(always)]
    fn shared(&self) -> Derivatives<S> {
        let simd = self.answers.pooled.total.token();
        let Some(control) = self.answers.question.control else { return Derivatives::zero(simd) };
        self.derivatives(simd, control, splat(simd, 0.0)).without_axis::<PREVALENCE>()
    }

    #[inline(always)]
    fn treated(&self, group: usize, prevalence: Lanes<S>) -> Derivatives<S> {
        self.derivatives(prevalence.token(), group, prevalence)
    }

    #[inline(always)]
    fn shared_height(&self) -> Lanes<S> {
        let zero = splat(self.answers.pooled.total.token(), 0.0);
        let Some(control) = self.answers.question.control else { return zero };
        self.height(zero.token(), control, zero)
    }

    #[inline(always)]
    fn treated_height(&self, group: usize, prevalence: Lanes<S>) -> Lanes<S> {
        self.height(prevalence.token(), group, prevalence)
    }
}

/// The log-likelihood of one question, up to a constant.
#[simd]
pub fn question_loglik<S: Simd>(
    simd: S,
    likelihood: &Likelihood,
    index: usize,
    tables: &[LaneTables<S>],
    at: &Parameters<Lanes<S>>,
) -> Lanes<S> {
    let (question, mut pooled) = (&likelihood.questions[index], Pooled::new(simd));
    pooled.gather(simd, question, tables);
    let answers = Answers { question, form: question.answer_model, tables, pooled: &pooled };
    with_terms!(question.answer_model, Own => {
        let terms = Own::new(answers, at.mean[index].max(MIN_MEAN), at.dispersion[index]);
        let mut sum = terms.shared_height();
        for &group in &question.treatment {
            sum += terms.treated_height(group, at.prevalence[group]);
        }
        sum
    })
}

/// The log-likelihood of one survey, constants included.
#[simd]
pub fn loglik<S: Simd>(simd: S, likelihood: &Likelihood, survey: &[Table], at: &Parameters) -> f64 {
    let mut tables = vec![LaneTables::new(simd); survey.len()];
    for (group, tables) in tables.iter_mut().enumerate() {
        survey.tables(simd, group, tables);
    }
    let (at, mut sum) = (at.map(|value| splat(simd, value)), 0.0);
    for index in 0..likelihood.questions.len() {
        sum += question_loglik(simd, likelihood, index, &tables, &at)[0];
    }
    let open = likelihood.questions.iter().filter(|question| !question.answer_model.is_bounded());
    sum - open
        .flat_map(Question::groups)
        .flat_map(|group| survey[group].entries())
        .map(|(k, count)| count * libm::lgamma(k + 1.0))
        .sum::<f64>()
}
