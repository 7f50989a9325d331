//! The running tasks, kept where the timer, a shutdown and a snapshot can find them.

use super::cpu_check::OsThread;
use super::outcomes::Notice;
use crate::admission::gate::Started;
use crate::stats::Outcome;
use crate::sync::thread::{self, Thread, ThreadId};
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
        let make = || {
            let cell = cell::detached();
            cell.state.set_id(self.id);
            cell
        };
        self.cell.get_or_insert_with(make).clone()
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
        let slot = self.acquire_for_future();
        self.slots[slot].thread = Some(thread::current());
        slot
    }

    /// A slot that belongs to no thread.
    #[inline]
    pub(super) fn acquire_for_future(&mut self) -> Slot {
        self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(CachePadded::default());
            self.slots.len() - 1
        })
    }

    /// Gives this worker its slot.
    pub(super) fn acquire_for_life(&mut self, os_thread: Option<OsThread>) -> Slot {
        let slot = self.acquire();
        self.slots[slot].is_workers = true;
        self.slots[slot].os_thread = os_thread;
        slot
    }

    #[inline]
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

    /// The slot of the task with this `id`, and the task.
    pub(super) fn find(&mut self, id: TaskId) -> Option<(Slot, &mut Running)> {
        let mut tasks = self.slots.iter_mut().map(|it| &mut it.task).enumerate();
        tasks.find(|(_, task)| task.id == id)
    }

    /// `None` for a future.
    pub(super) fn thread(&self, slot: Slot) -> Option<&Thread> {
        self.slots[slot].thread.as_ref()
    }

    pub(super) fn of_thread(&self, id: ThreadId) -> impl Iterator<Item = &Running> {
        let is_its = move |slot| self.thread(slot).is_some_and(|it| it.id() == id);
        self.iter().filter(move |it| is_its(it.0)).map(|it| it.1)
    }

    /// The tasks that have a worker of their own.
    pub(super) fn on_workers(&self) -> impl Iterator<Item = (Slot, TaskId, Option<OsThread>)> {
        let tasks = self.iter().filter(|it| self.slots[it.0].is_workers);
        tasks.map(|(slot, task)| (slot, task.id, self.slots[slot].os_thread))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Running)> {
        let tasks = self.slots.iter().map(|it| &it.task).enumerate();
        tasks.filter(|(_, task)| task.id != 0)
    }
}
