//! The two schedulers, behind one interface.

use std::time::Duration;

use scheduled_thread_pool::{JobHandle, OnPoolDropBehavior, ScheduledThreadPool};
use sluicegate::{Pool, Scheduler, Task};

const WORKERS: usize = 2;

pub(crate) trait Timers {
    const NAME: &str;
    type Handle;

    fn start() -> Self;
    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle;
    fn cancel(handle: Self::Handle);
}

pub(crate) struct Ours {
    scheduler: Scheduler,
    _pool: Pool,
}

impl Timers for Ours {
    const NAME: &str = "sluicegate";
    type Handle = Task<()>;

    fn start() -> Self {
        let builder = Pool::builder("timers").threads(WORKERS).prestart();
        let pool = builder.queue_capacity(1024).build().unwrap();
        Self {
            scheduler: Scheduler::new(pool.handle()),
            _pool: pool,
        }
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Task<()> {
        self.scheduler.after(delay, task).unwrap()
    }

    fn cancel(handle: Task<()>) {
        handle.cancel();
    }
}

pub(crate) struct Peer(ScheduledThreadPool);

impl Timers for Peer {
    const NAME: &str = "scheduled-thread-pool";
    type Handle = JobHandle;

    fn start() -> Self {
        let builder = ScheduledThreadPool::builder().num_threads(WORKERS);
        let discard = OnPoolDropBehavior::DiscardPendingScheduled;
        Self(builder.on_drop_behavior(discard).build())
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> JobHandle {
        self.0.execute_after(delay, task)
    }

    fn cancel(handle: JobHandle) {
        handle.cancel();
    }
}
