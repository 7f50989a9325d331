//! The thread that makes deadlines hold even when every worker is stuck.
//!
//! Submitting a task only moves the [`Alarm`] forward, if its deadline is the earliest. When the
//! alarm rings, the timer indexes whatever is still queued. So a task that ends in time, as most
//! do, never enters or leaves a timer structure.

use super::wait::Notice;
use super::{Both, Reaper, Shared};
use crate::decide::{self, NEVER, NO_TICKET, Nanos, Ticket};
use crate::sys::{self, lock, thread};
use crate::task::job::BoxedPromise;
use crate::task::parcel::Parcel;
use crate::task::signal::Signal;
use crate::{Outcome, Reason, TaskError};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::task::Waker;

/// When the timer must next look at the pool.
pub(super) struct Alarm {
    at: Nanos,
    timer: Option<thread::Thread>,
    /// Woken the next time that it rings.
    dozers: Vec<Waker>,
}

impl Default for Alarm {
    fn default() -> Self {
        Self {
            at: NEVER,
            timer: None,
            dozers: Vec::new(),
        }
    }
}

impl Alarm {
    #[inline]
    pub(super) fn ring_by(&mut self, moment: Nanos) {
        if moment < self.at {
            self.at = moment;
            self.ring_now();
        }
    }

    /// Has the timer read the alarm again, and see whether it is still needed.
    pub(super) fn ring_now(&self) {
        if let Some(timer) = &self.timer {
            timer.unpark();
        }
    }
}

impl Shared {
    /// Has the timer call `waker` no later than `limit` from now, and says whether it will.
    pub(crate) fn wake_within(&self, limit: Nanos, waker: &Waker) -> bool {
        if self.need_timer().is_err() {
            return false;
        }
        let (moment, waker) = (sys::clock::now() + limit, waker.clone());
        let mut back = lock(&self.back);
        if back.gate.closed {
            return false;
        }
        back.alarm.dozers.push(waker);
        back.alarm.ring_by(moment);
        true
    }

    fn rouse(&self, dozers: Vec<Waker>) {
        for waker in dozers {
            self.hooks.contain(|| waker.wake());
        }
    }
}

/// The body of the timer thread.
pub(super) fn keep_time(shared: &Shared) {
    lock(&shared.back).alarm.timer = Some(thread::current());
    let mut index = Index {
        heap: BinaryHeap::new(),
        up_to: NO_TICKET,
    };
    let mut reaper = Reaper::new(&shared.hooks);
    loop {
        let mut both = shared.lock_both();
        if both.back.is_over() {
            let dozers = std::mem::take(&mut both.back.alarm.dozers);
            drop(both);
            return shared.rouse(dozers);
        }
        let (now, alarm) = (both.now, both.back.alarm.at);
        if now < alarm {
            drop(both);
            sys::park(decide::between(now, alarm));
            continue;
        }
        let mut due = Due::default();
        let next = index
            .expire(&mut both, &mut due)
            .min(stop_overdue(&mut both, &mut due));
        due.waiters.extend(std::iter::from_fn(|| {
            Some(both.back.line.pop_expired(now)?.refuse(Reason::Full))
        }));
        both.back.alarm.at = next.min(both.back.line.next_expiry());
        let dozers = std::mem::take(&mut both.back.alarm.dozers);
        both.settle();
        shared.rouse(dozers);
        due.announce(&mut reaper);
    }
}

/// What has run out of time, to be told after unlocking.
#[derive(Default)]
struct Due {
    queued: Vec<Parcel>,
    running: Vec<BoxedPromise>,
    signals: Vec<Arc<Signal>>,
    waiters: Vec<Notice>,
}

impl Due {
    fn announce(mut self, reaper: &mut Reaper<'_, Parcel>) {
        for parcel in &mut self.queued {
            parcel.job.fail(TaskError::Expired);
        }
        for (promise, served) in self.waiters {
            promise.keep(served);
        }
        for promise in &mut self.running {
            promise.fail(TaskError::TimedOut);
        }
        self.signals.iter().for_each(Signal::fire);
        self.queued
            .into_iter()
            .for_each(|parcel| reaper.take(parcel));
    }
}

/// The deadlines of the queued tasks up to some ticket. It may name tasks that have since left.
struct Index {
    heap: BinaryHeap<Reverse<(Nanos, Ticket)>>,
    up_to: Ticket,
}

impl Index {
    /// Removes the queued tasks that are due, and returns the next deadline.
    fn expire(&mut self, both: &mut Both<'_>, due: &mut Due) -> Nanos {
        if self.heap.len() > 2 * both.back.gate.load() {
            self.heap
                .retain(|Reverse((_, ticket))| both.find(*ticket).is_some());
            self.heap.shrink_to_fit();
        }
        for (ticket, parcel) in both.queue_after(self.up_to) {
            self.up_to = ticket;
            if parcel.tag.has_deadline() {
                self.heap.push(Reverse((parcel.tag.deadline(), ticket)));
            }
        }
        while let Some(&Reverse((deadline, ticket))) = self.heap.peek() {
            if deadline <= both.now {
                due.queued.extend(both.strike(ticket, Outcome::Expired));
            } else if both.find(ticket).is_some() {
                return deadline;
            }
            self.heap.pop();
        }
        NEVER
    }
}

/// Stops the running tasks that are due, and returns the next deadline.
fn stop_overdue(both: &mut Both<'_>, due: &mut Due) -> Nanos {
    let mut next = NEVER;
    for seat in both
        .front
        .seats
        .iter_mut()
        .filter(|seat| seat.is_occupied())
    {
        if seat.deadline > both.now {
            next = next.min(seat.deadline);
            continue;
        }
        if let Some(signal) = seat.stop(&both.shared.hooks) {
            seat.overdue = true;
            due.running.extend(seat.promise.take());
            due.signals.push(signal);
        }
        seat.deadline = NEVER;
    }
    next
}
