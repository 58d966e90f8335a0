//! Exact random draws whose cost barely grows with the sample size.
//!
//! A group is drawn as its sum or as its frequency table, never through a normal approximation.
//! Only a survey in clusters or with weights is drawn person by person.
//! Which way it is drawn depends on the problem and the number of replicates alone.

mod alias;
mod binomial;
mod distribution;
mod field;
mod powers;
mod site;
mod stream;
mod sums;
mod tables;

pub use distribution::{Distribution, Group, packed, unpacked};
pub use field::{Field, People};
pub use powers::Powers;
pub use site::{ClusterSet, ClusterSetSampler, Room};
pub use stream::Stream;
pub use sums::SumSampler;
pub use tables::{TableBlock, TableSampler};

/// Rough costs in nanoseconds. They choose between exact methods, so they affect speed alone.
mod cost {
    /// Building one column of an alias table, and the overhead of a whole table.
    pub const COLUMN: f64 = 2.5;
    pub const TABLE: f64 = 100.0;
    /// Pricing all the ways to split a binomial into tables.
    pub const CHOICE: f64 = 1000.0;
    /// One term of a convolution.
    pub const PRODUCT: f64 = 0.15;
    /// One draw from an alias table.
    pub const LOOKUP: f64 = 0.5;
    /// One draw by rejection or inversion, set-up included.
    pub const DIRECT: f64 = 35.0;
}
