//! Waiting for room, by blocking or asynchronously, in one line (P7).
//!
//! A blocked submitter leaves its task in the line, and whoever frees a place queues it; so the
//! order holds however the threads are woken. An async waiter is given a [`Permit`] instead,
//! because its future may be dropped before it is polled again.

use super::back::Back;
use super::submit::time_left;
use super::{Both, Shared, home};
use crate::Reason;
use crate::decide::gate::{Gate, Verdict};
use crate::decide::line::Place;
use crate::decide::stream::TINY;
use crate::decide::{self, NEVER, Nanos, Ticket};
use crate::sys::{MutexGuard, clock, lock};
use crate::task::answer::{self, Answer, Promise};
use crate::task::parcel::Parcel;
use std::future::poll_fn;
use std::sync::Arc;

/// Waking a blocked submitter for every free place would cost more than a short task does. So it
/// is served once this part of the queue has drained...
const DRAINED_PART: usize = 2;
/// ...or after this long, when it looks for itself.
const PATIENCE: Nanos = 1_000_000;
/// One submitter can keep a stream of tiny tasks going. Those behind it in line sleep this long
/// before they ask to be woken; their tasks are queued in turn all the same.
const NAP: Nanos = 400_000;

pub(super) struct Waiter {
    parcel: Option<Parcel>,
    deadline: Nanos,
    promise: Promise<Served>,
}

/// The end of a wait. It returns the task, if one was left and has not been queued.
pub(super) enum Served {
    Queued(Ticket),
    Reserved(Permit, Option<Parcel>),
    Refused(Reason, Option<Parcel>),
}

/// A promise, and how to keep it after unlocking.
pub(super) type Notice = (Promise<Served>, Served);

impl Waiter {
    pub(super) fn refuse(self, reason: Reason) -> Notice {
        (self.promise, Served::Refused(reason, self.parcel))
    }
}

/// A reserved place. Dropping it frees the place.
pub(crate) struct Permit(Option<Arc<Shared>>);

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(shared) = &self.0 {
            let mut both = shared.lock_both();
            both.back.gate.reserved -= 1;
            both.settle();
        }
    }
}

impl Both<'_> {
    pub(super) fn serve_line(&mut self) -> Vec<Notice> {
        let (back, now) = (&mut *self.back, self.now);
        let mut served = Vec::new();
        while let Some((place, waiter)) = back.line.first() {
            let verdict = back.gate.decide(time_left(waiter.deadline, now));
            if matches!(verdict, Verdict::Refuse(reason) if reason.is_load()) {
                break;
            }
            let waiter = back.line.leave(place).expect("it is first in line");
            served.push(match (verdict, waiter) {
                (Verdict::Refuse(reason), waiter) => waiter.refuse(reason),
                (
                    Verdict::Accept,
                    Waiter {
                        parcel: Some(parcel),
                        promise,
                        ..
                    },
                ) => (promise, Served::Queued(back.push(|| parcel, now).0)),
                (
                    _,
                    Waiter {
                        parcel, promise, ..
                    },
                ) => (promise, Served::Reserved(self.shared.permit(back), parcel)),
            });
        }
        served
    }

    /// Serves the line now, and whenever a task ends.
    fn serve_promptly(mut self) {
        self.back.line.serve_by(0);
        self.settle();
    }
}

/// How many tasks may end before a blocked submitter must be served.
fn patience(gate: &Gate) -> u64 {
    let in_time = gate.pace().horizon(gate.limits().max_threads, PATIENCE / 2);
    let part = (gate.waiting() / DRAINED_PART).min(in_time);
    let is_known = gate.pace().typical().is_some() && !cfg!(sluicegate_loom);
    if is_known && part > 1 && !gate.closed {
        part as u64
    } else {
        0
    }
}

impl Shared {
    fn permit(&self, back: &mut Back) -> Permit {
        back.gate.reserved += 1;
        Permit(Some(self.arc()))
    }

