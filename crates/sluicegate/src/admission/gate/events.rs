//! What the gate is told, and what it learns from that.

use super::{Finished, Gate, Reserved, Started, longest_queue};
use crate::admission::adaptive::AdaptiveLimit;
use crate::admission::auto_threads::Usage;
use crate::admission::estimate;
use crate::admission::limits::Change;
use crate::error::ConfigError;
use crate::stats::Outcome;
use crate::task::{Class, TaskId};
use crate::time::{Nanos, SECOND};

/// How long a pool remembers overload once it is over.
const MEMORY: Nanos = 2 * SECOND;

/// So many callers who leave within one spell are more than a stray disconnect.
const MANY_CALLERS: u32 = 4;

impl Gate {
    /// Moves on to `now`. It must come before the other events of that moment.
    #[inline]
    pub(crate) fn advance(&mut self, now: Nanos) {
        let elapsed = now.saturating_sub(self.now);
        self.now += elapsed;
        if !self.adaptive.is_at_rest() {
            let idle = self.thread_limit().saturating_sub(self.load());
            self.spare(elapsed.saturating_mul(idle as u64));
        }
    }

    pub(crate) fn resize(&mut self, mut change: Change) -> Result<(), ConfigError> {
        if self.auto.is_some() && change.threads.is_some() != change.max_threads.is_some() {
            // Either number alone moves the maximum.
            change.max_threads = change.max_threads.or(change.threads);
            change.threads = change.max_threads.min(Some(self.limits.threads));
        }
        self.limits = self.limits.with(change, self.admission)?;
        self.longest_queue = longest_queue(self.admission, self.limits.capacity);
        if let Some(auto) = &mut self.auto {
            auto.controller.set_max(self.limits.max_threads);
        }
        Ok(())
    }

    /// A task with `time_left` has been queued.
    #[inline]
    pub(crate) fn accepted(&mut self, id: TaskId, class: Class, time_left: Nanos) {
        self.with_fair(|fair, view| fair.push(view, class.flow, id));
        self.drop_old_evidence(class, time_left);
        if self.is_impatient(class) {
            self.adaptive.accepted();
        }
        self.load.add(class);
    }

    pub(crate) fn reserve(&mut self, class: Class) -> Reserved {
        self.reserved += 1;
        Reserved(
            self.with_fair(|fair, _| fair.reserve(class.flow))
                .map(|()| class.flow),
        )
    }

    pub(crate) fn release(&mut self, Reserved(flow): Reserved) {
        self.reserved -= 1;
        if let Some((fair, flow)) = self.fair.as_mut().zip(flow) {
            fair.unreserve(flow);
        }
    }

    /// A task has been refused for load.
    pub(crate) fn refused(&mut self, class: Class) {
        if class.is_later_step {
            self.extra_for_requests =
                (2 * self.extra_for_requests + 1).min(self.limits.bound() / 2);
        }
        let adapts = self.adapts_for(class);
        self.with_fair(|fair, view| fair.refused(view, class.flow, adapts));
        self.shed(class);
    }

    /// A task has been lost to load.
    fn shed(&mut self, class: Class) {
        if self.adapts_for(class) {
            self.adaptive.shed();
            self.with_fair(|fair, _| fair.shed(class.flow));
        }
        // A short queue stops callers from leaving, so strong evidence lasts as long as the overload.
        if self.are_callers_leaving() && self.callers_left >= MANY_CALLERS {
            self.remember_callers_leave();
        }
    }

    /// The caller of a task that is still queued or running has left.
    pub(crate) fn abandoned(&mut self, class: Class) {
        let earlier = if self.are_callers_leaving() {
            self.callers_left
        } else {
            0
        };
        self.callers_left = earlier.saturating_add(1);
        self.remember_callers_leave();
        self.fell_behind();
        self.shed(Class {
            may_be_abandoned: true,
            ..class
        });
    }

    /// A queued task has used up much of its time.
    pub(crate) fn fell_behind(&mut self) {
        self.is_behind = self.backlog() > 0;
    }

    #[inline]
    pub(crate) fn started(&mut self, id: TaskId, class: Class, is_inline: bool) -> Started {
        let charge = self.with_fair(|fair, view| fair.start(view, class.flow, Some(id)));
        self.on_workers += usize::from(!is_inline);
        self.load.start(class);
        self.last_progress = self.now;
        self.is_behind &= self.load.queued() > 0;
        Started { charge, is_inline }
    }

    /// A task that was never accepted has started on its caller. Only its key is concerned.
    pub(crate) fn started_on_caller(&mut self, class: Class) -> Started {
        let charge = self.with_fair(|fair, view| fair.start(view, class.flow, None));
        Started {
            charge,
            is_inline: true,
        }
    }

