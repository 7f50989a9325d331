//! `oneshot`'s receiver, made safe to drop at any moment.
//!
//! In `oneshot` 0.2.1, dropping a receiver that holds a waker can free the channel while the sender
//! is still using it (<https://github.com/faern/oneshot/issues/87>). Polling has no such race. So a
//! receiver that holds a waker is never dropped: it becomes an [`Orphan`], which is its own waker
//! and so lives until the sender has finished.

use crate::sys::{Mutex, local, lock};
use oneshot::AsyncReceiver;
use std::any::Any;
use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

pub(crate) struct Receiver<V> {
    /// `None` only while it is dropped.
    channel: Option<AsyncReceiver<V>>,
    holds_waker: bool,
    /// [`Orphan::adopt`], whose bounds would otherwise spread to every use of a `Task`.
    orphan: fn(AsyncReceiver<V>),
}

impl<V> Receiver<V> {
    #[inline]
    pub(super) fn new(channel: AsyncReceiver<V>) -> Self
    where
        V: Send + 'static,
    {
        Self {
            channel: Some(channel),
            holds_waker: false,
            orphan: Orphan::adopt,
        }
    }

    #[inline]
    pub(super) fn has_message(&self) -> bool {
        (self.channel.as_ref()).is_some_and(AsyncReceiver::has_message)
    }

    #[inline]
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<V> {
        let channel = self.channel.as_mut().expect("it has not been dropped");
        let polled = poll(channel, waker);
        self.holds_waker = polled.is_pending();
        polled.map(|value| value.expect("a promise is kept"))
    }
}

impl<V> Drop for Receiver<V> {
    #[inline]
    fn drop(&mut self) {
        if self.holds_waker
            && let Some(channel) = self.channel.take_if(|channel| !channel.has_message())
        {
            (self.orphan)(channel);
        }
    }
}

#[inline]
fn poll<V>(channel: &mut AsyncReceiver<V>, waker: &Waker) -> Poll<Option<V>> {
    let polled = Pin::new(channel).poll(&mut Context::from_waker(waker));
    polled.map(Result::ok)
}

local! {
    static UNCLAIMED: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// The value that this thread has just sent, if it went to an orphan.
#[inline]
pub(super) fn unclaimed<V: 'static>() -> Option<V> {
    let value = UNCLAIMED.try_with(Cell::take).ok()??;
    value.downcast().ok().map(|value| *value)
}

/// A receiver whose reader has gone.
struct Orphan<V>(Mutex<AsyncReceiver<V>>);

impl<V: Send + 'static> Orphan<V> {
    #[cold]
    fn adopt(channel: AsyncReceiver<V>) {
        let orphan = Arc::new(Self(Mutex::new(channel)));
        let waker = Waker::from(Arc::clone(&orphan));
        // A poll that meets the sender halfway leaves no waker, but the next one gets the value.
        if orphan.poll(&waker).is_pending() {
            drop(orphan.poll(&waker));
        }
    }

    fn poll(&self, waker: &Waker) -> Poll<Option<V>> {
        poll(&mut lock(&self.0), waker)
    }
}

impl<V: Send + 'static> Wake for Orphan<V> {
    /// The sender has finished. It gets the value back, as it knows where a destructor may run.
    fn wake(self: Arc<Self>) {
        if let Poll::Ready(Some(value)) = self.poll(Waker::noop()) {
            _ = UNCLAIMED.try_with(|unclaimed| unclaimed.set(Some(Box::new(value))));
        }
    }

    /// Only a poll wakes this way, to ask for another.
    fn wake_by_ref(self: &Arc<Self>) {}
}

#[cfg(all(test, not(sluicegate_loom)))]
mod tests {
    use crate::task::answer;
    use std::task::Waker;

    /// loom cannot show the race itself: the faulty code spins first, and loom then runs the sender.
    #[test]
    fn only_a_polled_channel_outlives_its_reader_and_either_hands_the_value_back() {
        for is_polled in [false, true] {
            let (promise, mut answer) = answer::channel();
            if is_polled {
                assert!(answer.poll(Waker::noop()).is_pending());
            }
            drop(answer);
            assert_eq!(promise.is_wanted(), is_polled);
            assert_eq!(promise.keep(7), Some(7));
        }
    }
}
