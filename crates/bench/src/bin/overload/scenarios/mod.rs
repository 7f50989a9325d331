//! Histories that could mislead a pool about what it can take. Times are in milliseconds.

mod bound;
mod estimates;
mod script;

use std::thread;

use anyhow::Result;
use sluicegate_bench::Table;

use crate::trial::WORKERS;

pub(crate) const TITLE: &str = "After a misleading history";

/// What a scenario is run with.
#[derive(Clone, Copy)]
struct Setup {
    workers: usize,
    seed: u64,
    /// `spawn_blocking` with a semaphore, in place of the pool.
    is_peer: bool,
}

struct Scenario {
    name: &'static str,
    /// The sizes of pool on which it runs.
    workers: &'static [usize],
    has_peer: bool,
    /// Returns a cell of the table.
    run: fn(Setup) -> Result<String>,
}

impl Scenario {
    const fn new(name: &'static str, run: fn(Setup) -> Result<String>) -> Self {
        Self {
            name,
            workers: &WORKERS,
            has_peer: false,
            run,
        }
    }

    const fn with_peer(self) -> Self {
        Self {
            has_peer: true,
            ..self
        }
    }

    const fn on(self, workers: &'static [usize]) -> Self {
        Self { workers, ..self }
    }
}

/// Runs them all at once.
pub(crate) fn run(seed: u64) -> Result<Table> {
    thread::scope(|scope| {
        let start = |scenario: &'static Scenario| {
            let start = |is_peer| {
                let start = |&workers| {
                    let setup = Setup {
                        workers,
                        seed,
                        is_peer,
                    };
                    scope.spawn(move || (scenario.run)(setup))
                };
                let is_run = !is_peer || scenario.has_peer;
                let sizes = scenario.workers.iter().filter(|_| is_run);
                sizes.map(start).collect::<Vec<_>>()
            };
            (scenario.name, [false, true].map(start))
        };
        let started: Vec<_> = estimates::ALL.iter().chain(bound::ALL).map(start).collect();
        let mut table = Table::new(["Scenario", "sluicegate", "Semaphore"]);
        for (name, columns) in started {
            let [ours, peer] = columns.map(|runs| {
                let cells = runs.into_iter().map(|run| run.join().expect("no panic"));
                cells.collect::<Result<Vec<_>>>()
            });
            table.row([name, &ours?.join(" / "), &peer?.join(" / ")]);
        }
        Ok(table)
    })
}
