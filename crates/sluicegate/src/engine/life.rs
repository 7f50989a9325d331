//! Starting threads, and the end of the last one.
//!
//! A task is accepted only after the thread that it needs has started. So a failed start can
//! always be answered with a refusal, and never strands another submitter's task (P9).

use super::back::Back;
use super::{Shared, home, worker};
use crate::decide::gate::{Gate, Verdict};
use crate::decide::limits::Change;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::{MutexGuard, clock, lock, thread};
use crate::{ConfigError, Reason};
use std::sync::{Arc, Weak};

/// Something with a thread of its own that must end when the pool closes, such as a scheduler.
pub(crate) trait Guest: Send + Sync {
    /// The guest's thread. The pool has not terminated until it returns.
    fn stay(self: Arc<Self>);

    /// Called once, with no lock held. It must make [`Guest::stay`] return.
    fn pool_closed(&self);
}

/// The right to start a thread. Holding it makes other starters, and the new thread, wait.
#[derive(Default)]
pub(super) struct Launcher {
    workers_started: u64,
    pub(super) threads: Vec<thread::JoinHandle<()>>,
    #[cfg(test)]
    pub(super) starts_to_fail: usize,
}

/// Moves only forward once the pool is closed.
#[derive(Default)]
pub(super) struct Life {
    /// Threads of any kind that are starting, or have not yet run their last hook.
    alive: usize,
    /// Submitters that are running their own task. A shutdown treats them as it does workers.
    pub(super) callers: usize,
    terminating: bool,
    pub(super) terminated: bool,
    /// Queued tasks that a forced stop has removed.
    pub(super) never_started: usize,
    /// Running tasks that it has signalled.
    pub(super) signalled: usize,
    pub(super) guests: Vec<Weak<dyn Guest>>,
}

