//! The few keys that have lately had the most of something, found without a search.

use crate::time::Nanos;

/// How many keys are named.
const LEADERS: usize = 8;
/// What a key has had counts for half as much after each period of 2³² ns, about four seconds.
const PERIOD_BITS: u32 = 32;

/// How much one key has had, in all and lately.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) total: u64,
    recent: u64,
    period: u32,
}

impl Usage {
    /// Returns the recent amount.
    fn add(&mut self, period: u32, amount: u64) -> u64 {
        self.total = self.total.saturating_add(amount);
        self.recent = faded(self.recent, self.period, period).saturating_add(amount);
        self.period = period;
        self.recent
    }
}

#[derive(Default)]
pub(super) struct Leaders {
    /// Recent amounts and their slots. An amount of zero is a vacancy.
    top: [(u64, u32); LEADERS],
    period: u32,
}

impl Leaders {
    /// Adds `amount` to the `usage` of the key in `slot`.
    pub(super) fn add(&mut self, now: Nanos, slot: u32, usage: &mut Usage, amount: u64) {
        let period = period_of(now);
        if period > self.period {
            self.top = self.top_in(period);
            self.period = period;
        }
        let recent = usage.add(self.period, amount);
        if let Some(own) = self.top.iter_mut().find(|leader| leader.1 == slot) {
            own.0 = recent;
        } else if let Some(least) = self.top.iter_mut().min_by_key(|leader| leader.0)
            && least.0 < recent
        {
            *least = (recent, slot);
        }
    }

    pub(super) fn forget(&mut self, slot: u32) {
        if let Some(own) = self.top.iter_mut().find(|leader| leader.1 == slot) {
            own.0 = 0;
        }
    }

    /// Their slots, the one with the most first.
    pub(super) fn slots(&self, now: Nanos) -> impl Iterator<Item = u32> {
        let mut top = self.top_in(period_of(now));
        top.sort_unstable();
        let named = top.into_iter().rev().filter(|leader| leader.0 > 0);
        named.map(|leader| leader.1)
    }

    fn top_in(&self, period: u32) -> [(u64, u32); LEADERS] {
        self.top
            .map(|(recent, slot)| (faded(recent, self.period, period), slot))
    }
}

fn period_of(now: Nanos) -> u32 {
    (now >> PERIOD_BITS) as u32
}

/// One period never fades an amount to zero: the next may begin a moment after it was added.
fn faded(amount: u64, from: u32, to: u32) -> u64 {
    match to.saturating_sub(from) {
        0 => amount,
        1 => amount.div_ceil(2),
        periods => amount.checked_shr(periods).unwrap_or(0),
    }
}
