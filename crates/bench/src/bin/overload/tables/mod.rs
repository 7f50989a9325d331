//! The tables. A figure of sluicegate's that misses its target is bold.

mod deadlines;
mod leaving;
mod peers;

use sluicegate_bench::Table;

use crate::results::Results;

type Write = fn(&Results) -> Table;

pub(crate) const ALL: &[(&str, Write)] = &[
    ("Callers who leave", leaving::goodput),
    ("Below capacity", leaving::calm),
    ("Requests of several steps", leaving::steps),
    ("Rare slow tasks", leaving::lopsided),
    ("Held-out workloads", leaving::held_out),
    ("Tasks with deadlines", deadlines::targets),
    ("Peers", peers::table),
];

/// The offered loads that count as far over capacity.
const FAR_OVER: [f64; 3] = [2.0, 5.0, 10.0];
const JUST_OVER: f64 = 1.2;
const NEARLY_FULL: f64 = 0.9;

/// The least goodput, in percent.
const GOODPUT: f64 = 95.0;
/// A percentage of requests that is as good as none.
const HARDLY_ANY: f64 = 0.1;

pub(crate) fn judged(text: String, is_met: bool) -> String {
    if is_met { text } else { format!("**{text}**") }
}

fn at_least(target: f64, value: f64) -> String {
    judged(format!("{value:.1}"), value >= target)
}

fn hardly_any(percent: f64) -> String {
    judged(format!("{percent:.2}"), percent < HARDLY_ANY)
}

fn run_times(time: f64) -> String {
    if time.is_finite() {
        format!("{time:.0}")
    } else {
        ">80".into()
    }
}
