//! Long work, without the GIL and stopped by Ctrl-C.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};

use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::interrupt::Poll;
use crate::interrupt::{POLL_INTERVAL, PollTimer};

/// As large as a main thread's.
const STACK: usize = 8 << 20;

/// For work that polls often.
pub fn interruptible<T: Send>(
    py: Python,
    work: impl FnOnce(Poll) -> Result<T> + Send,
) -> PyResult<T> {
    let (mut clock, mut signal) = (PollTimer::default(), Ok(()));
    let found = py.detach(|| {
        work(&mut || {
            if signal.is_ok() && clock.is_due() {
                signal = Python::attach(|py| py.check_signals());
            }
            if signal.is_ok() { Ok(()) } else { Err(Error::Interrupted) }
        })
    });
    signal?;
    Ok(found?)
}

/// For work that may go long between polls. It runs on a thread of its own, which Ctrl-C
/// leaves to stop at its next poll.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Poll) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (alive, finished) = channel::<()>();
    let wanted = Arc::new(());
    let interest = Arc::downgrade(&wanted);
    let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || {
        let _alive = alive;
        work(&mut || if interest.strong_count() > 0 { Ok(()) } else { Err(Error::Interrupted) })
    })?;
    py.detach(move || {
        while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            Python::attach(|py| py.check_signals())?;
        }
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}
