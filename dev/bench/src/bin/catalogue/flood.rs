//! What other readers get while one client floods the server with costly searches.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::data::Catalogue;
use crate::http::{self, Connection, Server};
use crate::setup::Setup;
use crate::times::Times;

const COSTLY: &str = "a b c d e f g h i j k l m n o p q r s t u v w x y z";
const ANOTHER_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
/// Between the starts of one reader's requests, unless an answer takes longer.
const PACE: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Connections that search again as soon as they are answered or refused
    #[arg(long, default_value_t = 256)]
    connections: usize,
    /// How long the flood lasts
    #[arg(long, default_value_t = 20)]
    seconds: u64,
}

#[derive(Default)]
struct Tally {
    sent: usize,
    served: Times,
}

pub(crate) async fn run(setup: &Setup, server: Server, args: &Args) -> anyhow::Result<()> {
    let searches = Catalogue::new(setup.books).searches(1_000, 4);
    let searches = Vec::from_iter(searches.iter().map(|search| http::search(&search.q)));
    let with_token = searches.iter().map(|search| {
        let (line, _) = search.split_once(" HTTP/").unwrap_or_default();
        http::request(line, "", "")
    });
    let ids = (0..1_000).map(|n| 1 + n * 7_919 % (setup.books / 2));
    let look_ups = ids.map(|id| format!("GET /api/books/{id} HTTP/1.1\r\nhost: bench\r\n\r\n"));
    let own = Ipv4Addr::LOCALHOST;
    let readers = [
        (
            "Look-ups by id, from the flood's address",
            own,
            look_ups.collect(),
        ),
        (
            "Searches with the token, from the flood's address",
            own,
            with_token.collect(),
        ),
        ("Searches from another address", ANOTHER_ADDRESS, searches),
    ];

    let to = server.address;
    let end = Instant::now() + Duration::from_secs(args.seconds);
    let mut flood = JoinSet::new();
    for _ in 0..args.connections {
        flood.spawn_local(ask(
            own,
            to,
            vec![http::search(COSTLY)],
            Duration::ZERO,
            end,
        ));
    }
    let readers = readers.map(|(name, from, requests)| {
        (
            name,
            tokio::task::spawn_local(ask(from, to, requests, PACE, end)),
        )
    });

    println!("| Requests | Sent | Served, % | p50 ms | p99 ms |\n|---|--:|--:|--:|--:|");
    for (name, reader) in readers {
        let Tally { sent, mut served } = reader.await??;
        let share = 100.0 * served.len() as f64 / sent as f64;
        println!(
            "| {name} | {sent} | {share:.1} | {:.1} | {:.1} |",
            served.ms(50),
            served.ms(99)
        );
    }
    let flood = flood
        .join_all()
        .await
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    let sent: usize = flood.iter().map(|tally| tally.sent).sum();
    let served: usize = flood.iter().map(|tally| tally.served.len()).sum();
    println!(
        "| The flood | {sent} | {:.1} | | |",
        100.0 * served as f64 / sent as f64
    );
    Ok(())
}

async fn ask(
    from: Ipv4Addr,
    to: SocketAddr,
    requests: Vec<String>,
    pace: Duration,
    end: Instant,
) -> anyhow::Result<Tally> {
    let mut connection = Connection::open_from(from, to).await?;
    let mut tally = Tally::default();
    for request in requests.iter().cycle().take_while(|_| Instant::now() < end) {
        let began = Instant::now();
        tally.sent += 1;
        if connection.send(request).await? == 200 {
            tally.served.push(began.elapsed());
        }
        if let Some(rest) = pace.checked_sub(began.elapsed()) {
            sleep(rest).await;
        }
    }
    Ok(tally)
}
