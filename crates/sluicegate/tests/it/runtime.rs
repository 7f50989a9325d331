//! Tasks inside their submitter's tokio runtime.

use crate::support::*;
use sluicegate::{Scheduler, TaskError};
use std::time::Duration;
use tokio::runtime::{Builder, Handle, Id};
use tokio::time::{Instant, sleep, timeout};

fn runtime_id() -> Option<Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

#[test]
fn each_task_is_in_its_own_submitters_runtime_or_in_none() {
    let pool = sized(1, 4).build().unwrap();
    for runtime in [(); 2].map(|()| Builder::new_current_thread().build().unwrap()) {
        let inside = runtime.block_on(pool.run(runtime_id));
        assert_eq!(inside, Ok(Some(runtime.handle().id())));
        assert!(runtime.block_on(pool.run(forbidden)).is_err());
        assert_eq!(outcome(pool.spawn(runtime_id).unwrap()), Ok(None));
    }
}

#[tokio::test]
async fn every_way_to_submit_carries_the_runtime() {
    let pool = sized(1, 8).build().unwrap();
    let log = Log::new();
    let note = || {
        let log = log.clone();
        move || log.push(runtime_id())
    };
    let scheduler = Scheduler::new(pool.handle());
    pool.execute(note()).unwrap();
    pool.reserve().await.unwrap().execute(note()).unwrap();
    assert!(
        pool.batch()
            .map([note()], |note| note())
            .all(|it| it.is_ok())
    );
    scheduler.after(Duration::ZERO, note()).unwrap();
    assert_eq!(log.await_events(4), [runtime_id(); 4]);
    let _job = scheduler
        .every(Duration::from_millis(1))
        .start(note())
        .unwrap();
    assert_eq!(log.await_events(2)[..2], [runtime_id(); 2]);

    let spawned = pool.run(|| [tokio::spawn(async { 7 })]).await;
    let [spawned] = spawned.unwrap();
    assert_eq!(spawned.await.unwrap(), 7);
}

#[tokio::test]
async fn a_task_that_leaks_a_runtime_guard_costs_no_worker() {
    let (pool, panics) = with_panic_log(sized(1, 1));
    let leak = || std::mem::forget(Handle::current().enter());
    assert_eq!(pool.run(leak).await, Ok(()));
    assert_eq!(panics.take().len(), 1);
    assert_eq!(pool.run(thread_name).await.unwrap(), "test-1");
}

#[test]
fn a_runtime_costs_a_task_no_allocation() {
    let pool = sized(1, 64).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let runtime = Builder::new_current_thread().build().unwrap();
    let _entered = runtime.enter();
    let submit = || allocation_counter::measure(|| pool.execute(|| ()).unwrap());
    // Now and then the queue grows.
    assert_eq!((0..64).map(|_| submit().count_total).min(), Some(0));
}

#[tokio::test(start_paused = true)]
async fn paused_time_stands_still_until_each_task_has_answered_and_no_longer() {
    let pool = sized(1, 1).hold_paused_time().build().unwrap();
    let began = Instant::now();
    let limit = Duration::from_secs(30);
    for n in 0..200 {
        assert_eq!(timeout(limit, pool.run(move || n)).await, Ok(Ok(n)));
    }
    assert_eq!(began.elapsed(), Duration::ZERO);

    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let cancelled = pool.spawn(forbidden).unwrap();
    pool.spawn(forbidden).unwrap_err();
    cancelled.cancel();
    assert_eq!(cancelled.await, Err(TaskError::Cancelled));
    gate.open();
    sleep(limit).await;
    assert_eq!(pool.stats().active, 0);
}
