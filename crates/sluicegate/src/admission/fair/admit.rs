//! Which tasks may join the queue.

use super::hold::Tier;
use super::level::Level;
use super::{Fair, Flow, PoolView};
use crate::admission::Allowance;
use crate::key::Priority;
use crate::time::{NEVER, Nanos};

/// What a task asks of the queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ask {
    /// Until its deadline, or [`NEVER`].
    pub(crate) time_left: Nanos,
    /// Whether the adaptive limits apply: not to work that nobody gives up on, nor under
    /// `Admission::Fixed`.
    pub(crate) adaptive: bool,
}

impl Fair {
    /// Whether a task may join the queue. It is only a question, and can be asked any number of
    /// times: what counts against a flow is [`Fair::push`] or [`Fair::refused`].
    ///
    /// The answer is yes whenever there is a free place and nothing is queued, running or reserved.
    pub(crate) fn admits(&mut self, pool: &PoolView, flow: Flow, ask: Ask) -> bool {
        // Every priority, as a limit that stayed cut in one would leave no allowance for any.
        (self.levels.iter_mut()).for_each(|level| level.catch_up(pool));
        if pool.free_places == 0 {
            return false;
        }
        if self.allowance(pool).covers(ask.time_left) {
            return true;
        }
        let heavy = self.would_be_heavy(pool, flow);
        let left_free = places_left_free(pool.capacity, flow, heavy);
        // An idle worker counts as a free place, but not for a flow that is kept off it.
        let kept = self.hold.kept_from(pool, self.tier(flow));
        let closed = kept.min(pool.idle() - self.about_to_start(pool));
        let fits = pool.free_places > left_free.saturating_add(closed)
            && if heavy {
                self.admits_heavy(pool, flow, ask, pool.capacity - left_free)
            } else {
                self.admits_light(pool, flow, ask, pool.capacity - left_free)
            };
        fits || self.would_start_at_once(pool, flow)
    }

