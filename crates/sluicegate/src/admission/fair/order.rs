//! Which queued task starts next, and what running it costs its flow.

use super::heap::Entry;
use super::hold::Tier;
use super::{Charge, Fair, Flow, PoolView, Tag};
use crate::admission::estimate;
use crate::key::Priority;
use crate::time::Nanos;
use std::time::Duration;

/// How far a nanosecond moves the tag of each priority: they share time as 16 : 4 : 1.
pub(super) const STRIDES: [Tag; 3] = [1, 4, 16];
/// How many tasks' worth of unused share can be saved up. It lets a burst go ahead of a flood.
pub(super) const SAVED_TASKS: Tag = 16;
/// New flows together get at most the share of this many known ones, so a flood of them leaves the
/// known ones theirs. With fewer, one flooder takes time that a crowd of first callers needs.
/// Needed by `beside_a_flood_of_new_keys` and `a_crowd_of_new_keys_is_served`.
const NEW_FLOWS_AS: usize = 16;
/// How much of the light flows' longest queue is forgotten with each task that ends.
/// Needed by `patient_clients_are_all_served_again`.
const PEAK_FORGOTTEN: f32 = 1.0 / 256.0;

impl Fair {
    /// Queues a task, whatever its standing. `id` is higher than any before it, and
    /// `pool` does not count the task yet.
    pub(crate) fn push(&mut self, pool: &PoolView, flow: Flow, id: u64) {
        self.asked(pool, flow);
        let level = &mut self.levels[flow.rank()];
        let state = &mut self.keys[flow];
        let usual = Tag::from(pool.usual_cost());
        if level.queued() == 0 {
            level.tag = level.tag.max(self.clock - SAVED_TASKS * usual * STRIDES[2]);
        }
        if state.ids.len() == 0 {
            // Light flows go ahead of heavy ones. A new one has saved nothing, or a flood of new
            // keys would go ahead of everybody.
            state.tag = state.tag.max(match state.cost.guess() {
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
        let (
            _,
            priority,
            &Entry {
                key_index,
                first_id,
                ..
            },
        ) = best?;
        Some((
            Flow {
                key_index,
                priority,
            },
            first_id,
        ))
    }

    /// Starts the task that [`Fair::next`] named, or one that [`Fair::may_start_now`] allowed.
    pub(crate) fn start(&mut self, pool: &PoolView, flow: Flow, id: Option<u64>) -> Charge {
        let rank = flow.rank();
        self.levels[rank].catch_up(pool);
        let charge = Charge {
            flow,
            cost: self.cost(pool, flow),
            tier: self.tier(flow),
            contended: self.keys[flow].heavy || self.queued() > self.levels[rank].queued(),
        };
        let (cost, lag) = (Tag::from(charge.cost), lag_allowed(pool, charge.cost));
        let level = &mut self.levels[rank];
        let state = &mut self.keys[flow];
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
        level.running += 1;
        level.started += 1;
        self.slow_running += usize::from(charge.is_slow());
        self.refresh(flow);
        charge
    }

    /// Ends a task that had its thread for `run`, whatever its outcome.
    pub(crate) fn end(&mut self, pool: &PoolView, charge: Charge, run: Nanos) {
        let flow = charge.flow;
        let level = &mut self.levels[flow.rank()];
        let state = &mut self.keys[flow];
        level.catch_up(pool);
        let correction = Tag::from(run.max(estimate::FLOOR)) - Tag::from(charge.cost);
        state.tag += correction;
        if charge.contended {
            level.tag += correction * STRIDES[flow.rank()];
        }
        if state.cost.guess().is_none() {
            // New flows start at the clock, so a stream of them would never move it.
            level.clock += Tag::from(run / level.active.min(NEW_FLOWS_AS) as u64);
        }
        state.cost.record(run);
        if !state.heavy {
            self.hold.light_task_ended(run);
        }
        if self.light_peak >= 1.0 {
            self.light_peak *= 1.0 - PEAK_FORGOTTEN;
        }

        state.running -= 1;
        level.running -= 1;
        level.busy = level.busy.saturating_add(Duration::from_nanos(run));
        self.slow_running -= usize::from(charge.is_slow());
        self.keys[flow.key_index].run_time.add(pool.now, run);
        self.refresh(flow);
    }
}

/// How far a flow whose tasks have this `cost` may fall behind the clock by being held back.
pub(super) fn lag_allowed(pool: &PoolView, cost: Nanos) -> Tag {
    SAVED_TASKS * Tag::from(cost.max(pool.usual_cost()))
}
