//! The value of the log-likelihood. Searches run on derivatives, and need it only to pick a peak.

use super::Parameters;
use super::{Likelihood, Question};
use crate::answers::{AnswerModel, LEAST_MEAN, lift, with_model};
use crate::elementary::ln;
use crate::lanes::*;
use crate::table::Surveys;
use crate::table::{Table, Tables};

/// All answers to one question, in eight surveys.
pub struct Pooled<S: Simd> {
    pub size: f64,
    pub total: Lanes<S>,
    /// For a family with a dispersion: their variance, and how many exceed each of 0, 1, 2, ...
    pub variance: Lanes<S>,
    pub exceeding: Vec<Lanes<S>>,
}

impl<S: Simd> Pooled<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            size: 0.0,
            total: splat(simd, 0.0),
            variance: splat(simd, 0.0),
            exceeding: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn gather(&mut self, simd: S, question: &Question, tables: &[Tables<S>]) {
        let zero = splat(simd, 0.0);
        (self.size, self.total, self.variance) = (0.0, zero, zero);
        self.exceeding.clear();
        for group in question.groups() {
            self.size += tables[group].size;
            self.total += tables[group].total;
        }
        if question.family.is_dispersed() {
            let mean = self.total / self.size;
            for table in question.groups().map(|group| &tables[group]) {
                table.add_to(&mut self.exceeding);
                for &(answer, count) in &table.cells {
                    self.variance += count * (answer - mean) * (answer - mean) * (1.0 / self.size);
                }
            }
            let mut above = zero;
            for count in self.exceeding.iter_mut().rev() {
                (*count, above) = (above, above + *count);
            }
        }
    }

    /// The log-likelihood if nobody had said yes, without the factorials.
    #[inline(always)]
    pub fn loglik(&self, model: &impl AnswerModel<S>) -> Lanes<S> {
        let simd = self.total.token();
        let mut sum = model.linear(splat(simd, self.size), self.total);
        for (step, &count) in self.exceeding.iter().enumerate().skip(1) {
            sum += count * model.step(splat(simd, step as f64));
        }
        sum
    }
}

/// What a treatment group's prevalence adds to that.
#[inline(always)]
pub fn lifted<S: Simd>(
    model: &impl AnswerModel<S>,
    table: &Tables<S>,
    prevalence: Lanes<S>,
) -> Lanes<S> {
    let mut sum = splat(prevalence.token(), 0.0);
    for &(answer, count) in &table.cells {
        sum += count * ln(lift(prevalence, model.ratio(answer)));
    }
    sum
}

/// The log-likelihood of one question, without the factorials.
#[inline(always)]
pub fn question_loglik<S: Simd>(
    simd: S,
    likelihood: &Likelihood,
    index: usize,
    tables: &[Tables<S>],
    at: &Parameters<Lanes<S>>,
) -> Lanes<S> {
    let (question, mut pooled) = (&likelihood.questions[index], Pooled::new(simd));
    pooled.gather(simd, question, tables);
    with_model!(question.family, Model => {
        let model = Model::new(at.mean[index].max(LEAST_MEAN), at.dispersion[index]);
        let mut sum = pooled.loglik(&model);
        for &group in &question.treatment {
            sum += lifted(&model, &tables[group], at.prevalence[group]);
        }
        sum
    })
}

/// The log-likelihood of one survey, constants included.
#[simd]
pub fn loglik<S: Simd>(simd: S, likelihood: &Likelihood, survey: &[Table], at: &Parameters) -> f64 {
    let mut tables = vec![Tables::new(simd); survey.len()];
    for (group, tables) in tables.iter_mut().enumerate() {
        survey.tables(simd, group, tables);
    }
    let (at, mut sum) = (at.map(|value| splat(simd, value)), 0.0);
    for index in 0..likelihood.questions.len() {
        sum += question_loglik(simd, likelihood, index, &tables, &at)[0];
    }
    sum - survey
        .iter()
        .flat_map(Table::cells)
        .map(|(k, count)| count * libm::lgamma(k + 1.0))
        .sum::<f64>()
}
