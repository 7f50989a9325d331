//! The log, on standard error.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal};
use std::panic;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::settings::LogFormat;

pub(super) fn start(level: LevelFilter, format: LogFormat) {
    // Below `warn`, the database client would log the values in each query.
    let filter = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("libraryd", level)
        .with_target("sluicegate", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // Reporting a closed log to that same log would panic.
        .log_internal_errors(false)
        .with_thread_names(true)
        .with_target(false);
    let lines = match format {
        LogFormat::Text if io::stderr().is_terminal() => lines.boxed(),
        LogFormat::Text => lines.with_ansi(false).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();

    // The hook runs on the thread that panics, so its line has the request's id.
    panic::set_hook(Box::new(|panic| {
        let backtrace =
            Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
        tracing::error!(
            at = panic.location().map(tracing::field::display),
            cause = panic.payload_as_str(),
            backtrace = backtrace.map(tracing::field::display),
            "panicked",
        );
    }));
}
