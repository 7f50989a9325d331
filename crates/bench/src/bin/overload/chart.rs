//! Goodput and p99 against offered load.

use sluicegate_bench::{Axis, Chart, Panel};

use crate::contestants::Contestant;
use crate::results::{Outcome, Results};
use crate::trial::{PATIENCE, Trial, WORKERS};
use crate::workload::Workload::Exponential;
use crate::workload::{BURST, Shape};

const LOADS: [f64; 6] = [0.3, 0.9, 1.2, 2.0, 5.0, 10.0];
const LINES: [Contestant; 6] = [
    Contestant::Deadlines,
    Contestant::Default,
    Contestant::Tower(2),
    Contestant::Little(2),
    Contestant::Semaphore,
    Contestant::Bare,
];

pub(crate) fn draw(results: &Results) -> Chart {
    let panel = |title: &str, highest, value: &dyn Fn(&Outcome) -> f64| {
        let point = |who, load| {
            (
                load,
                value(&results.of(Trial::steady(who, Exponential, load))),
            )
        };
        let lines = LINES.map(|who| LOADS.map(|load| point(who, load)).to_vec());
        Panel {
            title: title.into(),
            highest,
            lines: lines.into(),
        }
    };
    let name = |who: Contestant| {
        let burst = results.of(Trial::new(who, Exponential, Shape::Burst));
        format!("{} ({})", who.name(), burst.served_of_burst())
    };
    let patience = results.millis(PATIENCE);
    Chart {
        title: "Goodput and p99 latency against offered load".into(),
        caption: format!(
            "{} workers, exponential run times of {} ms, callers who give up after {patience} ms. \
             In brackets: served of a burst of {BURST}.",
            WORKERS[1],
            results.millis(1.0)
        ),
        legend: LINES.map(name).into(),
        axis: Axis {
            title: "offered load, as a multiple of capacity".into(),
            ticks: vec![0.3, 1.0, 2.0, 5.0, 10.0],
            unit: "×",
            is_logarithmic: true,
        },
        panels: vec![
            panel("Answers in time, % of capacity", 100.0, &Outcome::goodput),
            panel("p99 of those answers, ms", patience, &|it| {
                results.millis(it.p99())
            }),
        ],
    }
}
