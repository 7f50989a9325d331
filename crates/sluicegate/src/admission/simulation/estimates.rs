//! Evidence that is thin, old or about other work must not make the pool refuse.

use super::history::Fate;
use super::traffic::Work::{Constant, Mixed};
use super::traffic::{Call, Traffic};
use super::{ENDLESS, SECOND, Setup, nanos};
use crate::error::Reason;
use crate::policy::Admission;
use crate::task::Class;
use crate::time::NEVER;
use std::time::Duration;

const MILLISECOND: f64 = SECOND / 1_000.0;

/// A pool with this time-out, in each mode that uses the whole queue until it sheds.
fn pools(workers: usize, timeout: f64) -> [Setup; 3] {
    [Admission::Auto, Admission::Adaptive, Admission::Fixed].map(|admission| Setup {
        admission,
        timeout,
        ..Setup::of(workers)
    })
}

fn burst(count: usize, arrival: f64, work: f64) -> impl Iterator<Item = Call> {
    std::iter::repeat_n(Call::at(arrival, work), count)
}

#[test]
fn a_slow_start_refuses_nothing_later() {
    for slow_tasks in [1, 4, 8] {
        let patient = |call| Call {
            timeout: Some(ENDLESS),
            ..call
        };
        let start_up = burst(slow_tasks, 0.0, 10.0 * SECOND).map(patient);
        let bursts = (0..20)
            .flat_map(|n| burst(20, (10.01 + 0.1 * f64::from(n)) * SECOND, 2.0 * MILLISECOND));
        let calls: Vec<_> = start_up.chain(bursts).collect();
        for pool in pools(slow_tasks.max(4), SECOND) {
            assert_eq!(pool.run(&calls).failed(0.0..ENDLESS), 0.0);
        }
    }
}

#[test]
fn one_write_that_waited_for_a_lock_does_not_refuse_the_next_ten() {
    for earlier in [0, 30] {
        let before = (0..earlier).map(|n| Call::at(f64::from(n) * MILLISECOND, MILLISECOND));
        let blocked = Call::at(SECOND, 2.5 * SECOND);
        let later = burst(10, 3.6 * SECOND, MILLISECOND);
        let calls: Vec<_> = before.chain([blocked]).chain(later).collect();
        for pool in pools(1, 5.0 * SECOND) {
            assert_eq!(pool.run(&calls).failed(0.0..ENDLESS), 0.0);
        }
    }
}

#[test]
fn a_pool_that_has_rested_after_an_outage_serves_a_burst_whole() {
    let timeout = 4.0;
    for stops in [false, true] {
        let outage = Traffic::new(4, Constant).slowed(2.0, 200.0, 3.0 * timeout);
        let rested = 200.0 + 24.0 * timeout;
        let calls: Vec<_> = (outage.calls.into_iter())
            .chain(burst(100, rested, 0.04))
            .collect();
        for pool in pools(4, timeout) {
            let history = Setup { stops, ..pool }.run(&calls);
            assert_eq!(
                (history.failed(0.0..200.0), history.failed(rested..ENDLESS)),
                (1.0, 0.0)
            );
        }
    }
}

#[test]
fn rare_slow_tasks_get_their_answers_in_time_too() {
    for workers in [2, 8] {
        let calls = Traffic::new(workers, Mixed).steady(2.0, 3_000.0).calls;
        for pool in &pools(workers, 40.0)[..2] {
            let history = pool.run(&calls);
            let useful =
                history.useful_time(1_200.0..3_000.0) / history.busy_time(1_200.0..3_000.0);
            assert!(useful >= 0.95, "{pool:?}: {useful}");
        }
    }
}

#[test]
fn retry_after_grows_while_every_worker_hangs() {
    let mut gate = Setup::of(2)
        .run(&Traffic::new(2, Constant).burst(20).calls)
        .gate;
    for _ in 0..2 {
        gate.accepted(0, Class::default(), NEVER);
        gate.started(0, Class::default(), false);
    }
    let mut hint_after = |seconds| {
        gate.advance(nanos(10.0 + seconds * SECOND));
        gate.refusal(Reason::Full).retry_after()
    };
    let expected = [25, 1_000, 3_000].map(Duration::from_millis);
    assert_eq!([0.0, 1.0, 3.0].map(&mut hint_after), expected);
}

#[test]
fn quick_work_is_not_judged_by_the_slow_work_beside_it() {
    let export = |call| Call {
        label: 1,
        timeout: Some(ENDLESS),
        ..call
    };
    let look_up = |call| Call { label: 2, ..call };
    let round = |n| {
        let start = f64::from(n) * 401.0 * MILLISECOND;
        let exports = burst(14, start, 400.0 * MILLISECOND).map(export);
        exports.chain(burst(10, start + MILLISECOND, 2.0 * MILLISECOND).map(look_up))
    };
    let calls: Vec<_> = (0..20).flat_map(round).collect();
    for pool in pools(16, 100.0 * MILLISECOND) {
        assert_eq!(pool.run(&calls).failed(0.0..ENDLESS), 0.0);
    }
}

#[test]
fn a_spike_beside_a_batch_is_forgotten_within_a_second() {
    for workers in [2, 8] {
        let before = Traffic::new(workers, Constant).steady(0.3, SECOND);
        let traffic = before.steady(10.0, 4.0 * SECOND).steady(0.3, 10.0 * SECOND);
        for pool in &pools(workers, SECOND)[..2] {
            let history = Setup { batch: 4, ..*pool }.run(&traffic.calls);
            assert!(history.failed(SECOND..5.0 * SECOND) > 0.5);
            assert_eq!(history.failed(6.0 * SECOND..ENDLESS), 0.0, "{pool:?}");
        }
    }
}

#[test]
fn an_elastic_pool_grows_before_tasks_are_lost() {
    let calls = Traffic::new(3, Constant).steady(1.0, 5.0 * SECOND).calls;
    for pool in pools(8, 15.0) {
        let history = Setup { core: 1, ..pool }.run(&calls);
        assert_eq!(history.failed(0.0..ENDLESS), 0.0);
    }
    // With no deadline, the first caller who leaves is the only warning.
    let history = Setup {
        core: 1,
        patience: 15.0,
        ..Setup::of(8)
    }
    .run(&calls);
    assert!(history.count(Fate::Left) < 10 && history.count(Fate::Refused) == 0);
}
