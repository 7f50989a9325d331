//! A worker's life: take a task, spin, sleep, retire. `decide::idle` has the wake-up rule.

use super::front::Front;
use super::submit::time_left;
use super::turn::Runner;
use super::{Both, Shared, Turn, home};
use crate::decide::idle::Role;
use crate::decide::stream::{BATCH, Crowding, LAPSE, LINGER, Lingering, Stream, TINY};
use crate::decide::{self, NEVER, Nanos};
use crate::sys::atomic::Ordering;
use crate::sys::bell::Bell;
use crate::sys::spin::{self, Spinner};
use crate::sys::{Countdown, MutexGuard, lock, lock_if_free, thread};
use crate::task::parcel::Parcel;
use crate::{Outcome, TaskError};
use std::sync::Arc;

/// A standby first sleeps for a [`LAPSE`]. Each look costs the stream a context switch, so the sleeps
/// double, up to this.
const LONGEST_STANDBY: Nanos = 1_000_000;

/// What a worker does next. It is decided under the locks and done outside them.
#[derive(Clone, Copy)]
enum Step {
    Look,
    /// The task in its slot, which has been seated.
    Run,
    /// The task in its slot, which has been written off.
    Expire,
    Spin,
    /// Let a few tasks grow into a batch.
    Linger,
    Sleep(Nanos),
    Retire,
}

pub(super) struct Worker {
    seat: usize,
    role: Role,
    next: Step,
    bell: Arc<Bell>,
    spinner: Spinner,
    lingering: Lingering,
    crowding: Crowding,
    standby_since: Nanos,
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
        bell: Bell::new(),
        spinner: Spinner::NEW,
        lingering: Lingering::default(),
        crowding: Crowding::default(),
        standby_since: NEVER,
        idle_since: NEVER,
    };
    home::in_seat(shared.arc(), seat, || worker.work(shared));

    hooks.drop_safely(home::lend_state());
    hooks.call(&hooks.thread_stop);
}

impl Worker {
    fn work(&mut self, shared: &Shared) {
        // A task runs where it lies, while the next is moved into the other slot. Until then, that
        // one may hold the husk of the task before.
        let (mut slot, mut spare) = (&mut None, &mut None);
        loop {
            match std::mem::replace(&mut self.next, Step::Look) {
                // Finishing the turn chooses the next step.
                Step::Run => {
                    let parcel = slot.as_mut().expect("a task was seated");
                    if !Turn::take(shared, self.seat, Runner::Worker(self, spare), parcel) {
                        *slot = None;
                    }
                    std::mem::swap(&mut slot, &mut spare);
                }
                Step::Look => self.look(shared.lock_both(), slot, true),
                Step::Expire => shared.abandon(
                    slot.take().expect("a task was written off"),
                    TaskError::Expired,
                ),
                Step::Spin => {
                    let found = self.spinner.spin(|| shared.stocked.load(Ordering::Relaxed));
                    self.look(shared.lock_both(), slot, found);
                }
                Step::Linger => {
                    spin::pause(LINGER);
                    let both = shared.lock_both();
                    let since_last = both.now.saturating_sub(both.back.gate.last_ticket());
                    self.lingering.learn(since_last, both.back.backlog.len());
                    self.look(both, slot, true);
                }
                Step::Sleep(limit) => {
                    self.bell.sleep(&Countdown::new(decide::between(0, limit)));
                    let both = shared.lock_both();
                    self.spinner.woke(both.now);
                    self.look(both, slot, false);
                    #[cfg(feature = "tracing")]
                    shared.rouse_watch();
                }
                Step::Retire => return,
            }
        }
    }

