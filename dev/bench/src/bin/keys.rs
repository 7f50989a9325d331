//! What very many keys cost: while they wait for room, and after they have gone.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use sluicegate::{Pool, WhenFull};
use sluicegate_bench::{Table, hardware, median, process_cpu};

const WAITING: u64 = 500;
const TASKS_EACH: u64 = 40;

fn main() -> Result<()> {
    let mut table = Table::new([
        "Keys that were queued at once",
        "Memory kept, MB",
        "`stats()`, µs",
    ]);
    for keys in [2_000, 200_000] {
        let (megabytes, micros) = after_a_crowd(keys)?;
        table.row([
            keys.to_string(),
            format!("{megabytes:.1}"),
            format!("{micros:.0}"),
        ]);
    }
    println!("{table}");
    let mut table = Table::new([
        "Queue",
        "CPU for each task, µs",
        "With a key for each caller",
    ]);
    for capacity in [200, 1024, 4096] {
        let [plain, keyed] = [false, true].map(|has_keys| while_waiting(capacity, has_keys));
        table.row([
            capacity.to_string(),
            format!("{:.1}", plain?),
            format!("{:.1}", keyed?),
        ]);
    }
    println!(
        "{WAITING} callers wait for room.\n\n{table}\n{}.",
        hardware()
    );
    Ok(())
}

fn after_a_crowd(keys: usize) -> Result<(f64, f64)> {
    let memory = || {
        anyhow::Ok(
            memory_stats::memory_stats()
                .context("no memory figure")?
                .physical_mem as f64,
        )
    };
    let before = memory()?;
    let gate = Arc::new(Barrier::new(2));
    let pool = Pool::fixed("crowd", 1).unbounded_queue().build()?;
    let held = Arc::clone(&gate);
    pool.execute(move || _ = held.wait())
        .map_err(|it| it.refusal())?;
    for key in 0..keys {
        pool.task()
            .key(key)
            .execute(|| ())
            .map_err(|it| it.refusal())?;
    }
    gate.wait();
    pool.await_idle(Duration::MAX);
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(pool.stats());
        start.elapsed().as_secs_f64() * 1e6
    };
    let micros = median(&mut Vec::from_iter((0..21).map(time)));
    Ok(((memory()? - before) / 1e6, micros))
}

/// Each caller has several tasks of 10 µs under way, more than the pool has room for.
fn while_waiting(capacity: usize, has_keys: bool) -> Result<f64> {
    let pool = Pool::fixed("full", 2).queue_capacity(capacity);
    let pool = pool.when_full(WhenFull::Wait(Duration::MAX)).build()?;
    let start = Instant::now();
    let before = process_cpu();
    let caller = async |key: u64| {
        while start.elapsed() < Duration::from_secs(1) {
            let task = if has_keys {
                pool.task().key(key)
            } else {
                pool.task()
            };
            task.run(work).await?;
        }
        anyhow::Ok(())
    };
    futures_executor::block_on(try_join_all(
        (0..WAITING * TASKS_EACH).map(|n| caller(n % WAITING)),
    ))?;
    pool.await_idle(Duration::MAX);
    Ok((process_cpu() - before).as_secs_f64() * 1e6 / pool.stats().completed as f64)
}

fn work() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(10) {}
}
