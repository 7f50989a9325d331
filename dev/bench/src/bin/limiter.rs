//! What a limiter adds to each call, beside tokio's semaphore with a time-out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use pico_args::Arguments;
use sluicegate::Limiter;
use sluicegate_bench::{Table, count, figure, hardware, interleave, median, no_more};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

const LIMIT: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(2);
const CALLS: usize = 64_000;

#[derive(Clone)]
enum Contestant {
    Plain(Limiter),
    Keyed(Limiter),
    Semaphore(Arc<Semaphore>),
}

impl Contestant {
    /// A call that `waits` is polled twice, as one that does I/O would be.
    async fn call(&self, caller: usize, waits: bool) -> Result<()> {
        let work = async {
            if waits {
                tokio::task::yield_now().await;
            }
        };
        match self {
            Self::Plain(limiter) => limiter.run(work).await?,
            Self::Keyed(limiter) => limiter.task().key(caller).run(work).await?,
            Self::Semaphore(permits) => {
                let limited = async {
                    let _permit = permits.acquire().await?;
                    work.await;
                    anyhow::Ok(())
                };
                tokio::time::timeout(TIMEOUT, limited).await??;
            }
        }
        Ok(())
    }

    /// Nanoseconds for each call.
    fn sample(&self, runtime: &Runtime, callers: usize, waits: bool) -> f64 {
        let start = Instant::now();
        let spawn = |caller| {
            let contestant = self.clone();
            runtime.spawn(async move {
                for _ in 0..CALLS / callers {
                    contestant.call(caller, waits).await.expect("there is room");
                }
            })
        };
        let callers = try_join_all((0..callers).map(spawn));
        runtime.block_on(callers).expect("no caller panics");
        start.elapsed().as_nanos() as f64 / CALLS as f64
    }
}

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    let rounds = count(&mut arguments, "--rounds", 15)?;
    no_more(arguments)?;
    let runtime = Builder::new_multi_thread().enable_time().build()?;
    let limiter = || Limiter::builder("db").limit(LIMIT).timeout(TIMEOUT).build();
    let mut table = Table::new([
        "Callers",
        "The future",
        "Limiter",
        "With keys",
        "Semaphore",
        "Limiter over semaphore",
    ]);
    for (callers, waits) in [(1, false), (1, true), (64, false), (64, true)] {
        let contestants = [
            Contestant::Plain(limiter()?),
            Contestant::Keyed(limiter()?),
            Contestant::Semaphore(Arc::new(Semaphore::new(LIMIT))),
        ];
        let samples = interleave(rounds, &contestants, |it| {
            it.sample(&runtime, callers, waits)
        });
        let medians = Vec::from_iter(samples.into_iter().map(|mut it| median(&mut it)));
        let future = if waits { "waits once" } else { "is ready" };
        let cells = [callers.to_string(), future.into()].into_iter();
        let ratio = format!("{:.2}", medians[0] / medians[2]);
        table.row(cells.chain(medians.into_iter().map(figure)).chain([ratio]));
    }
    println!(
        "{table}\nNanoseconds for each call, with a limit of {LIMIT}; medians of {rounds} interleaved rounds.\n{}.",
        hardware()
    );
    Ok(())
}
