//! How many threads a pool has (P2), and how many tasks may run at once.

use super::{Finished, Gate};
use crate::admission::auto_threads::{Ending, ThreadUse, Ticket};
use crate::admission::fair::Charge;
use crate::policy::Growth;
use crate::stats::{LimitReason, Outcome};
use crate::task::Class;
use crate::time::{NEVER, Nanos};

impl Gate {
    /// How many tasks may run at once.
    #[inline]
    pub(crate) fn thread_limit(&self) -> usize {
        self.auto
            .as_ref()
            .map_or(self.limits.max_threads, |auto| auto.controller.limit())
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

    /// The workers beyond an automatic limit. They may as well sleep until it rises, or they retire.
    #[inline]
    pub(crate) fn spare_workers(&self) -> usize {
        let live = self.workers.live.min(self.limits.max_threads);
        live.saturating_sub(self.thread_limit())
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

    #[inline]
    fn thread_use(&self) -> ThreadUse {
        let ready = self
            .fair
            .as_ref()
            .map_or(self.queued(), |fair| fair.ready());
        ThreadUse {
            running: self.on_workers,
            is_busy: self.on_workers + ready >= self.thread_limit(),
        }
    }

    #[inline]
    pub(super) fn tell_controller_of_start(
        &mut self,
        class: Class,
        charge: Option<&Charge>,
    ) -> Option<Ticket> {
        self.auto.as_ref()?;
        // More threads let a slow key start more of its tasks, which must not pass for a slowdown.
        let is_slow = charge.is_some_and(|it| {
            self.typical_run_time()
                .is_some_and(|typical| it.cost > typical + typical / 2)
        });
        let kind = 2 * u16::from(class.label.0) + u16::from(is_slow);
        let controller = &mut self.auto.as_mut()?.controller;
        Some(controller.task_started(self.now, kind, self.on_workers))
    }

    #[inline]
    pub(super) fn tell_controller_of_end(&mut self, ticket: Ticket, ran: &Finished) {
        let ending = match ran.outcome {
            _ if ran.was_stopped && ran.time > ran.wait => Ending::TooSlow,
            Outcome::Failed | Outcome::Panicked => Ending::Failed,
            _ => Ending::Succeeded,
        };
        let thread_use = self.thread_use();
        if let Some(auto) = &mut self.auto {
            let before = auto.controller.limit();
            auto.controller
                .task_ended(self.now, ticket, ran.time, ending, thread_use);
            auto.has_moved |= auto.controller.limit() != before;
        }
    }

    /// Whether the limit has moved since [`Gate::settle_threads`].
    #[inline]
    pub(crate) fn has_new_thread_limit(&self) -> bool {
        self.auto.as_ref().is_some_and(|auto| auto.has_moved)
    }

    /// To be called before the engine starts and wakes threads, and sets its timer.
    pub(crate) fn settle_threads(&mut self) {
        let load = self.load();
        if let Some(auto) = &mut self.auto {
            auto.has_moved = false;
            if load >= auto.controller.cpus() {
                auto.unchecked_since.get_or_insert(self.now);
            }
        }
    }

    /// How many more tasks may come before one has to make a check of the CPUs due.
    pub(super) fn tasks_before_cpu_check(&self) -> usize {
        let auto = self.auto.as_ref().filter(|it| it.unchecked_since.is_none());
        auto.map_or(usize::MAX, |it| {
            it.controller.cpus().saturating_sub(self.load() + 1)
        })
    }

    /// When the engine must count the running tasks that compute, for [`Gate::checked_cpus`].
    pub(crate) fn cpu_check_due(&self) -> Nanos {
        let due = self.auto.as_ref().and_then(|auto| {
            let since = auto.unchecked_since?;
            Some(since + auto.controller.check_interval(self.thread_use()))
        });
        due.unwrap_or(NEVER)
    }

    /// Of so many `running` tasks, so many were on a CPU or waiting for one.
    pub(crate) fn checked_cpus(&mut self, running: usize, computing: usize) {
        let thread_use = self.thread_use();
        let typical = self.typical_run_time();
        if let Some(auto) = &mut self.auto {
            auto.controller
                .checked_cpus(self.now, (running, computing), thread_use, typical);
            auto.unchecked_since = None;
        }
    }

    /// Why the limit last moved, in a pool that finds its own.
    pub(crate) fn thread_limit_reason(&self) -> Option<LimitReason> {
        self.auto.as_ref().map(|auto| auto.controller.reason())
    }
}
