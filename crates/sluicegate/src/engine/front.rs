//! The workers' side of the pool: the head of the queue, the running tasks and the outcomes.

use super::Hooks;
use super::husks::Husks;
use crate::Outcome;
use crate::decide::lane::Lane;
use crate::decide::pace::Pace;
use crate::decide::{NO_TICKET, Nanos, Ticket};
use crate::stats::labels::{LabelId, Labels};
use crate::stats::tally::Tally;
use crate::sys::thread::Thread;
use crate::task::job::BoxedPromise;
use crate::task::parcel::{Label, Parcel};
use crate::task::signal::Signal;
use std::sync::Arc;

// In this order, so that what every task touches shares cache lines with the lock.
#[repr(C)]
pub(super) struct Front {
    /// The older part of the queue.
    pub(super) lane: Lane<Parcel>,
    /// Accepted tasks that have an outcome.
    pub(super) finished: u64,
    /// Accepted tasks in seats.
    pub(super) running: usize,
    pub(super) pace: Pace,
    pub(super) last_start: Nanos,
    pub(super) seats: Vec<Seat>,
    pub(super) husks: Husks,
    pub(super) tally: Tally,
    pub(super) tally_by_label: Vec<Tally>,
    pub(super) caller_runs: u64,
    vacant_seats: Vec<usize>,
}

/// Where a task sits while it runs. A worker has one for life; a task that runs inline or on its
/// submitter takes another. Each has cache lines of its own, which stay with its worker.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Seat {
    pub(super) thread: Option<Thread>,
    /// `NO_TICKET` while no task runs.
    pub(super) ticket: Ticket,
    pub(super) started: Nanos,
    /// `NEVER` again once there is nothing left for the timer to do.
    pub(super) deadline: Nanos,
    label: Option<LabelId>,
    unlisted_label: Option<Label>,
    /// A task with a deadline leaves its promise here, for the timer to keep if it is first.
    pub(super) promise: Option<BoxedPromise>,
    pub(super) overdue: bool,
    signal: Option<Arc<Signal>>,
}

/// What is left of a task in its seat.
pub(super) struct Leavings {
    pub(super) overdue: bool,
    pub(super) signal: Option<Arc<Signal>>,
}

impl Seat {
    #[inline]
    pub(super) fn occupy(&mut self, ticket: Ticket, parcel: &mut Parcel, now: Nanos) {
        (self.ticket, self.started) = (ticket, now);
        (self.deadline, self.label) = (parcel.tag.deadline(), parcel.tag.label());
        if parcel.tag.is_unlisted() {
            self.unlisted_label = parcel.take_unlisted_label();
        }
        if parcel.tag.has_deadline() {
            parcel.job.leave_promise(&mut self.promise);
        }
    }

    #[inline]
    pub(super) fn vacate(&mut self) -> Leavings {
        (self.ticket, self.unlisted_label) = (NO_TICKET, None);
        Leavings {
            overdue: std::mem::take(&mut self.overdue),
            signal: self.signal.take(),
        }
    }

    pub(super) fn is_occupied(&self) -> bool {
        self.ticket != NO_TICKET
    }

    pub(super) fn label(&self, labels: &Labels) -> Option<String> {
        let listed = labels.text(self.label?);
        Some(self.unlisted_label.as_deref().unwrap_or(listed).to_owned())
    }

    /// The signal of the task in this seat, made now if need be.
    pub(super) fn signal(&mut self, pool: &Arc<Hooks>) -> Option<Arc<Signal>> {
        let new = || Signal::new(self.deadline, Arc::clone(pool));
        (self.ticket != NO_TICKET).then(|| Arc::clone(self.signal.get_or_insert_with(new)))
    }

    /// Stops the task unless it has committed. The caller fires the signal, after unlocking.
    pub(super) fn stop(&mut self, pool: &Arc<Hooks>) -> Option<Arc<Signal>> {
        self.signal(pool).filter(|signal| signal.stop())
    }
}

impl Front {
    pub(super) fn new() -> Self {
        Self {
            lane: Lane::default(),
            finished: 0,
            running: 0,
            pace: Pace::UNKNOWN,
            last_start: 0,
            seats: Vec::new(),
            husks: Husks::default(),
            tally: Tally::default(),
            tally_by_label: Vec::new(),
            caller_runs: 0,
            vacant_seats: Vec::new(),
        }
    }

    pub(super) fn take_seat(&mut self, thread: Thread) -> usize {
        let seat = self.vacant_seats.pop().unwrap_or_else(|| {
            self.seats.push(Seat::default());
            self.seats.len() - 1
        });
        self.seats[seat].thread = Some(thread);
        seat
    }

    pub(super) fn give_up_seat(&mut self, seat: usize) {
        self.seats[seat].thread = None;
        self.vacant_seats.push(seat);
    }

    /// Seats an accepted task.
    #[inline(always)]
    pub(super) fn start(&mut self, seat: usize, ticket: Ticket, parcel: &mut Parcel, now: Nanos) {
        self.running += 1;
        self.last_start = now.max(ticket);
        self.seats[seat].occupy(ticket, parcel, self.last_start);
    }

    /// Counts the accepted task in `seat` as ended.
    #[inline(always)]
    pub(super) fn finish(&mut self, seat: usize, panicked: bool, now: Nanos) -> Leavings {
        let seat = &mut self.seats[seat];
        let (wait, run) = (seat.started - seat.ticket, now.saturating_sub(seat.started));
        let (label, leavings) = (seat.label, seat.vacate());
        let outcome = match (leavings.overdue, panicked) {
            (true, _) => Outcome::TimedOut,
            (_, true) => Outcome::Panicked,
            _ => Outcome::Completed,
        };
        self.running -= 1;
        self.pace.record(run, outcome == Outcome::TimedOut);
        self.count(outcome, label, Some((wait, run)));
        leavings
    }

    /// Gives an accepted task its outcome.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        outcome: Outcome,
        label: Option<LabelId>,
        times: Option<(Nanos, Nanos)>,
    ) {
        self.finished += 1;
        self.tally.record(outcome, times);
        if let Some(label) = label {
            label.entry(&mut self.tally_by_label).record(outcome, times);
        }
    }
}
