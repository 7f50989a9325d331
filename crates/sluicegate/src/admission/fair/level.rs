//! The flows of one priority, and totals over them.

use super::flow::Counted;
use super::heap::Heap;
use super::hold::Tier;
use super::{PoolView, Tag};
use crate::admission::adaptive::AdaptiveLimit;
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct Level {
    /// Orders the priorities: the worker time that this one has had, over its weight.
    pub(super) tag: Tag,
    /// The worker time that a flow would have had if it always had a task waiting.
    pub(super) clock: Tag,
    /// The time up to which [`Level::catch_up`] has counted.
    counted_to: Nanos,
    /// Flows with a task queued or running.
    pub(super) active: usize,
    pub(super) light: Class,
    pub(super) heavy: Class,
    /// One for each tier.
    pub(super) ready: [Ready; Tier::ALL.len()],
    /// Flows by the length of their queues, then by their first ids. Empty unless tasks are evicted.
    pub(super) longest: Heap,
    pub(super) started: u64,
    pub(super) refused: u64,
    pub(super) busy: std::time::Duration,
}

/// The light flows or the heavy ones. Each class has its own limit, so that refusing a flooder
/// does not shorten anybody else's queue.
pub(super) struct Class {
    pub(super) queued: usize,
    pub(super) running: usize,
    /// Flows with a task queued.
    pub(super) flows: usize,
    pub(super) limit: AdaptiveLimit,
}

impl Default for Class {
    fn default() -> Self {
        Self {
            queued: 0,
            running: 0,
            flows: 0,
            limit: AdaptiveLimit::WHOLE,
        }
    }
}

/// The flows of one tier that `max_per_key` would let start a task.
#[derive(Default)]
pub(super) struct Ready {
    /// By tag, then by first id.
    pub(super) flows: Heap,
    pub(super) tasks: usize,
}

impl Level {
    pub(super) fn queued(&self) -> usize {
        self.light.queued + self.heavy.queued
    }

    pub(super) fn running(&self) -> usize {
        self.light.running + self.heavy.running
    }

    /// The clock, or the tag of a flow that has fallen behind it by being held back.
    pub(super) fn least_tag(&self) -> Tag {
        let firsts = self.ready[1..].iter().filter_map(|tier| tier.flows.first());
        firsts
            .map(|first| first.amount())
            .fold(self.clock, Tag::min)
    }

    pub(super) fn class(&mut self, heavy: bool) -> &mut Class {
        if heavy {
            &mut self.heavy
        } else {
            &mut self.light
        }
    }

    /// Counts the worker time since the last call that this priority, or one of its classes, had no
    /// use for. It earns credit and lengthens the limits. Call it before any count changes.
    #[inline]
    pub(super) fn catch_up(&mut self, pool: &PoolView) {
        if pool.now <= self.counted_to {
            return;
        }
        let passed = pool.now - std::mem::replace(&mut self.counted_to, pool.now);
        let spare = |running| passed.saturating_mul(pool.workers.saturating_sub(running) as u64);
        if self.queued() == 0 {
            self.clock += Tag::from(spare(self.running()));
        }
        for class in [&mut self.light, &mut self.heavy] {
            if class.queued == 0 && !class.limit.is_at_rest() {
                class
                    .limit
                    .spare(spare(class.running) as f64 / pool.usual_cost() as f64);
            }
        }
    }

    /// Replaces what the totals include for one flow.
    #[inline]
    pub(super) fn recount(&mut self, old: Counted, new: Counted) {
        let class = self.class(old.heavy);
        class.queued -= old.queued;
        class.flows -= usize::from(old.queued > 0);
        self.ready[old.tier as usize].tasks -= old.ready;
        self.active -= usize::from(old.active);

        let class = self.class(new.heavy);
        class.queued += new.queued;
        class.flows += usize::from(new.queued > 0);
        self.ready[new.tier as usize].tasks += new.ready;
        self.active += usize::from(new.active);
    }
}
