//! The machine under the benchmark, and the CPU time spent on it.

use std::env::consts::{ARCH, OS};
use std::hint::spin_loop;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// The number of CPUs that this process may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// One line to print beside any figure, such as `2 CPUs, AMD EPYC 9B45, linux`.
pub fn hardware() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map_or(ARCH, |(_, model)| model.trim());
    format!("{} CPUs, {model}, {OS}", cores())
}

/// The user and system time that all threads of this process have used.
pub fn process_cpu() -> Duration {
    cpu_time::ProcessTime::now().as_duration()
}

/// The user and system time that the calling thread has used.
pub fn thread_cpu() -> Duration {
    cpu_time::ThreadTime::now().as_duration()
}

/// The nanoseconds that a cache line takes to another core and back, just now.
///
/// In a virtual machine this changes severalfold as the host moves its CPUs about, and every
/// hand-over between threads changes with it. NaN if the two threads never had a core each.
pub fn core_round_trip() -> f64 {
    const TRIPS: u32 = 100;
    let end = Instant::now() + Duration::from_millis(10);
    let ball = AtomicBool::new(false);
    // Returns the ball when it comes to `side`. False once the time is up.
    let hit = |side: bool| {
        let mut spins = 0_u32;
        while ball.load(Relaxed) != side {
            spin_loop();
            spins += 1;
            if spins.is_multiple_of(1024) && Instant::now() > end {
                return false;
            }
        }
        ball.store(!side, Relaxed);
        true
    };
    thread::scope(|scope| {
        scope.spawn(|| while hit(true) {});
        let rally = || {
            let start = Instant::now();
            let finished = start < end && (0..TRIPS).all(|_| hit(false));
            finished.then(|| start.elapsed().as_nanos() as f64 / f64::from(TRIPS))
        };
        crate::median(&mut std::iter::from_fn(rally).collect::<Vec<_>>())
    })
}
