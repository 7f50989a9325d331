//! The limit on a key's running tasks, and the order that a limit of one keeps.

use super::*;

#[test]
fn order_within_a_key_outranks_priority() {
    let pool = ordered(4, 50);
    let log = Log::new();
    let gate = occupy_with(&pool, "k");
    let priorities = [
        Priority::Low,
        Priority::High,
        Priority::Normal,
        Priority::High,
    ];
    for (n, priority) in priorities.into_iter().enumerate() {
        pool.task()
            .key("k")
            .priority(priority)
            .execute(log.note(n))
            .unwrap();
    }
    gate.open();
    assert_eq!(log.await_events(4), [0, 1, 2, 3]);
}

#[test]
fn the_limit_is_for_each_key_and_spares_tasks_without_one() {
    let pool = untimed(sized(8, 50).max_per_key(2));
    let gate = Gate::default();
    for _ in 0..3 {
        for options in [pool.task().key(1), pool.task().key(2), pool.task()] {
            options.execute(gate.hold()).unwrap();
        }
    }
    gate.await_arrivals(7);
    assert_eq!((pool.stats().active, pool.stats().queued), (7, 2));
    gate.open();
    assert_eq!(drain(&pool).completed, 9);
}

#[test]
fn a_limit_of_zero_is_an_error() {
    assert!(sized(1, 1).max_per_key(0).build().is_err());
}

#[test]
fn tasks_that_wait_for_their_key_start_no_thread() {
    let pool = untimed(
        sized(1, 20)
            .max_threads(8)
            .growth(sluicegate::Growth::ThreadsFirst)
            .max_per_key(1),
    );
    let _gate = occupy_with(&pool, "k");
    let waiting = flood(&pool, "k").len();
    assert_eq!(shape(&pool), (1, 1, waiting));
    let _other = occupy_with(&pool, "other");
    assert_eq!(shape(&pool), (2, 2, waiting));
}

#[test]
fn a_key_goes_on_after_a_panic_a_cancel_and_an_expiry() {
    let clock = ManualClock::new();
    let log = Log::new();
    let pool = sized(2, 50).max_per_key(1).clock(&clock).build().unwrap();
    let gate = occupy_with(&pool, "k");
    let options = || pool.task().key("k");
    let cancelled = options().spawn(forbidden).unwrap();
    let expired = options().timeout(MILLI).spawn(forbidden).unwrap();
    let abandoned = Polled::pending(options().run(forbidden));
    let panicked = options().spawn(|| panic!("planned")).unwrap();
    options().execute(log.note("last")).unwrap();

    assert_eq!(cancelled.cancel(), Cancel::Removed);
    drop(abandoned);
    clock.advance(2 * MILLI);
    assert_eq!(outcome(expired), Err(TaskError::Expired));
    assert_eq!(shape(&pool).2, 2);
    gate.open();
    assert_eq!(panic_message::<()>(panicked), "planned");
    assert_eq!(log.await_events(1), ["last"]);
}

#[test]
fn a_task_that_has_timed_out_keeps_its_key_until_it_returns() {
    let clock = ManualClock::new();
    let gate = Gate::default();
    let pool = sized(2, 50).max_per_key(1).clock(&clock).build().unwrap();
    let late = pool
        .task()
        .key("k")
        .timeout(MILLI)
        .spawn(gate.hold())
        .unwrap();
    gate.await_arrivals(1);
    let next = pool.task().key("k").spawn(|| ()).unwrap();
    clock.advance(2 * MILLI);
    let late = outcome(late);
    outcome(pool.spawn(|| ()).unwrap()).unwrap();
    let queued = pool.stats().queued;
    gate.open();
    assert_eq!(
        (late, queued, outcome(next)),
        (Err(TaskError::TimedOut), 1, Ok(()))
    );
}

#[test]
fn a_caller_runs_a_task_only_when_its_key_is_free() {
    let pool = untimed(sized(1, 0).max_per_key(1).when_full(WhenFull::CallerRuns));
    let _gate = occupy_with(&pool, "busy");
    assert!(pool.task().key("busy").spawn(forbidden).is_err());
    let here = pool.task().key("free").spawn(thread_name).unwrap();
    assert_eq!(outcome(here), Ok(thread_name()));
}

