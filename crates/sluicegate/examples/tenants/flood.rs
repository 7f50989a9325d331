//! Overloads the service on loopback. Calls arrive at random, whatever became of earlier ones, and
//! each has a connection of its own.

use crate::Exit;
use crate::service::{CHUNKS, DB_THREADS, QUERY, SHARDS};
use std::collections::HashSet;
use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

pub(crate) const LENGTH: Duration = Duration::from_secs(20);

/// A client disconnects if it does not have its whole answer after this long.
const PATIENCE: Duration = Duration::from_secs(2);

/// What each tenant asks of `db`, the busier pool, over its capacity. It comes to 3.
const TENANTS: [(&str, f64); 5] = [
    (FLOODER, 2.6),
    ("a", 0.1),
    ("b", 0.1),
    ("c", 0.1),
    ("d", 0.1),
];
const FLOODER: &str = "flooder";

/// Each route, and how many queries it makes. Every tenant calls them all equally often.
const ROUTES: [(&str, u32); 5] = [
    ("quote", 2),
    ("invoice", 1),
    ("search", SHARDS),
    ("export", CHUNKS),
    (JOB, 1),
];
const JOB: &str = "reindex";

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// The whole answer came in time. A job must also have run.
    Served,
    /// A 503.
    Refused,
    /// Another error status, or a job that was accepted and did not run.
    Failed,
    /// The client disconnected.
    Late,
    /// The server hung up before the end of a 200, perhaps before it had flushed the head.
    BrokeOff,
}

struct Call {
    id: u64,
    tenant: &'static str,
    route: &'static str,
    queries: u32,
    outcome: Outcome,
    ended: Duration,
}

/// Starts the service, floods it for `length`, and stops it.
pub(crate) async fn run(length: Duration) -> Exit<Report> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = listener.local_addr()?;
    let (jobs, mut ended) = mpsc::unbounded_channel();
    let (stop, stopped) = oneshot::channel::<()>();
    let (exit, calls) = tokio::join!(
        crate::serve(listener, jobs, async { _ = stopped.await }),
        async {
            let _stop_on_drop = stop;
            offer(server, length).await
        }
    );
    exit?;
    let mut calls = calls?;
    let mut done = HashSet::new();
    while let Some((id, outcome)) = ended.recv().await {
        done.extend(outcome.ok().map(|()| id));
    }
    for call in &mut calls {
        if call.route == JOB && call.outcome == Outcome::Served && !done.contains(&call.id) {
            call.outcome = Outcome::Failed;
        }
    }
    Ok(Report { calls, length })
}

async fn offer(server: SocketAddr, length: Duration) -> io::Result<Vec<Call>> {
    let mut random = fastrand::Rng::with_seed(1);
    let round = QUERY * ROUTES.iter().map(|(_, queries)| queries).sum();
    let mut arrivals = Vec::new();
    for (tenant, load) in TENANTS {
        let mean_gap = round.div_f64(load * DB_THREADS as f64);
        for route in ROUTES {
            let mut at = Duration::ZERO;
            let times = std::iter::repeat_with(|| {
                at += mean_gap.mul_f64(-(1.0 - random.f64()).ln());
                at
            });
            arrivals.extend(
                times
                    .take_while(|at| *at < length)
                    .map(|at| (at, tenant, route)),
            );
        }
    }
    arrivals.sort();

    let began = Instant::now();
    let mut clients = JoinSet::new();
    for (id, (at, tenant, (route, queries))) in (0..).zip(arrivals) {
        sleep_until(began + at).await;
        let target = match route {
            JOB => format!("POST /{route}/{id}"),
            _ => format!("GET /{route}"),
        };
        clients.spawn(async move {
            let answer = timeout_at(began + at + PATIENCE, ask(server, &target, tenant)).await;
            let outcome = answer.unwrap_or(Ok(Outcome::Late))?;
            let ended = began.elapsed();
            Ok(Call {
                id,
                tenant,
                route,
                queries,
                outcome,
                ended,
            })
        });
    }
    clients.join_all().await.into_iter().collect()
}

async fn ask(server: SocketAddr, target: &str, tenant: &str) -> io::Result<Outcome> {
    let mut socket = TcpStream::connect(server).await?;
    let call = format!(
        "{target} HTTP/1.1\r\nhost: test\r\nx-tenant: {tenant}\r\nconnection: close\r\n\r\n"
    );
    socket.write_all(call.as_bytes()).await?;
    let mut answer = String::new();
    let closed = socket.read_to_string(&mut answer).await;
    let is_cut =
        answer.contains("transfer-encoding: chunked") && !answer.ends_with("\r\n0\r\n\r\n");
    Ok(match answer.split(' ').nth(1) {
        Some("200" | "202") if closed.is_ok() && !is_cut => Outcome::Served,
        Some("200" | "202") | None => Outcome::BrokeOff,
        Some("503") => Outcome::Refused,
        Some(_) => Outcome::Failed,
    })
}

pub(crate) struct Report {
    calls: Vec<Call>,
    length: Duration,
}

impl Report {
    /// The time that the calls which `matter` need of `db`, over what it had.
    fn load(&self, matter: impl Fn(&&Call) -> bool) -> f64 {
        let queries: u32 = self.calls.iter().filter(matter).map(|it| it.queries).sum();
        (QUERY * queries).div_duration_f64(self.length) / DB_THREADS as f64
    }

    /// Answers that came after the flood had ended are left out, as that time is.
    fn goodput(&self) -> f64 {
        self.load(|it| it.outcome == Outcome::Served && it.ended <= self.length)
    }

    fn count(&self, matter: impl Fn(&&Call) -> bool) -> usize {
        self.calls.iter().filter(matter).count()
    }

    fn quiet_served(&self, route: &str) -> f64 {
        let is_quiet = |it: &&Call| it.route == route && it.tenant != FLOODER;
        let served = self.count(|it| is_quiet(it) && it.outcome == Outcome::Served);
        served as f64 / self.count(is_quiet) as f64
    }

    fn broke_off(&self) -> usize {
        self.count(|it| it.outcome == Outcome::BrokeOff)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Outcome::{BrokeOff, Failed, Late, Refused, Served};
        writeln!(
            f,
            "{:.2}x of capacity for {:?}",
            self.load(|_| true),
            self.length
        )?;
        writeln!(f, "goodput: {:.1}%", 100.0 * self.goodput())?;
        for (route, _) in ROUTES {
            let share = 100.0 * self.quiet_served(route);
            writeln!(f, "quiet calls served on /{route}: {share:.1}%")?;
        }
        writeln!(f, "200s that broke off: {}\n", self.broke_off())?;
        writeln!(f, "{:16}   served  refused   failed     late    broke", "")?;
        for (who, floods) in [("quiet", false), (FLOODER, true)] {
            for (route, _) in ROUTES {
                write!(f, "{who:8}{route:8}")?;
                let in_row = |it: &Call| it.route == route && (it.tenant == FLOODER) == floods;
                for outcome in [Served, Refused, Failed, Late, BrokeOff] {
                    write!(
                        f,
                        "{:9}",
                        self.count(|it| in_row(it) && it.outcome == outcome)
                    )?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "takes 20 s of real time"]
    async fn one_flooder_harms_neither_goodput_nor_the_other_tenants() {
        let report = run(LENGTH).await.unwrap();
        assert!(report.load(|_| true) >= 2.8, "{report}");
        assert!(report.goodput() >= 0.9, "{report}");
        for (route, _) in ROUTES {
            assert!(report.quiet_served(route) >= 0.99, "{report}");
        }
        assert_eq!(report.broke_off(), 0, "{report}");
    }
}
