//! Which queued tasks could start: those that neither wait for their key nor are held back.

use super::hold::Tier;
use super::level::Level;
use super::order::{SAVED_TASKS, STRIDES, lag_allowed};
use super::{Fair, Flow, PoolView, Tag};
use crate::key::Priority;
use crate::time::{NEVER, Nanos};

impl Fair {
    /// How many queued tasks could start now, given workers. It is 0 exactly when [`Fair::next`]
    /// is `None`.
    #[inline]
    pub(crate) fn runnable(&self, pool: &PoolView) -> usize {
        match self.ready_slow_tasks() {
            0 => self.ready_tasks(Tier::Quick),
            _ => self.ready_tasks(Tier::Quick) + self.runnable_slow_tasks(pool),
        }
    }

    /// Whether a task can start whatever the state of the pool. It is much cheaper than
    /// [`Fair::runnable`].
    #[inline]
    pub(crate) fn has_quick_task(&self) -> bool {
        self.ready_tasks(Tier::Quick) > 0
    }

    /// How many idle workers are being kept from slow tasks that wait for one.
    pub(crate) fn held_back(&self, pool: &PoolView) -> usize {
        (self.ready_tasks(Tier::Quick) + self.ready_slow_tasks())
            .min(pool.idle())
            .saturating_sub(self.runnable(pool))
    }

    /// When [`Fair::runnable`] may rise with no call to cause it, or [`NEVER`]. Somebody must look
    /// again then, or a task that is held back could wait for as long as the running ones take.
    pub(crate) fn next_change(&self, pool: &PoolView) -> Nanos {
        match self.ready_slow_tasks() {
            slow if slow > 0 && slow > self.runnable_slow_tasks(pool) => {
                self.hold.next_change(pool.now)
            }
            _ => NEVER,
        }
    }

    /// Whether `max_per_key` lets a task start out of turn: the queued task `id` on its joiner, or
    /// with `None` a new one on its caller.
    pub(crate) fn may_start_now(&self, flow: Flow, id: Option<u64>) -> bool {
        let (key, most) = (&self.keys[flow.slot], self.max_running(flow.slot));
        key.running() < most && (most > 1 || key.oldest() == id)
    }

    /// The oldest queued task of `flow`'s key, at any priority.
    pub(crate) fn oldest_of_key(&self, flow: Flow) -> Option<u64> {
        self.keys[flow.slot].oldest()
    }

    /// The ready tasks of both slow tiers.
    #[inline]
    pub(super) fn ready_slow_tasks(&self) -> usize {
        self.ready_tasks(Tier::Slow) + self.ready_tasks(Tier::Slowest)
    }

    fn runnable_slow_tasks(&self, pool: &PoolView) -> usize {
        let slowest = (self.ready_tasks(Tier::Slowest)).min(self.free_workers(pool, Tier::Slowest));
        let both =
            (self.ready_tasks(Tier::Slow) + slowest).min(self.free_workers(pool, Tier::Slow));
        let is_overdue =
            || self.is_overdue(pool, Tier::Slow) || self.is_overdue(pool, Tier::Slowest);
        if both == 0 && is_overdue() { 1 } else { both }
    }

    #[inline]
    pub(super) fn may_start(&self, pool: &PoolView, tier: Tier) -> bool {
        tier == Tier::Quick || self.free_workers(pool, tier) > 0 || self.is_overdue(pool, tier)
    }

    /// How many more tasks of `tier` may start without taking a worker that is kept from it.
    pub(super) fn free_workers(&self, pool: &PoolView, tier: Tier) -> usize {
        let allowed = |tier| match self.hold.kept_from(pool, tier) {
            0 => usize::MAX,
            kept => pool.workers - kept,
        };
        let [_, slow, slowest] = self.running;
        let (both_allowed, slowest_allowed) = (allowed(Tier::Slow), allowed(Tier::Slowest));
        // The slowest can be over their limit for long after it falls. Meanwhile the slow may borrow
        // what is kept for the quick, except for one worker.
        let excess = slowest.saturating_sub(slowest_allowed);
        let most = (both_allowed.saturating_add(excess).min(pool.workers - 1)).max(both_allowed);
        let for_both = most.saturating_sub(slow + slowest);
        match tier {
            Tier::Quick => usize::MAX,
            Tier::Slow => for_both,
            Tier::Slowest => for_both.min(slowest_allowed.saturating_sub(slowest)),
        }
    }

    /// Holding back must not cost a flow or a priority its share. Quick flows that took more than
    /// theirs would be served in full, so look light, and so keep the workers for good.
    fn is_overdue(&self, pool: &PoolView, tier: Tier) -> bool {
        let is_overdue = |(level, priority): (&Level, Priority)| {
            let first = level.ready[tier as usize].flows.first()?;
            let slot = first.slot;
            let state = &self.keys[Flow { slot, priority }];
            let lag = lag_allowed(pool, state.cost.mean()?);
            // It may have started out behind the clock by what it had saved.
            let behind = level.clock - state.tag - SAVED_TASKS * Tag::from(pool.usual_cost());
            Some(behind > lag || self.clock - level.tag > lag * STRIDES[2])
        };
        self.levels
            .iter()
            .zip(Priority::ALL)
            .any(|it| is_overdue(it) == Some(true))
    }
}
