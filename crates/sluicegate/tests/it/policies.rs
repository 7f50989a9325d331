//! What happens to a task for which there is no room (P3).

use crate::support::*;
use sluicegate::{Error, Reason, TaskError, WhenFull};
use std::time::Duration;

const POLICIES: [WhenFull; 5] = [
    WhenFull::Refuse,
    WhenFull::Wait(Duration::MAX),
    WhenFull::CallerRuns,
    WhenFull::Discard,
    WhenFull::EvictOldest,
];

#[test]
fn the_caller_runs_what_does_not_fit() {
    let pool = sized(1, 1).when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let second = pool.spawn(thread_name).unwrap();
    let mut third = pool.spawn(thread_name).unwrap();
    assert_eq!(third.try_join(), Some(Ok(thread_name())));
    gate.open();
    assert_eq!(outcome(second).unwrap(), "test-1");
    let stats = drain(&pool);
    assert_eq!(
        (stats.accepted, stats.caller_runs, stats.refused),
        (2, 1, 0)
    );
}

#[test]
fn a_closed_pool_hands_the_closure_back_under_every_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1).when_full(policy).build().unwrap();
        let gate = Gate::default();
        let log = Log::new();
        gate.occupy(&pool, 1);
        let queued = pool.spawn(|| 1).unwrap();
        pool.close();

        let refused = pool.spawn(|| 42).unwrap_err();
        assert_eq!(refused.reason(), Reason::Closed);
        assert_eq!(refused.into_inner()(), 42);
        let job = pool.execute(log.note("ran")).unwrap_err().into_inner();
        assert!(log.take().is_empty());
        job();
        assert_eq!(log.take(), ["ran"]);
        let run = block_on(pool.run(forbidden));
        assert!(matches!(run, Err(Error::Refused(no)) if no.reason() == Reason::Closed));

        gate.open();
        assert_eq!(outcome(queued), Ok(1));
        assert_eq!(drain(&pool).refusals.count(Reason::Closed), 3);
    }
}

#[test]
fn a_caller_that_runs_its_refusals_loses_nothing() {
    let pool = sized(1, 2).build().unwrap();
    let written = Log::new();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    for record in 0..1000 {
        if let Err(refused) = pool.execute(written.note(record)) {
            refused.into_inner()();
            gate.open();
        }
    }
    assert!(drain(&pool).refused > 0);
    let mut written = written.take();
    written.sort_unstable();
    assert!(written.into_iter().eq(0..1000));
}

#[test]
fn a_discarded_task_resolves_at_once() {
    for capacity in [0, 1] {
        let builder = sized(1, capacity).when_full(WhenFull::Discard);
        let pool = builder.build().unwrap();
        let log = Log::new();
        let gate = Gate::default();
        (0..=capacity).for_each(|_| pool.execute(gate.hold()).unwrap());

        let captures = OnDrop::new(log.note("dropped"));
        let mut loser = pool.spawn(captures.in_forbidden_task()).unwrap();
        assert_eq!(loser.try_join(), Some(Err(TaskError::Discarded)));
        assert_eq!(log.take(), ["dropped"]);
        let run = block_on(pool.run(forbidden));
        assert_eq!(run, Err(Error::Task(TaskError::Discarded)));
        assert_eq!(checked_stats(&pool).discarded, 2);
    }
}

#[test]
fn the_oldest_queued_task_is_evicted_and_resolves_at_once() {
    let builder = sized(1, 2).when_full(WhenFull::EvictOldest);
    let pool = builder.build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    // Whether or not the worker has taken this one yet, it is not the queue's to lose.
    let held = pool.spawn(gate.hold()).unwrap();
    let mut oldest = pool.spawn(forbidden).unwrap();
    (1..=2).for_each(|n| pool.execute(log.note(n)).unwrap());
    assert_eq!(oldest.try_join(), Some(Err(TaskError::Evicted)));
    assert_eq!(shape(&pool), (1, 1, 2));

    gate.open();
    assert_eq!((outcome(held), drain(&pool).evicted), (Ok(()), 1));
    assert_eq!(log.take(), [1, 2]);
}

#[test]
fn with_nothing_to_evict_the_task_is_refused() {
    let builder = sized(1, 0).when_full(WhenFull::EvictOldest);
    let pool = builder.build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    assert_eq!(pool.spawn(forbidden).unwrap_err().reason(), Reason::Full);

    pool.resize().queue_capacity(1).apply().unwrap();
    let _place = block_on(pool.reserve()).unwrap();
    assert_eq!(pool.spawn(forbidden).unwrap_err().reason(), Reason::Full);
    assert_eq!(pool.stats().evicted, 0);
}

#[test]
fn p2_no_policy_applies_while_a_thread_can_be_added() {
    for policy in POLICIES {
        let builder = sized(1, 1).max_threads(3).when_full(policy);
        let pool = builder.build().unwrap();
        let gate = Gate::default();
        (0..4).for_each(|_| pool.execute(gate.hold()).unwrap());
        assert_eq!((shape(&pool), pool.stats().accepted), ((3, 3, 1), 4));
    }
}

#[test]
fn p3_a_task_may_have_a_policy_of_its_own() {
    let pool = sized(1, 0).when_full(WhenFull::Discard).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let with = |policy| pool.task().when_full(policy).spawn(thread_name);
    assert_eq!(with(WhenFull::Refuse).unwrap_err().reason(), Reason::Full);
    assert_eq!(
        outcome(with(WhenFull::CallerRuns).unwrap()),
        Ok(thread_name())
    );
}

#[test]
fn p3_the_refusal_hook_hears_of_each_refusal_and_may_use_the_pool() {
    let log = Log::new();
    let handle = std::sync::Arc::new(std::sync::OnceLock::<sluicegate::Handle>::new());
    let heard = log.clone();
    let observer = std::sync::Arc::downgrade(&handle);
    let builder = sized(1, 0).on_refusal(move |refusal, label| {
        let counted = observer.upgrade().unwrap().get().unwrap().stats().refused;
        heard.push((refusal.reason(), label.map(String::from), counted));
    });
    let pool = builder.build().unwrap();
    handle.set(pool.handle()).unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);

    pool.task().label("late").execute(forbidden).unwrap_err();
    pool.close();
    block_on(pool.reserve()).unwrap_err();
    let late = Some("late".to_owned());
    assert_eq!(
        log.take(),
        [(Reason::Full, late, 1), (Reason::Closed, None, 2)]
    );
}

#[test]
fn p7_run_is_refused_rather_than_run_on_its_caller() {
    let pool = sized(1, 0).when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    let log = Log::new();
    gate.occupy(&pool, 1);
    let captures = OnDrop::new(log.note("dropped"));
    let run = block_on(pool.run(captures.in_forbidden_task()));
    assert!(matches!(run, Err(Error::Refused(no)) if no.reason() == Reason::Full));
    assert_eq!((log.take(), pool.stats().caller_runs), (vec!["dropped"], 0));
}
