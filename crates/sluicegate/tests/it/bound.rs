//! How much a pool takes, and when it adds and retires threads (P1, P2).

use crate::support::*;
use sluicegate::{Growth, Pool, Reason, WhenFull};
use std::sync::{Arc, Barrier};
use std::time::Duration;

#[test]
fn threads_then_the_queue_then_more_threads_then_a_refusal() {
    let pool = sized(2, 3).max_threads(4).build().unwrap();
    let gate = Gate::default();
    for expected in [
        (1, 1, 0),
        (2, 2, 0),
        (2, 2, 1),
        (2, 2, 2),
        (2, 2, 3),
        (3, 3, 3),
        (4, 4, 3),
    ] {
        pool.execute(gate.hold()).unwrap();
        assert_eq!(shape(&pool), expected);
    }
    assert_eq!(pool.execute(forbidden).unwrap_err().reason(), Reason::Full);
    gate.await_arrivals(4);
    assert_eq!(shape(&pool), (4, 4, 3));
}

/// Offers ten held tasks to an idle pool of two threads and three places.
fn five_of_ten_run(pool: &Pool) {
    let gate = Gate::default();
    let before = pool.stats();
    let tasks: Vec<_> = (0..10).map(|_| pool.spawn(gate.hold()).ok()).collect();
    assert!(tasks[..5].iter().all(Option::is_some));
    assert!(tasks[5..].iter().all(Option::is_none));
    gate.open();
    for task in tasks.into_iter().flatten() {
        outcome(task).unwrap();
    }
    let after = checked_stats(pool);
    assert_eq!(after.accepted - before.accepted, 5);
    assert_eq!(after.refused - before.refused, 5);
    assert_eq!(after.completed - before.completed, 5);
}

#[test]
fn a_cold_pool_takes_threads_plus_capacity() {
    for _ in 0..20 {
        five_of_ten_run(&sized(2, 3).build().unwrap());
    }
}

#[test]
fn a_warm_pool_takes_the_same() {
    let pool = sized(2, 3).prestart().build().unwrap();
    assert_eq!(shape(&pool), (2, 0, 0));
    for _ in 0..100 {
        five_of_ten_run(&pool);
    }
}

#[test]
fn an_unbounded_queue_takes_everything() {
    let pool = Pool::fixed("test", 2).unbounded_queue().build().unwrap();
    let gate = Gate::default();
    (0..1000).for_each(|_| pool.execute(gate.hold()).unwrap());
    assert_eq!(shape(&pool), (2, 2, 998));
    gate.open();
    assert_eq!(drain(&pool).completed, 1000);
}

#[test]
fn an_unbounded_queue_adds_threads_only_if_they_come_first() {
    for (growth, expected) in [
        (Growth::QueueFirst, (1, 1, 19)),
        (Growth::ThreadsFirst, (4, 4, 16)),
    ] {
        let builder = Pool::fixed("test", 0).max_threads(4).unbounded_queue();
        let pool = builder.growth(growth).build().unwrap();
        let gate = Gate::default();
        (0..20).for_each(|_| pool.execute(gate.hold()).unwrap());
        assert_eq!(shape(&pool), expected);
        gate.await_arrivals(expected.0);
    }
}

#[test]
fn a_direct_hand_off_never_queues() {
    let pool = sized(1, 0).max_threads(2).build().unwrap();
    let gate = Gate::default();
    for accepted in [true, true, false] {
        assert_eq!(pool.execute(gate.hold()).is_ok(), accepted);
        assert_eq!(pool.stats().queued, 0);
    }
    gate.await_arrivals(2);
}

#[test]
fn p1_racing_submitters_get_exactly_the_bound() {
    for _ in 0..20 {
        let pool = sized(2, 3).max_threads(4).build().unwrap();
        let gate = Gate::default();
        let start = Barrier::new(4);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    (0..5).for_each(|_| drop(pool.execute(gate.hold())));
                });
            }
        });
        assert_eq!((shape(&pool), pool.stats().refused), ((4, 4, 3), 13));
    }
}

#[test]
fn p1_reservations_count_against_the_bound() {
    let pool = sized(1, 1).build().unwrap();
    let first = block_on(pool.reserve()).unwrap();
    let second = block_on(pool.reserve()).unwrap();
    assert_eq!(pool.stats().reserved, 2);
    assert_eq!(pool.execute(forbidden).unwrap_err().reason(), Reason::Full);

    drop(first);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let task = second.spawn(|| 7);
    assert_eq!((shape(&pool), pool.stats().reserved), ((1, 1, 1), 0));
    gate.open();
    assert_eq!(outcome(task), Ok(7));
}

#[test]
fn p1_a_check_reserves_nothing_and_counts_its_no() {
    let pool = sized(1, 0).build().unwrap();
    assert_eq!((pool.task().check(), pool.task().check()), (Ok(()), Ok(())));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    assert_eq!(pool.task().check().unwrap_err().reason(), Reason::Full);
    assert_eq!(pool.stats().refused, 1);
}

#[test]
fn p2_an_idle_worker_is_reused() {
    let pool = sized(8, 8).build().unwrap();
    for _ in 0..200 {
        assert_eq!(outcome(pool.spawn(thread_name).unwrap()).unwrap(), "test-1");
    }
    assert_eq!(shape(&pool), (1, 0, 0));
}

#[test]
fn p2_tasks_start_in_the_order_accepted() {
    let builder = sized(1, 7).when_full(WhenFull::Wait(PATIENCE));
    let pool = builder.build().unwrap();
    let log = Log::new();
    (0..2000).for_each(|n| pool.execute(log.note(n)).unwrap());
    drain(&pool);
    assert!(log.take().into_iter().eq(0..2000));
}

#[test]
fn p2_a_new_thread_takes_the_oldest_task() {
    let pool = sized(1, 2).max_threads(2).build().unwrap();
    let gate = Gate::default();
    let log = Log::new();
    gate.occupy(&pool, 1);
    (0..3).for_each(|n| pool.execute(log.note(n)).unwrap());
    assert_eq!(log.await_events(3), [0, 1, 2]);
}

#[test]
fn p2_extra_threads_retire_and_the_others_stay() {
    for keep_alive in [Duration::ZERO, Duration::from_millis(2)] {
        let builder = sized(2, 0).max_threads(5).keep_alive(keep_alive);
        let pool = builder.build().unwrap();
        for _ in 0..5 {
            let gate = Gate::default();
            gate.occupy(&pool, 5);
            gate.open();
            eventually("three retired", || shape(&pool) == (2, 0, 0));
        }
    }
}

#[test]
fn two_tasks_that_need_each_other_both_start() {
    for _ in 0..100 {
        let pool = sized(2, 0).build().unwrap();
        outcome(pool.spawn(|| ()).unwrap()).unwrap();
        let barrier = Arc::new(Barrier::new(2));
        let meet = |barrier: Arc<Barrier>| pool.spawn(move || barrier.wait()).unwrap();
        for task in [meet(barrier.clone()), meet(barrier)] {
            outcome(task).unwrap();
        }
    }
}

#[test]
fn a_task_that_races_the_last_retirement_runs() {
    for capacity in [0, 4] {
        let builder = sized(0, capacity).max_threads(1);
        let pool = builder.keep_alive(Duration::ZERO).build().unwrap();
        for n in 0..300 {
            assert_eq!(outcome(pool.spawn(move || n).unwrap()), Ok(n));
        }
        eventually("the last thread retired", || shape(&pool) == (0, 0, 0));
    }
}
