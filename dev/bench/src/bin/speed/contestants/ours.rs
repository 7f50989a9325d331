//! sluicegate as a contestant.

use std::sync::Arc;
use std::time::Duration;

use sluicegate::{Pool, WhenFull};
use tokio::sync::Semaphore;

use super::{Contestant, FAR_OFF, Job, Size};

pub(crate) struct Sluicegate(pub(crate) Pool);

impl Sluicegate {
    pub(crate) fn with_policy(size: Size, policy: WhenFull) -> Self {
        let builder = Pool::fixed("bench", size.workers).queue_capacity(size.capacity);
        let pool = builder.when_full(policy).build();
        Self(pool.expect("the settings are valid"))
    }
}

impl Contestant for Sluicegate {
    const NAME: &str = "sluicegate";

    fn new(size: Size) -> Self {
        Self::with_policy(size, WhenFull::Wait(Duration::MAX))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).expect("the pool waits for room");
    }

    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        let task = self.0.spawn(job).expect("the pool waits for room");
        || task.join().expect("the task runs")
    }

    fn call(&self, job: impl Job) -> u64 {
        self.spawn(job)()
    }

    fn run(&self, job: impl Job) -> impl Future<Output = u64> + Send {
        finished(self.0.run(job))
    }

    /// The pool has its own bound and takes the span itself. It also counts the task under a label.
    fn run_dressed(&self, _: &Arc<Semaphore>, job: impl Job) -> impl Future<Output = u64> + Send {
        finished(self.0.task().label("search").timeout(FAR_OFF).run(job))
    }
}

async fn finished(run: impl Future<Output = Result<u64, sluicegate::Error>>) -> u64 {
    run.await.expect("the task runs")
}
