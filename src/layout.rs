//! Which groups answer which neutral question. The designs differ in nothing else.

use crate::error::{Error, Result, require};

/// The groups that share one neutral question.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub treatment: Vec<usize>,
    pub control: Option<usize>,
}

impl Question {
    pub fn groups(&self) -> impl Iterator<Item = usize> + '_ {
        self.treatment.iter().copied().chain(self.control)
    }
}

/// Groups `0..populations` are the populations' treatment groups; control groups follow.
#[derive(Clone, Debug)]
pub struct Layout {
    pub populations: usize,
    pub question_of: Vec<usize>,
    pub questions: Vec<Question>,
}

/// A treatment group and the control group of its question.
#[derive(Clone, Copy, Debug)]
pub struct Arms {
    pub treatment: usize,
    pub control: usize,
}

/// A quantity, as the groups whose means estimate it. Pairs are population, then baseline.
#[derive(Clone, Copy, Debug)]
pub enum Contrast {
    Prevalence(Arms),
    Separate([Arms; 2]),
    Shared([usize; 2]),
}

/// A population's prevalence, or its difference from a baseline's.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    pub population: usize,
    pub baseline: Option<usize>,
}

impl Quantity {
    /// Its value at these prevalences.
    #[inline(always)]
    pub fn at<T: Copy + std::ops::Sub<Output = T>>(&self, prevalence: &[T]) -> T {
        match self.baseline {
            Some(baseline) => prevalence[self.population] - prevalence[baseline],
            None => prevalence[self.population],
        }
    }

    /// The questions that bear on it.
    pub fn questions(&self, layout: &Layout) -> impl Iterator<Item = usize> + use<> {
        let first = layout.question_of[self.population];
        let second = self.baseline.map(|baseline| layout.question_of[baseline]);
        [first].into_iter().chain(second.filter(|&second| second != first))
    }
}

impl Layout {
    pub fn new(populations: usize, question_of: Vec<usize>) -> Result<Self> {
        let groups = question_of.len();
        require((1..=groups).contains(&populations), "number of populations")?;
        require(question_of.iter().all(|&q| q < populations), "question")?;
        let count = question_of.iter().max().map_or(0, |last| last + 1);
        let mut questions = vec![Question::default(); count];
        for (group, &q) in question_of.iter().enumerate() {
            if group < populations {
                questions[q].treatment.push(group);
            } else {
                require(questions[q].control.replace(group).is_none(), "control group")?;
            }
        }
        let classic = |q: &Question| q.treatment.len() == 1 && q.control.is_some();
        require(count == 1 || questions.iter().all(classic), "design")?;
        Ok(Self { populations, question_of, questions })
    }

    pub fn groups(&self) -> usize {
        self.question_of.len()
    }

    pub fn arms(&self, population: usize) -> Option<Arms> {
        let control = self.questions[self.question_of[population]].control?;
        Some(Arms { treatment: population, control })
    }

    pub fn quantity(&self, (population, baseline): (usize, Option<usize>)) -> Result<Quantity> {
        require(population.max(baseline.unwrap_or(0)) < self.populations, "population")?;
        require(Some(population) != baseline, "baseline")?;
        Ok(Quantity { population, baseline })
    }

    pub fn contrast(&self, Quantity { population, baseline }: Quantity) -> Result<Contrast> {
        let contrast = match baseline {
            None => self.arms(population).map(Contrast::Prevalence),
            Some(other) if self.questions.len() == 1 => Some(Contrast::Shared([population, other])),
            Some(other) => {
                let pair = self.arms(population).zip(self.arms(other));
                pair.map(|(first, second)| Contrast::Separate([first, second]))
            }
        };
        contrast.ok_or(Error::Invalid("prevalence without a control group"))
    }
}
