//! The search for the ends of a profile interval. Both go on together, to fill the lanes.
//!
//! The profile may have two peaks, so each end comes in from the outside on an even grid. The signed
//! root is nearly straight, so later points cluster where the line through the bracket crosses.

use crate::lanes::LANES;

/// The points of the first grid; and those of each later one, or of all if there is one peak.
const COARSE: usize = 16;
const POINTS: usize = LANES / 2;
/// A line through a bracket this small, in the value and in the root, is right to about 1e-8.
const NARROW: [f64; 2] = [3e-4, 0.02];
const MOST_ROUNDS: usize = 14;

/// A value, and how far its root is beyond the level.
#[derive(Clone, Copy)]
struct Point {
    value: f64,
    excess: f64,
}

struct End {
    level: f64,
    /// 1 at the low end, and −1 at the high end.
    sign: f64,
    outside: Point,
    inside: Point,
    /// The values in hand, from the outside in. There are none once the end is found.
    asked: Vec<f64>,
}

pub struct Search {
    ends: [End; 2],
    rounds: usize,
}

impl Search {
    /// The values run from `least` to one.
    pub fn new(least: f64, estimate: f64, [low, high]: [f64; 2], one_peak: bool) -> Self {
        let points = if one_peak { POINTS } else { COARSE };
        let ends = [(low, 1.0, [least, 1.0]), (high, -1.0, [1.0, least])];
        Self {
            ends: ends.map(|(level, sign, range)| End::new(level, sign, range, estimate, points)),
            rounds: 0,
        }
    }

    /// Takes the roots at the values that it last gave, and gives the next.
    pub fn next(&mut self, roots: &[f64]) -> Vec<f64> {
        if self.rounds > 0 {
            let (low, high) = roots.split_at(self.ends[0].asked.len());
            self.ends[0].narrow(low);
            self.ends[1].narrow(high);
        }
        self.rounds += 1;
        let asked = self.ends.iter().flat_map(|end| end.asked.iter().copied());
        asked.filter(|_| self.rounds <= MOST_ROUNDS).collect()
    }

    pub fn ends(&self) -> [f64; 2] {
        self.ends.each_ref().map(End::crossing)
    }
}

impl End {
    fn new(
        level: f64,
        sign: f64,
        [outside, opposite]: [f64; 2],
        estimate: f64,
        points: usize,
    ) -> Self {
        let outside = Point { value: outside, excess: f64::INFINITY };
        let mut end = Self { level, sign, outside, inside: outside, asked: Vec::new() };
        if level.is_infinite() {
            return end;
        }
        // The root is zero at the estimate. A one-sided level below a half lies past it.
        let is_past = sign * level <= 0.0;
        end.inside =
            Point { value: if is_past { opposite } else { estimate }, excess: -level.abs() };
        let steps = 0..points + usize::from(is_past);
        end.asked = steps.map(|step| end.at(step as f64 / points as f64)).collect();
        end
    }

    /// The value this share of the way in.
    fn at(&self, share: f64) -> f64 {
        if share == 1.0 {
            self.inside.value
        } else {
            self.outside.value + share * (self.inside.value - self.outside.value)
        }
    }

    fn share(&self) -> f64 {
        let share = self.outside.excess / (self.outside.excess - self.inside.excess);
        if share.is_nan() { 0.5 } else { share }
    }

    fn crossing(&self) -> f64 {
        self.at(self.share())
    }

    fn width(&self) -> f64 {
        (self.inside.value - self.outside.value).abs()
    }

    fn narrow(&mut self, roots: &[f64]) {
        let before = self.width();
        for (&value, root) in std::mem::take(&mut self.asked).iter().zip(roots) {
            let point = Point { value, excess: self.sign * (root - self.level) };
            if point.excess <= 0.0 {
                self.inside = point;
                break;
            }
            self.outside = point;
        }
        let (width, rise) = (self.width(), self.outside.excess - self.inside.excess);
        if roots.is_empty() || width == 0.0 || (width < NARROW[0] && rise < NARROW[1]) {
            return;
        }
        // A line is off by about the bracket's width, as a share of it. If the last one misled, the
        // grid is even.
        let (centre, reach) =
            if width < before / 3.0 { (self.share(), width.min(0.3)) } else { (0.5, 0.3) };
        let centre = centre.clamp(1.1 * reach, 1.0 - 1.1 * reach);
        self.asked = [-1.0, -0.25, 0.25, 1.0].map(|offset| self.at(centre + offset * reach)).into();
    }
}
