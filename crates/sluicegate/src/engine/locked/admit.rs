//! Asking the gate about a task, and acting on its verdict.

use super::{Locked, threads};
use crate::admission::gate::Verdict;
use crate::engine::submission::Submission;
use crate::error::{Reason, Refusal};
use crate::task::{Class, Extras};
use crate::time::{NEVER, Nanos};

/// Must be called under each new hold of the lock, before the gate is asked about the task.
#[inline]
pub(in crate::engine) fn find_flow(pool: &mut Locked<'_>, task: &mut Submission) {
    task.facts.class.flow = pool.flow(task.key.as_ref(), task.priority);
}

/// The gate's verdict on a newcomer, who comes after all of its flow that wait for room (P7).
pub(in crate::engine) fn decide(pool: &mut Locked<'_>, task: &Submission) -> Verdict {
    let waiters = pool.waiters.in_line(task.key.as_ref(), task.priority);
    pool.gate
        .decide(task.facts.class, task.facts.time_given(), waiters)
}

/// Starts the threads that a verdict calls for: a worker and, for a `deadline`, the timer.
///
/// A task is accepted only after that. So a start that fails can be answered with a refusal, and never
/// strands a task (P9).
pub(in crate::engine) fn follow(
    pool: &mut Locked<'_>,
    verdict: Verdict,
    deadline: Nanos,
) -> Result<(), Reason> {
    if deadline != NEVER && verdict != Verdict::Refuse(Reason::Closed) {
        threads::start_timer(pool).map_err(|_| Reason::NoThread)?;
    }
    match verdict {
        Verdict::Refuse(reason) => Err(reason),
        Verdict::Grow if threads::start_worker(pool).is_err() && pool.gate.workers().live == 0 => {
            Err(Reason::NoThread)
        }
        Verdict::Grow | Verdict::Accept => Ok(()),
    }
}

/// Counts a refusal, and works out its time to retry.
pub(in crate::engine) fn count_refusal(
    pool: &mut Locked<'_>,
    class: Class,
    reason: Reason,
) -> Refusal {
    pool.counts.refused(class.label, reason);
    if reason.is_load() {
        pool.gate.refused(class);
    }
    let mut refusal = pool.gate.refusal(reason);
    refusal.is_over_share = reason.is_load() && pool.gate.is_over_share(class.flow);
    refusal
}

/// Tells the hooks once the lock is free, on another thread if this one must not be held up.
pub(in crate::engine) fn report_refusal_later(
    pool: &mut Locked<'_>,
    refusal: Refusal,
    class: Class,
    extras: Option<&Extras>,
) {
    let engine = pool.engine.arc();
    let label = engine.label(class.label, extras).map(str::to_owned);
    let report = engine.callbacks.report_refusal;
    pool.after
        .call(move || report(&engine, refusal, label.as_deref()));
}
