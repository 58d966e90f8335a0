//! The task of measuring the errors of the moment and the maximum likelihood estimates.

use super::batch::{Batch, count_lanes};
use super::critical_value::CriticalValue;
use super::sample::{Detail, Sample};
use super::tally::{Accuracy, ErrorSums, Tally};
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::likelihood::{
    EmSettings, Fitter, Quantity, Question, QuestionLayout, at_boundary, fit_by_em,
};
use crate::statistics::MomentTest;
use crate::table::Table;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct EstimationTask {
    /// The results list the moment estimates first, and then those by maximum likelihood.
    pub moments: Vec<MomentTarget>,
    pub likelihood: Vec<LikelihoodTarget>,
    /// Without settings for EM, the fits find the global maximum.
    pub em: Option<EmSettings>,
    /// The normal quantile at which the profile likelihood intervals end, if their coverage is to
    /// be counted. Profile intervals need the global maximum.
    pub critical_root: Option<f64>,
    /// Whether to return every replicate's estimates.
    pub keep_estimates: bool,
}

/// A contrast of means, with its true value. Its confidence interval is obtained by inverting the
/// test.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct MomentTarget {
    pub test: MomentTest,
    pub truth: f64,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct LikelihoodTarget {
    pub quantity: Quantity,
    pub truth: f64,
}

impl EstimationTask {
    /// Checks the estimates against the sample, and returns the detail they need of each group.
    pub(super) fn prepare(
        &mut self,
        layout: &QuestionLayout,
        sample: &Sample,
    ) -> Result<Vec<Detail>> {
        self.likelihood.iter().try_for_each(|target| target.quantity.check(layout))?;
        self.em.iter().try_for_each(|settings| settings.check(layout))?;
        let detail = if self.likelihood.is_empty() { Detail::Nothing } else { Detail::Table };
        let mut details = vec![detail; sample.groups()];
        for target in &mut self.moments {
            sample.prepare_test(&mut target.test, &mut details)?;
        }
        Ok(details)
    }

