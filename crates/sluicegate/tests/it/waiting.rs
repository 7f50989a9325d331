//! Waiting for room, blocked or async (P7).

use crate::support::*;
use sluicegate::{Cancel, Error, Handle, Pool, Reason, WhenFull};
use std::time::Duration;

fn waiting_pool(threads: usize, capacity: usize) -> Pool {
    let builder = sized(threads, capacity).when_full(WhenFull::Wait(PATIENCE));
    builder.build().unwrap()
}

#[track_caller]
fn await_waiters(pool: &Handle, count: usize) {
    eventually("they were in line", || pool.stats().waiting == count);
}

#[test]
fn a_served_waiter_that_is_dropped_passes_its_place_on() {
    let pool = waiting_pool(1, 0);
    let place = block_on(pool.reserve()).unwrap();
    let first = Polled::pending(pool.reserve());
    let second = Polled::pending(pool.run(|| 2));

    drop(place);
    assert!(first.is_woken() && !second.is_woken());
    drop(first);
    assert_eq!(second.finish(), Ok(2));
    let stats = drain(&pool);
    assert_eq!((stats.accepted, stats.reserved, stats.waiting), (1, 0, 0));
}

#[test]
fn p7_a_run_that_nobody_polls_keeps_no_place() {
    let pool = waiting_pool(1, 0);
    let place = block_on(pool.reserve()).unwrap();
    let forgotten = Polled::pending(pool.run(|| 1));
    let second = Polled::pending(pool.run(|| 2));

    drop(place);
    assert_eq!(second.finish(), Ok(2));
    assert_eq!(forgotten.finish(), Ok(1));
}

#[test]
fn a_waiter_that_is_dropped_leaves_the_line() {
    let pool = waiting_pool(1, 0);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let first = Polled::pending(pool.reserve());
    let second = Polled::pending(pool.run(|| 2));
    drop(first);
    assert_eq!(pool.stats().waiting, 1);
    gate.open();
    assert_eq!(second.finish(), Ok(2));
}

#[test]
fn a_wait_that_runs_out_is_refused_and_leaves_no_waiter() {
    let brief = Duration::from_millis(2);
    let pool = waiting_pool(1, 0);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    for task in [
        pool.task().when_full(WhenFull::Wait(Duration::ZERO)),
        pool.task().when_full(WhenFull::Wait(brief)),
        pool.task().timeout(brief),
    ] {
        let refused = task.clone().spawn(|| 42).unwrap_err();
        assert_eq!(refused.reason(), Reason::Full);
        assert_eq!(refused.into_inner()(), 42);
        let run = block_on(task.run(forbidden));
        assert!(matches!(run, Err(Error::Refused(no)) if no.reason() == Reason::Full));
        assert_eq!(pool.stats().waiting, 0);
    }
    gate.open();
    let stats = drain(&pool);
    assert_eq!((stats.accepted, stats.refused, stats.reserved), (1, 6, 0));
}

#[test]
fn p7_blocked_and_async_waiters_share_one_line() {
    let pool = waiting_pool(1, 0);
    let log = Log::new();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    std::thread::scope(|scope| {
        for n in 0..6 {
            let pool = &pool;
            let task = log.note(n);
            scope.spawn(move || match n % 3 {
                0 => pool.execute(task).unwrap(),
                1 => block_on(pool.run(task)).unwrap(),
                _ => block_on(pool.reserve()).unwrap().execute(task).unwrap(),
            });
            await_waiters(pool, n + 1);
        }
        gate.open();
    });
    assert_eq!(log.await_events(6), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn p7_a_newcomer_cannot_take_a_waiters_place() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    let held = gate.occupy(&pool, 1).remove(0);
    let waiter = Polled::pending(pool.reserve());
    gate.open();
    outcome(held).unwrap();
    assert_eq!(pool.execute(forbidden).unwrap_err().reason(), Reason::Full);
    assert_eq!(outcome(waiter.finish().unwrap().spawn(|| 1)), Ok(1));
}

#[test]
fn p7_room_from_a_cancel_or_a_resize_reaches_a_waiter() {
    let pool = waiting_pool(1, 1);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let queued = pool.spawn(forbidden).unwrap();
    std::thread::scope(|scope| {
        let frees: [&dyn Fn(); 3] = [
            &|| assert_eq!(queued.cancel(), Cancel::Removed),
            &|| pool.resize().queue_capacity(2).apply().unwrap(),
            &|| pool.resize().threads(2).apply().unwrap(),
        ];
        for free_a_place in frees {
            let waiter = scope.spawn(|| pool.execute(gate.hold()).unwrap());
            await_waiters(&pool, 1);
            free_a_place();
            waiter.join().unwrap();
        }
    });
    gate.await_arrivals(2);
    assert_eq!(shape(&pool), (2, 2, 2));
}

#[test]
fn p7_a_waiter_is_served_though_a_pool_of_quick_tasks_stalls() {
    let pool = waiting_pool(1, 8);
    (0..2000).for_each(|_| pool.execute(|| ()).unwrap());
    let first = Gate::default();
    let rest = Gate::default();
    first.occupy(&pool, 1);
    (0..8).for_each(|_| pool.execute(rest.hold()).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| pool.execute(|| ()).unwrap());
        await_waiters(&pool, 1);
        first.open();
    });
    assert_eq!(shape(&pool), (1, 1, 8));
}

#[test]
fn p7_closing_refuses_every_waiter() {
    let pool = waiting_pool(1, 0);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let reserve = Polled::pending(pool.reserve());
    let run = Polled::pending(pool.run(forbidden));
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| pool.spawn(|| 42).unwrap_err());
        await_waiters(&pool, 3);
        pool.close();
        let refused = blocked.join().unwrap();
        assert_eq!(refused.reason(), Reason::Closed);
        assert_eq!(refused.into_inner()(), 42);
    });
    assert_eq!(reserve.finish().unwrap_err().reason(), Reason::Closed);
    assert!(matches!(run.finish(), Err(Error::Refused(no)) if no.reason() == Reason::Closed));
}

#[test]
fn p7_run_submits_at_its_first_poll() {
    let pool = sized(1, 1).build().unwrap();
    drop(pool.run(forbidden));
    let run = pool.run(thread_name);
    assert_eq!(pool.stats().accepted, 0);
    assert_eq!(block_on(run).unwrap(), "test-1");
}

#[tokio::test]
async fn p7_one_async_thread_carries_many_waiters() {
    let pool = waiting_pool(1, 1);
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let runs: Vec<_> = (0..100)
        .map(|n| tokio::spawn(pool.run(move || n)))
        .collect();
    while pool.stats().waiting < 99 {
        tokio::task::yield_now().await;
    }
    gate.open();
    for (n, run) in runs.into_iter().enumerate() {
        assert_eq!(run.await.unwrap(), Ok(n));
    }
}
