//! Times fork/join pools beside bare rayon, and prints a Markdown table.

use std::hint::black_box;
use std::num::NonZero;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sluicegate::Pool;
use sluicegate_bench::{Table, cores, figure, hardware, interleave, median, rest};

const USAGE: &str = "\
Usage: forkjoin [OPTIONS]

  --threads N      The threads of each pool, instead of one for each CPU
  --rounds 21      Samples for each cell, of which the median is shown";

/// A sample repeats its job until it has taken this long.
const WINDOW: Duration = Duration::from_millis(30);

/// Computes on the numbers, and returns them with a value to check.
type Job = fn(Vec<u64>) -> (Vec<u64>, u64);

enum Contestant {
    Ours(Pool),
    Rayon(rayon::ThreadPool),
}

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let threads = args
        .opt_value_from_str("--threads")?
        .map_or(cores(), NonZero::get);
    let rounds = args
        .opt_value_from_str("--rounds")?
        .map_or(21, NonZero::get);
    ensure!(args.finish().is_empty(), USAGE);

    let contestants = [
        Contestant::Ours(Pool::builder("cpu").fork_join(threads).build()?),
        Contestant::Rayon(
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()?,
        ),
    ];
    let jobs: [(_, Job, _); 2] = [
        ("recursive sum", sum, [1_000, 100_000, 10_000_000]),
        ("parallel sort", sort, [1_000, 100_000, 2_000_000]),
    ];
    let mut table = Table::new([
        "Job",
        "Numbers",
        "sluicegate, µs",
        "rayon, µs",
        "Time ratio",
    ]);
    for (name, job, sizes) in jobs {
        for size in sizes {
            let mut rng = fastrand::Rng::with_seed(1);
            let input: Vec<u64> = (0..size).map(|_| rng.u32(..).into()).collect();
            let (mut numbers, expected) = job(input.clone());
            let mut samples = interleave(rounds, &contestants, |contestant| {
                contestant.time(job, &input, &mut numbers, expected)
            });
            let [ours, rayon] = [0, 1].map(|who| median(&mut samples[who]));
            let ratio = format!("{:.2}", ours / rayon);
            table.row([
                name.into(),
                figure(size.into()),
                figure(ours),
                figure(rayon),
                ratio,
            ]);
        }
    }
    println!(
        "{}; {threads} threads; medians of {rounds} interleaved rounds\n\n{table}",
        hardware()
    );
    Ok(())
}

impl Contestant {
    /// The mean microseconds from submitting `job` to having its result.
    fn time(&self, job: Job, input: &[u64], numbers: &mut Vec<u64>, expected: u64) -> f64 {
        rest();
        let mut spent = Duration::ZERO;
        let mut runs = 0;
        while spent < WINDOW {
            // Only a sort spoils its input.
            if numbers[0] != input[0] {
                numbers.copy_from_slice(input);
            }
            let lent = std::mem::take(numbers);
            let began = Instant::now();
            let result;
            (*numbers, result) = match self {
                Self::Ours(pool) => pool.spawn(move || job(lent)).unwrap().join().unwrap(),
                Self::Rayon(pool) => pool.install(move || job(lent)),
            };
            spent += began.elapsed();
            runs += 1;
            assert_eq!(result, expected);
        }
        spent.as_secs_f64() * 1e6 / f64::from(runs)
    }
}

fn sum(numbers: Vec<u64>) -> (Vec<u64>, u64) {
    fn halve(numbers: &[u64]) -> u64 {
        if numbers.len() <= 256 {
            return black_box(numbers).iter().sum();
        }
        let (left, right) = numbers.split_at(numbers.len() / 2);
        let (left, right) = rayon::join(|| halve(left), || halve(right));
        left + right
    }
    let sum = halve(&numbers);
    (numbers, sum)
}

fn sort(mut numbers: Vec<u64>) -> (Vec<u64>, u64) {
    numbers.par_sort_unstable();
    let middle = numbers[numbers.len() / 2];
    (numbers, middle)
}
