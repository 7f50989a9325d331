//! Where a new task would stand, and how much of the queue its flow may have.

use super::flow::CREDIT;
use super::hold::Tier;
use super::{Fair, Flow, PoolView};
use crate::key::Priority;

/// What the gate needs to judge a new task. In a pool without keys, it follows from the load alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    /// Its position among the waiting tasks that would start before it, from 1; or 0 if it would start
    /// at once.
    pub(crate) position: usize,
    /// The last position that it may take, for all the room that the queue has for its flow.
    pub(crate) last_position: usize,
    pub(crate) is_heavy: bool,
}

/// For whom, of one priority, the queue has no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShutOut {
    AllFlows,
    HeavyFlows,
    /// One flow, for reasons of its own.
    OneFlow,
}

/// So that in a short queue, too, a quiet key can send several tasks at once.
/// Needed by `a_short_queue_has_room_for_two_calls`.
const LEAST_LEFT: usize = 4;

/// The very last places are for higher priorities, which a flood of new keys would shut out.
/// `Low` leaves more once it has a few tasks `queued`. Before that it would find no place beside a flood.
/// Needed by `a_quiet_key_of_low_priority_is_served_beside_a_flood`.
fn places_left_by(priority: Priority, queued: usize, capacity: usize) -> usize {
    match priority {
        Priority::High => 0,
        Priority::Low if queued >= capacity / 16 => capacity / 8,
        Priority::Normal | Priority::Low => capacity / 64,
    }
}

impl Fair {
    /// The standing of a new task of `flow`, the first of so many `tasks`, in a pool that has `room`
    /// for so many more.
    ///
    /// It is only a question: what counts against a flow is [`Fair::push`] or [`Fair::refused`].
    pub(crate) fn standing(
        &mut self,
        pool: &PoolView,
        flow: Flow,
        tasks: usize,
        room: usize,
    ) -> Standing {
        self.levels[flow.rank()].catch_up(pool);
        let level = &self.levels[flow.rank()];
        let is_heavy = self.would_be_heavy(pool, flow);
        if room > 0 && self.would_start_at_once(pool, flow) {
            return Standing {
                position: 0,
                last_position: pool.capacity,
                is_heavy,
            };
        }
        let about_to_start = pool.idle().min(self.runnable(pool));
        let own = self.keys[flow].places();
        // Light flows go ahead of heavy ones. Among its like, each flow has a turn for each of its own.
        let class = if is_heavy { &level.heavy } else { &level.light };
        let ahead = class.queued.min((own + tasks).saturating_mul(class.flows));
        let position = ahead.max(own).saturating_sub(about_to_start) + 1;

        let flood = own.max(usize::from(is_heavy) * self.heavy_tasks());
        let mut left = places_left_by(flow.priority, level.queued(), pool.capacity);
        if flood >= (pool.capacity / 2).max(1) {
            // The places of idle workers that it cannot start on are for the others, too.
            left = left.max(self.places_left_by_flooders(pool)) + pool.idle() - about_to_start;
        }
        let room = room.saturating_sub(left);
        Standing {
            position,
            last_position: (position - 1).saturating_add(room),
            is_heavy,
        }
    }

    /// Who else would be refused, given that `flow` is, in a pool that has `room` for so many tasks.
    pub(crate) fn shut_out(&self, pool: &PoolView, flow: Flow, room: usize) -> ShutOut {
        let queued = self.levels[flow.rank()].queued();
        if self.runnable(pool) < pool.idle() {
            ShutOut::OneFlow
        } else if room <= places_left_by(flow.priority, queued, pool.capacity) {
            ShutOut::AllFlows
        } else if room <= self.places_left_by_flooders(pool)
            && self.heavy_tasks() >= (pool.capacity / 2).max(1)
            && self.would_be_heavy(pool, flow)
        {
            ShutOut::HeavyFlows
        } else {
            ShutOut::OneFlow
        }
    }

