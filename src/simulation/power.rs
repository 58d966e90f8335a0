//! How often a test rejects.

use super::block::{Batch, Block, Need, require};
use super::{CriticalValue, Pulse, Sample, Study, Tally};
use crate::error::Result;
use crate::lanes::*;
use crate::likelihood::{Fitter, Quantity, Question, QuestionLayout};
use crate::statistics::{MomentTest, Statistic};
use crate::variance::homogeneity::{HomogeneityTest, SimpleHomogeneity};

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Test {
    Moments(MomentTest),
    LikelihoodRatio(Quantity),
    Homogeneity(HomogeneityTest),
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct PowerTask {
    pub test: Test,
    /// 1 or −1 for a one-sided test, 0 for a two-sided one.
    pub side: f64,
    /// What a contrast of means is tested against.
    pub null: f64,
}

impl PowerTask {
    /// Checks the test against the groups, and says what must be drawn of each.
    pub fn prepare(&mut self, likelihood: &QuestionLayout, sample: &Sample) -> Result<Vec<Need>> {
        let mut needs = vec![Need::Nothing; sample.groups()];
        match &mut self.test {
            Test::Moments(test) => {
                require(&mut needs, sample, test)?;
            }
            Test::LikelihoodRatio(quantity) => {
                quantity.check(likelihood)?;
                let questions =
                    quantity.questions(likelihood).map(|index| &likelihood.questions[index]);
                questions.flat_map(Question::groups).for_each(|group| needs[group] = Need::Table);
            }
            Test::Homogeneity(test) => {
                test.check(sample.groups())?;
                for terms in &test.contrasts {
                    let skewed = sample.is_lopsided(terms);
                    let need = if skewed { Need::ThirdMoment } else { Need::Variance };
                    terms.iter().for_each(|term| needs[term.cell] = need);
                }
            }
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
        let (mut counter, zero) =
            (Counter { side: self.side, critical: &study.critical, tally }, splat(simd, 0.0));
        match &self.test {
            Test::Moments(test) => {
                let mut estimates = Vec::new();
                block.estimates(simd, (0, test), pulse, &mut estimates)?;
                for (batch, estimate) in block.batches().zip(&estimates) {
                    let gap = counter.extremity(estimate.value - self.null);
                    let clear = study.critical.clearly_exceeded(gap, estimate.variance);
                    match clear.filter(|_| test.statistic != Statistic::Corrected) {
                        Some(rejected) => {
                            counter.tally.rejected += u64::from(batch.count_of(rejected))
                        }
                        None => {
                            counter.add(&batch, estimate.statistic(self.null), estimate.inverse_df)
                        }
                    }
                }
            }
            Test::Homogeneity(test) => {
                let mut simple = SimpleHomogeneity::new(test);
                for batch in block.batches() {
                    let (statistic, excess) = batch.homogeneity(simd, test, &mut simple);
                    counter.add(&batch, statistic, excess);
                }
            }
            &Test::LikelihoodRatio(quantity) => {
                let mut fitter = Fitter::new(simd, &study.likelihood);
                for batch in block.batches() {
                    pulse(0).then_some(())?;
                    let best = fitter.fit_quantity(&batch, quantity);
                    counter.add(&batch, fitter.signed_root(zero, quantity, best, &[]), zero);
                }
            }
        }
        Some(())
    }
}

struct Counter<'a> {
    side: f64,
    critical: &'a CriticalValue,
    tally: &'a mut Tally,
}

impl Counter<'_> {
    #[inline(always)]
    fn extremity<S: Simd>(&self, statistic: Lanes<S>) -> Lanes<S> {
        if self.side == 0.0 { statistic.abs() } else { statistic * self.side }
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, batch: &Batch, statistic: Lanes<S>, inverse_df: Lanes<S>) {
        let extremity = self.extremity(statistic);
        self.tally.rejected +=
            u64::from(batch.count_of(self.critical.exceeded(extremity, inverse_df)));
        self.tally.undefined += u64::from(batch.count_of(statistic.is_nan().to_bitmask()));
    }
}
