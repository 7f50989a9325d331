//! Tasks that wait for their key.

use crate::support::*;
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use sluicegate::{Pool, Priority, TaskError, WhenFull};
use std::sync::Arc;
use std::time::Duration;

fn ordered(threads: usize, capacity: usize) -> Pool {
    sized(threads, capacity).max_per_key(1).build().unwrap()
}

/// Makes numbered tasks that panic if one overlaps another, or runs after a higher number.
#[derive(Default)]
struct Turns(Arc<AtomicUsize>);

impl Turns {
    fn task(&self, number: usize) -> impl FnOnce() + use<> {
        const RUNNING: usize = usize::MAX;
        let last = Arc::clone(&self.0);
        move || {
            assert!(last.swap(RUNNING, Relaxed) <= number);
            last.store(number, Relaxed);
        }
    }
}

#[test]
fn a_task_races_the_end_of_the_one_before_it() {
    explore(2, || {
        let pool = ordered(2, 2);
        let turns = Turns::default();
        let first = pool.task().key(1).priority(Priority::Low);
        first.execute(turns.task(1)).ok().unwrap();
        pool.execute(|| ()).unwrap();
        let second = pool.task().key(1).spawn(turns.task(2)).ok().unwrap();
        assert_eq!(second.join(), Ok(()));
        assert_eq!(drain(&pool).completed, 3);
    });
}

#[test]
fn the_first_key_races_a_worker_that_takes_plain_tasks() {
    explore(3, || {
        let pool = sized(1, 3).build().unwrap();
        let turns = Turns::default();
        (1..=2).for_each(|number| pool.execute(turns.task(number)).ok().unwrap());
        assert_eq!(pool.task().key(1).spawn(|| ()).unwrap().join(), Ok(()));
        assert_eq!(drain(&pool).completed, 3);
    });
}

#[test]
fn keyed_tasks_in_the_inbox_race_workers_that_fall_asleep() {
    explore_while_open(2, || {
        let pool = sized(2, 8).build().unwrap();
        let (passed, taken) = Baton::pair();
        // These start the workers. The next two can then go through the inbox.
        (1..=2).for_each(|key| pool.task().key(key).execute(|| ()).unwrap());
        let waits = pool.task().key(1).spawn(move || taken.take()).ok().unwrap();
        pool.task()
            .key(2)
            .execute(move || passed.pass())
            .ok()
            .unwrap();
        assert_eq!(waits.join(), Ok(()));
        pool
    });
}

#[test]
fn a_task_whose_key_comes_free_races_one_of_higher_priority() {
    explore_while_open(2, || {
        let pool = ordered(2, 8);
        let (passed, taken) = Baton::pair();
        pool.task().key(1).execute(|| ()).unwrap();
        pool.task()
            .key(1)
            .execute(move || passed.pass())
            .ok()
            .unwrap();
        let waits = pool
            .task()
            .priority(Priority::High)
            .spawn(move || taken.take());
        assert_eq!(waits.ok().unwrap().join(), Ok(()));
        pool
    });
}

#[test]
fn a_cancel_races_the_start_of_its_key_s_next_task() {
    explore(3, || {
        let pool = ordered(1, 3);
        let turns = Turns::default();
        let [_, second, third] =
            [1, 2, 3].map(|number| pool.task().key(1).spawn(turns.task(number)).ok().unwrap());
        second.cancel();
        assert_eq!(third.join(), Ok(()));
        assert_eq!(drain(&pool).panicked, 0);
    });
}

#[test]
fn a_joiner_races_the_worker_that_has_the_key() {
    explore(2, || {
        let pool = ordered(2, 2);
        let turns = Turns::default();
        let [_, second] =
            [1, 2].map(|number| pool.task().key(1).spawn(turns.task(number)).ok().unwrap());
        let joiner = pool.spawn(|| second.join()).ok().unwrap();
        assert_eq!(joiner.join(), Ok(Ok(())));
        assert_eq!(drain(&pool).completed, 3);
    });
}

#[test]
fn a_deadlock_through_a_child_is_found_wherever_the_child_runs() {
    explore(2, || {
        let pool = ordered(2, 2);
        let handle = pool.handle();
        let parent = pool.task().key(1).spawn(move || {
            let own_key = handle.task().key(1).spawn(|| ()).unwrap();
            handle.spawn(|| own_key.join()).ok().unwrap().join()
        });
        assert_eq!(
            parent.ok().unwrap().join(),
            Ok(Ok(Err(TaskError::WouldDeadlock)))
        );
        drain(&pool);
    });
}

#[test]
fn a_task_on_its_caller_hands_its_key_to_a_worker() {
    explore(2, || {
        let pool = ordered(1, 0);
        let turns = Turns::default();
        pool.execute(|| ()).unwrap();
        // Either may come first, so they have one number.
        let handle = pool.handle();
        let second = turns.task(1);
        let other = loom::thread::spawn(move || {
            let options = handle
                .task()
                .key(1)
                .when_full(WhenFull::Wait(Duration::MAX));
            options.spawn(second).ok().unwrap().join()
        });
        let first = pool
            .task()
            .key(1)
            .when_full(WhenFull::CallerRuns)
            .spawn(turns.task(1));
        assert!(first.ok().is_none_or(|first| first.join().is_ok()));
        assert_eq!(other.join().unwrap(), Ok(()));
        drain(&pool);
    });
}

#[test]
fn a_worker_that_retires_strands_no_task_that_waits_for_its_key() {
    explore(2, || {
        let builder = sized(0, 2).max_threads(2).keep_alive(Duration::ZERO);
        let pool = builder.max_per_key(1).build().unwrap();
        let turns = Turns::default();
        (1..=3).for_each(|number| pool.task().key(1).execute(turns.task(number)).ok().unwrap());
        assert_eq!(drain(&pool).completed, 3);
    });
}
