//! Waiting for room, by blocking or asynchronously, first come first served (P7).
//!
//! Whoever frees a place reserves it for the first waiter and wakes that one, who then submits.

use super::submit::{self, Submission};
use super::{Engine, Locked, local, timer};
use crate::admission::gate::{Gate, Phase, Reserved, Verdict};
use crate::error::Reason;
use crate::key::{Key, Priority};
use crate::queue::timers::TimerKey;
use crate::sync::Countdown;
use crate::sync::parker::{Parker, Wakeup};
use crate::task::Class;
use crate::time::{self, NEVER, Nanos};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

/// Waking a blocked submitter for every free place would cost more than a short task does. So while
/// the workers have half a queue of short tasks before them, they let it sleep for up to this long.
const OVERSLEEP: Duration = Duration::from_millis(1);
/// In a shorter queue, that would save little, and the queue might run dry.
const LONG_QUEUE: usize = 16;

pub(super) type WaiterId = u64;

/// Waiters with one key and priority. They are served in order, and never hold up any others.
type Line = (Option<Key>, Priority);

#[derive(Default)]
pub(super) struct Waiters {
    all: BTreeMap<WaiterId, Waiter>,
    lines: HashMap<Line, BTreeSet<WaiterId>>,
    /// For each priority, the first of each line.
    heads: [BTreeSet<WaiterId>; Priority::ALL.len()],
    /// Those for whom a place is reserved, and who have not yet come for it.
    granted: BTreeMap<WaiterId, Reserved>,
    /// A blocked waiter among those. The next is served only after it, to keep their tasks in order.
    waking: Option<WaiterId>,
    /// Whether somebody must hear of each free place.
    is_urgent: bool,
    last_id: WaiterId,
}

struct Waiter {
    line: Line,
    class: Class,
    deadline: Nanos,
    wakeup: Wakeup,
    expiry: Option<TimerKey>,
}

impl Waiters {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(super) fn ahead_of(&self, task: &Submission) -> usize {
        let line = || self.lines.get(&(task.key.clone(), task.priority));
        (!self.all.is_empty())
            .then(line)
            .flatten()
            .map_or(0, BTreeSet::len)
    }

    /// Whether a worker that has freed a place must see to the waiters.
    #[inline]
    pub(super) fn are_due(&self, gate: &Gate) -> bool {
        !self.all.is_empty() && (self.is_urgent || gate.queued() <= gate.limits().capacity / 2)
    }

    fn insert(&mut self, id: WaiterId, waiter: Waiter) {
        let line = self.lines.entry(waiter.line.clone()).or_default();
        line.insert(id);
        self.heads[waiter.line.1 as usize].extend(line.first());
        self.all.insert(id, waiter);
    }

    fn remove(&mut self, id: WaiterId) -> Option<Waiter> {
        let waiter = self.all.remove(&id)?;
        let line = self.lines.get_mut(&waiter.line).expect("it is in line");
        line.remove(&id);
        let heads = &mut self.heads[waiter.line.1 as usize];
        heads.remove(&id);
        heads.extend(line.first());
        if line.is_empty() {
            self.lines.remove(&waiter.line);
        }
        self.is_urgent &= !self.all.is_empty();
        Some(waiter)
    }
}

/// Gives free places to those who have waited longest, or turns all away if the pool has closed.
#[inline]
pub(super) fn serve(pool: &mut Locked<'_>) {
    if !pool.waiters.all.is_empty() {
        Priority::ALL
            .into_iter()
            .for_each(|priority| serve_at(pool, priority));
    }
}

fn serve_at(pool: &mut Locked<'_>, priority: Priority) {
    let mut last = 0;
    while pool.waiters.waking.is_none()
        && let Some(&id) = pool.waiters.heads[priority as usize]
            .range(last + 1..)
            .next()
    {
        last = id;
        pool.drain_inbox();
        let waiter = &pool.waiters.all[&id];
        let (mut class, time_left) = (waiter.class, time::time_left(pool.now, waiter.deadline));
        let key = waiter.line.0.clone();
        class.flow = pool.flow(key.as_ref(), priority);
        match pool.gate.decide(class, time_left, 0) {
            // It may just have had its share. But if a key with no task gets no place, none does.
            Verdict::Refuse(Reason::Overloaded) if pool.gate.has_tasks(class.flow) => {}
            Verdict::Refuse(Reason::Overloaded | Reason::Full) => return,
            Verdict::Refuse(_) => dismiss(pool, id),
            Verdict::Accept | Verdict::Grow => {
                let (wakeup, place) = (leave_line(pool, id), pool.gate.reserve(class));
                pool.waiters.granted.insert(id, place);
                pool.waiters.waking = matches!(wakeup, Some(Wakeup::Thread(_))).then_some(id);
                pool.after.wake(wakeup);
            }
        }
    }
}

/// Ends a wait in vain.
pub(super) fn dismiss(pool: &mut Locked<'_>, id: WaiterId) {
    let wakeup = leave_line(pool, id);
    pool.after.wake(wakeup);
}

fn join_line(pool: &mut Locked<'_>, task: &Submission, wakeup: Wakeup, until: Nanos) -> WaiterId {
    pool.waiters.last_id += 1;
    let id = pool.waiters.last_id;
    let waiter = Waiter {
        line: (task.key.clone(), task.priority),
        class: task.class,
        deadline: task.now.saturating_add(task.time_left()),
        wakeup,
        expiry: (until != NEVER).then(|| timer::watch_waiter(pool, id, until)),
    };
    pool.waiters.insert(id, waiter);
    id
}

