//! The fair queue: which task starts next, and where a new one would stand, once tasks have keys or
//! priorities.
//!
//! A *flow* is the tasks of one key at one priority. They start in the order accepted. A flow's
//! *cost* is its mean run time. It is *light* while it asks for less than its share of the workers'
//! time, and otherwise *heavy*. It is *slow* if its cost is far above that of the light flows.
//!
//! - [`order`] is start-time fair queuing, first among the priorities and then among one priority's
//!   flows. Each has a *tag*, the worker time that it has had, and the least tag goes next.
//! - [`standing`] gives a new task's place in that order, for the gate to judge.
//! - [`hold`] keeps slow flows off the workers that the others need, and [`runnable`] counts what
//!   that and `max_per_key` leave able to start.
//!
//! The other files hold the state that those read.
//!
//! [`Fair`] orders task ids and holds no task, lock or clock. Any call that takes `&mut self` can
//! change [`Fair::runnable`] either way, as can a change in the number of workers.

mod flow;
mod heap;
mod hold;
mod ids;
mod keys;
mod level;
mod order;
mod runnable;
mod standing;
mod stats;
#[cfg(test)]
mod tests;

pub(crate) use standing::ShutOut;
pub(super) use standing::Standing;

use super::estimate;
use crate::key::{Flow, Key, NO_KEY, Priority};
use crate::time::Nanos;
use flow::Counted;
use heap::Entry;
use hold::{Hold, Tier};
use keys::Keys;
use level::Level;

/// Nanoseconds of worker time. Many workers would overflow 64 bits within a year.
type Tag = i128;

/// The pool at the moment of a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolView {
    pub(crate) now: Nanos,
    /// How many tasks can run at once, counting threads that would be started for them. At least 1.
    pub(crate) workers: usize,
    /// Workers that are in a task.
    pub(crate) running: usize,
    /// The length of the queue; `usize::MAX` if it is unbounded.
    pub(crate) capacity: usize,
    /// Over all tasks; `None` while there is no estimate to trust.
    pub(crate) typical_run_time: Option<Nanos>,
}

impl PoolView {
    fn idle(&self) -> usize {
        self.workers.saturating_sub(self.running)
    }

    /// What a task is charged when nothing is known of its flow.
    fn usual_cost(&self) -> Nanos {
        self.typical_run_time.unwrap_or(0).max(estimate::FLOOR)
    }
}

/// What a running task was charged. It must be handed to [`Fair::end`], however the task ends.
#[derive(Debug)]
#[must_use]
pub(crate) struct Charge {
    flow: Flow,
    /// The mean run time of its flow.
    pub(super) cost: Nanos,
    tier: Tier,
    /// Whether its priority was charged too. A light task that keeps no other priority waiting is
    /// free, so that a long one leaves its priority no debt.
    contended: bool,
}

impl Charge {
    /// Whether the task's flow was slow when it started.
    fn is_slow(&self) -> bool {
        self.tier != Tier::Quick
    }
}

pub(crate) struct Fair {
    max_per_key: usize,
    /// Whether a victim has ever been asked for. Only then are the longest queues tracked.
    evicts: bool,
    keys: Keys,
    /// One for each priority.
    levels: [Level; 3],
    /// The highest tag at which a priority has been served.
    clock: Tag,
    hold: Hold,
    /// The running tasks whose flows were slow when they started.
    slow_running: usize,
    /// The most tasks of light flows that were lately queued beside those of heavy ones.
    light_peak: f32,
}

impl Fair {
    pub(crate) fn new(max_per_key: Option<usize>) -> Self {
        Self {
            max_per_key: max_per_key.unwrap_or(usize::MAX),
            evicts: false,
            keys: Keys::new(),
            levels: Default::default(),
            clock: 0,
            hold: Hold::default(),
            slow_running: 0,
            light_peak: 0.0,
        }
    }

    /// Finds or makes a flow. It may forget an idle key to do so.
    pub(crate) fn flow(&mut self, key: Option<&Key>, priority: Priority) -> Flow {
        let active = self.active();
        let key_index = key.map_or(NO_KEY, |key| self.keys.index_of(key, active));
        Flow {
            key_index,
            priority,
        }
    }

