//! The tasks whose outcomes the caller has not yet taken. Finding the next costs the same
//! however many there are.

use crate::decide::Ticket;
use crate::sys::{Mutex, lock};
use crate::{Task, TaskError};
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

type Member<T> = (Task<T>, Ticket);

pub(super) struct Members<T> {
    /// Those that are handed out in order: all of them, or none.
    line: VecDeque<Member<T>>,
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
        match &self.race {
            Some(race) => race.slots.len() - race.vacant.len(),
            None => self.line.len(),
        }
    }

    pub(super) fn push(&mut self, task: Task<T>, ticket: Ticket) {
        match &mut self.race {
            Some(race) => race.enter((task, ticket)),
            None => self.line.push_back((task, ticket)),
        }
    }

    pub(super) fn forget_order(&mut self) {
        let race = self.race.get_or_insert_with(Race::new);
        self.line.drain(..).for_each(|member| race.enter(member));
    }

    /// The next outcome, if it is known to be there.
    pub(super) fn take(&mut self) -> Option<Result<T, TaskError>> {
        let (task, _) = match &mut self.race {
            Some(race) => race.next_finished(),
            None => self.line.pop_front_if(|member| member.0.is_finished()),
        }?;
        Some(task.join())
    }

    /// The next outcome, or else `waker` hears of it. There must be a member.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Result<T, TaskError>> {
        match &mut self.race {
            Some(race) => race.collect(waker),
            None => {
                let first = Pin::new(&mut self.line[0].0);
                let outcome = first.poll(&mut Context::from_waker(waker));
                if outcome.is_ready() {
                    self.line.pop_front();
                }
                return outcome;
            }
        }
        self.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Members<T> {
    fn drop(&mut self) {
        let slots = self.race.iter_mut().flat_map(|race| &mut race.slots);
        let mut left: Vec<_> = slots.filter_map(|slot| slot.member.take()).collect();
        left.extend(self.line.drain(..));
        // Newest first, or a worker whose task has just been stopped would start the next.
        left.sort_unstable_by_key(|member| Reverse(member.1));
        for (task, _) in &left {
            task.cancel();
        }
    }
}

/// Members in completion order. Each sits in a slot, whose waker reports the slot's number.
struct Race<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<usize>,
    /// Taken from the finish line in one go, and older than all that are there.
    finished: VecDeque<usize>,
    finish: Arc<Mutex<Finish>>,
}

struct Slot<T> {
    member: Option<Member<T>>,
    waker: Waker,
}

#[derive(Default)]
struct Finish {
    slots: VecDeque<usize>,
    caller: Option<Waker>,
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

    fn enter(&mut self, member: Member<T>) {
        let number = self.vacant.pop().unwrap_or_else(|| {
            let (slot, finish) = (self.slots.len(), Arc::clone(&self.finish));
            self.slots.push(Slot {
                member: None,
                waker: Waker::from(Arc::new(Runner { slot, finish })),
            });
            slot
        });
        let slot = &mut self.slots[number];
        if member.0.watch(&slot.waker).is_ready() {
            slot.waker.wake_by_ref();
        }
        slot.member = Some(member);
    }

    fn next_finished(&mut self) -> Option<Member<T>> {
        while let Some(number) = self.finished.pop_front() {
            // A task that ends as it enters is reported twice, and the slot may have been reused.
            let member = &mut self.slots[number].member;
            if let Some(member) = member.take_if(|member| member.0.is_finished()) {
                self.vacant.push(number);
                return Some(member);
            }
        }
        None
    }

    /// Fetches the slots that have finished, and has `waker` told of the next.
    fn collect(&mut self, waker: &Waker) {
        let waker = waker.clone();
        let mut finish = lock(&self.finish);
        self.finished.append(&mut finish.slots);
        let _replaced = finish.caller.replace(waker);
        drop(finish);
    }
}

impl Wake for Runner {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut finish = lock(&self.finish);
        finish.slots.push_back(self.slot);
        let caller = finish.caller.take();
        drop(finish);
        if let Some(caller) = caller {
            caller.wake();
        }
    }
}
