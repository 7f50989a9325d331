//! The later steps of requests.
//!
//! Loom's threads share the current request, so a model enters one only for a single call, and
//! submits on one thread.

use crate::support::*;
use sluicegate::{Pool, Request};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// A request whose first step has been accepted.
fn begun(pool: &Pool) -> Request {
    let request = Request::new();
    request.enter(|| pool.execute(|| ())).unwrap();
    request
}

/// Submits a `run` as a step of `request`, and returns it unless it has succeeded already.
fn step<F: Future<Output = Result<(), sluicegate::Error>>>(
    request: &Request,
    run: F,
) -> Option<Pin<Box<F>>> {
    let mut run = Box::pin(run);
    let polled = request.enter(|| poll_once(run.as_mut()));
    polled.map(Result::unwrap).is_pending().then_some(run)
}

#[test]
fn a_later_run_that_nobody_polls_races_the_end_of_a_task() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let (ran, has_run) = Baton::pair();
        let run = step(&begun(&pool), pool.run(move || ran.pass()));
        has_run.take();
        assert_eq!(run.map_or(Ok(()), block_on), Ok(()));
        assert_eq!(drain(&pool).completed, 2);
    });
}

#[test]
fn a_later_run_that_is_dropped_as_it_gets_room_passes_its_turn_on() {
    explore(2, || {
        let pool = sized(1, 0).build().unwrap();
        let request = begun(&pool);
        let runs = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&runs);
        let dropped = step(&request, pool.run(move || _ = counter.fetch_add(1, SeqCst)));
        let next = step(&request, pool.run(|| ()));
        drop(dropped);
        assert_eq!(next.map_or(Ok(()), block_on), Ok(()));
        let stats = drain(&pool);
        assert_eq!(stats.completed + stats.stopped, 2 + runs.load(SeqCst));
        assert_eq!(Arc::strong_count(&runs), 1, "the closure leaked");
    });
}

#[test]
fn p14_a_request_that_ends_races_the_drain() {
    explore(2, || {
        let pool = sized(1, 0).build().unwrap();
        let request = begun(&pool);
        let handler = loom::thread::spawn(|| drop(request));
        assert!(pool.shutdown(Duration::MAX, Duration::MAX).is_clean());
        handler.join().unwrap();
    });
}

#[test]
fn p14_the_drain_includes_a_later_run_whose_request_has_ended() {
    explore(2, || {
        let pool = sized(1, 0).build().unwrap();
        let request = begun(&pool);
        let run = pool.run(|| ());
        let handler = loom::thread::spawn(move || {
            let run = step(&request, run);
            drop(request);
            run.map_or(Ok(()), block_on)
        });
        assert!(pool.shutdown(Duration::MAX, Duration::MAX).is_clean());
        assert_eq!(handler.join().unwrap(), Ok(()));
        assert_eq!(drain(&pool).completed, 2);
    });
}
