//! Random sequences of calls, polls, cancels, panics and deadlines.

use super::*;
use crate::support::eventually;
use sluicegate::{Priority, Request};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

const KEYS: usize = 3;

/// What the futures themselves have seen.
#[derive(Default)]
struct Ledger {
    /// For each key, those that have been polled and not dropped.
    running: [Cell<usize>; KEYS],
    panics: Cell<u64>,
}

struct Work<'a> {
    ledger: &'a Ledger,
    key: usize,
    has_begun: bool,
    polls_left: u8,
    panics: bool,
}

impl Future for Work<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.ledger.running[self.key].update(|it| it + 1);
        }
        if self.polls_left > 0 {
            self.polls_left -= 1;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if self.panics {
            self.ledger.panics.update(|it| it + 1);
            resume_unwind(Box::new(()));
        }
        Poll::Ready(())
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.ledger.running[self.key].update(|it| it - usize::from(self.has_begun));
    }
}

fn play(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let clock = ManualClock::new();
    let limit = rng.usize(1..5);
    let per_key = rng.usize(1..6);
    let has_keys = rng.bool();
    let limiter = sized(limit, rng.usize(..12)).max_per_key(per_key);
    let limiter = limiter.clock(&clock).build().unwrap();
    let ledger = Ledger::default();
    let request = Request::new();
    let served = Cell::new(0);
    // Says whether the call goes on.
    let poll = |call: &mut Polled<_>| {
        let polled = catch_unwind(AssertUnwindSafe(|| call.poll()));
        served.update(|it| it + u64::from(matches!(polled, Ok(Poll::Ready(Ok(()))))));
        let running = ledger.running.each_ref().map(Cell::get);
        assert!(running.iter().sum::<usize>() <= limit, "seed {seed}");
        assert!(
            !has_keys || running.iter().all(|it| *it <= per_key),
            "seed {seed}"
        );
        matches!(polled, Ok(Poll::Pending))
    };
    let mut calls = Vec::new();
    let mut forgotten = Vec::new();
    for _ in 0..300 {
        let any = rng.usize(..calls.len().max(1));
        match rng.u8(..20) {
            0..6 => {
                let mut task = limiter.task();
                let key = rng.usize(..KEYS);
                if has_keys {
                    task = task.key(key).priority(Priority::ALL[rng.usize(..3)]);
                }
                if rng.bool() {
                    task = task.timeout(SECOND * rng.u32(..4));
                }
                let run = task.run(Work {
                    ledger: &ledger,
                    key,
                    has_begun: false,
                    polls_left: rng.u8(..4),
                    panics: rng.u8(..10) == 0,
                });
                let request = if rng.bool() {
                    &request
                } else {
                    &Request::new()
                };
                calls.push(Polled::new(request.scope(run)));
            }
            6 => clock.advance(SECOND),
            7 => forgotten.clear(),
            _ if calls.is_empty() => {}
            8 => drop(calls.remove(any)),
            9 => forgotten.push(calls.remove(any)),
            _ if poll(&mut calls[any]) => {}
            _ => drop(calls.remove(any)),
        }
        assert!(stats(&limiter).active <= limit, "seed {seed}");
    }
    drop(forgotten);
    // A call is polled only once it has been woken, so a lost wake-up would never end.
    eventually("every call ended", || {
        calls.retain_mut(poll);
        calls.is_empty()
    });
    let stats = stats(&limiter);
    assert_eq!(
        (stats.active, stats.queued, stats.waiting),
        (0, 0, 0),
        "seed {seed}"
    );
    assert_eq!(stats.completed, served.get(), "seed {seed}");
    assert!(stats.panicked <= ledger.panics.get(), "seed {seed}");
}

#[test]
fn no_sequence_passes_the_limit_or_loses_a_wake_up() {
    (0..200).for_each(play);
}
