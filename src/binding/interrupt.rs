//! Runs long work without the GIL, in such a way that Ctrl-C stops it.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};

use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::interrupt::{POLL_INTERVAL, Poll, PollTimer};

/// A worker's stack is as large as a main thread's.
const STACK_BYTES: usize = 8 << 20;

/// Runs work that polls often, on the calling thread.
pub fn interruptible<T: Send>(
    py: Python,
    work: impl FnOnce(Poll) -> Result<T> + Send,
) -> PyResult<T> {
    let (mut timer, mut signal) = (PollTimer::default(), Ok(()));
    let result = py.detach(|| {
        work(&mut || {
            if signal.is_ok() && timer.is_due() {
                signal = Python::attach(|py| py.check_signals());
            }
            if signal.is_ok() { Ok(()) } else { Err(Error::Interrupted) }
        })
    });
    // Python's own exception, such as KeyboardInterrupt, takes the place of `Interrupted`.
    signal?;
    Ok(result?)
}

/// Runs work that may go long between polls, on a thread of its own. After Ctrl-C this function
/// returns at once, and leaves the thread to stop at its next poll.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Poll) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    // Nothing is sent on this channel. It closes when the worker ends, even by a panic.
    let (sender, worker_finished) = channel::<()>();
    // The worker sees that it was abandoned when this reference is dropped.
    let caller_waits = Arc::new(());
    let caller = Arc::downgrade(&caller_waits);
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let _sender = sender;
        work(&mut || if caller.strong_count() > 0 { Ok(()) } else { Err(Error::Interrupted) })
    })?;
    py.detach(move || {
        while worker_finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            Python::attach(|py| py.check_signals())?;
        }
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}
