//! The usual ways to protect `spawn_blocking`, as servers.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use little_loadshedder::{LoadShed, LoadShedResponse};
use scenes::{Fate, Step};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinError;
use tower::{ServiceBuilder, ServiceExt, service_fn};

use super::job::{Job, Server, Work, until};
use crate::{AbortOnDrop, blocking_threads};

/// The weight that little-loadshedder gives each latency in its average. Of 0.003, 0.01, 0.03 and
/// 0.1, this served it best under overload.
const LATENCY_WEIGHT: f64 = 0.03;

pub(super) fn bare(workers: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    Ok(Server::new(move |job| {
        let threads = threads.handle().clone();
        async move {
            job.handle(|work| threads.spawn_blocking(work).map(ended))
                .await
        }
    }))
}

pub(super) fn semaphore(workers: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let permits = Arc::new(Semaphore::new(workers));
    Ok(Server::new(move |job| {
        with_permits(threads.handle().clone(), Arc::clone(&permits), job)
    }))
}

async fn with_permits(threads: Handle, permits: Arc<Semaphore>, job: Job) -> Fate {
    let acquire = || Arc::clone(&permits).acquire_owned().map(Arc::new);
    // A handler that needs just one thread throughout waits in line only once.
    let kept = if job
        .source()
        .steps
        .iter()
        .all(|step| *step == Step::Tasks(1))
    {
        Some(acquire().await)
    } else {
        None
    };
    let run = async |work| {
        let permit = match &kept {
            Some(permit) => Arc::clone(permit),
            None => acquire().await,
        };
        ended(threads.spawn_blocking(holding(permit, work)).await)
    };
    job.handle(run).await
}

pub(super) fn permits(workers: usize, permits: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let tenants = Mutex::new(HashMap::new());
    Ok(Server::new(move |job| {
        let threads = threads.handle().clone();
        let mut tenants = tenants.lock().expect("no panic under this lock");
        let new_tenant = || Arc::new(Semaphore::new(permits));
        let tenant = Arc::clone(tenants.entry(job.call.key).or_insert_with(new_tenant));
        async move {
            job.handle(|work| run_or_refuse(&threads, &tenant, work))
                .await
        }
    }))
}

async fn run_or_refuse(threads: &Handle, tenant: &Arc<Semaphore>, work: Work) -> Result<(), Fate> {
    let permit = Arc::clone(tenant)
        .try_acquire_owned()
        .map_err(|_| Fate::Refused)?;
    run_or_abort(threads, holding(permit, work)).await
}

pub(super) fn tower(workers: usize, limit: usize) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let handle = threads.handle().clone();
    let service = ServiceBuilder::new()
        .load_shed()
        .concurrency_limit(limit)
        .service_fn(move |job| handle_in_time(handle.clone(), job));
    Ok(Server::new(move |job| {
        let _kept_alive = &threads;
        service
            .clone()
            .oneshot(job)
            .map(|fate| fate.unwrap_or(Fate::Refused))
    }))
}

pub(super) fn little(workers: usize, target: Duration) -> Result<Server> {
    let threads = blocking_threads(workers)?;
    let handle = threads.handle().clone();
    let inner = service_fn(move |job| handle_in_time(handle.clone(), job));
    let service = LoadShed::new(inner, LATENCY_WEIGHT, target);
    Ok(Server::new(move |job| {
        let _kept_alive = &threads;
        service
            .clone()
            .oneshot(job)
            .map(|Ok(response)| match response {
                LoadShedResponse::Inner(fate) => fate,
                LoadShedResponse::Overload => Fate::Refused,
            })
    }))
}

/// The time-out is inside the middleware, so that it can learn from slow calls.
async fn handle_in_time(threads: Handle, job: Job) -> Result<Fate, Infallible> {
    let handler = job.handle(|work| run_or_abort(&threads, work));
    Ok(until(job.deadline, handler).await.unwrap_or(Fate::Late))
}

async fn run_or_abort(threads: &Handle, work: Work) -> Result<(), Fate> {
    ended(AbortOnDrop(threads.spawn_blocking(work)).await)
}

/// The permit goes with the work, so that a caller who leaves does not lift the limit.
fn holding(permit: impl Send + 'static, work: Work) -> Work {
    Box::new(move || {
        work();
        drop(permit);
    })
}

fn ended(result: Result<(), JoinError>) -> Result<(), Fate> {
    result.map_err(|_| Fate::Failed)
}
