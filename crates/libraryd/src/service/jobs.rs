//! Periodic work. Every replica runs all of it; the database hands each row to only one.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use sluicegate::{Handle, Scheduler};

use super::Error;
use crate::domain::loan::Action;
use crate::store::{Store, Transaction};

const KEY_LIFETIME: Duration = Duration::from_hours(24);
const BATCH: u32 = 200;
/// After this long a run gives its writer back to the requests, and leaves the rest to the next.
const TURN: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(5);

/// Deals with at most [`BATCH`] rows, and says how many.
type Job = fn(&mut Transaction) -> Result<usize, Error>;

const JOBS: [(&str, Job); 2] = [
    ("audit_overdue", audit_overdue),
    ("expire_keys", expire_keys),
];

/// The jobs run until the scheduler is dropped or the pool is closed.
pub(super) fn start(writers: Handle, interval: Duration) -> Result<Scheduler, sluicegate::Error> {
    let scheduler = Scheduler::new(writers);
    for (label, job) in JOBS {
        let every = scheduler.every(interval).label(label).timeout(TIMEOUT);
        every.start_with(move |store: &mut Store| run(store, label, job))?;
    }
    Ok(scheduler)
}

fn run(store: &mut Store, label: &str, job: Job) {
    let _span = tracing::error_span!("job", name = label).entered();
    let started = Instant::now();
    while let Ok(rows @ 1..) = store.write(job).inspect_err(Error::report) {
        tracing::info!(rows, "committed");
        if rows < BATCH as usize || started.elapsed() > TURN {
            break;
        }
    }
}

fn audit_overdue(tx: &mut Transaction) -> Result<usize, Error> {
    let now = Timestamp::now();
    let loans = tx.claim_overdue_loans(now, BATCH)?;
    for &loan in &loans {
        tx.audit(Action::Overdue, loan, now, None)?;
    }
    Ok(loans.len())
}

fn expire_keys(tx: &mut Transaction) -> Result<usize, Error> {
    Ok(tx.delete_keys_before(Timestamp::now() - KEY_LIFETIME, BATCH)?)
}
