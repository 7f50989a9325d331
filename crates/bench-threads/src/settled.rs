//! Throughput and threads once settled, against the best of a sweep of fixed counts.

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::{Filter, Table, cores, least};

use crate::contestant::{Contestant, MAX};
use crate::trial::{Played, Trial, play};
use crate::workloads::{self, Workload};

/// Fixed counts for work that waits, and as multiples of the CPUs for work that computes.
const COUNTS: [usize; 9] = [4, 6, 8, 12, 16, 20, 24, 32, 48];
const PER_CPU: [usize; 4] = [2, 4, 6, 12];

/// How long a trial lasts: in run times if it waits, and in seconds if it computes.
const RUN_TIMES: f64 = 360.0;
const SECONDS: f64 = 3.0;

/// The part of a trial that is not measured.
const WARM_UP: f64 = 0.4;

/// What one trial gave.
#[derive(Clone, Copy)]
struct Score {
    contestant: Contestant,
    has_deadline: bool,
    throughput: f64,
    threads: f64,
}

pub(crate) fn report(filter: &Filter, seed: u64) -> Result<()> {
    let columns = [
        Contestant::Auto,
        Contestant::Fixed(cores()),
        Contestant::Fixed(MAX),
        Contestant::Vegas,
        Contestant::Gradient,
    ];
    let header = [
        "Workload",
        "Knee",
        "`auto_threads`",
        "CPU count",
        "512",
        "Vegas",
        "Gradient",
    ];
    let mut tables =
        [false, true].map(|has_deadline| (has_deadline, Table::new(header), Vec::new()));
    for (name, make) in workloads::ALL
        .iter()
        .filter(|(name, _)| filter.passes(name))
    {
        let scores = measure(&make()?, &columns, seed)?;
        let (best, knee) = best_and_knee(&scores);
        for (has_deadline, table, rows) in &mut tables {
            let row = columns.map(|contestant| {
                let is_it =
                    |it: &&Score| (it.contestant, it.has_deadline) == (contestant, *has_deadline);
                let score = scores.iter().find(is_it).expect("each column was measured");
                (100.0 * score.throughput / best, score.threads)
            });
            let cells = row.map(|(percent, threads)| format!("{percent:.0}% on {threads:.0}"));
            eprintln!("{name}, knee {knee:.0}: {}", cells.join(", "));
            table.row(
                [name.to_string(), format!("{knee:.0}")]
                    .into_iter()
                    .chain(cells),
            );
            rows.push(row);
        }
    }
    for (has_deadline, mut table, rows) in tables.into_iter().filter(|it| !it.2.is_empty()) {
        let worst = |column: usize| format!("{:.0}%", least(rows.iter().map(|row| row[column].0)));
        table.row(
            ["Worst".into(), String::new()]
                .into_iter()
                .chain((0..columns.len()).map(worst)),
        );
        let with = if has_deadline { "With" } else { "Without" };
        println!(
            "{with} deadlines: percent of the best fixed count's throughput, on so many threads\n\n{table}"
        );
    }
    Ok(())
}

/// The best throughput of a fixed count, and the fewest threads in use that give 97% of it.
fn best_and_knee(scores: &[Score]) -> (f64, f64) {
    let fixed = || {
        scores
            .iter()
            .filter(|it| matches!(it.contestant, Contestant::Fixed(_)))
    };
    let best = fixed().map(|it| it.throughput).fold(0.0, f64::max);
    let near_best = fixed().filter(|it| it.throughput >= 0.97 * best);
    (best, least(near_best.map(|it| it.threads)))
}

/// Runs the columns with and without deadlines. The rest of the sweep runs without, since a
/// deadline can only lower the reference.
fn measure(workload: &Workload, columns: &[Contestant], seed: u64) -> Result<Vec<Score>> {
    let (sweep, end) = match workload.computes {
        true => (
            PER_CPU.map(|each| each * cores()).to_vec(),
            SECONDS / workload.unit.as_secs_f64(),
        ),
        false => (COUNTS.to_vec(), RUN_TIMES),
    };
    let columns = columns.iter().flat_map(|&it| [(it, false), (it, true)]);
    let entries = columns.chain(
        sweep
            .into_iter()
            .map(|count| (Contestant::Fixed(count), false)),
    );
    let arrivals = workload.traffic.during(0.0..end, &mut Rng::with_seed(seed));
    let mut trials = entries.map(|(contestant, has_deadline)| {
        // Trials that take turns take long, and a few fixed threads settle at once.
        let is_short = workload.computes && matches!(contestant, Contestant::Fixed(..MAX));
        let end = if is_short { end / 2.0 } else { end };
        let arrivals = arrivals.iter().copied().take_while(|it| it.due < end);
        Trial {
            contestant,
            has_deadline,
            replicas: workload.replicas,
            ..Trial::auto(arrivals.collect(), (workload.job)(), end)
        }
    });

    let score = |(trial, played): (&Trial, Played)| Score {
        contestant: trial.contestant,
        has_deadline: trial.has_deadline,
        throughput: played.throughput(WARM_UP * trial.end..trial.end),
        threads: played.threads(WARM_UP * trial.end..trial.end),
    };
    let at_once = if workload.computes { 1 } else { usize::MAX };
    let mut scores = Vec::new();
    loop {
        let batch: Vec<_> = trials.by_ref().take(at_once).collect();
        if batch.is_empty() {
            return Ok(scores);
        }
        scores.extend(batch.iter().zip(play(&batch, workload.unit)?).map(score));
    }
}
