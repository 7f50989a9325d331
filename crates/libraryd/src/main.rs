//! The `libraryd` command.

use std::process::ExitCode;

use clap::Parser;
use libraryd::settings::Settings;
use libraryd::{import, serve};

/// A lending service on SQLite or PostgreSQL.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Serve the HTTP API
    Serve(Settings),
    /// Add the books in a CSV or TSV file to the catalogue
    Import(import::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(settings) => serve::run(&settings),
        Command::Import(args) => import::run(args),
    };
    // These are faults of the input, which a backtrace would only bury.
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
