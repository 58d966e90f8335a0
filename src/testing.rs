//! What the unit tests share.

use crate::table::Table;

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
