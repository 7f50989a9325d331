use super::{ENDLESS, occupy, one_worker, until};
use crate::recipes::grpc::reports::{Reports, ReportsClient, ReportsServer, connect};
use crate::recipes::grpc::start;
use futures_util::{StreamExt, stream};
use sluicegate::{Handle, Key, ManualClock, Priority, current, http::ShedLayer};
use std::convert::Infallible;
use std::process::Command;
use std::time::{Duration, Instant};
use tonic::transport::Server;
use tonic::{Code, Request, Response, Status};
use tonic::{body::Body, codegen::http};
use tonic_prost::ProstCodec;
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
    let client = start(pool.handle()).await;
    let _busy = occupy(&pool);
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

/// For a task to call: its key, its priority, and whether it has a deadline.
fn describe_running(pool: &Handle) -> String {
    let stats = pool.stats();
    let key = stats.keys.iter().find(|it| it.running > 0);
    let priority = stats.priorities.iter().find(|it| it.running > 0);
    let key = key.map(|it| &it.key);
    let priority = priority.map(|it| it.priority);
    format!("{:?}", (key, priority, current().deadline().is_some()))
}

#[tokio::test]
async fn a_streams_tasks_keep_its_key_and_priority_but_not_its_deadline() {
    let pool = sluicegate::Pool::fixed("test", 1).build().unwrap();
    let layer = ShedLayer::new(pool.handle())
        .key(|call: &http::Request<Body>| Key::from(call.headers()["tenant"].to_str().unwrap()))
        .priority(|_: &http::Request<Body>| Priority::Low)
        .timeout(HOUR);
    let handle = pool.handle();
    let method = tower::service_fn(move |call: Request<u64>| {
        let pool = handle.clone();
        let pages = stream::iter(0..call.into_inner()).then(move |_| {
            let (pool, seen) = (pool.clone(), pool.clone());
            async move { Ok(pool.run(move || describe_running(&seen)).await?) }
        });
        std::future::ready(Ok::<_, Status>(Response::new(pages)))
    });
    let service = tower::service_fn(move |call: http::Request<Body>| {
        let method = method.clone();
        let mut server = tonic::server::Grpc::new(ProstCodec::<String, u64>::default());
        async move { Ok::<_, Infallible>(server.server_streaming(method, call).await) }
    });
    let server = Server::builder().layer(layer.grpc());
    let client = connect(|incoming| server.serve_with_incoming(service, incoming)).await;

    for tenant in ["acme", "globex"] {
        // The stats list a key only once it has had some of the workers' time.
        let task = pool.task().key(tenant);
        task.run(|| crate::recipes::write_report(1)).await.unwrap();

        let mut call = Request::new(3);
        call.metadata_mut()
            .insert("tenant", tenant.parse().unwrap());
        let pages = client.clone().stream(call).await.unwrap();
        let pages: Vec<_> = pages.map(Result::unwrap).collect().await;
        let expected = format!(
            "{:?}",
            (Some(Key::from(tenant)), Some(Priority::Low), false)
        );
        assert_eq!(pages, vec![expected; 3]);
    }
}

#[tokio::test]
async fn the_pushback_is_at_least_a_second_however_short_the_backlog() {
    let clock = ManualClock::new();
    let pool = one_worker(0).clock(&clock).build().unwrap();
    let client = start(pool.handle()).await;
    let _busy = occupy(&pool);
    until(&pool, |_| pool.running().len() == 1).await;
    clock.advance(Duration::from_millis(5));
    // It is drawn at random.
    for _ in 0..50 {
        let status = client.clone().write(Request::new(1)).await.unwrap_err();
        assert!(pushback(&status) >= Some(1_000), "{status:?}");
    }
}

#[tokio::test]
#[ignore = "needs grpcio in target/venv, which .ci/run installs"]
async fn a_client_with_a_retry_policy_survives_a_surge() {
    const CALLS: u64 = 50;
    // The pool's clock stands still, so the backlog looks short throughout: the hardest case, as a
    // pushback that matched it would use up the client's attempts at once.
    let pool = one_worker(64).clock(&ManualClock::new()).build().unwrap();
    let mut surge = vec![occupy(&pool)];
    until(&pool, |_| pool.running().len() == 1).await;
    surge.extend((0..64).map(|_| occupy(&pool)));

    let port = crate::recipes::grpc::listen(pool.handle()).port();
    let here = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = Command::new(here.join("../../target/venv/bin/python"))
        .arg(here.join("retrying_client.py"))
        .arg(port.to_string())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .expect("target/venv has a Python");
    let client = tokio::task::spawn_blocking(|| python.wait_with_output().unwrap());

    until(&pool, |stats| {
        stats.refused >= CALLS || client.is_finished()
    })
    .await;
    tokio::time::sleep(Duration::from_millis(1_500)).await;
    drop(surge);

    let codes = String::from_utf8(client.await.unwrap().stdout).unwrap();
    assert_eq!(codes.trim(), format!("OK {CALLS}"));
    assert!(pool.stats().refused >= CALLS, "the calls missed the surge");
}
