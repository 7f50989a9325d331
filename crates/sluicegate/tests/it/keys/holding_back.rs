//! Slow keys are kept off the workers that quick ones need.

use super::*;

#[test]
fn slow_tasks_leave_a_worker_for_quick_ones_until_those_stop_coming() {
    let clock = ManualClock::new();
    let (pool, gate) = (sized(4, 50).clock(&clock).build().unwrap(), Gate::default());
    teach_with(pool.task().key("quick"), &clock, 300, MILLI);
    (0..10).for_each(|_| pool.task().key("slow").execute(gate.hold()).unwrap());
    gate.await_arrivals(3);
    teach_with(pool.task().key("quick"), &clock, 10, MILLI);
    assert_eq!(pool.stats().active, 3);
    clock.advance(Duration::from_secs(10));
    gate.await_arrivals(4);
}

#[test]
fn a_new_key_that_turns_out_to_be_quick_gets_the_idle_workers_at_once() {
    let clock = ManualClock::new();
    let pool = sized(4, 50).clock(&clock).prestart().build().unwrap();
    teach_with(pool.task().key("quick"), &clock, 300, MILLI);
    let (first, others) = (occupy_with(&pool, "new"), Gate::default());
    (0..4).for_each(|_| pool.task().key("new").execute(others.hold()).unwrap());
    others.await_arrivals(2);
    assert_eq!((pool.stats().active, pool.stats().queued), (3, 2));
    first.open();
    others.await_arrivals(4);
}
