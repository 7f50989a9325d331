//! Closing and the forced stop.

use crate::support::*;
use sluicegate::{Cancel, Interrupted, Reason, TaskError, WhenFull, current};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

fn until_stopped() -> Result<(), Interrupted> {
    current().sleep(Duration::MAX)
}

#[test]
fn p6_a_submit_that_races_the_drop_is_refused_or_has_run() {
    explore(3, || {
        let [ran, terminated] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let runs = ran.clone();
        let ends = terminated.clone();
        let builder = sized(1, 0).on_terminated(move || _ = ends.fetch_add(1, SeqCst));
        let pool = builder.build().unwrap();
        let handle = pool.handle();
        let submitter =
            loom::thread::spawn(move || handle.execute(move || runs.store(1, SeqCst)).is_ok());
        drop(pool);
        let at_the_drop = (ran.load(SeqCst), terminated.load(SeqCst));
        assert_eq!(at_the_drop, (submitter.join().unwrap().into(), 1));
    });
}

#[test]
fn a_submit_races_the_forced_stop() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let handle = pool.handle();
        let submitter =
            loom::thread::spawn(move || handle.spawn(until_stopped).map_err(|no| no.reason()));
        let report = pool.shutdown(Duration::ZERO, Duration::MAX);
        assert!(report.terminated);
        let ending = submitter.join().unwrap().map(|task| task.join());
        match (ending, report.never_started, report.signalled) {
            (Err(Reason::Closed), 0, 0)
            | (Ok(Err(TaskError::ShutDown)), 1, 0)
            | (Ok(Ok(Err(Interrupted))), 0, 1) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn a_run_on_the_caller_races_the_forced_stop() {
    explore(3, || {
        let pool = sized(1, 0).when_full(WhenFull::CallerRuns).build().unwrap();
        let handle = pool.handle();
        let _place = block_on(pool.reserve()).unwrap();
        let submitter = loom::thread::spawn(move || handle.spawn(until_stopped).is_ok());
        let report = pool.shutdown(Duration::ZERO, Duration::MAX);
        assert!(report.terminated && report.still_running.is_empty());
        assert_eq!(report.is_clean(), report.signalled == 0);
        assert_eq!(report.signalled, submitter.join().unwrap().into());
    });
}

#[test]
fn p14_a_reservation_races_the_close() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let place = block_on(pool.reserve()).unwrap();
        let submitter = loom::thread::spawn(|| place.spawn(|| ()));
        pool.close();
        let result = submitter.join().unwrap().join();
        let stats = drain(&pool);
        match (result, stats.completed, stats.shut_down, stats.refused) {
            (Ok(()), 1, 0, 0) | (Err(TaskError::ShutDown), 0, 1, 0) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn p3_a_worker_a_cancel_and_the_forced_stop_race_for_one_task() {
    explore(1, || {
        let pool = sized(1, 0).build().unwrap();
        let task = pool.spawn(until_stopped).unwrap();
        let canceller = loom::thread::spawn(|| (task.cancel(), task.join()));
        let report = pool.shutdown(Duration::ZERO, Duration::MAX);
        match (canceller.join().unwrap(), report.never_started) {
            ((Cancel::Removed, Err(TaskError::Cancelled)), 0)
            | ((Cancel::TooLate, Err(TaskError::ShutDown)), 1)
            | ((Cancel::Signalled | Cancel::TooLate, Ok(Err(Interrupted))), 0) => {}
            other => panic!("{other:?}"),
        }
        assert_eq!(drain(&pool).accepted, 1);
    });
}
