//! A noisy tenant floods one pool in waves, and another pool finds its own number of threads: to
//! watch on the live page.
//!
//! ```sh
//! cargo run -p sluicegate --features ops --example waves
//! ```
//!
//! Each wave rises to three times what the pool can do. The table of keys shows that the noisy
//! tenant is refused while the others are served. Press Tune to give the pool more threads.
//! An argument names another port than 3000.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use sluicegate::ops::Ops;
use sluicegate::{Handle, Pool, Priority};
use std::f64::consts::PI;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

const WAVE_SECONDS: f64 = 30.0;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().init();
    let images = Pool::fixed("images", 4)
        .queue_capacity(100)
        .timeout(Duration::from_secs(1))
        .build()?;
    let mail = Pool::builder("mail").auto_threads(32).build()?;

    // These tasks take 30 ms on average, so four threads manage 133 a second.
    let edits = &[("thumbnail", 15.0), ("crop", 25.0), ("upscale", 50.0)];
    let wave = |seconds: f64| 10.0 + 360.0 * (PI * seconds / WAVE_SECONDS).sin().powi(6);
    tokio::spawn(offer(
        images.handle(),
        "noisy",
        Priority::Normal,
        edits,
        wave,
    ));
    for tenant in ["bakery", "florist", "museum"] {
        tokio::spawn(offer(
            images.handle(),
            tenant,
            Priority::Normal,
            edits,
            |_| 10.0,
        ));
    }
    tokio::spawn(offer(
        mail.handle(),
        "shop",
        Priority::High,
        &[("receipt", 40.0)],
        |_| 10.0,
    ));
    tokio::spawn(offer(
        mail.handle(),
        "news",
        Priority::Low,
        &[("digest", 120.0)],
        |_| 40.0,
    ));

    let ops = Ops::new([images.handle(), mail.handle()])
        .show_keys()
        .tunable(images.resizer(), |_| Ok(()))
        .tunable(mail.resizer(), |_| Ok(()));
    let app = Router::new()
        .nest("/ops", ops.router())
        .route("/", get(Redirect::temporary("/ops")));

    let port = std::env::args()
        .nth(1)
        .map_or(Ok(3000), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("Open http://{}/ops", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

/// Submits a tenant's tasks at random moments, `rate(seconds since the start)` a second, whatever
/// the pool answers. Each of `kinds` is a label and a mean run time in milliseconds.
async fn offer(
    pool: Handle,
    tenant: &'static str,
    priority: Priority,
    kinds: &[(&'static str, f64)],
    rate: impl Fn(f64) -> f64,
) {
    let around = |mean: f64| Duration::from_secs_f64(-mean * (1.0 - fastrand::f64()).ln());
    let start = Instant::now();
    let mut due = Duration::ZERO;
    loop {
        due += around(1.0 / rate(due.as_secs_f64()));
        tokio::time::sleep_until((start + due).into()).await;
        let (label, millis) = kinds[fastrand::usize(..kinds.len())];
        let work = around(millis / 1000.0);
        let task = pool.task().key(tenant).priority(priority).label(label);
        // A service would answer a refusal with 503. Here it is enough that the pool counts it.
        drop(task.execute(move || std::thread::sleep(work)));
    }
}
