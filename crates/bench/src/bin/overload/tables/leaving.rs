//! A pool that is not told how long its callers wait. A cell has a figure for each size of pool.

use sluicegate_bench::{Table, most};

use super::{FAR_OVER, GOODPUT, NEARLY_FULL, at_least, hardly_any};
use crate::contestants::Contestant::{
    self, Deadlines, Default, Layer, LayerTimeout, Semaphore, Timeout, Tower,
};
use crate::results::{Outcome, Results};
use crate::trial::{PATIENCE, Patience, Trial, WORKERS};
use crate::workload::Workload::{
    Bimodal, Constant, Crowds, Exponential, Lopsided, Mixed, Shifting,
};

const LOADS: [f64; 4] = [1.5, 2.0, 5.0, 10.0];
const HASTY: f64 = 10.0;
/// A semaphore for which callers wait, and one that refuses them.
const PEERS: [Contestant; 2] = [Semaphore, Tower(2)];

fn each_size(cell: impl Fn(usize) -> String) -> String {
    WORKERS.map(cell).join(" / ")
}

/// A percentage whose target is [`GOODPUT`]. Peers have no target.
fn share(results: &Results, trial: Trial, figure: fn(&Outcome) -> f64) -> String {
    let is_peer = PEERS.contains(&trial.contestant);
    let target = if is_peer { 0.0 } else { GOODPUT };
    each_size(|workers| at_least(target, figure(&results.of(trial.on(workers)))))
}

/// A row for each pair of names, with the goodput of its trial at each of [`LOADS`].
fn by_load(results: &Results, rows: Vec<([String; 2], Trial)>) -> Table {
    let names = ["Contestant".into(), "Workload".into()].into_iter();
    let mut table = Table::new(names.chain(LOADS.map(|load| format!("{load}x"))));
    for (names, trial) in rows {
        let cell = |load| share(results, trial.at(load), Outcome::goodput);
        table.row(names.into_iter().chain(LOADS.map(cell)));
    }
    table
}

pub(super) fn goodput(results: &Results) -> Table {
    let ours = [Default, Timeout(2.0 * PATIENCE), Timeout(PATIENCE / 2.0)];
    let workloads = [Constant, Exponential, Mixed, Bimodal];
    let ours = ours
        .into_iter()
        .flat_map(|who| workloads.map(|it| (who, it)));
    let rows = ours.chain(PEERS.map(|who| (who, Exponential)));
    let rows = rows.map(|(who, workload)| {
        let names = [who.name(), workload.name().into()];
        (names, Trial::steady(who, workload, 1.0))
    });
    // A full queue takes eight workers less than `PATIENCE`, so these callers test them harder.
    let hasty = [Constant, Exponential].map(|workload| {
        let names = [
            Default.name(),
            format!("{}, patience {HASTY}", workload.name()),
        ];
        let trial = Trial::steady(Default, workload, 1.0);
        (names, trial.waiting(Patience::Of(HASTY)))
    });
    by_load(results, rows.chain(hasty).collect())
}

/// Workloads that played no part in choosing the rules of admission or their constants.
pub(super) fn held_out(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (workload, patience) in [
        (Shifting, Patience::Of(PATIENCE)),
        (Crowds, Patience::Varied),
    ] {
        for (who, steps) in [(Default, 1), (Deadlines, 1), (Layer, 3), (Semaphore, 1)] {
            let name = match steps {
                1 => who.name(),
                _ => format!("{}, {steps} steps", who.name()),
            };
            let trial = Trial::steady(who, workload, 1.0).waiting(patience);
            rows.push(([name, workload.name().into()], trial.steps(steps)));
        }
    }
    by_load(results, rows)
}

pub(super) fn calm(results: &Results) -> Table {
    let header = ["Refused, %", "constant", "exponential", "3 steps"];
    let mut table = Table::new(header);
    for (name, load, patience) in [
        ("at 0.9x", NEARLY_FULL, Patience::Of(PATIENCE)),
        (
            "at 0.75x, a fifth leaving early",
            0.75,
            Patience::FifthLeaveEarly,
        ),
    ] {
        let cell = |who, workload, steps| {
            let trial = Trial::steady(who, workload, load).waiting(patience);
            each_size(|workers| hardly_any(results.of(trial.steps(steps).on(workers)).refused()))
        };
        table.row([
            name.into(),
            cell(Default, Constant, 1),
            cell(Default, Exponential, 1),
            cell(Layer, Exponential, 3),
        ]);
    }
    table
}

pub(super) fn steps(results: &Results) -> Table {
    let mut table = Table::new([
        "Callers",
        "Steps",
        "2x",
        "5x",
        "10x",
        "Refused midway, %",
        "Semaphore, 2x",
    ]);
    let impatient = Patience::Of(PATIENCE);
    for (callers, who, patience) in [
        ("leave", Layer, impatient),
        (
            "wait for the layer's time-out",
            LayerTimeout(PATIENCE),
            impatient,
        ),
        ("wait for ever", Layer, Patience::Endless),
    ] {
        for steps in 1..=5 {
            let trial = |who, load| {
                let trial = Trial::steady(who, Exponential, load);
                trial.waiting(patience).steps(steps)
            };
            let goodput = |who, load| share(results, trial(who, load), Outcome::goodput);
            let midway = each_size(|workers| {
                let outcome = |load| results.of(trial(who, load).on(workers));
                hardly_any(most(FAR_OVER.map(|load| outcome(load).refused_midway())))
            });
            let mut cells = vec![callers.into(), steps.to_string()];
            cells.extend(FAR_OVER.map(|load| goodput(who, load)));
            cells.extend([midway, goodput(Semaphore, 2.0)]);
            table.row(cells);
        }
    }
    table
}

pub(super) fn lopsided(results: &Results) -> Table {
    let mut table = Table::new(["Contestant", "Workers' time that gives answers in time, %"]);
    for who in [Default, Deadlines, Semaphore] {
        let trial = Trial::steady(who, Lopsided, 2.0);
        table.row([who.name(), share(results, trial, Outcome::useful_time)]);
    }
    table
}
