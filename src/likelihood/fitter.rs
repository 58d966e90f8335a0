//! The global maximum of eight surveys' likelihoods, and the likelihood-ratio test.

use super::global_search::{TiedQuestion, maximise_from_starts, maximise_question, maximise_tied};
use super::layout::{Parameters, Quantity, QuestionLayout};
use super::loglik::question_loglik;
use super::peaks::Brackets;
use super::profile::{
    FixedPrevalence, FreePrevalence, NeutralPoint, OffsetGroup, Profile, ProfileScratch,
};
use crate::lanes::*;
use crate::table::{LaneTables, Surveys};

/// The largest prevalence that a hypothesis can fix. At one, an answer of zero would be impossible.
const ALMOST_ONE: f64 = 1.0 - 1e-14;

/// The estimate of a quantity, and the log-likelihood of the quantity's questions up to a constant.
#[derive(Clone, Copy)]
pub struct UnrestrictedFit<S: Simd> {
    pub estimate: Lanes<S>,
    pub loglik: Lanes<S>,
}

/// A local maximum of one question's likelihood.
pub struct Peak {
    pub position: NeutralPoint<f64>,
    pub loglik: f64,
}

/// What a hypothesis says about the prevalences of one question.
#[derive(Clone, Copy)]
enum Restriction<S: Simd> {
    None,
    /// One prevalence is given.
    Fixed(FixedPrevalence<S>),
    /// The difference of two prevalences is given.
    Tied(FreePrevalence<S>),
}

/// Fits eight surveys at a time. It keeps its buffers from one fit to the next.
pub struct Fitter<'a, S: Simd> {
    simd: S,
    layout: &'a QuestionLayout,
    tables: Vec<LaneTables<S>>,
    /// The second buffer is for a hypothesis that ties two questions together.
    scratch: [ProfileScratch<S>; 2],
    brackets: Brackets<S>,
    /// The result of each question's last fit.
    pub parameters: Parameters<Lanes<S>>,
}

