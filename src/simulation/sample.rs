//! How a study's surveys are sampled, and in how much detail each group must be drawn.

use std::sync::Arc;

use crate::error::{Result, require};
use crate::limits::MAX_CLUSTERS;
use crate::random::{ClusterSet, ComplexSample, Group};
use crate::statistics::{MomentTest, NeutralEstimator, Statistic};
use crate::variance::Term;
use crate::variance::welch::can_be_skewed;

/// The groups of a simulated survey, and how they are sampled.
///
/// If each population has two groups, all the first groups come before all the second ones. The
/// first is the treatment group, or the double design's first group.
pub enum Sample {
    /// Groups of independent respondents.
    Simple {
        groups: Vec<Group>,
        /// This is empty, or else it has each population's cap in a classic design. The contrasts
        /// then estimate the prevalence below the caps.
        caps: Vec<Option<f64>>,
    },
    /// A sample in clusters or with weights.
    Complex(Arc<ComplexSample>),
}

/// What a study needs to know of a group. Each variant includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Nothing,
    Mean,
    Variance,
    ThirdMoment,
    Table,
}

impl Detail {
    /// The highest power of the answers whose sum is needed.
    pub fn degree(self) -> u32 {
        match self {
            Self::Nothing => 0,
            Self::Mean => 1,
            Self::Variance => 2,
            Self::ThirdMoment | Self::Table => 3,
        }
    }
}

impl Sample {
    pub fn groups(&self) -> usize {
        match self {
            Self::Simple { groups, .. } => groups.len(),
            Self::Complex(sample) => sample.groups(),
        }
    }

    /// Whether the contrast can have any skewness in this sample.
    pub(super) fn can_be_skewed(&self, terms: &[Term]) -> bool {
        match self {
            Self::Simple { groups, .. } => can_be_skewed(terms, |cell| groups[cell].size.into()),
            Self::Complex(_) => true,
        }
    }

    /// Checks a test against the sample, and raises `details` to what the test needs. If the
    /// contrast cannot be skewed, the corrected test is replaced by Welch's, so that no third
    /// moments are computed.
    pub(super) fn prepare_test(&self, test: &mut MomentTest, details: &mut [Detail]) -> Result<()> {
        test.check(self.groups())?;
        let keeps_answers = matches!(self, Self::Simple { caps, .. } if caps.is_empty());
        require(keeps_answers || !test.models_neutral_answers(), "test")?;
        if test.statistic == Statistic::Corrected && !self.can_be_skewed(&test.terms) {
            test.statistic = Statistic::Welch;
        }
        for (index, term) in test.terms.iter().enumerate() {
            let detail = match test.statistic {
                Statistic::Welch | Statistic::Student | Statistic::RestrictedShared => {
                    Detail::Variance
                }
                Statistic::Corrected => Detail::ThirdMoment,
                // The terms alternate between a population's treatment group and its control group.
                Statistic::RestrictedClassic if index % 2 == 0 => Detail::Mean,
                Statistic::RestrictedClassic => match test.estimators[index / 2] {
                    NeutralEstimator::Poisson => Detail::Mean,
                    NeutralEstimator::Moments => Detail::Variance,
                    NeutralEstimator::MaximumLikelihood => Detail::Table,
                },
            };
            details[term.cell] = details[term.cell].max(detail);
        }
        Ok(())
    }

    /// Checks that the sample can be drawn in this detail.
    pub(super) fn check(&self, details: &[Detail]) -> Result<()> {
        let needs_tables = details.contains(&Detail::Table);
        match self {
            Self::Simple { groups, caps } if groups.iter().any(Group::is_paired) => {
                // A blend needs both of a population's groups, and leaves no frequency table.
                let (firsts, seconds) = details.split_at(groups.len() / 2);
                let are_blended = groups.iter().all(Group::is_paired) && firsts == seconds;
                require(are_blended && !needs_tables && caps.is_empty(), "pairs")
            }
            Self::Simple { groups, caps } => {
                require(caps.is_empty() || groups.len() == 2 * caps.len(), "caps")
            }
            Self::Complex(sample) => {
                // A person has at most one second value: a second answer, the indicator of the cap,
                // or a direct answer.
                let is_taken = |set: &ClusterSet| set.is_paired() || set.top_code.is_some();
                let any_taken = sample.samplers.iter().any(|sampler| is_taken(&sampler.set));
                require(!(sample.has_direct() && any_taken), "direct question")?;
                require(!needs_tables && sample.clusters() <= MAX_CLUSTERS, "task")
            }
        }
    }
}
