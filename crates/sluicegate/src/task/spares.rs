//! Each thread's stock of used cells. Allocating and freeing one is a third of what a task with a
//! handle costs its caller.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

/// With [`LARGEST`], this bounds a thread's stock at about 80 KiB.
const MOST: usize = 512;
const LARGEST: usize = 128;

thread_local! {
    static SPARES: RefCell<Vec<Arc<dyn Any + Send + Sync>>> = const { RefCell::new(Vec::new()) };
}

/// The newest spare, if it is of this type. One of another type is freed.
#[inline]
pub(super) fn take<T: Any + Send + Sync>() -> Option<Arc<T>> {
    SPARES
        .try_with(|spares| spares.borrow_mut().pop())
        .ok()??
        .downcast()
        .ok()
}

/// Keeps a value that nobody else refers to, and whose destructor runs no user code.
pub(super) fn keep<T: Any + Send + Sync>(spare: Arc<T>) {
    _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        if size_of::<T>() <= LARGEST && spares.len() < MOST {
            spares.push(spare);
        }
    });
}
