//! Maximum likelihood for one observed survey: its fit, its tests and its profile intervals.

use super::em::{EmFit, EmSettings, fit_by_em};
use super::fitter::{Fitter, Peak, UnrestrictedFit};
use super::interval::{CriticalRoots, IntervalSearch};
use super::layout::{Parameters, Quantity, Question, QuestionLayout};
use super::loglik::survey_loglik;
use super::profile::NeutralPoint;
use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::table::Table;

/// When this many populations share a question, its distribution is well determined. A restricted
/// maximum that is nearly as high as the global one must then lie beside an unrestricted peak that
/// is as high. So an interval's fits climb from those peaks alone, which spares most of the passes
/// over all the populations.
const MANY_POPULATIONS: usize = 24;

pub struct SurveyFit {
    pub parameters: Parameters,
    /// The log-likelihood, with its constants.
    pub loglik: f64,
    /// The steps of EM. The global search does not count any.
    pub iterations: Option<u64>,
    pub converged: bool,
}

/// Fits a survey by EM if there are settings for it, and otherwise by the global search.
pub fn fit_survey(
    layout: &QuestionLayout,
    tables: &[Table],
    em: Option<&EmSettings>,
    poll: Poll,
) -> Result<SurveyFit> {
    let (parameters, iterations, converged) = match em {
        None => (with_simd!(simd => fit_globally(simd, layout, tables, poll))?, None, true),
        Some(settings) => {
            let fit = fit_one_by_em(layout, tables, settings, poll)?;
            (fit.parameters, Some(fit.iterations), fit.converged)
        }
    };
    let loglik = survey_loglik(portable(), layout, tables, &parameters);
    Ok(SurveyFit { parameters, loglik, iterations, converged })
}

#[inline(always)]
fn fit_globally<S: Simd>(
    simd: S,
    layout: &QuestionLayout,
    tables: &[Table],
    poll: Poll,
) -> Result<Parameters> {
    let mut fitter = Fitter::new(simd, layout);
    for question in 0..layout.questions.len() {
        poll()?;
        fitter.fit(tables, question);
    }
    Ok(fitter.parameters.map(|lanes| lanes[0]))
}

fn fit_one_by_em(
    layout: &QuestionLayout,
    tables: &[Table],
    settings: &EmSettings,
    poll: Poll,
) -> Result<EmFit> {
    settings.check(layout)?;
    let mut load = |_, question: &Question, out: &mut [Table]| {
        question.groups().for_each(|group| out[group].clone_from(&tables[group]));
    };
    let mut fits = with_simd!(simd => fit_by_em(simd, layout, settings, 1, &mut load, poll))?;
    Ok(fits.remove(0))
}

/// A survey's likelihood, which is fitted once and can then be profiled as often as needed. Its
/// layout must hold just the questions of the quantities that are asked about.
pub struct ProfileLikelihood {
    layout: QuestionLayout,
    tables: Vec<Table>,
    prevalence: Vec<f64>,
    /// The maximum of the log-likelihood, up to a constant.
    max_loglik: f64,
    /// The distinct peaks, if there are `MANY_POPULATIONS`.
    peaks: Vec<Peak>,
}

impl ProfileLikelihood {
    pub fn new(layout: QuestionLayout, tables: Vec<Table>) -> Self {
        let questions = 0..layout.questions.len();
        let has_many = layout.questions[0].treatment.len() >= MANY_POPULATIONS;
        let (prevalence, max_loglik, mut peaks) = with_simd!(simd => {
            let mut fitter = Fitter::new(simd, &layout);
            for question in questions.clone() {
                fitter.fit(&tables[..], question);
            }
            let prevalence = fitter.parameters.map(|lanes| lanes[0]).prevalence;
            let max_loglik = fitter.loglik(questions)[0];
            let peaks = if has_many { fitter.visited_peaks(simd, 0) } else { Vec::new() };
            (prevalence, max_loglik, peaks)
        });
        peaks.sort_by(|a, b| a.position.mean.total_cmp(&b.position.mean));
        peaks.dedup_by(|a, b| {
            (a.position.mean - b.position.mean).abs() < 1e-4 && (a.loglik - b.loglik).abs() < 1e-6
        });
        Self { layout, tables, prevalence, max_loglik, peaks }
    }

    pub fn estimate(&self, quantity: Quantity) -> Result<f64> {
        quantity.check(&self.layout)?;
        let questions = quantity.questions(&self.layout).count();
        require(questions == self.layout.questions.len(), "quantity")?;
        Ok(quantity.value_at(&self.prevalence))
    }

