//! A real axum server, in a process of its own, under a real client over loopback.

mod books;
mod client;
mod instructions;
mod passwords;
mod postgres;
mod process;
mod proxies;
mod proxy;
mod query;

use anyhow::{Result, bail};
use pico_args::Arguments;

const USAGE: &str = "\
Loads an axum server on sluicegate and on a plainer pool, and prints a Markdown table.

Usage: server query [OPTIONS]        The CPU that a pool adds to a SQLite point query, and the latency

  --workers 2,8       The pool sizes, besides none set
  --loads 100,60,20   In percent of the requests a second that `spawn_blocking` can answer
  --connections 64    Each has one request at a time
  --rounds 7          Samples for each cell, of which the median is shown
  --millis 500        The length of a sample
  --trip LEAST,MOST   Keep a sample only if a cache line's round trip between cores takes so many
                      nanoseconds before and after it. In a virtual machine it changes severalfold
  --pools A,B         Only contestants whose name contains one of these

Usage: server instructions [OPTIONS] The instructions that it adds. It needs `valgrind`

  --plain N           Fail if sluicegate adds over a tenth more than N
  --keyed N           The same with keys

Usage: server passwords [OPTIONS]    Goodput of password hashing under clients that disconnect

  --seconds 10        The length of each of the six trials
  --pools A,B         As above

Usage: server postgres [OPTIONS]     A limiter around async queries, while one tenant floods. It needs `initdb`

  --seconds 15        The length of each of the three trials
  --least N           Fail if goodput, or the quiet tenants' share that is served, is under N percent
  --pools A,B         As above

Usage: server proxies [OPTIONS]      Goodput of the README's server: direct, and behind HAProxy and nginx

  --seconds 60        The length of each of the two batches of trials
  --millis 10         How long a request's work sleeps; raise it if requests are sent late
  --patience 0.5      The seconds after which a client disconnects

  It needs `haproxy` and `nginx` on the PATH, and starts and ends them itself.
";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    match arguments.subcommand()?.as_deref() {
        Some("query") => query::measure(arguments),
        Some("instructions") => instructions::measure(arguments),
        Some(instructions::SEND) => instructions::send(arguments),
        Some("passwords") => passwords::measure(arguments),
        Some("postgres") => postgres::measure(arguments),
        Some(postgres::SERVE) => postgres::serve(arguments),
        Some("proxies") => proxies::measure(arguments),
        Some(proxies::SERVE) => proxies::serve(arguments),
        Some(query::SERVE) => query::serve(arguments),
        Some(passwords::SERVE) => passwords::serve(arguments),
        _ => bail!("{USAGE}"),
    }
}
