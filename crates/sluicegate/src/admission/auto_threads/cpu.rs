//! Notices when the process starts to use all its CPUs.

use super::meter::seconds;
use crate::time::Nanos;

/// Linux reports CPU time in hundredths of a second, so it is read no more often than this.
const INTERVAL: Nanos = 100_000_000;

/// Loads, as shares of the CPUs' time.
const SPARE: f64 = 0.6;
const FULL: f64 = 0.8;
const SATURATED: f64 = 0.95;

/// Filling up is news only after this many readings with CPU to spare.
const SPARE_READINGS: u32 = 4;

/// The CPU time that all threads of this process have used, or `None` off Linux.
pub(crate) fn process_cpu_time() -> Option<Nanos> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    parse_stat(&std::fs::read_to_string("/proc/self/stat").ok()?)
}

fn parse_stat(stat: &str) -> Option<Nanos> {
    const TICK: Nanos = 10_000_000;
    // The second field is the program's name in brackets, and may hold any character.
    let mut times = stat.rsplit_once(')')?.1.split_whitespace().skip(11);
    let mut ticks = || times.next()?.parse::<u64>().ok();
    let (user, system) = (ticks()?, ticks()?);
    Some((user + system) * TICK)
}

/// The load on the process's CPUs.
///
/// Other threads of the process count too, so this can only suggest what to try. It never holds
/// the limit down: a pool of waiting tasks needs its threads beside a pool that computes.
#[derive(Debug)]
pub(super) struct CpuLoad {
    /// How many the process may use: under a container's quota, fewer than the machine has.
    pub(super) cpus: usize,
    /// The share of the CPUs' time that was used between the last two readings, or 0 if unknown.
    load: f64,
    /// When the last reading was made, and the CPU time then.
    last: Option<(Nanos, Option<Nanos>)>,
    spare_readings: u32,
}

impl CpuLoad {
    pub(super) fn new(cpus: usize) -> Self {
        Self {
            cpus,
            load: 0.0,
            last: None,
            spare_readings: 0,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.load > FULL
    }

    /// Whether no more computing could be done at all.
    pub(super) fn is_saturated(&self) -> bool {
        self.load > SATURATED
    }

    /// Whether this many threads are far too many for work that only computes.
    pub(super) fn is_outnumbered_by(&self, threads: usize) -> bool {
        threads > 3 * self.cpus
    }

    /// Takes a reading if one is due, and returns whether the CPUs have just filled up.
    #[inline]
    pub(super) fn update(&mut self, now: Nanos, cpu_time: impl FnOnce() -> Option<Nanos>) -> bool {
        if self.last.is_some_and(|(then, _)| now < then + INTERVAL) {
            return false;
        }
        let used = cpu_time();
        self.load = match (self.last.replace((now, used)), used) {
            (Some((then, Some(used_then))), Some(used)) => {
                seconds(used.saturating_sub(used_then)) / seconds(now - then) / self.cpus as f64
            }
            _ => 0.0,
        };
        if self.load < SPARE {
            self.spare_readings = self.spare_readings.saturating_add(1);
        }
        self.is_full() && std::mem::take(&mut self.spare_readings) >= SPARE_READINGS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_read_past_any_program_name() {
        let stat = "7 (a) b (c) R 1 7 7 0 -1 4194304 102 0 0 0 250 50 9 9 20 0 1 0";
        assert_eq!(parse_stat(stat), Some(3_000_000_000));
        assert_eq!(parse_stat("7 (a) R 1"), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn cpu_time_grows_with_work() {
        let before = process_cpu_time().unwrap();
        assert!((0..1_000_000).any(|_| process_cpu_time().unwrap() > before));
    }
}
