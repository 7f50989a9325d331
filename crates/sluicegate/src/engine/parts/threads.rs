//! A pool's threads, counted until the last has ended. The gate has its own count of the workers.

use crate::sync::thread::{self, JoinHandle};
use crate::sync::wait_group::WaitGroup;
use std::io;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ThreadKind {
    Worker,
    Timer,
    Helper,
    /// It does nothing but end. The last thread to end runs the `on_terminated` hooks.
    Last,
    #[cfg(feature = "tracing")]
    Monitor,
}

#[derive(Default)]
pub(crate) struct Threads {
    /// Threads of any kind whose body has not returned.
    alive: usize,
    /// Submitters that are running their own task. A shutdown treats them as it does workers.
    callers: usize,
    /// Workers that have not yet built their state.
    starting: usize,
    /// Why a worker's state could not be built.
    failure: Option<String>,
    workers_started: u64,
    handles: Vec<JoinHandle<()>>,
    wait_group: Arc<WaitGroup>,
    #[cfg(test)]
    pub(crate) starts_fail: bool,
}

impl Threads {
    /// Starts a thread that is named after its `pool`. Its body must end with [`Threads::ended`].
    pub(crate) fn start(
        &mut self,
        kind: ThreadKind,
        pool: &str,
        worker_stack_size: Option<usize>,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        #[cfg(test)]
        if self.starts_fail {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let is_worker = kind == ThreadKind::Worker;
        let mut builder = thread::Builder::new().name(match kind {
            ThreadKind::Worker => format!("{pool}-{}", self.workers_started + 1),
            ThreadKind::Timer => format!("timer:{pool}"),
            ThreadKind::Helper | ThreadKind::Last => format!("helper:{pool}"),
            #[cfg(feature = "tracing")]
            ThreadKind::Monitor => format!("monitor:{pool}"),
        });
        if is_worker && let Some(size) = worker_stack_size {
            builder = builder.stack_size(size);
        }
        let member = self.wait_group.enter();
        let handle = builder.spawn(move || {
            member.keep_for_life();
            body();
        })?;
        self.handles.push(handle);
        self.alive += 1;
        self.workers_started += u64::from(is_worker);
        Ok(())
    }

    /// Counts the calling thread out.
    pub(crate) fn ended(&mut self, is_pool_open: bool) {
        self.alive -= 1;
        if is_pool_open {
            // Nobody will join this thread soon, and its stack must not stay mapped until then.
            let me = thread::current().id();
            self.handles.retain(|it| it.thread().id() != me);
        }
    }

    pub(crate) fn alive(&self) -> usize {
        self.alive
    }

    pub(crate) fn worker_is_starting(&mut self) {
        self.starting += 1;
    }

    /// A worker has built its state, or says why it could not.
    pub(crate) fn worker_is_ready(&mut self, failure: Option<String>) {
        self.starting -= 1;
        self.failure = self.failure.take().or(failure);
    }

    pub(crate) fn are_workers_ready(&self) -> bool {
        self.starting == 0
    }

    pub(crate) fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    pub(crate) fn add_caller(&mut self) {
        self.callers += 1;
    }

    pub(crate) fn remove_caller(&mut self) {
        self.callers -= 1;
    }

    pub(crate) fn callers(&self) -> usize {
        self.callers
    }

    /// It is empty once every thread has dropped its thread-locals.
    pub(crate) fn wait_group(&self) -> Arc<WaitGroup> {
        Arc::clone(&self.wait_group)
    }

    pub(crate) fn take_handles(&mut self) -> Vec<JoinHandle<()>> {
        std::mem::take(&mut self.handles)
    }
}