impl Shared {
    /// Follows `decide`, starting a worker if it says so. `Ok` means that a task may be queued
    /// under the returned lock. The gate must be up to date.
    #[inline]
    pub(super) fn grow_if_needed<'a>(
        &'a self,
        back: MutexGuard<'a, Back>,
        decide: impl Fn(&Gate) -> Verdict,
    ) -> (MutexGuard<'a, Back>, Result<(), Reason>) {
        match decide(&back.gate) {
            Verdict::Accept => (back, Ok(())),
            Verdict::Refuse(reason) => (back, Err(reason)),
            Verdict::Grow => {
                drop(back);
                let (back, started) = self.start_worker_if(&|gate| decide(gate) == Verdict::Grow);
                let has_live_worker = back.gate.threads > 0;
                let verdict = match decide(&back.gate) {
                    Verdict::Refuse(reason) => Err(reason),
                    Verdict::Grow if !started && !has_live_worker => Err(Reason::NoThread),
                    Verdict::Grow | Verdict::Accept => Ok(()),
                };
                (back, verdict)
            }
        }
    }

    /// Says whether it started one, and returns the lock under which that became true.
    fn start_worker_if(&self, wanted: &dyn Fn(&Gate) -> bool) -> (MutexGuard<'_, Back>, bool) {
        let mut launcher = lock(&self.launcher);
        let mut back = lock(&self.back);
        self.refresh(&mut back, clock::now());
        if back.gate.closed || !wanted(&back.gate) {
            return (back, false);
        }
        let mut builder = thread::Builder::new().name(format!(
            "{}-{}",
            self.hooks.name,
            launcher.workers_started + 1
        ));
        if let Some(size) = self.settings.stack_size {
            builder = builder.stack_size(size);
        }
        let launched = self.launch(
            &mut launcher,
            back,
            builder,
            home::Kind::Worker,
            worker::work,
        );
        if launched {
            launcher.workers_started += 1;
        } else {
            drop(launcher);
            self.thread_ends();
        }
        let mut back = lock(&self.back);
        back.gate.threads += usize::from(launched);
        self.refresh(&mut back, clock::now());
        (back, launched)
    }

    /// Makes sure that the timer runs. It starts with the first deadline.
    #[inline]
    pub(super) fn need_timer(&self) -> Result<(), Reason> {
        if self.has_timer.load(Ordering::Acquire) {
            Ok(())
        } else {
            self.start_helper("timer", &self.has_timer, super::timer::keep_time)
        }
    }

    /// Starts a thread that is no worker, unless `started` says that it runs.
    #[cold]
    pub(super) fn start_helper(
        &self,
        role: &str,
        started: &AtomicBool,
        body: fn(&Shared),
    ) -> Result<(), Reason> {
        let (launcher, back) = self.lock_to_launch()?;
        if !started.load(Ordering::Acquire) {
            let _launcher = self.launch_helper(launcher, back, role, body)?;
            started.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Starts a guest's thread, and sees to it that the guest hears of the close.
    pub(crate) fn host(&self, role: &str, guest: Arc<dyn Guest>) -> Result<(), Reason> {
        let (launcher, mut back) = self.lock_to_launch()?;
        back.life.guests.retain(|guest| guest.strong_count() > 0);
        back.life.guests.push(Arc::downgrade(&guest));
        self.launch_helper(launcher, back, role, move |_| guest.stay())
            .map(drop)
    }

    fn lock_to_launch(&self) -> Result<(MutexGuard<'_, Launcher>, MutexGuard<'_, Back>), Reason> {
        // A shutdown holds the launcher while it joins, and a thread's destructor may submit.
        if self.is_closed() {
            return Err(Reason::Closed);
        }
        let (launcher, back) = (lock(&self.launcher), lock(&self.back));
        if back.gate.closed {
            return Err(Reason::Closed);
        }
        Ok((launcher, back))
    }

    fn launch_helper<'a>(
        &self,
        mut launcher: MutexGuard<'a, Launcher>,
        back: MutexGuard<'_, Back>,
        role: &str,
        body: impl FnOnce(&Shared) + Send + 'static,
    ) -> Result<MutexGuard<'a, Launcher>, Reason> {
        let builder = thread::Builder::new().name(format!("{role}:{}", self.hooks.name));
        if self.launch(&mut launcher, back, builder, home::Kind::Helper, body) {
            return Ok(launcher);
        }
        drop(launcher);
        self.thread_ends();
        Err(Reason::NoThread)
    }

    #[cfg(all(test, not(sluicegate_loom)))]
    pub(crate) fn guest_count(&self) -> usize {
        lock(&self.back).life.guests.len()
    }

    /// Starts a thread that termination waits for. If that fails, the caller must release the
    /// launcher and call [`Shared::thread_ends`].
    fn launch(
        &self,
        launcher: &mut Launcher,
        mut back: MutexGuard<'_, Back>,
        builder: thread::Builder,
        kind: home::Kind,
        body: impl FnOnce(&Shared) + Send + 'static,
    ) -> bool {
        back.life.alive += 1;
        drop(back);
        #[cfg(test)]
        if launcher.starts_to_fail > 0 {
            launcher.starts_to_fail -= 1;
            return false;
        }
        let (shared, entry) = (self.arc(), self.census.enter());
        let launched = builder.spawn(move || {
            entry.keep_for_life();
            // Until the starter lets go, the pool does not count this thread.
            drop(lock(&shared.launcher));
            home::settle_in(&shared.hooks, kind);
            body(&shared);
            shared.detach_if_open();
            shared.thread_ends();
        });
        launched.map(|thread| launcher.threads.push(thread)).is_ok()
    }

    /// A thread that retires from an open pool is not joined, or its stack would stay mapped.
    fn detach_if_open(&self) {
        let mut launcher = lock(&self.launcher);
        if !lock(&self.back).gate.closed {
            let me = thread::current().id();
            launcher.threads.retain(|thread| thread.thread().id() != me);
        }
    }

    fn thread_ends(&self) {
        let mut back = lock(&self.back);
        back.life.alive -= 1;
        self.note_departure(back);
    }

    pub(super) fn caller_leaves(&self) {
        let mut back = lock(&self.back);
        back.life.callers -= 1;
        self.note_departure(back);
    }

    fn note_departure(&self, back: MutexGuard<'_, Back>) {
        if back.gate.closed {
            // The helpers stay for as long as a worker does.
            back.alarm.ring_now();
            #[cfg(feature = "tracing")]
            self.watch.wake();
            self.terminate_if_done(back);
            self.thread_ended.notify_all();
        }
    }

    pub(super) fn terminate_if_done(&self, mut back: MutexGuard<'_, Back>) {
        if back.gate.closed
            && back.life.alive + back.life.callers == 0
            && !std::mem::replace(&mut back.life.terminating, true)
        {
            drop(back);
            self.hooks.call(&self.hooks.terminated);
            lock(&self.back).life.terminated = true;
            self.thread_ended.notify_all();
        }
    }

    /// Starts the core threads, and says whether all of them run.
    pub(crate) fn prestart(&self) -> bool {
        let wanted = |gate: &Gate| gate.threads < gate.limits().threads;
        while self.start_worker_if(&wanted).1 {}
        !wanted(&lock(&self.back).gate)
    }

    /// Changes the limits together or not at all (P13).
    pub(crate) fn resize(&self, change: Change) -> Result<(), ConfigError> {
        let mut both = self.lock_both();
        let gate = &mut both.back.gate;
        gate.set_limits(gate.limits().with(change, gate.admission())?);
        // Each sleeper must think again about retiring.
        let sleepers: Vec<_> = both.back.idle.wake_all().collect();
        both.settle();
        sleepers.iter().for_each(|sleeper| sleeper.ring());
        while self.start_worker_if(&Gate::backlog_wants_thread).1 {}
        Ok(())
    }
}
