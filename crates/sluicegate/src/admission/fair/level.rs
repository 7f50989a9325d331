//! The flows of one priority, and totals over them.

use super::flow::Counted;
use super::heap::Heap;
use super::hold::Tier;
use super::{PoolView, Tag};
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
    pub(super) running: usize,
    pub(super) light: Totals,
    pub(super) heavy: Totals,
    /// One for each tier.
    pub(super) ready: [Ready; Tier::ALL.len()],
    /// Flows by the length of their queues, then by their first ids. Empty unless tasks are evicted.
    pub(super) longest: Heap,
    pub(super) started: u64,
    pub(super) refused: u64,
    pub(super) busy: std::time::Duration,
}

/// The light flows or the heavy ones.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) queued: usize,
    /// Flows with a task queued.
    pub(super) flows: usize,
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

    /// The clock, or the tag of a flow that has fallen behind it by being held back.
    pub(super) fn least_tag(&self) -> Tag {
        let first = self.ready[Tier::Slow as usize].flows.first();
        first.map_or(self.clock, |first| first.amount().min(self.clock))
    }

    fn class(&mut self, heavy: bool) -> &mut Totals {
        if heavy {
            &mut self.heavy
        } else {
            &mut self.light
        }
    }

    /// Moves the clock on by the worker time since the last call that this priority had no use for,
    /// which earns its flows credit. Call it before any count changes.
    #[inline]
    pub(super) fn catch_up(&mut self, pool: &PoolView) {
        let passed = pool.now.saturating_sub(self.counted_to);
        self.counted_to += passed;
        if self.queued() == 0 {
            self.clock += Tag::from(passed) * pool.workers.saturating_sub(self.running) as Tag;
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
