//! Waiting for a place, for a caller who then submits its task itself: by blocking, or asynchronously.

use super::guard::{self, Guard, MayBlock};
use super::local;
use super::locked::{Locked, admit, threads, waiting};
use super::parts::waiters::{Holds, WaiterId};
use super::state::Engine;
use super::submission::Submission;
use crate::admission::gate::{Reserved, Verdict};
use crate::error::Reason;
use crate::sync::Countdown;
use crate::sync::parker::{Parker, Wakeup};
use crate::time::{self, NEVER, Nanos};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

/// Waking a blocked submitter for every free place would cost more than a short task does. So while
/// the workers have half a queue of short tasks before them, they let it sleep for up to this long.
const OVERSLEEP: Duration = Duration::from_millis(1);
/// In a shorter queue, that would save little, and the queue might run dry.
const LONG_QUEUE: usize = 16;

/// A reserved place. Dropping it frees the place.
pub(crate) struct Place {
    /// `None` once a task has taken the place.
    engine: Option<Arc<Engine>>,
    reserved: Reserved,
}

impl Place {
    fn new(engine: &Engine, reserved: Reserved) -> Self {
        let engine = Some(engine.arc());
        Self { engine, reserved }
    }

    /// Gives the place up to a task that is queued under the same lock.
    pub(super) fn redeem(mut self, pool: &mut Locked<'_>) {
        pool.gate.release(self.reserved);
        self.engine = None;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(engine) = &self.engine {
            guard::lock(engine, MayBlock::Yes)
                .gate
                .release(self.reserved);
        }
    }
}

/// Blocks until there is room, or `until`. After `Ok`, the task must be queued under the returned lock.
pub(super) fn block_until_room<'a>(
    mut pool: Guard<'a>,
    task: &Submission,
    until: Nanos,
) -> (Guard<'a>, Result<(), Reason>) {
    let engine = pool.engine;
    let parker = Parker::new();
    let limit = Countdown::new(time::between(pool.now, until));
    let holds = Holds::Wakeup(Wakeup::Thread(Arc::clone(&parker)));
    // It keeps its own time, and so needs no timer.
    let id = waiting::join_line(&mut pool, task, holds, NEVER);
    let mut may_oversleep = pool.gate.queued() >= LONG_QUEUE;
    while pool.waiters.get_mut(id).is_some()
        && let Some(mut left) = limit.left()
    {
        if may_oversleep {
            left = left.min(OVERSLEEP);
            may_oversleep = false;
        } else {
            pool.waiters.make_urgent();
        }
        drop(pool);
        parker.spin_then_park(left);
        pool = guard::lock(engine, MayBlock::Yes);
    }
    waiting::serve(&mut pool);
    waiting::leave_line(&mut pool, id);
    let waited = waiting::collect_place(&mut pool, id).map(|place| pool.gate.release(place));
    (pool, waited)
}

/// Reserves a place for `task`, waiting for one until the moment `until`.
pub(crate) fn place_for(
    engine: &Arc<Engine>,
    task: &mut Submission,
    until: Nanos,
) -> impl Future<Output = Result<Place, Reason>> + Send + Unpin + use<> {
    let mut waiter = AsyncWaiter {
        engine: Arc::clone(engine),
        wait: reserve_or_join_line(engine, task, until),
    };
    poll_fn(move |cx| waiter.poll(cx.waker()))
}

fn reserve_or_join_line(engine: &Engine, task: &mut Submission, until: Nanos) -> Wait {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    admit::find_flow(&mut pool, task);
    let Verdict::Refuse(reason) = admit::decide(&mut pool, task) else {
        let reserved = pool.gate.reserve(task.facts.class);
        return Wait::Over(Some(Ok(Place::new(engine, reserved))));
    };
    // One of the pool's own threads must not wait for it (P10).
    if !reason.is_load() || local::role_in(engine).is_some() {
        return Wait::Over(Some(Err(reason)));
    }
    if until != NEVER && threads::start_timer(&mut pool).is_err() {
        return Wait::Over(Some(Err(Reason::NoThread)));
    }
    pool.waiters.make_urgent();
    // The first poll puts the real waker in its place.
    let nobody = Holds::Wakeup(Wakeup::Future(Waker::noop().clone()));
    Wait::InLine(waiting::join_line(&mut pool, task, nobody, until))
}

/// Dropping it passes its turn on.
struct AsyncWaiter {
    engine: Arc<Engine>,
    wait: Wait,
}

enum Wait {
    InLine(WaiterId),
    /// With its result, until that is taken.
    Over(Option<Result<Place, Reason>>),
}

impl AsyncWaiter {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Place, Reason>> {
        let id = match &mut self.wait {
            Wait::InLine(id) => *id,
            Wait::Over(result) => return Poll::Ready(result.take().expect("it ends once")),
        };
        // Declared first, so that a waker is dropped after the lock is released.
        let mut wakeup = Holds::Wakeup(Wakeup::Future(waker.clone()));
        let mut pool = guard::lock(&self.engine, MayBlock::Yes);
        if let Some(waiter) = pool.waiters.get_mut(id) {
            std::mem::swap(&mut waiter.holds, &mut wakeup);
            return Poll::Pending;
        }
        self.wait = Wait::Over(None);
        let reserved = waiting::collect_place(&mut pool, id);
        Poll::Ready(reserved.map(|it| Place::new(&self.engine, it)))
    }
}

impl Drop for AsyncWaiter {
    fn drop(&mut self) {
        if let Wait::InLine(id) = self.wait {
            let mut pool = guard::lock(&self.engine, MayBlock::Yes);
            let waiter = waiting::leave_line(&mut pool, id);
            if let Ok(place) = waiting::collect_place(&mut pool, id) {
                pool.gate.release(place);
            }
            // The waiter holds a waker, whose destructor is user code.
            drop(pool);
            drop(waiter);
        }
    }
}
