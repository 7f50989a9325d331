//! Worker state that can fail to build.

use crate::support::*;
use sluicegate::{Builder, Outcome, Request, Scheduler, TaskError};
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// The state is the number of the first attempt that succeeds. The worker's start is attempt 0.
fn failing(attempts: u32) -> Builder {
    let made = AtomicU32::new(0);
    sized(1, 4).try_worker_state(move || match made.fetch_add(1, Ordering::SeqCst) {
        attempt if attempt < attempts => Err(io::Error::from(ErrorKind::ConnectionRefused)),
        attempt => Ok(attempt),
    })
}

fn read(state: &mut u32) -> u32 {
    *state
}

#[test]
fn a_task_gets_the_cause_without_starting_and_the_next_tries_again() {
    let (pool, panics) = with_panic_log(failing(2));
    let request = Request::new();
    let task = request.enter(|| pool.task().spawn_with(|_: &mut u32| forbidden()));
    let error = outcome(task.unwrap()).unwrap_err();
    assert!(!error.started() && !request.started());
    drop(request);
    #[cfg(feature = "tower")]
    assert_eq!(
        sluicegate::http::Failure::find(&error).unwrap().status(),
        503
    );
    let TaskError::StateFailed(cause) = error else {
        panic!("{error}")
    };
    let cause = cause.into_inner().downcast::<io::Error>().unwrap();
    assert_eq!(cause.kind(), ErrorKind::ConnectionRefused);

    assert_eq!(
        outcome(pool.spawn(|| "needs none").unwrap()),
        Ok("needs none")
    );
    assert_eq!(outcome(pool.task().spawn_with(read).unwrap()), Ok(2));
    assert_eq!(
        outcome(block_on(pool.reserve()).unwrap().spawn_with(read)),
        Ok(2)
    );
    let stats = drain(&pool);
    assert_eq!(
        (stats.failed, stats.completed, panics.take().len()),
        (1, 3, 0)
    );
}

#[test]
fn tasks_with_no_handle_count_as_failed_and_a_periodic_job_goes_on() {
    let ends = Log::new();
    let runs = Log::new();
    let end_log = ends.clone();
    let run_log = runs.clone();
    let pool = failing(3).on_outcome(move |end| end_log.push(end.outcome));
    let pool = pool.build().unwrap();
    pool.task().execute_with(|_: &mut u32| forbidden()).unwrap();
    let scheduler = Scheduler::new(pool.handle());
    let every = scheduler.every(Duration::from_millis(1)).stop_on_panic();
    let job = every
        .start_with(move |state: &mut u32| run_log.push(*state))
        .unwrap();
    assert_eq!(runs.await_events(1)[0], 3);
    assert_eq!(ends.await_events(2)[..2], [Outcome::Failed; 2]);
    assert_eq!(job.stats().panicked, 0);
}

#[test]
fn a_prestarted_pool_is_not_built_without_its_state() {
    let error = failing(1).prestart().build().unwrap_err();
    assert!(error.to_string().contains("connection refused"), "{error}");
    assert!(failing(0).prestart().build().is_ok());
}
