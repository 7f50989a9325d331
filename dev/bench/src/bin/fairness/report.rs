//! The tables and the chart.

use scenes::Leaving::{Deadline, Seen};
use scenes::{Scene, fairness};
use sluicegate_bench::player::Contestant::{self, Default, Keyed, Permits};
use sluicegate_bench::{Axis, Chart, Panel, Table, figure, most, percent};

use crate::score::{Score, Trials};

pub(crate) const WORKERS: usize = 8;
/// With as many permits as there are workers, one tenant can use the whole pool.
const ALL_PERMITS: Contestant = Permits(WORKERS);
const HALF_PERMITS: Contestant = Permits(WORKERS / 2);
/// The flooder's loads in the chart.
const LOADS: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 5.0, 10.0];

pub(crate) fn served(trials: &Trials, scenes: &[Scene]) -> Table {
    let mut table = Table::new([
        "Scene",
        "Keys",
        "Keys, seen to leave",
        "Keys, 2 workers",
        "No keys",
        "8 permits",
        "4 permits",
    ]);
    for scene in scenes {
        let small = Scene {
            workers: 2,
            ..scene.clone()
        };
        let served =
            |scene, contestant, leaving| percent(trials.score(scene, contestant, leaving).served);
        table.row([
            scene.name.clone(),
            served(scene, Keyed, Deadline),
            served(scene, Keyed, Seen),
            served(&small, Keyed, Deadline),
            served(scene, Default, Deadline),
            served(scene, ALL_PERMITS, Deadline),
            served(scene, HALF_PERMITS, Deadline),
        ]);
    }
    table
}

pub(crate) fn costs(trials: &Trials, scenes: &[Scene]) -> Table {
    let mut table = Table::new([
        "Scene",
        "Keys: quiet p99 over unflooded",
        "Keys: spread",
        "Keys: goodput, %",
        "8 permits: goodput, %",
        "4 permits: goodput, %",
    ]);
    for scene in scenes {
        let [keys, all, half] =
            [Keyed, ALL_PERMITS, HALF_PERMITS].map(|it| trials.score(scene, it, Deadline));
        table.row([
            scene.name.clone(),
            figure(keys.slowdown),
            figure(keys.spread),
            percent(keys.goodput),
            percent(all.goodput),
            percent(half.goodput),
        ]);
    }
    table
}

pub(crate) fn chart(trials: &Trials, length: f64) -> Chart {
    let drawn = [Keyed, Default, ALL_PERMITS, HALF_PERMITS];
    let score =
        |contestant, load| trials.score(&fairness::slow_flood(load, length), contestant, Deadline);
    let panel = |title: &str, step: f64, value: fn(Score) -> f64| {
        let line = |contestant| {
            LOADS
                .map(|load| (load, value(score(contestant, load))))
                .to_vec()
        };
        let lines = drawn.map(line).to_vec();
        let values = lines.iter().flatten().map(|point| point.1);
        let highest = most(values.filter(|value| value.is_finite()));
        Panel {
            title: title.into(),
            highest: (highest / step).ceil() * step,
            lines,
        }
    };
    let name = |contestant| match contestant {
        Default => "sluicegate without keys".into(),
        _ => Contestant::name(contestant),
    };
    Chart {
        title: "Quiet tenants' success and latency while another tenant floods".into(),
        caption: "8 workers. Nine quiet tenants send 10 ms tasks, 45% of capacity in all; a tenth sends 100 ms tasks.".into(),
        legend: drawn.map(name).into(),
        axis: Axis {
            title: "The flooder's load, in pool capacities".into(),
            ticks: LOADS.into(),
            unit: "×",
            is_logarithmic: true,
        },
        panels: vec![
            panel("Quiet tenants served, %", 100.0, |score| 100.0 * score.served),
            panel("Their p99, × its value alone", 4.0, |score| score.slowdown),
            panel("Goodput, %", 100.0, |score| 100.0 * score.goodput),
        ],
    }
}