    /// What [`Fair::admits`] says yes to whatever the flow. Flows are told apart only once the queue
    /// is half full, a limit has been cut, or half a queue of the costliest flow's tasks would
    /// outlast the deadline.
    pub(crate) fn allowance(&self, pool: &PoolView) -> Allowance {
        let is_whole = |level: &Level| level.light.limit.is_whole() && level.heavy.limit.is_whole();
        if self.is_crowded || !self.levels.iter().all(is_whole) {
            return Allowance::default();
        }
        let half = pool.capacity / 2;
        let free_in_queue = pool.free_places.saturating_sub(pool.idle());
        let rounds = half.div_ceil(self.workers_for(pool, 1)) as u64 + 1;
        Allowance {
            tasks: free_in_queue.saturating_sub(pool.capacity - half),
            least_time_left: self.costliest.mean().unwrap_or(0).saturating_mul(rounds),
            for_any_flow: true,
        }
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

    /// Counts a task that was turned away for load. `adaptive` is as in its [`Ask`].
    pub(crate) fn refused(&mut self, pool: &PoolView, flow: Flow, adaptive: bool) {
        self.asked(pool, flow);
        self.refresh(flow);
        let (state, clock) = (&self.keys[flow], self.levels[flow.rank()].clock);
        let heavy_flows: usize = self.levels.iter().map(|level| level.heavy.flows).sum();
        let is_one_of_them = state.heavy && state.ids.len() > 0;
        self.is_crowded |= heavy_flows > usize::from(is_one_of_them)
            && state.has_credit(clock, self.cost(pool, flow));
        if adaptive {
            self.shed(flow);
        }
        self.levels[flow.rank()].refused += 1;
        self.keys[flow.slot].refusals.add(pool.now, 1);
    }

    /// Notes that an accepted task was lost to load: it expired, was dropped as hopeless, was
    /// evicted, or its caller left, whether it was queued or running. A cancel is not such a loss.
    pub(crate) fn shed(&mut self, flow: Flow) {
        let heavy = self.keys[flow].heavy;
        self.levels[flow.rank()].class(heavy).limit.shed();
    }

    /// The task to evict for one of `flow` that was not admitted: the oldest of the longest queue
    /// at its priority or below. A heavy flow can only evict its own.
    pub(crate) fn victim(&mut self, pool: &PoolView, flow: Flow) -> Option<u64> {
        if !std::mem::replace(&mut self.evicts, true) {
            for slot in self.keys.slots() {
                Priority::ALL
                    .into_iter()
                    .for_each(|priority| self.refresh(Flow { slot, priority }));
            }
        }
        if self.would_be_heavy(pool, flow) {
            return self.keys[flow].ids.first();
        }
        let lowest_first = self.levels[flow.rank()..].iter().rev();
        let longest = lowest_first.filter_map(|level| level.longest.first());
        Some(longest.min_by_key(|it| it.amount())?.first_id)
    }

    /// The run time to expect of a task of `flow`, if that is known well enough to give it up for.
    ///
    /// Drop the task that [`Fair::next`] names as hopeless if it has less time left than this and
    /// another is [`runnable`](Fair::runnable). The last one always runs, so a wrong estimate is
    /// corrected.
    pub(crate) fn expected_run_time(&self, pool: &PoolView, flow: Flow) -> Option<Nanos> {
        let cost = &self.keys[flow].cost;
        let rough = || Some(cost.mean()?.min(pool.typical_run_time?));
        cost.confirmed(pool.now).or_else(rough)
    }

    /// Every task that a flow asks for uses its credit, accepted or not.
    pub(super) fn asked(&mut self, pool: &PoolView, flow: Flow) {
        self.levels[flow.rank()].catch_up(pool);
        let (heavy, cost) = (self.would_be_heavy(pool, flow), self.cost(pool, flow));
        let state = &mut self.keys[flow];
        state.heavy = heavy;
        state.spend_credit(self.levels[flow.rank()].clock, cost);
    }

    /// A flow is heavy when it is out of credit, or has as many places as are left for all others.
    /// Slow tasks take long to use up the credit, so one of them queued for each worker is enough.
    pub(super) fn would_be_heavy(&self, pool: &PoolView, flow: Flow) -> bool {
        let state = &self.keys[flow];
        let left = pool
            .free_places
            .saturating_sub(places_left_free(pool.capacity, flow, false));
        !state.has_credit(self.levels[flow.rank()].clock, self.cost(pool, flow))
            || state.places() >= left.max(1)
            || (state.ids.len() >= pool.workers
                && self.hold.tier(&state.cost, false) == Some(Tier::Slow))
    }

    /// A light task waits for light tasks only, and for no more of each flow than of its own.
    fn admits_light(&self, pool: &PoolView, flow: Flow, ask: Ask, places: usize) -> bool {
        let class = &self.levels[flow.rank()].light;
        let own = self.keys[flow].ids.len();
        let ahead = class.queued.min((own + 1).saturating_mul(class.flows));
        let ahead = ahead.saturating_sub(self.about_to_start(pool));
        if ask.adaptive && ahead >= class.limit.of(places, pool.workers) {
            return false;
        }
        self.deadline_allows(pool, flow, ask, |cost| {
            let own = own.min(ahead);
            let others = (ahead - own) as f64 * cost.min(pool.usual_cost() as f64);
            let workers = pool.workers.min(self.max_running(flow.slot));
            others / pool.workers as f64 + own as f64 * cost / workers as f64
        })
    }

    /// Heavy flows divide their class's limit equally.
    fn admits_heavy(&self, pool: &PoolView, flow: Flow, ask: Ask, places: usize) -> bool {
        let (level, state) = (&self.levels[flow.rank()], &self.keys[flow]);
        let class = &level.heavy;
        let own = state.places().saturating_sub(self.about_to_start(pool));
        let flows = class.flows + usize::from(!state.heavy || state.ids.len() == 0);
        // The last of the heavy flows' places are for a priority that has less than a third of them.
        let of_all_priorities: usize = self.levels.iter().map(|level| level.heavy.queued).sum();
        if of_all_priorities > class.queued
            && class.queued > places / 3
            && of_all_priorities > places - places / 8
        {
            return false;
        }
        let workers = self.workers_for(pool, flows);
        let places = if self.is_crowded {
            places.div_ceil(4)
        } else {
            places
        };
        let limit = match (ask.adaptive, flows) {
            (false, _) => places,
            (true, 1) => class.limit.of(places, workers),
            (true, _) => class.limit.of(places, workers).max(shared_limit(workers)),
        };
        let taken = if own == 0 {
            flows - 1
        } else {
            own.saturating_mul(flows)
        };
        if taken >= limit {
            return false;
        }
        self.deadline_allows(pool, flow, ask, |cost| {
            let share =
                pool.workers as f64 / (level.active + usize::from(!state.is_active())) as f64;
            let workers = share
                .max(state.running as f64)
                .min(self.max_running(flow.slot) as f64);
            own as f64 * cost / workers
        })
    }

    /// `wait` gives the time in the queue for a given cost.
    fn deadline_allows(
        &self,
        pool: &PoolView,
        flow: Flow,
        ask: Ask,
        wait: impl Fn(f64) -> f64,
    ) -> bool {
        ask.time_left == NEVER
            || self.expected_run_time(pool, flow).is_none_or(|cost| {
                let wait = wait(cost as f64);
                // With nothing ahead it gets its chance: only a run can correct the estimate.
                wait == 0.0 || wait + cost as f64 <= ask.time_left as f64
            })
    }

    /// Queued tasks that idle workers are on their way to take.
    fn about_to_start(&self, pool: &PoolView) -> usize {
        match pool.idle() {
            0 => 0,
            idle => idle.min(self.runnable(pool)),
        }
    }

    fn would_start_at_once(&self, pool: &PoolView, flow: Flow) -> bool {
        let key = &self.keys[flow.slot];
        self.about_to_start(pool) + self.keys[flow].reserved < pool.idle()
            && key.queued() + key.running() < self.max_running(flow.slot)
            && self.ready_slow_tasks() < self.free_workers(pool, self.tier(flow))
    }

    /// How many workers so many `flows` can use.
    pub(super) fn workers_for(&self, pool: &PoolView, flows: usize) -> usize {
        let most = self.max_per_key.saturating_mul(flows.max(1));
        pool.workers.min(most)
    }
}

/// The least limit that several heavy flows divide. Each needs a task waiting whenever a worker
/// comes free, or its turn goes to another, whose task may take a hundred times as long.
fn shared_limit(workers: usize) -> usize {
    workers.max(8).saturating_mul(2)
}

/// The last places in the queue are kept for light flows, and the very last for higher priorities.
fn places_left_free(capacity: usize, flow: Flow, heavy: bool) -> usize {
    if heavy {
        capacity / 4
    } else {
        capacity / 16 * flow.rank()
    }
}
