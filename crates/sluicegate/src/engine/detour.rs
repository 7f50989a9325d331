//! The ways around a full queue, one for each policy that does not refuse.

use super::turn::Runner;
use super::{Both, Request, Shared, Submitter, home};
use crate::decide::{Nanos, Ticket};
use crate::sys::{lock, thread};
use crate::task::parcel::Parcel;
use crate::{Outcome, Reason, Refusal, TaskError, WhenFull};

pub(super) enum Detour<'a> {
    /// In place of this task.
    Evict(Both<'a>, Ticket),
    /// Accepted, and given this outcome at once.
    Drop(Outcome),
    CallerRuns,
    /// Through the line, until this moment.
    Wait(Nanos),
}

impl Both<'_> {
    /// The task to evict, if that would make room.
    pub(super) fn victim(&self) -> Option<Ticket> {
        self.oldest_waiting()
            .filter(|_| self.back.gate.may_replace())
    }
}

impl Shared {
    /// The policy that the request asks for, or `Refuse` if this thread cannot follow it (P7, P10).
    #[inline]
    pub(super) fn policy_for(&self, request: &Request, submitter: Submitter) -> WhenFull {
        let home = || home::kind_in(&self.hooks);
        let is_possible = match request.when_full {
            WhenFull::Wait(limit) => !limit.is_zero() && home().is_none(),
            WhenFull::CallerRuns => {
                submitter == Submitter::Sync
                    && request.extras.state.is_none()
                    && (self.settings.crew.is_none() || home() == Some(home::Kind::Worker))
            }
            _ => true,
        };
        if is_possible {
            request.when_full
        } else {
            WhenFull::Refuse
        }
    }

    pub(super) fn divert(
        &self,
        parcel: Parcel,
        detour: Detour<'_>,
        now: Nanos,
    ) -> Result<Ticket, (Refusal, Parcel)> {
        let diverted = match detour {
            Detour::Evict(both, victim) => Ok(self.evict(both, victim, parcel)),
            Detour::Drop(outcome) => Ok(self.write_off_at_once(parcel, outcome, now)),
            Detour::CallerRuns => self.run_on_caller(parcel, now),
            Detour::Wait(end) => self.wait_to_queue(parcel, end),
        };
        diverted
            .map_err(|(reason, parcel)| (self.refuse(reason, parcel.label(&self.labels)), parcel))
    }

    /// Runs a task for which there is no room on the thread that submits it, unless the pool has
    /// closed since it was admitted: a forced stop may have passed, and would never signal it.
    fn run_on_caller(&self, mut parcel: Parcel, now: Nanos) -> Result<Ticket, (Reason, Parcel)> {
        let mut both = self.lock_back_too(lock(&self.front), now);
        if both.back.gate.closed {
            return Err((Reason::Closed, parcel));
        }
        both.back.life.callers += 1;
        let seat = both.front.take_seat(thread::current());
        let ticket = both.back.gate.ticket(now);
        both.back.alarm.ring_by(parcel.tag.deadline());
        both.front.seats[seat].occupy(ticket, &mut parcel, now);
        both.front.caller_runs += 1;
        both.settle();
        self.run_in_extra_seat(seat, Runner::Caller, parcel);
        self.caller_leaves();
        Ok(ticket)
    }

    fn evict(&self, mut both: Both<'_>, victim: Ticket, newcomer: Parcel) -> Ticket {
        let victim = both.strike(victim, Outcome::Evicted);
        let (ticket, _) = both.back.push(|| newcomer, both.now);
        both.settle();
        if let Some(victim) = victim {
            self.abandon(victim, TaskError::Evicted);
        }
        ticket
    }

    fn write_off_at_once(&self, parcel: Parcel, outcome: Outcome, now: Nanos) -> Ticket {
        let mut both = self.lock_back_too(lock(&self.front), now);
        let ticket = both.back.gate.accept(now);
        both.write_off(&parcel, outcome);
        both.settle();
        let error = match outcome {
            Outcome::Discarded => TaskError::Discarded,
            _ => TaskError::ShutDown,
        };
        self.abandon(parcel, error);
        ticket
    }
}
