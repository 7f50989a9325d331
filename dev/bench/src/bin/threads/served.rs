//! The share of requests that are served in time, under loads that can be served.

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::RunTimes::{Constant, Exponential};
use sluicegate_bench::{Arrival, Table, Traffic};

use crate::contestant::Contestant;
use crate::downstream::{contended, servers, sleep, thrashing};
use crate::trial::{Job, Played, Trial, play};
use crate::workloads::UNIT;

const SETTLED: f64 = 200.0;
const END: f64 = 500.0;
const LOADS: [f64; 3] = [0.5, 0.7, 0.9];

/// The run time of the slow key's tasks. The quick key's is a hundredth of it.
const SLOW: f64 = 4.0;

pub(crate) fn report(seed: u64) -> Result<()> {
    let downstreams: [(_, _, _, fn() -> Job); 3] = [
        ("16 servers", 16.0, Exponential, || servers(|_| 16)),
        ("Gradual collapse", 12.25, Exponential, || contended(24.0)),
        ("Sharp collapse", 16.0, Constant, || thrashing(16.0)),
    ];
    let rng = &mut Rng::with_seed(seed);
    let mut trials = Vec::new();
    for (_, capacity, run_times, job) in downstreams {
        for load in LOADS {
            let arrivals = Traffic::poisson(load * capacity, run_times).during(0.0..END, rng);
            trials.push(Trial {
                has_deadline: true,
                ..Trial::auto(arrivals, job(), END)
            });
        }
    }
    trials.push(two_keys(rng));
    trials.extend(neighbours(rng));
    let played = play(&trials, UNIT)?;

    let mut table = Table::new(
        ["Downstream".into()]
            .into_iter()
            .chain(LOADS.map(|load| format!("{load}×"))),
    );
    for ((name, ..), row) in downstreams.iter().zip(played.chunks(LOADS.len())) {
        table.row(
            [name.to_string()]
                .into_iter()
                .chain(row.iter().map(|it| percent_served(it, |_| true))),
        );
    }
    println!("Served in time, by load as a multiple of capacity\n\n{table}");
    let [.., keys, auto, fixed] = &played[..] else {
        unreachable!("these trials were added last");
    };
    println!(
        "A quick key beside a slow one: {} and {} served, on {:.0} threads\n",
        percent_served(keys, |arrival| !is_slow(arrival)),
        percent_served(keys, is_slow),
        keys.threads(SETTLED..END),
    );
    let [ours, theirs] = [auto, fixed].map(|it| it.throughput(SETTLED..END));
    println!(
        "Beside a fixed pool of 16 on 16 servers, both overloaded: {:.0}% of the throughput, on {:.0} threads\n",
        100.0 * ours / (ours + theirs),
        auto.threads(SETTLED..END),
    );
    Ok(())
}

/// A pool with nothing set and a fixed one, either of which could use all of their downstream.
fn neighbours(rng: &mut Rng) -> [Trial; 2] {
    let job = servers(|_| 16);
    [Contestant::NothingSet, Contestant::Fixed(16)].map(|contestant| {
        let arrivals = Traffic::poisson(20.0, Exponential).during(0.0..END, rng);
        Trial {
            contestant,
            ..Trial::auto(arrivals, job.clone(), END)
        }
    })
}

/// The slow key needs 90 threads and the quick one less than 1, though it has half of the tasks.
fn two_keys(rng: &mut Rng) -> Trial {
    let mut tasks = |mean_work| {
        Traffic {
            mean_work,
            ..Traffic::poisson(90.0 / SLOW, Constant)
        }
        .during(0.0..END, rng)
    };
    let arrivals = [tasks(SLOW), tasks(SLOW / 100.0)].concat();
    Trial {
        has_deadline: true,
        key: |arrival| Some(is_slow(arrival).into()),
        ..Trial::auto(arrivals, sleep(), END)
    }
}

fn is_slow(arrival: Arrival) -> bool {
    arrival.work == SLOW
}

fn percent_served(played: &Played, counts: fn(Arrival) -> bool) -> String {
    // The last requests are cut short by the end of the trial.
    let answers = || {
        played
            .trace
            .due_in(SETTLED..END - 20.0)
            .filter(|it| counts(it.arrival))
    };
    let served = answers().filter(|it| it.in_time).count();
    format!("{:.1}%", 100.0 * served as f64 / answers().count() as f64)
}
