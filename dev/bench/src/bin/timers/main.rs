//! Times the scheduler beside `scheduled-thread-pool`, and prints a Markdown table.

mod contestants;
mod workloads;

use std::num::NonZero;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sluicegate_bench::{Table, figure, hardware, interleave, median, percentile};

use contestants::{Ours, Peer, Timers};
use workloads::{churn, idle_wake_ups, lateness, lifetime_cpu, memory};

const USAGE: &str = "\
Usage: timers [OPTIONS]

  --only PART      One of: churn, cpu, lateness, idle, memory
  --pending N      This many timers pending, instead of 1,000 and 100,000
  --rounds 5       Samples for each cell";

const PARTS: [&str; 5] = ["churn", "cpu", "lateness", "idle", "memory"];

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let only: Option<String> = args.opt_value_from_str("--only")?;
    let pending: Option<NonZero<usize>> = args.opt_value_from_str("--pending")?;
    let rounds = args.opt_value_from_str("--rounds")?.map_or(5, NonZero::get);
    let memory_of: Option<String> = args.opt_value_from_str("--memory-of")?;
    let is_known = only.as_deref().is_none_or(|part| PARTS.contains(&part));
    ensure!(args.finish().is_empty() && is_known, USAGE);
    let sizes = pending.map_or(vec![1_000, 100_000], |pending| vec![pending.get()]);

    if let Some(name) = memory_of {
        let measure = if name == Ours::NAME {
            memory::<Ours>
        } else {
            memory::<Peer>
        };
        measure(sizes[0])
            .iter()
            .for_each(|megabytes| println!("{megabytes}"));
        return Ok(());
    }

    let mut table = Table::new(["Measure", "Pending", Ours::NAME, Peer::NAME, "Lead"]);
    for part in PARTS
        .into_iter()
        .filter(|part| only.as_deref().is_none_or(|only| only == *part))
    {
        for &pending in &sizes {
            for (name, [ours, peer]) in measure(part, pending, rounds)? {
                let lead = if ours >= 1.0 {
                    format!("{:.2}x", peer / ours)
                } else {
                    "-".into()
                };
                table.row([
                    name.into(),
                    figure(pending as f64),
                    figure(ours),
                    figure(peer),
                    lead,
                ]);
            }
        }
    }
    println!(
        "{}; {rounds} interleaved rounds; lower is better\n\n{table}",
        hardware()
    );
    Ok(())
}

/// The rows of one part of the table.
fn measure(part: &str, pending: usize, rounds: usize) -> Result<Vec<(&'static str, [f64; 2])>> {
    let medians = |ours: &dyn Fn() -> f64, peer: &dyn Fn() -> f64| {
        let mut samples = interleave(rounds, &[ours, peer], |measure| measure());
        [0, 1].map(|who| median(&mut samples[who]))
    };
    Ok(match part {
        "churn" => vec![(
            "schedule + cancel any, ns",
            medians(&|| churn::<Ours>(pending), &|| churn::<Peer>(pending)),
        )],
        "cpu" => vec![(
            "schedule + cancel it, CPU ns of all threads",
            medians(&|| lifetime_cpu::<Ours>(pending), &|| {
                lifetime_cpu::<Peer>(pending)
            }),
        )],
        "lateness" => {
            let both = [lateness::<Ours>, lateness::<Peer>];
            let mut samples = interleave(rounds, &both, |measure| measure(pending));
            // The median round, so that one stall of the machine does not decide the row.
            let mut typical = |percent| {
                [0, 1].map(|who| {
                    let rounds = samples[who]
                        .iter_mut()
                        .map(|round| percentile(round, percent));
                    median(&mut rounds.collect::<Vec<_>>())
                })
            };
            vec![
                ("lateness p50, µs", typical(50.0)),
                ("lateness p99, µs", typical(99.0)),
            ]
        }
        "idle" => vec![(
            "wake-ups in an idle half second",
            [
                idle_wake_ups::<Ours>(pending),
                idle_wake_ups::<Peer>(pending),
            ],
        )],
        _ => {
            let ours = memory_apart(Ours::NAME, pending)?;
            let peer = memory_apart(Peer::NAME, pending)?;
            let names = ["resident MB, pending", "resident MB, after 5 such waves"];
            names
                .into_iter()
                .zip(ours.into_iter().zip(peer).map(Into::into))
                .collect()
        }
    })
}

/// Runs [`memory`] in a new process, whose allocator has nothing to reuse.
fn memory_apart(name: &str, pending: usize) -> Result<Vec<f64>> {
    let output = Command::new(std::env::current_exe()?)
        .args(["--memory-of", name, "--pending", &pending.to_string()])
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let figures = String::from_utf8(output.stdout)?;
    figures
        .lines()
        .map(|line| line.parse().context("a memory figure"))
        .collect()
}
