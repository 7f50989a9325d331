//! How soon the limit follows a change in the work.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::RunTimes::{Constant, Exponential};
use sluicegate_bench::{Axis, Chart, Panel, Table, Traffic, cores, median, most};

use crate::downstream::{servers, sleep};
use crate::real::{hash, time_alone};
use crate::trial::{Job, Played, Trial, play};
use crate::workloads::UNIT;

const REPEATS: usize = 3;

/// The downstream's servers, each for a phase of so many run times.
const SERVERS: [usize; 3] = [32, 16, 32];
const PHASE: f64 = 250.0;
const END: f64 = PHASE * SERVERS.len() as f64;

/// The threads in use are averaged over this many run times.
const SPAN: f64 = 20.0;

pub(crate) fn report(seed: u64, chart: Option<&Path>) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let mut table = Table::new(["Change", "Threads in use", "Median", "Slowest"]);
    let mut row = |name: &str, played: &[Played], during: Range<f64>, threads: Range<f64>| {
        let delay = |played| delay(played, during.clone(), threads.clone());
        let mut delays: Vec<_> = played.iter().map(delay).collect();
        let band = format!("{:.0} to {:.0}", threads.start, threads.end);
        let middle = median(&mut delays);
        let slowest = most(delays.iter().copied());
        table.row([name.into(), band, run_times(middle), run_times(slowest)]);
    };

    let cold = repeat(rng, Traffic::poisson(300.0, Constant), 70.0, sleep);
    row(
        "A cold start, with work for 300 threads",
        &play(&cold, 2 * UNIT)?,
        0.0..70.0,
        290.0..512.0,
    );

    let shifting = repeat(rng, Traffic::poisson(48.0, Exponential), END, || {
        servers(servers_at)
    });
    let shifting = play(&shifting, UNIT)?;
    row(
        "32 servers become 16",
        &shifting,
        PHASE..2.0 * PHASE,
        14.0..24.0,
    );
    row(
        "16 servers become 32",
        &shifting,
        2.0 * PHASE..END,
        29.0..48.0,
    );

    let to_hashing: Vec<_> = (0..REPEATS)
        .map(|_| sleep_then_hash(rng))
        .collect::<Result<_>>()?;
    row(
        "Sleep on 100 threads becomes hashing",
        &to_hashing,
        500.0..1100.0,
        1.0..2.0 * cores() as f64,
    );

    println!("Run times until the threads in use are right, in {REPEATS} trials\n\n{table}");
    if let Some(path) = chart {
        fs::write(path, draw(&shifting[0]).to_string())?;
    }
    Ok(())
}

fn run_times(delay: f64) -> String {
    if delay.is_finite() {
        format!("{delay:.0}")
    } else {
        "never".into()
    }
}

fn servers_at(time: f64) -> usize {
    SERVERS[((time / PHASE) as usize).min(SERVERS.len() - 1)]
}

fn repeat(rng: &mut Rng, traffic: Traffic, end: f64, job: fn() -> Job) -> Vec<Trial> {
    let trial = |_| Trial::auto(traffic.during(0.0..end, rng), job(), end);
    (0..REPEATS).map(trial).collect()
}

/// Tasks sleep for as long as ten hashes take, and from time 500 they hash instead.
fn sleep_then_hash(rng: &mut Rng) -> Result<Played> {
    let job: Job = Arc::new(|timer, _| {
        if timer.now() < 500.0 {
            timer.sleep(10.0)
        } else {
            hash()
        }
        true
    });
    let arrivals = Traffic::poisson(10.0, Constant).during(0.0..1100.0, rng);
    Ok(play(&[Trial::auto(arrivals, job, 1100.0)], time_alone(hash))?.remove(0))
}

/// The time from the start of `during` until the threads in use are first within `threads`.
fn delay(played: &Played, during: Range<f64>, threads: Range<f64>) -> f64 {
    let times = (0..).map(|step| during.start + f64::from(step));
    times
        .take_while(|time| time + SPAN <= during.end)
        .find(|&time| threads.contains(&played.threads(time..time + SPAN)))
        .map_or(f64::INFINITY, |time| time - during.start)
}

fn draw(played: &Played) -> Chart {
    let limits: Vec<_> = played
        .limits
        .iter()
        .copied()
        .filter(|point| point.0 < END)
        .collect();
    let servers = limits
        .iter()
        .map(|&(time, _)| (time, servers_at(time) as f64))
        .collect();
    let highest = (most(limits.iter().map(|point| point.1)) / 16.0).ceil() * 16.0;
    Chart {
        title: "The thread limit follows a downstream whose capacity halves, then doubles".into(),
        caption: format!(
            "One pool with nothing set, always overloaded. Exponential run times of {} ms on average.",
            UNIT.as_millis()
        ),
        legend: vec!["Servers downstream".into(), "Thread limit".into()],
        axis: Axis {
            title: "time, in run times".into(),
            ticks: (0..=6).map(|step| END * f64::from(step) / 6.0).collect(),
            unit: "",
            is_logarithmic: false,
        },
        panels: vec![Panel {
            title: "Threads".into(),
            highest,
            lines: vec![servers, limits],
        }],
    }
}
