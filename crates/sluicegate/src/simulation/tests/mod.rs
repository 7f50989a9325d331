//! What the gate achieves over time. Times are in seconds.

mod deadlines;
mod estimates;
mod fairness;
mod faults;
mod no_harm;
mod requests;
mod targets;
mod threads;

use super::*;
use scenes::{Fate, Leaving, Shape, Source};

const MS: f64 = 0.001;
const ENDLESS: f64 = f64::INFINITY;

/// Every way to use a pool of fixed size.
const ALL_WAYS: [Setup; 4] = [PLAIN, ONE_KEY, KEYED, IN_REQUESTS];

/// Asserts that `value` is at least `least`, and otherwise says so with the rest.
macro_rules! assert_at_least {
    ($value:expr, $least:expr $(, $context:expr)*) => {{
        let (value, least): (f64, f64) = ($value, $least);
        assert!(value >= least, "{value} is under {least}: {:?}", ($(&$context,)*));
    }};
}
use assert_at_least;

/// Prints each figure, and then asserts that none is under its least.
fn check(rows: Vec<(String, f64, f64)>) {
    for (name, figure, least) in &rows {
        let mark = if figure < least { " MISSED" } else { "" };
        println!("{name}: {:.2}%{mark}", 100.0 * figure);
    }
    assert!(rows.iter().all(|(_, figure, least)| figure >= least));
}
