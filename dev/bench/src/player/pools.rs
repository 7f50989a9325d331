//! sluicegate as a server. A handler of several tasks is a request behind `ShedLayer`.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use http::Response;
use scenes::{Fate, Leaving, Scene, Source};
use sluicegate::http::ShedLayer;
use sluicegate::{Builder, Error, Handle, Pool, Priority};
use tower::{Layer, ServiceExt, service_fn};

use super::job::{Job, Server, Work};

pub(super) fn plain(pool: Builder, scene: &Scene) -> Result<Server> {
    Ok(serve(pool.build()?, scene, false))
}

pub(super) fn keyed(pool: Builder, scene: &Scene) -> Result<Server> {
    let pool = scene
        .max_per_key
        .into_iter()
        .fold(pool, Builder::max_per_key);
    Ok(serve(pool.build()?, scene, true))
}

fn serve(pool: Pool, scene: &Scene, has_keys: bool) -> Server {
    let layers = Vec::from_iter(scene.sources.iter().map(|source| layer(&pool, source)));
    let answer = move |job: Job| {
        let pool = pool.handle();
        if job.source().tasks() == 1 {
            return handle(pool, job, has_keys).boxed();
        }
        let layer = layers[job.call.source].clone();
        let handler = service_fn(move |job| handle(pool.clone(), job, has_keys).map(response));
        if has_keys {
            let layer = layer.key(|job: &Job| job.call.key).priority(priority);
            layer.layer(handler).oneshot(job).map(fate).boxed()
        } else {
            layer.layer(handler).oneshot(job).map(fate).boxed()
        }
    };
    Server {
        answer: Box::new(answer),
        keeps_deadlines: true,
    }
}

fn layer(pool: &Pool, source: &Source) -> ShedLayer {
    let layer = ShedLayer::new(pool.handle());
    if source.leaving == Leaving::Deadline && source.patience.is_finite() {
        layer.timeout(Duration::from_secs_f64(source.patience))
    } else {
        layer
    }
}

fn response(fate: Fate) -> Result<Response<String>, Infallible> {
    let mut response = Response::default();
    response.extensions_mut().insert(fate);
    Ok(response)
}

/// A response without a fate is the layer's own.
fn fate(Ok(response): Result<Response<String>, Infallible>) -> Fate {
    response
        .extensions()
        .get()
        .copied()
        .unwrap_or(Fate::Refused)
}

async fn handle(pool: Handle, job: Job, has_keys: bool) -> Fate {
    job.handle(|work| {
        run(&pool, &job, has_keys, work).map(|ended| match ended {
            Ok(()) => Ok(()),
            Err(Error::Refused(_)) => Err(Fate::Refused),
            Err(_) => Err(Fate::Late),
        })
    })
    .await
}

async fn run(pool: &Handle, job: &Job, has_keys: bool, work: Work) -> Result<(), Error> {
    let mut task = pool.task();
    if has_keys {
        task = task.key(job.call.key).priority(priority(job));
    }
    if job.stage.scene.has_labels {
        task = task.label(job.source().name);
    }
    match (job.source().leaving, job.deadline) {
        (Leaving::Spawned, _) => {
            let task = task.spawn(work)?;
            Ok(task.await?)
        }
        (Leaving::Deadline, Some(deadline)) => task.deadline(deadline).run(work).await,
        _ => task.run(work).await,
    }
}

fn priority(job: &Job) -> Priority {
    match job.source().priority {
        scenes::Priority::High => Priority::High,
        scenes::Priority::Normal => Priority::Normal,
        scenes::Priority::Low => Priority::Low,
    }
}