    fn active(&self) -> usize {
        self.levels.iter().map(|level| level.active).sum()
    }

    /// Gives back the memory that a crowd of keys has left. A flow with no task must then be looked up anew.
    #[inline]
    pub(crate) fn shrink(&mut self) {
        if self.keys.shrink(self.active()) {
            for level in &mut self.levels {
                let ready = level.ready.iter_mut().map(|it| &mut it.flows);
                for heap in ready.chain([&mut level.longest]) {
                    heap.shrink_to(self.keys.key_indices().len());
                }
            }
        }
    }

    /// Whether `flow` was heavy when it last asked.
    #[inline]
    pub(crate) fn is_heavy(&self, flow: Flow) -> bool {
        self.keys[flow].heavy
    }

    /// The queued tasks of heavy flows.
    #[inline]
    pub(crate) fn heavy_tasks(&self) -> usize {
        self.levels.iter().map(|level| level.heavy.queued).sum()
    }

    /// The mean run time of `flow`, once it has had a run.
    #[inline]
    pub(crate) fn run_time(&self, flow: Flow) -> Option<Nanos> {
        self.keys[flow].cost.guess()
    }

    fn cost(&self, pool: &PoolView, flow: Flow) -> Nanos {
        self.run_time(flow).unwrap_or(pool.usual_cost())
    }

    #[inline]
    fn tier(&self, flow: Flow) -> Tier {
        self.hold.tier(self.run_time(flow))
    }

    fn queued(&self) -> usize {
        self.levels.iter().map(Level::queued).sum()
    }

    fn max_running(&self, key_index: u32) -> usize {
        if key_index == NO_KEY {
            usize::MAX
        } else {
            self.max_per_key
        }
    }

    /// The tasks of `tier` that `max_per_key` would let start.
    #[inline]
    fn ready_tasks(&self, tier: Tier) -> usize {
        let of_level = |level: &Level| level.ready[tier as usize].tasks;
        self.levels.iter().map(of_level).sum()
    }

    /// Brings the heaps and totals up to date after a change to `flow`.
    #[inline]
    fn refresh(&mut self, flow: Flow) {
        let queued = self.keys[flow].ids.len();
        match self.max_running(flow.key_index) {
            usize::MAX => self.refresh_one(flow, queued > 0, queued),
            _ => self.refresh_key(flow),
        }
    }

    /// Under `max_per_key`, a key's flows share its room.
    fn refresh_key(&mut self, flow: Flow) {
        let mut room = self.max_per_key - self.keys[flow.key_index].running();
        // Quick ones are counted first, as nothing holds them back.
        let mut flows = Priority::ALL.map(|priority| Flow { priority, ..flow });
        flows.sort_by_key(|flow| self.tier(*flow));
        for each in flows {
            let ids = &self.keys[each].ids;
            if each == flow || ids.len() > 0 {
                let may_start = ids.len() > 0 && self.may_start_now(each, ids.first());
                let ready = if may_start { ids.len().min(room) } else { 0 };
                room -= ready;
                self.refresh_one(each, may_start, ready);
            }
        }
    }

    /// Puts `flow` in the heaps where it belongs, and counts `ready` of its tasks as able to start.
    fn refresh_one(&mut self, flow: Flow, may_start: bool, ready: usize) {
        let tier = self.tier(flow);
        let level = &mut self.levels[flow.rank()];
        let state = &mut self.keys[flow];
        let queued = state.ids.len();
        let new = Counted {
            queued,
            ready,
            active: state.is_active(),
            heavy: state.heavy,
            tier,
        };
        let old = std::mem::replace(&mut state.counted, new);
        level.recount(old, new);

        if old.tier != tier || !may_start {
            level.ready[old.tier as usize].flows.remove(flow.key_index);
        }
        let Some(first) = state.ids.first() else {
            return level.longest.remove(flow.key_index);
        };
        if may_start {
            level.ready[tier as usize]
                .flows
                .set(Entry::new(flow.key_index, state.tag, first));
        }
        if self.evicts {
            level
                .longest
                .set(Entry::new(flow.key_index, -(queued as i128), first));
        }
    }
}
