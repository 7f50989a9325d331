//! Whether this replica should be sent requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sluicegate::Handle;
use tokio::sync::Mutex;

use super::Error;
use crate::store::Store;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// Asks the database on a connection of its own, so a busy replica still counts as ready.
pub(crate) struct Readiness {
    pool: Handle,
    stopping: AtomicBool,
    /// When the last probe ended, and what it found.
    last: Mutex<Option<(Instant, bool)>>,
}

impl Readiness {
    pub(super) fn new(pool: Handle) -> Self {
        Self {
            pool,
            stopping: AtomicBool::new(false),
            last: Mutex::new(None),
        }
    }

    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Callers who arrive during a probe share its answer, so a crowd waits no longer than one.
    pub(crate) async fn database_answers(&self) -> bool {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((ended, answers)) = *last
            && ended > asked
        {
            return answers;
        }
        let probe = |store: &mut Store| {
            store
                .check()
                .map_err(Error::from)
                .inspect_err(Error::report)
        };
        let result = self
            .pool
            .task()
            .label("probe")
            .timeout(PROBE_TIMEOUT)
            .run_with(probe)
            .await;
        let answers = matches!(result, Ok(Ok(_)));
        *last = Some((Instant::now(), answers));
        answers
    }
}
