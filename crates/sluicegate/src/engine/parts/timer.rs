//! What the timer thread has to do, and when.
//!
//! Submitting a task only brings the *alarm* forward, if its deadline is the earliest. When the alarm
//! rings, the timer lists whatever is still queued. So a task that ends in time, as most do, is never listed.

use super::after_unlock::Call;
use super::waiters::WaiterId;
use crate::queue::fifo::Fifo;
use crate::queue::timers::{TimerKey, TimerQueue};
use crate::sync::parker::Parker;
use crate::task::{Facts, QueuedTask, TaskId};
use crate::time::{NEVER, Nanos};
use std::sync::{Arc, Weak};

/// Entries of tasks that have left are swept out once there are this many for each task and waiter.
const MOST_ENTRIES_FOR_A_TASK: usize = 4;

/// Something else that keeps time by the pool's timer: a scheduler.
pub(crate) trait TimerClient: Send + Sync {
    /// Does what is due, without running user code, and returns when it must be called again.
    fn run_due(&self) -> Nanos;

    /// Called once, with no lock held. It returns the user code that is left to run.
    fn pool_closed(&self) -> Vec<Call>;
}

/// What falls due. A task that one names may have left the queue since.
#[derive(Clone, Copy)]
pub(crate) enum Due {
    Deadline(TaskId),
    /// The task has waited long enough to deserve a new thread.
    LongWait(TaskId),
    EndOfWait(WaiterId),
    /// A task has been waiting for a worker that was calling a waker.
    SlowDelivery,
    LogLostTasks,
}

pub(crate) struct Timer {
    alarm: Nanos,
    entries: TimerQueue<Due>,
    /// The queued tasks up to this one are in `entries`.
    listed_up_to: TaskId,
    /// Whether a [`Due::SlowDelivery`] is in there.
    watches_delivery: bool,
    is_started: bool,
    parker: Option<Arc<Parker>>,
    clients: Vec<Weak<dyn TimerClient>>,
}

impl Default for Timer {
    fn default() -> Self {
        Self {
            alarm: NEVER,
            entries: TimerQueue::default(),
            listed_up_to: 0,
            watches_delivery: false,
            is_started: false,
            parker: None,
            clients: Vec::new(),
        }
    }
}

/// When a queued task has used up a quarter of its time, if its pool `may_grow` to help it.
pub(crate) fn end_of_long_wait(task: &Facts, may_grow: bool) -> Option<Nanos> {
    let quarter = task.deadline.saturating_sub(task.accepted_at) / 4;
    (may_grow && task.deadline != NEVER).then(|| task.accepted_at + quarter)
}

impl Timer {
    /// When the thread will next look at the pool.
    #[inline]
    pub(crate) fn alarm(&self) -> Nanos {
        self.alarm
    }

    /// Has the alarm ring no later than `moment`, and returns the thread if it must be woken for that.
    #[inline]
    #[must_use]
    pub(crate) fn ring_by(&mut self, moment: Nanos) -> Option<Arc<Parker>> {
        if moment >= self.alarm {
            return None;
        }
        self.alarm = moment;
        self.parker()
    }

    /// For the thread itself, which needs no waking.
    pub(crate) fn set_alarm(&mut self, moment: Nanos) {
        self.alarm = moment;
    }

    pub(crate) fn parker(&self) -> Option<Arc<Parker>> {
        self.parker.clone()
    }

    #[inline]
    pub(crate) fn is_started(&self) -> bool {
        self.is_started
    }

    pub(crate) fn thread_started(&mut self) {
        self.is_started = true;
    }

    pub(crate) fn set_parker(&mut self, parker: Arc<Parker>) {
        self.parker = Some(parker);
    }

    pub(crate) fn thread_ended(&mut self) {
        self.is_started = false;
        self.parker = None;
    }

    /// The caller must see that the alarm rings by then.
    pub(crate) fn insert(&mut self, moment: Nanos, due: Due) -> TimerKey {
        self.watches_delivery |= matches!(due, Due::SlowDelivery);
        self.entries.insert(moment, due)
    }

    pub(crate) fn remove(&mut self, key: TimerKey) {
        self.entries.remove(key);
    }

    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<Due> {
        let due = self.entries.pop_due(now)?;
        self.watches_delivery &= !matches!(due, Due::SlowDelivery);
        Some(due)
    }

    pub(crate) fn watches_delivery(&self) -> bool {
        self.watches_delivery
    }

    /// Makes entries for the tasks that have been queued since the last call, and are still there.
    pub(crate) fn list_new_tasks(&mut self, queue: &Fifo<QueuedTask>, may_grow: bool) {
        for (id, task) in queue.after(self.listed_up_to) {
            self.listed_up_to = id;
            if task.facts.deadline != NEVER {
                self.entries.insert(task.facts.deadline, Due::Deadline(id));
            }
            if let Some(moment) = end_of_long_wait(&task.facts, may_grow) {
                self.entries.insert(moment, Due::LongWait(id));
            }
        }
    }

    /// When the next entry is due, leaving out those of tasks that have left the `queue`.
    pub(crate) fn next_due(&mut self, queue: &Fifo<QueuedTask>, waiters: usize) -> Nanos {
        let is_stale = |due: &Due| match *due {
            Due::Deadline(id) | Due::LongWait(id) => queue.get(id).is_none(),
            Due::EndOfWait(_) | Due::SlowDelivery | Due::LogLostTasks => false,
        };
        if self.entries.len() > MOST_ENTRIES_FOR_A_TASK * (queue.len() + waiters) {
            self.entries.retain(|due| !is_stale(due));
        }
        self.entries.skip_stale(is_stale);
        self.entries.next_due()
    }

    pub(crate) fn add_client(&mut self, client: Weak<dyn TimerClient>) {
        self.clients.retain(|client| client.strong_count() > 0);
        self.clients.push(client);
    }

    pub(crate) fn clients(&self) -> Vec<Arc<dyn TimerClient>> {
        self.clients.iter().filter_map(Weak::upgrade).collect()
    }

    #[cfg(all(test, not(sluicegate_loom)))]
    pub(crate) fn client_entries(&self) -> usize {
        self.clients.len()
    }
}
