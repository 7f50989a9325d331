//! Keeping slow flows off the workers that quick, light ones need, while the pool is overloaded.
//!
//! A running task cannot be interrupted. Once slow tasks have every worker, a quick one waits for a
//! slow one to end, however fair the order. A worker that is kept for it is sometimes idle, though. So
//! none is kept unless more work is asked for than the pool could do, which keeping one cannot cause.
//!
//! The simulator's test `quiet_keys_are_served_beside_a_flood` needs all of this.

use super::PoolView;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// A flow is slow if its cost is over this many times the light flows', and over half as many times
/// as there are workers. With a lower cost, it frees a worker often enough.
const SLOW: f64 = 3.0;
/// Rates are means over this time. The load is over so many runs of the slowest flow, if that is longer.
const MEMORY: (Nanos, u64) = (2 * SECOND, 16);
/// An overload lasts until the load has fallen to this, as that of slow tasks is hard to measure.
const OVERLOAD_ENDS: f64 = 0.85;
/// The use of workers varies by about its square root. At most one worker in so many is kept for that,
/// so two workers are not halved.
/// Needed by `a_health_check_takes_no_worker`.
const WORKERS_FOR_EACH_SPARE: usize = 3;
/// How often the rates are read.
const PERIOD: Nanos = 50 * MILLISECOND;
/// With no new task for this long, no worker is kept any more.
/// Needed by `a_slow_flood_gets_every_worker`.
const LAPSE: Nanos = SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    #[default]
    Quick,
    Slow,
}

impl Tier {
    pub(super) const ALL: [Self; 2] = [Self::Quick, Self::Slow];
}

#[derive(Default)]
pub(super) struct Hold {
    /// The work that was asked for, accepted or not.
    demand: Rate,
    /// The part of it from quick, light flows, since slow tasks came. What came earlier may have been
    /// the slow flow's own.
    quick_demand: Rate,
    /// The highest cost that was asked for lately.
    slowest: Nanos,
    /// The runs of light flows, and their time.
    light_runs: Rate,
    light_time: Rate,
    read_at: Nanos,
    had_slow_tasks: bool,
    /// What the last reading gave.
    slow_above: Option<Nanos>,
    kept: usize,
}

/// A sum that fades, with the time that it covers.
#[derive(Default)]
struct Rate {
    sum: f64,
    time: f64,
}

impl Rate {
    /// The sum for each nanosecond, now that more time has `passed`.
    fn read(&mut self, passed: Nanos, memory: Nanos) -> f64 {
        self.time += passed as f64;
        let rate = self.sum / self.time;
        let left = memory as f64 / (memory as f64 + passed as f64);
        self.sum *= left;
        self.time *= left;
        rate
    }
}

impl Hold {
    /// The tier of a flow with this `cost`.
    #[inline]
    pub(super) fn tier(&self, cost: Option<Nanos>) -> Tier {
        match cost.zip(self.slow_above) {
            Some((cost, above)) if cost > above => Tier::Slow,
            _ => Tier::Quick,
        }
    }

    /// A flow of this `cost` has asked for a task.
    #[inline]
    pub(super) fn asked(&mut self, cost: Nanos, is_light: bool) {
        self.demand.sum += cost as f64;
        self.slowest = self.slowest.max(cost);
        if is_light && self.tier(Some(cost)) == Tier::Quick {
            self.quick_demand.sum += cost as f64;
        }
    }

    #[inline]
    pub(super) fn light_task_ended(&mut self, run: Nanos) {
        self.light_runs.sum += 1.0;
        self.light_time.sum += run as f64;
    }

    /// Decides anew which flows are slow, and how many workers to keep, if that is due.
    #[inline]
    pub(super) fn update(&mut self, pool: &PoolView, has_slow_tasks: bool) {
        if pool.now < self.read_at + PERIOD {
            return;
        }
        let passed = pool.now - std::mem::replace(&mut self.read_at, pool.now);
        let workers = pool.workers as f64;
        let (memory, runs) = MEMORY;
        let long_memory = memory.max(self.slowest.saturating_mul(runs));
        self.slowest = self.slowest.saturating_sub(passed / runs);
        let load = self.demand.read(passed, long_memory) / workers;
        let is_overloaded = load > if self.kept > 0 { OVERLOAD_ENDS } else { 1.0 };

        let light_cost =
            self.light_time.read(passed, memory) / self.light_runs.read(passed, memory);
        let slow_above = light_cost * SLOW.max(workers / 2.0);
        self.slow_above = slow_above.is_finite().then_some(slow_above as Nanos);

        if !(std::mem::replace(&mut self.had_slow_tasks, has_slow_tasks) && has_slow_tasks) {
            self.quick_demand = Rate::default();
        }
        let used = self.quick_demand.read(passed, memory);
        let most = used as usize + pool.workers / WORKERS_FOR_EACH_SPARE;
        let wanted = most.min((used + used.sqrt()).round() as usize);
        self.kept = if is_overloaded { wanted } else { 0 };
    }

    /// How many workers slow tasks may not have. They can always have one.
    pub(super) fn kept(&self, pool: &PoolView) -> usize {
        if pool.now < self.ends_at() {
            self.kept.min(pool.workers - 1)
        } else {
            0
        }
    }

    /// When no worker will be kept any more, unless a task comes first.
    pub(super) fn ends_at(&self) -> Nanos {
        self.read_at + LAPSE
    }
}
