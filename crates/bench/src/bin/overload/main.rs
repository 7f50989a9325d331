//! Goodput and latency under overload, beside the usual ways to protect blocking work.
//!
//! A [`trial`] is a steady stream of requests to one contestant. The [`tables`] ask for the trials
//! that they need, and the [`driver`] runs them; their times are in mean run times. The
//! [`scenarios`] each follow a script of their own, in milliseconds.

mod chart;
mod contestants;
mod driver;
mod results;
mod scenarios;
mod tables;
mod trial;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;
use sluicegate_bench::{Filter, count, hardware};

use driver::Scale;
use results::Results;

const USAGE: &str = "\
Overloads sluicegate and its peers, and prints Markdown tables. It takes about three minutes.

Usage: overload [OPTIONS] [TABLE]...

  [TABLE]...       Only tables whose title contains one of these, in any letter case
  --millis 15      The mean run time of a task; raise it if the clients do not keep time
  --length 1500    The length of each trial, in mean run times (at least 400)
  --seed 1         Chooses the arrivals and run times
  --svg FILE       Also draw goodput and p99 against offered load
";

/// Clients that send later than this, at p99, put the figures in doubt.
const TOLERABLE_DELAY: f64 = 0.25;

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let scale = Scale {
        run: Duration::from_millis(count(&mut arguments, "--millis", 15)? as u64),
        length: count(&mut arguments, "--length", 1_500)? as f64,
        seed: count(&mut arguments, "--seed", 1)? as u64,
    };
    ensure!(scale.length >= 400.0, "--length must be at least 400");
    let svg: Option<PathBuf> = arguments.opt_value_from_str("--svg")?;
    let filter = Filter::from_rest(arguments)?;
    let titles = tables::ALL.iter().map(|table| table.0);
    filter.check("table", &Vec::from_iter(titles.chain([scenarios::TITLE])))?;

    let tables = || tables::ALL.iter().filter(|table| filter.passes(table.0));
    let trials = Results::needed_by(scale, |results| {
        tables().for_each(|(_, table)| _ = table(results));
        if svg.is_some() {
            chart::draw(results);
        }
    });
    let results = Results::new(scale, driver::run(&trials, scale)?);

    println!("{}. {scale}.", hardware());
    if !trials.is_empty() {
        let delay = results.sending_delay();
        println!(
            "In the worst of {} trials, 99% of requests were sent within {:.1} ms of when they were due.",
            trials.len(),
            results.millis(delay)
        );
        if delay > TOLERABLE_DELAY {
            println!("THAT IS TOO LATE: stop other work, or raise --millis.");
        }
    }
    for (title, table) in tables() {
        print!("\n## {title}\n\n{}", table(&results));
    }
    if filter.passes(scenarios::TITLE) {
        print!(
            "\n## {}\n\n{}",
            scenarios::TITLE,
            scenarios::run(scale.seed)?
        );
    }
    if let Some(path) = svg {
        std::fs::write(&path, chart::draw(&results).to_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
