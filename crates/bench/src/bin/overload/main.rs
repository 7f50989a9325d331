//! Goodput and latency under overload, beside the usual ways to protect blocking work.
//!
//! Times are in mean run times throughout, and become real time only in [`driver`].

mod chart;
mod contestants;
mod driver;
mod plan;
mod report;
mod trace;
mod traffic;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;
use sluicegate_bench::process_cpu;

const USAGE: &str = "\
Overloads sluicegate and its peers, and prints Markdown tables. It takes under three minutes.

Usage: overload [OPTIONS]

  --millis 15      The mean run time of a task; raise it if the clients do not keep time
  --length 1500    The length of each trial, in mean run times (at least 400)
  --seed 1         Chooses the arrivals and run times
  --svg FILE       Also draw goodput and p99 against offered load
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let mut number = |name, default| {
        let value = arguments.opt_value_from_str::<_, u32>(name);
        value.map(|value| value.unwrap_or(default)).context(name)
    };
    let scale = driver::Scale {
        run: Duration::from_millis(number("--millis", 15)?.into()),
        length: number("--length", 1_500)?.into(),
        seed: number("--seed", 1)?.into(),
    };
    let svg: Option<PathBuf> = arguments.opt_value_from_str("--svg")?;
    let unknown = arguments.finish();
    ensure!(unknown.is_empty(), "unknown: {unknown:?}\n\n{USAGE}");
    ensure!(!scale.run.is_zero(), "--millis must be at least 1");
    ensure!(scale.length >= 400.0, "--length must be at least 400");

    let batches = plan::batches();
    let mut traces = Vec::new();
    for (index, batch) in batches.iter().enumerate() {
        let (began, cpu) = (Instant::now(), process_cpu());
        traces.extend(driver::run(batch, scale)?);
        let cores = (process_cpu() - cpu).div_duration_f64(began.elapsed());
        eprintln!(
            "batch {} of {} used {cores:.1} cores",
            index + 1,
            batches.len()
        );
    }
    let results = trace::Results { scale, traces };
    print!("{}", report::write(&results));
    if let Some(path) = svg {
        std::fs::write(&path, chart::draw(&results))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
