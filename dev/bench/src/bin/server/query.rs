//! The CPU that each contestant adds to a request over sockets, and the request's latency.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use http::Request;
use pico_args::Arguments;
use sluicegate_bench::{
    Table, core_round_trip, count, counts, figure, hardware, interleave, median, percentile,
};
use tokio::runtime::Builder;
use tokio::sync::Semaphore;

use crate::books::{self, BOOKS, INLINE, KEYED, OURS, PEER, Service};
use crate::client::Connection;
use crate::process::{self, Server};

pub(crate) const SERVE: &str = "serve-query";

/// In place of a number of workers.
const NOTHING_SET: &str = "unset";

/// Bounds on a cache line's round trip between two cores, in nanoseconds.
type Trip = RangeInclusive<f64>;
const LONGEST_WAIT_FOR_TRIP: Duration = Duration::from_secs(300);
/// However short a sample is, its server has this long to start threads and open their connections.
const WARM_UP: Duration = Duration::from_millis(250);
/// What the peer can answer is the median of so many samples.
const CAPACITY_SAMPLES: usize = 5;

#[derive(Clone, Copy)]
struct Sample {
    rate: f64,
    /// For each request.
    context_switches: f64,
    /// These are in microseconds.
    cpu: f64,
    p50: f64,
    p99: f64,
}

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let sizes = counts(&mut arguments, "--workers", &[2, 8])?;
    let loads = counts(&mut arguments, "--loads", &[100, 60, 20])?;
    let connections = count(&mut arguments, "--connections", 64)?;
    let rounds = count(&mut arguments, "--rounds", 7)?;
    let window = Duration::from_millis(count(&mut arguments, "--millis", 500)? as u64);
    let trip = match counts(&mut arguments, "--trip", &[])?[..] {
        [] => None,
        [least, most] => Some(least as f64..=most as f64),
        _ => bail!("--trip takes two numbers"),
    };
    let mut contestants = process::contestants(arguments, &[OURS, KEYED, PEER])?;
    contestants.insert(0, INLINE);
    let (_folder, file) = books::create()?;

    let mut table = Table::new([
        "Workers",
        "Load",
        "Blocking work on",
        "Requests a second",
        "CPU, µs",
        "Added",
        "Context switches",
        "p50, µs",
        "p99",
    ]);
    let sizes = sizes.iter().map(usize::to_string);
    for workers in [NOTHING_SET.to_owned()].into_iter().chain(sizes) {
        let sample = |who, rate| {
            let server = Server::start(&[SERVE, who, &workers, &file])?;
            sample(server, connections, rate, window, trip.as_ref())
        };
        let rates = (0..CAPACITY_SAMPLES).map(|_| Ok(sample(PEER, None)?.rate));
        let most = median(&mut rates.collect::<Result<Vec<_>>>()?);
        for &load in &loads {
            let rate = (load < 100).then_some(most * load as f64 / 100.0);
            let samples = interleave(rounds, &contestants, |who| sample(who, rate));
            let samples = samples.into_iter().map(|it| it.into_iter().collect());
            let samples: Vec<Vec<Sample>> = samples.collect::<Result<_>>()?;
            for (who, own) in contestants.iter().zip(&samples) {
                // Beside the floor of the same round, as the machine's speed drifts.
                let middle = |of: fn(&Sample, &Sample) -> f64| {
                    let pairs = own.iter().zip(&samples[0]);
                    median(&mut Vec::from_iter(pairs.map(|(it, floor)| of(it, floor))))
                };
                table.row([
                    workers.clone(),
                    format!("{load}%"),
                    who.to_string(),
                    figure(middle(|it, _| it.rate)),
                    format!("{:.1}", middle(|it, _| it.cpu)),
                    format!("{:.1}", middle(|it, floor| it.cpu - floor.cpu)),
                    format!("{:.2}", middle(|it, _| it.context_switches)),
                    format!("{:.0}", middle(|it, _| it.p50)),
                    format!("{:.0}", middle(|it, _| it.p99)),
                ]);
            }
        }
    }
    println!(
        "{table}\n{connections} connections, from a client on the same cores; medians of {rounds} \
         interleaved rounds.\n{}.",
        hardware()
    );
    Ok(())
}

