//! Where a batch gets its items: from an iterator, on the caller's thread or on one of its own.

use crate::sync::{Mutex, lock};
use std::iter::Fuse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

/// An iterator that takes this long for an item is taken to block.
const SLOW_READ: Duration = Duration::from_millis(1);

pub(super) struct Source<I: Iterator> {
    /// An item that was read and found no room.
    held: Option<I::Item>,
    reader: Reader<I>,
    is_slow: bool,
}

enum Reader<I: Iterator> {
    Caller(Fuse<I>),
    Thread(
        mpsc::Receiver<thread::Result<I::Item>>,
        Arc<Mutex<Option<Waker>>>,
    ),
}

impl<I: Iterator> Source<I> {
    pub(super) fn new(items: I) -> Self {
        Self {
            held: None,
            reader: Reader::Caller(items.fuse()),
            is_slow: false,
        }
    }

    /// The next item or the end; else `waker` hears when there is one.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Option<I::Item>> {
        if self.held.is_some() {
            return Poll::Ready(self.held.take());
        }
        match &mut self.reader {
            Reader::Caller(items) => {
                // One that promises more items has them at hand, and is not worth timing.
                let began = (items.size_hint().0 == 0).then(Instant::now);
                let item = items.next();
                self.is_slow = began.is_some_and(|began| began.elapsed() >= SLOW_READ);
                Poll::Ready(item)
            }
            Reader::Thread(items, caller) => {
                let _replaced = lock(caller).replace(waker.clone());
                match items.try_recv() {
                    Err(mpsc::TryRecvError::Empty) => Poll::Pending,
                    Ok(Err(panic)) => resume_unwind(panic),
                    item => Poll::Ready(item.ok().and_then(Result::ok)),
                }
            }
        }
    }

    pub(super) fn put_back(&mut self, item: I::Item) {
        self.held = Some(item);
    }

    /// Whether the next read is likely to hold up the caller.
    pub(super) fn is_slow(&self) -> bool {
        self.is_slow && self.held.is_none()
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        let held = usize::from(self.held.is_some());
        let hint = match &self.reader {
            Reader::Caller(items) => items.size_hint(),
            Reader::Thread(..) => (0, None),
        };
        match hint {
            (least, Some(most)) => (least.saturating_add(held), most.checked_add(held)),
            (_, None) => (held, None),
        }
    }

    /// Moves the iterator to a thread of this name. If none can be had, the caller goes on reading.
    pub(super) fn move_to_thread(&mut self, name: String)
    where
        I: Send + 'static,
        I::Item: Send,
    {
        if !matches!(self.reader, Reader::Caller(_)) {
            return;
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        let (hand_over, handed_over) = mpsc::channel::<Fuse<I>>();
        let caller = Arc::new(Mutex::new(None));
        let to_wake = Arc::clone(&caller);
        let wake_caller = move || {
            let waker = lock(&to_wake).take();
            waker.into_iter().for_each(Waker::wake);
        };
        let read = move || {
            let mut items = handed_over.into_iter().flatten();
            while let Some(item) = catch_unwind(AssertUnwindSafe(|| items.next())).transpose() {
                let has_panicked = item.is_err();
                if sender.send(item).is_err() || has_panicked {
                    break;
                }
                wake_caller();
            }
            drop(sender);
            wake_caller();
        };
        if thread::Builder::new().name(name).spawn(read).is_ok()
            && let Reader::Caller(items) =
                std::mem::replace(&mut self.reader, Reader::Thread(receiver, caller))
        {
            hand_over.send(items).expect("the thread waits for it");
        }
    }
}
