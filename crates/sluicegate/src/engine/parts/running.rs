//! The running tasks, kept where the timer, a shutdown and a snapshot can find them.

use super::os_thread::OsThread;
use crate::admission::gate::Started;
use crate::stats::Outcome;
use crate::sync::thread::{self, Thread, ThreadId};
use crate::task::cell::{self, AnyCell};
use crate::task::{Extras, Facts, QueuedTask, TaskId};
use crate::time::Nanos;
use crossbeam_utils::CachePadded;

/// Where a task is recorded while it runs. A worker has one for life; a task that runs inline or on
/// its submitter takes another, as does a limiter's future.
pub(crate) type Slot = usize;

#[derive(Default)]
pub(crate) struct Slots {
    /// Each has cache lines of its own, which stay with its worker.
    slots: Vec<CachePadded<SlotState>>,
    vacant: Vec<Slot>,
}

#[derive(Default)]
struct SlotState {
    thread: Option<Thread>,
    belongs_to_worker: bool,
    os_thread: Option<OsThread>,
    /// Its id is 0 while no task runs. It is filled in place, which is much quicker than to move it.
    task: Running,
}

/// What the pool keeps of a running task. The closure and the context go with its thread.
#[derive(Default)]
pub(crate) struct Running {
    pub(crate) id: TaskId,
    pub(crate) facts: Facts,
    /// The gate's own note of it.
    pub(crate) started: Started,
    pub(crate) started_at: Nanos,
    /// The deadline, until the timer has dealt with it.
    pub(crate) alarm: Nanos,
    /// Whether a handle was there to learn that it timed out.
    pub(crate) was_awaited: bool,
    /// Whether it was told to stop because its caller left.
    pub(crate) is_abandoned: bool,
    pub(crate) cell: Option<AnyCell>,
    pub(crate) extras: Option<Box<Extras>>,
}

impl Running {
    /// The task's cell, made now if it has no handle.
    pub(crate) fn cell(&mut self) -> AnyCell {
        let make = || {
            let cell = cell::detached();
            cell.state.set_id(self.id);
            cell
        };
        self.cell.get_or_insert_with(make).clone()
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.cell
            .as_ref()
            .is_some_and(|cell| cell.state.is_resolved())
    }

    /// The outcome, given that the closure has returned or panicked.
    #[inline]
    pub(crate) fn outcome(&self, panicked: bool) -> Outcome {
        match &self.cell {
            _ if self.has_timed_out() => Outcome::TimedOut,
            _ if panicked => Outcome::Panicked,
            Some(cell) if cell.state.has_failed() => Outcome::Failed,
            _ => Outcome::Completed,
        }
    }
}

impl Slots {
    /// Gives this thread a slot.
    pub(crate) fn acquire(&mut self) -> Slot {
        let slot = self.acquire_for_future();
        self.slots[slot].thread = Some(thread::current());
        slot
    }

    /// A slot that belongs to no thread.
    #[inline]
    pub(crate) fn acquire_for_future(&mut self) -> Slot {
        self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(CachePadded::default());
            self.slots.len() - 1
        })
    }

    /// Gives this worker its slot.
    pub(crate) fn acquire_for_life(&mut self, os_thread: Option<OsThread>) -> Slot {
        let slot = self.acquire();
        self.slots[slot].belongs_to_worker = true;
        self.slots[slot].os_thread = os_thread;
        slot
    }

    #[inline]
    pub(crate) fn release(&mut self, slot: Slot) {
        self.slots[slot].thread = None;
        self.slots[slot].belongs_to_worker = false;
        self.vacant.push(slot);
    }

    /// Records `task` as running, and takes from it what the pool needs meanwhile.
    #[inline]
    pub(crate) fn occupy(
        &mut self,
        slot: Slot,
        id: TaskId,
        task: &mut QueuedTask,
        started: Started,
        now: Nanos,
    ) {
        let facts = Facts {
            deadline: task.current_deadline(),
            ..task.facts
        };
        let running = self.occupy_with(slot, id, facts, started, now);
        running.cell = task.cell.take();
        running.extras = task.extras_for_end();
    }

    /// The same for a task that has no cell or extras.
    #[inline]
    pub(crate) fn occupy_with(
        &mut self,
        slot: Slot,
        id: TaskId,
        facts: Facts,
        started: Started,
        now: Nanos,
    ) -> &mut Running {
        let it = &mut self.slots[slot].task;
        it.id = id;
        it.facts = facts;
        it.started = started;
        // Two threads' readings of the clock can be slightly out of order.
        it.started_at = now.max(facts.accepted_at);
        it.alarm = facts.deadline;
        it.was_awaited = true;
        it.is_abandoned = false;
        it
    }

    /// Marks the slot as vacant. The caller must take the cell and the extras out of what is left.
    #[inline]
    pub(crate) fn vacate(&mut self, slot: Slot) -> &mut Running {
        let task = &mut self.slots[slot].task;
        task.id = 0;
        task
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, slot: Slot) -> Option<&mut Running> {
        Some(&mut self.slots[slot].task).filter(|task| task.id != 0)
    }

    /// The slot of the task with this `id`, and the task.
    pub(crate) fn find(&mut self, id: TaskId) -> Option<(Slot, &mut Running)> {
        let mut tasks = self.slots.iter_mut().map(|it| &mut it.task).enumerate();
        tasks.find(|(_, task)| task.id == id)
    }

    /// `None` for a future.
    pub(crate) fn thread(&self, slot: Slot) -> Option<&Thread> {
        self.slots[slot].thread.as_ref()
    }

    pub(crate) fn has_task_on(&self, thread: ThreadId) -> bool {
        let is_its = |slot| self.thread(slot).is_some_and(|it| it.id() == thread);
        self.iter().any(|(slot, _)| is_its(slot))
    }

    /// The tasks that have a worker of their own.
    pub(crate) fn on_workers(&self) -> impl Iterator<Item = (Slot, TaskId, Option<OsThread>)> {
        let tasks = self.iter().filter(|it| self.slots[it.0].belongs_to_worker);
        tasks.map(|(slot, task)| (slot, task.id, self.slots[slot].os_thread))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Slot, &Running)> {
        let tasks = self.slots.iter().map(|it| &it.task).enumerate();
        tasks.filter(|(_, task)| task.id != 0)
    }
}
