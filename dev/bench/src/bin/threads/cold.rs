//! Real work from a cold start, with nothing set, beside `spawn_blocking` and some fixed counts.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::RunTimes::Constant;
use sluicegate_bench::{Table, Traffic};

use crate::contestant::Contestant;
use crate::real::{CONNECTIONS, Database, hash};
use crate::trial::{Job, Trial, play};

const UNIT: Duration = Duration::from_secs(1);
/// The length of a trial, all of which counts, and how long its callers wait.
const SECONDS: f64 = 5.0;
const PATIENCE: f64 = 1.0;

const COUNTS: [usize; 3] = [2, CONNECTIONS, 2 * CONNECTIONS];

/// The `work` of an arrival says which kind it is.
const QUERY: f64 = 1.0;
const HASH: f64 = 2.0;

pub(crate) fn report(seed: u64) -> Result<()> {
    let database = Database::start()?;
    let query = Arc::new(database.light_query()?);
    let queries = capacity(CONNECTIONS, || _ = query());
    let hashes = capacity(4, hash);
    let job: Job = Arc::new(move |_, arrival| {
        if arrival.work == QUERY {
            return query();
        }
        hash();
        true
    });

    let header = [
        "Work",
        "Load",
        "Nothing set",
        "`spawn_blocking`",
        "Best fixed count",
        "2 threads",
    ];
    let mut table = Table::new(header);
    for (name, kinds) in [
        ("PostgreSQL", &[(QUERY, queries)][..]),
        ("Hashing", &[(HASH, hashes)]),
        ("Both", &[(QUERY, queries), (HASH, hashes)]),
    ] {
        for load in [0.5, 3.0] {
            let rng = &mut Rng::with_seed(seed);
            let of_kind = |&(mean_work, capacity): &(f64, f64)| {
                let traffic = Traffic::poisson(load * capacity, Constant);
                Traffic {
                    mean_work,
                    ..traffic
                }
                .during(0.0..SECONDS, rng)
            };
            let arrivals: Vec<_> = kinds.iter().flat_map(of_kind).collect();
            let possible = arrivals.len() as f64 / f64::max(load, 1.0);
            let measure = |contestant| {
                let trial = Trial {
                    contestant,
                    patience: PATIENCE,
                    ..Trial::auto(arrivals.clone(), job.clone(), SECONDS)
                };
                let played = play(&[trial], UNIT)?.remove(0);
                // Under overload, what is still queued at the end would count beyond the capacity.
                let end = if load < 1.0 { f64::INFINITY } else { SECONDS };
                let served = played.trace.served_in(0.0..end).count() as f64;
                anyhow::Ok((100.0 * served / possible, played.threads(0.0..SECONDS)))
            };
            let ours = measure(Contestant::NothingSet)?;
            let theirs = measure(Contestant::SpawnBlocking)?;
            let fixed = COUNTS.map(Contestant::Fixed).into_iter().map(measure);
            let fixed = fixed.collect::<Result<Vec<_>>>()?;
            let best = fixed
                .iter()
                .copied()
                .reduce(|a, b| if b.0 > a.0 { b } else { a });
            let cells = [ours, theirs, best.expect("there are counts"), fixed[0]];
            let cells = cells.map(|(percent, threads)| format!("{percent:.0}% on {threads:.0}"));
            table.row([name.into(), format!("{load}x")].into_iter().chain(cells));
        }
    }
    println!("Capacity: {queries:.0} queries and {hashes:.0} hashes a second.");
    println!("From a cold start: percent of what could be served, on so many threads\n\n{table}");
    Ok(())
}

/// How often so many bare threads do `work` in a second.
fn capacity(threads: usize, work: impl Fn() + Sync) -> f64 {
    let start = Instant::now();
    let repeat = || {
        let times = std::iter::repeat_with(&work);
        times.take_while(|()| start.elapsed() < 2 * UNIT).count()
    };
    let done: usize = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(repeat)).collect();
        threads
            .into_iter()
            .map(|it| it.join().expect("it does not panic"))
            .sum()
    });
    done as f64 / (2 * UNIT).as_secs_f64()
}
