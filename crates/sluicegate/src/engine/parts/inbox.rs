//! The submitters' side of the pool, under a lock of its own.
//!
//! Whoever last held both locks left the gate's [`Allowance`] here. A task that it covers needs no
//! decision, so it is put in the inbox without disturbing the workers.

use crate::admission::Allowance;
use crate::engine::submission::Submission;
use crate::key::{Key, Priority};
use crate::queue::fifo::{Arrivals, Fifo};
use crate::queue::idle::Idle;
use crate::sync::parker::Parker;
use crate::task::{QueuedTask, TaskId};
use crate::time::{NEVER, Nanos};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Inbox {
    /// Accepted tasks that the gate has not heard of yet. They are newer than all in the queue.
    tasks: Arrivals<QueuedTask>,
    /// The key and priority of each of those, if the pool has flows.
    flows: Vec<(Option<Key>, Priority)>,
    last_id: TaskId,
    allowance: Allowance,
    /// When the timer will next look at the pool. An earlier deadline would have to wake it.
    alarm: Nanos,
    idle_workers: Idle<Arc<Parker>>,
}

impl Inbox {
    pub(crate) fn renew(&mut self, allowance: Allowance, alarm: Nanos) {
        self.allowance = allowance;
        self.alarm = alarm;
    }

    #[inline]
    pub(crate) fn allows(&self, task: &Submission) -> bool {
        let has_flow = task.key.is_some() || task.priority != Priority::Normal;
        let facts = &task.facts;
        self.allowance
            .covers(facts.class.in_request, has_flow, facts.time_given())
            && facts.deadline >= self.alarm
    }

    /// Whether it would allow a request's first task, if that had no deadline.
    #[inline]
    pub(crate) fn allows_request(&self, has_flow: bool) -> bool {
        self.allowance.covers(true, has_flow, NEVER)
    }

    /// Notes the key and priority of the task that is about to be [pushed](Self::push).
    #[inline]
    pub(crate) fn note_flow(&mut self, task: &mut Submission) {
        if self.allowance.for_any_flow {
            self.flows.push((task.key.take(), task.priority));
        }
    }

    /// Accepts a task that the inbox [allows](Self::allows), and returns the worker to wake.
    #[inline(always)]
    #[must_use]
    pub(crate) fn push(&mut self, task: QueuedTask) -> Option<Arc<Parker>> {
        self.allowance.tasks -= 1;
        let id = self.assign_id(&task);
        self.tasks.push(id, task);
        self.idle_workers.wake_one(self.tasks.len())
    }

    /// Gives a task the next id. That is done here for all tasks, as some pass no other lock.
    #[inline]
    pub(crate) fn assign_id(&mut self, task: &QueuedTask) -> TaskId {
        self.last_id += 1;
        if let Some(cell) = &task.cell {
            cell.state.set_id(self.last_id);
        }
        self.last_id
    }

    /// Moves its tasks to the end of `queue` and their keys to `flows`, which must be empty. Says how
    /// many tasks there were.
    #[inline]
    pub(crate) fn empty_into(
        &mut self,
        queue: &mut Fifo<QueuedTask>,
        flows: &mut Vec<(Option<Key>, Priority)>,
    ) -> usize {
        let count = self.tasks.len();
        if count > 0 {
            queue.append(&mut self.tasks);
        }
        if !self.flows.is_empty() {
            std::mem::swap(flows, &mut self.flows);
        }
        count
    }

    #[inline]
    pub(crate) fn idle_workers(&mut self) -> &mut Idle<Arc<Parker>> {
        &mut self.idle_workers
    }

    /// Its tasks, and for how many keys it has memory.
    #[cfg(all(test, not(sluicegate_loom)))]
    pub(crate) fn sizes(&self) -> (usize, usize) {
        (self.tasks.len(), self.flows.capacity())
    }
}