#[test]
fn a_task_on_its_caller_keeps_its_key_from_the_workers() {
    let pool = untimed(sized(1, 0).max_per_key(1));
    let on_caller = Gate::default();
    let busy = occupy_with(&pool, "busy");
    std::thread::scope(|scope| {
        let hold = on_caller.hold();
        scope.spawn(|| {
            pool.task()
                .key("k")
                .when_full(WhenFull::CallerRuns)
                .execute(hold)
                .ok()
                .unwrap()
        });
        on_caller.await_arrivals(1);
        busy.open();
        eventually("the worker was free", || pool.stats().active == 0);
        let next = pool.task().key("k").spawn(|| ());
        let queued = pool.stats().queued;
        on_caller.open();
        assert_eq!((outcome(next.unwrap()), queued), (Ok(()), 1));
    });
}

#[test]
fn a_retiring_worker_begins_again_for_a_task_that_waits_for_its_key() {
    let starting = Gate::default();
    let stopping = Gate::default();
    let builder = sized(0, 0).max_threads(1).keep_alive(Duration::ZERO);
    let builder = builder.max_per_key(1).on_thread_start(starting.hold());
    let pool = untimed(builder.on_thread_stop(stopping.hold()));
    starting.open();
    let busy = occupy_with(&pool, "busy");
    std::thread::scope(|scope| {
        let on_caller = Gate::default();
        let task = pool.task().key("k").when_full(WhenFull::CallerRuns);
        let hold = on_caller.hold();
        scope.spawn(|| task.execute(hold).ok().unwrap());
        on_caller.await_arrivals(1);
        busy.open();
        stopping.await_arrivals(1);

        let next = pool.task().key("k").spawn(|| ()).unwrap();
        let stats = pool.stats();
        stopping.open();
        starting.await_arrivals(2);
        on_caller.open();
        assert_eq!((stats.threads, stats.queued), (1, 1));
        assert_eq!(outcome(next), Ok(()));
    });
}

#[test]
fn joining_a_later_task_of_one_s_own_key_would_deadlock() {
    let pool = ordered(2, 10);
    let handle = pool.handle();
    let parent = pool.task().key("k").spawn(move || {
        let own = handle
            .task()
            .key("k")
            .priority(Priority::High)
            .spawn(|| 1)
            .unwrap()
            .join();
        (own, handle.task().key("other").spawn(|| 2).unwrap().join())
    });
    assert_eq!(
        outcome(parent.unwrap()),
        Ok((Err(TaskError::WouldDeadlock), Ok(2)))
    );
    drain(&pool);
}

#[test]
fn a_joiner_on_the_only_worker_overtakes_nothing() {
    let pool = ordered(1, 10);
    let log = Log::new();
    let handle = pool.handle();
    let notes = [1, 2, 3].map(|n| log.note(n));
    let parent = pool.spawn(move || {
        let [_, _, last] = notes.map(|note| handle.task().key("k").spawn(note).ok().unwrap());
        last.join()
    });
    assert_eq!(outcome(parent.unwrap()), Ok(Ok(())));
    assert_eq!(log.take(), [1, 2, 3]);
}

#[test]
fn a_joiner_waits_for_a_key_that_runs_elsewhere() {
    let pool = ordered(2, 10);
    let log = Log::new();
    let gate = Gate::default();
    let (joining, joins) = mpsc::channel();
    let hold = gate.hold();
    let first = log.note(1);
    pool.task()
        .key("k")
        .spawn(move || (hold(), first()))
        .unwrap();
    gate.await_arrivals(1);
    let second = pool.task().key("k").spawn(log.note(2)).unwrap();
    let joiner = pool
        .spawn(move || (joining.send(()), second.join()).1)
        .unwrap();
    joins.recv().unwrap();
    gate.open();
    assert_eq!((outcome(joiner), log.take()), (Ok(Ok(())), vec![1, 2]));
}

