//! The tables and the chart.

use sluicegate_bench::{Axis, Chart, Panel, Table, figure, most};

use crate::contestants::Contestant;
use crate::scenes::{CHART_CAPTION, LOADS};
use crate::trial::{Match, Score};

pub(crate) type Row<'a> = (Match<'a>, Vec<Score>);

pub(crate) const LEGEND: &str = "\
Each cell: the quiet callers' success in %, their p99 over its value with no flood, and goodput in %. \
In brackets: the flooders' worker time, most over least.";

pub(crate) fn table(rows: &[Row]) -> Table {
    let names = Contestant::ALL.map(Contestant::name);
    let mut table = Table::new(["Scene", "Workers"].into_iter().chain(names));
    for (played, scores) in rows {
        let cells = scores.iter().map(|score| {
            let spread = match played.scene.flooders.len() {
                1 => String::new(),
                _ => format!(" ({:.2})", score.spread),
            };
            // Rounded down, so that 100 means every one.
            let success = (score.success * 10.0).floor() / 10.0;
            format!(
                "{success} / {} / {:.0}{spread}",
                figure(score.slowdown),
                score.goodput
            )
        });
        table.row(
            [played.scene.name.clone(), played.workers.to_string()]
                .into_iter()
                .chain(cells),
        );
    }
    table
}

/// `rows` has one for each of [`LOADS`].
pub(crate) fn chart(rows: &[Row]) -> Chart {
    let drawn = [
        (Contestant::Keys, "sluicegate with keys"),
        (Contestant::Plain, "sluicegate without keys"),
        (Contestant::Semaphores, "spawn_blocking, 8 permits a tenant"),
        (
            Contestant::HalfSemaphores,
            "spawn_blocking, 4 permits a tenant",
        ),
    ];
    let panel = |title: &str, step: f64, value: fn(&Score) -> f64| {
        let line = |(contestant, _)| {
            let values = rows.iter().map(|row| value(&row.1[contestant as usize]));
            LOADS.into_iter().zip(values).collect::<Vec<_>>()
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
    Chart {
        title: "Quiet tenants' success and latency while another tenant floods".into(),
        caption: CHART_CAPTION.into(),
        legend: drawn.map(|line| line.1.into()).into(),
        axis: Axis {
            title: "The flooder's load, in pool capacities".into(),
            ticks: LOADS.into(),
            unit: "×",
            is_logarithmic: true,
        },
        panels: vec![
            panel("Quiet tenants served, %", 100.0, |score| score.success),
            panel("Their p99, × its value alone", 4.0, |score| score.slowdown),
            panel("Goodput, %", 100.0, |score| score.goodput),
        ],
    }
}
