//! The door of the pool: who gets in (P1), and when a thread is added (P2).
//!
//! The *load* is every accepted task that has no outcome yet. The gate compares load with threads
//! and never asks what a thread is doing, so a cold pool and a warm one give the same answers.

use super::limits::{Limits, UNBOUNDED};
use super::pace::Pace;
use super::share::Share;
use super::stream::{BATCH, LINGER, TINY};
use super::{NEVER, Nanos, Ticket};
use crate::{Admission, Growth, Reason, Refusal};
use std::time::Duration;

/// A figure for the pace this old still serves a task with a deadline.
const RECENT: Nanos = 10_000;

/// What to do with a new task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accept,
    /// Start a thread, then accept.
    Grow,
    Refuse(Reason),
}

#[derive(Debug)]
pub(crate) struct Gate {
    limits: Limits,
    admission: Admission,
    growth: Growth,
    /// The longest queue that the mode allows, before deadlines and adaptation.
    mark: usize,
    pub(crate) closed: bool,
    /// Workers that will look at the queue again.
    pub(crate) threads: usize,
    pub(crate) reserved: usize,
    accepted: u64,
    /// As last seen. A stale figure overstates the load, so it can never admit too much.
    finished: u64,
    /// As last seen.
    pace: Pace,
    observed_at: Nanos,
    share: Share,
    last_ticket: Ticket,
}

