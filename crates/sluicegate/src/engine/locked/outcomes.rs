//! Making an outcome known: to the stats, the handle and the hooks or, failing those, the log (P9).

use super::{Locked, threads};
use crate::engine::parts::lost::WhenToLog;
use crate::engine::parts::timer::Due;
use crate::stats::Outcome;
use crate::stats::labels::LabelId;
use crate::task::cell::AnyCell;
use crate::task::{Extras, TaskEnd};
use crate::time::Nanos;
use std::time::Duration;

/// A task that is leaving the pool.
pub(super) struct Departure {
    pub(super) outcome: Outcome,
    pub(super) label: LabelId,
    pub(super) wait: Nanos,
    /// `None` if it never started.
    pub(super) run: Option<Nanos>,
    /// Whether a handle is there to learn of it.
    pub(super) is_awaited: bool,
    pub(super) extras: Option<Box<Extras>>,
}

/// Counts the task, and gives its handle `answer`.
#[inline(always)]
pub(super) fn record(
    pool: &mut Locked<'_>,
    cell: Option<&AnyCell>,
    answer: Outcome,
    task: Departure,
) {
    let times = task.run.map(|run| (task.wait, run));
    pool.counts.ended(task.label, task.outcome, times);
    if let Some(cell) = cell {
        pool.after.wake(cell.state.resolve(answer));
    }
    let has_listener = task.extras.is_some() || !pool.engine.hooks.outcome.is_empty();
    if has_listener || task.outcome != Outcome::Completed {
        tell_listeners(pool, task);
    }
}

fn tell_listeners(pool: &mut Locked<'_>, mut task: Departure) {
    use Outcome::{Discarded, Evicted, Expired, TimedOut};
    let outcome = task.outcome;
    if let Some(on_end) = task.extras.as_mut().and_then(|it| it.on_end.take()) {
        task.is_awaited = true;
        pool.after.call(move || on_end(outcome));
    }
    if !pool.engine.hooks.outcome.is_empty() {
        let engine = pool.engine.arc();
        pool.after.call(move || {
            let end = TaskEnd {
                outcome,
                label: engine.label(task.label, task.extras.as_deref()),
                wait: Duration::from_nanos(task.wait),
                run: task.run.map(Duration::from_nanos),
            };
            engine
                .hooks
                .call_each(&engine.hooks.outcome, |hook| hook(&end));
        });
    } else if !task.is_awaited && matches!(outcome, Discarded | Evicted | Expired | TimedOut) {
        note_lost(pool, 1);
    }
}

/// So many accepted tasks were lost, and nobody is there to learn of it.
pub(in crate::engine) fn note_lost(pool: &mut Locked<'_>, count: u64) {
    let now = pool.now;
    match pool.lost.add(count, now) {
        WhenToLog::Now => log_lost(pool),
        WhenToLog::At(moment) => threads::remind(pool, moment, Due::LogLostTasks),
        WhenToLog::AsPlanned => {}
    }
}

/// Writes one line for all such tasks since the last, if there are any.
pub(in crate::engine) fn log_lost(pool: &mut Locked<'_>) {
    let now = pool.now;
    if let Some(count) = pool.lost.take(now) {
        let hooks = pool.engine.hooks.clone();
        pool.after.call(move || {
            hooks.log_error(format_args!(
                "tasks that nobody joins expired, timed out, were timers that never ran, or were discarded \
                 or evicted: {count} since the last such line. `on_outcome` would hear of each but a timer"
            ));
        });
    }
}
