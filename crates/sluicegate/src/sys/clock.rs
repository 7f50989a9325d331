//! The pool's clock: the CPU's counter where it is steady, at a third of the cost of `Instant`.

use crate::decide::Nanos;
use std::sync::LazyLock;

static CLOCK: LazyLock<(quanta::Clock, u64)> = LazyLock::new(|| {
    let clock = quanta::Clock::new();
    let origin = clock.raw();
    (clock, origin)
});

/// The time since the first call, which calibrates the counter; building a pool makes that call.
///
/// Readings from two cores can be slightly out of order, so differences must saturate.
#[inline]
pub(crate) fn now() -> Nanos {
    if cfg!(sluicegate_loom) {
        return 0;
    }
    let (clock, origin) = &*CLOCK;
    clock.delta_as_nanos(*origin, clock.raw())
}
