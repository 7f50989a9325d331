//! Handlers that use more than one pool.

use super::*;
use crate::support::{Log, Polled, drain};
use axum::routing::get;
use sluicegate::Priority;
use sluicegate::http::ShedLayer;

/// Waits, runs a task on `first`, waits again, and runs one on `second`.
fn two_steps(first: &Pool, second: &Pool) -> Router {
    let pools = [first.handle(), second.handle()];
    let handler = async move || {
        for pool in pools {
            tokio::task::yield_now().await;
            pool.run(|| ()).await?;
        }
        Ok::<(), Error>(())
    };
    Router::new().route("/", get(handler))
}

fn behind(app: Router, pools: [&Pool; 2]) -> Router {
    let add = |app: Router, pool: &Pool| app.route_layer(ShedLayer::new(pool.handle()));
    pools.into_iter().fold(app, add).with_state(())
}

#[test]
fn stacked_layers_refuse_before_anything_starts_whichever_pool_is_full() {
    let db = tiny();
    let cpu = tiny();
    for layers in [[&db, &cpu], [&cpu, &db]] {
        for (full, free) in [(&db, &cpu), (&cpu, &db)] {
            let app = behind(two_steps(&db, &cpu), layers);
            // The first refusal is the early check's. The route then loses that.
            for _ in 0..2 {
                let gate = occupied(full);
                let refused = full.stats().refused;
                let untouched = free.stats();
                let response = block_on(call(&app, "/"));
                assert_eq!(verdict(&response), (503, FailureKind::Overloaded));
                assert_eq!(full.stats().refused, refused + 1);
                assert_eq!(free.stats().accepted, untouched.accepted);
                assert_eq!(free.stats().refused, untouched.refused);
                release(full, gate);
                assert_eq!(status(&app, "/"), 200);
            }
        }
    }
}

#[test]
fn a_pool_that_fills_after_stacked_layers_admitted_a_request_does_not_judge_it_again() {
    let db = tiny();
    let cpu = tiny();
    let app = behind(two_steps(&db, &cpu), [&db, &cpu]);
    let mut response = Polled::pending(call(&app, "/"));
    assert!(response.poll().is_pending());
    assert_eq!(db.stats().accepted, 1);

    let gate = occupied(&cpu);
    eventually("the second step waits for room", || {
        assert!(response.poll().is_pending());
        cpu.stats().waiting == 1
    });
    gate.open();
    assert_eq!(response.finish().status(), 200);
    assert_eq!(cpu.stats().refused, 0);
}

#[cfg(feature = "tracing")]
#[test]
fn a_pool_that_no_layer_names_logs_once_that_it_broke_a_request() {
    let log = crate::observe::logs::Log::new();
    let _default = tracing::dispatcher::set_default(&log.subscriber);
    let hints = || -> Vec<_> {
        let lines = log.lines().into_iter();
        lines.filter(|line| line.contains("ShedLayer")).collect()
    };
    let db = tiny();
    let cpu = Pool::fixed("cpu", 1).queue_capacity(0).build().unwrap();
    let app = two_steps(&db, &cpu).route_layer(ShedLayer::new(db.handle()));
    assert_eq!(status(&app, "/"), 200);
    let _gate = occupied(&cpu);
    assert!(cpu.execute(|| ()).is_err());
    assert_eq!(hints(), [""; 0]);

    for _ in 0..3 {
        let response = block_on(call(&app, "/"));
        assert_eq!(verdict(&response), (500, FailureKind::Incomplete));
    }
    let hints = hints();
    assert!(hints.len() == 1 && hints[0].contains("cpu"), "{hints:?}");
}

#[test]
fn a_single_pool_keeps_its_order_whatever_the_requests_keys_and_priorities() {
    let db = tiny();
    let journal = Pool::single("journal").build().unwrap();
    let written = Log::new();
    let pool = journal.handle();
    let log = written.clone();
    let handler = async move |call: Call| {
        let entry = call.uri().query().unwrap().to_owned();
        pool.execute(log.note(entry)).map_err(Error::from)
    };
    let layer = ShedLayer::new(db.handle())
        .key(|call: &Call| call.uri().path().to_owned())
        .priority(|call: &Call| match call.uri().path() {
            "/admin" => Priority::High,
            _ => Priority::Normal,
        });
    let app = Router::new().route("/{tenant}", get(handler));
    let app = app.route_layer(layer);

    let gate = occupied(&journal);
    for path in ["/a?1", "/a?2", "/a?3", "/b?4", "/b?5", "/admin?6"] {
        assert_eq!(status(&app, path), 200);
    }
    gate.open();
    drain(&journal);
    assert_eq!(written.take(), ["1", "2", "3", "4", "5", "6"]);
}
