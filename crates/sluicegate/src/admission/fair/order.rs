//! Which queued task starts next, and what running it costs its flow.

use super::heap::Entry;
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
            let saved = match state.cost.mean() {
                Some(_) if state.heavy => SAVED_TASKS / 2,
                Some(_) => SAVED_TASKS,
                None => 0,
            };
            state.tag = state.tag.max(level.clock - saved * usual);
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
            let quick = level.quick.flows.first();
            let slow = level.slow.flows.first().filter(|slow| {
                quick.is_none_or(|quick| slow.rank < quick.rank) && self.slow_places(pool) > 0
            });
            if let Some(first) = slow.or(quick)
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
        match self.ready_tasks() {
            (quick, 0) => quick,
            (quick, slow) => quick + slow.min(self.slow_places(pool)),
        }
    }

    /// Whether a task can start whatever the state of the pool. It is much cheaper than
    /// [`Fair::runnable`].
    #[inline]
    pub(crate) fn has_quick_task(&self) -> bool {
        self.ready_tasks().0 > 0
    }

    /// How many idle workers are being kept from slow tasks that wait for one.
    pub(crate) fn held_back(&self, pool: &PoolView) -> usize {
        let (quick, slow) = self.ready_tasks();
        (quick + slow)
            .min(pool.idle())
            .saturating_sub(self.runnable(pool))
    }

    /// When [`Fair::runnable`] may rise with no call to cause it, or [`NEVER`]. Somebody must look
    /// again then, or a task that is held back could wait for as long as the running ones take.
    pub(crate) fn next_change(&self, pool: &PoolView) -> Nanos {
        match self.ready_tasks().1 {
            slow if slow > 0 && slow > self.slow_places(pool) => self.hold.next_change(pool.now),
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
            slow: self.is_slow(flow),
            contended: self.keys[flow].heavy || self.queued() > self.levels[rank].queued(),
        };
        let (cost, lag) = (Tag::from(charge.cost), lag_allowed(pool, charge.cost));
        let (level, state) = (&mut self.levels[rank], &mut self.keys[flow]);
        level.clock = level.clock.max(state.tag);
        self.clock = self.clock.max(level.tag);
        // However long a limit kept it waiting, it cannot make up for more than this.
        state.tag = state.tag.max(level.clock - 2 * lag) + cost;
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
        self.slow_running += usize::from(charge.slow);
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
        let faded = self.highest_cost - self.highest_cost / 256;
        self.highest_cost = faded.max(state.cost.mean().unwrap_or(0));
        self.hold.ended(pool.now, flow, &state.cost, run, !heavy);

        state.running -= 1;
        level.class(heavy).running -= 1;
        level.busy = level.busy.saturating_add(Duration::from_nanos(run));
        self.slow_running -= usize::from(charge.slow);
        self.is_crowded = self.is_crowded && self.queued() > 0;
        self.keys[flow.slot].run_time.add(pool.now, run);
        self.refresh(flow);

        let flows = self.levels[flow.rank()].class(heavy).flows;
        let workers = self.workers_for(pool, flows);
        let class = self.levels[flow.rank()].class(heavy);
        class.limit.task_ended(class.queued, workers, pool.capacity);
    }

    /// How many more slow tasks may start.
    pub(super) fn slow_places(&self, pool: &PoolView) -> usize {
        match self.hold.kept(pool) {
            0 => usize::MAX,
            kept if self.slow_running < pool.workers - kept => {
                pool.workers - kept - self.slow_running
            }
            _ => usize::from(self.slow_is_overdue(pool)),
        }
    }

    /// Holding back must not cost a flow or a priority its share. Quick flows that took more than
    /// theirs would be served in full, so look light, and so keep the workers for good.
    fn slow_is_overdue(&self, pool: &PoolView) -> bool {
        self.levels
            .iter()
            .zip(Priority::ALL)
            .any(|(level, priority)| {
                level.slow.flows.first().is_some_and(|first| {
                    let slot = first.slot;
                    let cost = self.keys[Flow { slot, priority }].cost.mean();
                    cost.map(|cost| lag_allowed(pool, cost)).is_some_and(|lag| {
                        level.clock - first.amount() > lag
                            || self.clock - level.tag > lag * STRIDES[2]
                    })
                })
            })
    }
}

/// How far a flow whose tasks have this `cost` may fall behind the clock by being held back.
fn lag_allowed(pool: &PoolView, cost: Nanos) -> Tag {
    SAVED_TASKS * Tag::from(cost.max(pool.usual_cost()))
}