    /// The signed root of the likelihood-ratio statistic against each of the `nulls`.
    pub fn signed_roots(&self, quantity: Quantity, nulls: &[f64], poll: Poll) -> Result<Vec<f64>> {
        self.signed_roots_from(&[], quantity, nulls, poll)
    }

    /// The least and the greatest value whose signed root lies between the critical ones.
    pub fn interval(
        &self,
        quantity: Quantity,
        critical: CriticalRoots,
        poll: Poll,
    ) -> Result<(f64, f64)> {
        // A peak matters if it comes within one of the lowest log-likelihood in the interval.
        let roots = [critical.at_low_end, critical.at_high_end];
        let drops = roots.iter().filter(|root| root.is_finite()).map(|root| root * root / 2.0);
        let threshold = self.max_loglik - 1.0 - drops.fold(0.0, f64::max);
        let high_peaks = self.peaks.iter().filter(|peak| peak.loglik > threshold);
        let starts: Vec<_> = high_peaks.map(|peak| peak.position).collect();

        let (estimate, has_one_peak) = (self.estimate(quantity)?, starts.len() == 1);
        let mut search =
            IntervalSearch::new(quantity.min_value(), estimate, critical, has_one_peak);
        loop {
            let nulls = search.values_to_try();
            if nulls.is_empty() {
                return Ok(search.ends());
            }
            search.take_roots(&self.signed_roots_from(&starts, quantity, &nulls, poll)?);
        }
    }

    /// Tests eight nulls at a time, one in each lane. See [`Fitter::signed_root`] for the `starts`.
    fn signed_roots_from(
        &self,
        starts: &[NeutralPoint<f64>],
        quantity: Quantity,
        nulls: &[f64],
        poll: Poll,
    ) -> Result<Vec<f64>> {
        let estimate = self.estimate(quantity)?;
        with_simd!(simd => {
            let (estimate, loglik) = (splat(simd, estimate), splat(simd, self.max_loglik));
            let unrestricted = UnrestrictedFit { estimate, loglik };
            let (mut fitter, mut roots) = (Fitter::new(simd, &self.layout), Vec::new());
            for question in 0..self.layout.questions.len() {
                fitter.load(&self.tables[..], question);
            }
            for nulls in nulls.chunks(LANES) {
                poll()?;
                let padded = load(simd, nulls, 0, nulls[0]);
                let eight = fitter.signed_root(padded, quantity, unrestricted, starts);
                roots.extend(&eight.to_array()[..nulls.len()]);
            }
            Ok(roots)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::{AnswerModel, Family};
    use crate::testing::{assert_close, assert_within, table_of};

    /// One population in the classic design.
    fn classic(treatment: &[u32], control: &[u32]) -> (QuestionLayout, Vec<Table>) {
        let answer_model = AnswerModel::unbounded(Family::Poisson);
        let question = Question { treatment: vec![0], control: Some(1), answer_model };
        let tables = vec![table_of(treatment), table_of(control)];
        (QuestionLayout::new(vec![question], 2).unwrap(), tables)
    }

    #[test]
    fn one_step_of_em_follows_the_papers_equations() {
        // From π = 1/2 the mean starts at (5 − 1)/4 = 1. So P(Z = 1 | k) = k/(1 + k), which gives
        // 1/2 + 3/4 expected yeses.
        let (layout, tables) = classic(&[1, 3], &[0, 1]);
        let settings = EmSettings { start: vec![0.5], tolerance: 0.0, max_iterations: 1 };
        let fit = fit_survey(&layout, &tables, Some(&settings), &mut || Ok(())).unwrap();
        assert_close(fit.parameters.prevalence[0], 1.25 / 2.0);
        assert_close(fit.parameters.mean[0], (5.0 - 1.25) / 4.0);
        assert_eq!((fit.iterations, fit.converged), (Some(1), false));
    }

    #[test]
    fn without_a_neutral_count_the_fit_is_the_binomial_one() {
        let (layout, tables) = classic(&[0, 1, 1, 1], &[0; 5]);
        let fit = fit_survey(&layout, &tables, None, &mut || Ok(())).unwrap();
        let loglik = libm::log(0.25) + 3.0 * libm::log(0.75);
        assert_within(fit.parameters.prevalence[0], 0.75, 1e-8);
        assert_within(fit.loglik, loglik, 1e-8);

        let quantity = Quantity { population: 0, baseline: None };
        let profile = ProfileLikelihood::new(layout, tables);
        let root = profile.signed_roots(quantity, &[0.5], &mut || Ok(())).unwrap()[0];
        assert_within(root, (2.0 * (loglik - 4.0 * libm::log(0.5))).sqrt(), 1e-7);
    }
}
