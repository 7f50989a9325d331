//! A pool's last few seconds, which is what the page's words are about.

use super::usage::Usage;
use crate::{Histogram, RunningTask, Stats};
use std::time::Duration;

/// A pool now, and `span` earlier.
pub(super) struct Recent {
    pub(super) before: Stats,
    pub(super) now: Stats,
    pub(super) span: Duration,
    /// Oldest first.
    pub(super) running: Vec<RunningTask>,
    pub(super) priorities: Vec<Usage>,
    pub(super) keys: Vec<Usage>,
}

impl Recent {
    /// Forgets whose the keys' figures are, so that nothing made from this can tell.
    pub(super) fn hide_keys(&mut self) {
        self.keys.iter_mut().for_each(|key| key.name = None);
        self.before.keys.clear();
        self.now.keys.clear();
    }

    /// How much a counter has grown.
    pub(super) fn count(&self, counter: impl Fn(&Stats) -> u64) -> u64 {
        counter(&self.now) - counter(&self.before)
    }

    /// Whether any task has succeeded.
    pub(super) fn is_serving(&self) -> bool {
        self.count(|stats| stats.completed) > 0
    }

    pub(super) fn rate(&self, counter: impl Fn(&Stats) -> u64) -> f64 {
        self.count(counter) as f64 / self.span.as_secs_f64().max(0.001)
    }

    pub(super) fn waits(&self) -> Histogram {
        self.now.wait_time.since(&self.before.wait_time)
    }

    pub(super) fn runs(&self) -> Histogram {
        self.now.run_time.since(&self.before.run_time)
    }

    /// Whether the threads were free for most of the time. A free thread at both ends rules out the
    /// start and the end of a real overload, and tasks whose time is uncounted as they still run.
    pub(super) fn had_spare_threads(&self) -> bool {
        let is_spare = |stats: &Stats| stats.active < stats.thread_limit;
        let available = self.span.as_secs_f64() * self.now.thread_limit as f64;
        is_spare(&self.before)
            && is_spare(&self.now)
            && self.runs().sum().as_secs_f64() < available / 2.0
    }
}

/// Every task that was submitted.
pub(super) fn offered(stats: &Stats) -> u64 {
    stats.accepted + stats.refused + stats.caller_runs
}

/// Accepted, but never run, for lack of room or time.
pub(super) fn dropped(stats: &Stats) -> u64 {
    stats.discarded + stats.evicted + stats.expired
}

pub(super) fn cancelled_in_queue(stats: &Stats) -> u64 {
    stats.cancelled - stats.stopped
}

/// Ran, but did not complete.
pub(super) fn failed(stats: &Stats) -> u64 {
    stats.failed + stats.panicked + stats.timed_out
}

#[cfg(test)]
impl Recent {
    /// Five seconds of an idle pool with 4 threads and 200 places, then changed by `change`.
    pub(super) fn example(change: impl FnOnce(&mut Stats)) -> Self {
        let before = crate::Pool::fixed("db", 4).build().unwrap().stats();
        let mut now = before.clone();
        change(&mut now);
        Self {
            before,
            now,
            span: Duration::from_secs(5),
            running: Vec::new(),
            priorities: Vec::new(),
            keys: Vec::new(),
        }
    }

    /// Adds tasks that were accepted, waited and ran for these milliseconds, and have ended.
    pub(super) fn ran(mut self, count: u64, wait: u64, run: u64) -> Self {
        self.now.accepted += count;
        for _ in 0..count {
            self.now.wait_time.record(wait * 1_000_000);
            self.now.run_time.record(run * 1_000_000);
        }
        self
    }

    pub(super) fn refused(mut self, count: u64, reason: crate::Reason) -> Self {
        self.now.refused += count;
        (0..count).for_each(|_| self.now.refusals.record(reason));
        self
    }

    /// Adds a task that has been running for these seconds.
    pub(super) fn running_for(mut self, seconds: u64, overdue: bool) -> Self {
        let pool = crate::Pool::single("db").build().unwrap();
        let handle = pool.handle();
        let task = pool.spawn(move || handle.running().remove(0));
        let mut task = task.unwrap().join().unwrap();
        task.age = Duration::from_secs(seconds);
        task.overdue = overdue;
        self.running.push(task);
        self.now.active += 1;
        self
    }
}