fn leave_line(pool: &mut Locked<'_>, id: WaiterId) -> Option<Wakeup> {
    let waiter = pool.waiters.remove(id)?;
    if let Some(expiry) = waiter.expiry {
        pool.timer.forget(expiry);
    }
    Some(waiter.wakeup)
}

/// How the wait of one who is no longer in line has ended.
fn collect(pool: &mut Locked<'_>, id: WaiterId) -> Result<Reserved, Reason> {
    pool.waiters.waking.take_if(|waking| *waking == id);
    match pool.waiters.granted.remove(&id) {
        Some(place) => Ok(place),
        None if pool.gate.phase == Phase::Open => Err(Reason::Full),
        None => Err(Reason::Closed),
    }
}

/// Blocks until there is room, or `until`. After `Ok`, the task must be queued under the returned lock.
pub(super) fn block<'a>(
    mut pool: Locked<'a>,
    task: &Submission,
    until: Nanos,
) -> (Locked<'a>, Result<(), Reason>) {
    let (engine, parker) = (pool.engine, Parker::new());
    let limit = Countdown::new(time::between(pool.now, until));
    let id = join_line(&mut pool, task, Wakeup::Thread(Arc::clone(&parker)), NEVER);
    let mut may_oversleep = pool.gate.queued() >= LONG_QUEUE;
    while let Some(left) = limit.left().filter(|_| pool.waiters.all.contains_key(&id)) {
        pool.waiters.is_urgent |= !may_oversleep;
        drop(pool);
        match std::mem::take(&mut may_oversleep) {
            true => parker.spin_then_park(left.min(OVERSLEEP)),
            false => parker.spin_then_park(left),
        };
        pool = engine.lock();
    }
    serve(&mut pool);
    leave_line(&mut pool, id);
    let waited = collect(&mut pool, id).map(|place| pool.gate.release(place));
    (pool, waited)
}

/// Reserves a place for `task`, waiting for one until `until`.
pub(crate) fn wait(
    engine: &Arc<Engine>,
    task: &mut Submission,
    until: Nanos,
) -> impl Future<Output = Result<Place, Reason>> + Send + Unpin + use<> {
    let mut waiting = Waiting {
        engine: Arc::clone(engine),
        progress: reserve_or_join(engine, task, until),
    };
    poll_fn(move |cx| waiting.poll(cx.waker()))
}

fn reserve_or_join(engine: &Engine, task: &mut Submission, until: Nanos) -> Progress {
    let mut pool = engine.lock();
    task.find_flow(&mut pool);
    match submit::decide(&mut pool, task) {
        Verdict::Accept | Verdict::Grow => {
            let place = Place(Some(engine.arc()), pool.gate.reserve(task.class));
            Progress::Over(Some(Ok(place)))
        }
        Verdict::Refuse(reason) if !reason.is_load() || local::role_in(engine).is_some() => {
            Progress::Over(Some(Err(reason)))
        }
        _ if until != NEVER && timer::start(&mut pool).is_err() => {
            Progress::Over(Some(Err(Reason::NoThread)))
        }
        _ => {
            pool.waiters.is_urgent = true;
            let nobody = Wakeup::Future(Waker::noop().clone());
            Progress::InLine(join_line(&mut pool, task, nobody, until))
        }
    }
}

/// An async waiter. Dropping it passes its turn on.
struct Waiting {
    engine: Arc<Engine>,
    progress: Progress,
}

enum Progress {
    InLine(WaiterId),
    Over(Option<Result<Place, Reason>>),
}

impl Waiting {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Place, Reason>> {
        match &mut self.progress {
            Progress::Over(result) => {
                Poll::Ready(result.take().expect("it is polled to its end once"))
            }
            &mut Progress::InLine(id) => {
                // Declared first, so that a waker is dropped after the lock is released.
                let mut wakeup = Wakeup::Future(waker.clone());
                let mut pool = self.engine.lock();
                if let Some(waiter) = pool.waiters.all.get_mut(&id) {
                    std::mem::swap(&mut waiter.wakeup, &mut wakeup);
                    return Poll::Pending;
                }
                self.progress = Progress::Over(None);
                Poll::Ready(collect(&mut pool, id).map(|it| Place(Some(self.engine.arc()), it)))
            }
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Progress::InLine(id) = self.progress {
            let mut pool = self.engine.lock();
            let waiter = pool.waiters.all.get(&id);
            if let Some((mut class, (key, priority))) = waiter.map(|it| (it.class, it.line.clone()))
                && class.may_be_abandoned
            {
                class.flow = pool.flow(key.as_ref(), priority);
                pool.counts.abandoned(class.label);
                pool.gate.abandoned(class);
            }
            let waker = leave_line(&mut pool, id);
            if let Ok(place) = collect(&mut pool, id) {
                pool.gate.release(place);
            }
            drop((pool, waker));
        }
    }
}

/// A reserved place. Dropping it frees the place.
pub(crate) struct Place(Option<Arc<Engine>>, Reserved);

impl Place {
    /// Gives the place up to a task that is queued under the same lock.
    pub(super) fn redeem(mut self, pool: &mut Locked<'_>) {
        pool.gate.release(self.1);
        self.0 = None;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(engine) = &self.0 {
            engine.lock().gate.release(self.1);
        }
    }
}