    /// Locks the front after a task. Workers that take turns at it for tiny tasks move its cache
    /// lines to and fro, so one that keeps finding it taken lets the other have a run.
    #[inline(always)]
    pub(super) fn lock_front<'a>(&mut self, shared: &'a Shared) -> MutexGuard<'a, Front> {
        if let Some(front) = lock_if_free(&shared.front) {
            self.crowding.found_free();
            return front;
        }
        self.step_aside_if_crowded(shared);
        lock(&shared.front)
    }

    #[cold]
    fn step_aside_if_crowded(&mut self, shared: &Shared) {
        if !cfg!(sluicegate_loom) && self.crowding.found_taken() {
            let finished = || shared.progress.finished.load(Ordering::Relaxed);
            let before = finished();
            spin::pause(LINGER);
            self.crowding.learn(finished() - before);
        }
    }

    /// Chooses the step after a task, under the lock that counted it. While the front has tasks,
    /// this is all the synchronisation that a worker does.
    #[inline(always)]
    pub(super) fn follow_on(
        &mut self,
        shared: &Shared,
        mut front: MutexGuard<'_, Front>,
        slot: &mut Option<Parcel>,
        now: Nanos,
    ) {
        if slot.is_some() {
            keep_husk(&mut front, slot);
        }
        if front.finished < shared.progress.settle_at.load(Ordering::Relaxed)
            && front
                .lane
                .first()
                .is_some_and(|(_, parcel)| !is_hopeless(parcel, &front, now))
            && let Some((ticket, parcel)) = front.lane.pop_into(slot)
        {
            front.start(self.seat, ticket, parcel, now);
            self.next = Step::Run;
        } else {
            self.look_after_task(shared.lock_back_too(front, now), slot);
        }
    }

    #[inline(never)]
    fn look_after_task(&mut self, mut both: Both<'_>, slot: &mut Option<Parcel>) {
        both.back.gate.task_ended();
        match self.linger(&mut both) {
            Some(step) => {
                self.next = step;
                both.settle();
            }
            None => self.look(both, slot, true),
        }
    }

    /// Stops counting as a searcher, in order to run user code.
    pub(super) fn stand_down(&mut self, shared: &Shared) {
        if self.role != Role::Busy {
            let mut both = shared.lock_both();
            self.withdraw(&mut both);
            self.next = Step::Look;
            both.settle();
        }
    }

    fn withdraw(&mut self, both: &mut Both<'_>) {
        both.back
            .idle
            .withdraw(self.seat, std::mem::replace(&mut self.role, Role::Busy));
    }

    fn look(&mut self, mut both: Both<'_>, slot: &mut Option<Parcel>, may_spin: bool) {
        self.withdraw(&mut both);
        let standby_since = std::mem::replace(&mut self.standby_since, NEVER);
        self.next = if both.back.gate.has_excess() {
            retire(&mut both)
        } else if let Some(step) = self.stand_by(&mut both, standby_since) {
            step
        } else {
            self.take_task(&mut both, slot)
                .unwrap_or_else(|| self.rest(&mut both, may_spin))
        };
        both.settle();
    }

    /// Waits a moment if tiny tasks are arriving and few have. Taken one by one, each would pull
    /// the submitters' cache lines away from them.
    fn linger(&mut self, both: &mut Both<'_>) -> Option<Step> {
        let length = both.back.backlog.len();
        let is_small = length > 0 && length < BATCH.min(both.back.gate.queue_limit(NEVER) / 4);
        if !(is_small && both.front.lane.is_empty() && both.front.running == 0 && is_stream(both)) {
            return None;
        }
        (self.lingering.is_due() && both.back.idle.try_spin()).then(|| {
            self.role = Role::Spinning;
            Step::Linger
        })
    }

    /// Leaves the queue to a worker that keeps up with it. One that is due to retire must look
    /// first: a task in the queue may have been accepted on its account (P2).
    #[inline]
    fn stand_by(&mut self, both: &mut Both<'_>, since: Nanos) -> Option<Step> {
        if !another_keeps_up(both) {
            return None;
        }
        self.idle_since = self.idle_since.min(both.now);
        (self.retire_at(both) > both.now).then(|| {
            if both.back.idle.try_standby(self.seat) {
                self.standby_since = since.min(both.now);
                let so_far = both.now - self.standby_since;
                self.sleep(both, so_far.clamp(LAPSE, LONGEST_STANDBY))
            } else {
                self.rest(both, false)
            }
        })
    }

    #[inline]
    fn take_task(&mut self, both: &mut Both<'_>, slot: &mut Option<Parcel>) -> Option<Step> {
        let (ticket, parcel) = both.pop_into(slot)?;
        let now = both.now.max(ticket);
        self.idle_since = NEVER;
        if parcel.tag.has_deadline()
            && both
                .back
                .gate
                .drops(parcel.tag.deadline().saturating_sub(now))
        {
            both.write_off(parcel, Outcome::Expired);
            return Some(Step::Expire);
        }
        both.front.start(self.seat, ticket, parcel, now);
        Some(Step::Run)
    }

    /// The step to take when there is nothing for this worker.
    fn rest(&mut self, both: &mut Both<'_>, may_spin: bool) -> Step {
        self.idle_since = self.idle_since.min(both.now);
        let retire_at = self.retire_at(both);
        if both.back.gate.closed || retire_at <= both.now {
            return retire(both);
        }
        if may_spin && both.back.idle.try_spin() {
            self.role = Role::Spinning;
            return Step::Spin;
        }

        if both.front.running == 0 {
            both.front.husks.free_all();
            both.back.husks.free_all();
        }
        let limit = time_left(retire_at, both.now);
        self.sleep(both, limit)
    }

    fn retire_at(&self, both: &Both<'_>) -> Nanos {
        let limits = both.back.gate.limits();
        if both.back.gate.threads > limits.threads {
            self.idle_since
                .saturating_add(decide::nanos(limits.keep_alive))
        } else {
            NEVER
        }
    }

    fn sleep(&mut self, both: &mut Both<'_>, limit: Nanos) -> Step {
        both.back.idle.sleep(self.seat, Arc::clone(&self.bell));
        self.role = Role::Asleep;
        Step::Sleep(limit)
    }
}

/// Whether tasks have lately been tiny. In a model time stands still, so none could tell.
fn is_stream(both: &Both<'_>) -> bool {
    both.front.pace.is_under(TINY) && !both.back.gate.closed && !cfg!(sluicegate_loom)
}

/// Whether another worker is awake, and is enough for the tasks that are coming.
fn another_keeps_up(both: &Both<'_>) -> bool {
    let (front, back) = (&*both.front, &*both.back);
    if !((front.running > 0 || back.idle.is_spinning()) && is_stream(both)) {
        return false;
    }
    let oldest = front.lane.first().or(back.backlog.first());
    let stream = Stream {
        pace: front.pace,
        since_last_start: both.now.saturating_sub(front.last_start),
        longest_wait: oldest.map_or(0, |(ticket, _)| both.now.saturating_sub(ticket)),
        waiting: back.gate.waiting(),
        queue_limit: back.gate.queue_limit(NEVER),
    };
    stream.one_worker_keeps_up()
}

#[inline]
fn is_hopeless(parcel: &Parcel, front: &Front, now: Nanos) -> bool {
    let deadline = parcel.tag.deadline();
    deadline != NEVER && front.pace.is_hopeless(deadline.saturating_sub(now))
}

#[inline(never)]
fn keep_husk(front: &mut Front, slot: &mut Option<Parcel>) {
    if let Some(parcel) = slot.take() {
        front.husks.keep(parcel.job);
    }
}

fn retire(both: &mut Both<'_>) -> Step {
    both.back.gate.threads -= 1;
    Step::Retire
}
