//! Joining the line of those who wait for room, and leaving it with a place or without.

use super::{Locked, admit, outcomes, tasks, threads};
use crate::admission::ShutOut;
use crate::admission::gate::{Phase, Reserved, Verdict};
use crate::engine::parts::timer::Due;
use crate::engine::parts::waiters::{Holds, Waiter, WaiterId};
use crate::engine::submission::Submission;
use crate::error::{Reason, TaskError};
use crate::key::Priority;
use crate::stats::Outcome;
use crate::task::{Class, QueuedTask, TaskId};
use crate::time::{NEVER, Nanos};

/// While a task waits in line, its cell has its waiter's id with this bit, which no task's id has.
const IN_LINE: TaskId = 1 << 63;

/// Puts a waiter in line. The timer, which must be running, sends it away at the moment `until`.
pub(in crate::engine) fn join_line(
    pool: &mut Locked<'_>,
    task: &Submission,
    holds: Holds,
    until: Nanos,
) -> WaiterId {
    pool.gate.began_waiting(task.facts.class);
    let id = pool.waiters.new_id();
    if let Holds::Task(QueuedTask {
        cell: Some(cell), ..
    }) = &holds
    {
        cell.state.set_id(IN_LINE | id);
    }
    pool.wake_timer_by(until);
    let waiter = Waiter {
        key: task.key.clone(),
        priority: task.priority,
        facts: task.facts,
        holds,
        expiry: (until != NEVER).then(|| pool.timer.insert(until, Due::EndOfWait(id))),
        _token: task.token.clone(),
    };
    pool.waiters.insert(id, waiter);
    id
}

pub(in crate::engine) fn leave_line(pool: &mut Locked<'_>, id: WaiterId) -> Option<Waiter> {
    let waiter = pool.waiters.remove(id)?;
    pool.gate.ended_waiting(waiter.facts.class);
    if let Some(expiry) = waiter.expiry {
        pool.timer.remove(expiry);
    }
    Some(waiter)
}

/// How the wait of one who is no longer in line has ended.
pub(in crate::engine) fn collect_place(
    pool: &mut Locked<'_>,
    id: WaiterId,
) -> Result<Reserved, Reason> {
    match pool.waiters.take_place(id) {
        Some(place) => Ok(place),
        None if pool.gate.phase() == Phase::Open => Err(Reason::Full),
        None => Err(Reason::Closed),
    }
}

/// Gives free places to those who have waited longest, or turns all away if the pool has closed.
#[inline]
pub(in crate::engine) fn serve(pool: &mut Locked<'_>) {
    if !pool.waiters.is_empty() {
        for priority in Priority::ALL {
            serve_priority(pool, priority);
        }
    }
}

fn serve_priority(pool: &mut Locked<'_>, priority: Priority) {
    let mut last = 0;
    let mut with_heavy = true;
    while let Some((id, waiter)) = pool.waiters.next(priority, last, with_heavy) {
        last = id;
        let key = waiter.key.clone();
        let mut class = waiter.facts.class;
        let time_left = waiter.facts.time_left(pool.now);
        pool.hold_inbox();
        class.flow = pool.flow(key.as_ref(), priority);
        match pool.gate.decide(class, time_left, 0) {
            Verdict::Refuse(Reason::Overloaded) => match pool.gate.shut_out(class) {
                ShutOut::AllFlows => return,
                ShutOut::HeavyFlows => {
                    pool.waiters.mark_heavy(id, priority);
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
            pool.waiters.keep_place(id, place, &wakeup);
            pool.after.wake(Some(wakeup));
        }
        Holds::Task(mut task) => {
            task.facts.class = class;
            task.facts.accepted_at = pool.now;
            match admit::follow(pool, verdict, task.facts.deadline) {
                Ok(()) => _ = tasks::enqueue(pool, task),
                Err(reason) => refuse(pool, task, reason),
            }
        }
    }
}

/// Ends a wait in vain, unless it is over.
pub(in crate::engine) fn dismiss(pool: &mut Locked<'_>, id: WaiterId, reason: Reason) {
    match give_up(pool, id) {
        Some(Holds::Wakeup(wakeup)) => pool.after.wake(Some(wakeup)),
        Some(Holds::Task(task)) => refuse(pool, task, reason),
        None => {}
    }
}

/// Refuses the task with this `id`, if it is in line.
pub(in crate::engine) fn dismiss_task(pool: &mut Locked<'_>, id: TaskId) {
    dismiss(pool, id ^ IN_LINE, Reason::Full);
}

/// Takes the task with this `id` out of line, if it is there. It must be dropped after unlocking.
#[must_use]
pub(in crate::engine) fn cancel(pool: &mut Locked<'_>, id: TaskId) -> Option<QueuedTask> {
    let Holds::Task(task) = give_up(pool, id ^ IN_LINE)? else {
        unreachable!("only a task in line has such an id");
    };
    resolve_as_cancelled(pool, &task);
    Some(task)
}

/// Takes a waiter out of line without a place, and tells the gate if that loses a task.
fn give_up(pool: &mut Locked<'_>, id: WaiterId) -> Option<Holds> {
    let mut waiter = leave_line(pool, id)?;
    if let Holds::Task(QueuedTask { facts, .. }) = &mut waiter.holds {
        facts.class.flow = pool.flow(waiter.key.as_ref(), waiter.priority);
        let waited = pool.now.saturating_sub(facts.accepted_at);
        pool.gate.left_line(facts.class, waited);
    }
    Some(waiter.holds)
}

/// Answers the handle of a task that has waited in vain.
fn refuse(pool: &mut Locked<'_>, mut task: QueuedTask, reason: Reason) {
    let class = task.facts.class;
    let refusal = admit::count_refusal(pool, class, reason);
    admit::report_refusal_later(pool, refusal, class, task.extras.as_deref());
    // A timer that was due is accepted work, which a shutdown must account for.
    let is_timer = class.is_later_step && !class.may_be_abandoned;
    let error = if is_timer && reason == Reason::Closed {
        pool.shutdown.add_never_started(1);
        TaskError::ShutDown
    } else {
        TaskError::Refused(refusal)
    };
    if task.job.store_error(error).is_some() {
        outcomes::note_lost(pool, 1);
    }
    resolve_as_cancelled(pool, &task);
    threads::drop_on_helper(pool, task);
}

fn resolve_as_cancelled(pool: &mut Locked<'_>, task: &QueuedTask) {
    let cell = task.cell.as_ref().expect("a task in line has a handle");
    pool.after.wake(cell.state.resolve(Outcome::Cancelled));
}
