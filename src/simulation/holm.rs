//! The tests of all pairs of populations, with Holm's adjustment.

use super::batch::{Batch, count_lanes};
use super::critical_value::CriticalValue;
use super::tally::Tally;
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::statistics::MomentTest;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct HolmTest {
    pub pairs: Vec<MomentTest>,
    /// The two-sided critical value of each step. With m pairs they are for α/m, α/(m − 1), ..., α.
    pub steps: Vec<CriticalValue>,
}

impl HolmTest {
    /// Tests every replicate of a batch. A replicate counts as rejected if any of its pairs is.
    #[simd]
    pub(super) fn tally<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        tally: &mut Tally,
        poll: Poll,
    ) -> Result<()> {
        let (count, mut estimates) = (self.pairs.len(), Vec::new());
        // For each replicate and pair, the first step whose critical value the pair exceeds.
        let mut first_steps = vec![count; batch.replicates * count];
        let mut undefined = vec![0; batch.replicates.div_ceil(LANES)];
        for (pair, test) in self.pairs.iter().enumerate() {
            poll()?;
            batch.estimates(simd, pair, test, poll, &mut estimates)?;
            for (replicates, estimate) in batch.lane_ranges().zip(&estimates) {
                let statistic = estimate.statistic(0.0).abs();
                undefined[replicates.start / LANES] |= statistic.is_nan().to_bitmask();
                for (step, critical_value) in self.steps.iter().enumerate().rev() {
                    let exceeded = critical_value.is_exceeded(statistic, estimate.inverse_df);
                    if exceeded == 0 {
                        break;
                    }
                    for lane in lanes_in(exceeded).filter(|&lane| lane < replicates.len()) {
                        first_steps[(replicates.start + lane) * count + pair] = step;
                    }
                }
            }
        }
        for (replicates, bitmask) in batch.lane_ranges().zip(undefined) {
            tally.undefined += count_lanes(&replicates, bitmask);
        }
        tally.rejected_by_pair.resize(count, 0);
        for first_steps in first_steps.chunks(count) {
            let rejected = rejected_pairs(first_steps);
            tally.rejected += u64::from(rejected > 0);
            for (total, &step) in tally.rejected_by_pair.iter_mut().zip(first_steps) {
                *total += u64::from(step < rejected);
            }
        }
        Ok(())
    }
}

/// How many pairs Holm's method rejects, given the first step at which each pair would be.
fn rejected_pairs(first_steps: &[usize]) -> usize {
    let mut rejected = 0;
    loop {
        let passing = first_steps.iter().filter(|&&step| step <= rejected).count();
        if passing <= rejected {
            return rejected;
        }
        rejected = passing;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rejection_lowers_the_bar_for_the_others() {
        assert_eq!(rejected_pairs(&[1, 1, 2]), 0);
        assert_eq!(rejected_pairs(&[0, 2, 2]), 1);
        assert_eq!(rejected_pairs(&[3, 1, 0]), 2);
        assert_eq!(rejected_pairs(&[2, 0, 1]), 3);
    }
}
