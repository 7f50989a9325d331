//! The `libraryd` command.

use clap::Parser;
use libraryd::import;

/// A lending service on SQLite or PostgreSQL.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Add the books in a CSV or TSV file to the catalogue
    Import(import::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Import(args) => import::run(args),
    }
}
