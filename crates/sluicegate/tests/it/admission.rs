//! The admission modes on real pools. The simulator tests how they behave over time.

use crate::support::Gate;
use sluicegate::{Admission, ManualClock, Pool, Reason};
use std::collections::VecDeque;

/// Submits held tasks until one is refused, and says why.
fn fill(pool: &Pool, gate: &Gate) -> Reason {
    let mut refusals = (0..10_000).filter_map(|_| pool.execute(gate.hold()).err());
    refusals.next().expect("the pool is bounded").reason()
}

#[test]
fn a_watermark_refuses_as_overloaded_and_counts_it() {
    for (share, capacity, mark) in [(0.8, 200, 160), (0.07, 100, 7), (0.5, 3, 2), (1e-12, 9, 1)] {
        let pool = Pool::fixed("db", 2).queue_capacity(capacity);
        let pool = pool.admission(Admission::Watermark(share)).build().unwrap();
        let gate = Gate::default();

        assert_eq!(fill(&pool, &gate), Reason::Overloaded);
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.limit, stats.refused), (mark, mark, 1));
        assert_eq!(stats.refusals.count(Reason::Overloaded), 1);
    }
}

#[test]
fn a_watermark_outside_zero_to_one_does_not_build() {
    for share in [0.0, 1.0, f64::NAN, -0.5, 80.0, f64::INFINITY] {
        let built = Pool::builder("db").admission(Admission::Watermark(share));
        assert_eq!(built.build().unwrap_err().setting(), "admission");
    }
}

#[test]
fn a_limit_grows_the_pool_before_it_refuses() {
    let pool = Pool::single("db").max_threads(3).queue_capacity(10);
    let pool = pool.admission(Admission::Watermark(0.5)).build().unwrap();
    let gate = Gate::default();

    assert_eq!(fill(&pool, &gate), Reason::Overloaded);
    assert_eq!((pool.stats().threads, pool.stats().queued), (3, 5));
}

#[test]
fn without_a_queue_every_mode_hands_off_and_without_a_bound_only_fixed_builds() {
    for mode in [Admission::Watermark(0.8), Admission::Adaptive] {
        let builder = || Pool::fixed("db", 2).admission(mode);
        assert!(builder().unbounded_queue().build().is_err());

        let pool = builder().queue_capacity(0).build().unwrap();
        let gate = Gate::default();
        assert_eq!(fill(&pool, &gate), Reason::Full);
        assert_eq!((pool.stats().active, pool.stats().queued), (2, 0));
    }
}

#[test]
fn an_adaptive_pool_is_a_plain_queue_until_it_has_overflowed_for_long() {
    let clock = ManualClock::new();
    let pool = Pool::single("db").queue_capacity(100).clock(&clock);
    let pool = pool.admission(Admission::Adaptive).build().unwrap();
    let mut tasks = VecDeque::new();
    let refill = |tasks: &mut VecDeque<_>| {
        tasks.extend(std::iter::from_fn(|| {
            let gate = Gate::default();
            Some((pool.spawn(gate.hold()).ok()?, gate))
        }));
    };

    refill(&mut tasks);
    assert_eq!((pool.stats().queued, pool.stats().limit), (100, 100));
    for ended in 0..750 {
        assert!(ended > 500 || pool.stats().limit == 100);
        let (task, gate) = tasks.pop_front().unwrap();
        gate.open();
        task.join().unwrap();
        refill(&mut tasks);
    }
    let stats = pool.stats();
    assert!(stats.queued <= 10 && stats.limit <= 10, "{stats:?}");
    assert_eq!(fill(&pool, &Gate::default()), Reason::Overloaded);
}
