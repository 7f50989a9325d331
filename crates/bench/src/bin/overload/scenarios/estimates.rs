//! What a pool has seen of run times is too thin, too old, or about other work.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use sluicegate::{Admission, Builder, Pool};
use sluicegate_bench::{Arrival, RunTimes, Traffic, figure};

use super::script::{Calls, NO_LIMIT, burst, bursts, clock, out_of, served};
use super::{Scenario, Setup};
use crate::contestants::{Server, pool, semaphore, with_deadlines, without_deadlines};
use crate::tables::judged;

pub(super) const ALL: &[Scenario] = &[
    Scenario::new("slow start", slow_start).with_peer(),
    Scenario::new("outage", outage).with_peer(),
    Scenario::new("locked first write", locked_write)
        .with_peer()
        .on(&[1]),
    Scenario::new("exports and look-ups", exports)
        .with_peer()
        .on(&[16]),
    Scenario::new("elastic pool", elastic).with_peer().on(&[8]),
    Scenario::new("spike beside a batch, deadlines", |setup| {
        spike(setup, pool(setup.workers), with_deadlines, 200.0)
    }),
    Scenario::new("spike beside a batch, callers who leave", |setup| {
        spike(setup, pool(setup.workers), without_deadlines, 200.0)
    }),
    Scenario::new("spike beside a batch, Adaptive", |setup| {
        let pool = pool(setup.workers).admission(Admission::Adaptive);
        spike(setup, pool, without_deadlines, NO_LIMIT)
    }),
    Scenario::new("lone batch", lone_batch),
    Scenario::new("hang: retry_after at 0.1, 1 and 2.9 s, ms", hang),
];

impl Setup {
    /// The pool, which is told each caller's deadline; or the peer.
    fn server(self, pool: Builder) -> Result<Server> {
        if self.is_peer {
            return semaphore(self.workers);
        }
        Ok(with_deadlines(pool.build()?))
    }

    /// Tasks of equal length that arrive at random, at a multiple of capacity.
    pub(super) fn stream(self, load: f64, work: f64, window: Range<f64>) -> Vec<Arrival> {
        let traffic = Traffic {
            mean_work: work,
            ..Traffic::poisson(load * self.workers as f64 / work, RunTimes::Constant)
        };
        let seed = self.seed ^ window.start.to_bits();
        traffic.during(window, &mut Rng::with_seed(seed))
    }
}

fn sleep(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

/// One 10 s task, then bursts of twenty 2 ms tasks at a tenth of capacity.
fn slow_start(setup: Setup) -> Result<String> {
    let start_up = Calls::new(burst(0.0, 1, 10_000.0), NO_LIMIT);
    let gap = 400.0 / setup.workers as f64;
    let quick = Calls::new(bursts(10_100.0, 21, gap, 20, 2.0), 1_000.0);
    served(&setup.server(pool(setup.workers))?, &[start_up], &quick)
}

/// Every task times out for 3 s, the pool rests for 20 time-outs, and 100 quick tasks come at once.
fn outage(setup: Setup) -> Result<String> {
    const TIMEOUT: f64 = 200.0;
    let stuck = Calls::new(setup.stream(2.0, 1.5 * TIMEOUT, 0.0..3_000.0), TIMEOUT);
    let quick = Calls::new(burst(3_500.0 + 20.0 * TIMEOUT, 100, 1.0), TIMEOUT);
    served(&setup.server(pool(setup.workers))?, &[stuck], &quick)
}

/// A database's only writer waits 2.5 s for a lock. A second later, ten quick writes come at once.
fn locked_write(setup: Setup) -> Result<String> {
    const TIMEOUT: f64 = 2_000.0;
    let first = Calls::new(burst(0.0, 1, 2_500.0), TIMEOUT);
    let later = Calls::new(burst(3_500.0, 10, 2.0), TIMEOUT);
    served(&setup.server(pool(setup.workers))?, &[first], &later)
}

/// Exports of 400 ms hold all workers but two, while look-ups of 2 ms come ten at a time.
fn exports(setup: Setup) -> Result<String> {
    let exports = bursts(0.0, 7, 410.0, setup.workers - 2, 400.0);
    let exports = Calls::new(exports, NO_LIMIT).label("export");
    let look_ups = Calls::new(bursts(1_300.0, 6, 205.0, 10, 2.0), 100.0).label("look-up");
    served(&setup.server(pool(setup.workers))?, &[exports], &look_ups)
}

/// A pool that starts with one thread gets work for three. Its first second is not counted.
fn elastic(setup: Setup) -> Result<String> {
    let pool = pool(1).max_threads(setup.workers);
    let server = setup.server(pool.timeout(Duration::from_millis(300)))?;
    let load = 3.0 / setup.workers as f64;
    let calls = |window| Calls::new(setup.stream(load, 20.0, window), 300.0);
    served(&server, &[calls(0.0..1_000.0)], &calls(1_000.0..5_000.0))
}

/// Requests at 0.3x beside an endless batch, with one second at 5x. Counted from a second after it.
fn spike(setup: Setup, pool: Builder, serve: fn(Pool) -> Server, patience: f64) -> Result<String> {
    let calls = |load, window| Calls::new(setup.stream(load, 5.0, window), patience);
    let history = [calls(0.3, 0.0..3_000.0), calls(4.7, 1_000.0..2_000.0)];
    let pool = pool.build()?;
    let (handle, is_over) = (pool.handle(), AtomicBool::new(false));
    let server = serve(pool);
    thread::scope(|scope| {
        scope.spawn(|| {
            let items = std::iter::repeat(5).take_while(|_| !is_over.load(Relaxed));
            handle.batch().map(items, sleep).count()
        });
        let served = served(&server, &history, &calls(0.3, 3_000.0..5_000.0));
        is_over.store(true, Relaxed);
        served
    })
}

/// 200 quick items, then 100 that together take five times the pool's time-out.
fn lone_batch(setup: Setup) -> Result<String> {
    let pool = pool(setup.workers).timeout(Duration::from_millis(500));
    let items = [vec![0; 200], vec![25 * setup.workers as u64; 100]].concat();
    let done = pool.build()?.batch().map(items, sleep).flatten().count();
    Ok(out_of(done, 300))
}

/// After quick tasks, every worker hangs for 3 s with a few tasks behind it.
fn hang(setup: Setup) -> Result<String> {
    let pool = pool(setup.workers).build()?;
    pool.batch().map([2; 100], sleep).for_each(drop);
    let clock = clock();
    for millis in [vec![3_000; setup.workers], vec![2; 10]].concat() {
        pool.execute(move || sleep(millis))
            .map_err(sluicegate::Error::from)?;
    }
    let advice = [100.0, 1_000.0, 2_900.0].map(|time| {
        clock.sleep_until(time);
        pool.retry_after().as_secs_f64() * 1e3
    });
    let grows = advice.is_sorted_by(|earlier, later| earlier < later);
    Ok(judged(advice.map(figure).join(", "), grows))
}
