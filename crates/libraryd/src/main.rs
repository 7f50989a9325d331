//! The `libraryd` command.

use std::process::ExitCode;

use clap::Parser;
use libraryd::settings::Settings;
use libraryd::{copy, export, import, serve};

/// A lending service on SQLite or PostgreSQL.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Serve the HTTP API
    Serve(Settings),
    /// Add the books in a CSV file or a workbook to the catalogue
    Import(import::Args),
    /// Write the catalogue to standard output, as CSV
    Export(export::Args),
    /// Copy everything to a new SQLite file or an empty PostgreSQL database
    Copy(copy::Args),
    #[command(hide = true)]
    ConvertWorkbook,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(settings) => serve::run(&settings),
        Command::Import(args) => import::run(args),
        Command::Export(args) => export::run(args),
        Command::Copy(args) => copy::run(args),
        Command::ConvertWorkbook => import::convert_workbook(),
    };
    // These are faults of the input, which a backtrace would only bury.
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
