//! The machine under the benchmark, and the CPU time spent on it.

use std::env::consts::{ARCH, OS};
use std::num::NonZero;
use std::time::Duration;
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
