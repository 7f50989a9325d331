//! Measures a pool that sizes itself, on real threads. results/threads.md has the results and the method.

mod changes;
mod cold;
mod contestant;
mod downstream;
mod real;
mod served;
mod settled;
mod trial;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;
use pico_args::Arguments;
use sluicegate_bench::{Filter, count, hardware};

const USAGE: &str = "\
Usage: threads [--seed N] [--chart FILE] [NAME...]

Runs the workloads whose names contain a NAME, or all of them in about eight minutes.
`served`, `changes` and `cold` are the last three tables. `PostgreSQL` and `cold` need
that server's programs.

  --seed N      another sample of the same traffic [default: 1]
  --chart FILE  with `changes`, draw the limit as it follows a downstream";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        println!("{USAGE}");
        return Ok(());
    }
    let seed = count(&mut arguments, "--seed", 1)? as u64;
    let chart: Option<PathBuf> = arguments.opt_value_from_str("--chart")?;
    let filter = Filter::from_rest(arguments)?;
    let names = workloads::ALL.iter().map(|(name, _)| *name);
    filter.check(
        "workload",
        &names
            .chain(["served", "changes", "cold"])
            .collect::<Vec<_>>(),
    )?;
    // Each of 512 connections takes several descriptors.
    rlimit::increase_nofile_limit(8192)?;

    println!("{}\n", hardware());
    settled::report(&filter, seed)?;
    if filter.passes("served") {
        served::report(seed)?;
    }
    if filter.passes("changes") {
        changes::report(seed, chart.as_deref())?;
    }
    if filter.passes("cold") {
        cold::report(seed)?;
    }
    Ok(())
}
