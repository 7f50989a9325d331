//! Holding slow tasks back from some of the workers.
//!
//! A running task cannot be interrupted. Once slow tasks have every worker, a quick one waits for a
//! slow one to end, however fair the order. So each [`Tier`] is kept off about as many workers as the
//! light flows of the tiers before it use.

use super::cost::Cost;
use super::reserve::Reserve;
use super::{Flow, PoolView};
use crate::time::Nanos;

/// One cost is far above another if it is more than this many times as high.
const FAR_ABOVE: u64 = 3;
/// A few long runs may be chance.
const FAR_ABOVE_ON_FEW_RUNS: u64 = 8;
/// About the time that it takes to wake a worker. One that is kept free answers no sooner, however
/// quick the task.
const WAKE_UP: Nanos = 20_000;
/// The use of workers is averaged over this many of the quickest flow's run times, or of the flows that
/// are held back if that is longer.
const QUICK_RUNS_IN_WINDOW: u64 = 256;
const HELD_RUNS_IN_WINDOW: u64 = 4;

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
    /// The cost of the slow flow that ran last, and of the last in the slowest tier.
    held_costs: [Nanos; 2],
    /// For the quick tier and the slow one.
    reserves: [Reserve; 2],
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

impl Hold {
    /// `None` until a run has ended.
    #[inline]
    pub(super) fn tier(&self, cost: &Cost, heavy: bool) -> Option<Tier> {
        let mean = cost.mean()?;
        let times = cost.settled().map_or(FAR_ABOVE_ON_FEW_RUNS, |_| FAR_ABOVE);
        let is_far_above = |other: Option<Nanos>| {
            other.is_some_and(|other| mean > other.max(WAKE_UP).saturating_mul(times))
        };
        Some(match is_far_above(self.quickest.map(|it| it.cost)) {
            false => Tier::Quick,
            true if heavy && is_far_above(self.slow_and_light.settled()) => Tier::Slowest,
            true => Tier::Slow,
        })
    }

    /// Learns from a `run` of `flow`, which `cost` already includes.
    pub(super) fn ended(&mut self, now: Nanos, flow: Flow, cost: &Cost, run: Nanos, light: bool) {
        if light || self.quickest.is_some_and(|it| it.owner == Some(flow)) {
            self.find_quickest(now, flow, cost, run, light);
        }
        let (Some(quickest), Some(mean), Some(tier)) =
            (self.quickest, cost.mean(), self.tier(cost, !light))
        else {
            return;
        };
        let tier = tier as usize;
        self.held_costs[..tier].fill(mean);
        if light {
            if tier == Tier::Slow as usize {
                self.slow_and_light.record(now, run);
            }
            let window = (quickest.cost.saturating_mul(QUICK_RUNS_IN_WINDOW))
                .max(self.held_costs[tier].saturating_mul(HELD_RUNS_IN_WINDOW));
            self.reserves[tier].record(now, run, mean, window);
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
        self.quickest = Some(match self.quickest {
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
        });
    }

    /// How many workers the tasks of `tier` and later ones may not have. They can always have a
    /// quarter, rounded up.
    pub(super) fn kept_from(&self, pool: &PoolView, tier: Tier) -> usize {
        let before = &self.reserves[..tier as usize];
        let wanted: usize = before.iter().map(|it| it.workers(pool.now)).sum();
        wanted.min(pool.workers - pool.workers.div_ceil(4))
    }

    /// When [`Hold::kept_from`] may next fall for no other reason than time.
    pub(super) fn next_change(&self, now: Nanos) -> Nanos {
        let [quick, slow] = &self.reserves;
        quick.next_change(now).min(slow.next_change(now))
    }
}
