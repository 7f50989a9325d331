//! The pool's clock, which a test can replace.

use crate::sync::parker::Parker;
use crate::sync::{Mutex, lock};
use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant, UNIX_EPOCH};

/// A span of time, or a moment on a [`Clock`], in nanoseconds. Readings from two threads can be
/// slightly out of order, so differences must saturate.
pub(crate) type Nanos = u64;

/// The moment that never comes, and the span that never ends.
pub(crate) const NEVER: Nanos = Nanos::MAX;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000 * MILLISECOND;

/// `span` in nanoseconds; [`NEVER`] from 584 years up.
#[inline]
pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().try_into().unwrap_or(NEVER)
}

/// The time from `now` to `deadline`; [`NEVER`] if there is none.
#[inline]
pub(crate) fn time_left(now: Nanos, deadline: Nanos) -> Nanos {
    match deadline {
        NEVER => NEVER,
        _ => deadline.saturating_sub(now),
    }
}

/// The time from `earlier` to `later`; `Duration::MAX` if that never comes.
pub(crate) fn between(earlier: Nanos, later: Nanos) -> Duration {
    match time_left(earlier, later) {
        NEVER => Duration::MAX,
        span => Duration::from_nanos(span),
    }
}

/// A clock for tests, which stands still until it is advanced. Cloning is cheap.
///
/// A pool that is [given one](crate::Builder::clock) takes its deadlines, timers and run times from
/// it. Limits on how long a thread blocks, as in `join_timeout`, `sleep` or `shutdown`, stay
/// real, as does the time-out of a [`Request`](crate::Request), which belongs to no one pool.
///
/// ```
/// use sluicegate::{ManualClock, Pool, TaskError};
/// use std::time::Duration;
///
/// let (clock, hour) = (ManualClock::new(), Duration::from_secs(3600));
/// let pool = Pool::single("db").clock(&clock).build()?;
/// let (open, gate) = std::sync::mpsc::channel::<()>();
/// pool.execute(move || _ = gate.recv())?;
///
/// let queued = pool.task().timeout(hour).spawn(|| ())?;
/// clock.advance(hour);
/// assert_eq!(queued.join(), Err(TaskError::Expired));
/// # drop(open);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ManualClock(Arc<Manual>);

#[derive(Default)]
struct Manual {
    now: AtomicU64,
    sleepers: Mutex<Vec<Weak<Parker>>>,
}

impl ManualClock {
    /// A clock that no pool uses yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the time on. What falls due happens on the pools' own threads, a moment later.
    pub fn advance(&self, by: Duration) {
        let later = |now: Nanos| Some(now.saturating_add(nanos(by)).min(NEVER - 1));
        _ = self
            .0
            .now
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, later);
        let mut sleepers = lock(&self.0.sleepers);
        sleepers.retain(|sleeper| sleeper.strong_count() > 0);
        let parkers: Vec<_> = sleepers.iter().filter_map(Weak::upgrade).collect();
        drop(sleepers);
        for parker in parkers {
            parker.unpark();
        }
    }

    fn now(&self) -> Nanos {
        self.0.now.load(Ordering::SeqCst)
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elapsed = Duration::from_nanos(self.now());
        f.debug_tuple("ManualClock").field(&elapsed).finish()
    }
}

/// Where a pool reads the time.
#[derive(Clone, Debug)]
pub(crate) enum Clock {
    System,
    Manual(ManualClock),
}

impl Default for Clock {
    fn default() -> Self {
        // A model must take the same path each time, so there time stands still.
        if cfg!(sluicegate_loom) {
            Self::Manual(ManualClock::new())
        } else {
            Self::System
        }
    }
}

