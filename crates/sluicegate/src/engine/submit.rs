//! The way in: admission, growth, and the policies for a full pool.
//!
//! A submission takes two steps. [`Shared::admit`] decides and keeps the lock; only then is the
//! job built, and [`Way::send`] takes it. So a refusal allocates nothing and never loses the
//! closure's type.

use super::back::Back;
use super::{Both, Permit, Shared, home};
use crate::decide::gate::Verdict;
use crate::decide::{self, NEVER, Nanos, Ticket};
use crate::sys::{MutexGuard, lock};
use crate::task::job::{BoxedJob, Extras, Parcel};
use crate::{Outcome, Reason, Refusal, TaskError, WhenFull};

/// A task as admission sees it.
pub(crate) struct Request {
    pub(crate) now: Nanos,
    pub(crate) when_full: WhenFull,
    pub(crate) extras: Extras,
}

/// Whether the submitting thread may be held up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Submitter {
    Sync,
    Async,
}

/// How an admitted task goes in.
pub(crate) struct Way<'a>(&'a Shared, Route<'a>);

enum Route<'a> {
    Queue(MutexGuard<'a, Back>),
    Evict(Both<'a>, Ticket),
    Drop(Outcome),
    CallerRuns,
    /// Through the line, until this moment.
    Wait(Nanos),
}

#[inline]
pub(super) fn time_left(deadline: Nanos, now: Nanos) -> Nanos {
    if deadline == NEVER {
        NEVER
    } else {
        deadline.saturating_sub(now)
    }
}

impl Shared {
    #[inline(always)]
    pub(crate) fn admit(
        &self,
        request: &Request,
        submitter: Submitter,
    ) -> Result<Way<'_>, Refusal> {
        if request.extras.deadline != NEVER || request.extras.state.is_some() {
            self.prepare_for(request)
                .map_err(|reason| self.refuse(reason, request.extras.label.as_deref()))?;
        }
        let back = lock(&self.back);
        let time_left = time_left(request.extras.deadline, request.now);
        if back.line.is_empty() && back.gate.surely_accepts(time_left, request.now) {
            return Ok(Way(self, Route::Queue(back)));
        }
        self.admit_with_care(back, request, submitter)
            .map(|route| Way(self, route))
    }

    /// Makes sure of what a task needs besides a worker.
    fn prepare_for(&self, request: &Request) -> Result<(), Reason> {
        let Extras {
            deadline, state, ..
        } = &request.extras;
        if state.is_some() && *state != self.hooks.state.as_ref().map(|state| state.0) {
            Err(Reason::NoState)
        } else if *deadline != NEVER {
            self.need_timer()
        } else {
            Ok(())
        }
    }

    fn admit_with_care<'a>(
        &'a self,
        mut back: MutexGuard<'a, Back>,
        request: &Request,
        submitter: Submitter,
    ) -> Result<Route<'a>, Refusal> {
        let Request {
            now, ref extras, ..
        } = *request;
        let label = extras.label.as_deref();
        let when_full = match request.when_full {
            WhenFull::Wait(limit) if limit.is_zero() || home::kind_in(&self.hooks).is_some() => {
                WhenFull::Refuse
            }
            WhenFull::CallerRuns if !self.may_run_on(submitter, extras) => WhenFull::Refuse,
            policy => policy,
        };
        let time_left = time_left(extras.deadline, now);

        if !back.line.is_empty() {
            drop(back);
            if let WhenFull::Wait(limit) = when_full {
                return Ok(Route::Wait(
                    now.saturating_add(decide::nanos(limit))
                        .min(extras.deadline),
                ));
            }
            // Those in line come first, and may be owed a place.
            self.lock_both().settle();
            back = lock(&self.back);
        }
        loop {
            self.refresh(&mut back, now);
            let verdict;
            (back, verdict) = self.grow_if_needed(back, |gate| gate.decide(time_left));
            let reason = match verdict {
                Ok(()) => return Ok(Route::Queue(back)),
                Err(reason) if reason.is_load() => reason,
                Err(reason) => return Err(self.refuse_under(back, reason, label)),
            };
            return Ok(match when_full {
                WhenFull::Refuse => return Err(self.refuse_under(back, reason, label)),
                WhenFull::Wait(limit) => Route::Wait(
                    now.saturating_add(decide::nanos(limit))
                        .min(extras.deadline),
                ),
                WhenFull::CallerRuns => Route::CallerRuns,
                WhenFull::Discard => Route::Drop(Outcome::Discarded),
                WhenFull::EvictOldest => {
                    drop(back);
                    let both = self.lock_both();
                    let gate = &both.back.gate;
                    let still_full = gate.decide(time_left) == Verdict::Refuse(reason);
                    match both.oldest_waiting().filter(|_| gate.may_replace()) {
                        Some(victim) if still_full => Route::Evict(both, victim),
                        _ => {
                            let Both {
                                back: kept, front, ..
                            } = both;
                            drop(front);
                            if still_full {
                                return Err(self.refuse_under(kept, reason, label));
                            }
                            back = kept;
                            continue;
                        }
                    }
                }
            });
        }
    }

    /// Whether the submitting thread may be held up, and has all that the task needs.
    fn may_run_on(&self, submitter: Submitter, extras: &Extras) -> bool {
        let has_helpers = || home::kind_in(&self.hooks) == Some(home::Kind::Worker);
        submitter == Submitter::Sync
            && extras.state.is_none()
            && (self.settings.crew.is_none() || has_helpers())
    }

    /// Turns a reserved place into the right to queue.
    pub(crate) fn admit_reserved(
        &self,
        permit: Permit,
        request: &Request,
    ) -> Result<Way<'_>, Refusal> {
        self.way_for(permit, request)
            .map_err(|reason| self.refuse(reason, request.extras.label.as_deref()))
    }

    /// As [`Shared::admit_reserved`], but on a closed pool the task resolves as `ShutDown` (P14).
    pub(crate) fn admit_promised(
        &self,
        permit: Permit,
        request: &Request,
    ) -> Result<Way<'_>, Refusal> {
        self.way_for(permit, request)
            .or_else(|reason| match reason {
                Reason::Closed => Ok(Way(self, Route::Drop(Outcome::ShutDown))),
                _ => Err(self.refuse(reason, request.extras.label.as_deref())),
            })
    }

    fn way_for(&self, permit: Permit, request: &Request) -> Result<Way<'_>, Reason> {
        self.prepare_for(request)?;
        Ok(Way(self, Route::Queue(self.redeem(permit, request.now)?)))
    }

    /// Refuses, counting it, if a task with this deadline would be refused just now.
    pub(crate) fn probe(
        &self,
        now: Nanos,
        deadline: Nanos,
        when_full: WhenFull,
        label: Option<&str>,
    ) -> Result<(), Refusal> {
        let copes = match when_full {
            WhenFull::Refuse | WhenFull::CallerRuns => false,
            WhenFull::Wait(limit) => !limit.is_zero(),
            WhenFull::Discard | WhenFull::EvictOldest => true,
        };
        let mut back = lock(&self.back);
        self.refresh(&mut back, now);
        match back.gate.decide(time_left(deadline, now)) {
            Verdict::Refuse(reason) if copes && reason.is_load() => Ok(()),
            Verdict::Refuse(reason) => Err(self.refuse_under(back, reason, label)),
            Verdict::Accept | Verdict::Grow => Ok(()),
        }
    }

    /// Counts a refusal and tells the hook.
    pub(crate) fn refuse(&self, reason: Reason, label: Option<&str>) -> Refusal {
        self.refuse_under(lock(&self.back), reason, label)
    }

    fn refuse_under(
        &self,
        mut back: MutexGuard<'_, Back>,
        reason: Reason,
        label: Option<&str>,
    ) -> Refusal {
        back.refusals.record(reason);
        if let Some(label) = label {
            self.labels
                .id(label)
                .entry(&mut back.refusals_by_label)
                .record(reason);
        }
        if reason.is_load() {
            back.gate.shed();
            self.set_settle_at(&back);
        }
        let refusal = back.gate.refusal(reason);
        drop(back);
        #[cfg(feature = "tracing")]
        if reason.is_load() {
            self.note_overload();
        }
        if let Some(hook) = &self.hooks.refusal {
            self.hooks.contain(|| hook(refusal, label));
        }
        refusal
    }

    /// Queues a task, unlocks, and wakes a worker if the rule calls for one.
    #[inline(always)]
    pub(super) fn enqueue(
        &self,
        mut back: MutexGuard<'_, Back>,
        parcel: impl FnOnce() -> Parcel,
        now: Nanos,
    ) -> Ticket {
        let ticket = back.push(parcel, now);
        let sleeper = back.advertise(self, true);
        drop(back);
        if let Some(sleeper) = sleeper {
            sleeper.ring();
        }
        ticket
    }
}

