//! One thread of the stress test: it submits in every way, and cancels, joins or walks away.

use super::ledger::{Ledger, Trace, WATCHED};
use super::{outcome_of, pick};
use crate::support::*;
use fastrand::Rng;
use sluicegate::{Cancel, Error, Handle, Outcome, Task, TaskBuilder, WhenFull, current};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// The most handles that a client holds.
const WINDOW: usize = 6;

struct Client<'a> {
    pool: &'a Handle,
    ledger: &'a Arc<Ledger>,
    rng: Rng,
    handles: Vec<(Task<()>, Arc<Trace>)>,
}

/// Uses the pool until it closes.
pub(super) fn use_pool(pool: &Handle, ledger: &Arc<Ledger>, rng: Rng) {
    let mut client = Client {
        pool,
        ledger,
        rng,
        handles: Vec::new(),
    };
    while !pool.is_closed() {
        for _ in 0..WINDOW {
            client.submit();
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
        let (options, (task, trace)) = (self.options(), self.task());
        let refused = || self.ledger.refused.add();
        match self.rng.u8(..10) {
            0 | 1 => drop(options.execute(task)),
            2 => drop(options.spawn(task).map(Task::cancel_on_drop)),
            3 => {
                let mut abandoned = Polled::new(options.run(task));
                if let std::task::Poll::Ready(Err(Error::Task(error))) = abandoned.poll()
                    && outcome_of::<()>(&Err(error)) == Outcome::Panicked
                {
                    self.ledger.panics_heard.add();
                }
            }
            4 => match block_on(options.label(WATCHED).run(task)) {
                Ok(()) => self.ledger.record(Outcome::Completed, &trace),
                Err(Error::Task(error)) => {
                    self.ledger.record(outcome_of::<()>(&Err(error)), &trace)
                }
                Err(_) => refused(),
            },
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

    fn options(&mut self) -> TaskBuilder<'a> {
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
        self.pool.task().when_full(policy).timeout(timeout)
    }

    fn task(&mut self) -> (impl FnOnce() + Send + use<>, Arc<Trace>) {
        let (token, pool) = (self.ledger.token(), self.pool.clone());
        let (trace, kind) = (Arc::clone(&token.trace), self.rng.u8(..16));
        let nap = Duration::from_micros(self.rng.u64(..200));
        let task = move || {
            token.start();
            match kind {
                0 => token.panic(),
                1 => _ = current().sleep(nap),
                2 => {
                    let hook = token.ledger.token();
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
                    let child = token.ledger.token();
                    _ = pool.spawn(move || child.start()).map(Task::join);
                }
                _ => {}
            }
        };
        (task, trace)
    }
}