    /// Estimates in every replicate of a batch, and adds the results to `tally`.
    #[inline(always)]
    pub(super) fn tally<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        layout: &QuestionLayout,
        critical_value: &CriticalValue,
        tally: &mut Tally,
        poll: Poll,
    ) -> Result<()> {
        let (width, kept_before) =
            (self.moments.len() + self.likelihood.len(), tally.estimates.len());
        tally.accuracy.resize(width, Accuracy::default());
        if self.keep_estimates {
            tally.estimates.resize(kept_before + batch.replicates * width, 0.0);
        }
        let kept = &mut tally.estimates[kept_before..];
        let mut out = BatchResults { accuracy: &mut tally.accuracy, kept };
        self.tally_moments(simd, batch, critical_value, &mut out, poll)?;
        match &self.em {
            _ if self.likelihood.is_empty() => Ok(()),
            None => self.tally_global_fits(simd, batch, layout, &mut out, poll),
            Some(settings) => self.tally_em_fits(simd, batch, layout, settings, &mut out, poll),
        }
    }

    #[simd]
    fn tally_moments<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        critical_value: &CriticalValue,
        out: &mut BatchResults,
        poll: Poll,
    ) -> Result<()> {
        let (zero, lane_numbers) = (splat(simd, 0.0), Lanes::from_fn(simd, |lane| lane as f64));
        let mut estimates = Vec::new();
        for (column, &MomentTarget { ref test, truth }) in self.moments.iter().enumerate() {
            let mut sums = ErrorSums { errors: zero, squares: zero, fourth_powers: zero };
            let (mut missed, mut no_interval, mut no_estimate) = (0, 0, 0);
            batch.estimates(simd, column, test, poll, &mut estimates)?;
            for (replicates, estimate) in batch.lane_ranges().zip(&estimates) {
                let exists = estimate.value.abs().simd_lt(f64::INFINITY);
                let counts = exists & lane_numbers.simd_lt(replicates.len() as f64);
                sums.add(counts.select(estimate.value - truth, zero));
                no_estimate += count_lanes(&replicates, !exists.to_bitmask());

                // An interval misses the truth if its test rejects the truth.
                let statistic = estimate.statistic(truth);
                let rejects = critical_value.is_exceeded(statistic.abs(), estimate.inverse_df);
                missed += count_lanes(&replicates, rejects);
                no_interval += count_lanes(&replicates, statistic.is_nan().to_bitmask());
                if self.keep_estimates {
                    for (lane, replicate) in replicates.enumerate() {
                        out.keep(replicate, column, estimate.value[lane]);
                    }
                }
            }
            let accuracy = &mut out.accuracy[column];
            accuracy.errors.errors += sums.errors.iter().sum::<f64>();
            accuracy.errors.squares += sums.squares.iter().sum::<f64>();
            accuracy.errors.fourth_powers += sums.fourth_powers.iter().sum::<f64>();
            accuracy.covered += batch.replicates as u64 - missed - no_interval;
            accuracy.no_interval += no_interval;
            accuracy.no_estimate += no_estimate;
        }
        Ok(())
    }

    #[simd]
    fn tally_global_fits<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        layout: &QuestionLayout,
        out: &mut BatchResults,
        poll: Poll,
    ) -> Result<()> {
        let (mut fitter, mut prevalence) = (Fitter::new(simd, layout), Vec::new());
        let mut fits = Vec::new();
        for replicates in batch.lane_ranges() {
            let surveys = batch.tables().surveys(replicates.clone());
            for question in 0..layout.questions.len() {
                poll()?;
                fitter.fit(&surveys, question);
            }
            for (lane, replicate) in replicates.clone().enumerate() {
                prevalence.clear();
                prevalence.extend(fitter.parameters.prevalence.iter().map(|lanes| lanes[lane]));
                self.record_fit(replicate, &prevalence, true, out);
            }
            let Some(critical_root) = self.critical_root else { continue };
            // A profile interval covers the true value if the likelihood-ratio test does not reject
            // that value. These tests overwrite the fit, so every estimate is read first.
            fits.clear();
            for target in &self.likelihood {
                fits.push(fitter.last_fit_of(target.quantity));
            }
            let accuracies = &mut out.accuracy[self.moments.len()..];
            for ((target, &fit), accuracy) in self.likelihood.iter().zip(&fits).zip(accuracies) {
                poll()?;
                let root = fitter.signed_root(splat(simd, target.truth), target.quantity, fit, &[]);
                let holds = root.abs().simd_le(critical_root);
                accuracy.covered += count_lanes(&replicates, holds.to_bitmask());
            }
        }
        Ok(())
    }

    fn tally_em_fits<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        layout: &QuestionLayout,
        settings: &EmSettings,
        out: &mut BatchResults,
        poll: Poll,
    ) -> Result<()> {
        let mut load = |replicate, question: &Question, tables: &mut [Table]| {
            batch.tables().load(replicate, question.groups(), tables)
        };
        let fits = fit_by_em(simd, layout, settings, batch.replicates, &mut load, poll)?;
        for (replicate, fit) in fits.iter().enumerate() {
            self.record_fit(replicate, &fit.parameters.prevalence, fit.converged, out);
        }
        Ok(())
    }

    /// Records the estimates that follow from one replicate's fitted prevalences.
    #[inline(always)]
    fn record_fit(
        &self,
        replicate: usize,
        prevalence: &[f64],
        converged: bool,
        out: &mut BatchResults,
    ) {
        let is_at_boundary = |population: usize| at_boundary(prevalence[population]);
        for (column, target) in (self.moments.len()..).zip(&self.likelihood) {
            let Quantity { population, baseline } = target.quantity;
            let (value, accuracy) =
                (target.quantity.value_at(prevalence), &mut out.accuracy[column]);
            accuracy.errors.add(value - target.truth);
            accuracy.at_boundary +=
                u64::from(is_at_boundary(population) | baseline.is_some_and(is_at_boundary));
            accuracy.not_converged += u64::from(!converged);
            out.keep(replicate, column, value);
        }
    }
}

/// The part of a tally that one batch writes to. There is a column for each estimate.
struct BatchResults<'a> {
    accuracy: &'a mut [Accuracy],
    /// This has a row for each replicate, or is empty if the estimates are not kept.
    kept: &'a mut [f64],
}

impl BatchResults<'_> {
    #[inline(always)]
    fn keep(&mut self, replicate: usize, column: usize, estimate: f64) {
        if let Some(entry) = self.kept.get_mut(replicate * self.accuracy.len() + column) {
            *entry = estimate;
        }
    }
}
