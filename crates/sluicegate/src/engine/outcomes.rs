//! Making an outcome known: to the stats, the handle and the hooks or, failing those, the log (P9).

use super::Locked;
use super::timer::{self, Reminder};
use crate::stats::Outcome;
use crate::stats::labels::LabelId;
use crate::task::cell::AnyCell;
use crate::task::{Extras, Label, OnEnd, TaskEnd};
use crate::time::{Nanos, SECOND};
use std::time::Duration;

/// The least time between two lines about tasks that were lost unseen.
const LOG_INTERVAL: Nanos = 10 * SECOND;

/// A task that is leaving the pool.
pub(super) struct Ended {
    pub(super) outcome: Outcome,
    pub(super) label: LabelId,
    pub(super) wait: Nanos,
    pub(super) run: Option<Nanos>,
    /// Whether a handle is there to learn of it.
    pub(super) is_awaited: bool,
    pub(super) notice: Option<Box<Notice>>,
}

/// What a few tasks need at their end, when their closure and context may be gone.
#[derive(Default)]
pub(super) struct Notice {
    pub(super) unlisted_label: Option<Label>,
    on_end: Option<OnEnd>,
}

impl Notice {
    #[inline]
    pub(super) fn take(extras: Option<&mut Extras>) -> Option<Box<Self>> {
        let extras = extras.filter(|it| it.unlisted_label.is_some() || it.on_end.is_some())?;
        Some(Box::new(Self {
            unlisted_label: extras.unlisted_label.clone(),
            on_end: extras.on_end.take(),
        }))
    }
}

/// The tasks that were lost with no handle and no hook to tell.
#[derive(Default)]
pub(super) struct Unseen {
    not_yet_logged: u64,
    quiet_until: Nanos,
}

/// Counts the task, and gives its handle `answer`.
#[inline(always)]
pub(super) fn record(pool: &mut Locked<'_>, cell: Option<&AnyCell>, answer: Outcome, ended: Ended) {
    let times = ended.run.map(|run| (ended.wait, run));
    pool.counts.ended(ended.label, ended.outcome, times);
    if let Some(cell) = cell {
        pool.after.wake(cell.state.resolve(answer));
    }
    let has_listener = ended.notice.is_some() || !pool.engine.hooks.outcome.is_empty();
    if has_listener || ended.outcome != Outcome::Completed {
        tell_listeners(pool, ended);
    }
}

fn tell_listeners(pool: &mut Locked<'_>, mut ended: Ended) {
    use Outcome::{Discarded, Evicted, Expired, TimedOut};
    let (outcome, mut notice) = (ended.outcome, ended.notice.take().unwrap_or_default());
    if let Some(on_end) = notice.on_end.take() {
        ended.is_awaited = true;
        pool.after.call(move || on_end(outcome));
    }
    if !pool.engine.hooks.outcome.is_empty() {
        let engine = pool.engine.arc();
        pool.after.call(move || {
            let end = TaskEnd {
                outcome,
                label: (notice.unlisted_label.as_deref()).or(engine.labels.text(ended.label)),
                wait: Duration::from_nanos(ended.wait),
                run: ended.run.map(Duration::from_nanos),
            };
            (engine.hooks).call_each(&engine.hooks.outcome, |hook| hook(&end));
        });
    } else if !ended.is_awaited && matches!(outcome, Discarded | Evicted | Expired | TimedOut) {
        note_unseen(pool, 1);
    }
}

/// So many accepted tasks were lost, and nobody is there to learn of it.
pub(super) fn note_unseen(pool: &mut Locked<'_>, count: u64) {
    pool.unseen.not_yet_logged += count;
    if pool.now >= pool.unseen.quiet_until {
        log_unseen(pool);
    } else if pool.unseen.not_yet_logged == count {
        let moment = pool.unseen.quiet_until;
        timer::remind(pool, moment, Reminder::LogUnseen);
    }
}

/// Writes one line for all the tasks lost unseen since the last, if there are any.
pub(super) fn log_unseen(pool: &mut Locked<'_>) {
    let count = std::mem::take(&mut pool.unseen.not_yet_logged);
    if count > 0 {
        pool.unseen.quiet_until = pool.now.saturating_add(LOG_INTERVAL);
        let hooks = pool.engine.hooks.clone();
        pool.after.call(move || {
            hooks.log_error(format_args!(
                "tasks that nobody joins expired, timed out, were timers that never ran, or were discarded \
                 or evicted: {count} since the last such line. `on_outcome` would hear of each but a timer"
            ));
        });
    }
}
