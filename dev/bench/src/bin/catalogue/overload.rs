//! Searches at several times the server's capacity, while one member borrows and returns.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};

use crate::data::Catalogue;
use crate::http::{self, Connection, Server};
use crate::setup::{Setup, megabytes};
use crate::times::Times;

/// The server's default time-out. An answer that takes longer is not goodput.
const IN_TIME: Duration = Duration::from_secs(2);
const GIVE_UP: Duration = Duration::from_secs(10);
const BETWEEN_LOANS: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The overload, as a multiple of the peak
    #[arg(long, default_value_t = 5.0)]
    factor: f64,
    /// How long the overload lasts. Each run that finds the peak takes a tenth of this
    #[arg(long, default_value_t = 30)]
    seconds: u64,
}

#[derive(Clone, Copy)]
enum Load {
    /// So many clients, each of which waits for its answer.
    Closed(usize),
    /// Poisson arrivals at this rate, whatever the answers.
    Open(f64),
}

/// What the tasks of one run share.
struct Run {
    address: SocketAddr,
    searches: Rc<[String]>,
    end: Instant,
    idle: RefCell<Vec<Connection>>,
    tally: RefCell<Tally>,
}

#[derive(Default)]
struct Tally {
    sent: usize,
    /// Answers in time that came before the end of the run.
    good: usize,
    served: Times,
    refused: Times,
    other: usize,
    writes: Times,
    failed_writes: usize,
}

pub(crate) async fn run(setup: &Setup, server: Server, args: &Args) -> anyhow::Result<()> {
    let searches = Catalogue::new(setup.books).searches(20_000, 2);
    let searches: Rc<[_]> = searches
        .iter()
        .map(|search| http::search(&search.q))
        .collect();
    let long = Duration::from_secs(args.seconds);

    println!(
        "| Load | Sent/s | Goodput/s | p50 ms | p99 ms | 503s | 503 p99 ms | Other answers \
         | Borrows and returns | Failed | Their p99 ms | MB at each quarter |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let closed =
        async |clients| measure(&server, &searches, Load::Closed(clients), long / 10).await;
    let mut peak = 0_f64;
    for clients in [2, 4, 16, 64] {
        peak = peak.max(closed(clients).await?);
    }
    let goodput = measure(&server, &searches, Load::Open(args.factor * peak), long).await?;
    println!("goodput is {:.1}% of the peak", 100.0 * goodput / peak);
    Ok(())
}

/// Prints a row, and returns the goodput.
async fn measure(
    server: &Server,
    searches: &Rc<[String]>,
    load: Load,
    time: Duration,
) -> anyhow::Result<f64> {
    let run = Rc::new(Run {
        address: server.address,
        searches: Rc::clone(searches),
        end: Instant::now() + time,
        idle: RefCell::default(),
        tally: RefCell::default(),
    });
    let memory = async {
        let mut samples = Vec::new();
        for _ in 0..4 {
            sleep(time / 4).await;
            samples.push(format!("{:.0}", megabytes(server.process.id(), "VmRSS")?));
        }
        Ok(samples.join(", "))
    };
    let ((), (), memory) = tokio::try_join!(run.offer(load), run.lend(), memory)?;

    let mut tally = run.tally.take();
    let per_second = |count: usize| count as f64 / time.as_secs_f64();
    let name = match load {
        Load::Closed(clients) => format!("{clients} clients"),
        Load::Open(_) => "open loop".into(),
    };
    println!(
        "| {name} | {:.0} | {:.0} | {:.1} | {:.1} | {} | {:.1} | {} | {} | {} | {:.1} | {memory} |",
        per_second(tally.sent),
        per_second(tally.good),
        tally.served.ms(50),
        tally.served.ms(99),
        tally.refused.len(),
        tally.refused.ms(99),
        tally.other,
        tally.writes.len(),
        tally.failed_writes,
        tally.writes.ms(99),
    );
    Ok(per_second(tally.good))
}

impl Run {
    async fn offer(self: &Rc<Self>, load: Load) -> anyhow::Result<()> {
        let mut tasks = JoinSet::new();
        match load {
            Load::Closed(clients) => {
                for run in std::iter::repeat_n(Rc::clone(self), clients) {
                    tasks.spawn_local(async move {
                        while Instant::now() < run.end {
                            run.search(Instant::now()).await;
                        }
                    });
                }
            }
            Load::Open(rate) => {
                let mut rng = fastrand::Rng::with_seed(3);
                let mut due = Instant::now();
                while due < self.end {
                    if due > Instant::now() {
                        sleep_until(due.into()).await;
                    }
                    let run = Rc::clone(self);
                    tasks.spawn_local(async move { run.search(due).await });
                    tasks.try_join_next().transpose()?;
                    due += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / rate);
                }
            }
        }
        tasks.join_all().await;
        Ok(())
    }

    /// Sends the next search, and times it from when it was `due`.
    async fn search(&self, due: Instant) {
        let request = &self.searches[self.tally.borrow().sent % self.searches.len()];
        self.tally.borrow_mut().sent += 1;
        let exchange = async {
            let idle = self.idle.borrow_mut().pop();
            let mut connection = match idle {
                Some(connection) if !connection.is_closed() => connection,
                _ => Connection::open(self.address).await?,
            };
            let status = connection.send(request).await?;
            self.idle.borrow_mut().push(connection);
            anyhow::Ok(status)
        };
        let status = timeout(GIVE_UP, exchange).await;
        let mut tally = self.tally.borrow_mut();
        let took = due.elapsed();
        match status {
            Ok(Ok(200)) => {
                tally.good += usize::from(took <= IN_TIME && due + took <= self.end);
                tally.served.push(took);
            }
            Ok(Ok(503)) => tally.refused.push(took),
            other => {
                tally.other += 1;
                if tally.other == 1 {
                    eprintln!("first other answer: {other:?}");
                }
            }
        }
    }

    async fn lend(&self) -> anyhow::Result<()> {
        let mut connection = Connection::open(self.address).await?;
        let member = connection
            .create("/api/members", r#"{"name":"Reader"}"#)
            .await?;
        let body = format!(r#"{{"bookId":1,"memberId":{member}}}"#);
        let borrow = http::request("POST /api/loans", "", &body);
        while Instant::now() < self.end {
            if self.write(&mut connection, &borrow).await? {
                let line = format!("POST /api/loans/{}/return", connection.id()?);
                self.write(&mut connection, &http::request(&line, "", ""))
                    .await?;
            }
            sleep(BETWEEN_LOANS).await;
        }
        Ok(())
    }

    /// Returns whether it succeeded.
    async fn write(&self, connection: &mut Connection, request: &str) -> anyhow::Result<bool> {
        let start = Instant::now();
        let failed = connection.send(request).await? >= 300;
        let mut tally = self.tally.borrow_mut();
        tally.writes.push(start.elapsed());
        tally.failed_writes += usize::from(failed);
        Ok(!failed)
    }
}
