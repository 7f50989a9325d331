//! Describing a pool.

use crate::admission::auto_threads::{AutoThreads, MOST_BY_DEFAULT};
use crate::admission::gate::Gate;
use crate::admission::limits::{Change, Limits, UNBOUNDED};
use crate::engine::{self, Engine, Settings, threads};
use crate::task::context::Propagator;
use crate::task::hooks::{Hooks, StateFactory};
use crate::time::Clock;
use crate::{
    Admission, ConfigError, Growth, ManualClock, Panic, Pool, Refusal, StateError, TaskEnd,
    TaskInfo, WhenFull,
};
use std::any::TypeId;
use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// A pool's settings, from [`Pool::builder`].
///
/// ```
/// use sluicegate::Pool;
/// use std::time::Duration;
///
/// let pool = Pool::builder("db")
///     .threads(4)
///     .queue_capacity(100)
///     .timeout(Duration::from_secs(2))
///     .build()?;
/// let name = pool.spawn(|| std::thread::current().name().map(String::from))?.join()?;
/// assert_eq!(name.as_deref(), Some("db-1"));
/// # Ok::<(), sluicegate::Error>(())
/// ```
///
/// Each hook may be given several times, and all run, in the order given. A panic in a hook goes
/// to [`on_panic`](Self::on_panic), and the pool carries on. One in a
/// [`context`](Self::context)'s `capture` reaches the submitter, before anything is submitted.
#[must_use = "there is no pool until `build`"]
pub struct Builder {
    limits: Change,
    admission: Admission,
    growth: Option<Growth>,
    prestart: bool,
    auto_threads: bool,
    max_per_key: Option<usize>,
    settings: Settings,
    hooks: Hooks,
}

impl Builder {
    pub(super) fn new(name: String) -> Self {
        Self {
            limits: Change::default(),
            admission: Admission::default(),
            growth: None,
            prestart: false,
            auto_threads: false,
            max_per_key: None,
            settings: Settings {
                when_full: WhenFull::default(),
                timeout: None,
                is_limiter: false,
                keeps_order: false,
                watches_cpus: false,
                stack_size: None,
                fork_join: None,
                stuck_after: Duration::from_secs(30),
                propagators: Vec::new(),
                clock: Clock::default(),
            },
            hooks: Hooks {
                name,
                ..Hooks::default()
            },
        }
    }

    /// How many threads the pool keeps, once tasks have made it start them. With 0 and a
    /// [`max_threads`](Self::max_threads), an idle pool has none.
    ///
    /// With no count set, the pool [finds its own](Self::auto_threads), from the number of CPUs to
    /// 512. With only `max_threads`, a [`growth`](Self::growth) or
    /// [worker state](Self::worker_state), it keeps one thread for each CPU.
    pub fn threads(mut self, threads: usize) -> Self {
        self.limits.threads = Some(threads);
        self
    }

    /// How many threads it may have at most. Unless set, it follows [`threads`](Self::threads).
    pub fn max_threads(mut self, max_threads: usize) -> Self {
        self.limits.max_threads = Some(max_threads);
        self
    }

