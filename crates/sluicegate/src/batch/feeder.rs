//! Turning items into tasks, no faster than the pool and the caller take them.
//!
//! Up to one task for each thread, a batch waits in line like any submitter. Further tasks only keep
//! the workers supplied, so it adds them only while the queue is less than half full.

use super::in_flight::InFlight;
use super::source::Source;
use crate::api::draft::{Draft, Via};
use crate::api::options::Options;
use crate::engine::reserve::{self, Place};
use crate::engine::submission::{Rejected, Submitter};
use crate::engine::{Engine, local, snapshot};
use crate::task::job::Work;
use crate::time::{self, MILLISECOND, Nanos};
use crate::{Reason, Refusal, Task, TaskError, WhenFull};
use std::any::TypeId;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Waker, ready};

/// The default window holds this much work for each thread, so that the workers seldom run dry...
const SUPPLY: Nanos = MILLISECOND;
/// ...within these numbers of tasks. In order, with fewer, one slow task would idle the others.
const PER_THREAD: (usize, usize) = (4, 256);

/// Submits the task for an item, or hands the item back.
type Spawn<Item, T> =
    Box<dyn Fn(&mut Draft, &Arc<Engine>, Item) -> Result<Task<T>, (Rejected, Item)> + Send>;

type WaitForRoom = Pin<Box<dyn Future<Output = Result<Place, Reason>> + Send>>;

pub(super) struct Feeder<I: Iterator, T> {
    pub(super) engine: Arc<Engine>,
    pub(super) source: Source<I>,
    options: Options,
    window: Option<usize>,
    state: Option<TypeId>,
    spawn: Spawn<I::Item, T>,
    phase: Supply,
    /// The end of the batch's own time limit, once the clock has started.
    deadline: Option<Nanos>,
    renewal: Option<Renewal>,
    wait: Option<WaitForRoom>,
    /// With fewer tasks in flight than this, it is worth looking at the pool again.
    refill_below: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    Flowing,
    OutOfTime,
    Refused(Refusal),
    /// No item is left to answer for.
    Done,
}

/// The pool's time-out, as it applies to a batch's items. The time that an item spends behind the
/// batch's other items is the batch's own doing, so its time-out starts again whenever one ends.
#[derive(Clone)]
struct Renewal {
    deadline: Arc<AtomicU64>,
    timeout: Nanos,
    clock: time::Clock,
}

/// An item's closure, and what it must do for its batch at its end.
struct Item<W>(W, Option<Renewal>);

impl<W: Work> Work for Item<W> {
    type Output = W::Output;
    type Closure = W;

    fn state_type() -> Option<TypeId> {
        W::state_type()
    }

    fn call(self, state: crate::task::job::WorkerState<'_>) -> W::Output {
        struct RenewOnDrop(Renewal);
        impl Drop for RenewOnDrop {
            fn drop(&mut self) {
                let Renewal {
                    deadline,
                    timeout,
                    clock,
                } = &self.0;
                deadline.fetch_max(clock.now().saturating_add(*timeout), Ordering::Relaxed);
            }
        }
        let _renew = self.1.map(RenewOnDrop);
        self.0.call(state)
    }

    fn into_closure(self) -> W {
        self.0
    }
}

impl<I: Iterator, T> Feeder<I, T> {
    pub(super) fn new<W: Work<Output = T>>(
        engine: Arc<Engine>,
        options: Options,
        window: Option<usize>,
        items: I,
        work_for: impl Fn(I::Item) -> W + Send + 'static,
    ) -> Self {
        let each = engine
            .settings
            .timeout
            .filter(|_| options.timeout.is_none());
        let renewal = each.map(|timeout| Renewal {
            deadline: Arc::default(),
            timeout: time::nanos(timeout),
            clock: engine.settings.clock.clone(),
        });
        let for_items = renewal.clone();
        Self {
            engine,
            source: Source::new(items),
            options,
            window,
            state: W::state_type(),
            spawn: Box::new(move |draft, engine, item| {
                draft.spawn_from(engine, item, |item| Item(work_for(item), for_items.clone()))
            }),
            phase: Supply::Flowing,
            deadline: None,
            renewal,
            wait: None,
            refill_below: 1,
        }
    }

    pub(super) fn is_low(&self, tasks: &InFlight<T>) -> bool {
        tasks.len() < self.refill_below || self.wait.is_some()
    }

    /// Adds what tasks it may. If it is waiting for room or for an item, `waker` hears of that.
    pub(super) fn feed(&mut self, tasks: &mut InFlight<T>, waker: &Waker) {
        if self.phase != Supply::Flowing {
            return;
        }
        let (needed, wanted) = self.plan(tasks.len());
        if tasks.len() >= needed {
            self.wait = None;
        }
        // An outcome that is there must not wait for a slow item.
        while tasks.len() < wanted && !(self.source.is_slow() && tasks.has_outcome()) {
            let item = match self.source.poll(waker) {
                Poll::Pending => return,
                Poll::Ready(None) => return self.phase = Supply::Done,
                Poll::Ready(Some(item)) => item,
            };
            match self.submit(item, tasks.len() < needed, waker) {
                Ok(task) => tasks.push(task),
                Err(item) => return self.source.put_back(item),
            }
        }
    }

