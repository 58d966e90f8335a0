//! The task of counting how often a test rejects.

use std::ops::Range;

use super::batch::{Batch, Drawn, count_lanes};
use super::critical_value::CriticalValue;
use super::holm::HolmTest;
use super::sample::{Detail, Sample};
use super::tally::Tally;
use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::likelihood::{Fitter, Quantity, QuestionLayout};
use crate::statistics::{MomentTest, Statistic};
use crate::variance::Estimate;
use crate::variance::homogeneity::{HomogeneityTest, SimpleHomogeneity};

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Test {
    Moments(MomentTest),
    /// The likelihood-ratio test that the quantity is zero.
    LikelihoodRatio(Quantity),
    Homogeneity(HomogeneityTest),
    Holm(HolmTest),
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct PowerTask {
    pub test: Test,
    /// This is 1 or −1 for a one-sided test, and 0 for a two-sided one.
    pub side: f64,
    /// The value that a contrast of means is tested against.
    pub null: f64,
}

impl PowerTask {
    /// Checks the test against the sample, and returns the detail that it needs of each group.
    pub(super) fn prepare(
        &mut self,
        layout: &QuestionLayout,
        sample: &Sample,
    ) -> Result<Vec<Detail>> {
        let mut details = vec![Detail::Nothing; sample.groups()];
        match &mut self.test {
            Test::Moments(test) => sample.prepare_test(test, &mut details)?,
            Test::Holm(HolmTest { pairs, steps }) => {
                require(pairs.len() == steps.len(), "number of steps")?;
                pairs.iter_mut().try_for_each(|test| sample.prepare_test(test, &mut details))?;
            }
            Test::LikelihoodRatio(quantity) => {
                quantity.check(layout)?;
                for question in quantity.questions(layout) {
                    layout.questions[question]
                        .groups()
                        .for_each(|group| details[group] = Detail::Table);
                }
            }
            Test::Homogeneity(test) => {
                test.check(sample.groups())?;
                for terms in &test.contrasts {
                    let is_skewed = sample.can_be_skewed(terms);
                    let detail = if is_skewed { Detail::ThirdMoment } else { Detail::Variance };
                    terms.iter().for_each(|term| details[term.cell] = detail);
                }
            }
        }
        Ok(details)
    }

    /// Tests every replicate of a batch, and adds the results to `tally`.
    #[simd]
    pub(super) fn tally<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        layout: &QuestionLayout,
        critical_value: &CriticalValue,
        tally: &mut Tally,
        poll: Poll,
    ) -> Result<()> {
        let mut counter = RejectionCounter { side: self.side, critical_value, tally };
        let zero = splat(simd, 0.0);
        match (&self.test, &batch.drawn) {
            (Test::Moments(test), _) => {
                let mut estimates = Vec::new();
                batch.estimates(simd, 0, test, poll, &mut estimates)?;
                let is_symmetric = test.statistic != Statistic::Corrected;
                for (replicates, estimate) in batch.lane_ranges().zip(&estimates) {
                    counter.add_estimate(&replicates, estimate, self.null, is_symmetric);
                }
            }
            (Test::Holm(test), _) => test.tally(simd, batch, counter.tally, poll)?,
            (Test::Homogeneity(test), Drawn::Simple(drawn)) => {
                let mut test = SimpleHomogeneity::new(test);
                for replicates in batch.lane_ranges() {
                    let statistic = drawn.surveys(replicates.clone()).homogeneity(simd, &mut test);
                    counter.add(&replicates, statistic, zero);
                }
            }
            (Test::Homogeneity(test), Drawn::Complex(drawn)) => {
                let (statistic, extra_inverse_df) = drawn.homogeneity(simd, batch.replicates, test);
                counter.add(&(0..batch.replicates), statistic, extra_inverse_df);
            }
            (&Test::LikelihoodRatio(quantity), _) => {
                let mut fitter = Fitter::new(simd, layout);
                for replicates in batch.lane_ranges() {
                    poll()?;
                    let fit =
                        fitter.fit_quantity(&batch.tables().surveys(replicates.clone()), quantity);
                    counter.add(&replicates, fitter.signed_root(zero, quantity, fit, &[]), zero);
                }
            }
        }
        Ok(())
    }
}

struct RejectionCounter<'a> {
    side: f64,
    critical_value: &'a CriticalValue,
    tally: &'a mut Tally,
}

impl RejectionCounter<'_> {
    /// How far a value lies in the direction of the alternative.
    #[inline(always)]
    fn towards_alternative<S: Simd>(&self, value: Lanes<S>) -> Lanes<S> {
        if self.side == 0.0 { value.abs() } else { value * self.side }
    }

    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        replicates: &Range<usize>,
        statistic: Lanes<S>,
        inverse_df: Lanes<S>,
    ) {
        let rejected =
            self.critical_value.is_exceeded(self.towards_alternative(statistic), inverse_df);
        self.tally.rejected += count_lanes(replicates, rejected);
        self.tally.undefined += count_lanes(replicates, statistic.is_nan().to_bitmask());
    }

    /// A test without a correction for skewness can usually be decided without computing its
    /// statistic.
    #[inline(always)]
    fn add_estimate<S: Simd>(
        &mut self,
        replicates: &Range<usize>,
        estimate: &Estimate<S>,
        null: f64,
        is_symmetric: bool,
    ) {
        let gap = self.towards_alternative(estimate.value - null);
        match self.critical_value.is_clearly_exceeded(gap, estimate.variance) {
            Some(rejected) if is_symmetric => {
                self.tally.rejected += count_lanes(replicates, rejected)
            }
            _ => self.add(replicates, estimate.statistic(null), estimate.inverse_df),
        }
    }
}
