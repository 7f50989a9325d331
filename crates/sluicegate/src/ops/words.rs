//! Figures as they are written in a sentence.

use crate::Stats;
use std::time::Duration;

pub(super) fn time(span: Duration) -> String {
    let seconds = span.as_secs_f64();
    let (value, unit) = match seconds {
        ..0.001 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..120.0 => (seconds, "s"),
        _ => (seconds / 60.0, "min"),
    };
    format!("{}\u{a0}{unit}", number(value))
}

/// One decimal below 10, unless it is zero.
pub(super) fn number(value: f64) -> String {
    let scale = if value < 10.0 { 10.0 } else { 1.0 };
    ((value * scale).round() / scale).to_string()
}

pub(super) fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    let ending = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// What a running task takes up.
pub(super) fn thread(stats: &Stats) -> &'static str {
    if stats.is_limiter { "permit" } else { "thread" }
}

pub(super) fn pool(stats: &Stats) -> &'static str {
    if stats.is_limiter { "limiter" } else { "pool" }
}
