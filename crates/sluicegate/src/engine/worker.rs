//! A worker's life: take a task, spin, sleep, retire. `decide::idle` has the wake-up rule.

use super::front::Front;
use super::{Both, Shared, Turn, home};
use crate::decide::idle::Role;
use crate::decide::{self, NEVER, Nanos};
use crate::sys::atomic::Ordering;
use crate::sys::spin::Spinner;
use crate::sys::{self, MutexGuard, lock, thread};
use crate::task::job::Parcel;
use crate::{Outcome, TaskError};
use std::time::Duration;

/// What a worker does next. It is decided under the locks and done outside them.
enum Step {
    Look,
    Run(Parcel),
    /// The task has been written off.
    Expire(Parcel),
    Spin,
    Sleep(Duration),
    Retire,
}

pub(super) struct Worker {
    seat: usize,
    role: Role,
    next: Step,
    thread: thread::Thread,
    spinner: Spinner,
    /// When it began to find nothing, or `NEVER` if its last look found something.
    idle_since: Nanos,
}

/// The body of a worker thread.
pub(super) fn work(shared: &Shared) {
    let seat = lock(&shared.front).take_seat(thread::current());
    match shared.settings.crew {
        #[cfg(feature = "rayon")]
        Some(size) => super::crew::lead(shared, seat, size),
        _ => work_in(shared, seat),
    }
    lock(&shared.front).give_up_seat(seat);
}

pub(super) fn work_in(shared: &Shared, seat: usize) {
    let hooks = &*shared.hooks;
    #[cfg(feature = "tracing")]
    shared.rouse_watch();
    hooks.call(&hooks.thread_start);
    // If this fails, the first task that needs the state tries again and reports the panic.
    home::return_state(
        hooks
            .state
            .as_ref()
            .and_then(|state| hooks.contain(&state.1)),
    );

    let mut worker = Worker {
        seat,
        role: Role::Busy,
        next: Step::Look,
        thread: thread::current(),
        spinner: Spinner::NEW,
        idle_since: NEVER,
    };
    home::in_seat(shared.arc(), seat, || worker.work(shared));

    hooks.drop_safely(home::lend_state());
    hooks.call(&hooks.thread_stop);
}

impl Worker {
    fn work(&mut self, shared: &Shared) {
        loop {
            match std::mem::replace(&mut self.next, Step::Look) {
                // Finishing the turn chooses the next step.
                Step::Run(parcel) => Turn::of_worker(shared, self.seat, self).take(parcel),
                Step::Look => self.look(shared.lock_both(), true),
                Step::Expire(parcel) => shared.abandon(parcel, TaskError::Expired),
                Step::Spin => {
                    let found = self.spinner.spin(|| shared.stocked.load(Ordering::Relaxed));
                    self.look(shared.lock_both(), found);
                }
                Step::Sleep(limit) => {
                    sys::park(limit);
                    let both = shared.lock_both();
                    self.spinner.woke(both.now);
                    self.look(both, false);
                    #[cfg(feature = "tracing")]
                    shared.rouse_watch();
                }
                Step::Retire => return,
            }
        }
    }

    /// Chooses the step after a task, under the lock that counted it. While the front has tasks,
    /// this is all the synchronisation that a worker does.
    #[inline]
    pub(super) fn follow_on(
        &mut self,
        shared: &Shared,
        mut front: MutexGuard<'_, Front>,
        now: Nanos,
    ) {
        let is_plain = |parcel: &Parcel| !is_hopeless(parcel, &front, now);
        if front.finished < front.settle_at
            && front.lane.first().is_some_and(is_plain)
            && let Some((ticket, mut parcel)) = front.lane.pop()
        {
            front.start(self.seat, ticket, &mut parcel, now);
            self.next = Step::Run(parcel);
        } else {
            let mut both = shared.lock_back_too(front, now);
            both.back.gate.task_ended();
            self.look(both, true);
        }
    }

    fn look(&mut self, mut both: Both<'_>, may_spin: bool) {
        both.back
            .idle
            .withdraw(self.seat, std::mem::replace(&mut self.role, Role::Busy));
        self.next = if both.back.gate.has_excess() {
            retire(&mut both)
        } else {
            self.take_task(&mut both)
                .unwrap_or_else(|| self.rest(&mut both, may_spin))
        };
        both.settle();
    }

    #[inline]
    fn take_task(&mut self, both: &mut Both<'_>) -> Option<Step> {
        let (ticket, mut parcel) = both.pop()?;
        let now = both.now.max(ticket);
        self.idle_since = NEVER;
        // A task that may still make it is dropped only in favour of another that has no worker.
        if parcel.deadline() <= now
            || (is_hopeless(&parcel, &both.front, now) && both.back.gate.waiting() > 0)
        {
            both.write_off(&parcel, Outcome::Expired);
            return Some(Step::Expire(parcel));
        }
        both.front.start(self.seat, ticket, &mut parcel, now);
        Some(Step::Run(parcel))
    }

    /// The step to take when the queue is empty.
    fn rest(&mut self, both: &mut Both<'_>, may_spin: bool) -> Step {
        self.idle_since = self.idle_since.min(both.now);
        let (gate, limits) = (&both.back.gate, both.back.gate.limits());
        let is_extra = gate.threads > limits.threads;
        let retire_at = if is_extra {
            self.idle_since
                .saturating_add(decide::nanos(limits.keep_alive))
        } else {
            NEVER
        };
        if gate.closed || retire_at <= both.now {
            return retire(both);
        }
        if may_spin && both.back.idle.try_spin() {
            self.role = Role::Spinning;
            return Step::Spin;
        }
        both.front.lane.release_memory();
        both.back.lane.release_memory();
        both.back.idle.sleep(self.seat, self.thread.clone());
        self.role = Role::Asleep;
        Step::Sleep(decide::between(both.now, retire_at))
    }
}

#[inline]
fn is_hopeless(parcel: &Parcel, front: &Front, now: Nanos) -> bool {
    let deadline = parcel.deadline();
    deadline != NEVER && front.pace.is_hopeless(deadline.saturating_sub(now))
}

fn retire(both: &mut Both<'_>) -> Step {
    both.back.gate.threads -= 1;
    Step::Retire
}
