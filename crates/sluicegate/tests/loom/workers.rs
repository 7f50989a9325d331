//! Waking, starting and retiring workers.

use crate::support::*;
use sluicegate::Pool;
use std::time::Duration;

/// Two tasks, of which the first cannot end until the second has started.
fn meet(pool: &Pool) {
    let (arrived, arrive) = Baton::pair();
    let first = pool.spawn(move || arrived.take()).unwrap();
    pool.execute(move || arrive.pass()).unwrap();
    first.join().unwrap();
}

/// A pool whose two workers have started, in one order only, and may not yet have gone to sleep.
fn two_workers() -> Pool {
    loom::stop_exploring();
    let pool = sized(2, 0).prestart().build().unwrap();
    loom::explore();
    pool
}

#[test]
fn p12_a_worker_wakes_for_each_task_and_a_join_frees_its_room() {
    explore_while_open(3, || {
        let pool = sized(1, 0).build().unwrap();
        assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
        assert_eq!(block_on(pool.run(|| 2)), Ok(2));
        assert_eq!(pool.stats().completed, 2);
        pool
    });
}

#[test]
fn two_tasks_wake_two_sleepers() {
    explore_while_open(2, || {
        let pool = two_workers();
        meet(&pool);
        pool
    });
}

#[test]
fn two_tasks_get_the_idle_worker_and_a_new_one() {
    explore_while_open(2, || {
        let pool = sized(2, 0).build().unwrap();
        pool.spawn(|| ()).unwrap().join().unwrap();
        meet(&pool);
        pool
    });
}

#[test]
fn p1_two_submitters_race_for_one_place() {
    explore(2, || {
        let pool = sized(1, 0).build().unwrap();
        let handle = pool.handle();
        let (held, release) = Baton::pair();
        let submit = move || {
            let held = held.clone();
            handle.execute(move || held.take()).is_ok()
        };
        let other = loom::thread::spawn(submit.clone());
        assert_ne!(submit(), other.join().unwrap());
        assert_eq!(pool.stats().threads, 1);
        release.pass();
    });
}

#[test]
fn a_submit_races_the_last_retirement() {
    explore(3, || {
        let builder = sized(0, 1).max_threads(1).keep_alive(Duration::ZERO);
        let pool = builder.build().unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
    });
}

#[test]
fn p13_a_surplus_worker_that_retires_leaves_no_task_behind() {
    explore_while_open(1, || {
        let pool = two_workers();
        let task = pool.spawn(|| 1).unwrap();
        pool.resize().threads(1).apply().unwrap();
        assert_eq!(task.join(), Ok(1));
        assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
        pool
    });
}

#[test]
fn p13_a_submit_races_a_resize_that_it_needs() {
    explore_while_open(2, || {
        let pool = sized(1, 1).build().unwrap();
        let resize = pool.resize().threads(2);
        let resizing = loom::thread::spawn(|| resize.apply().unwrap());
        meet(&pool);
        resizing.join().unwrap();
        pool
    });
}

#[test]
fn p10_a_join_and_a_worker_race_for_one_task() {
    explore_while_open(2, || {
        let pool = sized(2, 0).build().unwrap();
        let handle = pool.handle();
        let parent = pool.spawn(move || handle.spawn(|| 7).unwrap().join());
        assert_eq!(parent.unwrap().join(), Ok(Ok(7)));
        assert_eq!(pool.stats().completed, 2);
        pool
    });
}
