//! The search for the ends of a profile likelihood interval.
//!
//! Each end is where the signed root of the likelihood-ratio statistic crosses a critical value.
//! The profile may have two peaks, so each end is first approached from the outside, on an even
//! grid. The signed root is nearly linear, so the later points cluster where the chord through the
//! bracket crosses. Both ends are searched together, to fill the lanes.

use crate::lanes::LANES;

/// The points that each end tries in one round.
const POINTS: usize = LANES / 2;
/// The points of the first round, if the profile may have several peaks.
const FIRST_POINTS: usize = 16;
/// The chord through a bracket that is this narrow, and over which the signed root changes this
/// little, is right to about 1e-8.
const FINAL_WIDTH: f64 = 3e-4;
const FINAL_RISE: f64 = 0.02;
const MAX_ROUNDS: usize = 14;

/// The values of the signed root at the two ends of an interval. One is infinite if the interval is
/// one-sided.
#[derive(Clone, Copy)]
pub struct CriticalRoots {
    pub at_low_end: f64,
    pub at_high_end: f64,
}

/// The caller alternates between [`Self::values_to_try`] and [`Self::take_roots`].
pub struct IntervalSearch {
    low: EndSearch,
    high: EndSearch,
    rounds: usize,
}

impl IntervalSearch {
    /// The quantity can take the values from `min_value` to one.
    pub fn new(min_value: f64, estimate: f64, critical: CriticalRoots, has_one_peak: bool) -> Self {
        let points = if has_one_peak { POINTS } else { FIRST_POINTS };
        Self {
            low: EndSearch::new(critical.at_low_end, min_value, 1.0, estimate, points),
            high: EndSearch::new(critical.at_high_end, 1.0, min_value, estimate, points),
            rounds: 0,
        }
    }

    /// The values at which the signed root is needed next. There are none once the search is over.
    pub fn values_to_try(&self) -> Vec<f64> {
        if self.rounds == MAX_ROUNDS {
            return Vec::new();
        }
        [&self.low.pending[..], &self.high.pending].concat()
    }

    /// Takes the signed roots at those values.
    pub fn take_roots(&mut self, roots: &[f64]) {
        let (low, high) = roots.split_at(self.low.pending.len());
        self.low.narrow(low);
        self.high.narrow(high);
        self.rounds += 1;
    }

    /// The low and the high end.
    pub fn ends(&self) -> (f64, f64) {
        (self.low.crossing(), self.high.crossing())
    }
}

/// A value of the quantity, and how far its signed root is beyond the critical value. The excess is
/// positive outside the interval.
#[derive(Clone, Copy)]
struct Trial {
    value: f64,
    excess: f64,
}

/// A bracket around one end of the interval.
struct EndSearch {
    critical_root: f64,
    /// This is 1 at the low end, and −1 at the high end.
    sign: f64,
    outside: Trial,
    inside: Trial,
    /// The values to try next, from the outside inwards. There are none once the end is found.
    pending: Vec<f64>,
}

impl EndSearch {
    /// The search comes in from `limit`, which is one end of the quantity's range.
    fn new(critical_root: f64, limit: f64, other_limit: f64, estimate: f64, points: usize) -> Self {
        let sign = (other_limit - limit).signum();
        let outside = Trial { value: limit, excess: f64::INFINITY };
        let mut end = Self { critical_root, sign, outside, inside: outside, pending: Vec::new() };
        if critical_root.is_infinite() {
            return end;
        }
        // The signed root is zero at the estimate. The end of a one-sided interval whose confidence
        // level is below a half lies past the estimate.
        let is_past_estimate = sign * critical_root <= 0.0;
        let value = if is_past_estimate { other_limit } else { estimate };
        end.inside = Trial { value, excess: -critical_root.abs() };
        let steps = 0..points + usize::from(is_past_estimate);
        end.pending = steps.map(|step| end.value_at(step as f64 / points as f64)).collect();
        end
    }

    /// The value that lies this fraction of the way across the bracket, from the outside.
    fn value_at(&self, fraction: f64) -> f64 {
        if fraction == 1.0 {
            self.inside.value
        } else {
            self.outside.value + fraction * (self.inside.value - self.outside.value)
        }
    }

    /// The fraction of the way across the bracket at which its chord crosses the critical value.
    fn crossing_fraction(&self) -> f64 {
        let fraction = self.outside.excess / (self.outside.excess - self.inside.excess);
        if fraction.is_nan() { 0.5 } else { fraction }
    }

    fn crossing(&self) -> f64 {
        self.value_at(self.crossing_fraction())
    }

    fn width(&self) -> f64 {
        (self.inside.value - self.outside.value).abs()
    }

    /// Narrows the bracket by the signed roots at the pending values, and chooses the next values.
    fn narrow(&mut self, roots: &[f64]) {
        let last_width = self.width();
        for (&value, root) in std::mem::take(&mut self.pending).iter().zip(roots) {
            let trial = Trial { value, excess: self.sign * (root - self.critical_root) };
            if trial.excess <= 0.0 {
                self.inside = trial;
                break;
            }
            self.outside = trial;
        }
        let (width, rise) = (self.width(), self.outside.excess - self.inside.excess);
        if roots.is_empty() || width == 0.0 || (width < FINAL_WIDTH && rise < FINAL_RISE) {
            return;
        }
        // As a fraction of the bracket, the chord's error is about the bracket's width. If the last
        // chord was inaccurate, so that the bracket hardly shrank, the points spread out evenly.
        let chord_worked = width < last_width / 3.0;
        let (centre, radius) =
            if chord_worked { (self.crossing_fraction(), width.min(0.3)) } else { (0.5, 0.3) };
        let centre = centre.clamp(1.1 * radius, 1.0 - 1.1 * radius);
        let offsets: [f64; POINTS] = [-1.0, -0.25, 0.25, 1.0];
        self.pending = offsets.map(|offset| self.value_at(centre + offset * radius)).into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_within;

    #[test]
    fn the_ends_are_where_the_root_crosses_the_critical_values() {
        // The root 10 (1/2 − √v) is 2 at v = 0.09, and −2 at v = 0.49.
        let critical = CriticalRoots { at_low_end: 2.0, at_high_end: -2.0 };
        let mut search = IntervalSearch::new(0.0, 0.25, critical, false);
        while !search.values_to_try().is_empty() {
            let roots = search.values_to_try().into_iter().map(|value| 10.0 * (0.5 - value.sqrt()));
            search.take_roots(&roots.collect::<Vec<_>>());
        }
        assert_within(search.ends().0, 0.09, 1e-7);
        assert_within(search.ends().1, 0.49, 1e-7);
    }
}
