//! The caller's side of a limiter's task: starting it without the queue, polling its future, and freeing
//! its slot. `locked::grants` has the other side.

use super::cancel;
use super::guard::{self, MayBlock};
use super::local::{self, EngineRef};
use super::locked::{admit, grants};
use super::parts::running::Slot;
use super::state::Engine;
use super::submission::Submission;
use crate::sync::lock;
use crate::sync::parker::Wakeup;
use crate::task::cell::AnyCell;
use crate::task::{CancelCause, TaskId};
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
    let mut pool = guard::lock_without_inbox(engine, task.facts.accepted_at, MayBlock::No);
    admit::find_flow(&mut pool, task);
    let facts = task.facts;
    // An earlier deadline than the alarm would have to wake the timer.
    let is_watched = facts.deadline >= pool.timer.alarm() && facts.deadline > pool.now;
    if !is_watched || !pool.gate.would_start_at_once(facts.class) {
        return None;
    }
    if task.opens_request {
        pool.open_request();
    }
    let slot = pool.running.acquire_for_future();
    let now = pool.now;
    let id = NEVER_QUEUED | slot as TaskId;
    pool.gate.accepted(id, facts.class, facts.time_given());
    let started = pool.gate.started(id, facts.class, false);
    pool.running
        .occupy_with(slot, id, facts, started, now)
        .extras = task.extras.take();
    Some(slot)
}

/// The right to poll one future. Dropping it frees its slot.
pub(crate) struct Permit {
    /// It is lent to the thread during each poll.
    engine: Option<EngineRef>,
    slot: Slot,
    has_deadline: bool,
    /// Fetched when the future first waits, to learn of its deadline.
    cell: Option<AnyCell>,
    state: PollState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PollState {
    Waiting,
    /// If the permit is dropped at this state, the future has panicked.
    Polling,
    /// The future has given its output, or its time is up.
    Over,
    Released,
}

impl Permit {
    #[inline]
    pub(crate) fn new(
        engine: EngineRef,
        slot: Slot,
        has_deadline: bool,
        cell: Option<AnyCell>,
    ) -> Self {
        #[cfg(feature = "tracing")]
        super::monitor::note_activity((*engine).borrow());
        Self {
            engine: Some(engine),
            slot,
            has_deadline,
            cell,
            state: PollState::Waiting,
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
            self.state = PollState::Polling;
            let polled = local::while_polling(&mut self.engine, self.slot, || future.poll(cx));
            if let Poll::Ready(output) = polled {
                self.state = PollState::Over;
                return Poll::Ready(Some(output));
            }
            self.state = PollState::Waiting;
            let wakeup = || Wakeup::Future(cx.waker().clone());
            if !self.has_deadline || !self.cell().state.watch(wakeup()) {
                return Poll::Pending;
            }
        }
        self.state = PollState::Over;
        Poll::Ready(None)
    }

    fn cell(&mut self) -> &AnyCell {
        self.cell.get_or_insert_with(|| {
            lock(&engine(&self.engine).state)
                .running
                .get_mut(self.slot)
                .expect("it is running")
                .cell()
        })
    }

    /// Tells the task that its caller has left, unless it is over. That must come before the future is
    /// dropped, or its cancel hooks would be gone.
    #[inline]
    pub(crate) fn abandon_if_waiting(&mut self) {
        if self.state == PollState::Waiting {
            let cell = self.cell().clone();
            cancel::cancel(engine(&self.engine), &cell.state, CancelCause::Abandoned);
        }
    }

    /// Frees the slot, and says whether the task was in time.
    #[inline]
    pub(crate) fn release(&mut self) -> bool {
        let state = std::mem::replace(&mut self.state, PollState::Released);
        if let Some(cell) = &self.cell {
            cell.state.unwatch();
        }
        let engine = engine(&self.engine);
        let mut pool =
            guard::lock_without_inbox(engine, engine.settings.clock.now(), MayBlock::Yes);
        let task = pool.running.get_mut(self.slot).expect("it is running");
        task.is_abandoned = state == PollState::Waiting;
        let is_in_time = !task.has_timed_out();
        grants::release(&mut pool, self.slot, state == PollState::Polling);
        if !pool.queue.is_empty() || pool.watchers.awaits_idle() {
            // That has the guard settle the pool, which grants the slot to the next in line.
            pool.hold_inbox();
        }
        is_in_time
    }
}

#[inline]
fn engine(reference: &Option<EngineRef>) -> &Engine {
    reference.as_deref().expect("no poll is under way").borrow()
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if self.state != PollState::Released {
            self.release();
        }
    }
}
