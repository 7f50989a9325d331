//! A producer and a consumer whose jobs are lines of text, and whose work is to sleep.

use anyhow::{Context, Result, bail, ensure};
use sluicegate::Pool;
use spill::{Accepted, Spillway};
use std::num::NonZero;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;

const USAGE: &str = "\
Usage: spill submit  --server URL [OPTIONS]   Runs or spills each line of standard input
       spill consume --server URL [OPTIONS]   Runs spilled jobs until Ctrl-C

  --capacity 10000    How many jobs the stream holds, if it is new
  --work-ms 100       How long a job takes
  --lease-ms 30000    How long a silent consumer keeps its jobs, if it is the first";

/// How many submissions may be under way at once: more than the pool holds, so that some spill.
const UNDER_WAY: usize = 64;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let is_consumer = match args.subcommand()?.as_deref() {
        Some("submit") => false,
        Some("consume") => true,
        _ => bail!(USAGE),
    };
    let server: String = args.value_from_str("--server").context(USAGE)?;
    let mut number = |flag, default| {
        let value = args.opt_value_from_str(flag).context(flag)?;
        anyhow::Ok(value.map_or(default, NonZero::<u32>::get))
    };
    let capacity = number("--capacity", 10_000)?;
    let work_time = Duration::from_millis(number("--work-ms", 100)?.into());
    let lease = Duration::from_millis(number("--lease-ms", 30_000)?.into());
    ensure!(args.finish().is_empty(), USAGE);

    let pool = Pool::builder("jobs").threads(2).queue_capacity(2).build()?;
    let work = move |job: &[u8]| {
        println!("started {}", String::from_utf8_lossy(job));
        sluicegate::current().sleep(work_time)?;
        println!("done {}", String::from_utf8_lossy(job));
        Ok(())
    };
    let spillway = Spillway::open(&server, capacity, pool.handle(), work).await?;
    let drain = Duration::from_secs(10);
    let grace = Duration::from_secs(2);
    // Work that a shutdown loses is logged, and the broker delivers its own jobs again.
    let stop = async || _ = pool.shutdown_async(drain, grace).await;
    if is_consumer {
        let stop_when_asked = async {
            tokio::signal::ctrl_c().await?;
            stop().await;
            anyhow::Ok(())
        };
        tokio::try_join!(spillway.consume(lease), stop_when_asked)?;
        Ok(())
    } else {
        let submitted = submit_lines(&spillway).await;
        stop().await;
        submitted
    }
}

async fn submit_lines(spillway: &Spillway) -> Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let mut under_way = JoinSet::new();
    let mut refused = 0;
    while let Some(job) = lines.next_segment().await? {
        if under_way.len() == UNDER_WAY {
            refused += under_way.join_next().await.transpose()?.unwrap_or(0);
        }
        under_way.spawn(submit(spillway.clone(), job));
    }
    refused += under_way.join_all().await.iter().sum::<usize>();
    ensure!(refused == 0, "{refused} jobs were refused");
    Ok(())
}

/// Says what became of the job, and returns 1 if it was refused.
async fn submit(spillway: Spillway, job: Vec<u8>) -> usize {
    let outcome = spillway.submit(&job).await;
    let job = String::from_utf8_lossy(&job);
    match &outcome {
        Ok(Accepted::Ran) => println!("ran {job}"),
        Ok(Accepted::Spilled) => println!("spilled {job}"),
        Err(error) => println!("refused {job}: {error}"),
    }
    outcome.is_err().into()
}
