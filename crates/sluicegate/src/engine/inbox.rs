//! The submitters' side of the pool, under a lock of its own.
//!
//! Whoever last held both locks left the gate's [`Allowance`] here. A task that it covers needs no
//! decision, so it is put in the inbox without disturbing the workers.

use super::submit::Submission;
use crate::admission::gate::Allowance;
use crate::key::Priority;
use crate::queue::fifo::Fifo;
use crate::queue::idle::Idle;
use crate::sync::parker::Parker;
use crate::task::{QueuedTask, TaskId};
use crate::time::Nanos;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Inbox {
    /// Accepted tasks that the gate has not heard of yet. They are newer than all in the queue.
    pub(super) tasks: Fifo<QueuedTask>,
    pub(super) idle: Idle<Arc<Parker>>,
    last_id: TaskId,
    allowance: Allowance,
    /// When the timer will next look at the pool. An earlier deadline would have to wake it.
    alarm: Nanos,
}

impl Inbox {
    pub(super) fn renew(&mut self, allowance: Allowance, alarm: Nanos) {
        (self.allowance, self.alarm) = (allowance, alarm);
    }

    #[inline]
    pub(super) fn allows(&self, task: &Submission) -> bool {
        self.allowance.tasks > 0
            && !task.class.in_request
            && task.key.is_none()
            && task.priority == Priority::Normal
            && task.place.is_none()
            && task.deadline >= self.alarm
            && task.time_left() >= self.allowance.least_time_left
    }

    /// Accepts a task that the inbox [allows](Self::allows), and returns the worker to wake.
    #[inline]
    #[must_use]
    pub(super) fn push(&mut self, task: QueuedTask) -> Option<Arc<Parker>> {
        self.allowance.tasks -= 1;
        let id = self.assign_id(&task);
        self.tasks.push(id, task);
        self.idle.wake_one(self.tasks.len())
    }

    #[inline]
    pub(super) fn assign_id(&mut self, task: &QueuedTask) -> TaskId {
        self.last_id += 1;
        if let Some(cell) = &task.cell {
            cell.state.set_id(self.last_id);
        }
        self.last_id
    }
}
