//! Waiting for room, by blocking or asynchronously, first come first served (P7).
//!
//! An async caller leaves its task in line, and whoever frees a place queues that task. So no place is
//! kept for a future that nobody polls. Any other waiter has the place reserved, is woken, and submits.

use super::submit::{self, Submission};
use super::{Engine, Locked, helpers, local, outcomes, tasks, timer};
use crate::admission::ShutOut;
use crate::admission::gate::{Gate, Phase, Reserved, Verdict};
use crate::error::{Reason, TaskError};
use crate::key::{Key, Priority};
use crate::queue::timers::TimerKey;
use crate::stats::Outcome;
use crate::sync::Countdown;
use crate::sync::parker::{Parker, Wakeup};
use crate::task::cell::AnyCell;
use crate::task::job::Job;
use crate::task::{Class, QueuedTask, TaskId};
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

/// While a task waits in line, its cell has its waiter's id with this bit, which no task's id has.
const IN_LINE: TaskId = 1 << 63;

/// Waiters with one key and priority. They are served in order, and never hold up any others.
type Line = (Option<Key>, Priority);

#[derive(Default)]
pub(super) struct Waiters {
    all: BTreeMap<WaiterId, Waiter>,
    lines: HashMap<Line, BTreeSet<WaiterId>>,
    /// For each priority, the first of each line.
    heads: [Heads; Priority::ALL.len()],
    /// Those for whom a place is reserved, and who have not yet come for it.
    granted: BTreeMap<WaiterId, Reserved>,
    /// A blocked waiter among those. The next is served only after it, to keep their tasks in order.
    waking: Option<WaiterId>,
    /// Whether somebody must hear of each free place.
    is_urgent: bool,
    last_id: WaiterId,
}

#[derive(Default)]
struct Heads {
    /// Those that were refused for being of a heavy flow. While the first is, no other need ask.
    heavy: BTreeSet<WaiterId>,
    others: BTreeSet<WaiterId>,
}

impl Heads {
    fn next_after(&self, id: WaiterId, with_heavy: bool) -> Option<WaiterId> {
        let first = |heads: &BTreeSet<_>| heads.range(id + 1..).next().copied();
        let heavy = with_heavy.then(|| first(&self.heavy)).flatten();
        heavy.into_iter().chain(first(&self.others)).min()
    }

    fn mark_heavy(&mut self, id: WaiterId) {
        if self.others.remove(&id) {
            self.heavy.insert(id);
        }
    }
}

struct Waiter {
    line: Line,
    class: Class,
    deadline: Nanos,
    holds: Holds,
    expiry: Option<TimerKey>,
    _token: Option<Arc<()>>,
}

enum Holds {
    /// The way to wake a waiter who will submit its task itself.
    Wakeup(Wakeup),
    Task(QueuedTask),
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
        if line.is_empty() {
            self.heads[waiter.line.1 as usize].others.insert(id);
        }
        line.insert(id);
        self.all.insert(id, waiter);
    }

    fn remove(&mut self, id: WaiterId) -> Option<Waiter> {
        let waiter = self.all.remove(&id)?;
        let line = self.lines.get_mut(&waiter.line).expect("it is in line");
        line.remove(&id);
        let heads = &mut self.heads[waiter.line.1 as usize];
        if heads.others.remove(&id) || heads.heavy.remove(&id) {
            heads.others.extend(line.first());
        }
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
    let (mut last, mut with_heavy) = (0, true);
    while pool.waiters.waking.is_none()
        && let Some(id) = pool.waiters.heads[priority as usize].next_after(last, with_heavy)
    {
        last = id;
        pool.drain_inbox();
        let waiter = &pool.waiters.all[&id];
        let (mut class, time_left) = (waiter.class, time::time_left(pool.now, waiter.deadline));
        let key = waiter.line.0.clone();
        class.flow = pool.flow(key.as_ref(), priority);
        match pool.gate.decide(class, time_left, 0) {
            Verdict::Refuse(Reason::Overloaded) => match pool.gate.shut_out(class) {
                ShutOut::AllFlows => return,
                ShutOut::HeavyFlows => {
                    pool.waiters.heads[priority as usize].mark_heavy(id);
                    with_heavy = false;
                }
                ShutOut::OneFlow => {}
            },
            Verdict::Refuse(Reason::Full) => return,
            Verdict::Refuse(reason) => dismiss(pool, id, reason),
            verdict => give_place(pool, id, class, verdict),
        }
    }
}

fn give_place(pool: &mut Locked<'_>, id: WaiterId, class: Class, verdict: Verdict) {
    match leave_line(pool, id).expect("it is in line").holds {
        Holds::Wakeup(wakeup) => {
            let place = pool.gate.reserve(class);
            pool.waiters.granted.insert(id, place);
            pool.waiters.waking = matches!(wakeup, Wakeup::Thread(_)).then_some(id);
            pool.after.wake(Some(wakeup));
        }
        Holds::Task(mut task) => {
            task.class = class;
            task.accepted_at = pool.now;
            match submit::follow(pool, verdict, task.deadline) {
                Ok(()) => _ = tasks::enqueue(pool, task),
                Err(reason) => refuse(pool, task, reason),
            }
        }
    }
}

