//! The workers' side of the pool: the head of the queue, the running tasks and the outcomes.

use super::Hooks;
use crate::Outcome;
use crate::decide::lane::Lane;
use crate::decide::pace::Pace;
use crate::decide::{NEVER, NO_TICKET, Nanos, Ticket};
use crate::stats::tally::{LabelId, Tally};
use crate::sys::thread::Thread;
use crate::task::cell::Overdue;
use crate::task::job::{Label, Parcel};
use crate::task::signal::Signal;
use std::sync::Arc;

pub(super) struct Front {
    /// The older part of the queue.
    pub(super) lane: Lane<Parcel>,
    /// Accepted tasks that have an outcome.
    pub(super) finished: u64,
    /// From this value of `finished` on, the submitters' side must hear of every task that ends.
    pub(super) settle_at: u64,
    /// Accepted tasks in seats.
    pub(super) running: usize,
    pub(super) pace: Pace,
    pub(super) seats: Vec<Seat>,
    pub(super) tally: Tally,
    pub(super) tally_by_label: Vec<Tally>,
    pub(super) caller_runs: u64,
    vacant_seats: Vec<usize>,
}

/// Where a task sits while it runs. A worker has one for life; a task that runs inline or on its
/// submitter takes another.
#[derive(Default)]
pub(super) struct Seat {
    pub(super) thread: Option<Thread>,
    /// `NO_TICKET` while no task runs.
    pub(super) ticket: Ticket,
    pub(super) started: Nanos,
    pub(super) marks: Option<Marks>,
}

/// What only some running tasks have.
pub(super) struct Marks {
    pub(super) label: Option<Label>,
    label_id: Option<LabelId>,
    /// `NEVER` again once the timer has dealt with it.
    pub(super) deadline: Nanos,
    pub(super) answer: Option<Arc<dyn Overdue>>,
    pub(super) overdue: bool,
    pub(super) signal: Option<Arc<Signal>>,
}

impl Marks {
    const NONE: Self = Self {
        label: None,
        label_id: None,
        deadline: NEVER,
        answer: None,
        overdue: false,
        signal: None,
    };
}

impl Seat {
    #[inline]
    pub(super) fn occupy(&mut self, ticket: Ticket, parcel: &mut Parcel, now: Nanos) {
        (self.ticket, self.started) = (ticket, now);
        if let Some(extras) = &mut parcel.extras {
            self.marks = Some(Marks {
                label: extras.label.take(),
                label_id: extras.label_id,
                deadline: extras.deadline,
                answer: (extras.deadline != NEVER)
                    .then(|| parcel.job.overdue())
                    .flatten(),
                ..Marks::NONE
            });
        }
    }

    #[inline]
    pub(super) fn vacate(&mut self) -> Option<Marks> {
        self.ticket = NO_TICKET;
        self.marks.take()
    }

    pub(super) fn is_occupied(&self) -> bool {
        self.ticket != NO_TICKET
    }

    pub(super) fn label(&self) -> Option<String> {
        self.marks.as_ref()?.label.as_deref().map(str::to_owned)
    }

    /// The signal of the task in this seat, made now if need be.
    pub(super) fn signal(&mut self, pool: &Arc<Hooks>) -> Option<Arc<Signal>> {
        self.is_occupied().then(|| {
            let Marks {
                signal, deadline, ..
            } = self.marks.get_or_insert(Marks::NONE);
            Arc::clone(signal.get_or_insert_with(|| Signal::new(*deadline, Arc::clone(pool))))
        })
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
            settle_at: 0,
            running: 0,
            pace: Pace::UNKNOWN,
            seats: Vec::new(),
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
    #[inline]
    pub(super) fn start(&mut self, seat: usize, ticket: Ticket, parcel: &mut Parcel, now: Nanos) {
        self.running += 1;
        self.seats[seat].occupy(ticket, parcel, now.max(ticket));
    }

    /// Counts the accepted task in `seat` as ended, and returns its marks.
    #[inline]
    pub(super) fn finish(&mut self, seat: usize, panicked: bool, now: Nanos) -> Option<Marks> {
        let seat = &mut self.seats[seat];
        let (wait, run) = (seat.started - seat.ticket, now.saturating_sub(seat.started));
        let marks = seat.vacate();
        let outcome = match &marks {
            Some(marks) if marks.overdue => Outcome::TimedOut,
            _ if panicked => Outcome::Panicked,
            _ => Outcome::Completed,
        };
        self.running -= 1;
        self.pace.record(run);
        self.count(
            outcome,
            marks.as_ref().and_then(|marks| marks.label_id),
            Some((wait, run)),
        );
        marks
    }

    /// Gives an accepted task its outcome.
    #[inline]
    pub(super) fn count(
        &mut self,
        outcome: Outcome,
        label: Option<LabelId>,
        times: Option<(Nanos, Nanos)>,
    ) {
        self.finished += 1;
        self.tally.record(outcome, times);
        if let Some(label) = label.map(usize::from) {
            if self.tally_by_label.len() <= label {
                self.tally_by_label.resize_with(label + 1, Tally::default);
            }
            self.tally_by_label[label].record(outcome, times);
        }
    }
}
