//! Who gets in (P1), and when a thread is added (P2).
//!
//! The engine tells the gate of every event, and the gate keeps its own counts. It compares the
//! *load*, which is every accepted task that has no outcome yet, with the threads that the pool may
//! have, and never asks what a thread is doing. So a cold pool and a warm one give the same answers.

use super::adaptive::AdaptiveLimit;
use super::estimate;
use super::limits::{Change, Limits, UNBOUNDED};
use super::load::Load;
use crate::error::{ConfigError, Reason, Refusal};
use crate::policy::{Admission, Growth};
use crate::stats::Outcome;
use crate::task::Class;
use crate::time::{NEVER, Nanos, SECOND};
use std::time::Duration;

/// How long a pool remembers overload once it is over.
const MEMORY: Nanos = 2 * SECOND;

/// What to do with a new task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accept,
    /// Start a thread, then accept.
    Grow,
    Refuse(Reason),
}

/// It only moves forward, except that a shutdown may begin to drain a pool that is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Open,
    /// Closed to all but the later steps of accepted work.
    Draining,
    Closed,
}

/// What the gate promises to accept without being asked: so many tasks outside any request, each
/// with at least so much time left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) tasks: usize,
    pub(crate) least_time_left: Nanos,
}

/// The workers of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Workers {
    /// Those that will look at the queue again.
    pub(crate) live: usize,
    /// Those of them that are waking a caller or calling a hook. Their task's place is free, but that
    /// is user code, and may block.
    pub(crate) delivering: usize,
    /// Those that have retired and are dropping their state. They count against `max_threads`, and
    /// begin again if a task needs them.
    pub(crate) exiting: usize,
}

/// The places that are spoken for, besides those of the load.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Claims {
    pub(crate) reserved: usize,
    /// Tasks that have left unstarted, and whose closures are yet to be dropped.
    pub(crate) undropped: usize,
    /// Requests that have had a step accepted and have not ended.
    pub(crate) requests: usize,
}

#[derive(Debug)]
pub(crate) struct Gate {
    /// These three are facts that the engine reports. The gate has no rule about them to keep.
    pub(crate) phase: Phase,
    pub(crate) workers: Workers,
    pub(crate) claims: Claims,

    limits: Limits,
    admission: Admission,
    growth: Growth,
    /// The longest queue that the mode allows, before deadlines and adaptation.
    longest_queue: usize,
    load: Load,
    adaptive: AdaptiveLimit,
    /// Until then, callers are taken to be leaving before their answers.
    callers_leave_until: Nanos,
    /// Queued tasks are running out of time, so threads come before the queue until it is empty.
    is_behind: bool,
    now: Nanos,
    /// When a task last started or left.
    last_progress: Nanos,
}

/// What the gate is asked.
impl Gate {
    pub(crate) fn new(limits: Limits, admission: Admission, growth: Growth) -> Self {
        Self {
            phase: Phase::Open,
            workers: Workers::default(),
            claims: Claims::default(),
            limits,
            admission,
            growth,
            longest_queue: longest_queue(admission, limits.capacity),
            load: Load::default(),
            adaptive: AdaptiveLimit::WHOLE,
            callers_leave_until: 0,
            is_behind: false,
            now: 0,
            last_progress: 0,
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub(crate) fn admission(&self) -> Admission {
        self.admission
    }

    /// How many tasks may run at once.
    #[inline]
    pub(crate) fn thread_limit(&self) -> usize {
        self.limits.max_threads
    }

    pub(crate) fn load(&self) -> usize {
        self.load.total()
    }

    pub(crate) fn queued(&self) -> usize {
        self.load.queued()
    }

    pub(crate) fn running(&self) -> usize {
        self.load.running()
    }

    /// Queued tasks for which there is no thread.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        let threads = (self.workers.live + self.workers.exiting).min(self.thread_limit());
        (self.load().saturating_sub(threads)).min(self.load.queued())
    }

    pub(crate) fn typical_run_time(&self) -> Option<Nanos> {
        self.load.overall().guess()
    }

    /// Whether no task is queued, and none ever will be.
    pub(crate) fn is_drained(&self) -> bool {
        !self.expects_tasks() && self.queued() == 0
    }

    fn expects_tasks(&self) -> bool {
        match self.phase {
            Phase::Open => true,
            Phase::Draining => self.load() + self.claims.requests > 0,
            Phase::Closed => false,
        }
    }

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
        if class.has_deadline {
            self.load.recount_slowest();
        }
        let run_time = self.load.run_time(class.label);
        let limit_with = |threads| self.queue_limit(class, run_time, time_left, threads);
        if self.wants_thread(1, || limit_with(self.workers.live)) {
            Verdict::Grow
        } else if taken.checked_sub(self.thread_limit()) >= Some(limit_with(self.thread_limit())) {
            Verdict::Refuse(Reason::Overloaded)
        } else {
            Verdict::Accept
        }
    }

