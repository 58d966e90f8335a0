//! The counts and sums that are collected from one chunk of a study.

use std::ops::{AddAssign, Mul};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// In a study of power: the replicates in which the test rejected, and those in which it was
    /// undefined.
    pub rejected: u64,
    pub undefined: u64,
    /// If all pairs are tested, the replicates in which each was rejected.
    pub rejected_by_pair: Vec<u64>,
    /// In a study of estimates, there is an entry for each estimate.
    pub accuracy: Vec<Accuracy>,
    /// If they are kept, all the estimates of one replicate after another.
    pub estimates: Vec<f64>,
}

/// The sums over the replicates for one estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    pub errors: ErrorSums<f64>,
    /// The number of intervals that cover the true value, and the number of replicates that have no
    /// interval.
    pub covered: u64,
    pub no_interval: u64,
    /// The replicates that have no estimate either. They add nothing to `errors`.
    pub no_estimate: u64,
    /// For maximum likelihood: the estimates at a boundary, and the fits that did not converge.
    pub at_boundary: u64,
    pub not_converged: u64,
}

/// The sums of the powers of an estimate's errors. They give its bias and its mean squared error,
/// and the Monte Carlo errors of both.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ErrorSums<T> {
    pub errors: T,
    pub squares: T,
    pub fourth_powers: T,
}

impl<T: Copy + AddAssign + Mul<Output = T>> ErrorSums<T> {
    #[inline(always)]
    pub fn add(&mut self, error: T) {
        let square = error * error;
        self.errors += error;
        self.squares += square;
        self.fourth_powers += square * square;
    }
}
