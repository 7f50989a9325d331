//! How many threads a pool has (P2), and how many tasks may run at once.

use super::Gate;
use crate::policy::Growth;
use crate::stats::LimitReason;

impl Gate {
    /// How many tasks may run at once.
    #[inline]
    pub(crate) fn thread_limit(&self) -> usize {
        (self.auto.as_ref()).map_or(self.limits.max_threads, |auto| auto.controller.limit())
    }

    /// Whether the load calls for another thread, as it may after a resize or a retirement. Tasks that
    /// cannot start yet need one worker too, as a thread might fail to start once they can.
    #[inline]
    pub(crate) fn backlog_wants_thread(&self) -> bool {
        self.queued() > 0
            && self.wants_thread(usize::from(self.workers.live == 0), || self.places())
    }

    /// Whether it would, if the workers that are delivering were known to be held up.
    #[inline]
    pub(crate) fn slow_delivery_wants_thread(&self) -> bool {
        self.queued() > 0 && self.wants_thread(self.workers.delivering, || self.places())
    }

    #[inline]
    pub(crate) fn may_add_thread(&self) -> bool {
        self.workers.live < self.thread_limit()
            && self.workers.live + self.workers.exiting < self.limits.max_threads
    }

    /// Whether a resize has left more threads than the pool may have.
    #[inline]
    pub(crate) fn has_excess_threads(&self) -> bool {
        self.workers.live > self.limits.max_threads
    }

    /// Whether the load and `more` tasks call for another thread, given the longest queue allowed.
    #[inline]
    pub(super) fn wants_thread(&self, more: usize, queue_limit: impl Fn() -> usize) -> bool {
        let live = self.workers.live;
        let unserved = || (self.running() + self.runnable() + more).saturating_sub(live);
        self.may_add_thread()
            && unserved() > 0
            && (live < self.limits.threads.max(1)
                || self.growth == Growth::ThreadsFirst
                || self.is_behind
                || unserved() > queue_limit())
    }

    /// Why the limit last moved, in a pool that finds its own.
    pub(crate) fn thread_limit_reason(&self) -> Option<LimitReason> {
        self.auto.as_ref().map(|auto| auto.controller.reason())
    }
}
