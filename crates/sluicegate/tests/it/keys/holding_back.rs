//! Slow keys are kept off the workers that quick ones need, and only under overload.

use super::*;
use std::sync::{Arc, Barrier};

#[test]
fn a_slow_flood_leaves_a_worker_for_quick_tasks_until_those_stop_coming() {
    let clock = ManualClock::new();
    let pool = sized(4, 50).clock(&clock).build().unwrap();
    let gate = Gate::default();
    let quick = |count| teach_with(pool.task().key("quick"), &clock, count, MILLI);
    let slow = || pool.task().key("slow");
    teach_with(slow(), &clock, 2, 50 * MILLI);
    quick(300);
    slow().execute(gate.hold()).unwrap();
    for _ in 0..10 {
        (0..100).for_each(|_| _ = slow().refuse());
        quick(60);
    }

    (0..9).for_each(|_| slow().execute(gate.hold()).unwrap());
    gate.await_arrivals(2);
    quick(10);
    assert!(pool.stats().active < 4);
    clock.advance(Duration::from_secs(2));
    gate.await_arrivals(4);
}

#[test]
fn a_health_check_keeps_no_worker_from_tasks_that_wait_for_each_other() {
    for workers in [2, 4] {
        let clock = ManualClock::new();
        let pool = sized(workers, 50).clock(&clock).build().unwrap();
        teach(&pool, &clock, 20, 100 * MILLI);
        for _ in 0..300 {
            let check = pool.task().key("health").priority(Priority::High);
            teach_with(check, &clock, 1, MILLI / 100);
            clock.advance(MILLI);
        }
        let barrier = Arc::new(Barrier::new(workers));
        let meet = |barrier: Arc<Barrier>| pool.spawn(move || _ = barrier.wait()).unwrap();
        let tasks: Vec<_> = std::iter::repeat_n(barrier, workers).map(meet).collect();
        assert!(tasks.into_iter().all(|task| outcome(task).is_ok()));
    }
}