    /// Lets the pool find how many tasks to run at once, up to `max`: as many as still add throughput.
    /// A pool with no count set does the same, up to 512.
    ///
    /// The limit starts at the number of CPUs and follows the work as it changes;
    /// [`Stats::thread_limit`](crate::Stats::thread_limit) shows it. Threads start on demand below
    /// it, and spare ones end after [`keep_alive`](Self::keep_alive). A resize moves the maximum.
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("db").auto_threads(64).build()?;
    /// assert!((2..=64).contains(&pool.stats().thread_limit));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn auto_threads(mut self, max: usize) -> Self {
        self.auto_threads = true;
        self.max_threads(max)
    }

    /// How many tasks with one [key](crate::TaskBuilder::key) may run at once. With 1, a key's tasks
    /// run in the order accepted, whatever their priorities. Tasks with no key are not limited.
    ///
    /// ```
    /// let pool = sluicegate::Pool::fixed("events", 4).max_per_key(1).build()?;
    /// let (write, journal) = std::sync::mpsc::channel();
    /// for event in 1..=3 {
    ///     let write = write.clone();
    ///     pool.task().key("account 7").execute(move || write.send(event).unwrap())?;
    /// }
    /// assert!(journal.iter().take(3).eq([1, 2, 3]));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn max_per_key(mut self, most: usize) -> Self {
        self.max_per_key = Some(most);
        self
    }

    /// When it starts the threads beyond `threads`. The default is once the queue is full, or its
    /// tasks are running out of time.
    pub fn growth(mut self, growth: Growth) -> Self {
        self.growth = Some(growth);
        self
    }

    /// How long a thread beyond `threads` may idle before it ends. The default is 30 seconds.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.limits.keep_alive = Some(keep_alive);
        self
    }

    /// Starts the `threads` and the timer with the pool, rather than on demand. [`build`](Self::build)
    /// then returns once each worker has its [state](Self::worker_state), or says what failed.
    pub fn prestart(self) -> Self {
        self.prestart_if(true)
    }

    pub(super) fn prestart_if(mut self, prestart: bool) -> Self {
        self.prestart = prestart;
        self
    }

    /// The size of each worker's stack, in bytes. The default is std's.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Makes this a pool for recursive CPU work, in which each task has `threads` threads: its
    /// worker and the rest of its team. Inside a task, `rayon::join`, `rayon::scope` and parallel
    /// iterators use those threads, and never rayon's global ones. Needs the `rayon` feature.
    ///
    /// Tasks run one at a time, unless [`threads`](Self::threads) gives the pool more workers, each
    /// with a team of its own. So no task ever runs inside another, and [`current`](crate::current)
    /// means the same task on every thread that works on it. [`WhenFull::CallerRuns`] refuses a
    /// caller outside the pool, which has no team.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let pool = sluicegate::Pool::builder("cpu").fork_join(4).build()?;
    /// let task = pool.spawn(|| {
    ///     let sum: u64 = (1..=1_000_u64).into_par_iter().sum();
    ///     (sum, rayon::current_num_threads())
    /// })?;
    /// assert_eq!(task.join()?, (500_500, 4));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    #[cfg(feature = "rayon")]
    pub fn fork_join(mut self, threads: usize) -> Self {
        self.limits.threads.get_or_insert(1);
        self.settings.fork_join = Some(threads);
        self
    }

    /// How many tasks may wait for a worker. The default is 200; with 0 a task is accepted only if
    /// a worker can take it. Memory is taken as the queue fills.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.limits.capacity = Some(capacity);
        self
    }

    /// Removes the bound on the queue, and with it all protection from overload.
    pub fn unbounded_queue(self) -> Self {
        self.queue_capacity(UNBOUNDED)
    }

    /// How much of the queue is used. The default is [`Admission::Auto`].
    pub fn admission(mut self, admission: Admission) -> Self {
        self.admission = admission;
        self
    }

    /// What happens to a task for which there is no room. The default is to refuse it.
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// The time that a task has from submission to result, unless it sets its own. By default
    /// there is no limit. It must be more than zero.
    ///
    /// When the time is up its handle resolves, even if every worker is stuck: as
    /// [`Expired`](crate::TaskError::Expired) if it never started, else as
    /// [`TimedOut`](crate::TaskError::TimedOut), and the task is asked to stop.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.timeout_if_any(Some(timeout))
    }

    pub(super) fn timeout_if_any(mut self, timeout: Option<Duration>) -> Self {
        self.settings.timeout = timeout;
        self
    }

    pub(super) fn keep_order(mut self) -> Self {
        self.settings.keeps_order = true;
        self
    }

    /// How long a task may run before it counts as [stuck](crate::RunningTask::stuck). The default
    /// is 30 seconds. With the `tracing` feature it is logged, once; nothing is done to it.
    pub fn stuck_after(mut self, age: Duration) -> Self {
        self.settings.stuck_after = age;
        self
    }

    /// Makes the pool keep time by a clock that a test advances.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.settings.clock = Clock::Manual(clock.clone());
        self
    }

    /// For tests under tokio's paused time: keeps that clock from advancing by itself while a task
    /// is queued or running, as `spawn_blocking` does. Otherwise any time-out around a task fires at
    /// once. Each task parks one of tokio's blocking threads. Needs the `tokio` feature.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(async {
    /// let pool = sluicegate::Pool::builder("db").hold_paused_time().build()?;
    /// let task = pool.run(|| std::thread::sleep(Duration::from_millis(1)));
    /// assert!(tokio::time::timeout(Duration::from_secs(30), task).await.is_ok());
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    #[cfg(feature = "tokio")]
    pub fn hold_paused_time(mut self) -> Self {
        self.hooks.holds_paused_time = true;
        self
    }

    /// Gives each worker a value of its own, such as a connection, to lend to tasks submitted with
    /// [`spawn_with`](crate::TaskBuilder::spawn_with) and its siblings.
    ///
    /// It is built when the worker starts, and again after a task that held it has panicked. It
    /// never leaves that thread, so it need not be `Send`.
    ///
    /// ```
    /// let pool = sluicegate::Pool::single("log").worker_state(Vec::<&str>::new).build()?;
    /// pool.task().execute_with(|lines: &mut Vec<&str>| lines.push("first"))?;
    /// let count = pool.task().spawn_with(|lines: &mut Vec<&str>| lines.len())?;
    /// assert_eq!(count.join()?, 1);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn worker_state<S: 'static>(self, build: impl Fn() -> S + Send + Sync + 'static) -> Self {
        self.try_worker_state(move || Ok::<_, Infallible>(build()))
    }

    /// As [`worker_state`](Self::worker_state), for a value that can fail to build.
    ///
    /// A worker that has no state tries again for each task that needs it. If that fails, the task
    /// does not start: it resolves as [`StateFailed`](crate::TaskError::StateFailed), or is logged if it
    /// has no handle, and counts as [failed](crate::Stats::failed). With [`prestart`](Self::prestart),
    /// the first failure fails [`build`](Self::build).
    ///
    /// ```
    /// use sluicegate::{Pool, TaskError};
    /// use std::fs::File;
    ///
    /// let pool = Pool::single("read").try_worker_state(|| File::open("/no/such/file")).build()?;
    /// let error = pool.task().spawn_with(|file: &mut File| file.metadata())?.join().unwrap_err();
    /// assert!(matches!(error, TaskError::StateFailed(_)) && !error.started());
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn try_worker_state<S: 'static, E: Into<Box<dyn Error + Send + Sync>>>(
        mut self,
        build: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.state = Some(StateFactory {
            type_id: TypeId::of::<S>(),
            build: Box::new(move || match build() {
                Ok(state) => Ok(Box::new(state)),
                Err(cause) => Err(StateError::new(cause.into())),
            }),
        });
        self
    }

    /// Carries a value from each submitter to its task. `capture` runs at submission. `install`
    /// runs before the task, and what it returns is dropped after the task, panic or not.
    ///
    /// Each call adds another value. With the `tracing` feature, the current span is carried anyway.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    /// struct Restore(u32);
    /// impl Drop for Restore {
    ///     fn drop(&mut self) {
    ///         TENANT.set(self.0);
    ///     }
    /// }
    ///
    /// let pool = sluicegate::Pool::builder("db")
    ///     .context(|| TENANT.get(), |tenant| Restore(TENANT.replace(tenant)))
    ///     .build()?;
    /// TENANT.set(7);
    /// assert_eq!(pool.spawn(|| TENANT.get())?.join()?, 7);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn context<C: Send + 'static, Guard: 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        install: impl Fn(C) -> Guard + Send + Sync + 'static,
    ) -> Self {
        self.settings
            .propagators
            .push(Propagator::new(capture, install));
        self
    }

    /// Runs on each worker before anything else.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.thread_start.push(Box::new(hook));
        self
    }

    /// Runs on each worker as it ends, after its state is dropped.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.thread_stop.push(Box::new(hook));
        self
    }

    /// Runs before each task, on its thread and in its context.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.before_task.push(Box::new(hook));
        self
    }

    /// Runs after each task, panic or not, before its handle resolves.
    pub fn after_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.after_task.push(Box::new(hook));
        self
    }

    /// Runs for every accepted task once it has been counted, whether or not it ran, on any thread.
    /// Without it, tasks that are lost with no handle to tell are logged, at most every ten seconds.
    ///
    /// ```
    /// let (tell, ends) = std::sync::mpsc::channel();
    /// let pool = sluicegate::Pool::builder("mail")
    ///     .on_outcome(move |end| _ = tell.send((end.outcome, end.run.is_some())))
    ///     .build()?;
    /// pool.execute(|| ())?;
    /// assert_eq!(ends.recv(), Ok((sluicegate::Outcome::Completed, true)));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn on_outcome(mut self, hook: impl Fn(&TaskEnd<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.outcome.push(Box::new(hook));
        self
    }

    /// Receives every panic that no handle delivers: from `execute`, from a task whose handle was
    /// dropped, from a hook or from a destructor. Without it they are logged, through `tracing`
    /// if that is in use and else to stderr.
    pub fn on_panic(mut self, hook: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        self.hooks.panic.push(Box::new(hook));
        self
    }

    /// Runs on the submitting thread for each refused task, with its label. Keep it short: it runs
    /// most often when the service can least afford it.
    pub fn on_refusal(
        mut self,
        hook: impl Fn(Refusal, Option<&str>) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.refusal.push(Box::new(hook));
        self
    }

    /// Runs once, when the pool is closed and its last thread ends.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.terminated.push(Box::new(hook));
        self
    }

    /// Builds the pool.
    ///
    /// # Errors
    ///
    /// If a setting is invalid, or [`prestart`](Self::prestart) cannot ready every worker. The error
    /// names the setting.
    pub fn build(self) -> Result<Pool, ConfigError> {
        let prestart = self.prestart;
        let pool = Pool::new(self.engine()?);
        if prestart {
            threads::prestart(&pool.engine).map_err(|cause| ConfigError::new("prestart", cause))?;
        }
        Ok(pool)
    }

    pub(super) fn build_limiter(mut self, limit: usize) -> Result<Arc<Engine>, ConfigError> {
        self.settings.is_limiter = true;
        self.threads(limit).engine()
    }

    fn engine(mut self) -> Result<Arc<Engine>, ConfigError> {
        if self.hooks.name.is_empty() || self.hooks.name.contains('\0') {
            return Err(ConfigError::new(
                "name",
                "must not be empty or contain NUL, as it names threads",
            ));
        }
        #[cfg(feature = "rayon")]
        if let Some(size) = self.settings.fork_join {
            crate::engine::threads::fork_join::prepare(size, &mut self.hooks)?;
        }
        if self.settings.timeout == Some(Duration::ZERO) {
            let problem =
                "must be more than zero, or every task would expire; for no limit, leave it unset";
            return Err(ConfigError::new("timeout", problem));
        }
        if self.max_per_key == Some(0) {
            return Err(ConfigError::new("max_per_key", "must be at least 1"));
        }
        if self.auto_threads && self.limits.max_threads == Some(0) {
            return Err(ConfigError::new("auto_threads", "must be at least 1"));
        }
        let gate = self.gate()?;
        // What threads do in real time says nothing about injected time.
        self.settings.watches_cpus =
            gate.thread_limit_reason().is_some() && matches!(self.settings.clock, Clock::System);
        Ok(engine::new(gate, self.settings, self.hooks))
    }

    fn gate(&self) -> Result<Gate, ConfigError> {
        // `num_cpus` rounds a quota up, where std rounds down. But only std knows of a parent cgroup's.
        let whole = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        let cpus = num_cpus::get().min(whole.saturating_add(1));
        let mut change = self.limits;
        let has_count = change.threads.is_some() || change.max_threads.is_some();
        let is_default = !has_count && self.growth.is_none() && self.hooks.state.is_none();
        if is_default {
            change.max_threads = Some(MOST_BY_DEFAULT.max(cpus));
        }
        let threads = cpus.min(change.max_threads.unwrap_or(cpus));
        let limits = Limits::defaults(threads).with(change, self.admission)?;
        let mut gate = Gate::new(limits, self.admission, self.growth.unwrap_or_default());
        gate.set_max_per_key(self.max_per_key);
        if is_default || self.auto_threads {
            let fewest = if is_default { cpus } else { 1 };
            gate.set_auto_threads(
                AutoThreads::new(
                    cpus,
                    fewest,
                    limits.max_threads,
                    self.settings.clock.wall_offset(),
                ),
                is_default,
            );
        }
        Ok(gate)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.hooks.name)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
