//! Closing, and the stages of a shutdown (P14).

use super::back::Back;
use super::{Shared, home};
use crate::sys::{self, Countdown, lock, thread};
use crate::{Outcome, ShutdownReport, TaskError, Unstarted};
use std::time::Duration;

/// How long threads that have no task left get to exit, however short the grace.
const TIME_TO_EXIT: Duration = Duration::from_millis(250);

impl Shared {
    pub(crate) fn close(&self) {
        let mut both = self.lock_both();
        both.back.gate.closed = true;
        both.back.alarm.ring_now();
        let sleepers: Vec<_> = both.back.idle.wake_all().collect();
        let guests = std::mem::take(&mut both.back.life.guests);
        both.settle();
        sleepers.iter().for_each(|sleeper| sleeper.ring());
        for guest in guests.iter().filter_map(std::sync::Weak::upgrade) {
            guest.pool_closed();
        }
        #[cfg(feature = "tracing")]
        self.watch.wake();
        self.terminate_if_done(lock(&self.back));
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.back).gate.closed
    }

    /// What this thread is to the pool, if the pool cannot terminate without it.
    pub(crate) fn own_thread(&self) -> Option<home::Kind> {
        home::kind_in(&self.hooks).or_else(|| {
            let (me, front) = (thread::current().id(), lock(&self.front));
            let mut seated = front.seats.iter().filter_map(|seat| seat.thread.as_ref());
            seated
                .any(|thread| thread.id() == me)
                .then_some(home::Kind::Caller)
        })
    }

    /// Waits until the pool has terminated and its threads are gone, and says whether they are.
    /// A thread of the pool's own can only wait for the other workers.
    pub(crate) fn await_termination(&self, limit: Duration) -> bool {
        let kind = self.own_thread();
        let done = |back: &Back| match kind {
            None => back.life.terminated,
            Some(home::Kind::Worker) => back.gate.closed && back.gate.threads <= 1,
            Some(home::Kind::Caller) => back.gate.closed && back.gate.threads == 0,
            Some(home::Kind::Helper) => true,
        };
        let countdown = Countdown::new(limit);
        let terminated = sys::wait_until(&self.thread_ended, lock(&self.back), limit, done)
            .life
            .terminated;
        if terminated && kind.is_none() {
            if !self
                .census
                .await_empty(countdown.left().unwrap_or_default())
            {
                return false;
            }
            // Held throughout, so that a second caller also waits.
            for thread in lock(&self.launcher).threads.drain(..) {
                thread
                    .join()
                    .expect("a pool's threads contain their panics");
            }
        }
        terminated
    }

    /// Empties the queue of a closed pool and signals its running tasks. Returns the jobs that
    /// have no handle to tell.
    pub(crate) fn force_stop(&self) -> Vec<Unstarted> {
        let mut both = self.lock_both();
        let queued: Vec<_> = std::iter::from_fn(|| {
            let mut slot = None;
            both.pop_into(&mut slot);
            slot
        })
        .collect();
        queued
            .iter()
            .for_each(|parcel| both.write_off(parcel, Outcome::ShutDown));
        let signals: Vec<_> = both
            .front
            .seats
            .iter_mut()
            .filter_map(|seat| seat.stop(&self.hooks))
            .collect();
        let life = &mut both.back.life;
        life.never_started += queued.len();
        life.signalled = life.signalled.max(signals.len());
        both.settle();

        signals.iter().for_each(|signal| signal.fire());
        let (mut answered, mut unstarted) = (Vec::new(), Vec::new());
        for mut parcel in queued {
            if parcel.job.fail(TaskError::ShutDown) {
                answered.push(parcel);
            } else {
                unstarted.push(Unstarted::new(parcel, self.arc()));
            }
        }
        // Only now, so that a slow destructor holds up no handle.
        answered
            .into_iter()
            .for_each(|parcel| self.hooks.drop_safely(parcel));
        unstarted
    }

    /// Takes a closed pool through the remaining stages.
    pub(crate) fn shut_down(&self, drain: Duration, grace: Duration) -> ShutdownReport {
        let mut unstarted = Vec::new();
        let mut terminated = self.await_termination(drain);
        if !terminated {
            unstarted = self.force_stop();
            terminated = self.await_termination(grace);
        }
        if !terminated && self.running().is_empty() {
            terminated = self.await_termination(TIME_TO_EXIT.saturating_sub(grace));
        }
        let still_running = self.running();
        let life = &lock(&self.back).life;
        ShutdownReport {
            terminated,
            never_started: life.never_started,
            signalled: life.signalled,
            still_running,
            unstarted,
        }
    }
}
