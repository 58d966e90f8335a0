//! The limits on input. Python reads them from here, and checks them with its own messages.

/// The largest answer. Frequency tables and the negative binomial likelihood grow with it.
pub const MAX_ANSWER: usize = 100_000;
/// The most neutral items in a list.
pub const MAX_LIST_LENGTH: u32 = 50;
/// The largest top code, which is the answer that stands for "this many or more".
pub const MAX_TOP_CODE: u32 = 1_000;
/// The largest group that can be simulated.
pub const MAX_GROUP_SIZE: u32 = 1_000_000_000;
/// The most people approached in a survey that is drawn person by person.
pub const MAX_PEOPLE: usize = 10_000_000;
/// The most clusters in one survey of a simulation study. The study needs a kilobyte of memory for
/// each cluster.
pub const MAX_CLUSTERS: usize = 1_000_000;
