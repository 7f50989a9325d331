//! The figures that a pool reports (P12), and the memory that it takes.

use crate::support::*;
use allocation_counter::measure;
use sluicegate::{Admission, Cancel, Outcome, Reason, WhenFull};
use std::time::Duration;

#[test]
fn p12_a_joined_task_is_counted_and_its_room_is_free() {
    let pool = sized(1, 0).build().unwrap();
    for n in 1..2000 {
        pool.spawn(|| ()).unwrap().join().unwrap();
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.active), (n, 0));
    }
}

#[test]
fn p12_a_task_bound_for_a_starting_worker_is_active() {
    let starting = Gate::default();
    let pool = sized(1, 1)
        .on_thread_start(starting.hold())
        .build()
        .unwrap();
    let starting = starting;
    (0..2).for_each(|_| pool.execute(|| ()).unwrap());
    starting.await_arrivals(1);
    assert_eq!((shape(&pool), pool.running()), ((1, 1, 1), vec![]));
}

#[test]
fn p12_each_outcome_is_counted_once_for_the_pool_and_for_its_label() {
    let pool = sized(1, 1).build().unwrap();
    let task = || pool.task().label("job");
    outcome(task().spawn(|| ()).unwrap()).unwrap();
    panic_message(task().spawn(forbidden).unwrap());
    outcome(task().spawn(|| sluicegate::current().fail()).unwrap()).unwrap();

    let gate = Gate::default();
    gate.occupy(&pool, 1);
    task().spawn(forbidden).unwrap().cancel();
    task().execute(forbidden).unwrap();
    task()
        .when_full(WhenFull::EvictOldest)
        .execute(forbidden)
        .unwrap();
    task()
        .when_full(WhenFull::Discard)
        .execute(forbidden)
        .unwrap();
    task()
        .when_full(WhenFull::CallerRuns)
        .execute(|| ())
        .unwrap();
    task().execute(forbidden).unwrap_err();
    _ = pool.shutdown(Duration::ZERO, Duration::ZERO);
    task().execute(forbidden).unwrap_err();

    let stats = checked_stats(&pool);
    for &end in Outcome::ALL {
        let expected = u64::from(!matches!(end, Outcome::Expired | Outcome::TimedOut));
        assert_eq!(
            [stats.count(end), stats.labels[0].count(end)],
            [expected; 2],
            "{end:?}"
        );
    }
    assert_eq!(
        (stats.accepted, stats.caller_runs, stats.refused),
        (8, 1, 2)
    );
    assert_eq!(stats.labels[0].refusals, stats.refusals);
    assert_eq!(
        [Reason::Full, Reason::Closed].map(|why| stats.refusals.count(why)),
        [1, 1]
    );
}

#[test]
fn p12_the_histograms_tell_waiting_from_running() {
    let pause = Duration::from_millis(5);
    let pool = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    pool.task().label("runs").execute(gate.hold()).unwrap();
    gate.await_arrivals(1);
    pool.task().label("waits").execute(|| ()).unwrap();
    eventually("time passed", || {
        pool.stats().oldest_queued > Some(2 * pause)
    });
    assert!(pool.stats().oldest_running > Some(pause));
    gate.open();
    let stats = drain(&pool);
    assert!(stats.labels[0].run_time.sum() > pause && stats.labels[1].wait_time.sum() > pause);
    assert_eq!((stats.oldest_queued, stats.oldest_running), (None, None));
}

#[test]
fn p12_endless_labels_share_one_entry() {
    let pool = sized(1, 1000).build().unwrap();
    (0..1000).for_each(|n| pool.task().label(n.to_string()).execute(|| ()).unwrap());
    let labels = drain(&pool).labels;
    assert_eq!((labels.len(), &*labels[64].label), (65, "(other)"));
    assert_eq!(labels[64].count(Outcome::Completed), 1000 - 64);
}

#[test]
fn a_refusal_allocates_nothing() {
    for admission in [
        Admission::Fixed,
        Admission::Watermark(0.5),
        Admission::Adaptive,
    ] {
        let pool = sized(1, 2).admission(admission).build().unwrap();
        let gate = Gate::default();
        while pool.execute(gate.hold()).is_ok() {}
        let captures = [0_u8; 1024];
        let with_options = || pool.task().label("job").timeout(PATIENCE);
        // The first sight of a label or a deadline sets things up.
        with_options().execute(forbidden).unwrap_err();

        let allocations = measure(|| {
            assert!(pool.execute(forbidden).is_err());
            assert!(pool.spawn(move || captures).is_err());
            assert!(with_options().spawn(move || captures).is_err());
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            assert!(
                std::pin::pin!(pool.run(move || captures))
                    .poll(&mut context)
                    .is_ready()
            );
        });
        assert_eq!(allocations.count_total, 0, "{admission:?}");
    }
}

#[test]
fn endless_spawn_and_cancel_takes_bounded_memory() {
    for timeout in [Duration::MAX, Duration::from_secs(3600)] {
        let pool = sized(1, 3).timeout(timeout).build().unwrap();
        let gate = Gate::default();
        gate.occupy(&pool, 1);
        // With a live task before it and another after it, a cancelled one is at neither end.
        pool.execute(|| ()).unwrap();
        let allocations = measure(|| {
            let mut last = pool.spawn(forbidden).unwrap();
            for _ in 0..10_000 {
                let middle = std::mem::replace(&mut last, pool.spawn(forbidden).unwrap());
                assert_eq!(middle.cancel(), Cancel::Removed);
            }
            last.cancel();
        });
        assert!(allocations.bytes_max < 8 * 1024, "{allocations:?}");
    }
}

#[test]
fn a_large_queue_takes_its_memory_on_demand() {
    let allocations = measure(|| {
        let pool = sized(1, 1 << 30).build().unwrap();
        pool.execute(|| ()).unwrap();
    });
    assert!(allocations.bytes_max < 64 * 1024, "{allocations:?}");
}
