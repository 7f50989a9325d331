//! The way in: admission, growth and refusal.
//!
//! A submission takes two steps. [`Shared::admit`] decides and keeps the lock; only then is the
//! job built, and [`Way::send`] takes it. So a refusal allocates nothing and never loses the
//! closure's type.

use super::back::Back;
use super::detour::Detour;
use super::{Permit, Shared};
use crate::decide::gate::Verdict;
use crate::decide::stream::{BRISK, LINGER};
use crate::decide::{self, NEVER, Nanos, Ticket};
use crate::sys::{MutexGuard, clock, lock, spin};
use crate::task::job::BoxedJob;
use crate::task::parcel::{Extras, Parcel};
use crate::{Outcome, Reason, Refusal, WhenFull};

/// A task as admission sees it.
pub(crate) struct Request {
    pub(crate) now: Nanos,
    pub(crate) when_full: WhenFull,
    pub(crate) extras: Extras,
}

impl Request {
    /// Captures the submitter's context.
    #[inline(always)]
    pub(crate) fn capture(&mut self, pool: &Shared) {
        self.extras.context.capture(pool);
        if !pool.hooks.carriers.is_empty() {
            // That ran user code, whose time is not the pool's.
            self.now = clock::now();
        }
    }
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
    Around(Detour<'a>),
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
        let mut back = lock(&self.back);
        let time_left = time_left(request.extras.deadline, request.now);
        if !(back.line.is_empty() && back.gate.surely_accepts(time_left, request.now)) {
            back = match self.admit_with_care(back, request, submitter)? {
                Route::Queue(back) => back,
                Route::Around(detour) => return Ok(Way(self, Route::Around(detour))),
            };
        }
        Ok(Way(self, Route::Queue(back)))
    }

    /// Makes sure of what a task needs besides a worker.
    fn prepare_for(&self, request: &Request) -> Result<(), Reason> {
        if !self.hooks.can_lend(request.extras.state) {
            Err(Reason::NoState)
        } else if request.extras.deadline != NEVER {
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
        let when_full = self.policy_for(request, submitter);
        let time_left = time_left(extras.deadline, now);
        let wait = |limit| {
            Detour::Wait(
                now.saturating_add(decide::nanos(limit))
                    .min(extras.deadline),
            )
        };

        if matches!(when_full, WhenFull::Wait(_))
            && submitter == Submitter::Sync
            && back.gate.is_at_the_brim(now)
        {
            drop(back);
            spin::pause(LINGER);
            back = lock(&self.back);
        }
        if !back.line.is_empty() {
            drop(back);
            if let WhenFull::Wait(limit) = when_full {
                return Ok(Route::Around(wait(limit)));
            }
            // Those in line come first, and may be owed a place.
            self.lock_both().settle();
            back = lock(&self.back);
        }
        loop {
            self.refresh(&mut back, now);
            let verdict;
            (back, verdict) = self.grow_if_needed(back, |gate| gate.decide(time_left));
            let Err(reason) = verdict else {
                return Ok(Route::Queue(back));
            };
            return Ok(Route::Around(match when_full {
                _ if !reason.is_load() => return Err(self.refuse_under(back, reason, label)),
                WhenFull::Refuse => return Err(self.refuse_under(back, reason, label)),
                WhenFull::Wait(limit) => wait(limit),
                WhenFull::CallerRuns => Detour::CallerRuns,
                WhenFull::Discard => Detour::Drop(Outcome::Discarded),
                WhenFull::EvictOldest => {
                    drop(back);
                    let both = self.lock_back_too(lock(&self.front), now);
                    if both.back.gate.decide(time_left) != Verdict::Refuse(reason) {
                        back = both.into_back();
                        continue;
                    }
                    match both.victim() {
                        Some(victim) => Detour::Evict(both, victim),
                        None => return Err(self.refuse_under(both.into_back(), reason, label)),
                    }
                }
            }));
        }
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
                Reason::Closed => Ok(Way(self, Route::Around(Detour::Drop(Outcome::ShutDown)))),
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

    /// Queues a task that has been waiting for room.
    pub(super) fn enqueue(
        &self,
        mut back: MutexGuard<'_, Back>,
        parcel: Parcel,
        now: Nanos,
    ) -> Ticket {
        let (ticket, _) = back.push(|| parcel, now);
        self.announce(back);
        ticket
    }

    /// Unlocks after a push, and wakes a worker if the rule calls for one.
    #[inline(always)]
    fn announce(&self, mut back: MutexGuard<'_, Back>) {
        let sleeper = back.advertise(self, true);
        drop(back);
        if let Some(sleeper) = sleeper {
            sleeper.ring();
        }
    }
}

impl<'a> Way<'a> {
    #[inline]
    pub(crate) fn pool(&self) -> &'a Shared {
        self.0
    }

    /// When the wait for room ends, if this is the way through the line.
    #[inline]
    pub(crate) fn wait_ends(&self) -> Option<Nanos> {
        if let Route::Around(Detour::Wait(end)) = self.1 {
            Some(end)
        } else {
            None
        }
    }

    /// Whether the task will probably end sooner than its caller could sleep and be woken.
    #[inline]
    pub(crate) fn is_brisk(&self) -> bool {
        let Route::Queue(back) = &self.1 else {
            return false;
        };
        // In a model time stands still, so the caller would look again for ever.
        back.gate.pace().is_under(BRISK)
            && back.gate.threads > back.idle.not_yet_awake()
            && !cfg!(sluicegate_loom)
    }

    /// Takes the job in. Only a wait for room, or a run on the caller, can still fail.
    #[inline(always)]
    pub(crate) fn send(
        self,
        job: impl FnOnce() -> BoxedJob,
        request: &mut Request,
    ) -> Result<Ticket, (Refusal, Parcel)> {
        let (Way(shared, route), now) = (self, request.now);
        let tag = request.extras.tag(&shared.labels);
        let parcel = || Parcel { job: job(), tag };
        match route {
            Route::Queue(mut back) => {
                let (ticket, parcel) = back.push(parcel, now);
                parcel.load(tag, &mut request.extras);
                shared.announce(back);
                Ok(ticket)
            }
            Route::Around(detour) => {
                let mut parcel = parcel();
                parcel.load(tag, &mut request.extras);
                shared.divert(parcel, detour, now)
            }
        }
    }
}
