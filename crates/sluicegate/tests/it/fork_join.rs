//! Fork/join pools.
#![cfg(feature = "rayon")]

use crate::support::{Gate, PATIENCE};
use rayon::prelude::*;
use sluicegate::{Cancel, Pool, Reason, TaskError, WhenFull, current};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

fn crew_of(threads: usize) -> Pool {
    Pool::builder("cpu").fork_join(threads).build().unwrap()
}

fn thread_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// Runs `piece` on both threads of a crew of two: neither half can end until the other is stolen.
fn on_both<T: Send>(piece: impl Fn() -> T + Sync) -> (T, T) {
    let both = Barrier::new(2);
    let half = || {
        both.wait();
        piece()
    };
    rayon::join(half, half)
}

#[test]
fn joins_and_parallel_iterators_use_the_pools_own_threads() {
    let pool = crew_of(2);
    let names = pool.spawn(|| on_both(thread_name)).unwrap().join().unwrap();
    assert_eq!(names, ("cpu-1".into(), "cpu-1.1".into()));

    let at_home = |n: &u64| thread_name().starts_with("cpu-1") && *n > 0;
    let sum = pool.spawn(move || (0..=10_000).into_par_iter().filter(at_home).sum::<u64>());
    assert_eq!(sum.unwrap().join(), Ok(50_005_000));
    assert_eq!((pool.stats().accepted, pool.stats().completed), (2, 2));
}

#[test]
fn each_worker_has_helpers_of_its_own() {
    let pool = Pool::builder("cpu")
        .threads(2)
        .fork_join(2)
        .build()
        .unwrap();
    let gate = Gate::default();
    let tasks = [gate.hold(), gate.hold()].map(|hold| {
        let piece = move || (hold(), thread_name()).1;
        pool.spawn(move || on_both(piece)).unwrap()
    });
    gate.await_arrivals(4);
    gate.open();
    for task in tasks {
        let (worker, helper) = task.join().unwrap();
        assert_eq!(helper, format!("{worker}.1"));
    }
}

#[test]
fn p1_root_jobs_are_bounded_and_never_run_on_the_caller() {
    let builder = Pool::builder("cpu").fork_join(4).queue_capacity(1);
    let pool = builder.when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let queued = pool.spawn(|| ()).unwrap();

    assert_eq!(pool.spawn(|| ()).unwrap_err().reason(), Reason::Full);
    assert_eq!(queued.cancel(), Cancel::Removed);
}

#[test]
fn a_cancel_reaches_every_piece_of_its_task_and_none_of_the_next() {
    let pool = crew_of(2);
    let gate = Gate::default();
    gate.open();
    let arrive = gate.hold();
    let piece = move || {
        arrive();
        current().sleep(PATIENCE).is_err()
    };
    let task = pool.spawn(move || on_both(piece)).unwrap();
    let next = pool.spawn(|| on_both(|| current().is_cancelled())).unwrap();

    gate.await_arrivals(2);
    assert_eq!(task.cancel(), Cancel::Signalled);
    assert_eq!(task.join(), Ok((true, true)));
    assert_eq!(next.join(), Ok((false, false)));
}

#[test]
fn p9_a_panic_in_a_piece_reaches_the_handle_and_a_detached_one_the_hook() {
    for threads in [1, 2] {
        let (report, reports) = mpsc::channel();
        let pool = Pool::builder("cpu")
            .fork_join(threads)
            .on_panic(move |panic| report.send(panic.message().to_owned()).unwrap())
            .build()
            .unwrap();
        let task = pool.spawn(|| rayon::join(|| (), || panic!("joined")));
        let Err(TaskError::Panicked(panic)) = task.unwrap().join() else {
            panic!("the task did not panic")
        };
        assert_eq!(panic.message(), "joined");

        pool.execute(|| rayon::spawn(|| panic!("detached")))
            .unwrap();
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), "detached");
        let size = pool.spawn(rayon::current_num_threads).unwrap();
        assert_eq!(size.join(), Ok(threads));
    }
}

#[test]
fn p10_a_piece_on_any_thread_may_join_a_task_of_its_own_pool() {
    let pool = crew_of(2);
    let handle = pool.handle();
    let task = pool.spawn(move || on_both(|| handle.spawn(|| 21).unwrap().join().unwrap()));
    assert_eq!(task.unwrap().join_timeout(PATIENCE), Some(Ok((21, 21))));
}

#[test]
fn p10_a_batch_inside_a_task_completes_though_the_pool_is_full() {
    let pool = Pool::builder("cpu").fork_join(2).queue_capacity(0);
    let pool = pool.build().unwrap();
    let handle = pool.handle();
    let sizes = pool.spawn(move || {
        let sizes = handle.batch().map(0..3, |_| rayon::current_num_threads());
        sizes.collect::<Result<Vec<_>, _>>()
    });
    assert_eq!(sizes.unwrap().join(), Ok(Ok(vec![2; 3])));
}

#[test]
fn p14_shutdown_stops_the_pieces_and_ends_the_helpers() {
    let stopped = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&stopped);
    let pool = Pool::builder("cpu")
        .fork_join(2)
        .on_thread_stop(move || _ = count.fetch_add(1, Ordering::Relaxed))
        .build()
        .unwrap();
    let gate = Gate::default();
    gate.open();
    let arrive = gate.hold();
    let piece = move || (arrive(), current().sleep(Duration::MAX)).1.is_err();
    let running = pool.spawn(move || on_both(piece)).unwrap();
    let queued = pool.spawn(|| ()).unwrap();

    gate.await_arrivals(2);
    assert!(pool.shutdown(Duration::ZERO, PATIENCE).terminated);
    assert_eq!(running.join(), Ok((true, true)));
    assert_eq!(queued.join(), Err(TaskError::ShutDown));
    assert_eq!(stopped.load(Ordering::Relaxed), 2);
}

#[test]
fn a_pool_that_has_ended_leaves_nothing_behind() {
    let held = Arc::new(());
    let by_the_hooks = Arc::clone(&held);
    let builder = Pool::builder("cpu").fork_join(3);
    let pool = builder
        .on_panic(move |_| drop(by_the_hooks.clone()))
        .build()
        .unwrap();
    pool.execute(|| _ = rayon::join(|| (), || ())).unwrap();
    drop(pool);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_crew_of_none_or_of_too_many_does_not_build() {
    for threads in [0, usize::MAX] {
        let error = Pool::builder("cpu").fork_join(threads).build().unwrap_err();
        assert_eq!(error.setting(), "fork_join");
    }
}
