//! What the library can do. This is the only part that submits tasks.
//!
//! Each operation is one transaction, run as one task by a worker that owns its connection. The
//! caller's deadline, cancellation and tracing span travel with the task.

mod books;
mod error;
mod idempotency;
mod jobs;
mod loans;
mod members;
mod pools;
mod readiness;
mod throttle;

use std::time::Duration;

use sluicegate::{Admission, Handle};

use crate::domain::loan::LoanRules;
use crate::store::{self, Database, Store, Transaction};
pub(crate) use error::Error;
pub(crate) use idempotency::{Command, Idempotency, Receipt};
pub(crate) use pools::Pools;
use readiness::Readiness;
pub(crate) use throttle::Throttle;

#[derive(Debug)]
pub(crate) struct Config {
    pub(crate) database: Database,
    pub(crate) db_connections: usize,
    pub(crate) readers: usize,
    /// What writing and readiness leave of `db_connections`.
    pub(crate) max_readers: usize,
    pub(crate) queue_capacity: usize,
    pub(crate) admission: Admission,
    pub(crate) request_timeout: Duration,
    pub(crate) job_interval: Duration,
    pub(crate) rules: LoanRules,
}

/// The operations are in the files named for their subjects.
pub(crate) struct Service {
    pub(crate) readers: Handle,
    pub(crate) writers: Handle,
    pub(crate) readiness: Readiness,
    rules: LoanRules,
    /// The longest wait for a write that has passed its point of no return.
    write_limit: Duration,
}

impl Service {
    pub(crate) fn new(pools: &Pools, config: &Config) -> Self {
        Self {
            readers: pools.readers.handle(),
            writers: pools.writers.handle(),
            readiness: Readiness::new(pools.probe.handle()),
            rules: config.rules.clone(),
            write_limit: config.request_timeout + store::COMMIT_PATIENCE,
        }
    }

    async fn read<T, F>(&self, label: &'static str, work: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: FnOnce(&mut Transaction) -> Result<T, Error> + Send + 'static,
    {
        let task = move |store: &mut Store| {
            tracing::debug!(task = label, "started");
            store.read(work).inspect_err(Error::report)
        };
        self.readers.task().label(label).run_with(task).await?
    }

    async fn write<T, F>(&self, label: &'static str, work: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: FnOnce(&mut Transaction) -> Result<T, Error> + Send + 'static,
    {
        let task = move |store: &mut Store| {
            tracing::debug!(task = label, "started");
            let result = store.write(work).inspect_err(Error::report);
            result.inspect(|_| tracing::info!(task = label, "committed"))
        };
        // The deadline ends any wait but that for a COMMIT, which a hung disk could make endless.
        let run = self.writers.task().label(label).run_with(task);
        let unanswered = |_| store::Error::OutcomeUnknown("no answer".into());
        tokio::time::timeout(self.write_limit, run)
            .await
            .map_err(unanswered)??
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_write_that_hangs_past_its_point_of_no_return_has_an_unknown_outcome() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            database: folder.path().join("db").to_string_lossy().parse().unwrap(),
            readers: 1,
            queue_capacity: 1,
            admission: Admission::Fixed,
            db_connections: 3,
            max_readers: 1,
            request_timeout: Duration::from_secs(3600),
            job_interval: Duration::MAX,
            rules: LoanRules {
                period: Duration::ZERO,
                time_zone: jiff::tz::TimeZone::UTC,
                max_loans: 1,
                max_renewals: 0,
            },
        };
        config.database.open().unwrap();
        let pools = Pools::start(&config).unwrap();
        let service = Service {
            write_limit: Duration::from_millis(50),
            ..Service::new(&pools, &config)
        };

        let (_disk, hung) = mpsc::channel::<()>();
        let write = service.write("hang", move |_| {
            Ok((sluicegate::current().commit(), hung.recv()))
        });
        assert!(matches!(
            write.await,
            Err(Error::Store(store::Error::OutcomeUnknown(_)))
        ));
    }
}
