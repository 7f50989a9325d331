//! The running tasks, kept where the timer, a shutdown and a snapshot can find them.

use super::cpu_check::OsThread;
use super::outcomes::Notice;
use crate::admission::gate::Started;
use crate::stats::Outcome;
use crate::sync::thread::{self, Thread};
use crate::task::cell::{self, AnyCell};
use crate::task::{Class, QueuedTask, TaskId};
use crate::time::Nanos;
use crossbeam_utils::CachePadded;

/// Where a task is recorded while it runs. A worker has one for life; a task that runs inline or on
/// its submitter takes another.
pub(super) type Slot = usize;

#[derive(Default)]
pub(super) struct Slots {
    /// Each has cache lines of its own, which stay with its worker.
    slots: Vec<CachePadded<Entry>>,
    vacant: Vec<Slot>,
    /// How many tasks have run on their submitter.
    pub(super) caller_runs: u64,
}

#[derive(Default)]
struct Entry {
    thread: Option<Thread>,
    is_workers: bool,
    os_thread: Option<OsThread>,
    /// Its id is 0 while no task runs. It is filled in place, which is much quicker than to move it.
    task: Running,
}

/// What the pool keeps of a running task. The closure and the context go with its thread.
#[derive(Default)]
pub(super) struct Running {
    pub(super) id: TaskId,
    pub(super) class: Class,
    pub(super) started: Started,
    pub(super) accepted_at: Nanos,
    pub(super) started_at: Nanos,
    pub(super) deadline: Nanos,
    /// The deadline, until the timer has dealt with it.
    pub(super) alarm: Nanos,
    /// Whether a handle was there to learn that it timed out.
    pub(super) was_awaited: bool,
    /// Whether it was told to stop because its caller left.
    pub(super) is_abandoned: bool,
    pub(super) cell: Option<AnyCell>,
    pub(super) notice: Option<Box<Notice>>,
}

impl Running {
    /// The task's cell, made now if it has no handle.
    pub(super) fn cell(&mut self) -> AnyCell {
        self.cell.get_or_insert_with(cell::detached).clone()
    }

    pub(super) fn has_timed_out(&self) -> bool {
        (self.cell.as_ref()).is_some_and(|cell| cell.state.is_resolved())
    }

    /// The outcome, given that the closure has returned or panicked.
    #[inline]
    pub(super) fn outcome(&self, panicked: bool) -> Outcome {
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
    pub(super) fn acquire(&mut self) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(CachePadded::default());
            self.slots.len() - 1
        });
        self.slots[slot].thread = Some(thread::current());
        slot
    }

    /// The same for a worker.
    pub(super) fn acquire_for_life(&mut self, os_thread: Option<OsThread>) -> Slot {
        let slot = self.acquire();
        self.slots[slot].is_workers = true;
        self.slots[slot].os_thread = os_thread;
        slot
    }

    pub(super) fn release(&mut self, slot: Slot) {
        self.slots[slot].thread = None;
        self.slots[slot].is_workers = false;
        self.vacant.push(slot);
    }

    #[inline]
    pub(super) fn occupy(
        &mut self,
        slot: Slot,
        id: TaskId,
        task: &mut QueuedTask,
        started: Started,
        now: Nanos,
    ) {
        let it = &mut self.slots[slot].task;
        (it.id, it.class, it.started) = (id, task.class, started);
        (it.accepted_at, it.started_at) = (task.accepted_at, now.max(task.accepted_at));
        it.deadline = task.current_deadline();
        (it.alarm, it.was_awaited) = (it.deadline, true);
        it.is_abandoned = false;
        it.cell = task.cell.take();
        it.notice = Notice::take(task.extras.as_deref_mut());
    }

    /// Marks the slot as vacant. The caller must take the cell and the notice out of what is left.
    #[inline]
    pub(super) fn vacate(&mut self, slot: Slot) -> &mut Running {
        let task = &mut self.slots[slot].task;
        task.id = 0;
        task
    }

    #[inline]
    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut Running> {
        Some(&mut self.slots[slot].task).filter(|task| task.id != 0)
    }

    pub(super) fn find(&mut self, id: TaskId) -> Option<&mut Running> {
        let mut tasks = self.slots.iter_mut().map(|it| &mut it.task);
        tasks.find(|task| task.id == id)
    }

    /// The tasks that have a worker of their own.
    pub(super) fn on_workers(&self) -> impl Iterator<Item = (Slot, TaskId, Option<OsThread>)> {
        let tasks = self.iter().filter(|it| self.slots[it.0].is_workers);
        tasks.map(|(slot, _, task)| (slot, task.id, self.slots[slot].os_thread))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Thread, &Running)> {
        let entries = self.slots.iter().enumerate();
        let occupied = entries.filter(|(_, it)| it.task.id != 0);
        occupied.filter_map(|(slot, it)| Some((slot, it.thread.as_ref()?, &it.task)))
    }
}
