//! Ways to wait that loom can see.

use loom::sync::{Condvar, Mutex};
use sluicegate::{Builder, Outcome, Pool, Stats};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

/// Tries every schedule of `model` in which threads are preempted at most `preemptions` times.
/// `LOOM_MAX_PREEMPTIONS` replaces that figure.
pub(crate) fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}

/// As [`explore`], for a model that is not about the end of its pool. It returns the pool, which is
/// then dropped in one order only.
pub(crate) fn explore_while_open(
    preemptions: usize,
    model: impl Fn() -> Pool + Send + Sync + 'static,
) {
    explore(preemptions, move || {
        let _pool = model();
        loom::stop_exploring();
    });
}

pub(crate) fn sized(threads: usize, capacity: usize) -> Builder {
    Pool::fixed("model", threads)
        .queue_capacity(capacity)
        .keep_alive(Duration::MAX)
}

/// Lets the pool finish, and checks that it has accounted for everything.
pub(crate) fn drain(pool: &Pool) -> Stats {
    pool.close();
    assert!(pool.await_termination(Duration::MAX));
    let stats = pool.stats();
    let ended: u64 = Outcome::ALL.iter().map(|&end| stats.count(end)).sum();
    assert_eq!(stats.accepted, ended);
    assert_eq!((stats.threads, stats.reserved, stats.waiting), (0, 0, 0));
    stats
}

/// A counting semaphore that starts at zero.
#[derive(Default)]
pub(crate) struct Baton(Mutex<usize>, Condvar);

impl Baton {
    pub(crate) fn pair() -> (Arc<Self>, Arc<Self>) {
        let baton = Arc::<Self>::default();
        (Arc::clone(&baton), baton)
    }

    pub(crate) fn pass(&self) {
        *self.0.lock().unwrap() += 1;
        self.1.notify_one();
    }

    pub(crate) fn take(&self) {
        let mut count = self.0.lock().unwrap();
        while *count == 0 {
            count = self.1.wait(count).unwrap();
        }
        *count -= 1;
    }
}

impl Wake for Baton {
    fn wake(self: Arc<Self>) {
        self.pass();
    }
}

pub(crate) fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let (woken, waker) = Baton::pair();
    let waker = Waker::from(waker);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.take(),
        }
    }
}
