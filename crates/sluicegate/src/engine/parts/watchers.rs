//! Those who want to know what happens between two snapshots.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub(crate) struct Watchers {
    queue_peaks: Vec<Arc<AtomicUsize>>,
    awaits_idle: bool,
    /// How often the pool has been idle while somebody awaited that.
    times_idle: u64,
}

impl Watchers {
    /// A number that is raised to each length that the queue reaches, until it is dropped.
    #[cfg(feature = "ops")]
    pub(crate) fn watch_queue_peak(&mut self) -> Arc<AtomicUsize> {
        self.queue_peaks.retain(|peak| Arc::strong_count(peak) > 1);
        let peak = Arc::default();
        self.queue_peaks.push(Arc::clone(&peak));
        peak
    }

    #[inline]
    pub(crate) fn note_backlog(&self, backlog: usize) {
        for peak in &self.queue_peaks {
            peak.fetch_max(backlog, Ordering::Relaxed);
        }
    }

    /// Has [`Watchers::times_idle`] rise when the pool next has no task.
    pub(crate) fn await_idle(&mut self) {
        self.awaits_idle = true;
    }

    #[inline]
    pub(crate) fn awaits_idle(&self) -> bool {
        self.awaits_idle
    }

    pub(crate) fn times_idle(&self) -> u64 {
        self.times_idle
    }

    /// Notes that the pool has no task, and says whether anybody must be told.
    #[inline]
    pub(crate) fn note_idle(&mut self) -> bool {
        self.times_idle += u64::from(self.awaits_idle);
        std::mem::take(&mut self.awaits_idle)
    }
}
