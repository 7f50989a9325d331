use super::{ENDLESS, occupy, one_worker, until};
use crate::grpc::reports::{Reports, ReportsClient, ReportsServer, connect};
use crate::grpc::start;
use sluicegate::{Handle, ManualClock, current, http::ShedLayer};
use std::time::{Duration, Instant};
use tonic::transport::Server;
use tonic::{Code, Request, Response, Status};
use tower::Layer;

const HOUR: Duration = Duration::from_secs(3600);

fn pushback(status: &Status) -> Option<u64> {
    let value = status.metadata().get("grpc-retry-pushback-ms")?;
    Some(value.to_str().unwrap().parse().unwrap())
}

fn within(limit: Duration, pages: u64) -> Request<u64> {
    let mut request = Request::new(pages);
    request.set_timeout(limit);
    request
}

struct Handler<F>(Handle, F);

#[tonic::async_trait]
impl<F, R> Reports for Handler<F>
where
    F: Fn(Handle, u64) -> R + Send + Sync + 'static,
    R: Future<Output = Result<String, Status>> + Send,
{
    async fn write(&self, call: Request<u64>) -> Result<Response<String>, Status> {
        self.1(self.0.clone(), call.into_inner())
            .await
            .map(Response::new)
    }
}

/// Serves `handler` with the layer around that one service, where the recipe has it around all.
async fn serve<R>(pool: &Handle, layer: ShedLayer, handler: fn(Handle, u64) -> R) -> ReportsClient
where
    R: Future<Output = Result<String, Status>> + Send + 'static,
{
    let service = layer
        .grpc()
        .layer(ReportsServer::new(Handler(pool.clone(), handler)));
    connect(|incoming| {
        Server::builder()
            .add_service(service)
            .serve_with_incoming(incoming)
    })
    .await
}

#[tokio::test]
async fn a_client_reads_a_refusal_and_its_pushback() {
    let clock = ManualClock::new();
    let pool = one_worker(0).clock(&clock).build().unwrap();
    let client = start(pool.handle()).await;
    assert_eq!(
        client.clone().write(Request::new(1)).await.unwrap(),
        "1 pages"
    );

    let _busy = occupy(&pool);
    until(&pool, |_| pool.running().len() == 1).await;
    clock.advance(Duration::from_secs(5));
    let status = client.clone().write(Request::new(1)).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert!(
        (5_000..=10_000).contains(&pushback(&status).unwrap()),
        "{status:?}"
    );

    // The router, which has no such service, is reached.
    let probe = client.call("/grpc.health.v1.Health/Check", Request::new(0));
    assert_eq!(probe.await.unwrap_err().code(), Code::Unimplemented);
    assert_eq!(pool.stats().refused, 1);
}

#[tokio::test]
async fn a_task_has_the_shorter_of_the_calls_time_and_the_layers() {
    let pool = one_worker(0).build().unwrap();
    let layer = ShedLayer::new(pool.handle()).timeout(2 * HOUR);
    let client = serve(&pool, layer, |pool, _| async move {
        let left = pool
            .run(|| current().deadline().unwrap() - Instant::now())
            .await?;
        Ok(left.div_duration_f64(HOUR).round().to_string())
    })
    .await;
    for (request, hours) in [
        (within(HOUR, 0), "1"),
        (within(3 * HOUR, 0), "2"),
        (Request::new(0), "2"),
    ] {
        assert_eq!(client.clone().write(request).await.unwrap(), hours);
    }
}

#[tokio::test]
async fn at_the_deadline_only_work_that_never_started_may_be_retried() {
    let clock = ManualClock::new();
    let pool = one_worker(1).clock(&clock).build().unwrap();
    let client = start(pool.handle()).await;
    let running = tokio::spawn(client.clone().write(within(2 * HOUR, ENDLESS)));
    until(&pool, |_| pool.running().len() == 1).await;
    let queued = tokio::spawn(client.write(within(HOUR, 1)));
    until(&pool, |stats| stats.queued == 1).await;

    clock.advance(HOUR);
    let status = queued.await.unwrap().unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert!(
        pushback(&status) >= Some(30_000),
        "the layer knows the backlog: {status:?}"
    );
    clock.advance(HOUR);
    let status = running.await.unwrap().unwrap_err();
    assert_eq!(
        (status.code(), pushback(&status)),
        (Code::DeadlineExceeded, None)
    );
}

#[tokio::test]
async fn a_panic_or_a_failed_later_step_is_internal_and_tells_nothing() {
    let pool = one_worker(0).build().unwrap();
    let client = serve(
        &pool,
        ShedLayer::new(pool.handle()),
        |pool, pages| async move {
            pool.run(move || assert_ne!(pages, 0, "a secret")).await?;
            Err(pool.task().refuse())?
        },
    )
    .await;
    for pages in [0, 1] {
        let status = client.clone().write(Request::new(pages)).await.unwrap_err();
        assert_eq!((status.code(), pushback(&status)), (Code::Internal, None));
        assert!(!status.message().contains("secret"));
    }
}

#[tokio::test]
async fn a_client_that_leaves_takes_its_task_with_it() {
    let pool = one_worker(1).build().unwrap();
    let (client, _busy) = (start(pool.handle()).await, occupy(&pool));
    let call = tokio::spawn(client.clone().write(Request::new(ENDLESS)));
    until(&pool, |stats| stats.queued == 1).await;
    call.abort();
    until(&pool, |stats| (stats.queued, stats.abandoned) == (0, 1)).await;
}

#[tokio::test]
async fn each_method_is_refused_under_its_own_label() {
    let pool = one_worker(0).build().unwrap();
    let client = serve(&pool, ShedLayer::new(pool.handle()), |pool, n| async move {
        Ok(pool
            .task()
            .label(["short", "long"][n as usize])
            .run(String::new)
            .await?)
    })
    .await;
    let call = |path, n| client.clone().call(path, Request::new(n));
    call("/Reports/Short", 0).await.unwrap();
    call("/Reports/Long", 1).await.unwrap();
    let _busy = occupy(&pool);
    call("/Reports/Short", 0).await.unwrap_err();
    let labels = pool.stats().labels.into_iter();
    assert!(
        labels
            .filter(|it| it.refusals.total() > 0)
            .map(|it| it.label)
            .eq(["short"])
    );
}
