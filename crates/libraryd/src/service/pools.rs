//! The threads that run SQL.

use std::time::Duration;

use sluicegate::{Admission, Handle, Pool, Scheduler};

use super::{Config, Error, jobs};
use crate::store::{Database, Store};

const PURGE_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

/// Reads and writes have a pool each, so that a flood of searches cannot stop a return. Each worker
/// owns one connection, so there is no second pool to wait in.
pub(crate) struct Pools {
    pub(crate) readers: Pool,
    pub(crate) writers: Pool,
    pub(super) probe: Pool,
    database: Database,
    _jobs: Scheduler,
}

impl Pools {
    pub(crate) fn start(config: &Config) -> Result<Self, sluicegate::Error> {
        let pool = |name, threads, queue_capacity| {
            let database = config.database.clone();
            Pool::builder(name)
                .threads(threads)
                .queue_capacity(queue_capacity)
                // Requests bring their own deadline. This one lets metrics and /ops reckon with it.
                .timeout(config.request_timeout)
                .worker_state(move || Store::new(database.clone()))
        };
        let readers = pool("libraryd-worker", config.readers, config.queue_capacity)
            .admission(config.admission)
            .build()?;
        // A refused write costs a person more than a slow one, so this queue never shrinks.
        let writers = pool(
            "libraryd-writer",
            config.database.writers(),
            config.queue_capacity,
        )
        .admission(Admission::Fixed)
        .build()?;
        let probe = pool("libraryd-probe", 1, 1).build()?;
        let jobs = jobs::start(writers.handle(), config.job_interval)?;
        Ok(Self {
            readers,
            writers,
            probe,
            database: config.database.clone(),
            _jobs: jobs,
        })
    }

    pub(crate) fn handles(&self) -> [Handle; 3] {
        [&self.readers, &self.writers, &self.probe].map(Pool::handle)
    }

    /// Stops whatever is left, logs what that was, and waits up to `grace` for it to end. Then it
    /// takes erased members out of the database's file, however long that takes.
    pub(crate) async fn stop(self, grace: Duration) {
        let stop = async |pool: &Pool| {
            let name = pool.name();
            for task in pool.running() {
                tracing::warn!(pool = name, "stopping {task}");
            }
            let report = pool.shutdown_async(Duration::ZERO, grace).await;
            if report.never_started > 0 || !report.still_running.is_empty() {
                tracing::warn!(pool = name, "{report}");
            }
        };
        tokio::join!(stop(&self.readers), stop(&self.writers), stop(&self.probe));
        if let Err(error) = self.purge().await {
            tracing::warn!("the file may still hold erased members' names: {error}");
        }
    }

    async fn purge(&self) -> Result<(), Error> {
        let pool = Pool::single("libraryd-purge")
            .build()
            .map_err(sluicegate::Error::from)?;
        let mut reader = Store::new(self.database.clone());
        let mut writer = Store::new(self.database.clone());
        // A locked database must not hold up a stop that has nothing to rewrite.
        let check = pool.task().timeout(PURGE_CHECK_TIMEOUT);
        let erased = check.run(move || reader.unpurged()).await??;
        if !erased.is_empty() {
            tracing::info!("rewriting the file, to leave no trace of erased members");
            pool.run(move || writer.purge(&erased)).await??;
        }
        Ok(())
    }
}
