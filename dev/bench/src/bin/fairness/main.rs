//! What quiet callers notice of a flood, with keys, without, and with permits for each tenant.

mod report;
mod score;

use std::path::PathBuf;

use anyhow::Result;
use pico_args::Arguments;
use sluicegate_bench::player::{DEFAULT_RATE, measure};
use sluicegate_bench::{Filter, count, hardware};

use report::WORKERS;
use score::Trials;

const USAGE: &str = "\
Floods a pool beside quiet callers, and prints Markdown tables. It takes about 1.5 minutes.

Usage: fairness [OPTIONS] [SCENE]...

  [SCENE]...      Only scenes whose name contains one of these, in any letter case
  --seconds 20    The length of each trial; the first 40% is not measured
  --rate 40000    Trials run together up to this many tasks a second; lower it if requests are sent late
  --seed 1        Chooses the arrivals and run times
  --svg FILE      Also draw the quiet callers' success and p99 against the flooder's load
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let length = count(&mut arguments, "--seconds", 20)? as f64;
    let seed = count(&mut arguments, "--seed", 1)? as u64;
    let rate = count(&mut arguments, "--rate", DEFAULT_RATE)?;
    let svg: Option<PathBuf> = arguments.opt_value_from_str("--svg")?;
    let filter = Filter::from_rest(arguments)?;

    let mut scenes = scenes::fairness::table(WORKERS, length);
    filter.check(
        "scene",
        &Vec::from_iter(scenes.iter().map(|scene| scene.name.as_str())),
    )?;
    scenes.retain(|scene| filter.passes(&scene.name));

    let ((served, costs, chart), delay) = measure(rate, |results| {
        let trials = Trials { results, seed };
        let chart = svg.is_some().then(|| report::chart(&trials, length));
        (
            report::served(&trials, &scenes),
            report::costs(&trials, &scenes),
            chart,
        )
    })?;
    println!(
        "## Quiet callers served, %\n\n{served}\n## Latency, goodput and shares\n\n{costs}\n\
         {WORKERS} workers and deadlines, unless a column says otherwise. Of several kinds of quiet \
         caller, the one that fared worst is shown.\nThe spread is the flooders' worker time, most \
         over least. Trials last {length} s. Seed {seed}.\n{delay}\n{}.",
        hardware()
    );
    chart
        .zip(svg)
        .map_or(Ok(()), |(chart, path)| chart.save(&path))
}