    pub(crate) fn ended_on_caller(&mut self, started: Started, run: Nanos) {
        if let Some(charge) = started.charge {
            self.with_fair(|fair, view| fair.end(view, charge, run));
        }
    }

    /// Shows the thread controller how things stand, after any change.
    pub(crate) fn observe(&mut self) {
        if self.auto.is_some() {
            // A task that a worker is on its way to counts as running.
            let wanted = self.on_workers + self.runnable();
            let running = wanted.min(self.thread_limit().max(self.on_workers));
            let held_back = self.with_fair(|fair, view| fair.held_back(view));
            let usage = Usage {
                running,
                waiting: wanted - running,
                held_back: held_back.unwrap_or(0),
            };
            (self.auto.iter_mut()).for_each(|auto| auto.controller.observe(self.now, usage));
        }
    }

    /// A queued task has left without running.
    pub(crate) fn removed(&mut self, id: TaskId, class: Class, outcome: Outcome) {
        if matches!(
            outcome,
            Outcome::Discarded | Outcome::Evicted | Outcome::Expired
        ) {
            self.shed(class);
        }
        self.with_fair(|fair, view| fair.remove(view, class.flow, id));
        self.load.remove(class);
        self.is_behind &= self.load.queued() > 0;
    }

    #[inline]
    pub(crate) fn ended(&mut self, class: Class, started: Started, ran: Finished) {
        let Finished {
            outcome, time: run, ..
        } = ran;
        let is_inline = started.is_inline;
        if self.has_flows() || self.has_auto_threads() {
            self.charge(class, started, ran);
        }
        self.on_workers -= usize::from(!is_inline);
        let evidence = match outcome {
            // It may have been cut short. Taken as it is, it would hide a slowdown for as long as
            // every task is stopped at its deadline.
            Outcome::TimedOut => Some(run.saturating_mul(2)),
            // Neither a quick error nor a run that was stopped early makes the work quick.
            Outcome::Failed | Outcome::Cancelled if run < self.load.run_time(class.label) => None,
            _ => Some(run),
        };
        self.load.end(self.now, class, evidence);
        self.last_progress = self.now;
        if self.adaptive.is_at_rest() {
            return;
        }
        if !self.is_impatient(class) {
            self.spare(run);
        }
        (self.adaptive).task_ended(self.backlog(), self.thread_limit(), self.places());
    }

    /// Tells the thread controller and the fair queue of a run.
    fn charge(&mut self, class: Class, started: Started, run: Finished) {
        if let Some(auto) = self.auto.as_mut().filter(|_| !started.is_inline) {
            // One that was late mostly from queueing is a success, or a cold pool would never grow.
            let is_too_slow = run.was_stopped && run.time > run.wait;
            let succeeded =
                !(is_too_slow || matches!(run.outcome, Outcome::Failed | Outcome::Panicked));
            let is_slow = started.charge.as_ref().is_some_and(|it| it.is_slow());
            (auto.controller).task_ended(self.now, run.time, succeeded, is_slow, auto.cpu_time);
        }
        if let Some(charge) = started.charge {
            let is_lost = run.outcome == Outcome::TimedOut && self.adapts_for(class);
            self.with_fair(|fair, view| {
                if is_lost {
                    fair.shed(charge.flow());
                }
                fair.end(view, charge, run.time);
            });
        }
    }

    /// Counts worker time that impatient tasks did not need.
    fn spare(&mut self, time: Nanos) {
        if let Some(typical) = self.typical_run_time().filter(|_| time > 0) {
            self.adaptive.spare(time as f64 / typical as f64);
        }
    }

    fn remember_callers_leave(&mut self) {
        // With slow tasks, the signs of a lasting overload are far apart.
        let runs = self.load.overall().trusted().saturating_mul(8);
        self.callers_leave_until = self.now.saturating_add(MEMORY.max(runs));
    }

    /// A pool that has rested starts afresh, whatever it went through before.
    #[inline]
    pub(super) fn drop_old_evidence(&mut self, class: Class, time_left: Nanos) {
        if class.has_deadline {
            self.load.forget_if_old(self.now, class.label, time_left);
        }
        if self.load() == 0 {
            let rest = self.now - self.last_progress;
            if rest > MEMORY.min(estimate::lifetime(time_left)) {
                self.adaptive = AdaptiveLimit::WHOLE;
            }
            if rest > MEMORY {
                (self.callers_leave_until, self.extra_for_requests) = (0, 0);
            }
        }
    }
}
