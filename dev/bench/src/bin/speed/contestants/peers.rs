//! The Rust peers, each set up as a user who wants speed would set it up.

use std::thread;
use std::time::Duration;

use qubit_executor::ExecutorService;
use qubit_thread_pool::FixedThreadPool;
use sluicegate_bench::blocking_threads;

use super::{Contestant, Job, Size};

/// tokio's `spawn_blocking`.
pub(crate) struct Tokio(tokio::runtime::Runtime);

impl Contestant for Tokio {
    const NAME: &str = "spawn_blocking";

    fn new(size: Size) -> Self {
        Self(blocking_threads(size.workers).expect("tokio starts"))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    fn spawn(&self, job: impl Job) -> impl FnOnce() -> u64 {
        // Lighter than `Runtime::block_on`, which enters the runtime for every join.
        let result = self.run(job);
        || futures_executor::block_on(result)
    }

    fn call(&self, job: impl Job) -> u64 {
        self.spawn(job)()
    }

    fn run(&self, job: impl Job) -> impl Future<Output = u64> + Send {
        let task = self.0.spawn_blocking(job);
        async { task.await.expect("the task runs") }
    }
}

pub(crate) struct Rayon(rayon::ThreadPool);

impl Contestant for Rayon {
    const NAME: &str = "rayon";

    fn new(size: Size) -> Self {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(size.workers);
        Self(builder.build().expect("rayon starts"))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(task);
    }
}

pub(crate) struct Threadpool(threadpool::ThreadPool);

impl Contestant for Threadpool {
    const NAME: &str = "threadpool";

    fn new(size: Size) -> Self {
        Self(threadpool::ThreadPool::new(size.workers))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task);
    }
}

pub(crate) struct RustyPool(rusty_pool::ThreadPool);

impl Contestant for RustyPool {
    const NAME: &str = "rusty_pool";

    fn new(Size { workers, .. }: Size) -> Self {
        Self(rusty_pool::ThreadPool::new(
            workers,
            workers,
            Duration::from_secs(60),
        ))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task);
    }
}

/// qubit-thread-pool's fixed pool. Its bounded queue can only refuse, so it gets the unbounded one.
pub(crate) struct Qubit(pub(crate) FixedThreadPool);

impl Qubit {
    /// Returns whether the pool took the task.
    pub(crate) fn offer(&self, task: impl FnOnce() + Send + 'static) -> bool {
        // The pool takes only `FnMut`.
        let mut task = Some(task);
        let once = move || task.take().map(|task| task()).ok_or("run twice");
        self.0.submit(once).is_ok()
    }
}

impl Contestant for Qubit {
    const NAME: &str = "qubit";

    fn new(size: Size) -> Self {
        Self(FixedThreadPool::new(size.workers).expect("qubit starts"))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        assert!(self.offer(task), "the queue has room");
    }
}

/// Threads that read a bounded crossbeam channel: no panic handling, no counts.
pub(crate) struct Channel(pub(crate) crossbeam_channel::Sender<Box<dyn FnOnce() + Send>>);

impl Contestant for Channel {
    const NAME: &str = "crossbeam";

    fn new(size: Size) -> Self {
        let (queue, tasks) = crossbeam_channel::bounded::<Box<dyn FnOnce() + Send>>(size.capacity);
        for _ in 0..size.workers {
            let tasks = tasks.clone();
            thread::spawn(move || tasks.iter().for_each(|task| task()));
        }
        Self(queue)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).expect("the workers live");
    }
}
