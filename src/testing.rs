//! What the unit tests share.

use std::sync::Arc;

use crate::table::Table;
use crate::variance::design::{Clusters, SamplingDesign, WeightedCell, WeightedMean};

/// Fails unless two numbers agree to about twelve digits.
#[track_caller]
pub fn assert_close(actual: f64, expected: f64) {
    assert_within(actual, expected, 1e-12 * expected.abs().max(1.0));
}

#[track_caller]
pub fn assert_within(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

/// The frequency table of these respondents' answers.
pub fn table_of(answers: &[u32]) -> Table {
    let mut table = Table::default();
    table.refill(answers.iter().map(|&answer| (f64::from(answer), 1.0)));
    table
}

/// The means of these groups, under a design with equal weights in which each person is a cluster.
pub fn independent_means(groups: &[&[u32]]) -> Vec<WeightedMean> {
    let people = groups.concat().len();
    let clusters = Clusters { cluster: (0..people).collect(), stratum: vec![0; people] };
    let design = Arc::new(SamplingDesign::with_clusters(vec![1.0; people], clusters).unwrap());
    let mut rows = 0..people;
    let mean = |answers: &&[u32]| {
        let cell = WeightedCell::new(design.clone(), rows.by_ref().take(answers.len()).collect());
        let answers: Vec<f64> = answers.iter().copied().map(f64::from).collect();
        WeightedMean::new(Arc::new(cell.unwrap()), &answers)
    };
    groups.iter().map(mean).collect()
}
