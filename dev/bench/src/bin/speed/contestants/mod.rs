//! The pools under test, behind one statically dispatched interface.

mod keyed;
mod ours;
mod peers;

use std::sync::{Arc, Barrier};
use std::time::Duration;

use tokio::sync::Semaphore;

pub(crate) use keyed::Keyed;
pub(crate) use ours::Sluicegate;
pub(crate) use peers::{Channel, Qubit, Rayon, RustyPool, Threadpool, Tokio};

/// A deadline that no task comes near.
const FAR_OFF: Duration = Duration::from_secs(10);

/// The size of a pool.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) workers: usize,
    /// The length of the queue. Pools that cannot wait for room have no bound instead.
    pub(crate) capacity: usize,
}

impl Size {
    pub(crate) fn of(workers: usize) -> Self {
        Self {
            workers,
            capacity: 1024,
        }
    }
}

/// A task with a result.
pub(crate) trait Job: FnOnce() -> u64 + Send + 'static {}

impl<F: FnOnce() -> u64 + Send + 'static> Job for F {}

/// A pool. One that has no result handles of its own keeps the provided methods, which add the
/// fastest ordinary channel for each use.
pub(crate) trait Contestant: Send + Sync + Sized + 'static {
    const NAME: &str;

    fn new(size: Size) -> Self;

    /// Submits a task that nobody waits for.
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Submits a task, and returns the call that joins it.
    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        let (reply, result) = oneshot::channel();
        self.execute(move || drop(reply.send(job())));
        || result.recv().expect("the task runs")
    }

    /// Submits a task and joins it at once. A crossbeam receiver spins and yields before it
    /// sleeps, which makes this ten times faster than a one-shot channel, if cores are free.
    fn call(&self, job: impl Job) -> u64 {
        let (reply, result) = crossbeam_channel::bounded(1);
        self.execute(move || reply.send(job()).expect("the caller waits"));
        result.recv().expect("the task runs")
    }

    /// Submits a task and awaits it.
    fn run(&self, job: impl Job) -> impl Future<Output = u64> + Send {
        let (reply, result) = oneshot::async_channel();
        self.execute(move || drop(reply.send(job())));
        async { result.await.expect("the task runs") }
    }

    /// Submits a task as a service does: within a bound, under a deadline and in the caller's span.
    fn run_dressed(
        &self,
        places: &Arc<Semaphore>,
        job: impl Job,
    ) -> impl Future<Output = u64> + Send {
        let place = Arc::clone(places).try_acquire_owned();
        let place = place.expect("there is room");
        let span = tracing::Span::current();
        let result = self.run(move || {
            let _place = place;
            span.in_scope(job)
        });
        let result = tokio::time::timeout(FAR_OFF, result);
        async { result.await.expect("the deadline is far off") }
    }

    /// Makes a new pool start all its workers.
    fn started(self, size: Size) -> Arc<Self> {
        drop(Hold::workers(&self, size.workers));
        Arc::new(self)
    }
}

/// Keeps workers busy until it is dropped.
pub(crate) struct Hold(Arc<Barrier>);

impl Hold {
    /// Returns once `workers` workers are held.
    pub(crate) fn workers(pool: &impl Contestant, workers: usize) -> Self {
        let gate = Arc::new(Barrier::new(workers + 1));
        for _ in 0..workers {
            let gate = Arc::clone(&gate);
            pool.execute(move || {
                gate.wait();
                gate.wait();
            });
        }
        gate.wait();
        Self(gate)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.wait();
    }
}
