//! The ways to run blocking work for async callers. Each has the same number of threads.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::FutureExt;
use little_loadshedder::{LoadShed, LoadShedResponse};
use sluicegate::http::{Failure, ShedLayer};
use sluicegate::{Admission, Builder, Error, Handle, Pool};
use sluicegate_bench::{AbortOnDrop, blocking_threads};
use tokio::runtime;
use tokio::sync::Semaphore;
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};

/// The default capacity of a pool's queue.
pub(crate) const QUEUE: usize = 200;

/// The weight that little-loadshedder gives each latency in its average. Of 0.003, 0.01, 0.03 and
/// 0.1, this served it best on this traffic.
const LATENCY_WEIGHT: f64 = 0.03;

/// sluicegate's pools have nothing set but their threads and what is said here. Unless it is told
/// deadlines, a contestant learns of a caller's patience only when the caller drops its future.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contestant {
    Default,
    /// With this time-out on the pool.
    Timeout(f64),
    /// Behind `ShedLayer`.
    Layer,
    /// Behind `ShedLayer` with this time-out, for which the callers wait.
    LayerTimeout(f64),
    /// Each task is given its caller's deadline.
    Deadlines,
    /// The same, under `Admission::Fixed`.
    Fixed,
    Watermark,
    Bare,
    /// Callers wait for one of as many permits as there are threads.
    Semaphore,
    /// Callers beyond this many for each thread are refused.
    Tower(usize),
    /// With this target for the mean latency.
    Little(u32),
}

pub(crate) type Step = Box<dyn FnOnce() + Send>;

/// One request.
pub(crate) struct Job {
    pub(crate) steps: Vec<Step>,
    pub(crate) label: Option<&'static str>,
    /// When its caller gives up.
    pub(crate) deadline: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Served,
    Refused,
    /// A step after the first was refused.
    RefusedMidway,
    /// Its time ran out.
    Late,
}

type Reply = Pin<Box<dyn Future<Output = Fate> + Send>>;

/// It owns a pool or a runtime, so it is dropped outside async code.
pub(crate) type Server = Box<dyn Fn(Job) -> Reply + Send + Sync>;

impl Contestant {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Default => "sluicegate, nothing set".into(),
            Self::Timeout(time) => format!("sluicegate, time-out {time}"),
            Self::Layer => "ShedLayer".into(),
            Self::LayerTimeout(time) => format!("ShedLayer, time-out {time}"),
            Self::Deadlines => "sluicegate, deadlines".into(),
            Self::Fixed => "sluicegate, deadlines, Fixed".into(),
            Self::Watermark => "queue with a 0.8 watermark".into(),
            Self::Bare => "spawn_blocking".into(),
            Self::Semaphore => "spawn_blocking, semaphore".into(),
            Self::Tower(limit) => format!("tower load-shed, {limit} a thread"),
            Self::Little(target) => format!("little-loadshedder, target {target}"),
        }
    }

    /// `run` is the mean run time.
    pub(crate) fn start(self, workers: usize, run: Duration) -> Result<Server> {
        let pool = pool(workers);
        Ok(match self {
            Self::Default => without_deadlines(pool.build()?),
            Self::Timeout(time) => without_deadlines(pool.timeout(run.mul_f64(time)).build()?),
            Self::Layer => layered(pool.build()?, None),
            Self::LayerTimeout(time) => layered(pool.build()?, Some(run.mul_f64(time))),
            Self::Deadlines => with_deadlines(pool.build()?),
            Self::Fixed => with_deadlines(pool.admission(Admission::Fixed).build()?),
            Self::Watermark => {
                without_deadlines(pool.admission(Admission::Watermark(0.8)).build()?)
            }
            Self::Bare => bare(workers)?,
            Self::Semaphore => semaphore(workers)?,
            Self::Tower(limit) => tower(workers, limit * workers)?,
            Self::Little(target) => little(workers, run * target)?,
        })
    }
}

pub(crate) fn pool(workers: usize) -> Builder {
    Pool::builder("overload").threads(workers)
}

pub(crate) fn with_deadlines(pool: Pool) -> Server {
    Box::new(move |job| Box::pin(on_pool(pool.handle(), job).map(|ended| ended.0)))
}

pub(crate) fn without_deadlines(pool: Pool) -> Server {
    Box::new(move |mut job| {
        let deadline = job.deadline.take();
        until(deadline, on_pool(pool.handle(), job).map(|ended| ended.0))
    })
}

