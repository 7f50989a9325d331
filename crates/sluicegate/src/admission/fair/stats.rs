//! Which priorities and keys have the workers, and which are being refused.

use super::Fair;
use super::keys::KeyState;
use crate::key::Priority;
use crate::stats::{KeyStats, PriorityStats};
use crate::time::Nanos;
use std::cmp::Reverse;
use std::time::Duration;

/// How many keys are named for their run time, and how many for their refusals.
const NAMED: usize = 8;
/// What a key has had counts for half as much after each period of 2³² ns, about four seconds.
const PERIOD_BITS: u32 = 32;

/// How much one key has had of something, in all and lately.
#[derive(Clone, Copy, Default)]
pub(super) struct FadingSum {
    total: u64,
    recent: u64,
    at: Nanos,
}

impl FadingSum {
    pub(super) fn add(&mut self, now: Nanos, amount: u64) {
        self.total = self.total.saturating_add(amount);
        self.recent = self.recent(now).saturating_add(amount);
        self.at = now;
    }

    fn recent(&self, now: Nanos) -> u64 {
        match (now >> PERIOD_BITS).saturating_sub(self.at >> PERIOD_BITS) {
            // The period may have ended a moment after the last addition, so something is left.
            1 => self.recent.div_ceil(2),
            periods => self.recent.unbounded_shr(periods as u32),
        }
    }
}

impl Fair {
    /// Every priority, and the keys with the most run time lately, then those with the most
    /// refusals. It looks at each key that is remembered.
    pub(crate) fn stats(&self, now: Nanos) -> (Vec<PriorityStats>, Vec<KeyStats>) {
        let levels = self.levels.iter().zip(Priority::ALL);
        let priorities = levels.map(|(level, priority)| PriorityStats {
            priority,
            queued: level.queued(),
            running: level.running,
            started: level.started,
            refused: level.refused,
            busy: level.busy,
        });
        let mut key_indices = self.top_keys(|key| key.run_time.recent(now));
        for key_index in self.top_keys(|key| key.refusals.recent(now)) {
            if !key_indices.contains(&key_index) {
                key_indices.push(key_index);
            }
        }
        let keys = key_indices.into_iter().filter_map(|key_index| {
            let state = &self.keys[key_index];
            Some(KeyStats {
                key: state.key.clone()?,
                queued: state.queued(),
                running: state.running(),
                refused: state.refusals.total,
                busy: Duration::from_nanos(state.run_time.total),
            })
        });
        (priorities.collect(), keys.collect())
    }

    fn top_keys(&self, amount: impl Fn(&KeyState) -> u64) -> Vec<u32> {
        let keyed = self
            .keys
            .key_indices()
            .filter(|&key_index| self.keys[key_index].key.is_some());
        let amounts = keyed.map(|key_index| (Reverse(amount(&self.keys[key_index])), key_index));
        let mut top: Vec<_> = amounts.filter(|(amount, _)| amount.0 > 0).collect();
        if top.len() > NAMED {
            top.select_nth_unstable(NAMED);
            top.truncate(NAMED);
        }
        top.sort_unstable();
        top.into_iter().map(|(_, key_index)| key_index).collect()
    }
}
