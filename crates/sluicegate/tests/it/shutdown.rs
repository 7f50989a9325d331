//! Dropping, closing and shutting down (P6, P14).

use crate::support::*;
use sluicegate::{Pool, Reason, TaskError, WhenFull, current};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

const ZERO: Duration = Duration::ZERO;

#[test]
fn p6_a_dropped_handle_detaches_unless_told_to_cancel() {
    let pool = sized(1, 2).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    drop(pool.spawn(log.note("detached")).unwrap());
    drop(pool.spawn(log.note("cancelled")).unwrap().cancel_on_drop());
    gate.open();
    assert_eq!((drain(&pool).cancelled, log.take()), (1, vec!["detached"]));
}

#[test]
fn p6_dropping_the_pool_closes_it_and_finishes_its_work() {
    let log = Log::new();
    let stopped = log.clone();
    let pool = sized(1, 3)
        .on_thread_stop(move || stopped.push(3))
        .build()
        .unwrap();
    let gate = Gate::default();
    let handle = pool.handle();
    gate.occupy(&pool, 1);
    (0..3).for_each(|n| pool.execute(log.note(n)).unwrap());
    let dropping = std::thread::spawn(move || (drop(pool), log.take()).1);
    eventually("it closed", || handle.is_closed());
    assert_eq!(
        handle.execute(forbidden).unwrap_err().reason(),
        Reason::Closed
    );
    gate.open();
    assert_eq!(dropping.join().unwrap(), [0, 1, 2, 3]);
}

#[test]
fn p6_dropping_does_not_wait_after_a_shutdown_or_during_a_panic() {
    let ends: [fn(Pool); 3] = [
        |pool| drop(pool.shutdown(ZERO, ZERO)),
        |pool| drop(pool.shutdown_async(PATIENCE, PATIENCE)),
        |_pool| panic!("the owner fails"),
    ];
    for end in ends {
        let pool = sized(1, 0).build().unwrap();
        let gate = Gate::default();
        let held = gate.occupy(&pool, 1).remove(0);
        let owner = std::thread::spawn(move || end(pool));
        eventually("the drop returned", || owner.is_finished());
        gate.open();
        assert_eq!(outcome(held), Ok(()));
    }
}

#[test]
fn p6_a_task_may_drop_its_own_pool() {
    let log = Log::new();
    let terminated = log.clone();
    let builder = sized(1, 1).on_terminated(move || terminated.push("terminated"));
    let pool = builder.build().unwrap();
    let gate = Gate::default();
    let handle = pool.handle();
    let hold = gate.hold();
    handle.execute(move || (hold(), drop(pool)).1).unwrap();
    handle.execute(log.note("queued")).unwrap();
    gate.open();
    assert_eq!(log.await_events(2), ["queued", "terminated"]);
}

#[test]
fn p14_a_task_may_shut_its_own_pool_down() {
    let pool = Arc::new(sized(2, 0).prestart().build().unwrap());
    let own = Arc::clone(&pool);
    let task = pool.task().label("admin");
    let task = task.spawn(move || own.shutdown(Duration::MAX, Duration::MAX));
    let report = outcome(task.unwrap()).unwrap();
    assert_eq!(report.still_running[0].label.as_deref(), Some("admin"));
    assert!(!report.is_clean() && pool.await_termination(PATIENCE));
}

