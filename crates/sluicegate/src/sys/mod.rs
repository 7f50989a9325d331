//! What the pool needs from the platform: locks, threads, a clock and a way to wait.
//!
//! Everything that synchronises comes from here, so that loom can stand in for it.

pub(crate) mod bell;
pub(crate) mod census;
pub(crate) mod clock;
pub(crate) mod spin;

#[cfg(sluicegate_loom)]
mod model;
#[cfg(sluicegate_loom)]
pub(crate) use model::{Condvar, Mutex, MutexGuard, atomic, local, thread};

#[cfg(not(sluicegate_loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread, thread_local as local,
};

use std::sync::PoisonError;
use std::time::{Duration, Instant};

/// Locks `mutex`. No user code runs under our locks, so poison means nothing.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    lock_if_free(mutex).unwrap_or_else(|| lock_contended(mutex))
}

/// Under loom it always fails, so that a model sees one plain `lock`.
#[inline]
pub(crate) fn lock_if_free<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    if cfg!(sluicegate_loom) {
        return None;
    }
    mutex.try_lock().ok()
}

/// std's mutex sleeps as soon as it loses one race for the lock, which against a thread that takes
/// it in a tight loop is nearly always. Both then pay a system call, so this tries for longer.
#[cold]
fn lock_contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    const ATTEMPTS: u32 = if cfg!(sluicegate_loom) { 0 } else { 16 };
    let attempt = |_| {
        // Each attempt takes the cache line from the holder, so they are spaced out.
        (0..4).for_each(|_| std::hint::spin_loop());
        mutex.try_lock().ok()
    };
    (0..ATTEMPTS)
        .find_map(attempt)
        .unwrap_or_else(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Waits on `condvar` until `done` holds or `limit` has passed.
pub(crate) fn wait_until<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    limit: Duration,
    done: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    let countdown = Countdown::new(limit);
    while !done(&guard) {
        let Some(left) = countdown.left() else { break };
        let woken = condvar.wait_timeout(guard, left);
        guard = woken.unwrap_or_else(PoisonError::into_inner).0;
    }
    guard
}

/// Parks this thread for at most `limit`. `Duration::MAX` sets no kernel timer.
pub(crate) fn park(limit: Duration) {
    if limit == Duration::MAX {
        thread::park();
    } else {
        thread::park_timeout(limit);
    }
}

/// What remains of a time limit of any size.
pub(crate) struct Countdown(Option<Instant>);

impl Countdown {
    pub(crate) fn new(limit: Duration) -> Self {
        let finite = limit != Duration::MAX;
        Self(finite.then(|| Instant::now().checked_add(limit)).flatten())
    }

    /// `None` once the time is up.
    pub(crate) fn left(&self) -> Option<Duration> {
        let Some(end) = self.0 else {
            return Some(Duration::MAX);
        };
        Some(end.saturating_duration_since(Instant::now())).filter(|left| !left.is_zero())
    }
}
