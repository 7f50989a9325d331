//! What is decided under the pool's locks, but must wait until they are free: waking, and user code.

use crate::panic::ignore_panic;
use crate::sync::parker::{Parker, Wakeup};
use std::sync::Arc;
use std::task::Waker;

/// User code other than a task. It must contain its own panics.
pub(crate) type Call = Box<dyn FnOnce() + Send>;

/// Dropping it does what it has been given. Often that is nothing.
#[derive(Default)]
pub(crate) struct AfterUnlock(Option<Actions>);

/// In the order in which they are done. The first of a kind needs no allocation.
#[derive(Default)]
struct Actions {
    parker: Option<Arc<Parker>>,
    more_parkers: Vec<Arc<Parker>>,
    waker: Option<Waker>,
    more_wakers: Vec<Waker>,
    calls: Vec<Call>,
}

impl AfterUnlock {
    pub(crate) fn unpark(&mut self, parker: Arc<Parker>) {
        let actions = self.0.get_or_insert_default();
        match actions.parker {
            None => actions.parker = Some(parker),
            Some(_) => actions.more_parkers.push(parker),
        }
    }

    #[inline]
    pub(crate) fn wake(&mut self, wakeup: Option<Wakeup>) {
        match wakeup {
            None => {}
            Some(Wakeup::Thread(parker)) => self.unpark(parker),
            Some(Wakeup::Future(waker)) => {
                let actions = self.0.get_or_insert_default();
                match actions.waker {
                    None => actions.waker = Some(waker),
                    Some(_) => actions.more_wakers.push(waker),
                }
            }
        }
    }

    pub(crate) fn call(&mut self, call: impl FnOnce() + Send + 'static) {
        self.0.get_or_insert_default().calls.push(Box::new(call));
    }

    #[inline]
    pub(crate) fn has_user_code(&self) -> bool {
        let has_code = |it: &Actions| it.waker.is_some() || !it.calls.is_empty();
        self.0.as_ref().is_some_and(has_code)
    }

    /// Gives up the user code that another thread must run, if there is any. That is all of it, unless this
    /// thread `may_block`. Even then it calls only one waker, as one that blocks would hold up the rest.
    #[inline]
    pub(crate) fn take_for_helpers(&mut self, may_block: bool) -> Option<(Vec<Waker>, Vec<Call>)> {
        if !self.has_user_code() {
            return None;
        }
        let actions = self.0.as_mut()?;
        let mut wakers = std::mem::take(&mut actions.more_wakers);
        if may_block {
            return (!wakers.is_empty()).then(|| (wakers, Vec::new()));
        }
        if let Some(first) = actions.waker.take() {
            wakers.insert(0, first);
        }
        Some((wakers, std::mem::take(&mut actions.calls)))
    }
}

impl Drop for Actions {
    fn drop(&mut self) {
        for parker in self.parker.iter().chain(&self.more_parkers) {
            parker.unpark();
        }
        if let Some(waker) = self.waker.take() {
            ignore_panic(|| waker.wake());
        }
        for call in self.calls.drain(..) {
            call();
        }
    }
}
