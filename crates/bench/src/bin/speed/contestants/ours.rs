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
        W::execute(W::options(self.0.task()), task);
    }

    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        let task = W::spawn(W::options(self.0.task()), job);
        || task.join().expect("the task runs")
    }

    fn call(&self, job: impl Job) -> u64 {
        self.spawn(job)()
    }

    fn run(&self, job: impl Job) -> impl Future<Output = u64> + Send {
        W::run(W::options(self.0.task()), job)
    }

    fn run_within(&self, limit: Duration, job: impl Job) -> impl Future<Output = u64> + Send {
        W::run(W::options(self.0.task()).timeout(limit), job)
    }
}

/// A way to submit tasks. It is a type so that choosing it costs nothing per task.
pub(crate) trait Way: Send + Sync + 'static {
    fn options(task: TaskBuilder<'_>) -> TaskBuilder<'_> {
        task
    }

    fn execute(task: TaskBuilder<'_>, work: impl FnOnce() + Send + 'static) {
        accepted(task.execute(work));
    }

    fn spawn(task: TaskBuilder<'_>, job: impl Job) -> Task<u64> {
        accepted(task.spawn(job))
    }

    fn run(task: TaskBuilder<'_>, job: impl Job) -> impl Future<Output = u64> + Send {
        async { task.run(job).await.expect("the task runs") }
    }
}

pub(crate) enum Plain {}

impl Way for Plain {}

pub(crate) enum Labelled {}

impl Way for Labelled {
    fn options(task: TaskBuilder<'_>) -> TaskBuilder<'_> {
        task.label("search")
    }
}

pub(crate) enum Timed {}

impl Way for Timed {
    fn options(task: TaskBuilder<'_>) -> TaskBuilder<'_> {
        task.timeout(FAR_OFF)
    }
}

/// Each task borrows its worker's state, which must be a `u64`.
pub(crate) enum Stateful {}

impl Way for Stateful {
    fn execute(task: TaskBuilder<'_>, work: impl FnOnce() + Send + 'static) {
        accepted(task.execute_with(|_: &mut u64| work()));
    }

    fn spawn(task: TaskBuilder<'_>, job: impl Job) -> Task<u64> {
        accepted(task.spawn_with(|_: &mut u64| job()))
    }

    async fn run(task: TaskBuilder<'_>, job: impl Job) -> u64 {
        task.run_with(|_: &mut u64| job())
            .await
            .expect("the task runs")
    }
}

/// `spawn` in place of the other two forms: the handle is dropped, or awaited.
pub(crate) enum Spawning {}

impl Way for Spawning {
    fn execute(task: TaskBuilder<'_>, work: impl FnOnce() + Send + 'static) {
        drop(accepted(task.spawn(work)));
    }

    async fn run(task: TaskBuilder<'_>, job: impl Job) -> u64 {
        Self::spawn(task, job).await.expect("the task runs")
    }
}

/// Async callers reserve a place first.
pub(crate) enum Reserving {}

impl Way for Reserving {
    async fn run(task: TaskBuilder<'_>, job: impl Job) -> u64 {
        let place = task.reserve().await.expect("the pool is open");
        place.spawn(job).await.expect("the task runs")
    }
}

fn accepted<T, F>(submitted: Result<T, Refused<F>>) -> T {
    submitted.expect("the pool has room, or waits for it")
}
