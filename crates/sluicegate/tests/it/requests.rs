//! Work of several steps, which is admitted once.

use crate::support::*;
use sluicegate::{Admission, Error, Pool, Reason, Request, TaskError};
use std::time::Duration;

/// Fills the pool from outside any request, and says how many tasks that took.
fn fill(pool: &Pool, gate: &Gate) -> usize {
    std::iter::from_fn(|| pool.execute(gate.hold()).ok()).count()
}

#[test]
fn a_later_step_is_held_only_to_the_hard_bound() {
    let pool = sized(1, 4).admission(Admission::Watermark(0.5));
    let (pool, gate, request) = (pool.build().unwrap(), Gate::default(), Request::new());
    block_on(request.scope(pool.run(|| ()))).unwrap();
    assert_eq!(fill(&pool, &gate), 3);

    let later = || {
        request
            .enter(|| pool.execute(|| ()))
            .map_err(|no| no.reason())
    };
    assert_eq!(
        [later(), later(), later()],
        [Ok(()), Ok(()), Err(Reason::Full)]
    );
}

#[test]
fn a_place_is_kept_between_steps_until_the_request_ends() {
    let (pool, gate) = (sized(1, 4).build().unwrap(), Gate::default());
    let (goes_on, ends) = (Request::new(), Request::new());
    for request in [&goes_on, &ends] {
        block_on(request.scope(pool.run(|| ()))).unwrap();
    }
    assert_eq!(fill(&pool, &gate), 3);
    let second_step = Polled::pending(goes_on.scope(pool.run(|| 2)));
    assert_eq!(fill(&pool, &gate), 0);
    drop(ends);
    assert_eq!(fill(&pool, &gate), 1);
    gate.open();
    assert_eq!(second_step.finish(), Ok(2));
}

#[test]
fn requests_that_linger_cannot_keep_more_than_half_of_the_places() {
    let (pool, gate) = (sized(2, 8).build().unwrap(), Gate::default());
    let requests = [(); 50].map(|()| Request::new());
    for request in &requests {
        block_on(request.scope(pool.run(|| ()))).unwrap();
    }
    assert_eq!(fill(&pool, &gate), 5);
}

#[test]
fn more_places_are_kept_once_steps_side_by_side_have_been_refused() {
    let pool = sized(1, 19).build().unwrap();
    let refused_of_three = || {
        let (gate, request) = (Gate::default(), Request::new());
        assert!(pool.await_idle(PATIENCE));
        block_on(request.scope(pool.run(|| ()))).unwrap();
        fill(&pool, &gate);
        (0..3)
            .filter(|_| request.enter(|| pool.execute(|| ())).is_err())
            .count()
    };
    assert_eq!([refused_of_three(), refused_of_three()], [2, 0]);
}

#[test]
fn a_request_has_started_unless_none_of_its_tasks_ever_will() {
    let (pool, gate, request) = (
        sized(1, 4).build().unwrap(),
        Gate::default(),
        Request::new(),
    );
    gate.occupy(&pool, 1);
    assert!(!request.started());
    let queued = request.enter(|| pool.spawn(forbidden)).unwrap();
    assert!(request.started());
    queued.cancel();
    assert!(!request.started());

    let hasty = request.clone().timeout(Duration::ZERO);
    let expired = block_on(hasty.scope(pool.run(forbidden)));
    assert_eq!(
        (expired, request.started()),
        (Err(Error::Task(TaskError::Expired)), false)
    );
    gate.open();
    block_on(request.scope(pool.run(|| ()))).unwrap();
    assert!(request.started());
}

#[test]
fn p14_a_timed_drain_finishes_the_later_steps_of_accepted_tasks() {
    let (pool, gate) = (sized(2, 40).build().unwrap(), Gate::default());
    let jobs = [(); 20].map(|()| {
        let (handle, hold) = (pool.handle(), gate.hold());
        pool.spawn(move || (hold(), handle.spawn(|| 7).unwrap().join()).1)
            .unwrap()
    });
    let shutdown = pool.shutdown_async(PATIENCE, PATIENCE);
    assert_eq!(
        pool.execute(forbidden).unwrap_err().reason(),
        Reason::Closed
    );
    gate.open();
    assert!(jobs.into_iter().all(|job| outcome(job) == Ok(Ok(7))));
    assert!(block_on(shutdown).is_clean());
}

#[test]
fn p14_a_timed_drain_waits_for_a_request_that_is_between_steps() {
    let (pool, request) = (sized(2, 4).build().unwrap(), Request::new());
    block_on(request.scope(pool.run(|| ()))).unwrap();
    let shutdown = pool.shutdown_async(Duration::MAX, PATIENCE);
    assert_eq!(block_on(request.scope(pool.run(|| 2))), Ok(2));
    assert!(block_on(Request::new().scope(pool.run(forbidden))).is_err());
    drop(request);
    assert!(block_on(shutdown).is_clean());
}
