//! Runs studies on scoped threads. There is no pool, so a forked child has nothing to inherit.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::block::{Block, Samplers};
use super::{Study, Tally};
use crate::interrupt::{POLL_INTERVAL, PollTimer};

struct Slot<'a> {
    study: &'a Study,
    claimed: AtomicU64,
    /// Alive only while some thread works on the study, which bounds a sweep's memory.
    samplers: Mutex<Weak<Samplers>>,
    tallies: Vec<OnceLock<Tally>>,
}

impl Slot<'_> {
    fn claim(&self) -> Option<usize> {
        Some(self.claimed.fetch_add(1, Relaxed) as usize)
            .filter(|&index| index < self.tallies.len())
    }

    fn samplers(&self) -> Arc<Samplers> {
        let mut shared = self.samplers.lock().unwrap_or_else(PoisonError::into_inner);
        let samplers = shared.upgrade().unwrap_or_else(|| Arc::new(self.study.samplers()));
        *shared = Arc::downgrade(&samplers);
        samplers
    }

    /// Runs parts until none is left. `None` if it was stopped.
    fn work(&self, pulse: super::Pulse) -> Option<()> {
        let Some(first) = self.claim() else { return Some(()) };
        let samplers = self.samplers();
        let mut block = Block::new(&samplers);
        for index in std::iter::successors(Some(first), |_| self.claim()) {
            let tally =
                self.study.run_part(&mut block, self.study.parts().start + index as u64, pulse)?;
            self.tallies[index].get_or_init(|| tally);
        }
        Some(())
    }
}

/// Each study's tallies, in the order of its parts.
///
/// The calling thread works too, and now and then tells `poll` how many replicates are done. An error
/// from `poll` stops the work and is returned.
pub fn run<E>(
    studies: &[Study],
    workers: usize,
    mut poll: impl FnMut(u64) -> Result<(), E>,
) -> Result<Vec<Vec<Tally>>, E> {
    let slot = |study| Slot {
        study,
        claimed: AtomicU64::new(0),
        samplers: Mutex::default(),
        tallies: study.parts().map(|_| OnceLock::new()).collect(),
    };
    let slots: Vec<Slot> = studies.iter().map(slot).collect();
    let (started, done, stopped) = (AtomicUsize::new(0), AtomicU64::new(0), AtomicBool::new(false));
    // A thread takes a study of its own while there is one, and then helps with the others.
    let work = |pulse: super::Pulse| {
        let own = std::iter::from_fn(|| slots.get(started.fetch_add(1, Relaxed)));
        own.chain(&slots).try_for_each(|slot| slot.work(pulse));
    };
    let pulse = |replicates| {
        if replicates > 0 {
            done.fetch_add(replicates, Relaxed);
        }
        !stopped.load(Relaxed)
    };
    let mut outcome = Ok(());
    let mut report = || {
        if outcome.is_ok() {
            outcome = poll(done.load(Relaxed));
            stopped.store(outcome.is_err(), Relaxed);
        }
    };
    let parts: usize = slots.iter().map(|slot| slot.tallies.len()).sum();
    std::thread::scope(|scope| {
        let (alive, finished) = channel::<()>();
        for _ in 1..workers.min(parts) {
            let (alive, mut pulse) = (alive.clone(), pulse);
            // If the system refuses a thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                work(&mut pulse);
                drop(alive);
            });
        }
        drop(alive);
        let mut clock = PollTimer::default();
        work(&mut |replicates| {
            if clock.is_due() {
                report();
            }
            pulse(replicates)
        });
        while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            report();
        }
    });
    outcome?;
    Ok(slots
        .into_iter()
        .map(|slot| slot.tallies.into_iter().filter_map(OnceLock::into_inner).collect())
        .collect())
}
