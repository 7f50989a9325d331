//! Times a request through `ShedLayer` and `run`, beside tower's own middleware around
//! `spawn_blocking`, and prints a Markdown table. No socket is involved.

mod stacks;

use std::hint::black_box;
use std::num::NonZero;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::extract::Request;
use axum::http::StatusCode;
use futures_util::FutureExt;
use sluicegate::Pool;
use sluicegate_bench::{Table, cores, figure, hardware, interleave, median, rest};
use tokio::runtime;
use tokio::task::JoinSet;
use tower::ServiceExt;

use stacks::{App, Hold, QUEUE, WORKERS};

const USAGE: &str = "\
Usage: layer [OPTIONS] [PART OF A ROW'S NAME]

  --rounds 21      Samples for each cell, of which the median is shown";

/// How long the callers of one sample go on.
const WINDOW: Duration = Duration::from_millis(40);
/// How many requests a caller makes between two looks at the clock.
const BATCH: u32 = 32;

#[derive(Clone, Copy)]
struct Case {
    status: StatusCode,
    is_router: bool,
    callers: usize,
}

enum Contestant {
    Ours,
    Tower,
}

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let rounds = args
        .opt_value_from_str("--rounds")?
        .map_or(21, NonZero::get);
    let filter: String = args.opt_free_from_str()?.unwrap_or_default();
    let mut cases = Case::all();
    cases.retain(|case| case.name().contains(&filter));
    ensure!(args.finish().is_empty() && !cases.is_empty(), USAGE);

    let mut table = Table::new(["Request", "sluicegate", "tower", "Lead"]);
    for case in cases {
        let contestants = [Contestant::Ours, Contestant::Tower];
        let mut samples = interleave(rounds, &contestants, |who| case.sample(who));
        let [ours, tower] = [0, 1].map(|who| median(&mut samples[who]));
        let lead = format!("{:.2}x", tower / ours);
        table.row([case.name(), figure(ours), figure(tower), lead]);
    }
    println!(
        "{}; ns a request; medians of {rounds} interleaved rounds\n\n{table}",
        hardware()
    );
    Ok(())
}

impl Case {
    fn all() -> Vec<Self> {
        let mut cases = Vec::new();
        for status in [StatusCode::OK, StatusCode::SERVICE_UNAVAILABLE] {
            for is_router in [false, true] {
                cases.extend([1, 64].map(|callers| Self {
                    status,
                    is_router,
                    callers,
                }));
            }
        }
        cases
    }

    fn name(self) -> String {
        let is_served = self.status.is_success();
        let fate = if is_served { "served" } else { "refused" };
        let way = if self.is_router { "Router" } else { "Service" };
        let ending = if self.callers == 1 { "" } else { "s" };
        format!("{fate}, {way}, {} caller{ending}", self.callers)
    }

    fn sample(self, who: &Contestant) -> f64 {
        let pool = Pool::fixed("layer", WORKERS).queue_capacity(QUEUE);
        let pool = pool.build().expect("the settings are valid");
        match (who, self.is_router) {
            (Contestant::Ours, false) => self.time(&stacks::our_service(pool.handle())),
            (Contestant::Ours, true) => self.time(&stacks::our_router(pool.handle())),
            (Contestant::Tower, false) => self.time(&stacks::tower_service()),
            (Contestant::Tower, true) => self.time(&stacks::tower_router()),
        }
    }

    /// The nanoseconds that pass for each request answered.
    fn time(self, app: &impl App) -> f64 {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(cores())
            .max_blocking_threads(WORKERS)
            .enable_time()
            .build()
            .expect("threads can be started");
        let _entered = runtime.enter();

        let hold = Hold::default();
        let _locked = hold.write();
        let places = if self.status.is_success() {
            0
        } else {
            WORKERS + QUEUE
        };
        let _held: Vec<_> = (0..places).map(|_| occupy(app.clone(), &hold)).collect();

        // The first calls start the threads.
        runtime.block_on(self.drive(app, WINDOW / 8));
        rest();
        runtime.block_on(self.drive(app, WINDOW))
    }

    async fn drive(self, app: &impl App, window: Duration) -> f64 {
        let began = Instant::now();
        let callers: JoinSet<_> = (0..self.callers)
            .map(|_| self.call_until(began + window, app.clone()))
            .collect();
        let answered: u32 = callers.join_all().await.into_iter().sum();
        began.elapsed().as_nanos() as f64 / f64::from(answered)
    }

    /// Makes one request after another, checks each status, and says how many it made.
    async fn call_until(self, end: Instant, mut app: impl App) -> u32 {
        let mut answered = 0;
        while Instant::now() < end {
            for _ in 0..BATCH {
                let Ok(ready) = app.ready().await;
                let Ok(response) = ready.call(Request::default()).await;
                assert_eq!(black_box(response).status(), self.status);
            }
            answered += BATCH;
            // A refusal never waits, and the other callers must have their turn.
            if self.callers > 1 {
                tokio::task::yield_now().await;
            }
        }
        answered
    }
}

/// Makes a request that keeps its place until `hold` is unlocked.
fn occupy(app: impl App, hold: &Hold) -> impl Future {
    let mut request = Request::default();
    request.extensions_mut().insert(Hold::clone(hold));
    let mut response = Box::pin(app.oneshot(request));
    assert!((&mut response).now_or_never().is_none(), "there is room");
    response
}
