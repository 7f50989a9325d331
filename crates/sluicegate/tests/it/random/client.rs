//! One thread of the stress test: it submits in every way, and cancels, joins or walks away.

use super::ledger::{Ledger, Trace, WATCHED};
use super::turns::{SHARED_KEYS, Turn};
use super::{outcome_of, pick};
use crate::support::*;
use fastrand::Rng;
use sluicegate::{Cancel, Error, Handle, Outcome, Priority, Reason, Request};
use sluicegate::{Task, TaskBuilder, WhenFull, current};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// The most handles that a client holds.
const WINDOW: usize = 6;

struct Client<'a> {
    pool: &'a Handle,
    ledger: &'a Arc<Ledger>,
    rng: Rng,
    /// Its own key, in a round that has keys and priorities.
    key: Option<u64>,
    submitted: u64,
    handles: Vec<(Task<()>, Arc<Trace>)>,
}

/// Uses the pool until it closes.
pub(super) fn use_pool(pool: &Handle, ledger: &Arc<Ledger>, key: Option<u64>, rng: Rng) {
    let mut client = Client {
        pool,
        ledger,
        rng,
        key,
        submitted: 0,
        handles: Vec::new(),
    };
    while !pool.is_closed() {
        for _ in 0..WINDOW {
            match client.rng.u8(..8) {
                0 => client.make_request(),
                _ => client.submit(),
            }
            while client.handles.len() > client.rng.usize(..=WINDOW) {
                client.collect();
            }
        }
    }
    while !client.handles.is_empty() {
        client.collect();
    }
}

impl<'a> Client<'a> {
    fn submit(&mut self) {
        let turn = self.turn();
        let options = self.options(turn);
        let (task, trace) = self.task(turn);
        let refused = || self.ledger.refused.add();
        match self.rng.u8(..10) {
            0 | 1 => drop(options.execute(task)),
            2 => drop(options.spawn(task).map(Task::cancel_on_drop)),
            3 => drop(self.poll_once(options.run(task))),
            4 => _ = self.run_to_the_end(options, task, &trace),
            5 => match block_on(options.label(WATCHED).reserve()) {
                Ok(place) if self.rng.bool() => self.handles.push((place.spawn(task), trace)),
                Ok(_unused) => {}
                Err(_) => refused(),
            },
            _ => match options.label(WATCHED).spawn(task) {
                Ok(handle) => self.handles.push((handle, trace)),
                Err(_) => refused(),
            },
        }
    }

    /// Several steps, which take their key and priority from their request.
    fn make_request(&mut self) {
        // A step that waits for room can be overtaken, so it has no key whose order is checked.
        let turn = self.turn().filter(|turn| turn.key < SHARED_KEYS);
        let mut request = Request::new();
        if let Some(turn) = turn {
            let priority = pick(&mut self.rng, &Priority::ALL);
            request = request.key(turn.key).priority(priority);
        }
        let mut has_begun = false;
        let mut neglected = Vec::new();
        for _ in 0..self.rng.u8(2..=5) {
            let options = self.pool.task();
            let (task, trace) = self.task(turn);
            request.enter(|| match self.rng.u8(..8) {
                0 => drop(options.execute(task)),
                1 => drop(self.poll_once(options.run(task))),
                2 | 3 => neglected.push(self.poll_once(options.run(task))),
                _ => {
                    let refusal = self.run_to_the_end(options, task, &trace);
                    if has_begun {
                        assert!(
                            matches!(refusal, None | Some(Reason::Closed)),
                            "{refusal:?}"
                        );
                    }
                }
            });
            has_begun |= trace.started.load(SeqCst);
            assert!(request.started() || !has_begun);
        }
    }

    /// Polls a `run`, whose result is never asked for again.
    fn poll_once<F: Future<Output = Result<(), Error>>>(&self, run: F) -> Polled<F> {
        let mut run = Polled::new(run);
        if let std::task::Poll::Ready(Err(Error::Task(error))) = run.poll()
            && outcome_of::<()>(&Err(error)) == Outcome::Panicked
        {
            self.ledger.panics_heard.add();
        }
        run
    }