fn layered(pool: Pool, timeout: Option<Duration>) -> Server {
    let handle = pool.handle();
    let handler = service_fn(move |job| {
        on_pool(handle.clone(), job).map(|(fate, error)| {
            let failure = error.map(|error| Failure::from(&error).problem());
            let mut response: http::Response<String> = failure.unwrap_or_default();
            response.extensions_mut().insert(fate);
            Ok::<_, Infallible>(response)
        })
    });
    let layer = ShedLayer::new(pool.handle());
    let layer = timeout.into_iter().fold(layer, ShedLayer::timeout);
    let service = layer.layer(handler);
    Box::new(move |mut job| {
        let _kept_alive = &pool;
        let deadline = job.deadline.take().filter(|_| timeout.is_none());
        let call = service.clone().oneshot(job).map(|Ok(response)| {
            let of_handler = response.extensions().get().copied();
            of_handler.unwrap_or(Fate::Refused)
        });
        until(deadline, call)
    })
}

async fn on_pool(pool: Handle, job: Job) -> (Fate, Option<Error>) {
    for (index, step) in job.steps.into_iter().enumerate() {
        let mut task = pool.task();
        if let Some(label) = job.label {
            task = task.label(label);
        }
        if let Some(deadline) = job.deadline {
            task = task.deadline(deadline);
        }
        if let Err(error) = task.run(step).await {
            let fate = match error {
                Error::Refused(_) if index == 0 => Fate::Refused,
                Error::Refused(_) => Fate::RefusedMidway,
                _ => Fate::Late,
            };
            return (fate, Some(error));
        }
    }
    (Fate::Served, None)
}

fn bare(workers: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    Ok(Box::new(move |job| {
        let threads = threads.handle().clone();
        until(job.deadline, async move {
            for step in job.steps {
                threads.spawn_blocking(step).await.expect("no panic");
            }
            Fate::Served
        })
    }))
}

pub(crate) fn semaphore(workers: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let permits = Arc::new(Semaphore::new(workers));
    Ok(Box::new(move |job| {
        let (threads, permits) = (threads.handle().clone(), Arc::clone(&permits));
        until(job.deadline, async move {
            let mut permit = permits.acquire_owned().await;
            for step in job.steps {
                // The permit goes with the work, so that a time-out does not lift the limit.
                let task = threads.spawn_blocking(move || (step(), permit).1);
                permit = task.await.expect("no panic");
            }
            Fate::Served
        })
    }))
}

fn tower(workers: usize, limit: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let handle = threads.handle().clone();
    let service = ServiceBuilder::new()
        .load_shed()
        .concurrency_limit(limit)
        .service_fn(move |job| run_or_abort(handle.clone(), job));
    Ok(Box::new(move |job| {
        let _kept_alive = &threads;
        let call = service.clone().oneshot(job);
        Box::pin(call.map(|fate| fate.unwrap_or(Fate::Refused)))
    }))
}

fn little(workers: usize, target: Duration) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let handle = threads.handle().clone();
    let inner = service_fn(move |job| run_or_abort(handle.clone(), job));
    let service = LoadShed::new(inner, LATENCY_WEIGHT, target);
    Ok(Box::new(move |job| {
        let _kept_alive = &threads;
        // The time-out inside lets it learn from slow calls; this one covers its own queue.
        let (deadline, call) = (job.deadline, service.clone().oneshot(job));
        let fate = call.map(|Ok(response)| match response {
            LoadShedResponse::Inner(fate) => fate,
            LoadShedResponse::Overload => Fate::Refused,
        });
        until(deadline, fate)
    }))
}

/// Drops `reply` at the deadline.
fn until(deadline: Option<Instant>, reply: impl Future<Output = Fate> + Send + 'static) -> Reply {
    let Some(deadline) = deadline else {
        return Box::pin(reply);
    };
    let reply = tokio::time::timeout_at(deadline.into(), reply);
    Box::pin(reply.map(|fate| fate.unwrap_or(Fate::Late)))
}

async fn run_or_abort(threads: runtime::Handle, job: Job) -> Result<Fate, Infallible> {
    let steps = async move {
        for step in job.steps {
            let task = AbortOnDrop(threads.spawn_blocking(step));
            task.await.expect("no panic");
        }
        Fate::Served
    };
    Ok(until(job.deadline, steps).await)
}
