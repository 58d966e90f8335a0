//! The global maximum of eight surveys' likelihoods, free or under a hypothesis.

use super::Parameters;
use super::profile::{Profile, Unknown, Workspace};
use super::ridges::{Across, maximise};
use super::scan::Peaks;
use super::value::question_loglik;
use super::{Likelihood, Quantity};
use crate::lanes::*;
use crate::table::Surveys;
use crate::table::Tables;

/// A held prevalence stops this short of one, where an answer of zero would be impossible.
const ALMOST_ONE: f64 = 1.0 - 1e-14;

#[derive(Clone, Copy)]
pub struct Maximum<S: Simd> {
    pub estimate: Lanes<S>,
    /// The log-likelihood of the questions concerned, up to a constant.
    height: Lanes<S>,
}

/// Fits one batch of surveys after another.
pub struct Fitter<'a, S: Simd> {
    simd: S,
    likelihood: &'a Likelihood,
    tables: Vec<Tables<S>>,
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
            tables: vec![Tables::new(simd); likelihood.groups()],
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
            for group in self.likelihood.questions[index].groups() {
                surveys.tables(self.simd, group, &mut self.tables[group]);
            }
            self.fit_question(self.simd, index, None, None);
        }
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
            height: self.height(self.simd, quantity),
        }
    }

    /// The signed root of the likelihood-ratio statistic against `value`, after `unrestricted`.
    #[simd]
    pub fn signed_root(
        &mut self,
        value: Lanes<S>,
        quantity: Quantity,
        best: Maximum<S>,
    ) -> Lanes<S> {
        let (simd, likelihood) = (self.simd, self.likelihood);
        let (question, above) =
            (likelihood.question_of[quantity.population], value.max(0.0).min(ALMOST_ONE));
        match quantity.baseline {
            None => self.fit_question(simd, question, Some((quantity.population, above)), None),
            Some(baseline) => {
                let members =
                    [(quantity.population, above), (baseline, (-value).max(0.0).min(ALMOST_ONE))];
                let tie = Unknown::new(simd, &self.tables, &members);
                if likelihood.question_of[baseline] == question {
                    self.fit_question(simd, question, None, Some(tie));
                } else {
                    self.fit_across(simd, tie);
                }
            }
        }
        let (loss, gap) =
            ((best.height - self.height(simd, quantity)).max(0.0), best.estimate - value);
        gap.simd_eq(0.0).select(gap, (loss * 2.0).sqrt().copysign(gap))
    }

    #[simd]
    fn height(&self, simd: S, quantity: Quantity) -> Lanes<S> {
        let mut height = splat(simd, 0.0);
        for index in quantity.questions(self.likelihood) {
            height += question_loglik(simd, self.likelihood, index, &self.tables, &self.parameters);
        }
        height
    }

    #[simd]
    fn fit_question(
        &mut self,
        simd: S,
        index: usize,
        held: Option<(usize, Lanes<S>)>,
        tie: Option<Unknown<S>>,
    ) {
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
        maximise(simd, &mut profile, index, &mut self.parameters, &mut self.peaks);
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
    use fearless_simd::{Level, dispatch};

    use super::super::{Question, loglik};
    use super::*;
    use crate::answers::{Family, Form};
    use crate::table::Table;

    #[test]
    fn the_oldest_and_the_newest_instructions_give_the_same_bits() {
        // Unoptimised, the vectors of the oldest need more stack than a test has.
        let thread = std::thread::Builder::new().stack_size(1 << 26).spawn(compare_instructions);
        thread.unwrap().join().unwrap();
    }

    fn compare_instructions() {
        for seed in 1..40 {
            let table = |shift: u32| {
                let count =
                    |k: u32| f64::from((seed * (k + shift) * 7919 + shift) % 23 / (k + 1) + 1);
                Table::from_frequencies((0..9).map(count))
            };
            let (tables, family) = ([table(1), table(2)], Family::NegativeBinomial);
            let question =
                Question { treatment: vec![0, 1], control: None, form: Form::open(family) };
            let likelihood = Likelihood::new(vec![question], 2).unwrap();
            let [oldest, newest] = [Level::baseline(), Level::new()].map(|level| {
                dispatch!(level, simd => {
                    let mut fitter = Fitter::new(simd, &likelihood);
                    fitter.fit(&tables[..], 0..1);
                    let found = fitter.parameters.map(|lanes| lanes[0]);
                    (loglik(simd, &likelihood, &tables, &found), found.prevalence, found.dispersion)
                })
            });
            assert_eq!(oldest, newest);
        }
    }
}
