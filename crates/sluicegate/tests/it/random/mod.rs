//! Random use of the pool: one operation at a time against a model, and many threads at once.

mod client;
mod keyed;
mod ledger;
mod model;
mod sequences;
mod soak;
mod stress;
mod turns;

use sluicegate::{Outcome, TaskError};

/// The outcome under which the pool must have counted a task with this result.
fn outcome_of<T>(result: &Result<T, TaskError>) -> Outcome {
    match result {
        Ok(_) => Outcome::Completed,
        Err(TaskError::Panicked(_)) => Outcome::Panicked,
        Err(TaskError::TimedOut) => Outcome::TimedOut,
        Err(TaskError::Cancelled) => Outcome::Cancelled,
        Err(TaskError::Discarded) => Outcome::Discarded,
        Err(TaskError::Evicted) => Outcome::Evicted,
        Err(TaskError::Expired) => Outcome::Expired,
        Err(TaskError::ShutDown) => Outcome::ShutDown,
        Err(other) => panic!("unexpected: {other}"),
    }
}

/// Panics without the message and backtrace that thousands of panics would print.
fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("planned"))
}

/// The seeds of a test against a model. `SLUICEGATE_SEEDS` says how many.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SLUICEGATE_SEEDS").map_or(60, |seeds| seeds.parse().unwrap())
}

fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
