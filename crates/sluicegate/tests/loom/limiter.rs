//! A limiter's grant against a release, a cancel, a panic and a deadline.

use crate::support::*;
use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use loom::thread;
use sluicegate::{Limiter, ManualClock};
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

fn one_at_a_time(clock: &ManualClock) -> Limiter {
    Limiter::builder("model")
        .limit(1)
        .clock(clock)
        .build()
        .unwrap()
}

#[track_caller]
fn assert_empty(limiter: &Limiter) {
    let stats = limiter.stats();
    assert_eq!((stats.active, stats.queued), (0, 0));
}

#[test]
fn p22_callers_take_turns_even_if_one_panics() {
    explore(2, || {
        let limiter = one_at_a_time(&ManualClock::new());
        let running = Arc::new(AtomicUsize::new(0));
        let call = |panics| {
            let running = Arc::clone(&running);
            limiter.run(async move {
                assert_eq!(running.fetch_add(1, SeqCst), 0);
                running.fetch_sub(1, SeqCst);
                if panics {
                    resume_unwind(Box::new(()));
                }
            })
        };
        let others = [call(false), call(false)].map(|run| thread::spawn(|| block_on(run)));
        assert!(catch_unwind(AssertUnwindSafe(|| block_on(call(true)))).is_err());
        others
            .into_iter()
            .for_each(|it| it.join().unwrap().unwrap());
        assert_eq!(limiter.stats().completed, 2);
        assert_empty(&limiter);
    });
}

#[test]
fn p25_a_caller_who_leaves_as_its_permit_comes_passes_it_on() {
    explore(3, || {
        let limiter = one_at_a_time(&ManualClock::new());
        let [mut first, mut second] = [(); 2].map(|()| Box::pin(limiter.run(pending::<()>())));
        assert!(poll_once(first.as_mut()).is_pending() && poll_once(second.as_mut()).is_pending());
        let leavers = [first, second].map(|run| thread::spawn(|| drop(run)));
        block_on(limiter.run(async {})).unwrap();
        leavers.into_iter().for_each(|it| it.join().unwrap());
        assert_eq!(limiter.stats().cancelled, 2);
        assert_empty(&limiter);
    });
}

#[test]
fn p25_a_deadline_races_a_grant_that_may_never_be_taken_up() {
    for is_polled_again in [false, true] {
        explore(1, move || {
            let clock = ManualClock::new();
            let second = Duration::from_secs(1);
            let limiter = one_at_a_time(&clock);
            let mut held = Box::pin(limiter.run(pending::<()>()));
            let mut timed = Box::pin(limiter.task().timeout(second).run(pending::<()>()));
            assert!(
                poll_once(held.as_mut()).is_pending() && poll_once(timed.as_mut()).is_pending()
            );
            drop(held);
            clock.advance(second);
            if is_polled_again {
                assert!(block_on(timed.as_mut()).is_err());
            }
            block_on(limiter.run(async {})).unwrap();
            assert_empty(&limiter);
            loom::stop_exploring();
        });
    }
}
