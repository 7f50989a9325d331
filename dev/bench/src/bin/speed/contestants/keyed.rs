//! sluicegate with a key on every task.

use std::sync::Arc;

use sluicegate::TaskBuilder;
use tokio::sync::Semaphore;

use super::{Contestant, FAR_OFF, Job, Size, Sluicegate};

/// Each task gets one of `KEYS` keys, at random.
pub(crate) struct Keyed<const KEYS: u64>(Sluicegate);

impl<const KEYS: u64> Keyed<KEYS> {
    fn task(&self) -> TaskBuilder<'_> {
        self.0.0.task().key(fastrand::u64(..KEYS))
    }
}

impl<const KEYS: u64> Contestant for Keyed<KEYS> {
    const NAME: &str = Sluicegate::NAME;

    fn new(size: Size) -> Self {
        Self(Sluicegate::new(size))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.task().execute(task).expect("the pool waits for room");
    }

    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        let task = self.task().spawn(job).expect("the pool waits for room");
        || task.join().expect("the task runs")
    }

    fn call(&self, job: impl Job) -> u64 {
        self.spawn(job)()
    }

    fn run_dressed(&self, _: &Arc<Semaphore>, job: impl Job) -> impl Future<Output = u64> + Send {
        let run = self.task().label("search").timeout(FAR_OFF).run(job);
        async { run.await.expect("the task runs") }
    }
}
