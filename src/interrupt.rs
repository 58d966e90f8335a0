//! Polling, by which a long computation learns that it should stop after Ctrl-C.

use std::time::{Duration, Instant};

use crate::error::Result;

/// A function that a long computation calls often. The computation stops if it returns an error.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

/// How often Python is asked whether a signal has arrived.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Two readings of the clock count as rapid if less than this time passes between them.
const RAPID: Duration = Duration::from_micros(50);

/// Says when `POLL_INTERVAL` has passed.
///
/// Reading the clock costs as much as a tenth of a fit. So when calls come in rapid succession, the
/// timer reads the clock on only one call in eight.
pub struct PollTimer {
    last_poll: Instant,
    last_reading: Instant,
    rapid_readings: u32,
    calls_to_skip: u32,
}

impl Default for PollTimer {
    fn default() -> Self {
        let now = Instant::now();
        Self { last_poll: now, last_reading: now, rapid_readings: 0, calls_to_skip: 0 }
    }
}

impl PollTimer {
    pub fn is_due(&mut self) -> bool {
        if self.calls_to_skip > 0 {
            self.calls_to_skip -= 1;
            return false;
        }
        let now = Instant::now();
        let is_rapid = now - self.last_reading < RAPID;
        self.rapid_readings = if is_rapid { self.rapid_readings.saturating_add(1) } else { 0 };
        self.calls_to_skip = if self.rapid_readings > 4 { 7 } else { 0 };
        self.last_reading = now;
        let is_due = now - self.last_poll >= POLL_INTERVAL;
        if is_due {
            self.last_poll = now;
        }
        is_due
    }
}