/// Ends a wait in vain, unless it is over.
pub(super) fn dismiss(pool: &mut Locked<'_>, id: WaiterId, reason: Reason) {
    match give_up(pool, id) {
        Some(Holds::Wakeup(wakeup)) => pool.after.wake(Some(wakeup)),
        Some(Holds::Task(task)) => refuse(pool, task, reason),
        None => {}
    }
}

/// Takes a waiter out of line without a place, and tells the gate if that loses a task.
fn give_up(pool: &mut Locked<'_>, id: WaiterId) -> Option<Holds> {
    let Waiter {
        line, mut holds, ..
    } = leave_line(pool, id)?;
    if let Holds::Task(task) = &mut holds {
        task.class.flow = pool.flow(line.0.as_ref(), line.1);
        let waited = pool.now.saturating_sub(task.accepted_at);
        pool.gate.left_line(task.class, waited);
    }
    Some(holds)
}

/// Answers the handle of a task that has waited in vain.
fn refuse(pool: &mut Locked<'_>, mut task: QueuedTask, reason: Reason) {
    let refusal = submit::count_refusal(pool, task.class, reason);
    submit::report_refusal_later(pool, refusal, task.class, task.extras.as_deref());
    // A timer that was due is accepted work, which a shutdown must account for.
    let is_timer = task.class.is_later_step && !task.class.may_be_abandoned;
    let error = if is_timer && reason == Reason::Closed {
        pool.shutdown.never_started += 1;
        TaskError::ShutDown
    } else {
        TaskError::Refused(refusal)
    };
    if task.job.store_error(error).is_some() {
        outcomes::note_unseen(pool, 1);
    }
    resolve_as_cancelled(pool, &task);
    helpers::drop_task(pool, task);
}

fn resolve_as_cancelled(pool: &mut Locked<'_>, task: &QueuedTask) {
    let cell = task.cell.as_ref().expect("a task in line has a handle");
    pool.after.wake(cell.state.resolve(Outcome::Cancelled));
}

/// Puts a task in line, where it stays until there is room for it, or `until`.
pub(super) fn leave_task(
    pool: &mut Locked<'_>,
    task: &mut Submission,
    job: (Job, Option<AnyCell>),
    until: Nanos,
) {
    let (cell, queued) = (job.1.clone(), task.queued(job));
    let id = join_line(pool, task, Holds::Task(queued), until);
    cell.inspect(|cell| cell.state.set_id(IN_LINE | id));
    pool.waiters.is_urgent = true;
}

/// Refuses the task with this `id`, if it is in line.
pub(super) fn dismiss_task(pool: &mut Locked<'_>, id: TaskId) {
    dismiss(pool, id ^ IN_LINE, Reason::Full);
}

/// Takes the task with this `id` out of line, if it is there. It must be dropped after unlocking.
#[must_use]
pub(super) fn cancel(pool: &mut Locked<'_>, id: TaskId) -> Option<QueuedTask> {
    let Holds::Task(task) = give_up(pool, id ^ IN_LINE)? else {
        unreachable!("only a task in line has such an id");
    };
    resolve_as_cancelled(pool, &task);
    Some(task)
}

fn join_line(pool: &mut Locked<'_>, task: &Submission, holds: Holds, until: Nanos) -> WaiterId {
    pool.gate.claims.waiting_steps += usize::from(task.class.is_later_step);
    pool.waiters.last_id += 1;
    let id = pool.waiters.last_id;
    let waiter = Waiter {
        line: (task.key.clone(), task.priority),
        class: task.class,
        deadline: task.now.saturating_add(task.time_left()),
        holds,
        expiry: (until != NEVER).then(|| timer::watch_waiter(pool, id, until)),
        _token: task.token.clone(),
    };
    pool.waiters.insert(id, waiter);
    id
}

fn leave_line(pool: &mut Locked<'_>, id: WaiterId) -> Option<Waiter> {
    let waiter = pool.waiters.remove(id)?;
    pool.gate.claims.waiting_steps -= usize::from(waiter.class.is_later_step);
    if let Some(expiry) = waiter.expiry {
        pool.timer.forget(expiry);
    }
    Some(waiter)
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
    let id = join_line(
        &mut pool,
        task,
        Holds::Wakeup(Wakeup::Thread(Arc::clone(&parker))),
        NEVER,
    );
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
            let nobody = Holds::Wakeup(Wakeup::Future(Waker::noop().clone()));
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
                let mut wakeup = Holds::Wakeup(Wakeup::Future(waker.clone()));
                let mut pool = self.engine.lock();
                if let Some(waiter) = pool.waiters.all.get_mut(&id) {
                    std::mem::swap(&mut waiter.holds, &mut wakeup);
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