#[test]
fn a_shutdown_names_the_task_that_ignores_its_signal() {
    let drain = Duration::from_millis(10);
    let grace = Duration::from_millis(5);
    let pool = sized(1, 2).build().unwrap();
    let gate = Gate::default();
    let stuck = pool.task().label("stuck").spawn(gate.hold()).unwrap();
    gate.await_arrivals(1);
    let queued = [(); 2].map(|()| pool.spawn(forbidden).unwrap());

    let began = Instant::now();
    let report = pool.shutdown(drain, grace);
    assert!(began.elapsed() >= drain + grace);
    assert!(!report.is_clean() && !report.terminated);
    assert_eq!((report.never_started, report.signalled), (2, 1));
    let [task] = &report.still_running[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (task.label.as_deref(), &*task.thread),
        (Some("stuck"), "test-1")
    );
    assert!(task.age >= drain && report.to_string().contains(r#""stuck" on test-1"#));
    for mut task in queued {
        assert_eq!(task.try_join(), Some(Err(TaskError::ShutDown)));
    }
    gate.open();
    assert_eq!(outcome(stuck), Ok(()));
    assert_eq!(checked_stats(&pool).shut_down, 2);
}

#[test]
fn p14_unstarted_jobs_come_back_in_order() {
    let pool = sized(1, 4).worker_state(|| 0).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    pool.execute(log.note(1)).unwrap();
    pool.spawn(forbidden).unwrap();
    let stateful = log.clone();
    pool.task()
        .execute_with(move |n: &mut i32| stateful.push(*n))
        .unwrap();
    pool.task().label("last").execute(log.note(3)).unwrap();

    let report = pool.shutdown(ZERO, ZERO);
    assert_eq!(report.never_started, 4);
    assert_eq!(report.unstarted[2].label(), Some("last"));
    report
        .unstarted
        .into_iter()
        .for_each(|job| job.run_with(&mut 2));
    assert_eq!(log.take(), [1, 2, 3]);

    gate.open();
    let again = pool.shutdown(PATIENCE, ZERO);
    assert!(again.terminated && !again.is_clean() && again.unstarted.is_empty());
}

#[test]
fn p14_a_shutdown_returns_as_soon_as_nothing_is_left() {
    let pool = sized(1, 0).build().unwrap();
    let sleeper = pool
        .spawn(|| current().sleep(Duration::MAX).is_err())
        .unwrap();
    eventually("it started", || !pool.running().is_empty());
    let report = pool.shutdown(ZERO, Duration::MAX);
    assert!(
        report.terminated && !report.is_clean() && report.signalled == 1,
        "{report}"
    );
    assert_eq!((outcome(sleeper), shape(&pool)), (Ok(true), (0, 0, 0)));
}

#[test]
fn p14_a_pool_that_never_ran_a_task_needs_no_time() {
    let pool = sized(2, 2).build().unwrap();
    assert!(!pool.await_termination(ZERO));
    assert!(pool.shutdown(ZERO, ZERO).is_clean());
}

#[test]
fn p14_clean_means_that_the_threads_are_gone() {
    let gate = Gate::default();
    let pool = sized(1, 0)
        .on_thread_stop(gate.hold())
        .prestart()
        .build()
        .unwrap();
    let report = pool.shutdown(ZERO, ZERO);
    assert!(!report.is_clean() && report.still_running.is_empty());
    gate.open();
    drain(&pool);
}

#[test]
fn p14_an_unused_reservation_delays_nothing() {
    let pool = sized(1, 2).build().unwrap();
    let [spawned, executed, unused] = [(); 3].map(|()| block_on(pool.reserve()).unwrap());
    drain(&pool);
    assert_eq!(outcome(spawned.spawn(forbidden)), Err(TaskError::ShutDown));
    assert_eq!(
        executed.execute(forbidden).unwrap_err().reason(),
        Reason::Closed
    );
    drop(unused);
    let stats = checked_stats(&pool);
    assert_eq!((stats.shut_down, stats.reserved, stats.threads), (1, 0, 0));
}

#[test]
fn p14_the_async_form_drains_without_blocking() {
    let pool = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let queued = pool.spawn(|| 7).unwrap();
    let stopping = Polled::pending(pool.shutdown_async(Duration::MAX, Duration::MAX));
    assert!(pool.is_closed());
    gate.open();
    assert!(stopping.finish().is_clean());
    assert_eq!(outcome(queued), Ok(7));
}

#[test]
fn p14_dropping_the_async_form_forces_the_stop() {
    let pool = sized(1, 2).build().unwrap();
    let log = Log::new();
    let sleeper = pool
        .spawn(|| current().sleep(Duration::MAX).is_err())
        .unwrap();
    eventually("it started", || !pool.running().is_empty());
    let mut queued = pool.spawn(forbidden).unwrap();
    pool.execute(OnDrop::new(log.note("dropped")).in_forbidden_task())
        .unwrap();

    drop(Polled::pending(
        pool.shutdown_async(Duration::MAX, Duration::MAX),
    ));
    assert_eq!(queued.try_join(), Some(Err(TaskError::ShutDown)));
    assert_eq!(
        (outcome(sleeper), log.await_events(1)),
        (Ok(true), vec!["dropped"])
    );
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn a_submit_that_races_a_forced_stop_is_refused_resolved_or_signalled() {
    let policies = [
        WhenFull::Refuse,
        WhenFull::Wait(Duration::MAX),
        WhenFull::CallerRuns,
        WhenFull::Discard,
        WhenFull::EvictOldest,
    ];
    for policy in policies.repeat(40) {
        let pool = sized(1, 1).when_full(policy).build().unwrap();
        let start = Barrier::new(2);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                start.wait();
                let until_stopped = || current().sleep(PATIENCE).is_err();
                for task in [(); 4]
                    .map(|()| pool.spawn(until_stopped))
                    .into_iter()
                    .flatten()
                {
                    assert!(outcome(task).unwrap_or_else(|error| !error.started()));
                }
            });
            start.wait();
            assert!(pool.shutdown(ZERO, PATIENCE).terminated);
        });
    }
}

