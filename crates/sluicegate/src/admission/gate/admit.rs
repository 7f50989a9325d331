//! Who gets in (P1).

use super::{Gate, Phase, Verdict};
use crate::admission::Allowance;
use crate::admission::fair::{Ask, Fair};
use crate::admission::limits::UNBOUNDED;
use crate::error::{Reason, Refusal};
use crate::policy::Admission;
use crate::task::Class;
use crate::time::{Nanos, SECOND};
use std::time::Duration;

/// The largest allowance of a pool with flows. Whoever next takes the lock, perhaps on an async
/// thread, must sort all those tasks into their flows.
const MOST_UNSORTED: usize = 1024;

impl Gate {
    /// The verdict on a task that has `time_left` until its deadline, behind `waiters_ahead`
    /// submitters that wait for room.
    pub(crate) fn decide(
        &mut self,
        class: Class,
        time_left: Nanos,
        waiters_ahead: usize,
    ) -> Verdict {
        if self.is_closed_to(class) {
            return Verdict::Refuse(Reason::Closed);
        }
        let taken = self.taken();
        if class.is_later_step {
            return match taken < self.limits.bound() {
                true => self.decide_reserved(class),
                false => Verdict::Refuse(Reason::Full),
            };
        }
        let taken = taken + waiters_ahead;
        if taken + self.kept_for_requests() >= self.limits.bound() {
            return Verdict::Refuse(Reason::Full);
        }
        self.drop_old_evidence(class, time_left);
        let ask = Ask {
            time_left,
            adaptive: self.is_impatient(class),
        };
        // A flow's waiters are served as soon as it is admitted, so while it has any, it is not.
        let admits =
            |fair: &mut Fair, view: &_| waiters_ahead == 0 && fair.admits(view, class.flow, ask);
        if let Some(admits) = self.with_fair(admits) {
            return match admits {
                true => self.decide_reserved(class),
                false if self.wants_thread(0, || 0) => Verdict::Grow,
                false => Verdict::Refuse(Reason::Overloaded),
            };
        }
        if class.has_deadline {
            self.load.recount_slowest();
        }
        let run_time = self.load.run_time(class.label);
        let limit_with = |threads| self.queue_limit(class, run_time, time_left, threads);
        if self.wants_thread(1, || limit_with(self.workers.live)) {
            Verdict::Grow
        } else if taken >= (self.thread_limit()).saturating_add(limit_with(self.thread_limit())) {
            Verdict::Refuse(Reason::Overloaded)
        } else {
            Verdict::Accept
        }
    }

    /// The verdict on a task that has its place already.
    pub(crate) fn decide_reserved(&self, class: Class) -> Verdict {
        // A task that must wait for its key needs no thread yet.
        let needs_thread = self.may_start_now(class.flow, None) || self.workers.live == 0;
        if self.is_closed_to(class) {
            Verdict::Refuse(Reason::Closed)
        } else if needs_thread && self.wants_thread(1, || self.places()) {
            Verdict::Grow
        } else {
            Verdict::Accept
        }
    }

    /// How many tasks [`Gate::decide`] is sure to accept, with no new thread, if nothing else happens.
    /// Tasks that end meanwhile only make more room.
    pub(crate) fn allowance(&self, waiters: usize) -> Allowance {
        if self.phase != Phase::Open || self.has_auto_threads() {
            return Allowance::default();
        }
        let taken = self.taken() + waiters + self.claims.requests + self.kept_for_requests();
        let (threads, queue) = match self.may_add_thread() {
            true => (self.workers.live - self.workers.delivering, 0),
            false => (self.thread_limit(), self.places()),
        };
        let tasks = (threads.saturating_add(queue)).saturating_sub(taken);
        match &self.fair {
            None if self.adaptive.is_at_rest() => {
                let rounds = (queue.div_ceil(self.thread_limit()) as u64).saturating_add(1);
                Allowance {
                    tasks,
                    least_time_left: self.load.slowest().saturating_mul(rounds),
                    for_any_flow: false,
                }
            }
            // While the queued tasks cannot start, a newcomer would most likely wake a worker in vain.
            Some(fair) if waiters == 0 && !self.is_stalled() => {
                let any_flow = fair.allowance(&self.view());
                let room = any_flow.tasks.saturating_sub(self.claims.requests);
                Allowance {
                    tasks: tasks.min(room).min(MOST_UNSORTED),
                    ..any_flow
                }
            }
            _ => Allowance::default(),
        }
    }

