//! Work of several steps, which is admitted once.

use crate::support::*;
use sluicegate::{
    Admission, Error, ManualClock, Pool, Priority, Reason, Request, TaskError, WhenFull,
};
use std::time::Duration;

/// Fills the pool from outside any request, and says how many tasks that took.
fn fill(pool: &Pool, gate: &Gate) -> usize {
    std::iter::from_fn(|| pool.execute(gate.hold()).ok()).count()
}

#[test]
fn a_later_step_is_held_only_to_the_hard_bound() {
    let pool = sized(1, 4).admission(Admission::Watermark(0.5));
    let pool = pool.build().unwrap();
    let gate = Gate::default();
    let request = Request::new();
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

/// A request whose first step has run.
fn begun(pool: &Pool) -> Request {
    let request = Request::new();
    block_on(request.scope(pool.run(|| ()))).unwrap();
    request
}

#[test]
fn requests_between_steps_hold_no_place() {
    let pool = sized(2, 8).build().unwrap();
    let gate = Gate::default();
    let _long_polls = [(); 300].map(|()| begun(&pool));
    assert_eq!(fill(&pool, &gate), 10);
}

#[test]
fn a_later_run_waits_for_room_and_goes_before_newcomers() {
    let pool = sized(1, 4).build().unwrap();
    let gate = Gate::default();
    let request = begun(&pool);
    let place = block_on(pool.reserve()).unwrap();
    assert_eq!(fill(&pool, &gate), 4);
    let second_step = Polled::pending(request.scope(pool.run(|| 2)));
    assert_eq!(checked_stats(&pool).waiting, 1);

    drop(place);
    assert_eq!((fill(&pool, &gate), pool.stats().waiting), (0, 0));
    gate.open();
    assert_eq!(second_step.finish(), Ok(2));
}

#[test]
fn a_later_run_stops_waiting_at_its_deadline_or_if_it_is_dropped() {
    let clock = ManualClock::new();
    let pool = sized(1, 0).clock(&clock).build().unwrap();
    let gate = Gate::default();
    let request = begun(&pool);
    gate.occupy(&pool, 1);
    drop(Polled::pending(request.scope(pool.run(forbidden))));
    let hasty = pool.task().timeout(Duration::from_secs(1));
    let hasty = Polled::pending(request.scope(hasty.run(forbidden)));
    clock.advance(Duration::from_secs(1));
    assert!(matches!(hasty.finish(), Err(Error::Refused(no)) if no.reason() == Reason::Full));
    let stats = checked_stats(&pool);
    assert_eq!((stats.waiting, stats.abandoned, stats.refused), (0, 1, 1));
}

#[test]
fn requests_leave_a_sixteenth_of_the_queue_to_later_steps_that_cannot_wait() {
    let pool = sized(1, 32).build().unwrap();
    let gate = Gate::default();
    let request = begun(&pool);
    let first_step = || Request::new().enter(|| pool.execute(gate.hold())).ok();
    assert_eq!(std::iter::from_fn(first_step).count(), 31);
    let waits = Polled::pending(request.scope(pool.run(|| ())));
    let later_step = || request.enter(|| pool.execute(|| ())).ok();
    assert_eq!(std::iter::from_fn(later_step).count(), 2);
    gate.open();
    assert_eq!(waits.finish(), Ok(()));
}

#[test]
fn a_fan_out_leaves_room_for_other_keys_and_for_high_priority() {
    let pool = sized(2, 64).build().unwrap();
    let gate = Gate::default();
    let fan = Request::new().key("fan");
    let quiet = Request::new().key("quiet");
    let step = |_| Polled::pending(fan.scope(pool.run(gate.hold())));
    let steps: Vec<_> = (0..100).map(step).collect();
    let urgent = Request::new().priority(Priority::High);
    let others = [quiet, urgent].map(|it| Polled::pending(it.scope(pool.run(|| ()))));
    gate.open();
    assert!(others.into_iter().all(|it| it.finish().is_ok()));
    assert!(steps.into_iter().all(|it| it.finish().is_ok()));
}

#[test]
fn p14_a_drain_finishes_a_later_step_that_waits_for_room() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    let request = begun(&pool);
    gate.occupy(&pool, 1);
    let second_step = Polled::pending(request.scope(pool.run(|| 2)));
    drop(request);
    let shutdown = pool.shutdown_async(PATIENCE, PATIENCE);
    gate.open();
    assert_eq!(second_step.finish(), Ok(2));
    assert!(block_on(shutdown).is_clean());
}

#[test]
fn a_request_has_started_unless_none_of_its_tasks_ever_will() {
    let pool = sized(1, 4).build().unwrap();
    let gate = Gate::default();
    let request = Request::new();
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
    let pool = sized(2, 40).build().unwrap();
    let gate = Gate::default();
    let jobs = [(); 20].map(|()| {
        let handle = pool.handle();
        let hold = gate.hold();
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
    let pool = sized(2, 4).build().unwrap();
    let request = Request::new();
    block_on(request.scope(pool.run(|| ()))).unwrap();
    let shutdown = pool.shutdown_async(Duration::MAX, PATIENCE);
    assert_eq!(block_on(request.scope(pool.run(|| 2))), Ok(2));
    assert!(block_on(Request::new().scope(pool.run(forbidden))).is_err());
    drop(request);
    assert!(block_on(shutdown).is_clean());
}

#[test]
fn a_shutdown_that_cuts_a_request_short_is_not_clean() {
    let pool = sized(1, 4).build().unwrap();
    let _between_steps = begun(&pool);
    let report = pool.shutdown(Duration::ZERO, PATIENCE);
    assert_eq!((report.unfinished_requests, report.is_clean()), (1, false));
    assert!(report.to_string().contains("1 requests unfinished"));
}

#[test]
fn a_shutdown_counts_the_task_of_a_reservation_that_comes_too_late() {
    let pool = sized(1, 4).build().unwrap();
    let gate = Gate::default();
    let place = block_on(pool.reserve()).unwrap();
    gate.occupy(&pool, 1);
    let shutdown = pool.shutdown_async(PATIENCE, PATIENCE);
    drop(place.spawn(forbidden));
    gate.open();
    assert_eq!(block_on(shutdown).never_started, 1);
}

#[test]
fn a_later_run_waits_for_room_where_callers_would_run_their_own_tasks() {
    let pool = sized(1, 0).when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    let request = begun(&pool);
    gate.occupy(&pool, 1);
    let second_step = Polled::pending(request.scope(pool.run(|| 2)));
    gate.open();
    assert_eq!(second_step.finish(), Ok(2));
}

#[test]
fn a_key_whose_own_steps_wait_for_room_is_over_its_share() {
    let pool = sized(2, 64).build().unwrap();
    let gate = Gate::default();
    let fan = Request::new().key("fan");
    let step = |_| Polled::pending(fan.scope(pool.run(gate.hold())));
    let _steps: Vec<_> = (0..100).map(step).collect();
    let refused = pool.task().key("fan").execute(|| ()).unwrap_err();
    assert!(refused.refusal().is_over_share());
}

#[test]
fn the_limit_in_the_stats_is_where_requests_are_refused() {
    let pool = sized(1, 32).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    while Request::new().enter(|| pool.execute(|| ())).is_ok() {}
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.limit), (31, 31));
}