    /// The verdict on a task that has its place already.
    pub(crate) fn decide_reserved(&self, class: Class) -> Verdict {
        if self.is_closed_to(class) {
            Verdict::Refuse(Reason::Closed)
        } else if self.wants_thread(1, || self.longest_queue) {
            Verdict::Grow
        } else {
            Verdict::Accept
        }
    }

    /// How many tasks [`Gate::decide`] is sure to accept, with no new thread, if nothing else happens.
    /// Tasks that end meanwhile only make more room.
    pub(crate) fn allowance(&self, waiters: usize) -> Allowance {
        if self.phase != Phase::Open || !self.adaptive.is_at_rest() {
            return Allowance::default();
        }
        let taken = self.taken() + waiters + self.claims.requests;
        let (threads, queue) = match self.may_add_thread() {
            true => (self.workers.live - self.workers.delivering, 0),
            false => (self.thread_limit(), self.longest_queue),
        };
        let rounds = (queue.div_ceil(self.thread_limit()) as u64).saturating_add(1);
        Allowance {
            tasks: (threads.saturating_add(queue)).saturating_sub(taken),
            least_time_left: self.load.slowest().saturating_mul(rounds),
        }
    }

    /// Whether the load calls for another thread, as it may after a resize or a retirement.
    #[inline]
    pub(crate) fn backlog_wants_thread(&self) -> bool {
        self.load.queued() > 0 && self.wants_thread(0, || self.longest_queue)
    }

