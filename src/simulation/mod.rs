//! Simulation studies: of a test's power, and of the accuracy of estimates.
//!
//! A [`Study`] divides its replicates at three levels:
//!
//! - A *chunk* has a fixed size, its own random stream and its own [`Tally`]. The tallies are added
//!   in order, so the result is the same wherever the chunks run. `threads` shares them out.
//! - A *batch* is as many of a chunk's replicates as are drawn together and held in memory.
//!   `simple` draws groups as sums or frequency tables, and `complex` draws people in clusters.
//! - A *lane range* is eight replicates of a batch, which the kernels analyse at once.
//!
//! `power` and `estimation` are the two tasks that tally a batch.

mod batch;
mod complex;
mod critical_value;
mod estimation;
mod holm;
mod moments;
mod power;
mod sample;
mod simple;
mod study;
mod tally;
mod threads;

pub use critical_value::CriticalValue;
pub use sample::Sample;
pub use study::{Chunks, Study, Task};
pub use tally::{Accuracy, ErrorSums, Tally};
pub use threads::run_studies;
