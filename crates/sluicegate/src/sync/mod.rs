//! Locks, threads and ways to wait. Everything that synchronises comes from here, so that loom can
//! stand in for it.

#[cfg(sluicegate_loom)]
mod model;
pub(crate) mod parker;
pub(crate) mod spin;
pub(crate) mod wait_group;

#[cfg(sluicegate_loom)]
pub(crate) use model::{Condvar, Mutex, MutexGuard, atomic, local, thread};
#[cfg(not(sluicegate_loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread, thread_local as local,
};

use std::sync::PoisonError;
use std::time::{Duration, Instant};

/// False under loom, which explores every order anyway and would only be slowed by retries.
const MAY_SPIN: bool = !cfg!(sluicegate_loom);

/// Locks `mutex`. No user code runs under our locks, so poison means nothing.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    lock_if_free(mutex).unwrap_or_else(|| lock_contended(mutex))
}

#[inline]
pub(crate) fn lock_if_free<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    MAY_SPIN.then(|| mutex.try_lock().ok()).flatten()
}

/// std's mutex sleeps as soon as it loses one race for the lock, which against a thread that takes
/// it in a tight loop is nearly always. Both then pay a system call, so this tries for longer.
#[cold]
pub(crate) fn lock_contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    const ATTEMPTS: u32 = if MAY_SPIN { 16 } else { 0 };
    /// Each attempt takes the cache line from the holder, so they are this many turns of a spin apart.
    const PAUSE: u32 = 16;
    let attempt = |_| {
        (0..PAUSE).for_each(|_| std::hint::spin_loop());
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
