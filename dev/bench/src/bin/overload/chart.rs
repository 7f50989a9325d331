//! Goodput and p99 against offered load.

use scenes::Leaving::{Deadline, Seen};
use scenes::Selection;
use scenes::overload::{BURST, PATIENCE, RUN};
use sluicegate_bench::player::Contestant;
use sluicegate_bench::{Axis, Chart, Panel};

use crate::trials::{Entry, Trials, WORKERS, name};

const LOADS: [f64; 6] = [0.3, 0.9, 1.5, 2.0, 5.0, 10.0];
const LINES: [Entry; 6] = [
    (Contestant::Default, Deadline),
    (Contestant::Default, Seen),
    (Contestant::Tower(2), Seen),
    (Contestant::Little(2), Seen),
    (Contestant::Semaphore, Seen),
    (Contestant::Bare, Seen),
];

pub(crate) fn draw(trials: &Trials) -> Chart {
    let panel = |title: &str, highest, value: fn(Selection) -> f64| {
        let point = |entry, load| (load, value(trials.at(entry, load).later()));
        let lines = LINES.map(|entry| LOADS.map(|load| point(entry, load)).to_vec());
        Panel {
            title: title.into(),
            highest,
            lines: lines.into(),
        }
    };
    let legend = |entry| format!("{} ({})", name(entry), trials.served_of_burst(entry));
    let run = 1e3 * RUN;
    let patience = 1e3 * PATIENCE;
    Chart {
        title: "Goodput and p99 latency against offered load".into(),
        caption: format!(
            "{WORKERS} workers, exponential run times of {run} ms, callers who give up after {patience} ms. \
             In brackets: served of a burst of {BURST}."
        ),
        legend: LINES.map(legend).into(),
        axis: Axis {
            title: "offered load, as a multiple of capacity".into(),
            ticks: vec![0.3, 1.0, 2.0, 5.0, 10.0],
            unit: "×",
            is_logarithmic: true,
        },
        panels: vec![
            panel("Answers in time, % of capacity", 100.0, |it| {
                100.0 * it.goodput()
            }),
            panel("p99 of those answers, ms", patience, |it| 1e3 * it.p99()),
        ],
    }
}
