//! Times libraryd on a generated catalogue. results/libraryd.md has the method and the figures.

mod data;
mod flood;
mod history;
mod http;
mod import;
mod overload;
mod peer;
mod routes;
mod search;
mod setup;
mod slips;
mod times;
mod words;

use clap::Parser;

use http::Server;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    setup: setup::Setup,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Import against the database's own bulk load. It leaves the catalogue that the others use
    Import,
    /// Ranked search against a LIKE scan
    Search(search::Args),
    /// How often, and how quickly, a mistyped search leads to the book
    Slips(slips::Args),
    /// Goodput at several times the search capacity
    Overload(overload::Args),
    /// What others get beside one client's flood of costly searches
    Flood(flood::Args),
    /// Give the catalogue members, loans and an audit trail, once, for `routes`
    History,
    /// The latency of each route
    Routes,
}

fn main() -> anyhow::Result<()> {
    let Cli { setup, benchmark } = Cli::parse();
    match benchmark {
        Benchmark::Import => import::run(&setup),
        Benchmark::Search(args) => search::run(&setup, &args),
        Benchmark::Slips(args) => slips::run(&setup, &args),
        Benchmark::Overload(args) => {
            on_one_thread(overload::run(&setup, Server::start(&setup)?, &args))
        }
        Benchmark::Flood(args) => on_one_thread(flood::run(&setup, Server::start(&setup)?, &args)),
        Benchmark::History => history::add(&setup),
        Benchmark::Routes => on_one_thread(routes::run(&setup, Server::start(&setup)?)),
    }
}

fn on_one_thread(client: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio::task::LocalSet::new().block_on(&runtime, client)
}
