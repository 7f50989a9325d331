//! Callers who leave, tasks that fail, and deadlines in an elastic pool or a batch, on real pools.
//! The simulator tests how the same rules behave over time.

use crate::support::*;
use sluicegate::{Admission, ManualClock, Outcome, Pool, Request, current};
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_caller_who_leaves_is_shed_in_every_mode_but_a_choice_to_cancel_is_not() {
    for mode in [Admission::Auto, Admission::Fixed, Admission::Adaptive] {
        let pool = sized(1, 4).admission(mode).build().unwrap();
        let gate = Gate::default();
        let running = Polled::pending(pool.task().label("job").run(gate.hold()));
        gate.await_arrivals(1);

        pool.spawn(forbidden).unwrap().cancel();
        let mut batch = pool.batch().map(0..3, |_| forbidden()).into_stream();
        drop(Polled::pending(batch.next()));
        drop(batch);
        assert_eq!((pool.stats().abandoned, pool.stats().shed()), (0, 0));

        drop(Polled::pending(pool.run(forbidden)));
        drop(running);
        let stats = checked_stats(&pool);
        assert_eq!(
            (stats.abandoned, stats.shed(), stats.labels[0].abandoned),
            (2, 2, 1)
        );
    }
}

#[test]
fn a_run_that_is_stopped_because_its_caller_left_is_no_success_and_no_estimate() {
    let clock = ManualClock::new();
    let pool = sized(1, 4).clock(&clock).build().unwrap();
    teach(&pool, &clock, 9, SECOND);
    for _ in 0..20 {
        let gate = Gate::default();
        let caller = Polled::pending(pool.run(gate.hold()));
        gate.await_arrivals(1);
        drop(caller);
        gate.open();
        assert!(pool.await_idle(PATIENCE));
    }
    let stats = checked_stats(&pool);
    assert_eq!((stats.completed, stats.cancelled), (9, 20));
    assert_eq!(stats.typical_run_time, Some(SECOND));
}

#[test]
fn a_caller_who_leaves_while_waiting_for_room_is_shed_too() {
    let pool = sized(1, 0).when_full(sluicegate::WhenFull::Wait(PATIENCE));
    let pool = pool.build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    drop(Polled::pending(pool.run(forbidden)));
    drop(Polled::pending(pool.reserve()));
    assert_eq!((pool.stats().abandoned, pool.stats().waiting), (1, 0));
}

#[test]
fn the_default_pool_shortens_its_queue_once_runs_are_wasted_and_only_until_it_has_rested() {
    let clock = ManualClock::new();
    let pool = sized(1, 100).clock(&clock).build().unwrap();
    // Each caller's task waits for those before it. Some leave as it starts.
    let serve = |callers: usize, leaving: usize| {
        let call = |_| {
            let gate = Gate::default();
            (Polled::pending(pool.run(gate.hold())), gate)
        };
        for (n, (caller, gate)) in Vec::from_iter((0..callers).map(call))
            .into_iter()
            .enumerate()
        {
            gate.await_arrivals(1);
            clock.advance(SECOND / 100);
            let caller = (n < callers - leaving).then_some(caller);
            gate.open();
            caller.into_iter().for_each(|it| it.finish().unwrap());
        }
        assert!(pool.await_idle(PATIENCE));
        pool.stats().limit
    };
    assert_eq!(serve(100, 10), 100);
    assert!(serve(100, 60) < 10);

    let gate = Gate::default();
    // A handler that begins with an `execute` must not slip past the short queue.
    let in_request = || Request::new().enter(|| pool.execute(gate.hold())).ok();
    let in_requests = std::iter::from_fn(in_request).count();
    assert!(in_requests <= 10, "{in_requests}");
    let accepted = std::iter::from_fn(|| pool.execute(gate.hold()).ok()).count();
    assert_eq!(in_requests + accepted, 101);
    drop(gate);
    assert!(pool.await_idle(PATIENCE));
    clock.advance(SECOND);
    assert_eq!(pool.stats().limit, 100);
}

#[test]
fn a_quick_failure_is_counted_and_does_not_make_the_work_look_quick() {
    let clock = ManualClock::new();
    let pool = sized(1, 4).clock(&clock).build().unwrap();
    teach(&pool, &clock, 9, SECOND);
    for _ in 0..100 {
        let task = pool.spawn(|| (current().fail(), "its own error").1);
        assert_eq!(outcome(task.unwrap()), Ok("its own error"));
    }
    let stats = checked_stats(&pool);
    assert_eq!((stats.completed, stats.failed), (9, 100));
    assert_eq!(stats.typical_run_time, Some(SECOND));
}

#[test]
fn an_elastic_pool_adds_a_thread_for_a_task_that_is_running_out_of_time() {
    let clock = ManualClock::new();
    let pool = sized(1, 100).max_threads(2).clock(&clock).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let task = pool.task().timeout(8 * SECOND).spawn(|| 7).unwrap();
    assert_eq!(shape(&pool), (1, 1, 1));
    clock.advance(2 * SECOND);
    assert_eq!(outcome(task), Ok(7));
}

#[test]
fn a_batch_does_not_expire_its_own_items() {
    let clock = ManualClock::new();
    let pool = sized(1, 200).timeout(SECOND).clock(&clock).build().unwrap();
    let work = move |n| clock.advance(if n < 200 { Duration::ZERO } else { SECOND / 3 });
    assert_eq!(
        pool.batch().map(0..300, work).filter(Result::is_ok).count(),
        300
    );
}

#[test]
fn p9_the_outcome_hook_hears_of_every_task_with_its_label_and_times() {
    let clock = ManualClock::new();
    let log = Log::new();
    let ends = log.clone();
    let builder = Pool::single("test").clock(&clock).on_outcome(move |end| {
        ends.push((end.outcome, end.label.map(String::from), end.wait, end.run));
    });
    let pool = builder.build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    pool.task()
        .label("late")
        .timeout(SECOND)
        .execute(forbidden)
        .unwrap();
    clock.advance(SECOND);
    assert_eq!(
        log.await_events(1),
        [(Outcome::Expired, Some("late".into()), SECOND, None)]
    );
    gate.open();
    assert_eq!(
        log.await_events(1),
        [(Outcome::Completed, None, Duration::ZERO, Some(SECOND))]
    );
}
