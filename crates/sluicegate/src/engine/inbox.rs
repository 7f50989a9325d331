//! The submitters' side of the pool, under a lock of its own.
//!
//! Whoever last held both locks left the gate's [`Allowance`] here. A task that it covers needs no
//! decision, so it is put in the inbox without disturbing the workers.

use super::State;
use super::submit::Submission;
use crate::admission::Allowance;
use crate::key::{Key, Priority};
use crate::queue::fifo::Arrivals;
use crate::queue::idle::Idle;
use crate::sync::parker::Parker;
use crate::task::{QueuedTask, TaskId};
use crate::time::{self, Nanos};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Inbox {
    /// Accepted tasks that the gate has not heard of yet. They are newer than all in the queue.
    pub(super) tasks: Arrivals<QueuedTask>,
    last_id: TaskId,
    allowance: Allowance,
    /// When the timer will next look at the pool. An earlier deadline would have to wake it.
    alarm: Nanos,
    pub(super) idle: Idle<Arc<Parker>>,
    /// The key and priority of each task, if the pool has flows.
    pub(super) flows: Vec<(Option<Key>, Priority)>,
}

impl Inbox {
    pub(super) fn renew(&mut self, allowance: Allowance, alarm: Nanos) {
        (self.allowance, self.alarm) = (allowance, alarm);
    }

    #[inline]
    pub(super) fn allows(&self, task: &Submission) -> bool {
        let has_flow = task.key.is_some() || task.priority != Priority::Normal;
        (self.allowance).covers(task.class.in_request, has_flow, task.time_left())
            && task.place.is_none()
            && task.deadline >= self.alarm
    }

    #[inline]
    pub(super) fn allows_request(&self, has_flow: bool) -> bool {
        self.allowance.covers(true, has_flow, time::NEVER)
    }

    /// Notes the key and priority of the task that is about to be [pushed](Self::push).
    #[inline]
    pub(super) fn note_flow(&mut self, task: &mut Submission) {
        if self.allowance.for_any_flow {
            self.flows.push((task.key.take(), task.priority));
        }
    }

    /// Accepts a task that the inbox [allows](Self::allows), and returns the worker to wake.
    #[inline(always)]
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

impl State {
    /// Moves the inbox's tasks to the queue, and says how many. [`State::tell_gate`] must follow.
    #[inline]
    pub(super) fn take_tasks(&mut self, inbox: &mut Inbox) -> usize {
        let count = inbox.tasks.len();
        if count > 0 {
            self.queue.append(&mut inbox.tasks);
            if self.gate.has_flows() {
                std::mem::swap(&mut self.new_flows, &mut inbox.flows);
            }
        }
        count
    }

    /// The inbox need not be locked for this.
    #[inline]
    pub(super) fn tell_gate(&mut self, count: usize) {
        if count == 0 {
            return;
        }
        let mut flows = self.new_flows.drain(..);
        for (id, task) in self.queue.newest(count) {
            if let Some((key, priority)) = flows.next() {
                task.class.flow = self.gate.flow(key.as_ref(), priority, std::iter::empty());
            }
            let time_left = time::time_left(task.accepted_at, task.deadline);
            self.gate.accepted(id, task.class, time_left);
        }
        self.watchers.note_backlog(self.gate.backlog());
    }
}
