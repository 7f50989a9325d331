//! Which queued task starts next, and what running it costs its flow.

use super::heap::Entry;
use super::hold::Tier;
use super::level::Level;
use super::{Charge, Fair, Flow, PoolView, Tag, cost};
use crate::key::Priority;
use crate::time::{NEVER, Nanos};
use std::time::Duration;

/// How far a nanosecond moves the tag of each priority: they share time as 16 : 4 : 1.
const STRIDES: [Tag; 3] = [1, 4, 16];
/// How many tasks' worth of unused share can be saved up. It lets a burst go ahead of a flood.
const SAVED_TASKS: Tag = 16;

impl Fair {
    /// Queues a task, whatever [`Fair::admits`] would say. `id` is higher than any before it, and
    /// `pool` does not count the task yet.
    pub(crate) fn push(&mut self, pool: &PoolView, flow: Flow, id: u64) {
        self.asked(pool, flow);
        let (level, state) = (&mut self.levels[flow.rank()], &mut self.keys[flow]);
        level.class(state.heavy).limit.accepted();
        let usual = Tag::from(pool.usual_cost());
        if level.queued() == 0 {
            level.tag = level.tag.max(self.clock - SAVED_TASKS * usual * STRIDES[2]);
        }
        if state.ids.len() == 0 {
            // Light flows go ahead of heavy ones. A new one has saved nothing, or a flood of new
            // keys would go ahead of everybody.
            state.tag = state.tag.max(match state.cost.mean() {
                Some(_) if state.heavy => level.least_tag() - SAVED_TASKS / 2 * usual,
                Some(_) => level.least_tag() - SAVED_TASKS * usual,
                None => level.clock,
            });
        }
        state.ids.push(id);
        self.refresh(flow);
    }

    /// Takes out a queued task that will not run.
    pub(crate) fn remove(&mut self, pool: &PoolView, flow: Flow, id: u64) {
        self.levels[flow.rank()].catch_up(pool);
        self.keys[flow].ids.remove(id);
        self.refresh(flow);
    }

    /// The task that a free worker should start. It stays queued until [`Fair::start`].
    pub(crate) fn next(&self, pool: &PoolView) -> Option<(Flow, u64)> {
        let mut best: Option<(Tag, Priority, &Entry)> = None;
        for (level, priority) in self.levels.iter().zip(Priority::ALL) {
            let mut first: Option<&Entry> = None;
            for (ready, tier) in level.ready.iter().zip(Tier::ALL) {
                let goes_first = |it: &&Entry| first.is_none_or(|first| it.rank < first.rank);
                let candidate = ready.flows.first().filter(goes_first);
                first = candidate.filter(|_| self.may_start(pool, tier)).or(first);
            }
            if let Some(first) = first
                && best.is_none_or(|(tag, ..)| level.tag < tag)
            {
                best = Some((level.tag, priority, first));
            }
        }
        let (_, priority, &Entry { slot, first_id, .. }) = best?;
        Some((Flow { slot, priority }, first_id))
    }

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

    /// Starts the task that [`Fair::next`] named, or one that [`Fair::may_start_now`] allowed.
    pub(crate) fn start(&mut self, pool: &PoolView, flow: Flow, id: Option<u64>) -> Charge {
        let rank = flow.rank();
        self.levels[rank].catch_up(pool);
        let charge = Charge {
            flow,
            cost: self.cost(pool, flow),
            heavy: self.keys[flow].heavy,
            tier: self.tier(flow),
            contended: self.keys[flow].heavy || self.queued() > self.levels[rank].queued(),
        };
        let (cost, lag) = (Tag::from(charge.cost), lag_allowed(pool, charge.cost));
        let (level, state) = (&mut self.levels[rank], &mut self.keys[flow]);
        level.clock = level.clock.max(state.tag);
        self.clock = self.clock.max(level.tag);
        if self.max_per_key != usize::MAX {
            // However long `max_per_key` kept it waiting, it cannot make up for more than this.
            state.tag = state.tag.max(level.clock - 2 * lag);
        }
        state.tag += cost;
        level.tag = level.tag.max(self.clock - 2 * lag * STRIDES[2]);
        if charge.contended {
            level.tag += cost * STRIDES[rank];
        }

        if let Some(id) = id {
            state.ids.remove(id);
        }
        state.running += 1;
        level.class(charge.heavy).running += 1;
        level.started += 1;
        self.running[charge.tier as usize] += 1;
        self.refresh(flow);
        charge
    }

    /// Ends a task that had its thread for `run`, whatever its outcome.
    pub(crate) fn end(&mut self, pool: &PoolView, charge: Charge, run: Nanos) {
        let Charge { flow, heavy, .. } = charge;
        let (level, state) = (&mut self.levels[flow.rank()], &mut self.keys[flow]);
        level.catch_up(pool);
        let correction = Tag::from(run.max(cost::LEAST)) - Tag::from(charge.cost);
        state.tag += correction;
        if charge.contended {
            level.tag += correction * STRIDES[flow.rank()];
        }
        if state.cost.mean().is_none() {
            // New flows start at the clock, so a stream of them would never move it.
            level.clock += Tag::from(run / level.active as u64);
        }
        state.cost.record(pool.now, run);
        if state.cost.mean() >= self.costliest.mean() || self.costliest.has_paused(pool.now) {
            self.costliest = state.cost;
        }
        self.hold.ended(pool.now, flow, &state.cost, run, !heavy);

        state.running -= 1;
        level.class(heavy).running -= 1;
        level.busy = level.busy.saturating_add(Duration::from_nanos(run));
        self.running[charge.tier as usize] -= 1;
        self.is_crowded = self.is_crowded && self.queued() > 0;
        self.keys[flow.slot].run_time.add(pool.now, run);
        self.refresh(flow);

        let flows = self.levels[flow.rank()].class(heavy).flows;
        let workers = self.workers_for(pool, flows);
        let class = self.levels[flow.rank()].class(heavy);
        class.limit.task_ended(class.queued, workers, pool.capacity);
    }

    /// The ready tasks of both slow tiers.
    #[inline]
    pub(super) fn ready_slow_tasks(&self) -> usize {
        self.ready_tasks(Tier::Slow) + self.ready_tasks(Tier::Slowest)
    }

    fn runnable_slow_tasks(&self, pool: &PoolView) -> usize {
        let slowest = (self.ready_tasks(Tier::Slowest)).min(self.places(pool, Tier::Slowest));
        let both = (self.ready_tasks(Tier::Slow) + slowest).min(self.places(pool, Tier::Slow));
        let is_overdue =
            || self.is_overdue(pool, Tier::Slow) || self.is_overdue(pool, Tier::Slowest);
        if both == 0 && is_overdue() { 1 } else { both }
    }

    #[inline]
    fn may_start(&self, pool: &PoolView, tier: Tier) -> bool {
        tier == Tier::Quick || self.places(pool, tier) > 0 || self.is_overdue(pool, tier)
    }

    /// How many more tasks of `tier` may start without taking a worker that is kept from it.
    pub(super) fn places(&self, pool: &PoolView, tier: Tier) -> usize {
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
            Some(level.clock - state.tag > lag || self.clock - level.tag > lag * STRIDES[2])
        };
        self.levels
            .iter()
            .zip(Priority::ALL)
            .any(|it| is_overdue(it) == Some(true))
    }
}

/// How far a flow whose tasks have this `cost` may fall behind the clock by being held back.
fn lag_allowed(pool: &PoolView, cost: Nanos) -> Tag {
    SAVED_TASKS * Tag::from(cost.max(pool.usual_cost()))
}