impl<'a, S: Simd> Fitter<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, layout: &'a QuestionLayout) -> Self {
        Self {
            simd,
            layout,
            tables: vec![LaneTables::new(simd); layout.groups()],
            scratch: [ProfileScratch::new(simd), ProfileScratch::new(simd)],
            brackets: Brackets::default(),
            parameters: Parameters::filled(layout, splat(simd, 0.0)),
        }
    }

    /// Takes the tables of one question's groups from `surveys`.
    #[inline(always)]
    pub fn load(&mut self, surveys: &(impl Surveys<S> + ?Sized), question: usize) {
        for group in self.layout.questions[question].groups() {
            surveys.tables(self.simd, group, &mut self.tables[group]);
        }
    }

    /// Loads one question and fits it.
    #[inline(always)]
    pub fn fit(&mut self, surveys: &(impl Surveys<S> + ?Sized), question: usize) {
        self.load(surveys, question);
        self.fit_loaded(self.simd, question, Restriction::None, &[]);
    }

    /// Loads the questions of a quantity and fits them.
    #[inline(always)]
    pub fn fit_quantity(
        &mut self,
        surveys: &(impl Surveys<S> + ?Sized),
        quantity: Quantity,
    ) -> UnrestrictedFit<S> {
        for question in quantity.questions(self.layout) {
            self.fit(surveys, question);
        }
        self.last_fit_of(quantity)
    }

    /// The quantity in the last fit of its questions.
    #[inline(always)]
    pub fn last_fit_of(&self, quantity: Quantity) -> UnrestrictedFit<S> {
        UnrestrictedFit {
            estimate: quantity.value_at(&self.parameters.prevalence),
            loglik: self.loglik(quantity.questions(self.layout)),
        }
    }

    /// The log-likelihood of these questions at their last fit, up to a constant.
    #[inline(always)]
    pub fn loglik(&self, questions: impl Iterator<Item = usize>) -> Lanes<S> {
        let mut sum = splat(self.simd, 0.0);
        for index in questions {
            sum += question_loglik(self.simd, self.layout, index, &self.tables, &self.parameters);
        }
        sum
    }

    /// The likelihood-ratio test that the quantity equals `null`. The statistic is the signed root
    /// sign(estimate − null) √(2 (ℓ̂ − ℓ₀)), which is referred to the normal distribution.
    ///
    /// The quantity's questions must be loaded. If there are `starts`, and only one question is
    /// concerned, the restricted fit climbs from those points instead of searching globally.
    #[simd]
    pub fn signed_root(
        &mut self,
        null: Lanes<S>,
        quantity: Quantity,
        unrestricted: UnrestrictedFit<S>,
        starts: &[NeutralPoint<f64>],
    ) -> Lanes<S> {
        let restricted_loglik = self.fit_restricted(null, quantity, starts);
        let loss = (unrestricted.loglik - restricted_loglik).max(0.0);
        let gap = unrestricted.estimate - null;
        gap.simd_eq(0.0).select(gap, (loss * 2.0).sqrt().copysign(gap))
    }

    /// Fits the loaded questions with the quantity held at `null`, and returns the log-likelihood.
    #[inline(always)]
    fn fit_restricted(
        &mut self,
        null: Lanes<S>,
        quantity: Quantity,
        starts: &[NeutralPoint<f64>],
    ) -> Lanes<S> {
        let (simd, layout, group) = (self.simd, self.layout, quantity.population);
        let question = layout.question_of[group];
        let positive_part = null.max(0.0).min(ALMOST_ONE);
        let restriction = match quantity.baseline {
            None => Restriction::Fixed(FixedPrevalence { group, value: positive_part }),
            Some(baseline) => {
                let groups = [
                    OffsetGroup { group, offset: positive_part },
                    OffsetGroup { group: baseline, offset: (-null).max(0.0).min(ALMOST_ONE) },
                ];
                let tied = FreePrevalence::new(simd, &self.tables, &groups);
                if layout.question_of[baseline] != question {
                    self.fit_tied_questions(simd, tied);
                    return self.loglik(quantity.questions(layout));
                }
                Restriction::Tied(tied)
            }
        };
        match self.fit_loaded(simd, question, restriction, starts) {
            Some(loglik) => loglik,
            None => self.loglik(quantity.questions(layout)),
        }
    }

    /// Fits a loaded question, by the global search or else from these `starts`. A fit from starts
    /// computes the log-likelihood anyway, and returns it.
    #[simd]
    fn fit_loaded(
        &mut self,
        simd: S,
        index: usize,
        restriction: Restriction<S>,
        starts: &[NeutralPoint<f64>],
    ) -> Option<Lanes<S>> {
        let (question, scratch) = (&self.layout.questions[index], &mut self.scratch[0]);
        scratch.free.clear();
        if let Restriction::Tied(tied) = restriction {
            scratch.free.push(tied);
        }
        for &group in question.treatment.iter().filter(|&&group| !restriction.concerns(group)) {
            let alone = [OffsetGroup { group, offset: splat(simd, 0.0) }];
            scratch.free.push(FreePrevalence::new(simd, &self.tables, &alone));
        }
        let mut profile = Profile::new(simd, scratch, question, index, &self.tables);
        if let Restriction::Fixed(fixed) = restriction {
            profile.fixed = Some(fixed);
        }
        if starts.is_empty() {
            maximise_question(simd, &mut profile, &mut self.parameters, &mut self.brackets);
            None
        } else {
            Some(maximise_from_starts(simd, &mut profile, &mut self.parameters, starts))
        }
    }

    /// Fits two loaded questions, given the difference between their prevalences.
    #[simd]
    fn fit_tied_questions(&mut self, simd: S, tied: FreePrevalence<S>) {
        let [first, second] = &mut self.scratch;
        let questions = [(first, tied.groups()[0]), (second, tied.groups()[1])].map(
            #[inline(always)]
            |(scratch, OffsetGroup { group, offset })| {
                let index = self.layout.question_of[group];
                let question = &self.layout.questions[index];
                scratch.free.clear();
                let profile = Profile::new(simd, scratch, question, index, &self.tables);
                TiedQuestion { profile, offset }
            },
        );
        maximise_tied(questions, tied.upper_bound, &mut self.parameters, &mut self.brackets);
    }

    /// The peaks that the last fit of this question met in the first lane, each climbed to its top.
    /// Some of them may be the same.
    #[simd]
    pub fn visited_peaks(&mut self, simd: S, question: usize) -> Vec<Peak> {
        let first_lane = |point: &NeutralPoint<Lanes<S>>| NeutralPoint {
            mean: point.mean[0],
            dispersion: point.dispersion[0],
        };
        let starts: Vec<_> = self.scratch[0].visited.iter().map(first_lane).collect();
        let mut peaks = Vec::new();
        for start in starts {
            let loglik = self.fit_loaded(simd, question, Restriction::None, &[start]);
            let Parameters { mean, dispersion, .. } = &self.parameters;
            let top = NeutralPoint { mean: mean[question], dispersion: dispersion[question] };
            let loglik = loglik.expect("a fit from a start returns it")[0];
            peaks.push(Peak { position: first_lane(&top), loglik });
        }
        peaks
    }
}

impl<S: Simd> Restriction<S> {
    #[inline(always)]
    fn concerns(&self, group: usize) -> bool {
        match self {
            Self::None => false,
            Self::Fixed(fixed) => fixed.group == group,
            Self::Tied(tied) => tied.groups().iter().any(|member| member.group == group),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::likelihood::Question;
    use crate::table::Table;

    fn fitted<S: Simd>(simd: S, layout: &QuestionLayout, tables: &[Table]) -> (Parameters, f64) {
        let mut fitter = Fitter::new(simd, layout);
        fitter.fit(tables, 0);
        (fitter.parameters.map(|lanes| lanes[0]), fitter.loglik(0..1)[0])
    }

    #[test]
    fn narrow_and_wide_vectors_give_the_same_bits() {
        let answer_model = AnswerModel::unbounded(Family::NegativeBinomial);
        let question = Question { treatment: vec![0, 1], control: None, answer_model };
        let layout = QuestionLayout::new(vec![question], 2).unwrap();
        for seed in 1..40 {
            let tables = [1, 2].map(|shift| {
                let count = |k: u32| (seed * (k + shift) * 7919 + shift) % 23 / (k + 1) + 1;
                Table::from_frequencies((0..9).map(count).map(f64::from))
            });
            let wide = with_simd!(simd => fitted(simd, &layout, &tables));
            assert_eq!(fitted(portable(), &layout, &tables), wide);
        }
    }
}
