//! What quiet callers notice of a flood, with keys, without, and with a semaphore for each tenant.

mod contestants;
mod report;
mod scenes;
mod trial;

use std::path::PathBuf;

use anyhow::{Context, Result};
use pico_args::Arguments;
use sluicegate_bench::{Filter, count, counts, hardware, most};

use trial::{Match, Settings};

const USAGE: &str = "\
Floods a pool beside quiet callers, and prints a Markdown table. It takes under two minutes.

Usage: fairness [OPTIONS] [PARTS OF SCENES' NAMES]

  --workers 8,2    The sizes of pool
  --seconds 30     The length of each trial; the first 40% is not measured
  --rate 100000    Trials run together up to this many requests a second; lower it if they are sent late
  --seed 1         Chooses the arrivals and run times
  --svg FILE       Also draw the quiet callers' success and p99 against the flooder's load
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let sizes = counts(&mut arguments, "--workers", &[8, 2])?;
    let most_per_milli = count(&mut arguments, "--rate", 100_000)? as f64 / 1e3;
    let settings = Settings {
        length: count(&mut arguments, "--seconds", 30)? as f64 * 1e3,
        seed: count(&mut arguments, "--seed", 1)? as u64,
    };
    let svg: Option<PathBuf> = arguments.opt_value_from_str("--svg")?;
    let filter = Filter::from_rest(arguments)?;

    let mut table = scenes::table();
    filter.check(
        "scene",
        &Vec::from_iter(table.iter().map(|scene| scene.name.as_str())),
    )?;
    table.retain(|scene| filter.passes(&scene.name));
    let chart = if svg.is_some() {
        scenes::chart()
    } else {
        Vec::new()
    };
    let matches: Vec<_> = (sizes.iter())
        .flat_map(|&workers| table.iter().map(move |scene| Match { scene, workers }))
        .chain(chart.iter().map(|scene| Match { scene, workers: 8 }))
        .collect();

    let mut scores = Vec::new();
    for batch in batches(&matches, most_per_milli) {
        eprintln!("playing {} of {} scenes", batch.len(), matches.len());
        scores.extend(trial::play(batch, settings)?);
    }
    let delay = most(scores.iter().flatten().map(|score| score.sending_delay));
    let rows: Vec<_> = matches.into_iter().zip(scores).collect();
    println!("{}\n{}", report::table(&rows), report::LEGEND);
    println!(
        "In every trial, 99% of quiet requests were sent within {delay:.1} ms. {}.",
        hardware()
    );
    if let Some(path) = svg {
        let chart = report::chart(&rows[rows.len() - chart.len()..]);
        std::fs::write(&path, chart.to_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Splits `matches` into runs that together send no more than `most` requests a millisecond.
fn batches<'a>(matches: &'a [Match], most: f64) -> Vec<&'a [Match<'a>]> {
    let mut rate = matches.first().map_or(0.0, |first| first.rate());
    let same_batch = |_: &Match, next: &Match| {
        let fits = rate + next.rate() <= most;
        rate = next.rate() + if fits { rate } else { 0.0 };
        fits
    };
    matches.chunk_by(same_batch).collect()
}