    /// Gives up a reserved place, and returns the lock under which the task must take it.
    pub(super) fn redeem(
        &self,
        mut permit: Permit,
        now: Nanos,
    ) -> Result<MutexGuard<'_, Back>, Reason> {
        let mut back = lock(&self.back);
        self.refresh(&mut back, now);
        let (mut back, verdict) = self.grow_if_needed(back, Gate::decide_reserved);
        verdict?;
        back.gate.reserved -= 1;
        permit.0 = None;
        Ok(back)
    }

    /// Blocks until the task is queued, or until `end`.
    pub(super) fn wait_to_queue(
        &self,
        parcel: Parcel,
        end: Nanos,
    ) -> Result<Ticket, (Reason, Parcel)> {
        let (promise, mut answer) = answer::channel();
        let waiter = Waiter {
            deadline: parcel.tag.deadline(),
            parcel: Some(parcel),
            promise,
        };
        // The front's lock is left alone: the worker that makes room takes it for every task.
        let (now, mut back) = (clock::now(), lock(&self.back));
        self.refresh(&mut back, now);
        let may_nap = !back.line.is_empty() && back.gate.pace().is_under(TINY);
        let is_full =
            !back.line.is_empty() || matches!(back.gate.decide(NEVER), Verdict::Refuse(_));
        let patience = if is_full { patience(&back.gate) } else { 0 };
        let (place, serve_at) = (
            back.line.join(waiter, NEVER),
            back.gate.finished() + patience,
        );
        back.line.serve_by(serve_at);
        self.set_settle_at(&back);
        drop(back);

        if patience > 0 && may_nap {
            std::thread::sleep(decide::between(now, end.min(now + NAP)));
        }
        if patience == 0 {
            self.lock_both().serve_promptly();
            answer.wait(decide::between(now, end));
        } else if !answer.wait(decide::between(clock::now(), end.min(now + PATIENCE))) {
            self.lock_both().serve_promptly();
            answer.sleep(decide::between(clock::now(), end));
        }
        if !answer.is_ready() {
            self.leave_line(place);
        }

        let left_task =
            |parcel: Option<Parcel>| parcel.expect("a blocked submitter leaves its task");
        match answer.recv() {
            Served::Queued(ticket) => Ok(ticket),
            Served::Refused(reason, parcel) => Err((reason, left_task(parcel))),
            Served::Reserved(permit, parcel) => {
                let now = clock::now();
                match self.redeem(permit, now) {
                    Ok(back) => Ok(self.enqueue(back, left_task(parcel), now)),
                    Err(reason) => Err((reason, left_task(parcel))),
                }
            }
        }
    }

    /// Reserves a place for a task with this `deadline`, waiting for one until `end`.
    pub(crate) async fn wait_for_place(
        &self,
        deadline: Nanos,
        end: Nanos,
    ) -> Result<Permit, Reason> {
        let now = clock::now();
        {
            let mut back = lock(&self.back);
            self.refresh(&mut back, now);
            match back.gate.decide(time_left(deadline, now)) {
                Verdict::Refuse(reason) if !reason.is_load() => return Err(reason),
                Verdict::Accept | Verdict::Grow if back.line.is_empty() => {
                    return Ok(self.permit(&mut back));
                }
                _ if home::kind_in(&self.hooks).is_some() => return Err(Reason::Full),
                _ => {}
            }
        }
        if end != NEVER {
            self.need_timer()?;
        }
        let mut waiting = {
            let (promise, answer) = answer::channel();
            let mut both = self.lock_both();
            let place = both.back.line.join(
                Waiter {
                    parcel: None,
                    deadline,
                    promise,
                },
                end,
            );
            both.back.alarm.ring_by(end);
            both.serve_promptly();
            Waiting {
                shared: self,
                place,
                answer,
            }
        };
        match poll_fn(|cx| waiting.answer.poll(cx.waker())).await {
            Served::Reserved(permit, _) => Ok(permit),
            Served::Refused(reason, _) => Err(reason),
            Served::Queued(_) => unreachable!("an async waiter leaves no task"),
        }
    }

    /// Ends a wait with `Full`, unless it has been served.
    fn leave_line(&self, place: Place) {
        let mut both = self.lock_both();
        let notice = both
            .back
            .line
            .leave(place)
            .map(|waiter| waiter.refuse(Reason::Full));
        both.settle();
        if let Some((promise, served)) = notice {
            promise.keep(served);
        }
    }
}

/// An async waiter's place in the line.
struct Waiting<'a> {
    shared: &'a Shared,
    place: Place,
    answer: Answer<Served>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        // Dropping a permit, here or in whoever is about to send it, passes the turn on.
        if !self.answer.is_ready() {
            self.shared.leave_line(self.place);
        }
    }
}
