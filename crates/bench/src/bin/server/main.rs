//! A real axum server, in a process of its own, under a real client over loopback.

mod client;
mod passwords;
mod process;
mod query;

use anyhow::{Result, bail};
use pico_args::Arguments;

const USAGE: &str = "\
Loads an axum server on sluicegate and on spawn_blocking, and prints a Markdown table.

Usage: server query [OPTIONS]        Requests a second, and CPU for each, of a SQLite point query

  --workers 2,8       The pool sizes
  --connections 64    Each sends one request after another
  --rounds 7          Samples for each cell, of which the median is shown
  --millis 500        The length of a sample
  --pools A,B         Only contestants whose name contains one of these

Usage: server passwords [OPTIONS]    Goodput of password hashing under clients that disconnect

  --seconds 10        The length of each of the six trials
  --pools A,B         As above
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    match arguments.subcommand()?.as_deref() {
        Some("query") => query::measure(arguments),
        Some("passwords") => passwords::measure(arguments),
        Some(query::SERVE) => query::serve(arguments),
        Some(passwords::SERVE) => passwords::serve(arguments),
        _ => bail!("{USAGE}"),
    }
}
