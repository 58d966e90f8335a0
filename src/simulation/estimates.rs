//! The errors of the moment and maximum likelihood estimates.

use super::block::{Block, Need, require};
use super::{Pulse, Sample, Study, Tally};
use crate::error::Result;
use crate::lanes::*;
use crate::likelihood::{EmSettings, Fitter, Quantity, QuestionLayout, at_boundary, fit_by_em};
use crate::statistics::MomentTest;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct EstimationTask {
    /// What is estimated by moments, and what by maximum likelihood. Results come in this order.
    pub moments: Vec<MomentTarget>,
    pub likelihood: Vec<LikelihoodTarget>,
    /// Without a rule for EM, the fits are global.
    pub em: Option<EmSettings>,
    pub keep_estimates: bool,
}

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

/// Sums over the replicates, for one estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    /// The error, its square and its fourth power.
    pub errors: [f64; 3],
    /// By moments: the intervals that hold the truth, and those that are undefined.
    pub covered: u64,
    pub undefined: u64,
    /// Those of the undefined that have no estimate either, and so no error.
    pub no_estimate: u64,
    /// By maximum likelihood: the estimates at a boundary, and those that did not converge.
    pub at_boundary: u64,
    pub not_converged: u64,
}

impl EstimationTask {
    /// Checks the estimates against the groups, and says what must be drawn of each.
    pub fn prepare(&mut self, likelihood: &QuestionLayout, sample: &Sample) -> Result<Vec<Need>> {
        self.likelihood.iter().try_for_each(|target| target.quantity.check(likelihood))?;
        self.em.iter().try_for_each(|rule| rule.check(likelihood))?;
        let need = if self.likelihood.is_empty() { Need::Nothing } else { Need::Table };
        let mut needs = vec![need; sample.groups()];
        for MomentTarget { test, .. } in &mut self.moments {
            require(&mut needs, sample, test)?;
        }
        Ok(needs)
    }

    #[simd]
    pub fn tally<S: Simd>(
        &self,
        simd: S,
        study: &Study,
        block: &Block,
        tally: &mut Tally,
        pulse: Pulse,
    ) -> Option<()> {
        let width = self.moments.len() + self.likelihood.len();
        tally.accuracy.resize(width, Accuracy::default());
        let first_row = tally.rows.len();
        if self.keep_estimates {
            tally.rows.resize(first_row + block.replicates * width, 0.0);
        }
        let (accuracy, rows) = (&mut tally.accuracy, &mut tally.rows[first_row..]);
        let mut keep = |replicate: usize, column: usize, value: f64| {
            if let Some(cell) = rows.get_mut(replicate * width + column) {
                *cell = value;
            }
        };
        let (order, mut estimates) = (Lanes::from_fn(simd, |lane| lane as f64), Vec::new());
        for (column, &MomentTarget { ref test, truth }) in self.moments.iter().enumerate() {
            let mut powers = [splat(simd, 0.0); 3];
            let (mut missed, mut undefined, mut no_estimate) = (0, 0, 0);
            block.estimates(simd, (column, test), pulse, &mut estimates)?;
            for (batch, estimate) in block.batches().zip(&estimates) {
                let exists = estimate.value.abs().simd_lt(f64::INFINITY);
                let in_use = order.simd_lt(batch.count as f64) & exists;
                no_estimate += batch.count_of(!exists.to_bitmask());
                add_powers(&mut powers, in_use.select(estimate.value - truth, splat(simd, 0.0)));
                let statistic = estimate.statistic(truth);
                missed +=
                    batch.count_of(study.critical.exceeded(statistic.abs(), estimate.inverse_df));
                undefined += batch.count_of(statistic.is_nan().to_bitmask());
                if self.keep_estimates {
                    (0..batch.count)
                        .for_each(|lane| keep(batch.start + lane, column, estimate.value[lane]));
                }
            }
            let sums = &mut accuracy[column];
            for (sum, lanes) in sums.errors.iter_mut().zip(powers) {
                *sum += lanes.iter().sum::<f64>();
            }
            sums.covered += u64::from(block.replicates as u32 - missed - undefined);
            sums.undefined += u64::from(undefined);
            sums.no_estimate += u64::from(no_estimate);
        }
        if self.likelihood.is_empty() {
            return Some(());
        }
        let mut record = |replicate: usize, prevalence: &[f64], converged: bool| {
            for (column, LikelihoodTarget { quantity, truth }) in
                (self.moments.len()..).zip(&self.likelihood)
            {
                let (value, sums) = (quantity.value_at(prevalence), &mut accuracy[column]);
                add_powers(&mut sums.errors, value - truth);
                let stuck = |population: usize| at_boundary(prevalence[population]);
                sums.at_boundary +=
                    u64::from(stuck(quantity.population) | quantity.baseline.is_some_and(stuck));
                sums.not_converged += u64::from(!converged);
                keep(replicate, column, value);
            }
        };
        match &self.em {
            None => {
                let mut fitter = Fitter::new(simd, &study.likelihood);
                let mut prevalence = Vec::new();
                for batch in block.batches() {
                    for question in 0..study.likelihood.questions.len() {
                        pulse(0).then_some(())?;
                        fitter.fit(&batch, question);
                    }
                    for lane in 0..batch.count {
                        prevalence.clear();
                        prevalence
                            .extend(fitter.parameters.prevalence.iter().map(|lanes| lanes[lane]));
                        record(batch.start + lane, &prevalence, true);
                    }
                }
            }
            Some(rule) => {
                let fits = fit_by_em(
                    simd,
                    &study.likelihood,
                    rule,
                    block.replicates,
                    &mut |replicate, question, tables| {
                        block.load(replicate, question.groups(), tables)
                    },
                    &mut || pulse(0).then_some(()).ok_or(crate::error::Error::Interrupted),
                )
                .ok()?;
                for (replicate, fit) in fits.iter().enumerate() {
                    record(replicate, &fit.parameters.prevalence, fit.converged);
                }
            }
        }
        Some(())
    }
}

#[inline(always)]
fn add_powers<T: Copy + std::ops::AddAssign + std::ops::Mul<Output = T>>(sums: &mut [T], error: T) {
    let square = error * error;
    sums[0] += error;
    sums[1] += square;
    sums[2] += square * square;
}
