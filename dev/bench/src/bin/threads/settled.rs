//! Throughput and threads once settled, against the best of a sweep of fixed counts.

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::{Filter, Table, cores, interleave, least};

use crate::contestant::{Contestant, MAX};
use crate::trial::{Played, Trial, play};
use crate::workloads::{self, Workload};

/// Fixed counts for work that waits, and as multiples of the CPUs for work that computes.
const COUNTS: [usize; 9] = [4, 6, 8, 12, 16, 20, 24, 32, 48];
const PER_CPU: [usize; 4] = [2, 4, 6, 12];

/// How long a trial lasts: in run times if it waits, and in seconds if it computes.
const RUN_TIMES: f64 = 360.0;
const SECONDS: f64 = 1.1;

const ROUNDS: usize = 3;

/// The part of a trial that is not measured.
const WARM_UP: f64 = 0.4;

/// A contestant, and whether its tasks have deadlines.
type Entry = (Contestant, bool);

/// What one trial gave.
#[derive(Clone, Copy)]
struct Score {
    entry: Entry,
    throughput: f64,
    threads: f64,
}

pub(crate) fn report(filter: &Filter, seed: u64) -> Result<()> {
    let columns = [
        Contestant::NothingSet,
        Contestant::Fixed(cores()),
        Contestant::Fixed(MAX),
        Contestant::Vegas,
        Contestant::Gradient,
    ];
    let header = [
        "Workload",
        "Knee",
        "Nothing set",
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
                let is_it = |it: &&Score| it.entry == (contestant, *has_deadline);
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
            .filter(|it| matches!(it.entry.0, Contestant::Fixed(_)))
    };
    let best = fixed().map(|it| it.throughput).fold(0.0, f64::max);
    let near_best = fixed().filter(|it| it.throughput >= 0.97 * best);
    (best, least(near_best.map(|it| it.threads)))
}

/// Runs the columns with and without deadlines. The rest of the sweep runs without, since a
/// deadline can only lower the reference.
fn measure(workload: &Workload, columns: &[Contestant], seed: u64) -> Result<Vec<Score>> {
    let sweep = if workload.computes {
        PER_CPU.map(|each| each * cores()).to_vec()
    } else {
        COUNTS.to_vec()
    };
    let columns = columns.iter().flat_map(|&it| [(it, false), (it, true)]);
    let sweep = sweep
        .into_iter()
        .map(|count| (Contestant::Fixed(count), false));
    let entries: Vec<_> = columns.chain(sweep).collect();
    if workload.computes {
        in_turns(workload, &entries, seed)
    } else {
        together(workload, &entries, RUN_TIMES, seed)
    }
}

/// The machine's speed drifts, so each entry runs several times, and its median counts.
fn in_turns(workload: &Workload, entries: &[Entry], seed: u64) -> Result<Vec<Score>> {
    let run = |&entry: &Entry, seconds: f64| {
        let end = seconds / workload.unit.as_secs_f64();
        anyhow::Ok(together(workload, &[entry], end, seed)?[0])
    };
    let (crowded, others): (Vec<Entry>, Vec<Entry>) = entries
        .iter()
        .partition(|it| it.0 == Contestant::Fixed(MAX));
    let rounds = interleave(ROUNDS, &others, |entry| match entry.0 {
        // A fixed count has nothing to learn.
        Contestant::Fixed(_) => run(entry, SECONDS / 2.0),
        _ => run(entry, SECONDS),
    });
    let medians = rounds.into_iter().map(|scores| {
        let mut scores = scores.into_iter().collect::<Result<Vec<_>>>()?;
        scores.sort_by(|a, b| a.throughput.total_cmp(&b.throughput));
        Ok(scores[ROUNDS / 2])
    });
    // With so many threads one task takes a second, so these get a single long trial.
    let crowded = crowded
        .iter()
        .map(|entry| run(entry, SECONDS * ROUNDS as f64));
    medians.chain(crowded).collect()
}

fn together(workload: &Workload, entries: &[Entry], end: f64, seed: u64) -> Result<Vec<Score>> {
    let arrivals = workload.traffic.during(0.0..end, &mut Rng::with_seed(seed));
    let trial = |&(contestant, has_deadline): &Entry| Trial {
        contestant,
        has_deadline,
        replicas: workload.replicas,
        ..Trial::auto(arrivals.clone(), (workload.job)(), end)
    };
    let played = play(
        &entries.iter().map(trial).collect::<Vec<_>>(),
        workload.unit,
    )?;
    let score = |(&entry, played): (&Entry, Played)| Score {
        entry,
        throughput: played.throughput(WARM_UP * end..end),
        threads: played.threads(WARM_UP * end..end),
    };
    Ok(entries.iter().zip(played).map(score).collect())
}