impl Gate {
    pub(crate) fn new(limits: Limits, admission: Admission, growth: Growth) -> Self {
        Self {
            limits,
            admission,
            growth,
            mark: mark(admission, limits.capacity),
            closed: false,
            threads: 0,
            reserved: 0,
            accepted: 0,
            finished: 0,
            pace: Pace::UNKNOWN,
            observed_at: 0,
            share: Share::WHOLE,
            last_ticket: super::NO_TICKET,
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.mark = mark(self.admission, limits.capacity);
    }

    pub(crate) fn admission(&self) -> Admission {
        self.admission
    }

    #[inline]
    pub(crate) fn is_adaptive(&self) -> bool {
        matches!(self.admission, Admission::Adaptive)
    }

    pub(crate) fn pace(&self) -> Pace {
        self.pace
    }

    pub(crate) fn finished(&self) -> u64 {
        self.finished
    }

    /// Whether a long queue of tiny tasks looks full again just after a look at the workers. Another
    /// look would find a place or two, and slow the workers down by more than that.
    pub(crate) fn is_at_the_brim(&self, now: Nanos) -> bool {
        self.pace.is_under(TINY)
            && now.saturating_sub(self.observed_at) < LINGER / 3
            && self.waiting() >= self.queue_limit(NEVER).max(4 * BATCH)
    }

    pub(crate) fn last_ticket(&self) -> Ticket {
        self.last_ticket
    }

    pub(crate) fn accepted(&self) -> u64 {
        self.accepted
    }

    #[inline]
    pub(crate) fn load(&self) -> usize {
        (self.accepted - self.finished) as usize
    }

    /// Tasks for which there is no thread.
    pub(crate) fn waiting(&self) -> usize {
        self.load()
            .saturating_sub(self.threads.min(self.limits.max_threads))
    }

    /// Whether a resize has left more threads than the pool may have.
    pub(crate) fn has_excess(&self) -> bool {
        self.threads > self.limits.max_threads
    }

    /// Takes in the workers' progress.
    #[inline]
    pub(crate) fn observe(&mut self, now: Nanos, finished: u64, pace: Pace) {
        if self.is_adaptive() {
            let idle = self.limits.max_threads.saturating_sub(self.load());
            self.share.pass_time(now, idle, pace);
        }
        (self.finished, self.pace, self.observed_at) = (finished, pace, now);
    }

    /// Whether the adaptive limit is at work, so that the gate must see every change of the load.
    #[inline]
    pub(crate) fn is_adapting(&self) -> bool {
        self.is_adaptive() && !self.share.is_at_rest()
    }

    /// Whether a task is accepted without a fresh look at the workers' progress.
    #[inline]
    pub(crate) fn surely_accepts(&self, time_left: Nanos, now: Nanos) -> bool {
        let is_recent = || now.saturating_sub(self.observed_at) < RECENT;
        (time_left == NEVER || is_recent())
            && !self.is_adapting()
            && self.decide(time_left) == Verdict::Accept
    }

    /// The verdict on a task that has `time_left` until its deadline.
    #[inline]
    pub(crate) fn decide(&self, time_left: Nanos) -> Verdict {
        let Limits {
            max_threads,
            capacity,
            ..
        } = self.limits;
        if self.closed {
            return Verdict::Refuse(Reason::Closed);
        }
        // How many would wait ahead of this task once every thread is started.
        let ahead = (self.load() + self.reserved).checked_sub(max_threads);
        if ahead >= Some(capacity) {
            return Verdict::Refuse(Reason::Full);
        }
        let limit = self.queue_limit(time_left);
        if self.wants_thread(self.load() + 1, limit) {
            Verdict::Grow
        } else if ahead >= Some(limit) {
            Verdict::Refuse(Reason::Overloaded)
        } else {
            Verdict::Accept
        }
    }

    /// The verdict on a task whose place is reserved.
    pub(crate) fn decide_reserved(&self) -> Verdict {
        if self.closed {
            Verdict::Refuse(Reason::Closed)
        } else if self.wants_thread(self.load() + 1, self.queue_limit(NEVER)) {
            Verdict::Grow
        } else {
            Verdict::Accept
        }
    }

    /// Whether the load already accepted calls for another thread, as it may after a resize.
    pub(crate) fn backlog_wants_thread(&self) -> bool {
        self.wants_thread(self.load(), self.queue_limit(NEVER))
    }

    #[inline]
    fn wants_thread(&self, load: usize, queue_limit: usize) -> bool {
        self.threads < self.limits.max_threads
            && load > self.threads
            && (self.threads < self.limits.threads.max(1)
                || self.growth == Growth::ThreadsFirst
                || load - self.threads > queue_limit)
    }

    /// Whether a task may take the place of a queued one. After a shrink there may be no place.
    pub(crate) fn may_replace(&self) -> bool {
        let bound = self.limits.max_threads.saturating_add(self.limits.capacity);
        self.load() + self.reserved <= bound
    }

    /// How many tasks may wait, counting a new one that has `time_left`.
    #[inline]
    pub(crate) fn queue_limit(&self, time_left: Nanos) -> usize {
        let workers = self.limits.max_threads;
        let horizon = match time_left {
            NEVER => self.limits.capacity,
            _ => self
                .limits
                .capacity
                .min(self.pace.horizon(workers, time_left)),
        };
        if self.is_adaptive() {
            self.share.of(horizon, workers)
        } else {
            horizon.min(self.mark)
        }
    }

    /// Whether the task at the head of the queue, which has `time_left`, is dropped unstarted.
    /// One that may still make it is dropped only in favour of another that has no worker.
    #[inline]
    pub(crate) fn drops(&self, time_left: Nanos) -> bool {
        time_left == 0 || (self.pace.is_hopeless(time_left) && self.waiting() > 0)
    }

    /// Counts a task in.
    #[inline]
    pub(crate) fn accept(&mut self, now: Nanos) -> Ticket {
        self.accepted += 1;
        self.ticket(now)
    }

    #[inline]
    pub(crate) fn ticket(&mut self, now: Nanos) -> Ticket {
        self.last_ticket = now.max(self.last_ticket + 1);
        self.last_ticket
    }

    /// Notes that a task was refused or dropped for load.
    pub(crate) fn shed(&mut self) {
        self.share.shed();
    }

    /// Notes that a task which ran has ended.
    pub(crate) fn task_ended(&mut self) {
        if self.is_adaptive() {
            self.share
                .task_ended(self.accepted, self.waiting(), self.limits);
        }
    }

    /// A refusal whose hint is the time that the backlog needs to drain.
    pub(crate) fn refusal(&self, reason: Reason) -> Refusal {
        let drain = self
            .pace
            .time_for(self.load().max(1), self.limits.max_threads);
        let hint = drain.filter(|_| reason.is_load());
        Refusal::new(
            reason,
            hint.map_or(Duration::from_secs(1), Duration::from_nanos),
        )
    }
}

fn mark(admission: Admission, capacity: usize) -> usize {
    const BILLION: u128 = 1_000_000_000;
    match admission {
        // In integers, because 0.07 * 100.0 is a little over 7.
        Admission::Watermark(share) if capacity != UNBOUNDED => {
            let parts = ((share * BILLION as f64).round() as u128).max(1);
            (parts * capacity as u128).div_ceil(BILLION) as usize
        }
        _ => capacity,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::limits::Change;

    /// A gate that saw, at time 0, `waiting` tasks behind one worker whose tasks take `run`.
    fn gate(capacity: usize, waiting: usize, run: Nanos) -> Gate {
        let change = Change {
            capacity: Some(capacity),
            ..Change::default()
        };
        let admission = Admission::Fixed;
        let limits = Limits::defaults(1).with(change, admission).unwrap();
        let mut gate = Gate::new(limits, admission, Growth::QueueFirst);
        let mut pace = Pace::UNKNOWN;
        pace.record(run, false);
        (gate.threads, gate.accepted) = (1, 1 + waiting as u64);
        gate.observe(0, 0, pace);
        gate
    }

    #[test]
    fn only_a_long_full_queue_of_tiny_tasks_is_at_the_brim() {
        assert!(gate(200, 200, 50).is_at_the_brim(0));
        assert!(!gate(200, 200, 50).is_at_the_brim(LINGER), "an old look");
        assert!(!gate(200, 199, 50).is_at_the_brim(0), "there is room");
        assert!(!gate(16, 16, 50).is_at_the_brim(0), "it would run dry");
        assert!(!gate(200, 200, TINY).is_at_the_brim(0), "long tasks");
    }
}
