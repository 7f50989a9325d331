//! How many threads the CPUs have use for, from the share of the running tasks that compute.

use super::FEWEST;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// A check takes about 10 µs for each running task. While the limit may have to move, they are this far
/// apart for each, which costs a hundredth of a CPU.
/// Needed by `a_cold_start_serves_what_waits`.
const INTERVAL_FOR_A_TASK: Nanos = MILLISECOND;
/// They are never closer than for this many tasks, as each also wakes a thread.
const FEWEST_TASKS: usize = 8;
/// At other times they are this many times further apart, up to a second.
const SLOWER_AT_REST: Nanos = 8;
/// The weight that earlier checks keep at each new one. With less, a task that computes and is caught
/// in a page fault draws threads.
/// Needed by `work_that_computes_keeps_to_the_cpus`.
const DECAY: f64 = 0.75;

/// Tasks that block reach the CPUs at random moments, so several must be on their way to keep each
/// busy. This many more are allowed for each, times the share that is blocked.
/// Needed by `it_settles_near_the_knee`.
const SPARE_FOR_A_CPU: f64 = 4.0;

#[derive(Debug)]
pub(super) struct CpuLimit {
    cpus: usize,
    limit: usize,
    /// Decaying sums over the checks: the tasks that were running, and those that were computing.
    running: f64,
    computing: f64,
    /// The last check found the CPUs full, and more tasks running than were of use.
    is_falling: bool,
}

impl CpuLimit {
    /// Until it knows better, it takes every task to compute.
    pub(super) fn new(cpus: usize) -> Self {
        let tasks = cpus as f64 / (1.0 - DECAY);
        Self {
            cpus,
            limit: cpus.max(FEWEST),
            running: tasks,
            computing: tasks,
            is_falling: false,
        }
    }

    #[inline]
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn fewest(&self) -> usize {
        self.cpus.max(FEWEST)
    }

    pub(super) fn interval(&self, running: usize, wants_more: bool) -> Nanos {
        let slower = if wants_more || self.is_falling {
            1
        } else {
            SLOWER_AT_REST
        };
        (running.max(FEWEST_TASKS) as Nanos * INTERVAL_FOR_A_TASK * slower).min(SECOND)
    }

    /// Of so many `running` tasks, so many were `computing`. The limit at most doubles.
    pub(super) fn checked(&mut self, running: usize, computing: usize, wants_more: bool) {
        if running == 0 {
            return;
        }
        self.running = DECAY * self.running + running as f64;
        self.computing = DECAY * self.computing + computing as f64;
        let share = self.computing / self.running;
        let useful = self.cpus as f64 * (1.0 + SPARE_FOR_A_CPU * (1.0 - share)) / share;
        let most = self.limit.saturating_mul(if wants_more { 2 } else { 1 });
        self.limit = (useful as usize).clamp(self.fewest(), most);
        self.is_falling = computing > self.fewest() && running > self.limit;
    }

    /// No task has ended for long. Those that wait may be of another kind, which only starting some can
    /// show.
    /// Needed by `long_computations_do_not_hold_up_other_work`.
    pub(super) fn stalled(&mut self) {
        self.limit = self.limit.max(2 * self.fewest());
    }
}
