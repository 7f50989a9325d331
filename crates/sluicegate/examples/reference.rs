//! Six experiments that show how threads, the queue and the policy work together.
//! Java's `ThreadPoolExecutor` gives the same results.
//!
//! `cargo run -p sluicegate --example reference`

use sluicegate::{Error, Growth, Pool, WhenFull};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

fn main() -> Result<(), Error> {
    growth()?;
    bound()?;
    unbounded()?;
    caller_runs()?;
    growth_order()?;
    pressure()
}

fn growth() -> Result<(), Error> {
    println!("1. 2 threads, 4 at most, queue 3: threads, then the queue, then more threads");
    let pool = Pool::fixed("demo", 2)
        .max_threads(4)
        .queue_capacity(3)
        .build()?;
    let gate = Gate::default();
    for n in 1..=8 {
        match pool.execute(gate.hold()) {
            Ok(()) => println!("  task {n}: {}", describe(&pool)),
            Err(refused) => println!("  task {n}: {refused}"),
        }
    }
    Ok(())
}

fn bound() -> Result<(), Error> {
    println!("2. 2 threads, queue 3, 10 tasks: the pool takes threads + capacity");
    let pool = Pool::fixed("demo", 2).queue_capacity(3).build()?;
    let gate = Gate::default();
    let tasks: Vec<_> = (0..10)
        .filter_map(|_| pool.spawn(gate.hold()).ok())
        .collect();
    drop(gate);
    tasks.into_iter().try_for_each(|task| task.join())?;
    let stats = pool.stats();
    println!(
        "  {} accepted, {} refused, {} run",
        stats.accepted, stats.refused, stats.completed
    );
    Ok(())
}

fn unbounded() -> Result<(), Error> {
    println!("3. 2 threads, no bound, 1000 tasks: overload piles up unseen");
    let pool = Pool::fixed("demo", 2).unbounded_queue().build()?;
    let gate = Gate::default();
    (0..1000).try_for_each(|_| pool.execute(gate.hold()))?;
    println!("  {}", describe(&pool));
    Ok(())
}

fn caller_runs() -> Result<(), Error> {
    println!("4. 1 thread, queue 1, caller-runs: what does not fit slows its submitter");
    let pool = Pool::single("demo")
        .queue_capacity(1)
        .when_full(WhenFull::CallerRuns)
        .build()?;
    let gate = Gate::default();
    pool.execute(gate.hold())?;
    let thread_name = || thread::current().name().unwrap_or_default().to_owned();
    let second = pool.spawn(thread_name)?;
    let third = pool.spawn(thread_name)?;
    drop(gate);
    println!(
        "  task 2 ran on {}, task 3 on {}",
        second.join()?,
        third.join()?
    );
    Ok(())
}

fn growth_order() -> Result<(), Error> {
    println!(
        "5. 0 threads, 4 at most, no bound, 20 tasks: a queue that never fills adds no thread"
    );
    for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
        let pool = Pool::fixed("demo", 0)
            .max_threads(4)
            .unbounded_queue()
            .growth(growth)
            .build()?;
        let gate = Gate::default();
        (0..20).try_for_each(|_| pool.execute(gate.hold()))?;
        println!("  {growth:?}: {}", describe(&pool));
    }
    Ok(())
}

fn pressure() -> Result<(), Error> {
    println!(
        "6. 4 threads, queue 10, a task of 120 ms every 20 ms: the queue warns before it refuses"
    );
    let pool = Pool::fixed("demo", 4).queue_capacity(10).build()?;
    for n in 1..=60 {
        // A refusal is counted in the stats.
        _ = pool.execute(|| thread::sleep(Duration::from_millis(120)));
        if n % 5 == 0 {
            let stats = pool.stats();
            println!(
                "  task {n:2}: queue [{:10}] {} refused",
                "#".repeat(stats.queued),
                stats.refused
            );
        }
        thread::sleep(Duration::from_millis(20));
    }
    let stats = pool.stats();
    println!("  {} accepted + {} refused", stats.accepted, stats.refused);
    assert_eq!(stats.accepted + stats.refused, 60);
    Ok(())
}

fn describe(pool: &Pool) -> String {
    let stats = pool.stats();
    format!(
        "threads {}, active {}, queued {}",
        stats.threads, stats.active, stats.queued
    )
}

/// Holds tasks until it is dropped.
#[derive(Default)]
struct Gate(Arc<OnceLock<()>>);

impl Gate {
    fn hold(&self) -> impl FnOnce() + Send + use<> {
        let opened = Arc::clone(&self.0);
        move || *opened.wait()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.get_or_init(|| ());
    }
}
