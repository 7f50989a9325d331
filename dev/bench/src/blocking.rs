//! tokio's `spawn_blocking`, the peer of most benchmarks.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinError, JoinHandle};

/// A runtime that serves only as a pool for `spawn_blocking`. Drop it outside async code.
pub fn blocking_threads(threads: usize) -> io::Result<Runtime> {
    Builder::new_current_thread()
        .max_blocking_threads(threads)
        .build()
}

/// Awaits a `spawn_blocking` at its best: a task whose caller has gone is not started.
#[derive(Debug)]
pub struct AbortOnDrop<T>(pub JoinHandle<T>);

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
