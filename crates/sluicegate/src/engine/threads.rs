//! Starting a pool's threads, and counting them until the last has ended.
//!
//! A thread is started under the pool's lock, so that the decision and the start are one step.

use super::local::{self, Role};
use super::{Engine, Locked, timer, worker};
use crate::admission::gate::Phase;
use crate::sync::wait_group::WaitGroup;
use crate::sync::{self, lock, thread};
use std::io;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Threads {
    /// Threads of any kind whose body has not returned.
    alive: usize,
    /// Submitters that are running their own task. A shutdown treats them as it does workers.
    callers: usize,
    /// Workers that have not yet built their state.
    starting: usize,
    /// Why a worker's state could not be built.
    failure: Option<String>,
    workers_started: u64,
    handles: Vec<thread::JoinHandle<()>>,
    wait_group: Arc<WaitGroup>,
    #[cfg(test)]
    pub(super) starts_fail: bool,
}

impl Threads {
    pub(super) fn add_caller(&mut self) {
        self.callers += 1;
    }

    pub(super) fn remove_caller(&mut self) {
        self.callers -= 1;
    }

    pub(super) fn callers(&self) -> usize {
        self.callers
    }

    pub(super) fn alive(&self) -> usize {
        self.alive
    }
}

pub(super) fn start_worker(pool: &mut Locked<'_>) -> io::Result<()> {
    let number = pool.threads.workers_started + 1;
    let mut builder = thread::Builder::new().name(format!("{}-{number}", pool.engine.hooks.name));
    if let Some(size) = pool.engine.settings.stack_size {
        builder = builder.stack_size(size);
    }
    start(pool, builder, Role::Worker, worker::main)?;
    pool.threads.workers_started = number;
    count_new_worker(pool);
    Ok(())
}

pub(super) fn count_new_worker(pool: &mut Locked<'_>) {
    pool.gate.workers.live += 1;
    pool.threads.starting += 1;
}

pub(super) fn worker_is_ready(engine: &Engine, failure: Option<String>) {
    let threads = &mut lock(&engine.state).threads;
    threads.starting -= 1;
    threads.failure = threads.failure.take().or(failure);
    engine.changed.notify_all();
}

/// Starts a thread that is no worker, named `job:pool`.
pub(super) fn start_other(pool: &mut Locked<'_>, job: &str, body: fn(&Engine)) -> io::Result<()> {
    let builder = thread::Builder::new().name(format!("{job}:{}", pool.engine.hooks.name));
    start(pool, builder, Role::Other, body)
}

fn start(
    pool: &mut Locked<'_>,
    builder: thread::Builder,
    role: Role,
    body: fn(&Engine),
) -> io::Result<()> {
    #[cfg(test)]
    if pool.threads.starts_fail {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    if pool.shutdown.is_terminating() {
        return Err(io::Error::other("the pool has ended"));
    }
    let (engine, member) = (pool.engine.arc(), pool.threads.wait_group.enter());
    let handle = builder.spawn(move || {
        member.keep_for_life();
        let _role = local::take_role(&engine, role);
        body(&engine);
        let mut pool = engine.lock();
        pool.threads.alive -= 1;
        if pool.gate.phase == Phase::Open {
            // Nobody will join this thread soon, and its stack must not stay mapped until then.
            let me = thread::current().id();
            pool.threads.handles.retain(|it| it.thread().id() != me);
        }
    })?;
    pool.threads.handles.push(handle);
    pool.threads.alive += 1;
    Ok(())
}

/// Starts the core threads and the timer, and waits until each worker has its state.
pub(crate) fn prestart(engine: &Engine) -> Result<(), String> {
    let mut pool = engine.lock();
    let cause = |error| format!("the operating system would not start a thread: {error}");
    while pool.gate.workers.live < pool.gate.limits().threads {
        start_worker(&mut pool).map_err(cause)?;
    }
    timer::start(&mut pool).map_err(cause)?;
    drop(pool);
    let state = lock(&engine.state);
    let ready = |state: &super::State| state.threads.starting == 0;
    let mut state = sync::wait_until(&engine.changed, state, Duration::MAX, ready);
    let failure = state.threads.failure.take();
    failure.map_or(Ok(()), |cause| {
        Err(format!("a worker's state could not be built: {cause}"))
    })
}

/// Waits at most `limit` for the threads of a terminated pool to be gone, and says whether they are.
pub(super) fn join_all(engine: &Engine, limit: Duration) -> bool {
    let wait_group = Arc::clone(&lock(&engine.state).threads.wait_group);
    if !wait_group.await_empty(limit) {
        return false;
    }
    let handles = std::mem::take(&mut lock(&engine.state).threads.handles);
    for handle in handles {
        handle
            .join()
            .expect("a pool's threads contain their panics");
    }
    true
}
