//! Changing the limits of a running pool (P13).

use crate::support::*;
use sluicegate::{Handle, Reason, WhenFull};
use std::time::Duration;

fn limits(pool: &Handle) -> (usize, usize, usize) {
    let stats = pool.stats();
    (stats.core_threads, stats.max_threads, stats.capacity)
}

#[test]
fn a_resize_applies_whole_or_not_at_all() {
    let pool = sized(2, 5).max_threads(4).build().unwrap();
    let resizer = pool.resizer();
    let to = |threads, max| resizer.resize().threads(threads).max_threads(max);
    to(8, 16).apply().unwrap();
    assert_eq!(limits(&pool), (8, 16, 5));
    to(1, 1).apply().unwrap();
    let invalid = to(5, 3).queue_capacity(9).keep_alive(Duration::ZERO);
    assert_eq!(invalid.apply().unwrap_err().setting(), "max_threads");
    assert_eq!(limits(&pool), (1, 1, 5));
    assert_eq!(pool.stats().keep_alive, Duration::from_secs(30));
}

#[test]
fn p13_nobody_sees_half_a_resize() {
    let pool = sized(1, 1).build().unwrap();
    std::thread::scope(|scope| {
        let resizing = scope.spawn(|| {
            (1..2000).for_each(|n| pool.resize().threads(n).queue_capacity(n).apply().unwrap());
        });
        while !resizing.is_finished() {
            let (threads, max_threads, capacity) = limits(&pool);
            assert_eq!((threads, max_threads), (capacity, capacity));
        }
    });
}

#[test]
fn p13_max_threads_follows_threads_until_it_is_set() {
    let pool = sized(2, 0).build().unwrap();
    pool.resize().threads(6).apply().unwrap();
    assert_eq!(limits(&pool), (6, 6, 0));
    pool.resize().max_threads(7).apply().unwrap();
    pool.resize().threads(1).apply().unwrap();
    assert_eq!(limits(&pool), (1, 7, 0));
}

#[test]
fn p13_growing_takes_up_a_backlog_at_once() {
    let pool = sized(1, 5).build().unwrap();
    let gate = Gate::default();
    (0..6).for_each(|_| pool.execute(gate.hold()).unwrap());
    pool.resize().threads(3).apply().unwrap();
    assert_eq!(shape(&pool), (3, 3, 3));
    pool.resize()
        .max_threads(9)
        .queue_capacity(1)
        .apply()
        .unwrap();
    assert_eq!(shape(&pool), (5, 5, 1));
    gate.await_arrivals(5);
}

#[test]
fn p13_shrinking_drops_neither_tasks_nor_reservations() {
    let pool = sized(3, 3).build().unwrap();
    let gate = Gate::default();
    (0..5).for_each(|_| pool.execute(gate.hold()).unwrap());
    let place = block_on(pool.reserve()).unwrap();
    gate.await_arrivals(3);
    pool.resize().threads(1).queue_capacity(0).apply().unwrap();
    assert_eq!(shape(&pool), (3, 3, 2));

    let evicting = pool.task().when_full(WhenFull::EvictOldest);
    assert_eq!(
        evicting.execute(forbidden).unwrap_err().reason(),
        Reason::Full
    );
    let reserved = place.spawn(|| 7);
    gate.open();
    assert_eq!(outcome(reserved), Ok(7));
    assert_eq!(drain(&pool).completed, 6);
}

#[test]
fn p13_surplus_threads_end_after_their_task_even_under_a_backlog() {
    let pool = sized(3, 9).build().unwrap();
    let first = Gate::default();
    let backlog = Gate::default();
    first.occupy(&pool, 3);
    (0..9).for_each(|_| pool.execute(backlog.hold()).unwrap());
    pool.resize().threads(1).apply().unwrap();
    first.open();
    eventually("one thread was left", || shape(&pool) == (1, 1, 8));
    backlog.await_arrivals(1);
}

#[test]
fn p13_sleeping_threads_follow_the_new_limits() {
    let builder = sized(4, 0).keep_alive(Duration::MAX).prestart();
    let pool = builder.build().unwrap();
    pool.resize().threads(1).max_threads(3).apply().unwrap();
    eventually("the surplus one ended", || shape(&pool).0 == 3);
    pool.resize().keep_alive(Duration::ZERO).apply().unwrap();
    eventually("the extra ones retired", || shape(&pool).0 == 1);
    assert_eq!(outcome(pool.spawn(|| 1).unwrap()), Ok(1));
}

#[test]
fn p13_a_queue_can_lose_its_bound_while_tasks_with_deadlines_wait() {
    let pool = sized(1, 4).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let task = pool.task().timeout(PATIENCE).spawn(|| 7).unwrap();
    pool.resize().queue_capacity(usize::MAX).apply().unwrap();
    gate.open();
    assert_eq!(outcome(task), Ok(7));
}
