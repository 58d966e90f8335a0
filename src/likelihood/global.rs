//! The global maximum of eight surveys' likelihoods, free or under a hypothesis.

use super::Parameters;
use super::profile::{Profile, Unknown, Workspace};
use super::ridges::{Across, maximise, maximise_from};
use super::scan::Peaks;
use super::value::question_loglik;
use super::{Likelihood, Quantity};
use crate::lanes::*;
use crate::table::{LaneTables, Surveys};

/// A held prevalence stops this short of one, where an answer of zero would be impossible.
const ALMOST_ONE: f64 = 1.0 - 1e-14;

#[derive(Clone, Copy)]
pub struct Maximum<S: Simd> {
    pub estimate: Lanes<S>,
    /// The log-likelihood of the questions concerned, up to a constant.
    pub height: Lanes<S>,
}

/// Fits one batch of surveys after another.
pub struct Fitter<'a, S: Simd> {
    simd: S,
    likelihood: &'a Likelihood,
    tables: Vec<LaneTables<S>>,
    workspaces: [Workspace<S>; 2],
    peaks: Peaks<S>,
    pub parameters: Parameters<Lanes<S>>,
}

impl<'a, S: Simd> Fitter<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, likelihood: &'a Likelihood) -> Self {
        Self {
            simd,
            likelihood,
            tables: vec![LaneTables::new(simd); likelihood.groups()],
            workspaces: [Workspace::new(simd), Workspace::new(simd)],
            peaks: Peaks::default(),
            parameters: Parameters::filled(likelihood, splat(simd, 0.0)),
        }
    }

    /// Takes the tables of these `questions` from `surveys`, and fits them.
    #[inline(always)]
    pub fn fit(
        &mut self,
        surveys: &(impl Surveys<S> + ?Sized),
        questions: impl Iterator<Item = usize>,
    ) {
        for index in questions {
            self.load(surveys, index);
            self.fit_question(self.simd, index, None, None, &[]);
        }
    }

    #[inline(always)]
    pub fn load(&mut self, surveys: &(impl Surveys<S> + ?Sized), question: usize) {
        for group in self.likelihood.questions[question].groups() {
            surveys.tables(self.simd, group, &mut self.tables[group]);
        }
    }

    /// The mean, the dispersion and the height of each peak that the last fit of a question met in
    /// the first lane, once climbed to its top. Some may be the same.
    #[simd]
    pub fn peaks(&mut self, simd: S, question: usize) -> Vec<([f64; 2], f64)> {
        let starts: Vec<_> = self.workspaces[0].visited.iter().map(|[m, d]| [m[0], d[0]]).collect();
        let mut peaks = Vec::new();
        for start in starts {
            let height = self.fit_question(simd, question, None, None, &[start]);
            let Parameters { mean, dispersion, .. } = &self.parameters;
            peaks.push((
                [mean[question][0], dispersion[question][0]],
                height.map_or(f64::MIN, |own| own[0]),
            ));
        }
        peaks
    }

    /// Fits the questions that bear on a quantity.
    #[inline(always)]
    pub fn unrestricted(
        &mut self,
        surveys: &(impl Surveys<S> + ?Sized),
        quantity: Quantity,
    ) -> Maximum<S> {
        self.fit(surveys, quantity.questions(self.likelihood));
        Maximum {
            estimate: quantity.at(&self.parameters.prevalence),
            height: self.height(self.simd, quantity.questions(self.likelihood)),
        }
    }

    /// The signed root of the likelihood-ratio statistic against `value`, after `unrestricted`. If
    /// there are `starts`, a lone question's fit climbs from those means and dispersions alone.
    #[simd]
    pub fn signed_root(
        &mut self,
        value: Lanes<S>,
        quantity: Quantity,
        best: Maximum<S>,
        starts: &[[f64; 2]],
    ) -> Lanes<S> {
        let (simd, likelihood) = (self.simd, self.likelihood);
        let (question, above) =
            (likelihood.question_of[quantity.population], value.max(0.0).min(ALMOST_ONE));
        let height = match quantity.baseline {
            None => {
                self.fit_question(simd, question, Some((quantity.population, above)), None, starts)
            }
            Some(baseline) => {
                let members =
                    [(quantity.population, above), (baseline, (-value).max(0.0).min(ALMOST_ONE))];
                let tie = Unknown::new(simd, &self.tables, &members);
                if likelihood.question_of[baseline] == question {
                    self.fit_question(simd, question, None, Some(tie), starts)
                } else {
                    self.fit_across(simd, tie);
                    None
                }
            }
        };
        let height = match height {
            Some(known) => known,
            None => self.height(simd, quantity.questions(likelihood)),
        };
        let (loss, gap) = ((best.height - height).max(0.0), best.estimate - value);
        gap.simd_eq(0.0).select(gap, (loss * 2.0).sqrt().copysign(gap))
    }

    #[simd]
    pub fn height(&self, simd: S, questions: impl Iterator<Item = usize>) -> Lanes<S> {
        let mut height = splat(simd, 0.0);
        for index in questions {
            height += question_loglik(simd, self.likelihood, index, &self.tables, &self.parameters);
        }
        height
    }

    /// Returns the height, if the fit had to find it.
    #[simd]
    fn fit_question(
        &mut self,
        simd: S,
        index: usize,
        held: Option<(usize, Lanes<S>)>,
        tie: Option<Unknown<S>>,
        starts: &[[f64; 2]],
    ) -> Option<Lanes<S>> {
        let (question, workspace) = (&self.likelihood.questions[index], &mut self.workspaces[0]);
        let fixed = tie.iter().flat_map(Unknown::members).chain(&held).map(|member| member.0);
        workspace.unknowns.clear();
        workspace.unknowns.extend(tie);
        for &group in
            question.treatment.iter().filter(|&&group| fixed.clone().all(|other| other != group))
        {
            workspace.unknowns.push(Unknown::new(simd, &self.tables, &[(group, splat(simd, 0.0))]));
        }
        let mut profile = Profile::new(simd, workspace, question, &self.tables);
        profile.held = held;
        if !starts.is_empty() {
            return Some(maximise_from(simd, &mut profile, index, &mut self.parameters, starts));
        }
        maximise(simd, &mut profile, index, &mut self.parameters, &mut self.peaks);
        None
    }

    /// Fits two questions whose populations' prevalences are tied.
    #[simd]
    fn fit_across(&mut self, simd: S, tie: Unknown<S>) {
        let [first, second] = &mut self.workspaces;
        let sides = [(first, tie.members()[0]), (second, tie.members()[1])].map(
            #[inline(always)]
            |(workspace, (group, gap))| {
                let index = self.likelihood.question_of[group];
                workspace.unknowns.clear();
                let question = &self.likelihood.questions[index];
                (Profile::new(simd, workspace, question, &self.tables), index, gap)
            },
        );
        Across { sides, out: &mut self.parameters }.maximise(tie.ceiling, &mut self.peaks);
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Question, loglik};
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::table::Table;

    fn fitted<S: Simd>(simd: S, likelihood: &Likelihood, tables: &[Table]) -> Vec<f64> {
        let mut fitter = Fitter::new(simd, likelihood);
        fitter.fit(tables, 0..1);
        let fit = fitter.parameters.map(|lanes| lanes[0]);
        [vec![loglik(simd, likelihood, tables, &fit)], fit.prevalence, fit.dispersion].concat()
    }

    #[test]
    fn the_oldest_and_the_newest_instructions_give_the_same_bits() {
        for seed in 1..40 {
            let table = |shift: u32| {
                let count =
                    |k: u32| f64::from((seed * (k + shift) * 7919 + shift) % 23 / (k + 1) + 1);
                Table::from_frequencies((0..9).map(count))
            };
            let (tables, family) = ([table(1), table(2)], Family::NegativeBinomial);
            let question = Question {
                treatment: vec![0, 1],
                control: None,
                answer_model: AnswerModel::unbounded(family),
            };
            let likelihood = Likelihood::new(vec![question], 2).unwrap();
            let widest = with_simd!(simd => fitted(simd, &likelihood, &tables));
            assert_eq!(fitted(baseline(), &likelihood, &tables), widest);
        }
    }
}
