//! The ways to run blocking work for async callers. Each has the same number of threads.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use little_loadshedder::{LoadShed, LoadShedResponse};
use sluicegate::{Admission, Pool};
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tower::{ServiceBuilder, ServiceExt, service_fn};

use crate::plan::{QUEUE, WORKERS};

/// The weight that little-loadshedder gives each latency in its average. Of 0.003, 0.01, 0.03 and
/// 0.1, this served it best on this traffic.
const LATENCY_WEIGHT: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contestant {
    Adaptive,
    /// sluicegate's default mode, with deadlines.
    Fixed,
    /// A queue that knows no deadlines; a caller that times out cancels its task.
    Watermark,
    Bare,
    Semaphore,
    /// With this concurrency limit.
    Tower(usize),
    /// With this target for the mean latency.
    Little(u32),
}

pub(crate) struct Job {
    pub(crate) work: Box<dyn FnOnce() + Send>,
    pub(crate) deadline: Instant,
}

/// Resolves to whether the job was done. It gives up at the deadline.
type Reply = Pin<Box<dyn Future<Output = bool> + Send>>;

/// It may own a runtime, so it is dropped outside async code.
pub(crate) type Server = Box<dyn Fn(Job) -> Reply + Send + Sync>;

impl Contestant {
    /// A peer with a setting that trades latency for room runs once at each end of that trade.
    pub(crate) const ALL: [Self; 9] = [
        Self::Adaptive,
        Self::Fixed,
        Self::Watermark,
        Self::Bare,
        Self::Semaphore,
        Self::Tower(2 * WORKERS),
        Self::Tower(WORKERS + QUEUE),
        Self::Little(2),
        Self::Little(20),
    ];
    pub(crate) const PEERS: &[Self] = Self::ALL.split_at(2).1;

    pub(crate) fn name(self) -> String {
        match self {
            Self::Adaptive => "sluicegate, Adaptive".into(),
            Self::Fixed => "sluicegate, Fixed".into(),
            Self::Watermark => "queue with a 0.8 watermark".into(),
            Self::Bare => "spawn_blocking".into(),
            Self::Semaphore => "spawn_blocking, semaphore".into(),
            Self::Tower(limit) => format!("tower load-shed, limit {limit}"),
            Self::Little(target) => format!("little-loadshedder, target {target}"),
        }
    }

    /// `run` is the mean run time.
    pub(crate) fn start(self, run: Duration) -> Result<Server> {
        match self {
            Self::Adaptive => with_deadlines(Admission::Adaptive),
            Self::Fixed => with_deadlines(Admission::Fixed),
            Self::Watermark => watermark(),
            Self::Bare => bare(),
            Self::Semaphore => semaphore(),
            Self::Tower(limit) => tower(limit),
            Self::Little(target) => little(run * target),
        }
    }
}

fn pool(admission: Admission) -> Result<Pool> {
    let builder = Pool::fixed("overload", WORKERS).queue_capacity(QUEUE);
    Ok(builder.admission(admission).build()?)
}

fn with_deadlines(admission: Admission) -> Result<Server> {
    let pool = pool(admission)?;
    Ok(Box::new(move |job| {
        let task = pool.task().deadline(job.deadline).run(job.work);
        Box::pin(async { task.await.is_ok() })
    }))
}

fn watermark() -> Result<Server> {
    let pool = pool(Admission::Watermark(0.8))?;
    Ok(Box::new(move |job| {
        let task = pool.run(job.work);
        until(job.deadline, async { task.await.is_ok() })
    }))
}

fn bare() -> Result<Server> {
    let threads = blocking_threads()?;
    Ok(Box::new(move |job| {
        let threads = threads.handle().clone();
        until(job.deadline, async move {
            threads.spawn_blocking(job.work).await.is_ok()
        })
    }))
}

fn semaphore() -> Result<Server> {
    let (threads, permits) = (blocking_threads()?, Arc::new(Semaphore::new(WORKERS)));
    Ok(Box::new(move |job| {
        let (threads, permits) = (threads.handle().clone(), Arc::clone(&permits));
        until(job.deadline, async move {
            let permit = permits.acquire_owned().await;
            // The permit stays with the work, so that a time-out does not lift the limit.
            let task = threads.spawn_blocking(move || ((job.work)(), drop(permit)));
            task.await.is_ok()
        })
    }))
}

fn tower(limit: usize) -> Result<Server> {
    let threads = blocking_threads()?;
    let handle = threads.handle().clone();
    let service = ServiceBuilder::new()
        .load_shed()
        .concurrency_limit(limit)
        .service_fn(move |job| run_or_abort(handle.clone(), job));
    Ok(Box::new(move |job| {
        let _kept_alive = &threads;
        let call = service.clone().oneshot(job);
        Box::pin(async { matches!(call.await, Ok(true)) })
    }))
}

fn little(target: Duration) -> Result<Server> {
    let threads = blocking_threads()?;
    let handle = threads.handle().clone();
    let inner = service_fn(move |job| run_or_abort(handle.clone(), job));
    let service = LoadShed::new(inner, LATENCY_WEIGHT, target);
    Ok(Box::new(move |job| {
        let _kept_alive = &threads;
        // The time-out inside lets it learn from slow calls; this one covers its own queue.
        let (deadline, call) = (job.deadline, service.clone().oneshot(job));
        until(deadline, async {
            matches!(call.await, Ok(LoadShedResponse::Inner(true)))
        })
    }))
}

/// A runtime that serves only as a pool for `spawn_blocking`.
fn blocking_threads() -> Result<Runtime> {
    let mut builder = runtime::Builder::new_current_thread();
    Ok(builder.max_blocking_threads(WORKERS).build()?)
}

fn until(deadline: Instant, reply: impl Future<Output = bool> + Send + 'static) -> Reply {
    Box::pin(async move { tokio::time::timeout_at(deadline.into(), reply).await == Ok(true) })
}

/// `spawn_blocking` at its best: a job whose caller has given up is not started.
async fn run_or_abort(threads: runtime::Handle, job: Job) -> Result<bool, Infallible> {
    struct AbortOnDrop(JoinHandle<()>);

    impl Drop for AbortOnDrop {
        fn drop(&mut self) {
            self.0.abort();
        }
    }

    let mut task = AbortOnDrop(threads.spawn_blocking(job.work));
    let done = tokio::time::timeout_at(job.deadline.into(), &mut task.0).await;
    Ok(matches!(done, Ok(Ok(()))))
}
