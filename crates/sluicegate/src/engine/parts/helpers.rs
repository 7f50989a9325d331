//! The work of the helper threads: user code that somebody else must not be held up by. That is the
//! wakers that the timer would call, the destructors of other callers' closures, and cancel hooks.
//!
//! Any of these may block, so none waits behind another: a helper that takes one wakes or starts the
//! next helper if more is left. Helpers start on first need, and end when they have been idle a while.

use super::after_unlock::Call;
use crate::panic::ignore_panic;
use crate::queue::idle::Idle;
use crate::sync::parker::Parker;
use crate::task::QueuedTask;
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

/// Beyond this many helpers, only an urgent call gets a new one.
const MOST: usize = 256;

pub(crate) enum Chore {
    Call(Call),
    /// A task that never ran, whose closure and context have destructors.
    DropTask(Box<QueuedTask>),
}

/// What it takes to have a helper on its way to the chores.
pub(crate) enum Need {
    Nothing,
    Wake(Arc<Parker>),
    NewThread,
}

#[derive(Default)]
pub(crate) struct Helpers {
    /// Wakers and cancel hooks go first: a caller or a running task is waiting for each.
    urgent: VecDeque<Call>,
    others: VecDeque<Chore>,
    idle: Idle<Arc<Parker>>,
    threads: usize,
}

impl Helpers {
    pub(crate) fn push_waker(&mut self, waker: Waker) {
        self.push_urgent(Box::new(|| _ = ignore_panic(|| waker.wake())));
    }

    pub(crate) fn push_urgent(&mut self, call: Call) {
        self.urgent.push_back(call);
    }

    pub(crate) fn push(&mut self, chore: Chore) {
        self.others.push_back(chore);
    }

    pub(crate) fn pop(&mut self) -> Option<Chore> {
        let urgent = self.urgent.pop_front().map(Chore::Call);
        urgent.or_else(|| self.others.pop_front())
    }

    #[inline]
    pub(crate) fn has_chores(&self) -> bool {
        !(self.urgent.is_empty() && self.others.is_empty())
    }

    /// To be asked only if there are chores.
    pub(crate) fn need(&mut self) -> Need {
        if let Some(sleeper) = self.idle.wake_one(1) {
            Need::Wake(sleeper)
        } else if self.idle.has_searcher() || (self.threads >= MOST && self.urgent.is_empty()) {
            Need::Nothing
        } else {
            Need::NewThread
        }
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.threads > 0
    }

    pub(crate) fn thread_started(&mut self) {
        self.threads += 1;
        self.idle.add_searcher();
    }

    pub(crate) fn thread_ended(&mut self) {
        self.threads -= 1;
    }

    pub(crate) fn idle(&mut self) -> &mut Idle<Arc<Parker>> {
        &mut self.idle
    }
}
