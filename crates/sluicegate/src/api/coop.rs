//! Giving the async runtime a turn. A caller who loops on a future that is always ready, such as a
//! refused `run`, would otherwise keep its thread from every other future (P7).

use crate::sync::local;
use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Context, Poll};

/// How many of the pool's futures in a row may finish on one thread without waiting.
const BUDGET: u32 = 128;

local! {
    static STREAK: Cell<u32> = const { Cell::new(0) };
}

/// Sets this thread's count, and returns what it was.
#[inline]
fn replace_streak(streak: u32) -> u32 {
    STREAK.with(|kept| kept.replace(streak))
}

/// Calls `poll`, unless this thread must yield first.
#[inline]
pub(crate) fn poll<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let streak = replace_streak(0);
    if streak >= BUDGET {
        cx.waker().wake_by_ref();
        return Poll::Pending;
    }
    let result = poll(cx);
    if result.is_ready() {
        replace_streak(streak + 1);
    }
    result
}

/// Counts a future that has finished without waiting, and yields if there have been too many.
pub(super) fn yield_now_and_then() -> impl Future<Output = ()> {
    poll_fn(|cx| poll(cx, |_| Poll::Ready(())))
}

/// Awaits `future`, and counts it if it never had to wait.
#[inline]
pub(super) async fn count<F: Future + Unpin>(mut future: F) -> F::Output {
    let mut has_waited = false;
    let output = poll_fn(|cx| {
        let result = std::pin::Pin::new(&mut future).poll(cx);
        has_waited |= result.is_pending();
        result
    })
    .await;
    count_ended(has_waited).await;
    output
}

/// Counts a future that has ended, unless it `has_waited`.
#[inline]
pub(super) async fn count_ended(has_waited: bool) {
    if has_waited {
        replace_streak(0);
    } else {
        yield_now_and_then().await;
    }
}
