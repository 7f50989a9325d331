//! What is measured. Each function starts a scheduler of its own.

use std::fs;
use std::hint::black_box;
use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use sluicegate_bench::{process_cpu, rest};

use crate::contestants::Timers;

/// No timer this far away falls due during a run.
const FAR: Duration = Duration::from_secs(600);
const PAIRS: usize = 200_000;

/// Sets a timer whose task captures one word, as nearly all do at least.
fn set<T: Timers>(timers: &T, delay: Duration) -> T::Handle {
    let id = black_box(7_usize);
    timers.after(delay, move || _ = black_box(id))
}

fn far(rng: &mut Rng) -> Duration {
    FAR + Duration::from_micros(rng.u64(..600_000_000))
}

/// The peer's threads outlive its handle while they free its timers, and would spoil the next sample.
fn await_stillness() {
    loop {
        let before = process_cpu();
        rest();
        if process_cpu() - before < Duration::from_millis(1) {
            return;
        }
    }
}

/// A scheduler that holds `pending` timers, and their handles.
fn loaded<T: Timers>(pending: usize, rng: &mut Rng) -> (T, Vec<T::Handle>) {
    await_stillness();
    let timers = T::start();
    let handles = (0..pending).map(|_| set(&timers, far(rng))).collect();
    rest();
    (timers, handles)
}

/// The caller's nanoseconds to set one timer and cancel another, at random.
pub(crate) fn churn<T: Timers>(pending: usize) -> f64 {
    let mut rng = Rng::with_seed(1);
    let (timers, mut handles) = loaded::<T>(pending, &mut rng);
    let began = Instant::now();
    for _ in 0..PAIRS {
        let new = set(&timers, far(&mut rng));
        T::cancel(std::mem::replace(&mut handles[rng.usize(..pending)], new));
    }
    began.elapsed().as_nanos() as f64 / PAIRS as f64
}

/// The whole process's CPU nanoseconds to set and cancel a timer, up to when it would have been due.
/// That includes whatever a scheduler leaves for later.
pub(crate) fn lifetime_cpu<T: Timers>(pending: usize) -> f64 {
    const DELAY: Duration = Duration::from_millis(100);
    let mut rng = Rng::with_seed(1);
    let (timers, _handles) = loaded::<T>(pending, &mut rng);
    let before = process_cpu();
    for _ in 0..PAIRS {
        T::cancel(set(&timers, DELAY));
    }
    let (done, is_done) = mpsc::channel();
    timers.after(DELAY, move || done.send(()).unwrap());
    is_done.recv().unwrap();
    (process_cpu() - before).as_nanos() as f64 / PAIRS as f64
}

/// The microseconds from due to started, for timers that fall due about 500 µs apart.
pub(crate) fn lateness<T: Timers>(pending: usize) -> Vec<f64> {
    const PROBES: usize = 600;
    const SPAN: Duration = Duration::from_millis(300);
    const LEAD: Duration = Duration::from_millis(30);
    let mut rng = Rng::with_seed(1);
    let (timers, _handles) = loaded::<T>(pending, &mut rng);
    let (report, reports) = mpsc::sync_channel(PROBES);
    for _ in 0..PROBES {
        let delay = LEAD + SPAN.mul_f64(rng.f64());
        let report = report.clone();
        let due = Instant::now() + delay;
        timers.after(delay, move || {
            let late = Instant::now().checked_duration_since(due);
            report.send(late).unwrap();
        });
    }
    drop(report);
    // Reading only afterwards keeps this thread's wake-ups out of the figures.
    sleep(LEAD + SPAN);
    let micros = |late: Option<Duration>| late.expect("no timer is early").as_secs_f64() * 1e6;
    let samples: Vec<_> = reports.into_iter().map(micros).collect();
    assert_eq!(samples.len(), PROBES, "every timer ran");
    samples
}

/// How often the scheduler's threads wake in half a second in which nothing is due.
pub(crate) fn idle_wake_ups<T: Timers>(pending: usize) -> f64 {
    let mut rng = Rng::with_seed(1);
    let _loaded = loaded::<T>(pending, &mut rng);
    let before = others_sleeps();
    sleep(Duration::from_millis(500));
    others_sleeps() - before
}

/// How often the other threads of this process have gone to sleep. NaN without Linux's `/proc`.
fn others_sleeps() -> f64 {
    let sleeps = |status: String| {
        let mut lines = status.lines();
        let count = lines.find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
        count.trim().parse::<f64>().ok()
    };
    let me = std::process::id().to_string();
    fs::read_dir("/proc/self/task").map_or(f64::NAN, |threads| {
        let others = threads.flatten().filter(|thread| thread.file_name() != *me);
        others
            .filter_map(|thread| sleeps(fs::read_to_string(thread.path().join("status")).ok()?))
            .sum()
    })
}

/// The resident megabytes gained with `pending` timers, and after five such waves have been set and
/// cancelled. It needs a process to itself.
pub(crate) fn memory<T: Timers>(pending: usize) -> [f64; 2] {
    let resident = || memory_stats::memory_stats().map_or(f64::NAN, |now| now.physical_mem as f64);
    let timers = T::start();
    let mut rng = Rng::with_seed(1);
    let before = resident();
    let mut wave = || {
        let handles: Vec<_> = (0..pending).map(|_| set(&timers, far(&mut rng))).collect();
        let peak = resident();
        handles.into_iter().for_each(T::cancel);
        [peak, resident()]
    };
    let [[peak, _], .., [_, at_last]] = [(); 5].map(|()| wave());
    [peak, at_last].map(|bytes| (bytes - before) / 1e6)
}
