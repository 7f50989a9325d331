//! The submitter's tokio runtime, inside which its task runs.

use super::hooks::Hooks;

/// Without the `tokio` feature it has no size and does nothing.
#[derive(Clone, Default)]
pub(crate) struct Runtime(#[cfg(feature = "tokio")] Option<tokio::runtime::Handle>);

impl Runtime {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            tokio::runtime::Handle::try_current().ok(),
        )
    }

    /// Whether there is a runtime, and nothing else can run on it while its thread blocks.
    pub(crate) fn has_one_thread(&self) -> bool {
        #[cfg(feature = "tokio")]
        if let Some(runtime) = &self.0 {
            return runtime.runtime_flavor() == tokio::runtime::RuntimeFlavor::CurrentThread;
        }
        false
    }

    /// Runs `body`, which must not unwind, inside the runtime.
    #[inline]
    #[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
    pub(crate) fn around<T>(&self, hooks: &Hooks, body: impl FnOnce() -> T) -> T {
        // Entering panics in a thread-local's destructor, and leaving if `body` has leaked a guard.
        #[cfg(feature = "tokio")]
        let entered = self
            .0
            .as_ref()
            .and_then(|runtime| hooks.contain(|| runtime.enter()));
        let result = body();
        #[cfg(feature = "tokio")]
        hooks.drop_safely(entered);
        result
    }

    /// Keeps a paused clock still until the result is called or dropped. tokio offers one way to do
    /// that: its clock waits for `spawn_blocking`.
    #[cfg(feature = "tokio")]
    #[cold]
    pub(crate) fn hold_paused_time(&self) -> Option<super::queued::OnEnd> {
        let (hold, released) = std::sync::mpsc::channel::<()>();
        self.0.as_ref()?.spawn_blocking(move || released.recv());
        Some(Box::new(move |_| drop(hold)))
    }
}
