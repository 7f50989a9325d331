//! Waiting for room.

use crate::support::*;
use sluicegate::{Pool, Reason, WhenFull};
use std::time::Duration;

fn waiting_pool(capacity: usize) -> Pool {
    let builder = sized(1, capacity).when_full(WhenFull::Wait(Duration::MAX));
    builder.build().unwrap()
}

#[test]
fn p7_a_blocked_submitter_races_the_end_of_a_task() {
    explore(3, || {
        let pool = waiting_pool(1);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(drain(&pool).completed, 3);
    });
}

#[test]
fn p7_a_blocked_and_an_async_submitter_are_both_served() {
    explore_while_open(1, || {
        let pool = waiting_pool(0);
        pool.execute(|| ()).unwrap();
        let run = pool.run(|| 1);
        let other = loom::thread::spawn(|| block_on(run));
        assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
        assert_eq!(other.join().unwrap(), Ok(1));
        pool
    });
}

#[test]
fn p7_a_waiter_races_a_worker_that_retires() {
    explore_while_open(3, || {
        let builder = sized(0, 0).max_threads(1).keep_alive(Duration::ZERO);
        let pool = builder
            .when_full(WhenFull::Wait(Duration::MAX))
            .build()
            .unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!(block_on(pool.run(|| 1)), Ok(1));
        pool
    });
}

#[test]
fn a_waiter_that_is_dropped_as_it_is_served_passes_its_turn_on() {
    explore(3, || {
        let pool = waiting_pool(0);
        pool.execute(|| ()).unwrap();
        let [mut first, mut second] = [(); 2].map(|()| Box::pin(pool.reserve()));
        let early = poll_once(first.as_mut());
        assert!(poll_once(second.as_mut()).is_pending());
        drop((first, early));
        drop(block_on(second).unwrap());
        drain(&pool);
    });
}

#[test]
fn p7_a_waiter_races_the_close() {
    explore(2, || {
        let pool = waiting_pool(0);
        let place = block_on(pool.reserve()).unwrap();
        let handle = pool.handle();
        let blocked = loom::thread::spawn(move || handle.execute(|| ()).map_err(|no| no.reason()));
        let reserve = pool.reserve();
        let polled = loom::thread::spawn(|| block_on(reserve).map(drop).map_err(|no| no.reason()));
        pool.close();
        assert_eq!(
            [blocked, polled].map(|waiter| waiter.join().unwrap()),
            [Err(Reason::Closed); 2]
        );
        drop(place);
        drain(&pool);
    });
}