    /// A flow that has half of the queue leaves these places to the others, as do the heavy flows once
    /// they have half of it between them.
    ///
    /// They are a sixteenth of it and twice what the light flows have lately needed, up to a quarter.
    /// While workers are kept for those, they queue for fewer workers, and have the whole quarter.
    pub(crate) fn places_left_by_flooders(&self, pool: &PoolView) -> usize {
        let most = pool.capacity / 4;
        if self.hold.kept(pool) > 0 {
            return most;
        }
        most.min((pool.capacity / 16).max(LEAST_LEFT) + 2 * self.light_peak as usize)
    }

    /// Whether `flow` is heavy, or has half of the queue.
    pub(crate) fn is_flooding(&self, pool: &PoolView, flow: Flow) -> bool {
        self.is_heavy(flow) || self.keys[flow].places() >= (pool.capacity / 2).max(1)
    }

    /// Counts a reserved place as `flow`'s, so that one key cannot reserve the whole queue.
    pub(crate) fn reserve(&mut self, flow: Flow) {
        self.keys[flow].reserved += 1;
        self.refresh(flow);
    }

    /// Ends a reservation, whether it is dropped or its task is about to be pushed.
    pub(crate) fn unreserve(&mut self, flow: Flow) {
        self.keys[flow].reserved -= 1;
        self.refresh(flow);
    }

    /// Counts a task that was turned away for load.
    pub(crate) fn refused(&mut self, pool: &PoolView, flow: Flow) {
        self.asked(pool, flow);
        self.keys[flow].lose_credit_if_heavy();
        self.refresh(flow);
        self.levels[flow.rank()].refused += 1;
        self.keys[flow.key_index].refusals.add(pool.now, 1);
    }

    /// The task to evict for one of `flow` that was not admitted: the oldest of the longest queue
    /// at its priority or below. A heavy flow can only evict its own.
    pub(crate) fn victim(&mut self, pool: &PoolView, flow: Flow) -> Option<u64> {
        if !std::mem::replace(&mut self.evicts, true) {
            for key_index in self.keys.key_indices() {
                Priority::ALL.into_iter().for_each(|priority| {
                    self.refresh(Flow {
                        key_index,
                        priority,
                    })
                });
            }
        }
        if self.would_be_heavy(pool, flow) {
            return self.keys[flow].ids.first();
        }
        let lowest_first = self.levels[flow.rank()..].iter().rev();
        let longest = lowest_first.filter_map(|level| level.longest.first());
        Some(longest.min_by_key(|it| it.amount())?.first_id)
    }

    /// Every task that a flow asks for uses its credit, accepted or not.
    pub(super) fn asked(&mut self, pool: &PoolView, flow: Flow) {
        self.levels[flow.rank()].catch_up(pool);
        let heavy = self.would_be_heavy(pool, flow);
        let cost = self.cost(pool, flow);
        let state = &mut self.keys[flow];
        state.heavy = heavy;
        state.spend_credit(self.levels[flow.rank()].clock, cost);
        self.hold.asked(cost, !heavy);
        let slow_tasks = self.slow_running + self.ready_tasks(Tier::Slow);
        self.hold.update(pool, slow_tasks > 0);
        let heavy_tasks = self.heavy_tasks();
        if heavy_tasks > 0 {
            self.light_peak = self.light_peak.max((self.queued() - heavy_tasks) as f32);
        }
    }

    /// A flow is heavy from when it runs out of credit until it has half of it back and no task queued.
    pub(super) fn would_be_heavy(&self, pool: &PoolView, flow: Flow) -> bool {
        let state = &self.keys[flow];
        let credit = state.credit(self.levels[flow.rank()].clock, self.cost(pool, flow));
        if state.heavy {
            state.ids.len() > 0 || credit < CREDIT / 2.0
        } else {
            credit < 1.0
        }
    }
}
