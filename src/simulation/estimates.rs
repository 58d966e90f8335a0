//! The errors of the moment and maximum likelihood estimates.
//!
//! The tally has five sums for each moment estimate and then for each maximum likelihood estimate:
//! the error, its square, its fourth power, and two counts. For moments these are the intervals
//! that cover and those that are undefined; for maximum likelihood, the estimates at a boundary
//! and those that did not converge. A row holds one replicate's estimates, in the same order.

use super::block::{Block, Need, require};
use super::{Critical, Pulse, Study, Tally};
use crate::lanes::*;
use crate::layout::{Contrast, Quantity};
use crate::likelihood::{EmRule, Fitter, at_boundary, em};
use crate::statistics::{Method, estimate};

const SUMS: usize = 5;

pub enum Algorithm {
    Global,
    Em(EmRule),
}

pub struct Estimates {
    /// What is estimated by moments, with its true value.
    pub moments: Vec<(Contrast, f64)>,
    pub method: Method,
    pub critical: Critical,
    /// What is estimated by maximum likelihood, with its true value.
    pub likelihood: Vec<(Quantity, f64)>,
    pub algorithm: Algorithm,
    pub keep_rows: bool,
}

impl Estimates {
    pub fn needs(&self, study: &Study) -> Vec<Need> {
        let need = if self.likelihood.is_empty() { Need::Nothing } else { Need::Table };
        let mut needs = vec![need; study.groups.len()];
        for &(contrast, _) in &self.moments {
            require(&mut needs, &study.groups, contrast, self.method);
        }
        needs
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
        tally.sums.resize(SUMS * width, 0.0);
        let first_row = tally.rows.len();
        if self.keep_rows {
            tally.rows.resize(first_row + block.replicates * width, 0.0);
        }
        let (sums, rows) = (tally.sums.as_chunks_mut::<SUMS>().0, &mut tally.rows[first_row..]);
        let mut keep = |replicate: usize, column: usize, value: f64| {
            if let Some(cell) = rows.get_mut(replicate * width + column) {
                *cell = value;
            }
        };
        let order = Lanes::from_fn(simd, |lane| lane as f64);
        for (column, &(contrast, truth)) in self.moments.iter().enumerate() {
            let mut powers = [splat(simd, 0.0); 3];
            let (mut missed, mut undefined) = (0, 0);
            for batch in block.batches() {
                let estimate = estimate(simd, &batch, contrast, self.method);
                let in_use = order.simd_lt(batch.count as f64);
                add_powers(&mut powers, in_use.select(estimate.value - truth, splat(simd, 0.0)));
                let statistic = estimate.statistic(truth);
                missed +=
                    batch.count_of(self.critical.exceeded(statistic.abs(), estimate.inverse_df));
                undefined += batch.count_of(statistic.is_nan().to_bitmask());
                if self.keep_rows {
                    (0..batch.count)
                        .for_each(|lane| keep(batch.start + lane, column, estimate.value[lane]));
                }
            }
            let covered = block.replicates as u32 - missed - undefined;
            let totals = powers
                .iter()
                .map(|lanes| lanes.iter().sum())
                .chain([covered, undefined].map(f64::from));
            sums[column].iter_mut().zip(totals).for_each(|(sum, total)| *sum += total);
        }
        if self.likelihood.is_empty() {
            return Some(());
        }
        let mut record = |replicate: usize, prevalence: &[f64], converged: bool| {
            for (column, (quantity, truth)) in (self.moments.len()..).zip(&self.likelihood) {
                let (value, sums) = (quantity.at(prevalence), &mut sums[column]);
                add_powers(sums, value - truth);
                let stuck = |population: usize| at_boundary(prevalence[population]);
                sums[3] +=
                    f64::from(stuck(quantity.population) | quantity.baseline.is_some_and(stuck));
                sums[4] += f64::from(!converged);
                keep(replicate, column, value);
            }
        };
        match &self.algorithm {
            Algorithm::Global => {
                let mut fitter = Fitter::new(simd, &study.layout, &study.families);
                let mut prevalence = Vec::new();
                for batch in block.batches() {
                    for question in 0..study.families.len() {
                        pulse(0).then_some(())?;
                        fitter.fit(&batch, question..question + 1);
                    }
                    for lane in 0..batch.count {
                        prevalence.clear();
                        prevalence
                            .extend(fitter.parameters.prevalence.iter().map(|lanes| lanes[lane]));
                        record(batch.start + lane, &prevalence, true);
                    }
                }
            }
            Algorithm::Em(rule) => {
                let fits = em(
                    simd,
                    (&study.layout, &study.families),
                    rule,
                    block.replicates,
                    &mut |replicate, question, tables| {
                        block.load(replicate, question.groups(), tables)
                    },
                    &mut || pulse(0),
                )?;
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
