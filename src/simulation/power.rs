//! How often a test rejects. The tally is the rejections, then the undefined replicates.

use super::block::{Block, Need, require};
use super::{Critical, Pulse, Study, Tally};
use crate::lanes::*;
use crate::layout::{Contrast, Quantity, Question};
use crate::likelihood::Fitter;
use crate::statistics::{Method, estimate, homogeneity};

pub enum Test {
    Moments(Contrast, Method),
    LikelihoodRatio(Quantity),
    Homogeneity,
}

pub struct Power {
    pub test: Test,
    /// 1 or −1 for a one-sided test, 0 for a two-sided one.
    pub side: f64,
    pub critical: Critical,
}

impl Power {
    pub fn needs(&self, study: &Study) -> Vec<Need> {
        let mut needs = vec![Need::Nothing; study.groups.len()];
        match self.test {
            Test::Moments(contrast, method) => require(&mut needs, &study.groups, contrast, method),
            Test::LikelihoodRatio(quantity) => {
                let questions =
                    quantity.questions(&study.layout).map(|index| &study.layout.questions[index]);
                questions.flat_map(Question::groups).for_each(|group| needs[group] = Need::Table);
            }
            Test::Homogeneity => needs.fill(Need::Variance),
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
        let (mut rejected, mut undefined) = (0, 0);
        let mut fitter = None;
        for batch in block.batches() {
            let (statistic, inverse_df) = match self.test {
                Test::Moments(contrast, method) => {
                    if method.fits() {
                        pulse(0).then_some(())?;
                    }
                    let estimate = estimate(simd, &batch, contrast, method);
                    (estimate.statistic(0.0), estimate.inverse_df)
                }
                Test::Homogeneity => homogeneity(simd, &batch, &study.layout),
                Test::LikelihoodRatio(quantity) => {
                    pulse(0).then_some(())?;
                    let fitter = fitter
                        .get_or_insert_with(|| Fitter::new(simd, &study.layout, &study.families));
                    let (best, zero) = (fitter.unrestricted(&batch, quantity), splat(simd, 0.0));
                    (fitter.signed_root(zero, quantity, best), zero)
                }
            };
            let extremity = if self.side == 0.0 { statistic.abs() } else { statistic * self.side };
            rejected += batch.count_of(self.critical.exceeded(extremity, inverse_df));
            undefined += batch.count_of(statistic.is_nan().to_bitmask());
        }
        tally.sums.resize(2, 0.0);
        tally.sums[0] += f64::from(rejected);
        tally.sums[1] += f64::from(undefined);
        Some(())
    }
}