    /// Records how a `run` ended, and returns the reason if it was refused.
    fn run_to_the_end(
        &self,
        options: TaskBuilder<'_>,
        task: impl FnOnce() + Send + 'static,
        trace: &Trace,
    ) -> Option<Reason> {
        match block_on(options.label(WATCHED).run(task)) {
            Ok(()) => self.ledger.record(Outcome::Completed, trace),
            Err(Error::Task(error)) => self.ledger.record(outcome_of::<()>(&Err(error)), trace),
            Err(Error::Refused(refusal)) => {
                self.ledger.refused.add();
                return Some(refusal.reason());
            }
            Err(other) => panic!("unexpected: {other}"),
        }
        None
    }

    fn collect(&mut self) {
        let (handle, trace) = self
            .handles
            .swap_remove(self.rng.usize(..self.handles.len()));
        let cancel = (self.rng.u8(..3) == 0).then(|| handle.cancel());
        let end = outcome_of(&outcome(handle));
        assert_eq!(cancel == Some(Cancel::Removed), end == Outcome::Cancelled);
        if trace.committed.load(SeqCst) {
            assert_eq!(end, Outcome::Completed);
            assert_ne!(cancel, Some(Cancel::Signalled));
        }
        self.ledger.record(end, &trace);
    }

    /// The key of its next task, if that is to have one.
    fn turn(&mut self) -> Option<Turn> {
        let own = self.key?;
        let shared = self.rng.u64(..SHARED_KEYS);
        let key = pick(&mut self.rng, &[None, Some(own), Some(own), Some(shared)])?;
        self.submitted += 1;
        Some(Turn {
            key,
            number: self.submitted,
        })
    }

    fn options(&mut self, turn: Option<Turn>) -> TaskBuilder<'a> {
        let brief = Duration::from_micros(self.rng.u64(..500));
        let policies = [
            WhenFull::Refuse,
            WhenFull::Wait(brief),
            WhenFull::Wait(Duration::MAX),
            WhenFull::CallerRuns,
            WhenFull::Discard,
            WhenFull::EvictOldest,
        ];
        let timeout = pick(
            &mut self.rng,
            &[brief, PATIENCE, Duration::MAX, Duration::MAX],
        );
        let policy = pick(&mut self.rng, &policies);
        let options = task_for(self.pool, turn).when_full(policy).timeout(timeout);
        match self.key {
            Some(_) => options.priority(pick(&mut self.rng, &Priority::ALL)),
            None => options,
        }
    }

    fn task(&mut self, turn: Option<Turn>) -> (impl FnOnce() + Send + use<>, Arc<Trace>) {
        let token = self.ledger.token(turn);
        let pool = self.pool.clone();
        let trace = Arc::clone(&token.trace);
        let kind = self.rng.u8(..16);
        let nap = Duration::from_micros(self.rng.u64(..200));
        let child_turn = self.turn().filter(|turn| turn.key < SHARED_KEYS);
        let task = move || {
            token.start();
            match kind {
                0 => token.panic(),
                1 => _ = current().sleep(nap),
                2 => {
                    let hook = token.ledger.token(None);
                    let _guard = current().on_cancel(move || drop(hook));
                    _ = current().sleep(nap);
                }
                3 => {
                    token
                        .trace
                        .committed
                        .store(current().commit().is_ok(), SeqCst);
                    _ = current().sleep(nap);
                }
                4 => {
                    let child = token.ledger.token(child_turn);
                    _ = task_for(&pool, child_turn)
                        .spawn(move || child.start())
                        .map(Task::join);
                }
                5 => {
                    token.trace.failed.store(true, SeqCst);
                    current().fail();
                }
                _ => {}
            }
        };
        (task, trace)
    }
}

fn task_for(pool: &Handle, turn: Option<Turn>) -> TaskBuilder<'_> {
    match turn {
        Some(turn) => pool.task().key(turn.key),
        None => pool.task(),
    }
}
