//! The last_clone of a pool.

use super::shutdown;
use crate::engine::shutdown::Accepts;
use crate::engine::{self, Engine, MayBlock};
use crate::{Builder, Growth, Handle, Resize, Resizer, ShutdownReport};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A bounded pool of threads for blocking work. It has every method of [`Handle`], and alone can
/// shut the pool down.
///
/// Dropping its last clone closes the pool, and blocks until the accepted work and its follow-ups are
/// done. After five seconds it logs the tasks that it waits for. It stops waiting, and logs that, once
/// no task has ended for a minute, or for five seconds on a current-thread tokio runtime. After as
/// long, it also refuses follow-ups, which might never end. It does not
/// block after a shutdown or [`detach`](Self::detach), during a panic, or on one of the pool's own
/// threads. So async code should end with
/// [`shutdown_async`](Self::shutdown_async); and a pool in a `static`, which is never dropped, with
/// [`shutdown`](Self::shutdown):
///
/// ```
/// use sluicegate::Pool;
/// use std::{sync::LazyLock, time::Duration};
///
/// static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::builder("io").threads(4).build().unwrap());
///
/// POOL.execute(|| println!("working"))?;
/// let report = POOL.shutdown(Duration::from_secs(10), Duration::from_secs(2));
/// assert!(report.is_clean());
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool {
    handle: Handle,
    last_clone: Arc<LastClone>,
}

/// Shared by the clones of a pool, and ends it when the last is dropped.
struct LastClone {
    engine: Arc<Engine>,
    /// A shutdown has begun, or the pool is detached, so the drop does not wait.
    is_released: AtomicBool,
}

