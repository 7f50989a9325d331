//! The submitters' side of the pool: the tail of the queue, the gate, and who sleeps or waits.

use super::Shared;
use super::husks::Husks;
use super::life::Life;
use super::timer::Alarm;
use super::wait::Waiter;
use crate::Refusals;
use crate::decide::backlog::Backlog;
use crate::decide::gate::Gate;
use crate::decide::idle::Idle;
use crate::decide::line::Line;
use crate::decide::{Nanos, Ticket};
use crate::sys::atomic::Ordering;
use crate::sys::bell::Bell;
use crate::task::parcel::Parcel;
use std::sync::Arc;

// In this order, so that what every submission touches shares cache lines with the lock.
#[repr(C)]
pub(super) struct Back {
    /// The newer part of the queue.
    pub(super) backlog: Backlog<Parcel>,
    /// What `Shared::stocked` holds, so that it is written only when it changes.
    stocked: bool,
    pub(super) idle: Idle<Arc<Bell>>,
    pub(super) husks: Husks,
    pub(super) gate: Gate,
    pub(super) line: Line<Waiter>,
    pub(super) alarm: Alarm,
    pub(super) life: Life,
    pub(super) refusals: Refusals,
    pub(super) refusals_by_label: Vec<Refusals>,
}

impl Back {
    pub(super) fn new(gate: Gate) -> Self {
        Self {
            backlog: Backlog::default(),
            gate,
            idle: Idle::default(),
            husks: Husks::default(),
            line: Line::default(),
            alarm: Alarm::default(),
            life: Life::default(),
            refusals: Refusals::default(),
            refusals_by_label: Vec::new(),
            stocked: false,
        }
    }

    /// Whether no task is running, and none ever will.
    pub(super) fn is_over(&self) -> bool {
        self.gate.closed && self.gate.threads + self.life.callers == 0
    }

    /// Accepts and queues a task, which is built in place. The caller must then see to the wake-up rule.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        parcel: impl FnOnce() -> Parcel,
        now: Nanos,
    ) -> (Ticket, &mut Parcel) {
        let ticket = self.gate.accept(now);
        self.husks.free_one();
        let parcel = self.backlog.push(ticket, parcel);
        if parcel.tag.has_deadline() {
            self.alarm.ring_by(parcel.tag.deadline());
        }
        (ticket, parcel)
    }

    /// Applies the wake-up rule, and returns the worker to ring after unlocking.
    #[inline]
    #[must_use]
    pub(super) fn advertise(&mut self, shared: &Shared, stocked: bool) -> Option<Arc<Bell>> {
        if self.stocked != stocked {
            self.stocked = stocked;
            shared.stocked.store(stocked, Ordering::Relaxed);
        }
        if stocked { self.idle.wake_one() } else { None }
    }
}