#[test]
fn a_joiner_waits_for_its_own_key_while_another_of_its_tasks_can_end() {
    let pool = untimed(sized(2, 10).max_per_key(2));
    let gate = occupy_with(&pool, "k");
    let handle = pool.handle();
    let parent = move || handle.task().key("k").spawn(|| 1).unwrap().join();
    let mut parent = pool.task().key("k").spawn(parent).unwrap();
    eventually("the child was submitted", || pool.stats().accepted == 3);
    assert_eq!(parent.join_timeout(20 * MILLI), None);
    gate.open();
    assert_eq!(outcome(parent), Ok(Ok(1)));
}

#[test]
fn joining_one_s_own_key_through_a_running_task_would_deadlock() {
    for parent_waits_first in [false, true] {
        let pool = ordered(2, 10);
        let first = Gate::default();
        let second = Gate::default();
        let handle = pool.handle();
        let hold_parent = first.hold();
        let hold_child = second.hold();
        let parent = pool.task().key("k").spawn(move || {
            let child = handle.clone().spawn(move || {
                hold_child();
                handle.task().key("k").spawn(forbidden).unwrap().join()
            });
            hold_parent();
            child.unwrap().join()
        });
        let mut parent = parent.unwrap();
        let mut gates = [second, first];
        gates.iter().for_each(|gate| gate.await_arrivals(1));
        gates.rotate_left(usize::from(parent_waits_first));
        gates[0].open();
        assert_eq!(parent.join_timeout(10 * MILLI), None);
        gates[1].open();
        assert_eq!(outcome(parent), Ok(Ok(Err(TaskError::WouldDeadlock))));
    }
}

#[test]
fn two_keys_that_join_each_other_do_not_hang() {
    let pool = ordered(2, 10);
    let gate = Gate::default();
    let parents = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let handle = pool.handle();
        let hold = gate.hold();
        let task = move || {
            hold();
            handle.task().key(other).spawn(|| ()).unwrap().join()
        };
        pool.task().key(own).spawn(task).unwrap()
    });
    gate.await_arrivals(2);
    gate.open();
    let ends = parents.map(|parent| outcome(parent).unwrap());
    assert!(ends.contains(&Err(TaskError::WouldDeadlock)), "{ends:?}");
}

#[test]
fn a_resize_starts_only_what_the_keys_allow() {
    let pool = ordered(1, 20);
    let gate = Gate::default();
    for key in [1, 1, 1, 2, 2, 3] {
        pool.task().key(key).execute(gate.hold()).unwrap();
    }
    pool.resize().threads(6).apply().unwrap();
    gate.await_arrivals(3);
    assert_eq!(shape(&pool), (3, 3, 3));
    pool.resize().threads(1).queue_capacity(0).apply().unwrap();
    gate.open();
    assert_eq!(drain(&pool).completed, 6);
}

#[test]
fn a_closed_pool_finishes_the_tasks_that_wait_for_their_key() {
    let pool = ordered(3, 20);
    let log = Log::new();
    let gate = occupy_with(&pool, "k");
    (0..5).for_each(|n| pool.task().key("k").execute(log.note(n)).unwrap());
    outcome(pool.spawn(|| ()).unwrap()).unwrap();
    pool.close();
    let refused = block_on(pool.task().key("k").run(forbidden));
    assert!(matches!(refused, Err(Error::Refused(no)) if no.reason() == Reason::Closed));
    gate.open();
    drain(&pool);
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_forced_shutdown_accounts_for_the_tasks_that_wait_for_their_key() {
    let pool = sized(2, 20).max_per_key(1).build().unwrap();
    let _gate = occupy_with(&pool, "k");
    let waiting = Priority::ALL.map(|priority| {
        pool.task()
            .key("k")
            .priority(priority)
            .spawn(forbidden)
            .unwrap()
    });
    let report = pool.shutdown(Duration::ZERO, Duration::ZERO);
    assert_eq!((report.never_started, report.still_running.len()), (3, 1));
    assert_eq!(
        waiting.map(outcome),
        [const { Err(TaskError::ShutDown) }; 3]
    );
    assert!(
        pool.stats()
            .priorities
            .iter()
            .all(|stats| stats.queued == 0)
    );
}
