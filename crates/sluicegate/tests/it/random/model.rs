//! What the promises say that a pool does, with no threads. Tasks are known by number.

use sluicegate::{Cancel, Growth, Outcome, Reason, WhenFull};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[derive(Debug, Default)]
pub(super) struct Model {
    pub(super) core: usize,
    pub(super) max: usize,
    pub(super) capacity: usize,
    pub(super) growth: Growth,
    pub(super) closed: bool,
    pub(super) threads: usize,
    pub(super) running: BTreeSet<usize>,
    pub(super) queue: VecDeque<usize>,
    pub(super) reserved: usize,
    pub(super) waiting: usize,
    pub(super) signalled: BTreeSet<usize>,
    pub(super) outcomes: BTreeMap<usize, Outcome>,
    pub(super) refused: u64,
}

/// What becomes of a submission.
#[derive(Debug, PartialEq)]
pub(super) enum Entry {
    Accepted,
    OnCaller,
    Refused(Reason),
}

impl Model {
    pub(super) fn submit(&mut self, task: usize, policy: WhenFull) -> Entry {
        let within_bound = self.taken() <= self.max + self.capacity;
        match policy {
            _ if self.closed => return self.refuse(Reason::Closed),
            _ if self.has_room() => self.enqueue(task),
            WhenFull::CallerRuns => return Entry::OnCaller,
            WhenFull::Discard => self.end(task, Outcome::Discarded),
            WhenFull::EvictOldest if within_bound && !self.queue.is_empty() => {
                let oldest = self.queue.pop_front().unwrap();
                self.outcomes.insert(oldest, Outcome::Evicted);
                self.queue.push_back(task);
            }
            _ => return self.refuse(Reason::Full),
        }
        Entry::Accepted
    }

    pub(super) fn reserve(&mut self) {
        self.waiting += 1;
        self.settle();
    }

    /// Uses a reservation for `task`, or drops it.
    pub(super) fn redeem(&mut self, task: Option<usize>) {
        self.reserved -= 1;
        match task {
            Some(task) if self.closed => self.end(task, Outcome::ShutDown),
            Some(task) => self.enqueue(task),
            None => self.settle(),
        }
    }

    pub(super) fn cancel(&mut self, task: usize) -> Cancel {
        if self.queue.contains(&task) {
            self.end(task, Outcome::Cancelled);
            Cancel::Removed
        } else if self.running.contains(&task) {
            self.signalled.insert(task);
            Cancel::Signalled
        } else {
            Cancel::TooLate
        }
    }

    pub(super) fn end(&mut self, task: usize, outcome: Outcome) {
        self.running.remove(&task);
        self.queue.retain(|&queued| queued != task);
        self.outcomes.insert(task, outcome);
        self.settle();
    }

    /// Says whether the limits are valid.
    pub(super) fn resize(&mut self, core: usize, max: usize, capacity: usize) -> bool {
        if max < core.max(1) {
            return false;
        }
        self.core = core;
        self.max = max;
        self.capacity = capacity;
        while !self.closed && self.wants_thread() {
            self.threads += 1;
        }
        self.settle();
        true
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
        self.settle();
    }

    pub(super) fn force_stop(&mut self) {
        self.signalled.extend(&self.running);
        let unstarted = self.queue.drain(..).map(|task| (task, Outcome::ShutDown));
        self.outcomes.extend(unstarted);
        self.close();
    }

    fn refuse(&mut self, reason: Reason) -> Entry {
        self.refused += 1;
        Entry::Refused(reason)
    }

    fn taken(&self) -> usize {
        self.running.len() + self.queue.len() + self.reserved
    }

    fn has_room(&self) -> bool {
        self.taken() < self.max + self.capacity
    }

    fn wants_thread(&self) -> bool {
        let unserved = (self.running.len() + self.queue.len()).saturating_sub(self.threads);
        let eager = self.threads < self.core.max(1) || self.growth == Growth::ThreadsFirst;
        self.threads < self.max && unserved > if eager { 0 } else { self.capacity }
    }

    fn enqueue(&mut self, task: usize) {
        self.queue.push_back(task);
        self.threads += usize::from(self.wants_thread());
        self.settle();
    }

    /// Everything that then happens by itself.
    fn settle(&mut self) {
        self.threads = self.threads.min(self.max.max(self.running.len()));
        while self.running.len() < self.threads && !self.queue.is_empty() {
            self.running.extend(self.queue.pop_front());
        }
        if self.closed {
            self.threads = self.running.len();
            self.refused += std::mem::take(&mut self.waiting) as u64;
        }
        while self.waiting > 0 && self.has_room() {
            self.waiting -= 1;
            self.reserved += 1;
        }
    }
}
