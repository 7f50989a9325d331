//! Waiting for a closed pool to end: in stages, in the background, or for as long as it takes.

use super::{ShutdownReport, Unstarted};
use crate::engine::shutdown::{self, await_termination};
use crate::engine::threads::helper;
use crate::engine::{Engine, snapshot};
use crate::task::runtime::Runtime;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

/// How long threads that have no task left get to exit, however short the grace.
const TIME_TO_EXIT: Duration = Duration::from_millis(250);
/// How long a dropped pool waits for its work in silence.
const SILENCE: Duration = Duration::from_secs(5);
/// How long it waits in all while no task ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// Takes a closed pool through the drain, the forced stop and the grace.
pub(super) fn in_stages(engine: &Arc<Engine>, drain: Duration, grace: Duration) -> ShutdownReport {
    let mut unstarted = Vec::new();
    let mut terminated = await_termination(engine, drain);
    if !terminated {
        unstarted = force_stop(engine);
        terminated = await_termination(engine, grace);
    }
    if !terminated && snapshot::running(engine).is_empty() {
        terminated = await_termination(engine, TIME_TO_EXIT.saturating_sub(grace));
    }
    let undone = shutdown::undone(engine);
    let report = ShutdownReport {
        terminated,
        never_started: undone.never_started,
        signalled: undone.signalled,
        unfinished_requests: undone.unfinished_requests,
        still_running: snapshot::running(engine),
        unstarted,
    };
    if !report.is_clean() {
        engine.hooks.log_error(format_args!("{report}"));
    }
    report
}

fn force_stop(engine: &Arc<Engine>) -> Vec<Unstarted> {
    let jobs = shutdown::force_stop(engine).into_iter();
    jobs.map(|job| Unstarted::new(job, Arc::clone(engine)))
        .collect()
}

/// Waits for a dropped pool to finish its work, for as long as it makes undone.
pub(super) fn await_all_work(engine: &Engine) {
    let log = |what: &str| {
        let running = snapshot::running(engine).into_iter();
        let running: Vec<_> = running.map(|task| task.to_string()).collect();
        engine.hooks.log_error(format_args!(
            "dropped, and {what} for its tasks ({} queued; running: {}); `shutdown` would set a limit",
            snapshot::stats(engine).queued,
            running.join(", ")
        ));
    };
    let ended = || {
        let stats = snapshot::stats(engine);
        stats.accepted - (stats.queued + stats.active) as u64
    };
    let mut ended_before = ended();
    if await_termination(engine, SILENCE) {
        return;
    }
    log("still waiting");
    // A task may be waiting for the very runtime that this thread keeps from running.
    let (patience, mut wait) = if Runtime::current().has_one_thread() {
        (SILENCE, Duration::ZERO)
    } else {
        (PATIENCE, PATIENCE - SILENCE)
    };
    while !await_termination(engine, std::mem::replace(&mut wait, patience)) {
        let ended_now = ended();
        if std::mem::replace(&mut ended_before, ended_now) == ended_now {
            return log("no longer waiting");
        }
        // Tasks that each submit another would never end.
        shutdown::refuse_follow_ups(engine);
    }
}

/// Runs [`in_stages`] on a thread of its own. Dropping the future forces the stop.
pub(super) fn in_background(
    engine: &Arc<Engine>,
    drain: Duration,
    grace: Duration,
) -> impl Future<Output = ShutdownReport> + Send + use<> {
    let shared = Arc::new(Background {
        engine: Arc::clone(engine),
        slot: Mutex::default(),
    });
    let builder = std::thread::Builder::new().name(format!("shutdown:{}", engine.hooks.name));
    let on_thread = Arc::clone(&shared);
    if builder.spawn(move || on_thread.run(drain, grace)).is_err() {
        // With no thread to wait on, the caller must not be made to.
        let problem =
            "the shutdown skips its drain and grace, as it could start no thread to wait on";
        engine.hooks.log_error(format_args!("{problem}"));
        shared.run(Duration::ZERO, Duration::ZERO);
    }
    let caller = Caller(shared);
    poll_fn(move |cx| caller.poll(cx.waker()))
}

struct Background {
    engine: Arc<Engine>,
    slot: Mutex<(Option<ShutdownReport>, Option<Waker>)>,
}

impl Background {
    fn slot(&self) -> MutexGuard<'_, (Option<ShutdownReport>, Option<Waker>)> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, drain: Duration, grace: Duration) {
        let report = in_stages(&self.engine, drain, grace);
        let (_, waker) = std::mem::replace(&mut *self.slot(), (Some(report), None));
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let unread = self.slot().0.take();
        discard(
            &self.engine,
            unread.map(|report| report.unstarted).unwrap_or_default(),
        );
    }
}

/// The async caller's side of a shutdown.
struct Caller(Arc<Background>);

impl Caller {
    fn poll(&self, waker: &Waker) -> Poll<ShutdownReport> {
        let (report, _) = std::mem::replace(&mut *self.0.slot(), (None, Some(waker.clone())));
        report.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        discard(&self.0.engine, force_stop(&self.0.engine));
    }
}

/// Drops jobs for which nobody is left to take a report, and says so. This may be an async thread.
fn discard(engine: &Engine, unstarted: Vec<Unstarted>) {
    if !unstarted.is_empty() {
        let count = unstarted.len();
        engine.hooks.log_error(format_args!(
            "the shutdown was abandoned, and {count} queued jobs never ran"
        ));
        let drop_later = |job| {
            let hooks = Arc::clone(&engine.hooks);
            Box::new(move || hooks.drop_safely(job)) as _
        };
        helper::call_each(engine, unstarted.into_iter().map(drop_later).collect());
    }
}
