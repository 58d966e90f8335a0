//! Rough costs in nanoseconds, by which the samplers choose their methods.
//!
//! All the methods are exact, so these figures never affect a distribution. They do decide which
//! numbers a seed gives.

/// Building one column of an alias table.
pub const COLUMN: f64 = 2.5;
/// The overhead of building a whole alias table.
pub const TABLE: f64 = 100.0;
/// Estimating the cost of all the ways to split a binomial into tables.
pub const PLANNING: f64 = 1000.0;
/// One term of a convolution.
pub const PRODUCT: f64 = 0.15;
/// One draw from an alias table.
pub const LOOKUP: f64 = 0.5;
/// One draw by rejection or inversion, with its set-up.
pub const DIRECT_DRAW: f64 = 35.0;

/// The most columns in all the alias tables of a study (48 MB).
const MAX_COLUMNS: f64 = 6e6;

/// What a sampler may spend on its tables.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The number of draws that will be made, over which the cost of building the tables is spread.
    pub draws: f64,
    /// The most columns that its alias tables may have.
    pub max_columns: f64,
}

impl Budget {
    /// The budget of one group's sampler. The groups share `MAX_COLUMNS` equally.
    pub fn for_each_group(draws: u64, groups: usize) -> Self {
        Self { draws: draws as f64, max_columns: MAX_COLUMNS / groups as f64 }
    }
}