impl Pool {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        let last_clone = LastClone {
            engine: Arc::clone(&engine),
            is_released: AtomicBool::new(false),
        };
        Self {
            handle: Handle { engine },
            last_clone: Arc::new(last_clone),
        }
    }

    /// Starts to describe a pool, whose threads will be named `name-1`, `name-2` and so on.
    pub fn builder(name: impl Into<String>) -> Builder {
        Builder::new(name.into())
    }

    /// A builder set to exactly this many threads, with the default queue.
    pub fn fixed(name: impl Into<String>, threads: usize) -> Builder {
        Self::builder(name).threads(threads)
    }

    /// A builder set to one thread, so that tasks run one at a time in the order accepted.
    ///
    /// Its tasks take no key or priority from their [`Request`](crate::Request), which would reorder
    /// them, unless a layer of that request names this pool.
    ///
    /// ```
    /// let pool = sluicegate::Pool::single("journal").build()?;
    /// let (write, journal) = std::sync::mpsc::channel();
    /// for entry in 1..=3 {
    ///     let write = write.clone();
    ///     pool.execute(move || write.send(entry).unwrap())?;
    /// }
    /// assert!(journal.iter().take(3).eq([1, 2, 3]));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn single(name: impl Into<String>) -> Builder {
        Self::fixed(name, 1).keep_order()
    }

    /// A builder set to no queue and no standing threads: a task gets a thread at once, up to
    /// `max_threads`, and idle threads retire.
    ///
    /// ```
    /// let pool = sluicegate::Pool::cached("ffi", 64).build()?;
    /// assert_eq!(pool.stats().threads, 0);
    /// assert_eq!(pool.spawn(|| 1)?.join()?, 1);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn cached(name: impl Into<String>, max_threads: usize) -> Builder {
        Self::fixed(name, 0)
            .max_threads(max_threads)
            .queue_capacity(0)
            .growth(Growth::ThreadsFirst)
    }

    /// The right to submit and observe, to hand to others.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// The right to resize, to hand to others.
    pub fn resizer(&self) -> Resizer {
        Resizer(self.handle())
    }

    /// Starts to describe a change of limits.
    pub fn resize(&self) -> Resize {
        Resize::new(self.handle())
    }

    /// Refuses all work from now on. What was accepted still runs, and then the threads end.
    ///
    /// ```
    /// use sluicegate::{Pool, Reason};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let accepted = pool.spawn(|| 6 * 7)?;
    /// pool.close();
    /// assert_eq!(pool.spawn(|| 0).unwrap_err().reason(), Reason::Closed);
    /// assert_eq!(accepted.join()?, 42);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn close(&self) {
        engine::shutdown::close(&self.engine, Accepts::Nothing, MayBlock::Yes);
    }

    /// Waits at most `limit` until the pool is closed, its work is done and its threads are gone,
    /// and says whether they are.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::builder("db").build()?;
    /// pool.execute(|| ())?;
    /// pool.close();
    /// assert!(pool.await_termination(Duration::from_secs(60)));
    /// assert_eq!(pool.stats().completed, 1);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn await_termination(&self, limit: Duration) -> bool {
        engine::shutdown::await_termination(&self.engine, limit)
    }

    /// Shuts the pool down in stages, and returns as soon as nothing is left:
    ///
    /// 1. it closes the pool, and lets accepted work run for `drain`, with the later steps that its
    ///    tasks and [requests](crate::Request) submit;
    /// 2. it resolves what is still queued as [`ShutDown`](crate::TaskError::ShutDown), and asks
    ///    running tasks to stop;
    /// 3. it waits `grace` for them, and reports.
    ///
    /// ```
    /// use sluicegate::{Pool, TaskError, current};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::single("mail").build()?;
    /// pool.execute(|| _ = current().sleep(Duration::MAX))?;
    /// let queued = pool.spawn(|| "sent")?;
    ///
    /// let report = pool.shutdown(Duration::from_millis(1), Duration::from_secs(60));
    /// assert!(report.terminated && !report.is_clean());
    /// assert_eq!(queued.join(), Err(TaskError::ShutDown));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn shutdown(&self, drain: Duration, grace: Duration) -> ShutdownReport {
        self.begin_shutdown();
        shutdown::in_stages(&self.engine, drain, grace)
    }

    /// [`shutdown`](Self::shutdown) for async callers. It begins at once, and dropping the future
    /// skips what remains of the drain.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let pool = sluicegate::Pool::builder("db").build()?;
    /// pool.run(|| ()).await?;
    /// let report = pool.shutdown_async(Duration::from_secs(10), Duration::from_secs(2)).await;
    /// assert!(report.is_clean());
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    pub fn shutdown_async(
        &self,
        drain: Duration,
        grace: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + 'static + use<> {
        self.begin_shutdown();
        shutdown::in_background(&self.engine, drain, grace)
    }

    /// Drops the pool without waiting. Its accepted work finishes in the background, with whatever that
    /// submits, unless the process ends first.
    ///
    /// A type that owns a pool, and may be dropped on an async thread, should call this in its own
    /// `Drop`. Other clones of the pool keep it open, and the last of them does not wait either.
    ///
    /// ```
    /// let pool = sluicegate::Pool::single("mail").build()?;
    /// let (open, gate) = std::sync::mpsc::channel::<()>();
    /// let task = pool.spawn(move || gate.recv().is_err())?;
    /// pool.detach();
    /// drop(open);
    /// assert!(task.join()?);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn detach(self) {
        self.last_clone.is_released.store(true, Ordering::Relaxed);
    }

    fn begin_shutdown(&self) {
        self.last_clone.is_released.store(true, Ordering::Relaxed);
        // A task that shuts its own pool down would keep the other workers waiting for its next step.
        let accepts = if engine::shutdown::is_own_thread(&self.engine) {
            Accepts::Nothing
        } else {
            Accepts::Requests
        };
        engine::shutdown::close(&self.engine, accepts, MayBlock::No);
    }
}

impl Deref for Pool {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for LastClone {
    fn drop(&mut self) {
        let may_block = if *self.is_released.get_mut() {
            MayBlock::No
        } else {
            MayBlock::Yes
        };
        engine::shutdown::close(&self.engine, Accepts::FollowUps, may_block);
        let on_own_thread = engine::shutdown::is_own_thread(&self.engine);
        if may_block == MayBlock::Yes && !std::thread::panicking() && !on_own_thread {
            shutdown::await_all_work(&self.engine);
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
