//! The tasks whose outcomes the caller has not yet taken. Finding the next costs the same
//! however many there are.

use crate::sys::{Mutex, lock};
use crate::{Task, TaskError};
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

pub(super) struct Members<T> {
    /// In order, all of them. Otherwise the newest, if they are tiny: those end in order anyway,
    /// and to watch one costs more than to run it. They enter the race before the caller sleeps.
    line: VecDeque<Task<T>>,
    race: Option<Race<T>>,
}

impl<T> Members<T> {
    pub(super) fn new() -> Self {
        Self {
            line: VecDeque::new(),
            race: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.line.len() + self.race.as_ref().map_or(0, Race::len)
    }

    pub(super) fn push(&mut self, task: Task<T>, is_tiny: bool) {
        self.line.push_back(task);
        if !is_tiny {
            self.start_race();
        }
    }

    pub(super) fn forget_order(&mut self) {
        self.race.get_or_insert_with(Race::new);
        self.start_race();
    }

    fn start_race(&mut self) {
        if let Some(race) = &mut self.race {
            self.line.drain(..).for_each(|member| race.enter(member));
        }
    }

    /// The next outcome, if it is there.
    pub(super) fn take(&mut self) -> Option<Result<T, TaskError>> {
        (self.race.as_mut().and_then(Race::next_finished))
            .or_else(|| self.line.pop_front_if(|member| member.is_finished()))
            .map(Task::join)
    }

    /// Ready once the `count`th member to be handed out has ended, or else `waker` hears of that.
    /// For more than one, it may hear late.
    pub(super) fn watch(&mut self, count: usize, waker: &Waker) -> Poll<()> {
        if count == 1 || count > self.line.len() {
            self.start_race();
        }
        match &self.race {
            Some(race) if self.line.is_empty() => race.watch(count, waker),
            _ => self.line[count - 1].watch(waker),
        }
    }
}

impl<T> Drop for Members<T> {
    fn drop(&mut self) {
        let slots = self.race.iter_mut().flat_map(|race| &mut race.slots);
        let mut left: Vec<_> = slots.filter_map(|slot| slot.member.take()).collect();
        left.extend(self.line.drain(..));
        // Newest first, or a worker whose task has just been stopped would start the next.
        left.sort_unstable_by_key(|member| Reverse(member.ticket()));
        for task in &left {
            task.cancel();
        }
    }
}

/// Members in completion order. Each sits in a slot, whose waker reports the slot's number
/// once for each member.
struct Race<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<usize>,
    /// Taken from the finish line in one go, and older than all that are there.
    finished: VecDeque<usize>,
    finish: Arc<Mutex<Finish>>,
}

struct Slot<T> {
    member: Option<Task<T>>,
    waker: Waker,
}

#[derive(Default)]
struct Finish {
    slots: VecDeque<usize>,
    caller: Option<Waker>,
    /// How many slots the caller waits for.
    awaited: usize,
}

struct Runner {
    slot: usize,
    finish: Arc<Mutex<Finish>>,
}

impl<T> Race<T> {
    fn new() -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
            finished: VecDeque::new(),
            finish: Arc::new(Mutex::new(Finish::default())),
        }
    }

    fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    fn enter(&mut self, member: Task<T>) {
        let number = self.vacant.pop().unwrap_or_else(|| {
            let (slot, finish) = (self.slots.len(), Arc::clone(&self.finish));
            self.slots.push(Slot {
                member: None,
                waker: Waker::from(Arc::new(Runner { slot, finish })),
            });
            slot
        });
        let slot = &mut self.slots[number];
        if member.watch(&slot.waker).is_ready() {
            slot.waker.wake_by_ref();
        }
        slot.member = Some(member);
    }

    fn next_finished(&mut self) -> Option<Task<T>> {
        if self.finished.is_empty() && self.len() > 0 {
            std::mem::swap(&mut self.finished, &mut lock(&self.finish).slots);
        }
        let number = self.finished.pop_front()?;
        self.vacant.push(number);
        self.slots[number].member.take()
    }

    fn watch(&self, count: usize, waker: &Waker) -> Poll<()> {
        let waker = waker.clone();
        let mut finish = lock(&self.finish);
        if !self.finished.is_empty() || finish.slots.len() >= count {
            return Poll::Ready(());
        }
        finish.awaited = count;
        let _replaced = finish.caller.replace(waker);
        drop(finish);
        Poll::Pending
    }
}

impl Wake for Runner {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut finish = lock(&self.finish);
        finish.slots.push_back(self.slot);
        let is_due = finish.slots.len() >= finish.awaited;
        let caller = finish.caller.take_if(|_| is_due);
        drop(finish);
        if let Some(caller) = caller {
            caller.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::{Address, answer};

    #[test]
    fn unordered_a_slow_member_that_seemed_tiny_holds_up_no_other() {
        let mut members = Members::new();
        members.forget_order();
        let mut promises = [0, 1, 2, 3].map(|ticket| {
            let (promise, answer) = answer::channel();
            members.push(Task::new(answer, Address::Listed(u64::MAX), ticket), true);
            Some(promise)
        });
        let mut end = |n: usize| promises[n].take().unwrap().keep(Ok(n));

        end(0);
        end(2);
        assert_eq!([members.take(), members.take()], [Some(Ok(0)), None]);
        assert!(members.watch(1, Waker::noop()).is_ready());
        assert_eq!((members.take(), members.len()), (Some(Ok(2)), 2));
        assert!(members.watch(1, Waker::noop()).is_pending());
        end(3);
        end(1);
        assert_eq!([members.take(), members.take()], [Some(Ok(3)), Some(Ok(1))]);
    }
}
