//! Holding slow tasks back from some of the workers.
//!
//! A running task cannot be interrupted. Once slow tasks have every worker, a quick one waits for a
//! slow one to end, however fair the order. So each [`Tier`] is kept off about as many workers as the
//! light flows of the tiers before it use.

use super::cost::Cost;
use super::{Flow, PoolView};
use crate::time::{NEVER, Nanos};

/// One cost is far above another if it is more than this many times as high.
const FAR_ABOVE: u64 = 3;
/// A few long runs may be chance.
const FAR_ABOVE_ON_FEW_RUNS: u64 = 8;
/// About the time that it takes to wake a worker. One that is kept free answers no sooner, however
/// quick the task.
const WAKE_UP: Nanos = 20_000;
/// Arrivals are random, so the number of workers in use varies by about its square root. This much
/// of that is kept too: more would shorten the waits, and leave more workers idle.
const MARGIN: f64 = 0.5;
/// A tier's use of workers is averaged over this many of its own run times, or of those that it holds
/// back if that is longer.
const OWN_RUNS_IN_WINDOW: u64 = 256;
const HELD_RUNS_IN_WINDOW: u64 = 4;
/// Each window without a task halves the use, and this many end the hold.
const WINDOWS_TO_LAPSE: u64 = 4;

/// How far a flow is held back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    #[default]
    Quick,
    /// Its cost is far above the quickest light flow's.
    Slow,
    /// It is heavy, and its cost is far above even that of the slow, light flows. A flow whose first
    /// task is still running might be such a one.
    Slowest,
}

impl Tier {
    pub(super) const ALL: [Self; 3] = [Self::Quick, Self::Slow, Self::Slowest];
}

#[derive(Default)]
pub(super) struct Hold {
    quickest: Option<Quickest>,
    /// Light flows with too few runs to be judged singly, taken as one. The least of many rough
    /// means is far too low, and would make ordinary flows look slow.
    newcomers: Cost,
    /// The slow, light flows, taken as one.
    slow_and_light: Cost,
    quick: Use,
    slow: Use,
}

/// The least cost among light flows.
#[derive(Clone, Copy)]
struct Quickest {
    cost: Nanos,
    /// `None` stands for the newcomers.
    owner: Option<Flow>,
    /// An owner that floods is followed, so that no flow is held back for its own past. But any light
    /// flow takes its place.
    is_light: bool,
}

/// How many workers the light flows of one tier use.
#[derive(Default)]
struct Use {
    /// The mean, when the last of their tasks ended.
    workers: f64,
    at: Nanos,
    /// `None` while nothing is known of the tier.
    own_cost: Option<Nanos>,
    /// The cost of the flow in a later tier that ran last.
    held_cost: Nanos,
}

impl Hold {
    /// `None` until a run has ended.
    #[inline]
    pub(super) fn tier(&self, cost: &Cost, heavy: bool) -> Option<Tier> {
        let mean = cost.mean()?;
        let times = cost.settled().map_or(FAR_ABOVE_ON_FEW_RUNS, |_| FAR_ABOVE);
        let is_far_above = |tier: &Use| {
            (tier.own_cost).is_some_and(|other| mean > other.max(WAKE_UP).saturating_mul(times))
        };
        Some(match is_far_above(&self.quick) {
            false => Tier::Quick,
            true if heavy && is_far_above(&self.slow) => Tier::Slowest,
            true => Tier::Slow,
        })
    }

    /// Learns from a `run` of `flow`, which `cost` already includes.
    pub(super) fn ended(&mut self, now: Nanos, flow: Flow, cost: &Cost, run: Nanos, light: bool) {
        if light || self.quickest.is_some_and(|it| it.owner == Some(flow)) {
            self.find_quickest(now, flow, cost, run, light);
        }
        let mean = cost.mean().unwrap_or(run);
        match self.tier(cost, !light).unwrap_or_default() {
            Tier::Quick if light => self.quick.add(now, run),
            Tier::Quick => {}
            Tier::Slow => {
                self.quick.held_cost = mean;
                if light {
                    self.slow_and_light.record(now, run);
                    self.slow.own_cost = self.slow_and_light.settled();
                    self.slow.add(now, run);
                }
            }
            Tier::Slowest => (self.quick.held_cost, self.slow.held_cost) = (mean, mean),
        }
    }

    fn find_quickest(&mut self, now: Nanos, flow: Flow, cost: &Cost, run: Nanos, is_light: bool) {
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
        let quickest = match self.quickest {
            // It creeps up, in case the quickest flow has gone.
            Some(it) if it.cost < cost && it.owner != owner && it.is_light => Quickest {
                cost: it.cost + it.cost / 256,
                ..it
            },
            _ => Quickest {
                cost,
                owner,
                is_light,
            },
        };
        (self.quickest, self.quick.own_cost) = (Some(quickest), Some(quickest.cost));
    }

    /// How many workers the tasks of `tier` and later ones may not have. They can always have a
    /// quarter, rounded up.
    pub(super) fn kept_from(&self, pool: &PoolView, tier: Tier) -> usize {
        let before = &[&self.quick, &self.slow][..tier as usize];
        let wanted: usize = before.iter().map(|tier| tier.wanted(pool.now)).sum();
        wanted.min(pool.workers - pool.workers.div_ceil(4))
    }

    /// When [`Hold::kept_from`] may next fall for no other reason than time.
    pub(super) fn next_change(&self, now: Nanos) -> Nanos {
        self.quick.next_change(now).min(self.slow.next_change(now))
    }
}

impl Use {
    fn add(&mut self, now: Nanos, run: Nanos) {
        let (window, gap) = (self.window() as f64, now.saturating_sub(self.at) as f64);
        self.workers = (self.workers * window + run as f64) / (window + gap);
        self.at = now;
    }

    /// How many workers to keep for the tier.
    fn wanted(&self, now: Nanos) -> usize {
        match self.windows_unused(now) {
            WINDOWS_TO_LAPSE.. => 0,
            windows => {
                let used = self.workers / f64::from(1 << windows);
                (used + used.sqrt() * MARGIN).ceil() as usize
            }
        }
    }

    fn next_change(&self, now: Nanos) -> Nanos {
        match self.windows_unused(now) {
            WINDOWS_TO_LAPSE.. => NEVER,
            windows => (self.at).saturating_add(self.window().saturating_mul(windows + 1)),
        }
    }

    fn windows_unused(&self, now: Nanos) -> u64 {
        match self.own_cost {
            Some(_) => now.saturating_sub(self.at) / self.window(),
            None => WINDOWS_TO_LAPSE,
        }
    }

    fn window(&self) -> Nanos {
        let own = self
            .own_cost
            .unwrap_or(1)
            .saturating_mul(OWN_RUNS_IN_WINDOW);
        own.max(self.held_cost.saturating_mul(HELD_RUNS_IN_WINDOW))
    }
}