fn sample(
    mut server: Server,
    connections: usize,
    rate: Option<f64>,
    window: Duration,
    trip: Option<&Trip>,
) -> Result<Sample> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let open = (0..connections).map(|_| Connection::open(server.address));
    let mut clients = runtime.block_on(try_join_all(open))?;
    let mut run = |window| {
        let began = Instant::now();
        let sends = Semaphore::new(0);
        thread::scope(|scope| {
            scope.spawn(|| pace(&sends, rate, began, window));
            runtime.block_on(load(&mut clients, &sends, rate, began))
        })
    };
    run(WARM_UP)?;
    let is_within_trip = || trip.is_none_or(|it| it.contains(&core_round_trip()));
    let give_up = Instant::now() + LONGEST_WAIT_FOR_TRIP;
    while Instant::now() < give_up {
        if !is_within_trip() {
            // A host moves a virtual CPU while it is idle.
            thread::sleep(Duration::from_millis(10));
            continue;
        }
        run(window / 4)?;
        let began = Instant::now();
        let before = server.usage()?;
        let mut latencies = run(window)?;
        let answered = latencies.len() as f64;
        let rate = answered / began.elapsed().as_secs_f64();
        let after = server.usage()?;
        let sample = Sample {
            rate,
            context_switches: (after.context_switches - before.context_switches) as f64 / answered,
            cpu: (after.cpu - before.cpu).as_secs_f64() * 1e6 / answered,
            p50: median(&mut latencies),
            p99: percentile(&mut latencies, 99.0),
        };
        if is_within_trip() {
            return Ok(sample);
        }
    }
    bail!("the round trip was not within --trip for {LONGEST_WAIT_FOR_TRIP:?}")
}

/// Lets requests be sent at an even `rate`, or freely. tokio's timer would send each millisecond's together.
fn pace(sends: &Semaphore, rate: Option<f64>, began: Instant, window: Duration) {
    match rate {
        None => {
            sends.add_permits(Semaphore::MAX_PERMITS);
            thread::sleep(window);
        }
        Some(rate) => {
            let mut sent = 0;
            while began.elapsed() < window {
                thread::sleep(Duration::from_secs_f64(1.0 / rate));
                let due = (began.elapsed().as_secs_f64() * rate) as usize;
                sends.add_permits(due - std::mem::replace(&mut sent, due));
            }
        }
    }
    sends.close();
}

/// Checks every answer, and gives the microseconds from when each request was due.
async fn load(
    clients: &mut [Connection],
    sends: &Semaphore,
    rate: Option<f64>,
    began: Instant,
) -> Result<Vec<f64>> {
    let sent = Cell::new(0.0);
    let latencies = RefCell::new(Vec::new());
    let now = || began.elapsed().as_secs_f64();
    let ask = async |(client, seed): (&mut Connection, u64)| {
        let mut rng = fastrand::Rng::with_seed(seed);
        while let Ok(permit) = sends.acquire().await {
            permit.forget();
            sent.set(sent.get() + 1.0);
            let due = rate.map_or_else(now, |rate| sent.get() / rate);
            let id = rng.u32(1..=BOOKS);
            let answer = client
                .send(Request::get(format!("/books/{id}")), "")
                .await?;
            ensure!(*answer.body() == format!("Book {id}"), "{answer:?}");
            latencies.borrow_mut().push((now() - due) * 1e6);
        }
        Ok(())
    };
    try_join_all(clients.iter_mut().zip(0..).map(ask)).await?;
    Ok(latencies.into_inner())
}

pub(crate) fn serve(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let workers = arguments.free_from_str::<String>()?.parse().ok();
    let file = arguments.free_from_str::<String>()?.leak();
    let service = Service::new(&who, workers, file, Builder::new_multi_thread())?;
    process::serve(&service.runtime, service.app.clone())
}
