//! The error of an estimate under a sampling design: weights, strata, clusters, replicate weights
//! and blocks.
//!
//! An estimate is linearised into a *score* for each row, which is the row's contribution to the
//! estimate's error. The scores are added up within *units*, which are the clusters or the
//! replicates. If u holds those totals, the variance is u′Pu, where the matrix P centres and scales
//! them within strata. That is the standard error of R's `survey`.
//!
//! With few clusters or uneven weights, u′Pu is too small and noisy. The *corrected* test follows
//! Bell and McCaffrey (2002): a [`WorkingModel`] of independent answers says by how much to inflate
//! the variance, and how many degrees of freedom it has.
//!
//! Regression uses these pieces directly. [`WeightedContrast`] applies them to cell means.

mod blocks;
mod degrees_of_freedom;
mod domain;
mod fixed_weights;
mod means;
mod sampling_design;
mod strata;
mod varying_weights;
mod working_model;

pub use degrees_of_freedom::degrees_of_freedom;
pub use domain::{Domain, DomainUnion};
pub use fixed_weights::{FixedWeightContrast, LaneMeans};
pub use means::{CentralMoments, WeightShares, WeightedCell, WeightedContrast, WeightedMean};
pub use sampling_design::{Clusters, ReplicateWeights, SamplingDesign};
pub use varying_weights::{LaneCell, LaneWeights, varying_weight_estimate};
pub use working_model::{FittedParameter, WorkingModel};