/// Starts `task` on a thread that submits it to a pool with no room and no worker.
fn run_on_a_caller<T: Send + 'static>(
    pool: &Pool,
    task: impl FnOnce() -> T + Send + 'static,
) -> std::thread::JoinHandle<Result<T, TaskError>> {
    let _place = block_on(pool.reserve()).unwrap();
    let handle = pool.handle();
    let submit = move || handle.task().when_full(WhenFull::CallerRuns).spawn(task);
    let caller = std::thread::spawn(|| outcome(submit().unwrap()));
    eventually("it started", || pool.stats().caller_runs == 1);
    caller
}

#[test]
fn a_task_on_its_caller_is_signalled_even_if_no_worker_is_left() {
    let pool = sized(1, 0).build().unwrap();
    let caller = run_on_a_caller(&pool, || current().sleep(PATIENCE).is_err());
    let report = pool.shutdown(ZERO, PATIENCE);
    assert!(
        report.terminated && !report.is_clean() && report.signalled == 1,
        "{report}"
    );
    assert_eq!(caller.join().unwrap(), Ok(true));
}

#[test]
fn p14_a_shutdown_is_not_clean_while_a_task_runs_on_its_caller() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    let caller = run_on_a_caller(&pool, gate.hold());
    let report = pool.shutdown(ZERO, ZERO);
    assert!(
        !report.is_clean() && report.still_running.len() == 1,
        "{report}"
    );
    gate.open();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(caller.join().unwrap(), Ok(()));
}

#[test]
fn p6_a_task_on_its_caller_may_drop_its_own_pool() {
    let pool = sized(1, 0).when_full(WhenFull::CallerRuns).build().unwrap();
    let handle = pool.handle();
    let _place = block_on(pool.reserve()).unwrap();
    let caller = std::thread::spawn(move || handle.execute(|| drop(pool)).unwrap());
    eventually("the drop returned", || caller.is_finished());
}

#[test]
fn p14_a_thread_local_that_blocks_in_its_destructor_cannot_stretch_a_shutdown() {
    thread_local!(static CONNECTION: std::cell::Cell<Option<OnDrop>> = const { std::cell::Cell::new(None) });
    let pool = Arc::new(sized(1, 0).build().unwrap());
    let gate = Gate::default();
    let connection = OnDrop::new(gate.hold());
    outcome(pool.spawn(|| CONNECTION.set(Some(connection))).unwrap()).unwrap();

    let owner = Arc::clone(&pool);
    let stopping = std::thread::spawn(move || owner.shutdown(ZERO, ZERO));
    eventually("it returned", || stopping.is_finished());
    assert!(!stopping.join().unwrap().is_clean());
    gate.open();
    drain(&pool);
}

#[test]
fn p6_a_dropped_or_detached_pool_accepts_the_follow_up_of_a_running_task() {
    for detaches in [false, true] {
        let pool = sized(2, 4).build().unwrap();
        let gate = Gate::default();
        let (handle, outside, hold) = (pool.handle(), pool.handle(), gate.hold());
        let task = pool.spawn(move || (hold(), handle.spawn(|| 7).unwrap().join()).1);
        std::thread::scope(|scope| {
            if detaches {
                pool.detach();
            } else {
                scope.spawn(|| drop(pool));
            }
            eventually("it has closed", || outside.stats().closed);
            assert!(outside.execute(forbidden).is_err());
            gate.open();
        });
        assert_eq!(outcome(task.unwrap()), Ok(Ok(7)));
    }
}

#[test]
fn p6_a_dropped_pool_does_not_wait_for_a_request() {
    let pool = sized(1, 1).build().unwrap();
    let request = sluicegate::Request::new();
    let handle = pool.handle();
    block_on(request.scope(pool.run(|| ()))).unwrap();
    drop(pool);
    assert_eq!(handle.stats().threads, 0);
    assert!(block_on(request.scope(handle.run(forbidden))).is_err());
}

#[cfg(feature = "tokio")]
#[test]
#[ignore = "a dropped pool waits for five seconds"]
fn p6_a_drop_does_not_deadlock_the_runtime_that_its_task_waits_for() {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let pool = sized(1, 1).build().unwrap();
        let (send, receive) = std::sync::mpsc::channel();
        tokio::spawn(async move { send.send(7) });
        let task = pool.spawn(move || receive.recv()).unwrap();
        drop(pool);
        assert_eq!(task.await, Ok(Ok(7)));
    });
}
