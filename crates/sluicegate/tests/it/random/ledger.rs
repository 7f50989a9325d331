//! The stress test's own books, kept by the tasks and their submitters, to hold against the pool's.

use super::panic_quietly;
use super::turns::{Turn, Turns};
use crate::support::thread_name;
use sluicegate::{Outcome, Stats};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

/// The name of the pool under stress.
pub(super) const POOL: &str = "stressed";
/// The label of the tasks whose outcome or refusal a submitter records.
pub(super) const WATCHED: &str = "watched";

#[derive(Debug, Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    pub(super) fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub(super) fn get(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) made: Count,
    dropped: Count,
    ran_on_workers: Count,
    ran_on_callers: Count,
    panics: Count,
    /// By a handle or by the hook.
    pub(super) panics_heard: Count,
    /// Of the [`WATCHED`] tasks.
    outcomes: [Count; Outcome::ALL.len()],
    /// Of the [`WATCHED`] tasks.
    pub(super) refused: Count,
    pub(super) turns: Turns,
}

impl Ledger {
    pub(super) fn token(self: &Arc<Self>, turn: Option<Turn>) -> Token {
        self.made.add();
        Token {
            ledger: Arc::clone(self),
            trace: Arc::default(),
            turn,
        }
    }

    /// Records what the handle of a [`WATCHED`] task said.
    pub(super) fn record(&self, outcome: Outcome, trace: &Trace) {
        let started = trace.started.load(SeqCst);
        match outcome {
            Outcome::Completed | Outcome::Panicked => assert!(started),
            // It has its worker, but may not have reached its first line.
            Outcome::TimedOut => {}
            _ => assert!(!started, "{outcome:?}, but it started"),
        }
        if outcome == Outcome::Panicked {
            self.panics_heard.add();
        }
        // A task that marks itself as failed still returns its value.
        let has_failed = outcome == Outcome::Completed && trace.failed.load(SeqCst);
        let outcome = if has_failed { Outcome::Failed } else { outcome };
        if !trace.on_caller.load(SeqCst) {
            self.outcomes[outcome as usize].add();
        }
    }

    /// Compares the books with those of a pool that has terminated.
    pub(super) fn audit(&self, stats: &Stats) {
        self.turns.audit();
        let both = format!("{self:?}\n{stats:?}");
        assert_eq!(
            self.dropped.get(),
            self.made.get(),
            "closures leaked: {both}"
        );
        let ran = stats.completed + stats.failed + stats.panicked + stats.timed_out;
        assert_eq!(self.ran_on_workers.get(), ran + stats.stopped, "{both}");
        assert_eq!(self.ran_on_callers.get(), stats.caller_runs, "{both}");
        assert_eq!(self.panics_heard.get(), self.panics.get(), "{both}");

        let watched = stats.labels.iter().find(|entry| entry.label == WATCHED);
        let refused = watched.map_or(0, |watched| watched.refusals.total());
        assert_eq!(self.refused.get(), refused, "{both}");
        for &outcome in Outcome::ALL {
            let counted = watched.map_or(0, |watched| watched.count(outcome));
            assert_eq!(
                self.outcomes[outcome as usize].get(),
                counted,
                "{outcome:?}: {both}"
            );
        }
    }
}

/// What a task's submitter can learn of it, other than through the pool.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) started: AtomicBool,
    pub(super) committed: AtomicBool,
    pub(super) failed: AtomicBool,
    on_caller: AtomicBool,
}

/// Every task's closure owns one.
pub(super) struct Token {
    pub(super) ledger: Arc<Ledger>,
    pub(super) trace: Arc<Trace>,
    turn: Option<Turn>,
}

impl Token {
    pub(super) fn start(&self) {
        self.trace.started.store(true, SeqCst);
        if let Some(turn) = self.turn {
            self.ledger.turns.start(turn);
        }
        if thread_name().starts_with(POOL) {
            self.ledger.ran_on_workers.add();
        } else {
            self.trace.on_caller.store(true, SeqCst);
            self.ledger.ran_on_callers.add();
        }
    }

    pub(super) fn panic(&self) -> ! {
        self.ledger.panics.add();
        panic_quietly()
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        if let Some(turn) = self.turn.filter(|_| self.trace.started.load(SeqCst)) {
            self.ledger.turns.end(turn);
        }
        self.ledger.dropped.add();
    }
}
