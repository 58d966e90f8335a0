//! What a likelihood needs of a layout: the cells that answer each neutral question.

use crate::answers::AnswerModel;
use crate::error::{Result, require};

/// The cells that share one neutral question, and the family that is fitted to it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Question {
    /// Cell `i` carries the prevalence of population `i`.
    pub treatment: Vec<usize>,
    pub control: Option<usize>,
    pub answer_model: AnswerModel,
}

impl Question {
    pub fn groups(&self) -> impl Iterator<Item = usize> + '_ {
        self.treatment.iter().copied().chain(self.control)
    }
}

#[derive(Clone, Debug)]
pub struct Likelihood {
    pub populations: usize,
    /// Each cell's question.
    pub question_of: Vec<usize>,
    pub questions: Vec<Question>,
}

impl Likelihood {
    /// Each of the `cells` answers one question, and the treated ones come first.
    pub fn new(questions: Vec<Question>, cells: usize) -> Result<Self> {
        let populations = questions.iter().map(|question| question.treatment.len()).sum();
        let mut question_of = vec![None; cells];
        for (index, question) in questions.iter().enumerate() {
            let treated = &question.treatment;
            question.answer_model.check()?;
            require(question.groups().next().is_some(), "question")?;
            require(treated.iter().all(|&cell| cell < populations), "cell")?;
            // Fits that tie two questions together take one prevalence in each.
            require(treated.len() == 1 || questions.len() == 1, "question")?;
            for cell in question.groups() {
                require(cell < cells && question_of[cell].replace(index).is_none(), "cell")?;
            }
        }
        let question_of: Vec<usize> = question_of.into_iter().flatten().collect();
        require(cells > 0 && question_of.len() == cells, "number of cells")?;
        Ok(Self { populations, question_of, questions })
    }

    pub fn groups(&self) -> usize {
        self.question_of.len()
    }
}

/// A population's prevalence, or its difference from a baseline's.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Quantity {
    pub population: usize,
    pub baseline: Option<usize>,
}

impl Quantity {
    pub fn check(self, likelihood: &Likelihood) -> Result<()> {
        let last = self.population.max(self.baseline.unwrap_or(0));
        require(last < likelihood.populations && Some(self.population) != self.baseline, "quantity")
    }

    pub fn least(self) -> f64 {
        if self.baseline.is_some() { -1.0 } else { 0.0 }
    }

    /// Its value at these prevalences.
    #[inline(always)]
    pub fn at<T: Copy + std::ops::Sub<Output = T>>(&self, prevalence: &[T]) -> T {
        match self.baseline {
            Some(baseline) => prevalence[self.population] - prevalence[baseline],
            None => prevalence[self.population],
        }
    }

    /// The questions that bear on it.
    pub fn questions(&self, likelihood: &Likelihood) -> impl Iterator<Item = usize> + use<> {
        let first = likelihood.question_of[self.population];
        let second = self.baseline.map(|baseline| likelihood.question_of[baseline]);
        [first].into_iter().chain(second.filter(|&second| second != first))
    }
}
