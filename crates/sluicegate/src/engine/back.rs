//! The submitters' side of the pool: the tail of the queue, the gate, and who sleeps or waits.

use super::Shared;
use super::life::Life;
use super::timer::Alarm;
use super::wait::Waiter;
use crate::Refusals;
use crate::decide::gate::Gate;
use crate::decide::idle::Idle;
use crate::decide::lane::Lane;
use crate::decide::line::Line;
use crate::decide::{Nanos, Ticket};
use crate::stats::tally::ByLabel;
use crate::sys::atomic::Ordering;
use crate::sys::thread::Thread;
use crate::task::job::Parcel;

pub(super) struct Back {
    /// The newer part of the queue.
    pub(super) lane: Lane<Parcel>,
    pub(super) gate: Gate,
    pub(super) idle: Idle<Thread>,
    pub(super) line: Line<Waiter>,
    pub(super) alarm: Alarm,
    pub(super) life: Life,
    pub(super) refusals: Refusals,
    /// Also the list that gives labels their ids.
    pub(super) refusals_by_label: ByLabel<Refusals>,
    /// What `Shared::stocked` holds, so that it is written only when it changes.
    stocked: bool,
}

impl Back {
    pub(super) fn new(gate: Gate) -> Self {
        Self {
            lane: Lane::default(),
            gate,
            idle: Idle::default(),
            line: Line::default(),
            alarm: Alarm::default(),
            life: Life::default(),
            refusals: Refusals::default(),
            refusals_by_label: ByLabel::default(),
            stocked: false,
        }
    }

    /// Whether no task is running, and none ever will.
    pub(super) fn is_over(&self) -> bool {
        self.gate.closed && self.gate.threads + self.life.callers == 0
    }

    /// Counts a task in without queueing it.
    #[inline]
    pub(super) fn accept(&mut self, parcel: &mut Parcel, now: Nanos) -> Ticket {
        if let Some(extras) = &mut parcel.extras {
            extras.label_id = extras
                .label
                .as_ref()
                .map(|label| self.refusals_by_label.entry(label).0);
        }
        self.gate.accept(now)
    }

    /// Accepts and queues a task. The caller must then see to the wake-up rule.
    #[inline]
    pub(super) fn push(&mut self, mut parcel: Parcel, now: Nanos) -> Ticket {
        let ticket = self.accept(&mut parcel, now);
        if let Some(extras) = &parcel.extras {
            self.alarm.ring_by(extras.deadline);
        }
        self.lane.push(ticket, parcel);
        ticket
    }

    /// Applies the wake-up rule, and returns the worker to unpark after unlocking.
    #[inline]
    #[must_use]
    pub(super) fn advertise(&mut self, shared: &Shared, stocked: bool) -> Option<Thread> {
        if self.stocked != stocked {
            self.stocked = stocked;
            shared.stocked.store(stocked, Ordering::Relaxed);
        }
        if stocked { self.idle.wake_one() } else { None }
    }
}
