//! Which groups answer which neutral question, and the parameters that this leaves to fit.

use std::ops::Sub;

use crate::answers::AnswerModel;
use crate::error::{Result, require};

/// The groups that answer one neutral question, and the model that is fitted to it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Question {
    /// Group `i` is the treatment group of population `i`.
    pub treatment: Vec<usize>,
    pub control: Option<usize>,
    pub answer_model: AnswerModel,
}

impl Question {
    pub fn groups(&self) -> impl Iterator<Item = usize> + '_ {
        self.treatment.iter().copied().chain(self.control)
    }
}

/// All the neutral questions of a survey.
#[derive(Clone, Debug)]
pub struct QuestionLayout {
    pub populations: usize,
    /// The position in `questions` of each group's question.
    pub question_of: Vec<usize>,
    pub questions: Vec<Question>,
}

impl QuestionLayout {
    /// Each of the `groups` must answer one question, and the treatment groups must come first.
    pub fn new(questions: Vec<Question>, groups: usize) -> Result<Self> {
        let populations = questions.iter().map(|question| question.treatment.len()).sum();
        let mut question_of = vec![None; groups];
        for (index, question) in questions.iter().enumerate() {
            question.answer_model.check()?;
            require(question.groups().next().is_some(), "question")?;
            require(question.treatment.iter().all(|&group| group < populations), "group")?;
            // A fit that ties two questions together expects one prevalence in each.
            require(question.treatment.len() == 1 || questions.len() == 1, "question")?;
            for group in question.groups() {
                require(group < groups && question_of[group].replace(index).is_none(), "group")?;
            }
        }
        let question_of: Vec<usize> = question_of.into_iter().flatten().collect();
        require(groups > 0 && question_of.len() == groups, "number of groups")?;
        Ok(Self { populations, question_of, questions })
    }

    pub fn groups(&self) -> usize {
        self.question_of.len()
    }
}

/// A prevalence for each population, and a mean and a dispersion for each question.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters<T = f64> {
    pub prevalence: Vec<T>,
    pub mean: Vec<T>,
    pub dispersion: Vec<T>,
}

impl<T: Copy> Parameters<T> {
    pub fn filled(layout: &QuestionLayout, value: T) -> Self {
        Self {
            prevalence: vec![value; layout.populations],
            mean: vec![value; layout.questions.len()],
            dispersion: vec![value; layout.questions.len()],
        }
    }

    pub fn map<U>(&self, function: impl Fn(T) -> U) -> Parameters<U> {
        let map_all = |values: &[T]| values.iter().copied().map(&function).collect();
        Parameters {
            prevalence: map_all(&self.prevalence),
            mean: map_all(&self.mean),
            dispersion: map_all(&self.dispersion),
        }
    }
}

/// Whether a prevalence is zero or one, as nearly as a fit can tell.
pub fn at_boundary(prevalence: f64) -> bool {
    !(1e-7..=1.0 - 1e-7).contains(&prevalence)
}

/// A population's prevalence, or its difference from a baseline population's.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Quantity {
    pub population: usize,
    pub baseline: Option<usize>,
}

impl Quantity {
    pub fn check(self, layout: &QuestionLayout) -> Result<()> {
        let last = self.population.max(self.baseline.unwrap_or(0));
        require(last < layout.populations && Some(self.population) != self.baseline, "quantity")
    }

    /// The smallest possible value. The largest is always one.
    pub fn min_value(self) -> f64 {
        if self.baseline.is_some() { -1.0 } else { 0.0 }
    }

    /// The value of the quantity when the populations have these prevalences.
    #[inline(always)]
    pub fn value_at<T: Copy + Sub<Output = T>>(&self, prevalence: &[T]) -> T {
        match self.baseline {
            Some(baseline) => prevalence[self.population] - prevalence[baseline],
            None => prevalence[self.population],
        }
    }

    /// The one or two questions that the quantity's populations answer.
    pub fn questions(&self, layout: &QuestionLayout) -> impl Iterator<Item = usize> + use<> {
        let first = layout.question_of[self.population];
        let second = self.baseline.map(|baseline| layout.question_of[baseline]);
        [first].into_iter().chain(second.filter(|&second| second != first))
    }
}
