//! The tasks of one key at one priority.

use super::Tag;
use super::hold::Tier;
use super::ids::Ids;
use crate::admission::estimate::Estimate;
use crate::time::Nanos;

/// How many tasks a flow may ask for beyond its share, at once, and stay light.
/// Needed by `quiet_keys_are_served_in_the_published_scenes`.
pub(super) const CREDIT: f32 = 64.0;

#[derive(Default)]
pub(super) struct FlowState {
    pub(super) ids: Ids,
    pub(super) running: usize,
    /// Places that are kept for tasks still to come.
    pub(super) reserved: usize,
    pub(super) cost: Estimate,
    /// The reading of its priority's clock at which its next task is due.
    pub(super) tag: Tag,
    /// Whether it was asking for more than its share when it last asked.
    pub(super) heavy: bool,
    /// The credit that it had used, in tasks, when the clock read `spent_at`.
    spent: f32,
    spent_at: Tag,
    /// What its priority's totals now include for it.
    pub(super) counted: Counted,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counted {
    pub(super) queued: usize,
    /// How many of those `max_per_key` would let start.
    pub(super) ready: usize,
    pub(super) active: bool,
    pub(super) heavy: bool,
    pub(super) tier: Tier,
}

impl FlowState {
    pub(super) fn is_active(&self) -> bool {
        self.places() + self.running > 0
    }

    /// How much of the queue it has.
    pub(super) fn places(&self) -> usize {
        self.ids.len() + self.reserved
    }

    /// Makes an idle flow as good as new, but for the memory of its queue.
    pub(super) fn reset(&mut self) {
        // Most keys use one priority. To write to the other two would cost cache misses for nothing.
        if self.spent > 0.0 || self.cost.guess().is_some() {
            (self.cost, self.tag, self.heavy) = Default::default();
            (self.spent, self.spent_at) = Default::default();
        }
    }

    /// How many more tasks it has the credit for.
    pub(super) fn credit(&self, clock: Tag, cost: Nanos) -> f32 {
        CREDIT - self.spent_by(clock, cost)
    }

    pub(super) fn spend_credit(&mut self, clock: Tag, cost: Nanos) {
        self.spent = (self.spent_by(clock, cost) + 1.0).min(CREDIT);
        self.spent_at = clock;
    }

    /// A flooder stays one for as long as it is being refused, whatever its cost is estimated at.
    pub(super) fn lose_credit_if_heavy(&mut self) {
        if self.heavy {
            self.spent = CREDIT;
        }
    }

    /// Credit is a token bucket, which the clock refills at the rate of a fair share.
    fn spent_by(&self, clock: Tag, cost: Nanos) -> f32 {
        let earned = i64::try_from(clock - self.spent_at).unwrap_or(i64::MAX);
        (self.spent - earned as f32 / cost as f32).max(0.0)
    }
}
