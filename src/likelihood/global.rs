//! The global maximum of a survey's likelihood, free or under a hypothesis.

use super::profile::{Profile, Search, Unknown};
use super::scan::{Peak, Ridge, evenly, summit};
use super::terms::{Local, PREVALENCE};
use super::value::question_loglik;
use super::{Family, Parameters};
use crate::lanes::*;
use crate::layout::Layout;
use crate::table::Table;

/// A held prevalence stops this short of one, where an answer of zero would be impossible.
const ALMOST_ONE: f64 = 1.0 - 1e-14;

/// The hypothesis that a prevalence, or its difference from a baseline's, has a given value.
#[derive(Clone, Copy, Debug)]
pub struct Hold {
    pub population: usize,
    pub baseline: Option<usize>,
    pub value: f64,
}

impl Hold {
    /// The value that some parameters give to the quantity in question.
    pub fn at(&self, parameters: &Parameters) -> f64 {
        let prevalence = &parameters.prevalence;
        prevalence[self.population] - self.baseline.map_or(0.0, |other| prevalence[other])
    }

    fn questions(&self, layout: &Layout) -> impl Iterator<Item = usize> + use<> {
        let first = layout.question_of[self.population];
        let second = self.baseline.map(|baseline| layout.question_of[baseline]);
        [first].into_iter().chain(second.filter(|&second| second != first))
    }

    /// The groups that bear on it.
    pub fn groups<'a>(&self, layout: &'a Layout) -> impl Iterator<Item = usize> + use<'a> {
        self.questions(layout).flat_map(|question| layout.questions[question].groups())
    }
}

#[derive(Clone, Copy)]
pub struct Maximum {
    pub estimate: f64,
    /// The log-likelihood of the questions concerned, up to a constant.
    height: f64,
}

/// Fits one survey after another of the same layout.
pub struct Fitter<'a, S: Simd> {
    simd: S,
    layout: &'a Layout,
    families: &'a [Family],
    profiles: [Profile<S>; 2],
    peaks: Vec<Peak>,
    pub parameters: Parameters,
}

impl<'a, S: Simd> Fitter<'a, S> {
    /// `families` has one entry for each question.
    pub fn new(simd: S, layout: &'a Layout, families: &'a [Family]) -> Self {
        let profiles = [(); 2].map(|()| Profile::new(simd, layout.populations));
        Self {
            simd,
            layout,
            families,
            profiles,
            peaks: Vec::new(),
            parameters: Parameters::zeros(layout),
        }
    }

    /// Fits every question.
    pub fn fit(&mut self, tables: &[Table]) {
        for question in 0..self.layout.questions.len() {
            self.fit_question(self.simd, tables, question, None, None);
        }
    }

    /// Fits the questions that `hold` is about, without holding anything.
    pub fn unrestricted(&mut self, tables: &[Table], hold: Hold) -> Maximum {
        for question in hold.questions(self.layout) {
            self.fit_question(self.simd, tables, question, None, None);
        }
        Maximum { estimate: hold.at(&self.parameters), height: self.height(tables, hold) }
    }

    /// Fits them under the hypothesis, and returns the height.
    fn restricted(&mut self, tables: &[Table], hold: Hold) -> f64 {
        let Hold { population, baseline, value } = hold;
        let (question, gap) = (self.layout.question_of[population], value.abs().min(ALMOST_ONE));
        match baseline {
            None => self.fit_question(self.simd, tables, question, Some((population, gap)), None),
            Some(baseline) => {
                let (lower, upper) =
                    if value < 0.0 { (population, baseline) } else { (baseline, population) };
                let tie = Unknown::new(tables, lower, Some((upper, gap)));
                if self.layout.question_of[baseline] == question {
                    self.fit_question(self.simd, tables, question, None, Some(tie));
                } else {
                    self.fit_across(self.simd, tables, [lower, upper], gap, tie.ceiling);
                }
            }
        }
        self.height(tables, hold)
    }

    /// The signed root of the likelihood-ratio statistic, given the unrestricted maximum.
    pub fn signed_root(&mut self, tables: &[Table], hold: Hold, best: Maximum) -> f64 {
        if best.estimate == hold.value {
            return 0.0;
        }
        let loss = (best.height - self.restricted(tables, hold)).max(0.0);
        (2.0 * loss).sqrt().copysign(best.estimate - hold.value)
    }

    fn height(&self, tables: &[Table], hold: Hold) -> f64 {
        let Parameters { prevalence, mean, dispersion } = &self.parameters;
        let height = |q: usize| {
            question_loglik(
                self.simd,
                &self.layout.questions[q],
                tables,
                (mean[q], dispersion[q]),
                prevalence,
            )
        };
        hold.questions(self.layout).map(height).sum()
    }

    #[simd]
    fn fit_question(
        &mut self,
        simd: S,
        tables: &[Table],
        index: usize,
        held: Option<(usize, f64)>,
        tie: Option<Unknown>,
    ) {
        let (question, profile) = (&self.layout.questions[index], &mut self.profiles[0]);
        let tied = tie.and_then(|tie| tie.above.map(|(upper, _)| [tie.group, upper]));
        profile.held = None;
        profile.unknowns.clear();
        profile.unknowns.extend(tie);
        for &group in &question.treatment {
            match held {
                Some((which, value)) if which == group => {
                    profile.held = Some((group, splat(simd, value)))
                }
                _ if tied.is_some_and(|tied| tied.contains(&group)) => {}
                _ => profile.unknowns.push(Unknown::new(tables, group, None)),
            }
        }
        profile
            .search(question, tables, self.families[index])
            .maximise(index, &mut self.parameters);
    }

    /// Fits two questions whose populations' prevalences are `gap` apart.
    #[simd]
    fn fit_across(
        &mut self,
        simd: S,
        tables: &[Table],
        groups: [usize; 2],
        gap: f64,
        ceiling: f64,
    ) {
        let layout = self.layout;
        let [a, b] = groups.map(|group| layout.question_of[group]);
        let [lower, upper] = &mut self.profiles;
        lower.unknowns.clear();
        upper.unknowns.clear();
        let mut across = Across {
            lower: lower.search(&layout.questions[a], tables, self.families[a]),
            upper: upper.search(&layout.questions[b], tables, self.families[b]),
            gap,
        };
        let lane =
            summit::<S, PREVALENCE>(simd, &mut across, evenly(simd, 0.0, ceiling), &mut self.peaks);
        across.lower.write(lane, a, &mut self.parameters);
        across.upper.write(lane, b, &mut self.parameters);
    }
}

/// The joint likelihood of two questions, along the lower of their two prevalences.
struct Across<'a, S: Simd> {
    lower: Search<'a, S>,
    upper: Search<'a, S>,
    gap: f64,
}

impl<S: Simd> Ridge<S> for Across<'_, S> {
    #[inline(always)]
    fn at(&mut self, prevalence: Lanes<S>) -> Local<S> {
        let mut local = self.lower.at_held(prevalence);
        local += self.upper.at_held(prevalence + self.gap);
        local
    }

    fn height(&mut self, lane: usize) -> f64 {
        self.lower.height(lane) + self.upper.height(lane)
    }
}
