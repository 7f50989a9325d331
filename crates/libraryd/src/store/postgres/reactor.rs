//! Blocking on a future in ways that can give up.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// A runtime with no thread of its own, private to one connection.
pub(super) struct Reactor(Option<Runtime>);

impl Reactor {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(Some(
            Builder::new_current_thread().enable_all().build()?,
        )))
    }

    /// Runs `future` alongside whatever is waited for from now on.
    pub(super) fn spawn(&self, future: impl Future<Output: Send> + Send + 'static) {
        self.runtime().spawn(future);
    }

    /// Waits for `future`, unless the current task is signalled first.
    pub(super) fn until_signalled<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let (signal, signalled) = oneshot::channel();
        let task = sluicegate::current();
        let _hook = task.on_cancel(move || {
            let _ = signal.send(());
        });
        self.runtime().block_on(async {
            tokio::select! {
                biased;
                output = future => Some(output),
                Ok(()) = signalled => None,
            }
        })
    }

    /// Waits for `future`, whatever the task's signal says, for at most `limit`.
    pub(super) fn within<T>(
        &self,
        limit: Option<Duration>,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let limit = limit.unwrap_or(Duration::MAX);
        self.runtime()
            .block_on(async { tokio::time::timeout(limit, future).await.ok() })
    }

    fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("taken only by drop")
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        // A plain drop would wait for a name lookup that hangs.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