    /// Whether it would, if the workers that are delivering were known to be held up.
    #[inline]
    pub(crate) fn slow_delivery_wants_thread(&self) -> bool {
        self.queued() > 0 && self.wants_thread(self.workers.delivering, || self.longest_queue)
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

    /// Whether a task may take the place of a queued one. After a shrink there may be no place.
    pub(crate) fn may_replace(&self) -> bool {
        self.taken() <= self.limits.bound()
    }

    /// How many tasks may wait, counting a new one of typical length that has `time_left`.
    pub(crate) fn typical_queue_limit(&self, class: Class, time_left: Nanos) -> usize {
        let run_time = self.load.overall().trusted();
        self.queue_limit(class, run_time, time_left, self.thread_limit())
    }

    /// Whether a task whose turn has come, and which has `time_left`, is dropped unstarted. One that
    /// may still make it is dropped only in favour of another that has no worker.
    #[inline]
    pub(crate) fn drops(&self, class: Class, time_left: Nanos) -> bool {
        let is_hopeless = || !class.is_later_step && time_left < self.load.run_time(class.label);
        time_left == 0 || (time_left != NEVER && is_hopeless() && self.backlog() > 0)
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

    /// The places in use. A task that leaves frees its place at once (P5), but if destructors are so
    /// slow that a whole pool's worth of closures is waiting for them, any more do count (P1).
    pub(crate) fn taken(&self) -> usize {
        let undropped = self.claims.undropped.saturating_sub(self.limits.bound());
        self.load() + self.claims.reserved + undropped
    }

    fn is_closed_to(&self, class: Class) -> bool {
        self.phase != Phase::Open && !(class.is_later_step && self.expects_tasks())
    }

    /// A request that is between two steps keeps a place, or a full queue would refuse it midway.
    /// It may have no further step, so such requests never keep more than half of the places.
    fn kept_for_requests(&self) -> usize {
        let between_steps = self.claims.requests.saturating_sub(self.load.in_requests());
        between_steps.min(self.limits.bound() / 2)
    }

    /// Whether the load and `more` tasks call for another thread, given the longest queue allowed.
    #[inline]
    fn wants_thread(&self, more: usize, queue_limit: impl Fn() -> usize) -> bool {
        let live = self.workers.live;
        let unserved = (self.load() + more).saturating_sub(live);
        self.may_add_thread()
            && unserved > 0
            && (live < self.limits.threads.max(1)
                || self.growth == Growth::ThreadsFirst
                || self.is_behind
                || unserved > queue_limit())
    }

    /// Whether the adaptive limit applies to a task.
    #[inline]
    pub(crate) fn adapts_for(&self, class: Class) -> bool {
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
    fn is_impatient(&self, class: Class) -> bool {
        self.adapts_for(class) && !class.waits_for_room
    }

    fn are_callers_leaving(&self) -> bool {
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
            true => self.adaptive.of(self.longest_queue, threads),
            false => self.longest_queue,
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

/// What the gate is told.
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

    pub(crate) fn resize(&mut self, change: Change) -> Result<(), ConfigError> {
        self.limits = self.limits.with(change, self.admission)?;
        self.longest_queue = longest_queue(self.admission, self.limits.capacity);
        Ok(())
    }

    /// A task with `time_left` has been queued.
    #[inline]
    pub(crate) fn accepted(&mut self, class: Class, time_left: Nanos) {
        self.drop_old_evidence(class, time_left);
        if self.is_impatient(class) {
            self.adaptive.accepted();
        }
        self.load.add(class);
    }

    /// A task has been refused for load.
    pub(crate) fn refused(&mut self, class: Class) {
        if self.adapts_for(class) {
            self.adaptive.shed();
        }
        // A short queue stops callers from leaving, so the evidence lasts as long as the overload.
        if self.are_callers_leaving() {
            self.remember_callers_leave();
        }
    }

    /// The caller of a queued or running task has left.
    pub(crate) fn abandoned(&mut self) {
        self.remember_callers_leave();
        self.fell_behind();
        if matches!(self.admission, Admission::Auto | Admission::Adaptive) {
            self.adaptive.shed();
        }
    }

    /// A queued task has used up much of its time.
    pub(crate) fn fell_behind(&mut self) {
        self.is_behind = self.backlog() > 0;
    }

    #[inline]
    pub(crate) fn started(&mut self, class: Class) {
        self.load.start(class);
        self.last_progress = self.now;
        self.is_behind &= self.load.queued() > 0;
    }

    /// A queued task has left without running.
    pub(crate) fn removed(&mut self, class: Class, outcome: Outcome) {
        self.load.remove(class);
        self.is_behind &= self.load.queued() > 0;
        if matches!(
            outcome,
            Outcome::Discarded | Outcome::Evicted | Outcome::Expired
        ) {
            self.refused(class);
        }
    }

    /// A task has ended after running for `run`.
    #[inline]
    pub(crate) fn ended(&mut self, class: Class, outcome: Outcome, run: Nanos) {
        let evidence = match outcome {
            // It may have been cut short. Taken as it is, it would hide a slowdown for as long as
            // every task is stopped at its deadline.
            Outcome::TimedOut => Some(run.saturating_mul(2)),
            // A quick error does not make the work quick.
            Outcome::Failed if run < self.load.run_time(class.label) => None,
            _ => Some(run),
        };
        self.load.end(self.now, class, evidence);
        self.last_progress = self.now;
        if !self.adaptive.is_at_rest() && !self.is_impatient(class) {
            self.spare(run);
        }
        (self.adaptive).task_ended(self.backlog(), self.thread_limit(), self.limits.capacity);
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
    fn drop_old_evidence(&mut self, class: Class, time_left: Nanos) {
        if class.has_deadline {
            self.load.forget_if_old(self.now, class.label, time_left);
        }
        if self.load() == 0 {
            let rest = self.now - self.last_progress;
            if rest > MEMORY.min(estimate::lifetime(time_left)) {
                self.adaptive = AdaptiveLimit::WHOLE;
            }
            if rest > MEMORY {
                self.callers_leave_until = 0;
            }
        }
    }
}

fn longest_queue(admission: Admission, capacity: usize) -> usize {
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
