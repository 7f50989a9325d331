//! Who gets in, whose turn it is, and when a thread is added.
//!
//! The engine tells the gate of every event, and the gate keeps its own counts. It compares the
//! *load*, which is every accepted task that has no outcome yet, with the threads that the pool may
//! have, and never asks what a thread is doing. So a cold pool and a warm one give the same answers.

mod admit;
mod events;
mod order;
mod reports;
mod threads;

use super::adaptive::AdaptiveLimit;
use super::auto_threads::{AutoThreads, Ticket};
use super::fair::{Charge, Fair};
use super::limits::{Limits, UNBOUNDED};
use super::load::Load;
use super::request_size::RequestSize;
use crate::error::Reason;
use crate::key::Flow;
use crate::policy::{Admission, Growth};
use crate::stats::Outcome;
use crate::time::Nanos;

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

/// What the pool has besides its load and its reservations.
#[derive(Clone, Copy, Debug, Default)]
struct Claims {
    /// Tasks that have left unstarted, and whose closures are yet to be dropped.
    undropped: usize,
    /// Requests that have had a step accepted and have not ended. Only a drain needs to know.
    requests: usize,
    /// Later steps of accepted work that wait for room.
    waiting_steps: usize,
}

/// A place that the gate has reserved, to be handed back. It has a flow if the pool had flows then.
#[derive(Clone, Copy)]
pub(crate) struct Reserved(Option<Flow>);

/// What the gate noted as a task started, to be handed back as it ends.
#[derive(Default)]
pub(crate) struct Started {
    charge: Option<Charge>,
    /// It runs inside the task that joins it, and takes no further worker.
    is_inline: bool,
    /// For the thread controller, if there is one.
    ticket: Option<Ticket>,
}

/// How a task's run went.
pub(crate) struct Finished {
    pub(crate) outcome: Outcome,
    pub(crate) wait: Nanos,
    pub(crate) time: Nanos,
    /// Its deadline passed, or it was cancelled, while it ran.
    pub(crate) was_stopped: bool,
}

/// The thread count of a pool that finds its own.
struct Auto {
    controller: AutoThreads,
    /// Nobody asked for it, so a resize that gives a count ends it.
    is_default: bool,
    /// While the pool has work for all its CPUs: when that began, or when they were last checked.
    unchecked_since: Option<Nanos>,
    /// The limit has moved since the engine last acted on it.
    has_moved: bool,
}

pub(crate) struct Gate {
    phase: Phase,
    workers: Workers,
    claims: Claims,
    limits: Limits,
    admission: Admission,
    growth: Growth,
    /// The capacity, or the watermark's share of it.
    longest_queue: usize,
    load: Load,
    /// Running tasks, less those that run inside another.
    on_workers: usize,
    reserved: usize,
    /// Queued tasks that are not impatient.
    patient: usize,
    /// From the first key or priority on, it decides the order, and says where a new task would stand.
    fair: Option<Box<Fair>>,
    max_per_key: Option<usize>,
    auto: Option<Box<Auto>>,
    /// One of each for the light flows and one for the heavy, so that a flooder shortens only its own queue.
    /// A pool without keys has one flow, which is light.
    adaptive: [AdaptiveLimit; 2],
    request_sizes: [RequestSize; 2],
    /// Queued tasks are running out of time, so threads come before the queue until it is empty.
    is_behind: bool,
    now: Nanos,
    /// When a task last started or left.
    last_progress: Nanos,
}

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
            on_workers: 0,
            reserved: 0,
            patient: 0,
            fair: None,
            max_per_key: None,
            auto: None,
            adaptive: [AdaptiveLimit::new(0); 2],
            request_sizes: Default::default(),
            is_behind: false,
            now: 0,
            last_progress: 0,
        }
    }

    pub(crate) fn set_max_per_key(&mut self, most: Option<usize>) {
        self.max_per_key = most;
    }

    pub(crate) fn set_auto_threads(&mut self, controller: AutoThreads, is_default: bool) {
        self.growth = Growth::ThreadsFirst;
        self.auto = Some(Box::new(Auto {
            controller,
            is_default,
            unchecked_since: None,
            has_moved: false,
        }));
    }

    /// Whether a newer task may go before an older one.
    #[inline]
    pub(crate) fn has_flows(&self) -> bool {
        self.fair.is_some()
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved
    }

    /// The longest queue that the mode allows.
    fn places(&self) -> usize {
        self.longest_queue
    }

    /// The most tasks that the pool may hold (P1).
    fn bound(&self) -> usize {
        self.thread_limit().saturating_add(self.limits.capacity)
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub(crate) fn admission(&self) -> Admission {
        self.admission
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
            Phase::Draining => self.load() + self.claims.requests + self.claims.waiting_steps > 0,
            Phase::Closed => false,
        }
    }

    /// The places in use. A task that leaves frees its place at once (P5), but if destructors are so
    /// slow that a whole pool's worth of closures is waiting for them, any more do count (P1).
    pub(crate) fn taken(&self) -> usize {
        let undropped = self.claims.undropped.saturating_sub(self.bound());
        self.load() + self.reserved + undropped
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
