//! Holding slow tasks back from some of the workers.
//!
//! A running task cannot be interrupted. Once slow tasks have every worker, a quick one waits for a
//! slow one to end, however fair the order. So while light flows have quick tasks, slow flows are
//! kept off about as many workers as those tasks use.

use super::cost::Cost;
use super::{Flow, PoolView};
use crate::time::{NEVER, Nanos};

/// A flow is slow if its tasks cost more than this many times the quickest light flow's.
const SLOW: u64 = 3;
/// A few long runs may be chance.
const SLOW_ON_FEW_RUNS: u64 = 8;
/// About the time that it takes to wake a worker. One that is kept free answers no sooner, however
/// quick the task.
const WAKE_UP: Nanos = 20_000;
/// Arrivals are random, so the number of workers in use varies by about its square root. This much
/// of that is kept too: more would shorten the quick tasks' waits, and leave more workers idle.
const MARGIN: f64 = 0.5;
/// The use of workers is averaged over this many quick run times, or slow ones if that is longer.
const QUICK_RUNS_IN_WINDOW: u64 = 256;
const SLOW_RUNS_IN_WINDOW: u64 = 4;
/// Each window without a quick task halves the use, and this many end the hold.
const WINDOWS_TO_LAPSE: u64 = 4;

#[derive(Default)]
pub(super) struct Hold {
    /// The least cost among light flows, and whose it is: `None` stands for the newcomers.
    quickest: Option<(Nanos, Option<Flow>)>,
    /// Light flows with too few runs to be judged singly, taken as one. The least of many rough
    /// means is far too low, and would make ordinary flows look slow.
    newcomers: Cost,
    /// The cost of the slow flow that ran last.
    slow_cost: Nanos,
    /// The mean number of workers in quick tasks of light flows, when the last of them ended.
    used: f64,
    used_at: Nanos,
}

impl Hold {
    /// `None` until a run has ended.
    pub(super) fn is_slow(&self, cost: &Cost) -> Option<bool> {
        let times = if cost.settled().is_some() {
            SLOW
        } else {
            SLOW_ON_FEW_RUNS
        };
        let (mean, quickest) = (cost.mean()?, self.quickest.map_or(NEVER, |it| it.0));
        Some(mean > quickest.max(WAKE_UP).saturating_mul(times))
    }

    /// Learns from a `run` of `flow`, which `cost` already includes.
    pub(super) fn ended(&mut self, now: Nanos, flow: Flow, cost: &Cost, run: Nanos, light: bool) {
        // The quickest is followed even if it floods, so that no flow is held back for its own past.
        if light || self.quickest.is_some_and(|(_, owner)| owner == Some(flow)) {
            self.find_quickest(now, flow, cost, run);
        }
        if self.is_slow(cost) == Some(true) {
            self.slow_cost = cost.mean().unwrap_or(run);
        } else if light {
            let (window, gap) = (
                self.window() as f64,
                now.saturating_sub(self.used_at) as f64,
            );
            self.used = (self.used * window + run as f64) / (window + gap);
            self.used_at = now;
        }
    }

    fn find_quickest(&mut self, now: Nanos, flow: Flow, cost: &Cost, run: Nanos) {
        let (cost, owner) = match cost.settled() {
            Some(cost) => (cost, Some(flow)),
            None => {
                self.newcomers.record(now, run);
                let Some(cost) = self.newcomers.settled() else {
                    return;
                };
                (cost, None)
            }
        };
        self.quickest = match self.quickest {
            // It creeps up, in case the quickest flow has gone.
            Some((least, other)) if least < cost && other != owner => {
                Some((least + least / 256, other))
            }
            _ => Some((cost, owner)),
        };
    }

    /// How many workers slow tasks may not have. They can always have a quarter, rounded up.
    pub(super) fn kept(&self, pool: &PoolView) -> usize {
        let windows = self.windows_since_use(pool.now);
        if windows >= WINDOWS_TO_LAPSE {
            return 0;
        }
        let used = self.used / f64::from(1 << windows);
        let wanted = (used + used.sqrt() * MARGIN).ceil() as usize;
        wanted.min(pool.workers - pool.workers.div_ceil(4))
    }

    /// When [`Hold::kept`] may next fall for no other reason than time.
    pub(super) fn next_change(&self, now: Nanos) -> Nanos {
        match self.windows_since_use(now) {
            WINDOWS_TO_LAPSE.. => NEVER,
            windows => self
                .used_at
                .saturating_add(self.window().saturating_mul(windows + 1)),
        }
    }

    fn windows_since_use(&self, now: Nanos) -> u64 {
        match self.quickest {
            Some(_) => now.saturating_sub(self.used_at) / self.window(),
            None => WINDOWS_TO_LAPSE,
        }
    }

    fn window(&self) -> Nanos {
        let quickest = self.quickest.map_or(1, |(cost, _)| cost);
        let quick = quickest.saturating_mul(QUICK_RUNS_IN_WINDOW);
        quick.max(self.slow_cost.saturating_mul(SLOW_RUNS_IN_WINDOW))
    }
}
