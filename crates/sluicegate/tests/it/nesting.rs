//! Tasks that submit to their own pool and join (P10).

use crate::support::*;
use sluicegate::{Error, Handle, Reason, TaskError, WhenFull};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[test]
fn a_worker_never_waits_for_room_in_its_own_pool() {
    let builder = sized(1, 0).when_full(WhenFull::Wait(Duration::MAX));
    let pool = builder.build().unwrap();
    let handle = pool.handle();
    let parent = pool.spawn(move || {
        let Err(Error::Refused(run)) = block_on(handle.run(forbidden)) else {
            panic!("`run` was not refused");
        };
        [
            handle.spawn(forbidden).unwrap_err().reason(),
            handle.execute(forbidden).unwrap_err().reason(),
            block_on(handle.reserve()).unwrap_err().reason(),
            run.reason(),
        ]
    });
    assert_eq!(outcome(parent.unwrap()), Ok([Reason::Full; 4]));
}

#[test]
fn p10_a_worker_does_wait_for_another_pool() {
    let outer = sized(1, 0).build().unwrap();
    let inner = sized(1, 0)
        .when_full(WhenFull::Wait(PATIENCE))
        .build()
        .unwrap();
    let gate = Gate::default();
    gate.occupy(&inner, 1);
    let handle = inner.handle();
    let id = || std::thread::current().id();
    let parent = outer.spawn(move || handle.spawn(id).unwrap().join().unwrap() != id());
    eventually("it was in line", || inner.stats().waiting == 1);
    gate.open();
    assert_eq!(outcome(parent.unwrap()), Ok(true));
}

#[test]
fn p10_one_worker_gets_through_a_tree_of_joins() {
    fn fibonacci(pool: Handle, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let spawn = |n| {
            let handle = pool.clone();
            pool.spawn(move || fibonacci(handle, n)).unwrap()
        };
        [spawn(n - 1), spawn(n - 2)]
            .map(|child| child.join().unwrap())
            .iter()
            .sum()
    }
    for threads in [1, 3] {
        let pool = sized(threads, 200).build().unwrap();
        let handle = pool.handle();
        assert_eq!(
            outcome(pool.spawn(|| fibonacci(handle, 10)).unwrap()),
            Ok(55)
        );
        assert_eq!(drain(&pool).completed, 177);
    }
}

#[test]
fn a_join_runs_no_task_but_the_one_joined() {
    let pool = sized(1, 2).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    let mutex = Arc::new(Mutex::new(()));
    let hold = gate.hold();
    let handle = pool.handle();
    let held = mutex.clone();
    let child = log.note("child");
    let events = log.clone();
    let a = pool.spawn(move || {
        let _guard = held.lock().unwrap();
        hold();
        handle.spawn(child).unwrap().join().unwrap();
        events.push("a");
    });
    let noted = log.note("b");
    let b = pool.spawn(move || mutex.try_lock().map(|_| noted()).is_ok());
    gate.open();
    assert_eq!(
        (outcome(a.unwrap()), outcome(b.unwrap())),
        (Ok(()), Ok(true))
    );
    assert_eq!(log.take(), ["child", "a", "b"]);
}

#[test]
fn p10_join_timeout_only_waits() {
    let pool = sized(1, 1).build().unwrap();
    let handle = pool.handle();
    let parent = pool.spawn(move || {
        let mut child = handle.spawn(|| 7).unwrap();
        (
            child.try_join(),
            child.join_timeout(Duration::from_millis(2)),
            child,
        )
    });
    let (tried, timed, child) = outcome(parent.unwrap()).unwrap();
    assert_eq!((tried, timed, outcome(child)), (None, None, Ok(7)));
}

#[test]
fn p10_an_inline_task_keeps_its_panic_and_its_deadline_to_itself() {
    let pool = sized(1, 1).build().unwrap();
    let handle = pool.handle();
    let parent = pool.spawn(move || {
        let panicked = handle.spawn(|| panic!("child")).unwrap().join();
        assert!(matches!(panicked, Err::<(), _>(TaskError::Panicked(_))));
        let late = handle.task().timeout(Duration::ZERO).spawn(forbidden);
        assert!(late.map_or(true, |late| late.join() == Err(TaskError::Expired)));
    });
    assert_eq!(outcome(parent.unwrap()), Ok(()));
    let stats = drain(&pool);
    assert_eq!((stats.completed, stats.panicked), (1, 1));
}

#[test]
fn p10_only_two_tasks_that_both_need_the_state_cannot_nest() {
    let pool = sized(1, 1).worker_state(|| 5_u8).build().unwrap();
    let handle = pool.handle();
    let stateful = move || handle.task().spawn_with(|n: &mut u8| *n).unwrap().join();
    let first = stateful.clone();
    let second = stateful.clone();
    let handle = pool.handle();

    assert_eq!(outcome(pool.spawn(stateful).unwrap()), Ok(Ok(5)));
    let both = pool.task().spawn_with(move |_: &mut u8| first());
    assert_eq!(outcome(both.unwrap()), Ok(Err(TaskError::WouldDeadlock)));

    pool.resize().queue_capacity(2).apply().unwrap();
    let through_a_plain_task = move |_: &mut u8| handle.spawn(second).unwrap().join();
    let nested = pool.task().spawn_with(through_a_plain_task);
    assert_eq!(
        outcome(nested.unwrap()),
        Ok(Ok(Err(TaskError::WouldDeadlock)))
    );
    assert_eq!(drain(&pool).cancelled, 2);
}

#[test]
fn p10_a_destructor_may_use_the_pool() {
    let pool = sized(1, 1)
        .when_full(WhenFull::EvictOldest)
        .build()
        .unwrap();
    let gate = Gate::default();
    let log = Log::new();
    gate.occupy(&pool, 1);
    let handle = pool.handle();
    let task = log.note("from the destructor");
    let captures = OnDrop::new(move || handle.execute(task).unwrap());
    pool.execute(captures.in_forbidden_task()).unwrap();
    pool.execute(forbidden).unwrap();
    gate.open();
    assert_eq!(
        (drain(&pool).evicted, log.take()),
        (2, vec!["from the destructor"])
    );
}

#[test]
fn p10_a_periodic_job_whose_captures_block_in_their_destructor_holds_up_one_worker_only() {
    let pool = sized(2, 0).prestart().build().unwrap();
    let scheduler = sluicegate::Scheduler::new(pool.handle());
    let running = Gate::default();
    let dropping = Gate::default();
    let (hold, captures) = (running.hold(), OnDrop::new(dropping.hold()));
    let every = scheduler.every(PATIENCE).first_after(Duration::ZERO);
    let job = every.start(move || _ = (&captures, hold())).unwrap();
    running.await_arrivals(1);
    job.cancel();
    running.open();
    dropping.await_arrivals(1);
    for n in 0..10 {
        assert_eq!(outcome(pool.spawn(move || n).unwrap()), Ok(n));
    }
}
