//! What a label costs on a pool that knows many.

use std::sync::LazyLock;
use std::time::Duration;

use super::throughput::{Execute, counted, echo};
use super::warmed;
use crate::contestants::{Contestant, Size, Sluicegate};

/// As many as a pool counts separately. They are alike in length and beginning, as routes are.
static LABELS: LazyLock<Vec<String>> =
    LazyLock::new(|| (1..=64).map(|n| format!("/api/route-{n:02}")).collect());

/// Nanoseconds per `execute` under the label that the pool saw `nth`, counting from 1.
pub(crate) fn execute(nth: usize, size: Size, window: Duration) -> f64 {
    let pool = Sluicegate::new(size).started(size);
    let labelled = |label: &'static str| pool.0.task().label(label);
    for label in &*LABELS {
        let task = labelled(label).spawn(echo(0)).expect("there is room");
        task.join().expect("the task runs");
    }
    let label = LABELS[nth - 1].as_str();
    let submit = |n| assert!(labelled(label).execute(counted(n)).is_ok());
    warmed(window, |window| {
        Execute { producers: 1 }.time(&*pool, window, submit)
    })
}
