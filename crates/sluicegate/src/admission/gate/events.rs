//! What the gate is told, and what it learns from that.

use super::{Finished, Gate, Reserved, Started, longest_queue};
use crate::admission::adaptive::Queue;
use crate::admission::limits::Change;
use crate::error::ConfigError;
use crate::policy::Growth;
use crate::stats::Outcome;
use crate::task::{Class, TaskId};
use crate::time::Nanos;

/// A caller who leaves within this many typical runs was not driven off by the queue.
/// Needed by `no_harm`.
const LONG_WAIT: f64 = 2.0;

impl Gate {
    /// Moves on to `now`. It must come before the other events of that moment.
    #[inline]
    pub(crate) fn advance(&mut self, now: Nanos) {
        let passed = now.saturating_sub(self.now);
        self.now += passed;
        if self.adaptive.iter().any(|it| it.places().is_some()) {
            self.count_idle_time(passed);
        }
    }

    fn count_idle_time(&mut self, passed: Nanos) {
        let idle = self.thread_limit().saturating_sub(self.load());
        let runs = self.in_runs(passed) * idle as f64;
        let (_, queue) = self.queue_of(Class::default());
        self.adaptive
            .iter_mut()
            .for_each(|it| it.spare(queue, runs));
    }

    pub(crate) fn resize(&mut self, mut change: Change) -> Result<(), ConfigError> {
        if change.threads.is_some() && self.auto.as_ref().is_some_and(|it| it.is_default) {
            self.limits = self.limits.without_max().with(change, self.admission)?;
            self.growth = Growth::default();
            self.auto = None;
        }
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
        self.count_step(class);
        if !self.is_impatient(class) {
            self.patient += 1;
        } else if !class.is_later_step {
            self.adaptive[self.weight(class)].accepted();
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
        self.with_fair(|fair, view| fair.refused(view, class.flow));
        self.overflowed(class);
    }

    /// A task has found no room, or has lost its place to another.
    fn overflowed(&mut self, class: Class) {
        if self.is_impatient(class) {
            let (weight, queue) = self.queue_of(class);
            let tasks = self.tasks_of_call(class);
            self.adaptive[weight].refused(queue, tasks);
        }
    }

    /// A queued task has used up much of its time, or a caller has left.
    pub(crate) fn fell_behind(&mut self) {
        self.is_behind = self.backlog() > 0;
    }

    #[inline]
    pub(crate) fn started(&mut self, id: TaskId, class: Class, is_inline: bool) -> Started {
        let charge = self.with_fair(|fair, view| fair.start(view, class.flow, Some(id)));
        self.on_workers += usize::from(!is_inline);
        self.load.start(class);
        self.patient -= usize::from(!self.is_impatient(class));
        self.last_progress = self.now;
        self.is_behind &= self.load.queued() > 0;
        let ticket = (!is_inline).then(|| self.tell_controller_of_start(class, charge.as_ref()));
        Started {
            charge,
            is_inline,
            ticket: ticket.flatten(),
        }
    }

    /// A task that was never accepted has started on its caller. Only its key is concerned.
    pub(crate) fn started_on_caller(&mut self, class: Class) -> Started {
        let charge = self.with_fair(|fair, view| fair.start(view, class.flow, None));
        Started {
            charge,
            is_inline: true,
            ticket: None,
        }
    }

    pub(crate) fn ended_on_caller(&mut self, started: Started, run: Nanos) {
        if let Some(charge) = started.charge {
            self.with_fair(|fair, view| fair.end(view, charge, run));
        }
    }

    /// A limiter's task that counted as started has left before its future was polled.
    pub(crate) fn revoked(&mut self, class: Class, started: Started) {
        if let Some(charge) = started.charge {
            // Its flow's cost stays as it was.
            let cost = charge.cost;
            self.with_fair(|fair, view| fair.end(view, charge, cost));
        }
        self.on_workers -= 1;
        self.load.end(self.now, class, None);
    }

    /// A queued task has left without running, after it had `waited`.
    pub(crate) fn removed(&mut self, id: TaskId, class: Class, outcome: Outcome, waited: Nanos) {
        self.with_fair(|fair, view| fair.remove(view, class.flow, id));
        self.load.remove(class);
        self.patient -= usize::from(!self.is_impatient(class));
        self.is_behind &= self.load.queued() > 0;
        if matches!(outcome, Outcome::Discarded | Outcome::Evicted) {
            self.overflowed(class);
        } else {
            self.note_lost_step(class, waited);
        }
    }

    /// A task has left the line of those that wait for room, after it had `waited`.
    pub(crate) fn left_line(&mut self, class: Class, waited: Nanos) {
        self.count_step(class);
        self.note_lost_step(class, waited);
    }

    /// A request whose first step this pool accepted so long `ago` has lost a step on another pool. That
    /// is this queue's doing if a wait in it takes a third of that time.
    pub(crate) fn lost_step_elsewhere(&mut self, class: Class, ago: Nanos) {
        let (weight, queue) = self.queue_of(class);
        let wait_in_runs = queue.waiting as f64 / queue.workers as f64;
        if self.is_impatient(class) && wait_in_runs > LONG_WAIT.max(self.in_runs(ago) / 3.0) {
            self.adaptive[weight].wasted(queue, 1.0, ago);
        }
    }

    /// If it was a later step, those before it ran for nobody. As a rule they are half of all.
    fn note_lost_step(&mut self, class: Class, waited: Nanos) {
        if class.is_later_step && self.is_impatient(class) && self.is_long_wait(waited) {
            let (weight, queue) = self.queue_of(class);
            let steps = self.tasks_of_call(class);
            self.adaptive[weight].wasted(queue, steps as f64 / 2.0, waited);
        }
    }

    #[inline]
    pub(crate) fn ended(&mut self, class: Class, started: Started, ran: Finished) {
        let run = ran.time;
        if let Some(ticket) = started.ticket {
            self.tell_controller_of_end(ticket, &ran);
        }
        if let Some(charge) = started.charge {
            self.with_fair(|fair, view| fair.end(view, charge, run));
        }
        self.on_workers -= usize::from(!started.is_inline);
        self.adapt(class, &ran);
        let evidence = match ran.outcome {
            // It may have been cut short. Taken as it is, it would hide a slowdown for as long as
            // every task is stopped at its deadline.
            Outcome::TimedOut => Some(run.saturating_mul(2).max(self.load.run_time(class.label))),
            // Neither a quick error nor a run that was stopped early makes the work quick.
            Outcome::Failed | Outcome::Cancelled if run < self.load.run_time(class.label) => None,
            _ => Some(run),
        };
        self.load.end(self.now, class, evidence);
        if let Some(fair) = &mut self.fair {
            fair.shrink();
        }
        self.last_progress = self.now;
    }

    /// Tells the adaptive limits of a run.
    #[inline]
    fn adapt(&mut self, class: Class, ran: &Finished) {
        let (own, queue) = self.queue_of(class);
        let runs = self.in_runs(ran.time);
        if self.is_impatient(class) {
            let is_wasted = match ran.outcome {
                Outcome::Cancelled => ran.wait > ran.time && self.is_long_wait(ran.wait),
                // It spent a third of its time in the queue.
                Outcome::TimedOut => ran.wait > ran.time / 2,
                _ => false,
            };
            if is_wasted {
                self.adaptive[own].wasted(queue, runs, ran.wait + ran.time);
            } else {
                self.adaptive[own].served(queue, runs);
            }
        }
        self.adaptive[own].ended(queue);
        // The other flows had no use for this worker.
        if self.has_flows() && self.waiting_by_weight()[1 - own] == 0 {
            let queue = Queue {
                waiting: 0,
                ..queue
            };
            self.adaptive[1 - own].ended(queue);
            self.adaptive[1 - own].spare(queue, runs.min(1.0));
        }
    }

    fn is_long_wait(&self, wait: Nanos) -> bool {
        self.in_runs(wait) > LONG_WAIT
    }

    #[inline]
    fn count_step(&mut self, class: Class) {
        if class.in_request {
            self.request_sizes[self.weight(class)].count(class.is_later_step);
        }
    }

    /// How many tasks to expect of the call that this one belongs to.
    pub(super) fn tasks_of_call(&self, class: Class) -> usize {
        if class.in_request {
            self.request_sizes[self.weight(class)].tasks()
        } else {
            1
        }
    }

    /// The index of the adaptive limit that governs a task.
    #[inline]
    fn weight(&self, class: Class) -> usize {
        usize::from(self.fair.as_ref().is_some_and(|it| it.is_heavy(class.flow)))
    }

    /// That index, and the queue as that limit sees it.
    #[inline]
    fn queue_of(&self, class: Class) -> (usize, Queue) {
        let weight = self.weight(class);
        let queue = Queue {
            now: self.now,
            workers: self.thread_limit(),
            waiting: self.waiting_by_weight()[weight],
        };
        (weight, queue)
    }

    #[inline]
    fn in_runs(&self, time: Nanos) -> f64 {
        let typical = self.typical_run_time();
        typical.map_or(1.0, |typical| time as f64 / typical as f64)
    }

    #[inline]
    pub(super) fn drop_old_evidence(&mut self, class: Class, time_left: Nanos) {
        if class.has_deadline {
            self.load.forget_if_old(self.now, class.label, time_left);
        }
    }
}
