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

    /// How many queued tasks do not wait for their key, whether or not they are held back.
    #[inline]
    pub(crate) fn ready(&self) -> usize {
        self.ready_tasks(Tier::Quick) + self.ready_slow_tasks()
    }

    /// When [`Fair::runnable`] may rise with no call to cause it, or [`NEVER`]. Somebody must look
    /// again then, or a task that is held back could wait for as long as the running ones take.
    pub(crate) fn next_change(&self, pool: &PoolView) -> Nanos {
        match self.ready_slow_tasks() {
            slow if slow > 0 && slow > self.runnable_slow_tasks(pool) => self.hold.ends_at(),
            _ => NEVER,
        }
    }

    /// Whether `max_per_key` lets a task start out of turn: the queued task `id` on its joiner, or
    /// with `None` a new one on its caller.
    pub(crate) fn may_start_now(&self, flow: Flow, id: Option<u64>) -> bool {
        let key = &self.keys[flow.key_index];
        let most = self.max_running(flow.key_index);
        key.running() < most && (most > 1 || key.oldest() == id)
    }

    /// The oldest queued task of `flow`'s key, at any priority.
    pub(crate) fn oldest_of_key(&self, flow: Flow) -> Option<u64> {
        self.keys[flow.key_index].oldest()
    }

    #[inline]
    fn ready_slow_tasks(&self) -> usize {
        self.ready_tasks(Tier::Slow)
    }

    fn runnable_slow_tasks(&self, pool: &PoolView) -> usize {
        match self.free_for_slow_tasks(pool) {
            0 => usize::from(self.is_held_too_long(pool)),
            free => free.min(self.ready_slow_tasks()),
        }
    }

    #[inline]
    pub(super) fn may_start(&self, pool: &PoolView, tier: Tier) -> bool {
        tier == Tier::Quick || self.runnable_slow_tasks(pool) > 0
    }

    /// Whether an idle worker would take a new task of `flow`.
    pub(crate) fn would_start_at_once(&self, pool: &PoolView, flow: Flow) -> bool {
        let key = &self.keys[flow.key_index];
        self.runnable(pool) + self.keys[flow].reserved < pool.idle()
            && key.queued() + key.running() < self.max_running(flow.key_index)
            && (self.tier(flow) == Tier::Quick
                || self.ready_slow_tasks() < self.free_for_slow_tasks(pool))
    }

    /// How many more slow tasks may start without taking a worker that is kept from them.
    fn free_for_slow_tasks(&self, pool: &PoolView) -> usize {
        match self.hold.kept(pool) {
            0 => usize::MAX,
            kept => (pool.workers - kept).saturating_sub(self.slow_running),
        }
    }

    /// Holding back must not cost a flow or a priority its share. Quick flows that took more than
    /// theirs would be served in full, so look light, and so keep the workers for good.
    fn is_held_too_long(&self, pool: &PoolView) -> bool {
        let is_held_too_long = |(level, priority): (&Level, Priority)| {
            let first = level.ready[Tier::Slow as usize].flows.first()?;
            let key_index = first.key_index;
            let state = &self.keys[Flow {
                key_index,
                priority,
            }];
            let lag = lag_allowed(pool, state.cost.guess()?);
            // It may have started out behind the clock by what it had saved.
            let behind = level.clock - state.tag - SAVED_TASKS * Tag::from(pool.usual_cost());
            Some(behind > lag || self.clock - level.tag > lag * STRIDES[2])
        };
        self.levels
            .iter()
            .zip(Priority::ALL)
            .any(|it| is_held_too_long(it) == Some(true))
    }
}
