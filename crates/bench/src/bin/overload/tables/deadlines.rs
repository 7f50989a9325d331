//! The default pool, when each task is given its caller's deadline. A figure is the worst of its
//! trials.

use sluicegate_bench::{Table, least, most};

use super::{FAR_OVER, GOODPUT, JUST_OVER, NEARLY_FULL, at_least, hardly_any, judged, run_times};
use crate::contestants::Contestant::{Deadlines, Watermark};
use crate::results::Results;
use crate::trial::{PATIENCE, Patience, Trial};
use crate::workload::Workload::{self, Bimodal, Clumped, Constant, Exponential, Pareto};
use crate::workload::{BURST, Shape};

const WORKLOADS: [Workload; 5] = [Constant, Exponential, Bimodal, Clumped, Pareto];
const DEADLINES: [f64; 2] = [PATIENCE, 4.0];
const UNLOADED: f64 = 0.3;

pub(super) fn targets(results: &Results) -> Table {
    let header = ["Measure", "Target"].into_iter();
    let mut table = Table::new(header.chain(WORKLOADS.map(Workload::name)));
    let mut row = |names: [&str; 2], among: &[Workload], cell: &dyn Fn(Workload) -> String| {
        let cell = |it| {
            if among.contains(&it) {
                cell(it)
            } else {
                "-".into()
            }
        };
        table.row(
            names
                .map(String::from)
                .into_iter()
                .chain(WORKLOADS.map(cell)),
        );
    };
    let ours = |workload, shape| results.of(Trial::new(Deadlines, workload, shape));
    let p99 = |who, workload, load| results.of(Trial::steady(who, workload, load)).p99();
    let goodput = |workload, load| {
        let trial = Trial::steady(Deadlines, workload, load);
        least(DEADLINES.map(|time| results.of(trial.waiting(Patience::Of(time))).goodput()))
    };
    let spread = &[Exponential, Clumped, Pareto];

    row(
        ["goodput at 2x to 10x, %", "at least 95"],
        &WORKLOADS,
        &|it| at_least(GOODPUT, least(FAR_OVER.map(|load| goodput(it, load)))),
    );
    row(["goodput at 1.2x, %", "at least 90"], &WORKLOADS, &|it| {
        at_least(90.0, goodput(it, JUST_OVER))
    });
    let names = ["refused or late at 0.9x, %", "under 0.1"];
    row(names, &[Constant, Exponential, Clumped, Pareto], &|it| {
        hardly_any(ours(it, Shape::Steady(NEARLY_FULL)).failed())
    });
    let names = ["p99 at 2x to 10x, over the unloaded p99", "at most 1.5"];
    row(names, spread, &|it| {
        let loaded = most(FAR_OVER.map(|load| p99(Deadlines, it, load)));
        let rise = loaded / p99(Deadlines, it, UNLOADED);
        judged(format!("{rise:.2}"), rise <= 1.5)
    });
    row(
        ["the watermark's p99 over ours", "at least 3"],
        spread,
        &|it| {
            let lead = |load| p99(Watermark, it, load) / p99(Deadlines, it, load);
            at_least(3.0, least(FAR_OVER.map(lead)))
        },
    );
    let name = format!("served of a burst of {BURST}");
    row([&name, "all"], spread, &|it| {
        let served = ours(it, Shape::Burst).served_of_burst();
        judged(served.to_string(), served == BURST as f64)
    });
    let names = ["run times to recover from a slow spell", "at most 20"];
    row(names, &[Exponential, Clumped], &|it| {
        let recovery = ours(it, Shape::Slowdown).recovery();
        judged(run_times(recovery), recovery <= 20.0)
    });
    let names = ["peers as good on goodput, p99, 0.9x and bursts", "none"];
    row(names, &[Exponential], &|_| {
        let equals = super::peers::as_good_as(results, Deadlines);
        judged(equals.to_string(), equals == 0)
    });
    table
}
