//! The stress test for as long as asked, with an eye on the process's memory and threads.
#![cfg(target_os = "linux")]

use super::stress::round;
use crate::support::eventually;
use sluicegate::{Outcome, Stats};
use std::time::{Duration, Instant};

/// What the allocator and the cache of thread stacks may add after the warm-up.
const SLACK_KIB: usize = 4096;
/// Clients, workers and helpers come to under 20; the rest is for threads on their way out.
const MOST_THREADS: usize = 64;

#[test]
#[ignore = "needs SLUICEGATE_SOAK=<seconds>, and the process to itself"]
fn memory_and_threads_stay_flat() {
    let seconds = std::env::var("SLUICEGATE_SOAK").expect("SLUICEGATE_SOAK is not set");
    let half = Duration::from_secs(seconds.parse().expect("SLUICEGATE_SOAK is in seconds")) / 2;
    let threads_before = status("Threads");

    // Many short lives show what a pool leaves behind; one long life, what a task does.
    let mut gauge = Gauge::new(half);
    let mut totals = [0; Outcome::ALL.len()];
    let mut add = |stats: Stats| {
        for (total, &outcome) in totals.iter_mut().zip(Outcome::ALL) {
            *total += stats.count(outcome);
        }
        eventually("the threads were gone", || {
            status("Threads") == threads_before
        });
    };
    let mut seed = 0;
    while gauge.began.elapsed() < half {
        add(round(seed, Duration::from_millis(20), || gauge.read()));
        seed += 1;
    }
    gauge.judge(&format!("{seed} short-lived pools"));
    let mut gauge = Gauge::new(half);
    add(round(seed, half, || gauge.read()));
    gauge.judge("one long-lived pool");

    let totals: Vec<_> = Outcome::ALL.iter().zip(totals).collect();
    println!("{totals:?}");
    assert!(
        totals.iter().all(|total| total.1 > 0),
        "an outcome never occurred"
    );
}

/// The peaks of one phase, whose first quarter is the warm-up.
struct Gauge {
    began: Instant,
    warm_up: Duration,
    warm_kib: usize,
    later_kib: usize,
    threads: usize,
}

impl Gauge {
    fn new(length: Duration) -> Self {
        Self {
            began: Instant::now(),
            warm_up: length / 4,
            warm_kib: 0,
            later_kib: 0,
            threads: 0,
        }
    }

    fn read(&mut self) {
        let peak = if self.began.elapsed() < self.warm_up {
            &mut self.warm_kib
        } else {
            &mut self.later_kib
        };
        *peak = status("VmRSS").max(*peak);
        self.threads = status("Threads").max(self.threads);
    }

    fn judge(&self, phase: &str) {
        let Self {
            warm_kib,
            later_kib,
            threads,
            ..
        } = *self;
        println!(
            "{phase}: {warm_kib} KiB in the warm-up, {later_kib} KiB after; at most {threads} threads"
        );
        assert!(later_kib <= warm_kib + SLACK_KIB && threads <= MOST_THREADS);
    }
}

/// A figure of this process, from the kernel.
fn status(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
