//! The thread that records each pool whether or not anybody looks: people open the page after the
//! trouble has begun.

use super::history::{History, Point, READ_EVERY};
use super::recent::Recent;
use crate::{Handle, Stats};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

/// Unix time that never steps back.
#[derive(Clone, Copy)]
struct Clock {
    origin: Instant,
    unix_at_origin: Duration,
}

impl Clock {
    fn now(self) -> Duration {
        self.unix_at_origin + self.origin.elapsed()
    }
}

/// The histories, and the thread that adds to them until this is dropped.
pub(super) struct Recorder {
    clock: Clock,
    /// A pool is read under its history's lock, so that readings are in order.
    pools: Arc<[(Handle, Mutex<History>)]>,
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Recorder {
    pub(super) fn start(pools: &[Handle]) -> Self {
        let clock = Clock {
            origin: Instant::now(),
            unix_at_origin: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let history = |pool: &Handle| Mutex::new(History::new(clock.now(), totals(pool)));
        let pools: Arc<[_]> = pools
            .iter()
            .map(|pool| (pool.clone(), history(pool)))
            .collect();

        let (stop, stopped) = mpsc::channel();
        let watched = Arc::clone(&pools);
        let peaks: Vec<_> = pools
            .iter()
            .map(|(pool, _)| pool.watch_queue_peak())
            .collect();
        let record = move || {
            while stopped.recv_timeout(READ_EVERY) == Err(RecvTimeoutError::Timeout) {
                for ((pool, history), peak) in watched.iter().zip(&peaks) {
                    lock(history).record(
                        clock.now(),
                        totals(pool),
                        peak.swap(0, Ordering::Relaxed),
                    );
                }
            }
        };
        let thread = thread::Builder::new()
            .name("sluicegate-ops".into())
            .spawn(record);
        let thread = thread.expect("the operating system would not start the page's thread");
        Self {
            clock,
            pools,
            thread: Some((stop, thread)),
        }
    }

    /// When recording began, in milliseconds of Unix time.
    pub(super) fn started(&self) -> u64 {
        self.clock.unix_at_origin.as_millis() as u64
    }

    /// The pool at `index`: its last few seconds, and its samples later than `after`.
    pub(super) fn read(&self, index: usize, after: u64) -> (Recent, Vec<Point>) {
        let (pool, history) = &self.pools[index];
        let history = lock(history);
        let recent = history.recent(self.clock.now(), pool.stats(), pool.running());
        (recent, history.samples_after(after))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            // Its panic, if any, has been printed.
            drop(thread.join());
        }
    }
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The history has no use for the labels' figures, which can be sixty times the size of the rest.
fn totals(pool: &Handle) -> Stats {
    Stats {
        labels: Vec::new(),
        ..pool.stats()
    }
}
