//! Runs studies on scoped threads. There is no pool, so a forked child has nothing to inherit.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::batch::{Batch, Samplers};
use super::study::{Progress, Study};
use super::tally::Tally;
use crate::error::{self, Error};
use crate::interrupt::{POLL_INTERVAL, PollTimer};

/// Runs the studies on up to `workers` threads, and returns each study's tallies in the order of
/// its chunks.
///
/// The calling thread is one of the workers. Now and then it tells `report` how many replicates are
/// done. An error from `report` stops the work, and is returned.
pub fn run_studies<E>(
    studies: &[Study],
    workers: usize,
    mut report: impl FnMut(u64) -> Result<(), E>,
) -> Result<Vec<Vec<Tally>>, E> {
    let queue = WorkQueue::new(studies);
    let mut outcome = Ok(());
    let mut report_progress = || {
        if outcome.is_ok() {
            outcome = report(queue.replicates_done.load(Relaxed));
            queue.is_stopped.store(outcome.is_err(), Relaxed);
        }
    };
    std::thread::scope(|scope| {
        // Nothing is sent on this channel. It closes when the last spawned worker drops its sender.
        let (sender, workers_finished) = channel::<()>();
        for _ in 1..workers.min(queue.chunks()) {
            let (sender, queue) = (sender.clone(), &queue);
            // If the system refuses a thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                queue.work(&mut |replicates| queue.add_progress(replicates));
                drop(sender);
            });
        }
        drop(sender);
        let mut timer = PollTimer::default();
        queue.work(&mut |replicates| {
            if timer.is_due() {
                report_progress();
            }
            queue.add_progress(replicates)
        });
        while workers_finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            report_progress();
        }
    });
    outcome?;
    Ok(queue.studies.into_iter().map(SharedStudy::into_tallies).collect())
}

/// The state that all the threads share.
struct WorkQueue<'a> {
    studies: Vec<SharedStudy<'a>>,
    next_study: AtomicUsize,
    replicates_done: AtomicU64,
    is_stopped: AtomicBool,
}

impl<'a> WorkQueue<'a> {
    fn new(studies: &'a [Study]) -> Self {
        Self {
            studies: studies.iter().map(SharedStudy::new).collect(),
            next_study: AtomicUsize::new(0),
            replicates_done: AtomicU64::new(0),
            is_stopped: AtomicBool::new(false),
        }
    }

    fn chunks(&self) -> usize {
        self.studies.iter().map(|study| study.tallies.len()).sum()
    }

    /// The work of one thread. It starts new studies until all have been started, and then helps
    /// with the unfinished ones. It returns early if it is stopped.
    fn work(&self, progress: Progress) {
        let unstarted =
            std::iter::from_fn(|| self.studies.get(self.next_study.fetch_add(1, Relaxed)));
        for study in unstarted.chain(&self.studies) {
            if study.work(progress).is_err() {
                return;
            }
        }
    }

    fn add_progress(&self, replicates: u64) -> error::Result<()> {
        if replicates > 0 {
            self.replicates_done.fetch_add(replicates, Relaxed);
        }
        if self.is_stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// A study whose chunks the threads claim one by one.
struct SharedStudy<'a> {
    study: &'a Study,
    next_chunk: AtomicUsize,
    /// The samplers live only while a thread works on the study, which bounds a sweep's memory.
    samplers: Mutex<Weak<Samplers>>,
    tallies: Vec<OnceLock<Tally>>,
}

impl<'a> SharedStudy<'a> {
    fn new(study: &'a Study) -> Self {
        let tallies = study.chunks().map(|_| OnceLock::new()).collect();
        Self { study, next_chunk: AtomicUsize::new(0), samplers: Mutex::default(), tallies }
    }

    /// The position in `tallies` of a chunk that no thread has started, if there is one.
    fn claim_chunk(&self) -> Option<usize> {
        Some(self.next_chunk.fetch_add(1, Relaxed)).filter(|&index| index < self.tallies.len())
    }

    fn samplers(&self) -> Arc<Samplers> {
        let mut shared = self.samplers.lock().unwrap_or_else(PoisonError::into_inner);
        let samplers = shared.upgrade().unwrap_or_else(|| Arc::new(self.study.build_samplers()));
        *shared = Arc::downgrade(&samplers);
        samplers
    }

    /// Runs chunks until none is left.
    fn work(&self, progress: Progress) -> error::Result<()> {
        let Some(first) = self.claim_chunk() else { return Ok(()) };
        let samplers = self.samplers();
        let mut batch = Batch::new(&samplers);
        for index in std::iter::successors(Some(first), |_| self.claim_chunk()) {
            let chunk = self.study.chunks().start + index as u64;
            let tally = self.study.run_chunk(&mut batch, chunk, progress)?;
            self.tallies[index].get_or_init(|| tally);
        }
        Ok(())
    }

    fn into_tallies(self) -> Vec<Tally> {
        self.tallies.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
