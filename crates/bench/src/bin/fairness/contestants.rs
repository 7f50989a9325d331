//! The ways to share some workers among tenants.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sluicegate::{Pool, Priority};
use sluicegate_bench::{AbortOnDrop, blocking_threads};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::time::timeout;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contestant {
    /// Keys and priorities, and a deadline on each task.
    Keys,
    /// The same, but the pool is told no deadline: callers just leave.
    KeysAndCallersLeave,
    /// Deadlines, but no key or priority.
    Plain,
    /// `spawn_blocking`, refusing a tenant that has as many tasks in it as there are workers.
    Semaphores,
    /// The same with half as many, so that no tenant can use the whole pool.
    HalfSemaphores,
}

impl Contestant {
    pub(crate) const ALL: [Self; 5] = [
        Self::Keys,
        Self::KeysAndCallersLeave,
        Self::Plain,
        Self::Semaphores,
        Self::HalfSemaphores,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Keys => "Keys",
            Self::KeysAndCallersLeave => "Keys, callers leave",
            Self::Plain => "No keys",
            Self::Semaphores => "Semaphores",
            Self::HalfSemaphores => "Semaphores, half",
        }
    }

    pub(crate) fn start(self, workers: usize) -> Result<Server> {
        let permits = match self {
            Self::Semaphores => workers,
            Self::HalfSemaphores => workers.div_ceil(2),
            _ => {
                return Ok(Server::Pool(
                    Pool::fixed("fairness", workers).build()?,
                    self,
                ));
            }
        };
        Ok(Server::Blocking {
            threads: blocking_threads(workers)?,
            tenants: HashMap::new(),
            permits,
        })
    }
}

pub(crate) enum Server {
    Pool(Pool, Contestant),
    Blocking {
        threads: Runtime,
        tenants: HashMap<u64, Arc<Semaphore>>,
        permits: usize,
    },
}

impl Server {
    /// Resolves to whether `task` ran and its caller was still there.
    pub(crate) fn call(
        &mut self,
        key: u64,
        priority: Priority,
        patience: Duration,
        task: impl FnOnce() + Send + 'static,
    ) -> BoxFuture<'static, bool> {
        match self {
            Self::Pool(pool, contestant) => {
                let options = match contestant {
                    Contestant::Plain => pool.task(),
                    _ => pool.task().key(key).priority(priority),
                };
                match contestant {
                    Contestant::KeysAndCallersLeave => succeeds_within(patience, options.run(task)),
                    _ => options
                        .timeout(patience)
                        .run(task)
                        .map(|end| end.is_ok())
                        .boxed(),
                }
            }
            Self::Blocking {
                threads,
                tenants,
                permits,
            } => {
                let tenant = tenants
                    .entry(key)
                    .or_insert_with(|| Semaphore::new(*permits).into());
                let Ok(permit) = Arc::clone(tenant).try_acquire_owned() else {
                    return std::future::ready(false).boxed();
                };
                let call = threads.spawn_blocking(move || {
                    let _permit = permit;
                    task();
                });
                succeeds_within(patience, AbortOnDrop(call))
            }
        }
    }
}

fn succeeds_within<E>(
    patience: Duration,
    call: impl Future<Output = Result<(), E>> + Send + 'static,
) -> BoxFuture<'static, bool> {
    timeout(patience, call)
        .map(|end| matches!(end, Ok(Ok(()))))
        .boxed()
}
