//! What the admission modes and the deadline rules achieve over time.

use super::traffic::Work::{Bimodal, Constant, Exponential};
use super::traffic::{Task, Traffic, Work};
use super::{Fate, History, Setup};
use crate::Admission;
use std::ops::Range;

const ADAPTIVE: Setup = Setup {
    workers: 8,
    capacity: 200,
    admission: Admission::Adaptive,
    timeout: 40.0,
    stops: false,
};
const FIXED: Setup = Setup {
    admission: Admission::Fixed,
    ..ADAPTIVE
};
const SETTLED: Range<f64> = 400.0..2_000.0;

fn traffic(work: Work) -> Traffic {
    Traffic::new(ADAPTIVE.workers, work)
}

fn steady(setup: Setup, work: Work, load: f64) -> History {
    let traffic = Traffic::new(setup.workers, work).steady(load, SETTLED.end);
    setup.run(&traffic.tasks)
}

/// The fates of tasks, given as arrival and work, on one worker.
fn on_one_worker(timeout: f64, tasks: &[(f64, f64)]) -> Vec<Fate> {
    let setup = Setup {
        workers: 1,
        timeout,
        ..FIXED
    };
    let tasks = tasks.iter().map(|&(arrival, work)| Task { arrival, work });
    let history = setup.run(&tasks.collect::<Vec<_>>());
    history.records.iter().map(|record| record.1).collect()
}

fn ran(start: f64, end: f64) -> Fate {
    Fate::Ran { start, end }
}

#[test]
fn the_door_admits_exactly_the_tasks_that_can_finish_in_time() {
    let burst = (2.0, 1.0);
    let fates = on_one_worker(3.0, &[(0.0, 1.0), burst, burst, burst, burst]);
    let expected = [ran(2.0, 3.0), ran(3.0, 4.0), ran(4.0, 5.0), Fate::Refused];
    assert_eq!(fates[1..], expected);
}

#[test]
fn a_task_too_near_its_deadline_gives_way_only_if_another_waits() {
    let (first, slow, late) = ((0.0, 1.0), (2.0, 3.5), (2.0, 1.0));
    assert_eq!(on_one_worker(4.0, &[first, slow, late])[2], ran(5.5, 6.5));
    let fates = on_one_worker(4.0, &[first, slow, late, (5.0, 1.0)]);
    assert_eq!(fates[2..], [Fate::Expired, ran(5.5, 6.5)]);
}

#[test]
fn one_outlier_does_not_close_the_door() {
    let before = traffic(Constant).steady(0.5, 20.0).pause(2.0);
    let tasks = before.slowed(0.5, 0.25, 1_000.0).pause(2_000.0).burst(150);
    let outliers = tasks.tasks.iter().filter(|task| task.work > 1.0);
    assert_ne!(outliers.count(), 0);
    assert_eq!(ADAPTIVE.run(&tasks.tasks).count(Fate::Refused), 0);
}

#[test]
fn goodput_stays_at_capacity_under_any_overload() {
    for work in [Constant, Exponential, Bimodal] {
        for timeout in [40.0, 4.0] {
            for (load, least) in [(1.2, 0.90), (2.0, 0.95), (10.0, 0.95)] {
                let history = steady(
                    Setup {
                        timeout,
                        ..ADAPTIVE
                    },
                    work,
                    load,
                );
                let goodput = history.goodput(SETTLED);
                assert!(goodput >= least, "{work:?} {timeout} {load}x: {goodput}");
            }
        }
    }
}

#[test]
fn overload_adds_little_waiting_where_a_watermark_adds_its_whole_queue() {
    let unloaded = steady(ADAPTIVE, Exponential, 0.3).p99(SETTLED);
    let watermark = Setup {
        admission: Admission::Watermark(0.8),
        ..ADAPTIVE
    };
    for load in [2.0, 10.0] {
        let p99 = |setup| steady(setup, Exponential, load).p99(SETTLED);
        assert!(p99(ADAPTIVE) < 1.5 * unloaded);
        assert!(p99(ADAPTIVE) < p99(watermark) / 3.0);
    }
}

#[test]
fn the_limit_needs_no_deadline_and_suits_any_size_of_pool() {
    for (workers, capacity, longest_p99) in [(1, 200, 16.0), (2, 16, 9.0), (32, 5_000, 6.0)] {
        let setup = Setup {
            workers,
            capacity,
            timeout: f64::INFINITY,
            ..ADAPTIVE
        };
        let span = 24_000.0 / workers as f64;
        let history = setup.run(&Traffic::new(workers, Exponential).steady(2.0, span).tasks);
        let settled = span * 0.75..span;
        let (goodput, p99) = (history.goodput(settled.clone()), history.p99(settled));
        assert!(
            goodput > 0.97 && p99 < longest_p99,
            "{workers}: {goodput} {p99}"
        );
    }
}

#[test]
fn the_limit_is_short_soon_after_the_first_refusal() {
    for load in [2.0, 10.0] {
        let history = steady(ADAPTIVE, Exponential, load);
        let refused = history.records.iter().find(|task| task.1 == Fate::Refused);
        let soon = refused.unwrap().0.arrival + 50.0;
        let p99 = history.p99(soon..soon + 100.0);
        assert!(p99 < 7.0, "{load}x: {p99}");
    }
}

#[test]
fn nothing_is_refused_below_capacity() {
    for work in [Constant, Exponential] {
        assert_eq!(steady(ADAPTIVE, work, 0.9).failed(0.0..SETTLED.end), 0.0);
    }
}

#[test]
fn a_burst_is_served_whole_on_a_cold_pool_and_soon_after_overload() {
    let cold = traffic(Exponential).burst(150);
    assert_eq!(ADAPTIVE.run(&cold.tasks).failed(0.0..1.0), 0.0);

    let after = traffic(Exponential).steady(10.0, 300.0).pause(20.0);
    let history = ADAPTIVE.run(&after.burst(150).tasks);
    assert_eq!(history.failed(320.0..321.0), 0.0);
}

#[test]
fn a_spike_does_not_empty_the_queue_that_feeds_the_lull_after_it() {
    let waves = (0..50).fold(traffic(Exponential), |traffic, _| {
        traffic.steady(2.0, 20.0).steady(0.3, 20.0)
    });
    let goodput = ADAPTIVE.run(&waves.tasks).goodput(SETTLED);
    assert!(goodput > 0.95, "{goodput}");
}

#[test]
fn service_resumes_when_a_slowdown_ends() {
    let spell = traffic(Constant)
        .steady(0.7, 200.0)
        .slowed(0.7, 100.0, 20.0);
    let history = ADAPTIVE.run(&spell.steady(0.7, 100.0).tasks);
    assert!(history.failed(200.0..300.0) > 0.9);
    // The last slow tasks hold their workers for some 20 more.
    assert!(history.failed(325.0..400.0) < 0.01);
}

#[test]
fn tasks_stopped_at_their_deadline_do_not_make_work_look_short() {
    let setup = Setup {
        timeout: 4.0,
        stops: true,
        ..FIXED
    };
    let goodput = steady(setup, Exponential, 3.0).goodput(SETTLED);
    assert!(goodput > 0.8, "{goodput}");
}
