//! How often a test rejects.

use super::block::{Block, Need, require};
use super::{Pulse, Sample, Study, Tally};
use crate::error::Result;
use crate::lanes::*;
use crate::likelihood::{Fitter, Likelihood, Quantity, Question};
use crate::statistics::MomentTest;
use crate::variance::homogeneity::Homogeneity;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum Test {
    Moments(MomentTest),
    LikelihoodRatio(Quantity),
    Homogeneity(Homogeneity),
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Power {
    pub test: Test,
    /// 1 or −1 for a one-sided test, 0 for a two-sided one.
    pub side: f64,
    /// What a contrast of means is tested against.
    pub null: f64,
}

impl Power {
    /// Checks the test against the groups, and says what must be drawn of each.
    pub fn prepare(&mut self, likelihood: &Likelihood, sample: &Sample) -> Result<Vec<Need>> {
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
                for terms in &test.levels {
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
        let (mut rejected, mut undefined, zero) = (0, 0, splat(simd, 0.0));
        let (mut fitter, mut questions, mut levels) = (None, None, Vec::new());
        for batch in block.batches() {
            let (statistic, inverse_df) = match &self.test {
                Test::Moments(test) => {
                    if test.fits() {
                        pulse(0).then_some(())?;
                    }
                    let estimate = batch.estimate(simd, test);
                    (estimate.statistic(self.null), estimate.inverse_df)
                }
                Test::Homogeneity(test) => {
                    let questions = questions.get_or_insert_with(|| test.questions());
                    batch.homogeneity(simd, test, questions, &mut levels)
                }
                &Test::LikelihoodRatio(quantity) => {
                    pulse(0).then_some(())?;
                    let fitter = fitter.get_or_insert_with(|| Fitter::new(simd, &study.likelihood));
                    let best = fitter.unrestricted(&batch, quantity);
                    (fitter.signed_root(zero, quantity, best), zero)
                }
            };
            let extremity = if self.side == 0.0 { statistic.abs() } else { statistic * self.side };
            rejected += batch.count_of(study.critical.exceeded(extremity, inverse_df));
            undefined += batch.count_of(statistic.is_nan().to_bitmask());
        }
        tally.rejected += u64::from(rejected);
        tally.undefined += u64::from(undefined);
        Some(())
    }
}
