//! The `libraryd` command.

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

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Serve(settings) => serve::run(&settings),
        Command::Import(args) => import::run(args),
    }
}