impl Way<'_> {
    /// When the wait for room ends, if this is the way through the line.
    #[inline]
    pub(crate) fn wait_ends(&self) -> Option<Nanos> {
        if let Route::Wait(end) = self.1 {
            Some(end)
        } else {
            None
        }
    }

    /// Takes the job in. Only a wait for room, or a run on the caller, can still fail.
    #[inline(always)]
    pub(crate) fn send(
        self,
        job: impl FnOnce() -> BoxedJob,
        request: &mut Request,
    ) -> Result<Ticket, (Refusal, BoxedJob)> {
        let (shared, now) = (self.0, request.now);
        let parcel = || Parcel::new(job, &mut request.extras, &shared.labels);
        match self.1 {
            Route::Queue(back) => Ok(shared.enqueue(back, parcel, now)),
            _ => self.send_when_full(parcel(), now),
        }
    }

    fn send_when_full(self, parcel: Parcel, now: Nanos) -> Result<Ticket, (Refusal, BoxedJob)> {
        let Way(shared, route) = self;
        let refuse = |(reason, parcel): (_, Parcel)| {
            (
                shared.refuse(reason, parcel.label(&shared.labels)),
                parcel.job,
            )
        };
        match route {
            Route::Queue(_) => unreachable!("`send` takes this route itself"),
            Route::Evict(mut both, victim) => {
                let victim = both.strike(victim, Outcome::Evicted);
                let ticket = both.back.push(|| parcel, now);
                both.settle();
                if let Some(victim) = victim {
                    shared.abandon(victim, TaskError::Evicted);
                }
                Ok(ticket)
            }
            Route::Drop(outcome) => {
                let mut both = shared.lock_both();
                let ticket = both.back.gate.accept(now);
                both.write_off(&parcel, outcome);
                both.settle();
                let discarded = outcome == Outcome::Discarded;
                shared.abandon(
                    parcel,
                    if discarded {
                        TaskError::Discarded
                    } else {
                        TaskError::ShutDown
                    },
                );
                Ok(ticket)
            }
            Route::CallerRuns => shared.run_on_caller(parcel).map_err(refuse),
            Route::Wait(end) => shared.wait_to_queue(parcel, end).map_err(refuse),
        }
    }
}
