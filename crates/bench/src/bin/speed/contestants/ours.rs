//! sluicegate as a contestant, through each way of submitting a task.

use std::marker::PhantomData;
use std::time::Duration;

use sluicegate::{Builder, Pool, Refused, Task, TaskBuilder, WhenFull};

use super::{Contestant, FAR_OFF, Job, Size};

/// The settings of every row, unless the row is about changing them.
pub(crate) fn builder(size: Size) -> Builder {
    Pool::builder("bench")
        .threads(size.workers)
        .queue_capacity(size.capacity)
        .when_full(WhenFull::Wait(Duration::MAX))
}

/// sluicegate with no option set on its tasks.
pub(crate) type Sluicegate = Ours<Plain>;

/// A sluicegate pool whose tasks are submitted in the way `W`.
pub(crate) struct Ours<W>(pub(crate) Pool, PhantomData<W>);

impl<W> Ours<W> {
    pub(crate) fn build(builder: Builder) -> Self {
        Self(
            builder.build().expect("the settings are valid"),
            PhantomData,
        )
    }
}

impl<W: Way> Contestant for Ours<W> {
    const NAME: &str = "sluicegate";

    fn new(size: Size) -> Self {
        Self::build(builder(size))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        W::execute(&self.0, task);
    }

    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        let task = W::spawn(&self.0, job);
        || task.join().expect("the task runs")
    }

    fn call(&self, job: impl Job) -> u64 {
        self.spawn(job)()
    }

    fn run(&self, job: impl Job) -> impl Future<Output = u64> + Send {
        W::run(&self.0, job)
    }

    fn run_within(&self, limit: Duration, job: impl Job) -> impl Future<Output = u64> + Send {
        finished(W::task(&self.0).timeout(limit).run(job))
    }
}

/// A way to submit tasks. It is a type so that choosing it costs nothing per task.
pub(crate) trait Way: Send + Sync + 'static {
    fn task(pool: &Pool) -> TaskBuilder<'_> {
        pool.task()
    }

    fn execute(pool: &Pool, work: impl FnOnce() + Send + 'static) {
        accepted(Self::task(pool).execute(work));
    }

    fn spawn(pool: &Pool, job: impl Job) -> Task<u64> {
        accepted(Self::task(pool).spawn(job))
    }

    fn run(pool: &Pool, job: impl Job) -> impl Future<Output = u64> + Send {
        finished(Self::task(pool).run(job))
    }
}

/// The pool's own methods, with no task builder.
pub(crate) enum Plain {}

impl Way for Plain {
    fn execute(pool: &Pool, work: impl FnOnce() + Send + 'static) {
        accepted(pool.execute(work));
    }

    fn spawn(pool: &Pool, job: impl Job) -> Task<u64> {
        accepted(pool.spawn(job))
    }

    fn run(pool: &Pool, job: impl Job) -> impl Future<Output = u64> + Send {
        finished(pool.run(job))
    }
}

pub(crate) enum Labelled {}

impl Way for Labelled {
    fn task(pool: &Pool) -> TaskBuilder<'_> {
        pool.task().label("search")
    }
}

pub(crate) enum Timed {}

impl Way for Timed {
    fn task(pool: &Pool) -> TaskBuilder<'_> {
        pool.task().timeout(FAR_OFF)
    }
}

/// Each task borrows its worker's state, which must be a `u64`.
pub(crate) enum Stateful {}

impl Way for Stateful {
    fn execute(pool: &Pool, work: impl FnOnce() + Send + 'static) {
        accepted(Self::task(pool).execute_with(|_: &mut u64| work()));
    }

    fn spawn(pool: &Pool, job: impl Job) -> Task<u64> {
        accepted(Self::task(pool).spawn_with(|_: &mut u64| job()))
    }

    async fn run(pool: &Pool, job: impl Job) -> u64 {
        Self::task(pool)
            .run_with(|_: &mut u64| job())
            .await
            .expect("the task runs")
    }
}

/// `spawn` in place of the other two forms: the handle is dropped, or awaited.
pub(crate) enum Spawning {}

impl Way for Spawning {
    fn execute(pool: &Pool, work: impl FnOnce() + Send + 'static) {
        drop(accepted(Self::task(pool).spawn(work)));
    }

    async fn run(pool: &Pool, job: impl Job) -> u64 {
        Self::spawn(pool, job).await.expect("the task runs")
    }
}

/// Async callers reserve a place first.
pub(crate) enum Reserving {}

impl Way for Reserving {
    async fn run(pool: &Pool, job: impl Job) -> u64 {
        let place = Self::task(pool).reserve().await.expect("the pool is open");
        place.spawn(job).await.expect("the task runs")
    }
}

fn accepted<T, F>(submitted: Result<T, Refused<F>>) -> T {
    submitted.expect("the pool has room, or waits for it")
}

async fn finished(run: impl Future<Output = Result<u64, sluicegate::Error>>) -> u64 {
    run.await.expect("the task runs")
}
