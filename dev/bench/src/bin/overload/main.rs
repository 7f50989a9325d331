//! Goodput and latency under overload, beside the usual ways to protect blocking work.

mod chart;
mod tables;
mod trials;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use pico_args::Arguments;
use scenes::overload::{PATIENCE, RUN};
use sluicegate_bench::player::{DEFAULT_RATE, measure};
use sluicegate_bench::{Filter, count, hardware};

use trials::{HIDDEN_LENGTHS, Trials};

const USAGE: &str = "\
Overloads sluicegate and its peers, and prints Markdown tables. It takes about 2.5 minutes.

Usage: overload [OPTIONS] [TABLE]...

  [TABLE]...      Only tables whose title contains one of these, in any letter case
  --seconds 20    The length of a trial (at least 4); one with hidden callers is three times as long
  --rate 40000    Trials run together up to this many tasks a second; lower it if requests are sent late
  --seed 1        Chooses the arrivals and run times
  --svg FILE      Also draw goodput and p99 against offered load
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let length = count(&mut arguments, "--seconds", 20)? as f64;
    ensure!(length >= 4.0, "--seconds must be at least 4");
    let rate = count(&mut arguments, "--rate", DEFAULT_RATE)?;
    let seed = count(&mut arguments, "--seed", 1)? as u64;
    let svg: Option<PathBuf> = arguments.opt_value_from_str("--svg")?;
    let filter = Filter::from_rest(arguments)?;
    filter.check("table", &tables::ALL.map(|(title, _)| title))?;

    let ((tables, chart), delay) = measure(rate, |results| {
        let trials = Trials {
            results,
            length,
            seed,
        };
        let tables = tables::ALL.iter().filter(|(title, _)| filter.passes(title));
        let tables = tables.map(|(title, table)| format!("## {title}\n\n{}\n", table(&trials)));
        (
            String::from_iter(tables),
            svg.is_some().then(|| chart::draw(&trials)),
        )
    })?;
    println!(
        "{tables}A pair is for 2 / 8 workers. Tasks take {} ms on average, and callers wait {} ms.\n\
         Trials last {length} s, or {} s with hidden callers; \"later\" is their last two thirds. Seed {seed}.\n\
         {delay}\n{}.",
        1e3 * RUN,
        1e3 * PATIENCE,
        HIDDEN_LENGTHS * length,
        hardware()
    );
    chart
        .zip(svg)
        .map_or(Ok(()), |(chart, path)| chart.save(&path))
}
