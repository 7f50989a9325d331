//! `libraryd copy`: the backup, and the move from one kind of store to the other.

use std::io::{self, Write};

use anyhow::Context;

use crate::settings::DatabaseArg;
use crate::store::Database;

/// What to copy, and where to.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A SQLite file that does not exist yet, or the postgres:// URL of an empty database
    // Parsed later, because clap's error would repeat a password.
    destination: String,
    #[command(flatten)]
    database: DatabaseArg,
}

/// Copies one snapshot of the whole database.
pub fn run(args: Args) -> anyhow::Result<()> {
    let source = &args.database.database;
    let destination = args.destination.parse::<Database>();
    let destination = destination
        .map_err(anyhow::Error::msg)
        .context("invalid destination")?;
    let tables = source
        .copy_to(&destination)
        .with_context(|| format!("cannot copy {source} to {destination}"))?;
    let shown = tables
        .iter()
        .filter(|(table, _)| ["books", "members", "loans"].contains(table));
    let counts = Vec::from_iter(shown.map(|(table, rows)| format!("{table} {rows}")));
    _ = writeln!(
        io::stdout(),
        "copied {source} to {destination}: {}",
        counts.join(", ")
    );
    Ok(())
}
