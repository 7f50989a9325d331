//! A batch's tasks whose outcomes the caller has not yet taken. Finding the next costs the same
//! however many there are.

use crate::sync::{Mutex, lock};
use crate::{Task, TaskError};
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

pub(super) struct InFlight<T> {
    /// In the order of the items, unless that has been given up: then all are in `unordered`.
    ordered: VecDeque<Task<T>>,
    unordered: Option<Unordered<T>>,
}

impl<T> InFlight<T> {
    pub(super) fn new() -> Self {
        Self {
            ordered: VecDeque::new(),
            unordered: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.ordered.len() + self.unordered.as_ref().map_or(0, Unordered::len)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Task<T>> {
        let entries = self.unordered.iter().flat_map(|it| &it.entries);
        self.ordered
            .iter()
            .chain(entries.filter_map(|entry| entry.task.as_ref()))
    }

    pub(super) fn push(&mut self, task: Task<T>) {
        match &mut self.unordered {
            Some(unordered) => unordered.push(task),
            None => self.ordered.push_back(task),
        }
    }

    pub(super) fn forget_order(&mut self) {
        let unordered = self.unordered.get_or_insert_with(Unordered::new);
        self.ordered.drain(..).for_each(|task| unordered.push(task));
    }

    pub(super) fn has_outcome(&self) -> bool {
        match &self.unordered {
            Some(it) => !(it.finished.is_empty() && lock(&it.shared).finished.is_empty()),
            None => self.ordered.front().is_some_and(Task::is_finished),
        }
    }

    /// The next outcome, if it is there.
    pub(super) fn take(&mut self) -> Option<Result<T, TaskError>> {
        let task = match self.unordered {
            Some(ref mut unordered) => unordered.next_finished(),
            None => self.has_outcome().then(|| self.ordered.pop_front())?,
        };
        task.map(Task::join)
    }

    /// Ready if the next outcome is there, or else `waker` hears of it. There must be a task.
    pub(super) fn watch(&self, waker: &Waker) -> Poll<()> {
        let Some(unordered) = &self.unordered else {
            return self.ordered[0].watch(waker);
        };
        let waker = waker.clone();
        let _replaced = lock(&unordered.shared).caller.replace(waker);
        if self.has_outcome() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl<T> Drop for InFlight<T> {
    fn drop(&mut self) {
        let mut left: Vec<_> = self.iter().collect();
        // Newest first, or a worker whose task has just been stopped would start the next.
        left.sort_unstable_by_key(|task| Reverse(task.state().id()));
        for task in left {
            task.cancel();
        }
    }
}

/// Tasks in the order in which they end. Each sits in an entry, whose waker reports the entry's number
/// once for each task.
struct Unordered<T> {
    entries: Vec<Watched<T>>,
    vacant: Vec<usize>,
    /// Taken from `shared` in one go, and older than all that are there.
    finished: VecDeque<usize>,
    shared: Arc<Mutex<Shared>>,
}

struct Watched<T> {
    task: Option<Task<T>>,
    waker: Waker,
}

#[derive(Default)]
struct Shared {
    finished: VecDeque<usize>,
    caller: Option<Waker>,
}

struct EntryWaker {
    entry: usize,
    shared: Arc<Mutex<Shared>>,
}

impl<T> Unordered<T> {
    fn new() -> Self {
        Self {
            entries: Vec::new(),
            vacant: Vec::new(),
            finished: VecDeque::new(),
            shared: Arc::new(Mutex::new(Shared::default())),
        }
    }

    fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    fn push(&mut self, task: Task<T>) {
        let number = self.vacant.pop().unwrap_or_else(|| {
            let entry = self.entries.len();
            let shared = Arc::clone(&self.shared);
            self.entries.push(Watched {
                task: None,
                waker: Waker::from(Arc::new(EntryWaker { entry, shared })),
            });
            entry
        });
        let entry = &mut self.entries[number];
        if task.watch(&entry.waker).is_ready() {
            entry.waker.wake_by_ref();
        }
        entry.task = Some(task);
    }

    fn next_finished(&mut self) -> Option<Task<T>> {
        if self.finished.is_empty() && self.len() > 0 {
            std::mem::swap(&mut self.finished, &mut lock(&self.shared).finished);
        }
        let number = self.finished.pop_front()?;
        self.vacant.push(number);
        self.entries[number].task.take()
    }
}

impl Wake for EntryWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut shared = lock(&self.shared);
        shared.finished.push_back(self.entry);
        let caller = shared.caller.take();
        drop(shared);
        caller.into_iter().for_each(Waker::wake);
    }
}