    /// Whether the caller is one of the pool's own threads, which never wait for its room (P10).
    fn is_inside_the_pool(&self) -> bool {
        local::role_in(&self.engine).is_some()
    }

    /// How many tasks to wait in line for, and how many to have in flight if there is room.
    fn plan(&mut self, in_flight: usize) -> (usize, usize) {
        let room = snapshot::headroom(&self.engine);
        let share = room.threads.saturating_add(room.queue_limit / 2);
        let per_thread = room
            .typical_run_time
            .map_or(0, |run| (SUPPLY / run) as usize);
        let per_thread = per_thread.clamp(PER_THREAD.0, PER_THREAD.1);
        let window = self
            .window
            .unwrap_or(share.min(room.threads.saturating_mul(per_thread)));
        // Inside the pool, a task that finds no room runs on the caller, who then hands out nothing.
        let needed = if self.is_inside_the_pool() {
            1
        } else {
            window.min(room.threads)
        };
        self.refill_below = needed.midpoint(window);
        let spare = share.saturating_sub(room.taken);
        (
            needed,
            in_flight.saturating_add(spare).clamp(needed, window),
        )
    }

    /// Submits `item`, or hands it back.
    fn submit(
        &mut self,
        mut item: I::Item,
        may_wait: bool,
        waker: &Waker,
    ) -> Result<Task<T>, I::Item> {
        loop {
            let place = match &mut self.wait {
                None => None,
                Some(wait) => match wait.as_mut().poll(&mut Context::from_waker(waker)) {
                    Poll::Pending => return Err(item),
                    // Whatever ended a wait in vain, the next attempt meets it.
                    Poll::Ready(place) => place.ok(),
                },
            };
            self.wait = None;
            let mut draft = self.draft();
            if self
                .deadline
                .is_some_and(|end| end <= draft.submission.facts.accepted_at)
            {
                self.phase = Supply::OutOfTime;
                return Err(item);
            }
            draft.place = place;
            match (self.spawn)(&mut draft, &self.engine, item) {
                Ok(task) => return Ok(task),
                Err((Rejected::MustWait(until), back)) if may_wait => {
                    self.wait = Some(Box::pin(reserve::place_for(
                        &self.engine,
                        &mut draft.submission,
                        until,
                    )));
                    item = back;
                }
                Err((Rejected::MustWait(_), item)) => return Err(item),
                Err((Rejected::Refused(refusal), item)) => {
                    self.phase = Supply::Refused(refusal);
                    return Err(item);
                }
            }
        }
    }

    fn draft(&mut self) -> Draft {
        let (when_full, submitter) = if self.is_inside_the_pool() {
            (WhenFull::CallerRuns, Submitter::Blocking)
        } else {
            (WhenFull::Wait(std::time::Duration::MAX), Submitter::Batch)
        };
        let options = Options {
            when_full: Some(when_full),
            ..self.options.clone()
        };
        let mut draft = Draft::new(&self.engine, options, self.state, Via::Spawn);
        draft.capture_context(&self.engine);
        let task = &mut draft.submission;
        task.submitter = submitter;
        if let Some(renewal) = &self.renewal {
            // The deadline moves, so it tells admission nothing.
            task.facts.class.has_deadline = false;
            task.extras().extended_deadline = Some(Arc::clone(&renewal.deadline));
        } else if self.options.timeout.is_some() {
            task.facts.deadline = *self.deadline.get_or_insert(task.facts.deadline);
        }
        draft
    }

    /// The outcome of the next item that will never be submitted.
    pub(super) fn leftover(&mut self, waker: &Waker) -> Poll<Option<TaskError>> {
        let error = match self.phase {
            Supply::Flowing => return Poll::Pending,
            Supply::Done => return Poll::Ready(None),
            Supply::OutOfTime => TaskError::Expired,
            Supply::Refused(refusal) => TaskError::Refused(refusal),
        };
        let item = ready!(self.source.poll(waker));
        if self.source.size_hint().1.is_none() {
            self.phase = Supply::Done;
        }
        Poll::Ready(item.map(|_| error))
    }

    /// Whether the next outcome from here would be that of an item never submitted.
    pub(super) fn is_cut_short(&self) -> bool {
        matches!(self.phase, Supply::OutOfTime | Supply::Refused(_))
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        match self.phase {
            Supply::Done => (0, Some(0)),
            _ => self.source.size_hint(),
        }
    }
}
