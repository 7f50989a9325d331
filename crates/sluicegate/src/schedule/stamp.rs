//! The time from which a new timer's delay counts. It is told the time by two clocks.
//!
//! The exact clock costs three times as much as the pool's quick one, which drifts. So in a burst of
//! timers the quick clock measures only the short way from the last exact reading, rounded up so that
//! no timer is early.

use crate::decide::Nanos;

/// How long an exact reading serves.
const SHELF_LIFE: Nanos = 100_000;
/// The quick clock is surely right to one part in this many.
const TOLERANCE: Nanos = 256;

#[derive(Default)]
pub(super) struct Stamper {
    /// An exact reading, after the quick one taken just before it.
    anchor: Option<(Nanos, Nanos)>,
    last: Nanos,
}

impl Stamper {
    /// Each stamp is later than the last, so equal delays fall due in the order set.
    #[inline]
    pub(super) fn stamp(&mut self, quick: Nanos, exact: impl FnOnce() -> Nanos) -> Nanos {
        let aged = self
            .anchor
            .map(|(then, exact)| (quick.wrapping_sub(then), exact));
        let now = match aged {
            Some((age, exact)) if age < SHELF_LIFE => exact + age + age / TOLERANCE,
            _ => self.anchor.insert((quick, exact())).1,
        };
        self.last = now.max(self.last + 1);
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_rise_and_are_never_early_nor_a_microsecond_late_though_the_quick_clock_drifts() {
        for per_thousand in [999, 1000, 1001] {
            let (mut stamper, mut last) = (Stamper::default(), 0);
            for now in (0..10_000).map(|step| step / 2 * 7_000) {
                let stamp = stamper.stamp(now * per_thousand / 1000, || now);
                assert!((now..now + 1_000).contains(&stamp) && stamp > last);
                last = stamp;
            }
        }
    }
}