impl Clock {
    /// The time, as cheaply as it can be had.
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        match self {
            Self::System => fast_system_time(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// The time, for timers, which must never fire early.
    pub(crate) fn exact(&self) -> Nanos {
        match self {
            Self::System => system_time(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// `instant` as a moment on this clock.
    pub(crate) fn moment(&self, instant: Instant) -> Nanos {
        let (start, origin) = self.reference();
        start.saturating_add(nanos(instant.saturating_duration_since(origin)))
    }

    /// The reverse of [`Clock::moment`].
    pub(crate) fn instant(&self, moment: Nanos) -> Option<Instant> {
        let (start, origin) = self.reference();
        origin.checked_add(between(start, moment))
    }

    /// What to add to a moment on this clock to get the time since 1970.
    pub(crate) fn wall_offset(&self) -> Nanos {
        match (self, UNIX_EPOCH.elapsed()) {
            (Self::System, Ok(wall)) => nanos(wall).wrapping_sub(self.exact()),
            _ => 0,
        }
    }

    /// One moment, on this clock and as an `Instant`.
    fn reference(&self) -> (Nanos, Instant) {
        match self {
            Self::System => (0, *ORIGIN),
            Self::Manual(clock) => (clock.now(), Instant::now()),
        }
    }

    /// Makes a parker for this thread to use with [`Clock::sleep_until`].
    pub(crate) fn parker(&self) -> Arc<Parker> {
        let parker = Parker::new();
        if let Self::Manual(clock) = self {
            lock(&clock.0.sleepers).push(Arc::downgrade(&parker));
        }
        parker
    }

    /// Parks until `moment`, or less: the caller must look at the time again.
    pub(crate) fn sleep_until(&self, parker: &Parker, moment: Nanos, may_spin: bool) {
        let limit = match self {
            _ if moment == NEVER => Duration::MAX,
            Self::Manual(clock) if clock.now() < moment => Duration::MAX,
            _ => between(self.exact(), moment),
        };
        if may_spin {
            parker.spin_then_park(limit)
        } else {
            parker.park(limit)
        };
    }
}

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The CPU's counter, if the kernel trusts it enough to keep its own time by it.
static COUNTER: LazyLock<Option<quanta::Clock>> = LazyLock::new(|| {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let source = std::fs::read_to_string(path).unwrap_or_default();
    (source.trim() == "tsc").then(quanta::Clock::new)
});

fn system_time() -> Nanos {
    nanos(ORIGIN.elapsed())
}

/// [`system_time`] at a third of the cost, where tasks follow each other closely enough to care.
/// Needed by the limiter benchmark's first row, which otherwise costs over twice as much as a semaphore.
#[inline]
fn fast_system_time() -> Nanos {
    thread_local!(static LAST: Cell<Option<Calibration>> = const { Cell::new(None) });
    let Some(counter) = &*COUNTER else {
        return system_time();
    };
    let ticks = counter.raw();
    let scale = |ticks| counter.delta_as_nanos(0, ticks);
    let extended = LAST.get().and_then(|last| last.extend_to(ticks, scale));
    extended.unwrap_or_else(|| {
        let time = system_time();
        LAST.set(Some(Calibration { ticks, time }));
        time
    })
}

/// The counter and the system's time, read together.
#[derive(Clone, Copy)]
struct Calibration {
    ticks: u64,
    time: Nanos,
}

impl Calibration {
    /// About a tenth of a millisecond. The counter measures only so short a way, so it does not
    /// matter that it drifts, and a jump in either direction just causes a new reading.
    const LONGEST_USE: u64 = 1 << 18;

    #[inline]
    fn extend_to(self, ticks: u64, scale: impl Fn(u64) -> Nanos) -> Option<Nanos> {
        let elapsed = ticks.wrapping_sub(self.ticks);
        (elapsed < Self::LONGEST_USE).then(|| self.time + scale(elapsed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_restarts_or_jumps_is_not_believed() {
        let ticks = 1 << 40;
        let time = 500;
        let at = |later| Calibration { ticks, time }.extend_to(later, |ticks| ticks / 2);
        assert_eq!(at(ticks + 20), Some(510));
        assert_eq!([at(0), at(ticks - 1), at(2 * ticks)], [None; 3]);
    }
}
