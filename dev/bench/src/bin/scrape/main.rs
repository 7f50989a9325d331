//! What it costs a saturated pool to be watched.
//!
//! Ten times a second, a client fetches both the Prometheus metrics and the live page's data over
//! loopback HTTP. Client and server share the process, and so the CPUs, with the pool.
//!
//! `scrape [--rounds N] [PART OF A CASE'S NAME]`

mod watcher;

use std::hint::black_box;
use std::time::{Duration, Instant};

use sluicegate::{Pool, WhenFull};
use sluicegate_bench::{Table, cores, figure, hardware, interleave, process_cpu, rest};
use watcher::{Serves, Watcher};

const SCRAPE_EVERY: Duration = Duration::from_millis(100);
const SCRAPES_A_TIMING: u32 = 2;

struct Case {
    name: &'static str,
    /// Steps of arithmetic in each task, a nanosecond or two each.
    steps: u32,
    labels: usize,
    serves: Serves,
}

const CASES: [Case; 4] = [
    Case {
        name: "empty, control",
        steps: 0,
        labels: 0,
        serves: Serves::Constant,
    },
    Case {
        name: "empty, no labels",
        steps: 0,
        labels: 0,
        serves: Serves::Pool,
    },
    Case {
        name: "CPU work, 8 labels",
        steps: 10_000,
        labels: 8,
        serves: Serves::Pool,
    },
    Case {
        name: "CPU work, 64 labels",
        steps: 10_000,
        labels: 64,
        serves: Serves::Pool,
    },
];

fn main() -> anyhow::Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let rounds: usize = args.opt_value_from_str("--rounds")?.unwrap_or(50);
    let filter: String = args.opt_free_from_str()?.unwrap_or_default();
    let cases: Vec<_> = CASES
        .iter()
        .filter(|case| case.name.contains(&filter))
        .collect();
    anyhow::ensure!(
        args.finish().is_empty() && rounds > 1 && !cases.is_empty(),
        "usage: scrape [--rounds N] [empty | CPU], with N over 1"
    );

    let mut table = Table::new([
        "Tasks",
        "Tasks a second",
        "Throughput lost, %",
        "CPU a scrape, µs",
        "Share of the CPUs, %",
    ]);
    for case in cases {
        table.row(measure(case, rounds)?);
    }
    println!(
        "{}; {rounds} rounds; mean and 95% interval\n\n{table}",
        hardware()
    );
    Ok(())
}

fn measure(case: &Case, rounds: usize) -> anyhow::Result<[String; 5]> {
    let pool = Pool::fixed("bench", cores())
        .queue_capacity(1024)
        .when_full(WhenFull::Wait(Duration::MAX))
        .build()?;
    let labels: Vec<&'static str> = (0..case.labels)
        .map(|n| &*format!("label-{n}").leak())
        .collect();
    saturate(&pool, case.steps, &labels)?;

    let mut rates = interleave(rounds, &[false, true], |&watched| {
        // The page's recorder is part of the cost, so it runs only in the watched timings.
        let watcher = watched
            .then(|| Watcher::start(&pool, case.serves))
            .transpose()?;
        rest();
        std::thread::scope(|scope| {
            let scraper = watcher.map(|watcher| scope.spawn(move || scrape_on_time(watcher)));
            let rate = saturate(&pool, case.steps, &labels);
            if let Some(scraper) = scraper {
                scraper.join().expect("the scraper does not panic")?;
            }
            rate
        })
    })
    .into_iter()
    .map(|rates| rates.into_iter().collect::<anyhow::Result<Vec<f64>>>());
    let mut next = || rates.next().expect("there are two contestants");
    let alone = next()?;
    let watched = next()?;

    let losses = alone
        .iter()
        .zip(watched)
        .map(|(alone, watched)| 100.0 * (1.0 - watched / alone));
    let (loss, margin) = mean_and_margin(&losses.collect::<Vec<_>>());
    let cpu = cpu_a_scrape(&pool, case.serves)?;
    let share = 100.0 * cpu.div_duration_f64(SCRAPE_EVERY) / cores() as f64;
    Ok([
        case.name.to_owned(),
        figure(mean_and_margin(&alone).0),
        format!("{loss:.1} ± {margin:.1}"),
        figure(cpu.as_secs_f64() * 1e6),
        format!("{share:.2}"),
    ])
}

/// Keeps the pool full for one timing, and returns how many tasks it completed a second.
fn saturate(pool: &Pool, steps: u32, labels: &[&'static str]) -> anyhow::Result<f64> {
    let work = move || {
        black_box((0..steps).fold(1_u32, |sum, step| black_box(sum.wrapping_mul(31) ^ step)));
    };
    let mut labels = labels.iter().cycle();
    let before = pool.stats().completed;
    let began = Instant::now();
    while began.elapsed() < SCRAPE_EVERY * SCRAPES_A_TIMING {
        for _ in 0..256 {
            match labels.next() {
                Some(&label) => pool.task().label(label).execute(work)?,
                None => pool.execute(work)?,
            }
        }
    }
    let rate = (pool.stats().completed - before) as f64 / began.elapsed().as_secs_f64();
    pool.spawn(|| ())?.join()?;
    Ok(rate)
}

/// Scrapes in the middle of each period. Returns the watcher, so that it stops after the timing.
fn scrape_on_time(watcher: Watcher) -> anyhow::Result<Watcher> {
    let first = Instant::now() + SCRAPE_EVERY / 2;
    for scrape in 0..SCRAPES_A_TIMING {
        std::thread::sleep(
            (first + SCRAPE_EVERY * scrape).saturating_duration_since(Instant::now()),
        );
        watcher.scrape()?;
    }
    Ok(watcher)
}

/// What client and server spend together, measured while the pool is idle.
fn cpu_a_scrape(pool: &Pool, serves: Serves) -> anyhow::Result<Duration> {
    const SCRAPES: u32 = 200;
    let watcher = Watcher::start(pool, serves)?;
    let before = process_cpu();
    (0..SCRAPES).try_for_each(|_| watcher.scrape())?;
    Ok((process_cpu() - before) / SCRAPES)
}

fn mean_and_margin(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    (mean, 1.96 * (squares / (count - 1.0) / count).sqrt())
}
