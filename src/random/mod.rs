//! Exact random draws, whose cost barely grows with the sample size.
//!
//! A group is drawn as the sum of its answers or as its frequency table, and never through a normal
//! approximation. Only a survey in clusters or with weights is drawn person by person.
//!
//! Each sampler chooses among exact methods by their cost. The choice depends only on the problem
//! and the number of replicates, so that a seed gives the same draws on any number of workers.

mod alias;
mod binomial;
mod clusters;
mod complex_sample;
mod cost;
mod distribution;
mod power_sums;
mod stream;
mod sums;
mod tables;

pub use clusters::{ClusterScratch, ClusterSet, ClusterSetSampler, ClusteredGroup};
pub use complex_sample::{ComplexSample, DrawnPeople};
pub use cost::Budget;
pub use distribution::{Distribution, Group, pack_pair, unpack_pair};
pub use power_sums::{AnswerPowers, PowerSumBatch};
pub use stream::Stream;
pub use sums::SumSampler;
pub use tables::{TableBatch, TableSampler, draw_tables};
