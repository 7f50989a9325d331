//! One value on its way to a reader who can block on it or await it.

use super::receiver::{self, Receiver};
use crate::sys::Countdown;
use crate::sys::bell::{self, Bell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

#[inline]
pub(crate) fn channel<V: Send + 'static>() -> (Promise<V>, Answer<V>) {
    let (sender, receiver) = oneshot::async_channel();
    (Promise(sender), Answer::Awaited(Receiver::new(receiver)))
}

/// The writing end. It must be kept, unless the reader has gone.
pub(crate) struct Promise<V>(oneshot::Sender<V>);

impl<V: 'static> Promise<V> {
    /// Sends the value and wakes the reader, or hands the value back if the reader has gone.
    #[inline]
    pub(crate) fn keep(self, value: V) -> Option<V> {
        match catch_unwind(AssertUnwindSafe(|| self.0.send(value))) {
            Ok(Ok(())) => receiver::unclaimed(),
            Ok(Err(unsent)) => Some(unsent.into_inner()),
            // A waker is foreign code. std's hook has printed its panic, and nobody else can act.
            Err(payload) => {
                super::panic::drop_payload(payload);
                None
            }
        }
    }

    /// False only if the reader has gone. If it had left a waker, only `keep` finds that out.
    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        !self.0.is_closed()
    }
}

/// The reading end. Dropping it drops a value that has arrived.
pub(crate) enum Answer<V> {
    Awaited(Receiver<V>),
    Here(V),
    Taken,
}

// The value is never pinned.
impl<V> Unpin for Answer<V> {}

impl<V> Answer<V> {
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        match self {
            Self::Awaited(receiver) => receiver.has_message(),
            Self::Here(_) | Self::Taken => true,
        }
    }

    /// Takes the value, or else has `waker` told of it.
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<V> {
        if let Self::Awaited(receiver) = self {
            let value = std::task::ready!(receiver.poll(waker));
            *self = Self::Taken;
            return Poll::Ready(value);
        }
        match std::mem::replace(self, Self::Taken) {
            Self::Here(value) => Poll::Ready(value),
            _ => panic!("the result has been taken already"),
        }
    }

    /// As [`Answer::poll`], but the value stays here.
    pub(crate) fn watch(&mut self, waker: &Waker) -> Poll<()> {
        self.poll(waker).map(|value| *self = Self::Here(value))
    }

    /// The value, if it has arrived.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<V> {
        match self.is_ready().then(|| self.poll(Waker::noop())) {
            Some(Poll::Ready(value)) => Some(value),
            _ => None,
        }
    }

    /// Blocks until the value arrives.
    #[inline]
    pub(crate) fn recv(&mut self) -> V {
        self.wait(Duration::MAX);
        self.take()
            .expect("a wait without limit ends with the value")
    }

    /// Blocks until the value has arrived or `limit` has passed, and says which.
    #[inline]
    pub(crate) fn wait(&mut self, limit: Duration) -> bool {
        self.is_ready() || (!limit.is_zero() && self.spin_then_sleep(limit))
    }

    fn spin_then_sleep(&mut self, limit: Duration) -> bool {
        let this = std::cell::RefCell::new(self);
        bell::spin_or(
            || this.borrow().is_ready(),
            || this.borrow_mut().sleep(limit),
        )
    }

    /// As [`Answer::wait`], without spinning first.
    pub(crate) fn sleep(&mut self, limit: Duration) -> bool {
        let (countdown, bell) = (Countdown::new(limit), Bell::new());
        let waker = Waker::from(Arc::clone(&bell));
        while self.watch(&waker).is_pending() && bell.sleep(&countdown) {}
        self.is_ready()
    }
}
