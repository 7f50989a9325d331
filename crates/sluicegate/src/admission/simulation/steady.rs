//! What the admission modes and the deadline rules achieve over time.

use super::Setup;
use super::history::Fate::{self, Answered};
use super::history::History;
use super::traffic::Work::{Bimodal, Constant, Exponential};
use super::traffic::{Call, Traffic, Work};
use crate::Admission;
use std::ops::Range;

const ADAPTIVE: Setup = Setup {
    timeout: 40.0,
    ..Setup::of(8)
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
    setup.run(&traffic.calls)
}

/// The fates of calls, given as arrival and work, on one worker that knows tasks to take 1.
fn on_one_worker(timeout: f64, calls: &[(f64, f64)]) -> Vec<Fate> {
    let setup = Setup {
        workers: 1,
        core: 1,
        timeout,
        ..FIXED
    };
    let lessons = (0..9).map(|n| (f64::from(n), 1.0));
    let calls = lessons.chain(calls.iter().copied());
    let history = setup.run(
        &calls
            .map(|(at, work)| Call::at(at, work))
            .collect::<Vec<_>>(),
    );
    history.calls[9..].iter().map(|call| call.1).collect()
}

#[test]
fn exactly_the_tasks_that_can_finish_in_time_are_admitted() {
    let fates = on_one_worker(3.0, &[(10.0, 1.0); 4]);
    assert_eq!(
        fates,
        [
            Answered(11.0),
            Answered(12.0),
            Answered(13.0),
            Fate::Refused
        ]
    );
}

#[test]
fn a_task_too_near_its_deadline_gives_way_only_if_another_waits() {
    let (slow, late) = ((10.0, 3.5), (10.0, 0.25));
    assert_eq!(on_one_worker(4.0, &[slow, late])[1], Answered(13.75));
    let fates = on_one_worker(4.0, &[slow, late, (13.0, 1.0)]);
    assert_eq!(fates[1..], [Fate::Expired, Answered(14.5)]);
}

#[test]
fn one_outlier_does_not_cause_refusals() {
    let before = traffic(Constant).steady(0.5, 20.0).pause(2.0);
    let tasks = before.slowed(0.5, 0.25, 1_000.0).pause(2_000.0).burst(150);
    let outliers = tasks.calls.iter().filter(|task| task.work > 1.0);
    assert_ne!(outliers.count(), 0);
    assert_eq!(ADAPTIVE.run(&tasks.calls).count(Fate::Refused), 0);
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
            core: workers,
            admission: Admission::Adaptive,
            capacity,
            timeout: f64::INFINITY,
            ..ADAPTIVE
        };
        let span = 24_000.0 / workers as f64;
        let history = setup.run(&Traffic::new(workers, Exponential).steady(2.0, span).calls);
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
        let refused = history.calls.iter().find(|task| task.1 == Fate::Refused);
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
    assert_eq!(ADAPTIVE.run(&cold.calls).failed(0.0..1.0), 0.0);

    let after = traffic(Exponential).steady(10.0, 300.0).pause(20.0);
    let history = ADAPTIVE.run(&after.burst(150).calls);
    assert_eq!(history.failed(320.0..321.0), 0.0);
}

#[test]
fn a_spike_does_not_empty_the_queue_that_feeds_the_lull_after_it() {
    let waves = (0..50).fold(traffic(Exponential), |traffic, _| {
        traffic.steady(2.0, 20.0).steady(0.3, 20.0)
    });
    let goodput = ADAPTIVE.run(&waves.calls).goodput(SETTLED);
    assert!(goodput > 0.95, "{goodput}");
}

#[test]
fn service_resumes_when_a_slowdown_ends() {
    let spell = traffic(Constant)
        .steady(0.7, 200.0)
        .slowed(0.7, 100.0, 20.0);
    let history = ADAPTIVE.run(&spell.steady(0.7, 100.0).calls);
    assert!(history.failed(200.0..300.0) > 0.9);
    // The last slow tasks hold their workers for 20 more, and so do those queued behind them.
    assert!(history.failed(345.0..400.0) < 0.01);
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
