//! Following and stopping tasks without their handles.

use crate::support::*;
use sluicegate::{Cancel, ManualClock, Outcome, Reason, TaskError, WhenFull, current};
use std::time::Duration;

#[test]
fn one_hook_sees_every_outcome_with_its_label_and_times() {
    let clock = ManualClock::new();
    let ends = Log::new();
    let second = Duration::from_secs(1);
    let log = ends.clone();
    let pool = sized(1, 1)
        .clock(&clock)
        .on_panic(|_| ())
        .on_outcome(move |end| {
            assert_eq!(end.label, Some(end.outcome.as_str()));
            log.push((end.outcome, end.wait, end.run));
        });
    let pool = pool.build().unwrap();
    let gate = Gate::default();
    let to_end = |outcome: Outcome| pool.task().label(outcome.as_str());
    let zero = Duration::ZERO;
    let instant = Some(Duration::ZERO);

    for (outcome, task) in [
        (Outcome::Completed, (|| ()) as fn()),
        (Outcome::Failed, || current().fail()),
        (Outcome::Panicked, forbidden),
    ] {
        to_end(outcome).execute(task).unwrap();
        assert_eq!(ends.await_events(1), [(outcome, zero, instant)]);
    }
    let late = to_end(Outcome::TimedOut).timeout(second).spawn(gate.hold());
    gate.await_arrivals(1);
    to_end(Outcome::Expired)
        .timeout(second)
        .execute(forbidden)
        .unwrap();
    clock.advance(second);
    assert_eq!(outcome(late.unwrap()), Err(TaskError::TimedOut));
    assert_eq!(ends.await_events(1), [(Outcome::Expired, second, None)]);

    to_end(Outcome::Cancelled)
        .spawn(forbidden)
        .unwrap()
        .cancel();
    assert_eq!(ends.await_events(1), [(Outcome::Cancelled, zero, None)]);
    to_end(Outcome::Evicted).execute(forbidden).unwrap();
    for (outcome, policy, lost) in [
        (Outcome::Discarded, WhenFull::Discard, Outcome::Discarded),
        (Outcome::ShutDown, WhenFull::EvictOldest, Outcome::Evicted),
    ] {
        to_end(outcome)
            .when_full(policy)
            .execute(forbidden)
            .unwrap();
        assert_eq!(ends.await_events(1), [(lost, zero, None)]);
    }
    _ = pool.shutdown(zero, zero);
    assert_eq!(ends.await_events(1), [(Outcome::ShutDown, zero, None)]);
    gate.open();
    assert_eq!(
        ends.await_events(1),
        [(Outcome::TimedOut, zero, Some(second))]
    );
}

#[test]
fn a_stopped_parent_frees_itself_from_a_child_that_is_queued_elsewhere() {
    let parents = sized(1, 0).build().unwrap();
    let children = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    let handle = children.handle();
    gate.occupy(&children, 1);
    let parent = parents.spawn(move || {
        let child = handle.spawn(forbidden).unwrap();
        let canceller = child.canceller();
        let spare = canceller.clone();
        let _guard = current().on_cancel(move || _ = canceller.cancel());
        (child.join(), spare.cancel())
    });
    let parent = parent.unwrap();
    eventually("the child is queued", || children.stats().queued == 1);
    parent.cancel();
    assert_eq!(
        outcome(parent),
        Ok((Err(TaskError::Cancelled), Cancel::TooLate))
    );
}

#[test]
fn a_pool_is_idle_only_once_its_tasks_and_theirs_have_ended_and_it_stays_open() {
    let pool = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    assert!(pool.await_idle(Duration::ZERO));
    let hold = gate.hold();
    let handle = pool.handle();
    pool.execute(move || _ = (hold(), handle.execute(|| ())))
        .unwrap();
    assert!(!pool.await_idle(Duration::from_millis(1)));
    gate.open();
    assert!(pool.await_idle(PATIENCE));
    assert_eq!((pool.stats().completed, pool.is_closed()), (2, false));
}

#[test]
fn a_reserved_place_lends_worker_state_of_the_right_type_only() {
    let pool = sized(1, 1).worker_state(|| 1_u32).build().unwrap();
    let place = || block_on(pool.reserve()).unwrap();
    place().execute_with(|count: &mut u32| *count += 1).unwrap();
    assert_eq!(outcome(place().spawn_with(|count: &mut u32| *count)), Ok(2));
    let refused = place().execute_with(|_: &mut u8| ()).unwrap_err();
    assert_eq!(
        (refused.reason(), pool.stats().reserved),
        (Reason::NoState, 0)
    );
}
