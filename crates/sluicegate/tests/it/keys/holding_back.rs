//! Slow keys are kept off the workers that quick ones need.

use super::*;

/// Has one worker busy with the key "quick" for `count` milliseconds.
fn run_quick_tasks(pool: &Pool, clock: &ManualClock, count: usize) {
    for _ in 0..count {
        let clock = clock.clone();
        let task = pool.task().key("quick").spawn(move || clock.advance(MILLI));
        outcome(task.unwrap()).unwrap();
    }
}

#[test]
fn slow_tasks_leave_a_worker_for_quick_ones_until_those_stop_coming() {
    let clock = ManualClock::new();
    let (pool, gate) = (sized(4, 50).clock(&clock).build().unwrap(), Gate::default());
    run_quick_tasks(&pool, &clock, 300);
    (0..10).for_each(|_| pool.task().key("slow").execute(gate.hold()).unwrap());
    gate.await_arrivals(3);
    run_quick_tasks(&pool, &clock, 10);
    assert_eq!(pool.stats().active, 3);
    clock.advance(Duration::from_secs(10));
    gate.await_arrivals(4);
}

#[test]
fn a_new_key_that_turns_out_to_be_quick_gets_the_idle_workers_at_once() {
    let clock = ManualClock::new();
    let pool = sized(4, 50).clock(&clock).prestart().build().unwrap();
    run_quick_tasks(&pool, &clock, 300);
    let (first, others) = (occupy_with(&pool, "new"), Gate::default());
    (0..4).for_each(|_| pool.task().key("new").execute(others.hold()).unwrap());
    others.await_arrivals(2);
    assert_eq!((pool.stats().active, pool.stats().queued), (3, 2));
    first.open();
    others.await_arrivals(4);
}
