//! The default pool under callers who leave, and under requests of several steps.

use super::history::Fate;
use super::traffic::Traffic;
use super::traffic::Work::{Constant, Exponential, Mixed};
use super::{ENDLESS, SECOND, Setup, nanos};
use crate::admission::gate::{Gate, Verdict};
use crate::policy::Admission;
use crate::task::Class;
use crate::time::NEVER;
use std::ops::Range;

const PATIENCE: f64 = 40.0;
const SETTLED: Range<f64> = 400.0..1_000.0;

fn impatient(workers: usize) -> Setup {
    Setup {
        patience: PATIENCE,
        ..Setup::of(workers)
    }
}

#[test]
fn goodput_holds_when_callers_leave_whatever_the_pools_own_time_out() {
    for workers in [2, 8] {
        for work in [Constant, Exponential, Mixed] {
            for load in [1.5, 2.0, 10.0] {
                let traffic = Traffic::new(workers, work).steady(load, SETTLED.end);
                for timeout in [ENDLESS, 2.0 * PATIENCE, PATIENCE / 2.0] {
                    let setup = Setup {
                        timeout,
                        ..impatient(workers)
                    };
                    let goodput = setup.run(&traffic.calls).goodput(SETTLED);
                    // Two slow tasks stop a small pool, and then no length of queue does better.
                    let least = match (workers, work) {
                        (2, Mixed) => 0.88,
                        (_, Mixed) if timeout < PATIENCE => 0.94,
                        _ => 0.95,
                    };
                    assert!(
                        goodput >= least,
                        "{workers} {work:?} {load}x {timeout}: {goodput}"
                    );
                }
            }
        }
    }
}

#[test]
fn an_explicit_fixed_queue_stays_exact_although_callers_leave() {
    let setup = Setup {
        admission: Admission::Fixed,
        ..impatient(2)
    };
    let mut history = setup.run(&Traffic::new(2, Constant).steady(2.0, SETTLED.end).calls);
    assert!(history.goodput(SETTLED) < 0.1);
    assert_eq!(room_for(&mut history.gate, true), 202);
}

#[test]
fn a_few_callers_who_leave_early_cause_no_refusals() {
    for workers in [2, 8] {
        let traffic = Traffic::new(workers, Exponential).steady(0.9, 2_000.0);
        assert_eq!(
            impatient(workers).run(&traffic.calls).count(Fate::Refused),
            0
        );

        let mut calls = Traffic::new(workers, Exponential)
            .steady(0.75, 2_000.0)
            .calls;
        (calls.iter_mut().step_by(5)).for_each(|call| call.patience = Some(0.5));
        let history = impatient(workers).run(&calls);
        assert!(history.count(Fate::Left) > calls.len() / 10);
        assert_eq!(history.count(Fate::Refused), 0);
    }
}

/// How many tasks with no deadline an idle pool takes in one go.
fn room_for(gate: &mut Gate, may_be_abandoned: bool) -> usize {
    let class = Class {
        may_be_abandoned,
        ..Class::default()
    };
    let mut room = 0;
    while gate.decide(class, NEVER, 0) == Verdict::Accept {
        gate.accepted(0, class, NEVER);
        room += 1;
    }
    room
}

#[test]
fn work_that_nobody_gives_up_on_has_the_whole_queue_after_an_overload() {
    for workers in [2, 8] {
        let flood = Traffic::new(workers, Constant).steady(5.0, 500.0).calls;
        let after_flood = || {
            Setup {
                patience: 10.0,
                ..Setup::of(workers)
            }
            .run(&flood)
            .gate
        };
        assert!(room_for(&mut after_flood(), true) < 200);
        assert_eq!(room_for(&mut after_flood(), false), workers + 200);

        let mut gate = after_flood();
        gate.advance(nanos(500.0 + 3.0 * SECOND));
        assert_eq!(room_for(&mut gate, true), workers + 200);
    }
}

#[test]
fn a_request_that_has_begun_is_not_refused_midway() {
    for workers in [2, 8] {
        let with_deadline = Setup {
            timeout: PATIENCE,
            ..Setup::of(workers)
        };
        for setup in [impatient(workers), with_deadline, Setup::of(workers)] {
            for (steps, load) in [(2, 2.0), (3, 10.0), (5, 2.0), (5, 10.0)] {
                let traffic = Traffic::new(workers, Exponential).of_steps(steps);
                let history = setup.run(&traffic.steady(load, SETTLED.end).calls);
                let goodput = history.goodput(SETTLED);
                assert!(goodput >= 0.95, "{setup:?} {steps} {load}x: {goodput}");
                assert_eq!(history.count(Fate::RefusedMidway), 0);
            }
        }
    }
}

#[test]
fn one_caller_who_leaves_does_not_shorten_the_queue_for_good() {
    let mut calls = Traffic::new(2, Constant).steady(2.0, 1_000.0).calls;
    calls[1_000].patience = Some(1.0);
    let history = Setup::of(2).run(&calls);
    assert!(
        history.p99(900.0..1_000.0) > 100.0,
        "the queue is full again"
    );
}
