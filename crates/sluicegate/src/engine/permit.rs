//! A limiter's engine. It has the pool's gate, queue and timer, but no workers: where a worker would
//! start a task, the task's caller is *granted* a running slot, and polls its own future.
//!
//! A grant becomes a [`Permit`] when the caller *begins* to poll. Until then a cancel or the deadline
//! frees the slot. From then on only the permit does, once the future has been dropped.

use super::running::Slot;
use super::submit::{self, Submission};
use super::{Engine, Locked, local, tasks};
use crate::sync::lock;
use crate::sync::parker::Wakeup;
use crate::task::cell::AnyCell;
use crate::task::job::{self, Plain};
use crate::task::{Cause, Owner, TaskId};
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

/// A future that starts at once has this bit and its slot as its id, which no other task has.
const NEVER_QUEUED: TaskId = 1 << 62;

/// Starts a future that need not queue. With `None`, it must be submitted like any task.
#[inline]
pub(crate) fn start_at_once(engine: &Engine, task: &mut Submission) -> Option<Slot> {
    if engine.has_queued_futures.load(Ordering::Relaxed) {
        return None;
    }
    let mut pool = Locked::for_worker(engine, task.now);
    task.find_flow(&mut pool);
    // An earlier deadline than the alarm would have to wake the timer.
    let is_watched = task.deadline >= pool.timer.alarm() && task.deadline > pool.now;
    if !is_watched || !pool.gate.would_start_at_once(task.class) {
        return None;
    }
    submit::count_request(&mut pool, task);
    let time_left = task.time_left();
    let mut task = task.queued(job::new(Plain(|| ()), None));
    let (slot, now) = (pool.running.acquire_for_future(), pool.now);
    let id = NEVER_QUEUED | slot as TaskId;
    pool.gate.accepted(id, task.class, time_left);
    let started = pool.gate.started(id, task.class, false);
    pool.running.occupy(slot, id, &mut task, started, now);
    Some(slot)
}

/// Grants the free slots to queued futures, and says whether any has left the queue.
pub(super) fn grant(pool: &mut Locked<'_>) -> bool {
    let queued = pool.queue.len();
    while pool.gate.running() < pool.gate.thread_limit()
        && let Some(id) = tasks::next(pool)
    {
        let slot = pool.running.acquire_for_future();
        // What is left of the task has no closure or context, and so may be dropped under the lock.
        tasks::start(pool, slot, id, false, &mut None);
        let cell = pool.running.get_mut(slot).expect("it has started").cell();
        pool.after.wake(cell.state.grant(slot));
    }
    if pool.gate.is_drained() {
        pool.gate.workers.live = 0;
    }
    let (hint, has_queue) = (&pool.engine.has_queued_futures, !pool.queue.is_empty());
    if hint.load(Ordering::Relaxed) != has_queue {
        hint.store(has_queue, Ordering::Relaxed);
    }
    pool.queue.len() < queued
}

/// Frees the slot of a task that has just been stopped, if it was granted and has not begun.
pub(super) fn revoke_if_unused(pool: &mut Locked<'_>, slot: Slot) {
    let task = pool.running.get_mut(slot).expect("it is running");
    if task.cell().state.is_unused_grant() {
        release(pool, slot, false);
    }
}

fn release(pool: &mut Locked<'_>, slot: Slot, panicked: bool) {
    tasks::finish(pool, slot, panicked, pool.now);
    pool.running.release(slot);
}

/// The right to poll one future. Dropping it frees its slot.
pub(crate) struct Permit<'a> {
    engine: &'a Engine,
    slot: Slot,
    has_deadline: bool,
    /// Fetched when the future first waits, to learn of its deadline.
    cell: Option<AnyCell>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    /// If the permit is dropped at this stage, the future has panicked.
    Polling,
    /// The future has given its output, or its time is up.
    Over,
    Released,
}

impl<'a> Permit<'a> {
    #[inline]
    pub(crate) fn new(
        engine: &'a Engine,
        slot: Slot,
        has_deadline: bool,
        cell: Option<AnyCell>,
    ) -> Self {
        #[cfg(feature = "tracing")]
        super::monitor::note_activity(engine);
        Self {
            engine,
            slot,
            has_deadline,
            cell,
            stage: Stage::Waiting,
        }
    }

    /// Polls `future` as this thread's current task. It gives `None` once the time is up.
    #[inline]
    pub(crate) fn poll<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<F::Output>> {
        if !self.cell.as_ref().is_some_and(|it| it.state.is_resolved()) {
            self.stage = Stage::Polling;
            let polled = local::with_slot(self.engine, self.slot, || future.poll(cx));
            if let Poll::Ready(output) = polled {
                self.stage = Stage::Over;
                return Poll::Ready(Some(output));
            }
            self.stage = Stage::Waiting;
            let wakeup = || Wakeup::Future(cx.waker().clone());
            if !self.has_deadline || !self.cell().state.watch(wakeup()) {
                return Poll::Pending;
            }
        }
        self.stage = Stage::Over;
        Poll::Ready(None)
    }

    fn cell(&mut self) -> &AnyCell {
        self.cell.get_or_insert_with(|| {
            let mut state = lock(&self.engine.state);
            state
                .running
                .get_mut(self.slot)
                .expect("it is running")
                .cell()
        })
    }

    /// Frees the slot, and says whether the task was in time.
    #[inline]
    pub(crate) fn release(&mut self) -> bool {
        let (engine, stage) = (
            self.engine,
            std::mem::replace(&mut self.stage, Stage::Released),
        );
        if stage == Stage::Waiting {
            engine.cancel(&self.cell().state, Cause::Abandoned);
        }
        if let Some(cell) = &self.cell {
            cell.state.unwatch();
        }
        let mut pool = Locked::for_worker(engine, engine.settings.clock.now());
        let task = pool.running.get_mut(self.slot).expect("it is running");
        task.is_abandoned = stage == Stage::Waiting;
        let is_in_time = !task.has_timed_out();
        release(&mut pool, self.slot, stage == Stage::Polling);
        if !pool.queue.is_empty() || pool.watchers.awaits_idle() {
            pool.drain_inbox();
        }
        is_in_time
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.stage != Stage::Released {
            self.release();
        }
    }
}