    /// Whether a task may take the place of a queued one. After a shrink there may be no place.
    pub(super) fn may_replace(&self) -> bool {
        self.taken() <= self.limits.bound()
    }

    /// How many tasks may wait, counting a new one of typical length that has `time_left`.
    pub(crate) fn typical_queue_limit(&self, class: Class, time_left: Nanos) -> usize {
        let run_time = self.load.overall().trusted();
        self.queue_limit(class, run_time, time_left, self.thread_limit())
    }

    /// A refusal whose hint is the time that the load needs, or for which the workers have hung.
    pub(crate) fn refusal(&self, reason: Reason) -> Refusal {
        let rounds_of =
            |run: Nanos| run.saturating_mul(self.load().max(1) as u64) / self.thread_limit() as u64;
        let hint = match (reason.is_load(), self.running()) {
            (false, _) => SECOND,
            (true, running) => {
                let hung = (running > 0).then(|| self.now - self.last_progress);
                let drain = self.typical_run_time().map_or(SECOND, rounds_of);
                drain.max(hung.unwrap_or(0))
            }
        };
        Refusal::new(reason, Duration::from_nanos(hint))
    }

    pub(super) fn is_closed_to(&self, class: Class) -> bool {
        self.phase != Phase::Open && !(class.is_later_step && self.expects_tasks())
    }

    /// A request that is between two steps keeps a place, or a full queue would refuse it midway.
    /// Steps that run side by side need more. There may be no further step, so requests never keep more than half of the places.
    pub(super) fn kept_for_requests(&self) -> usize {
        let between_steps = self.claims.requests.saturating_sub(self.load.in_requests());
        let extra = if self.claims.requests > 0 {
            self.extra_for_requests
        } else {
            0
        };
        (between_steps + extra).min(self.limits.bound() / 2)
    }

    /// Whether the adaptive limit applies to a task.
    #[inline]
    pub(super) fn adapts_for(&self, class: Class) -> bool {
        match self.admission {
            Admission::Adaptive => true,
            Admission::Auto if self.limits.capacity != UNBOUNDED => {
                class.has_deadline || (class.may_be_abandoned && self.are_callers_leaving())
            }
            _ => false,
        }
    }

    /// Whether a short queue is for the sake of such a task. Others would wait for their turn anyway.
    #[inline]
    pub(super) fn is_impatient(&self, class: Class) -> bool {
        self.adapts_for(class) && !class.waits_for_room
    }

    pub(super) fn are_callers_leaving(&self) -> bool {
        self.now < self.callers_leave_until
    }

    /// How many tasks may wait for `threads`, counting a new one that needs `run_time` and has
    /// `time_left`.
    fn queue_limit(
        &self,
        class: Class,
        run_time: Nanos,
        time_left: Nanos,
        threads: usize,
    ) -> usize {
        let places = match self.adapts_for(class) {
            true => self.adaptive.of(self.places(), threads),
            false => self.places(),
        };
        if !class.has_deadline {
            return places;
        }
        let each = self.load.mean_queued_run_time().unwrap_or(run_time);
        let in_time = match time_left.checked_sub(run_time) {
            None => Some(0),
            Some(slack) => slack.saturating_mul(threads as u64).checked_div(each),
        };
        in_time.map_or(places, |in_time| (places as u64).min(in_time) as usize)
    }
}
