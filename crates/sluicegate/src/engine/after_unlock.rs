//! What is decided under the pool's locks, but must wait until they are free: waking, and user code.

use super::helpers::{Call, Helpers};
use crate::panic::ignore_panic;
use crate::sync::parker::{Parker, Wakeup};
use std::sync::Arc;
use std::task::Waker;

/// Dropping it does what it has been given. Often that is nothing.
#[derive(Default)]
pub(super) struct AfterUnlock(pub(super) Option<Actions>);

/// In the order in which they are done. The first of a kind needs no allocation.
#[derive(Default)]
pub(super) struct Actions {
    parker: Option<Arc<Parker>>,
    more_parkers: Vec<Arc<Parker>>,
    waker: Option<Waker>,
    more_wakers: Vec<Waker>,
    calls: Vec<Call>,
}

impl AfterUnlock {
    pub(super) fn unpark(&mut self, parker: Arc<Parker>) {
        let actions = self.0.get_or_insert_default();
        match actions.parker {
            None => actions.parker = Some(parker),
            Some(_) => actions.more_parkers.push(parker),
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, wakeup: Option<Wakeup>) {
        match wakeup {
            None => {}
            Some(Wakeup::Thread(parker)) => self.unpark(parker),
            Some(Wakeup::Future(waker)) => match self.0.get_or_insert_default() {
                Actions {
                    waker: first @ None,
                    ..
                } => *first = Some(waker),
                actions => actions.more_wakers.push(waker),
            },
        }
    }

    pub(super) fn call(&mut self, call: impl FnOnce() + Send + 'static) {
        self.0.get_or_insert_default().calls.push(Box::new(call));
    }

    #[inline]
    pub(super) fn has_user_code(&self) -> bool {
        (self.0.as_ref()).is_some_and(|it| it.waker.is_some() || !it.calls.is_empty())
    }
}

impl Actions {
    /// Gives the helpers all user code unless this thread `may_block`, and in any case every waker but
    /// the first, which might keep the others' callers waiting.
    pub(super) fn offload(&mut self, helpers: &mut Helpers, may_block: bool) {
        if !may_block {
            self.waker
                .take()
                .into_iter()
                .for_each(|it| helpers.wake(it));
            self.calls.drain(..).for_each(|call| helpers.call(call));
        }
        self.more_wakers.drain(..).for_each(|it| helpers.wake(it));
    }
}

impl Drop for Actions {
    fn drop(&mut self) {
        (self.parker.iter().chain(&self.more_parkers)).for_each(|parker| parker.unpark());
        if let Some(waker) = self.waker.take() {
            ignore_panic(|| waker.wake());
        }
        self.calls.drain(..).for_each(|call| call());
    }
}
