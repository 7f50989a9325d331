//! The pool's admission around futures.

use super::coop;
use super::draft::{Draft, Via};
use super::options::{Options, task_options};
use crate::engine::permit::Permit;
use crate::engine::shutdown::{self, Accepts};
use crate::engine::{Engine, MayBlock, permit};
use crate::task::job::Plain;
use crate::{Builder, ConfigError, Error, Handle, ManualClock, Stats, Task, TaskError};
use std::borrow::Borrow;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// Limits how many futures run at once, with a pool's queue, fair keys, priorities and deadlines.
/// It has no workers and needs no runtime: each future stays with its caller, and so may borrow.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let db = sluicegate::Limiter::builder("db").limit(16).build()?;
/// let title = String::from("Emma");
/// let length = db.task().key("acme").run(async { title.len() }).await?;
/// assert_eq!((length, db.stats().completed), (4, 1));
/// # Ok::<(), sluicegate::Error>(()) }).unwrap();
/// ```
///
/// Clones share one limit. Its [promises](crate::manual::promises) are P22 to P25.
#[derive(Clone)]
pub struct Limiter(Arc<Open>);

/// Shared by a limiter's clones and futures. When the last is dropped, the timer's thread ends.
struct Open(Handle);

impl Limiter {
    /// Starts to describe a limiter. The name is for logs, metrics and the live page.
    pub fn builder(name: impl Into<String>) -> LimiterBuilder {
        LimiterBuilder {
            limit: 0,
            rest: Builder::new(name.into()),
        }
    }

    /// Waits for a permit, and then awaits `future`. A panic in it reaches the caller.
    ///
    /// While it is polled, [`current`](crate::current) is its task, so it can
    /// [`fail`](crate::Current::fail) or [`commit`](crate::Current::commit). It must not await a
    /// `run` of the same limiter, which might wait for the permit that it holds.
    ///
    /// # Errors
    ///
    /// If the future is refused or [expires](TaskError::Expired) in the queue, it is never polled.
    /// If it [times out](TaskError::TimedOut) later, it is dropped.
    #[inline]
    pub fn run<F: IntoFuture>(
        &self,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Error>> + use<F> {
        self.task().run(future)
    }

    /// Starts a task that has options of its own: a key, a priority, a label or a time-out.
    #[inline]
    pub fn task(&self) -> LimiterTask<'_> {
        LimiterTask {
            limiter: self,
            options: Options::default(),
        }
    }

    /// A snapshot, in which [`thread_limit`](Stats::thread_limit) is the limit.
    pub fn stats(&self) -> Stats {
        self.0.0.stats()
    }

    /// What a `ShedLayer`, the metrics and the live page take. A closure that is submitted through it
    /// is refused, as there is [no thread](crate::Reason::NoThread) to run it.
    pub fn handle(&self) -> Handle {
        self.0.0.clone()
    }
}

impl Borrow<Engine> for Open {
    fn borrow(&self) -> &Engine {
        &self.0.engine
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        shutdown::close(&self.0.engine, Accepts::Nothing, MayBlock::No);
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("name", &self.0.0.name())
            .finish_non_exhaustive()
    }
}

/// A limiter's settings, from [`Limiter::builder`]. Only the limit must be set.
#[derive(Debug)]
#[must_use = "there is no limiter until `build`"]
pub struct LimiterBuilder {
    limit: usize,
    rest: Builder,
}

impl LimiterBuilder {
    /// How many futures may run at once, such as the size of a connection pool.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// How many futures may wait for a permit. The default is 200.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.rest = self.rest.queue_capacity(capacity);
        self
    }

    /// The time that a future has to wait and to run, unless it sets its own. By default there is no limit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.rest = self.rest.timeout(timeout);
        self
    }

    /// How many futures with one key may run at once. With 1, they run in the order accepted.
    pub fn max_per_key(mut self, most: usize) -> Self {
        self.rest = self.rest.max_per_key(most);
        self
    }

    /// Makes the limiter keep time by a clock that a test advances.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.rest = self.rest.clock(clock);
        self
    }

    /// Builds the limiter.
    ///
    /// # Errors
    ///
    /// If the limit is not set, or a setting is invalid. The error names the setting.
    pub fn build(self) -> Result<Limiter, ConfigError> {
        if self.limit == 0 {
            return Err(ConfigError::new("limit", "must be set, to at least 1"));
        }
        let engine = self.rest.build_limiter(self.limit)?;
        Ok(Limiter(Arc::new(Open(Handle { engine }))))
    }
}

/// One future's options, from [`Limiter::task`]. End with [`run`](Self::run).
#[derive(Clone, Debug)]
#[must_use = "nothing runs yet"]
pub struct LimiterTask<'a> {
    limiter: &'a Limiter,
    options: Options,
}

impl LimiterTask<'_> {
    task_options! {
        /// Gives the future this long to wait and to run, in place of the limiter's time-out.
    }

    /// See [`Limiter::run`].
    #[inline]
    pub fn run<F: IntoFuture>(
        self,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Error>> + use<F> {
        run(Arc::clone(&self.limiter.0), self.options, future)
    }
}

async fn run<F: IntoFuture>(
    open: Arc<Open>,
    options: Options,
    future: F,
) -> Result<F::Output, Error> {
    // Declared before the future is pinned, so that however this ends, the future is dropped first.
    let (mut call, earlier_pools) = {
        let mut draft = Draft::new(&open.0.engine, options, None, Via::Run);
        let earlier_pools = draft.earlier_pools(&open.0.engine);
        (LimitedCall::new(open, &mut draft), earlier_pools)
    };
    let mut polls = 0_u64;
    let output = {
        let mut future = pin!(future.into_future());
        let caller = Caller(&mut call);
        poll_fn(|cx| {
            polls += 1;
            caller.0.poll(future.as_mut(), cx)
        })
        .await
    };
    let result = call.finish(output);
    if let Some(mut pools) = earlier_pools
        && result.is_ok()
    {
        pools.step_succeeded();
    }
    coop::count_ended(polls > 1).await;
    result
}

/// Dropped before the future, so that a task hears that its caller has left while it still has its hooks.
struct Caller<'a>(&'a mut LimitedCall);

impl Drop for Caller<'_> {
    #[inline]
    fn drop(&mut self) {
        if let LimitedCall::Running(permit) = self.0 {
            permit.abandon_if_waiting();
        }
    }
}

/// How far a future has come.
enum LimitedCall {
    Failed(Option<Error>),
    Queued {
        task: Task<()>,
        open: Arc<Open>,
        has_deadline: bool,
    },
    Running(Permit),
}

impl LimitedCall {
    fn new(open: Arc<Open>, draft: &mut Draft) -> Self {
        let engine = &open.0.engine;
        if draft.gives_up_as_late() {
            return Self::Failed(Some(TaskError::Expired.into()));
        }
        draft.submission.is_future = true;
        let has_deadline = draft.submission.facts.class.has_deadline;
        if let Some(slot) = draft.start_with(engine, permit::start_at_once) {
            return Self::Running(Permit::new(open, slot, has_deadline, None));
        }
        match draft.spawn(engine, Plain(|| ())) {
            Ok(task) => Self::Queued {
                open,
                task: task.cancel_on_drop(),
                has_deadline,
            },
            Err(rejected) => Self::Failed(Some(Draft::refused(rejected).refusal().into())),
        }
    }

    /// Gives `None` if the future has no output, and never will.
    #[inline]
    fn poll<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<F::Output>> {
        if let Self::Queued {
            open,
            task,
            has_deadline,
        } = self
        {
            *self = match ready!(task.poll_grant(cx.waker())) {
                Ok((slot, cell)) => {
                    Self::Running(Permit::new(open.clone(), slot, *has_deadline, Some(cell)))
                }
                // It waited for room in vain.
                Err(TaskError::Refused(refusal)) => Self::Failed(Some(refusal.into())),
                Err(error) => Self::Failed(Some(error.into())),
            };
        }
        match self {
            Self::Running(permit) => permit.poll(future, cx),
            _ => Poll::Ready(None),
        }
    }

    /// The future must have been dropped.
    #[inline]
    fn finish<T>(&mut self, output: Option<T>) -> Result<T, Error> {
        match self {
            Self::Running(permit) => {
                let is_in_time = permit.release();
                output
                    .filter(|_| is_in_time)
                    .ok_or_else(|| TaskError::TimedOut.into())
            }
            Self::Failed(error) => Err(error.take().expect("it finishes once")),
            Self::Queued { .. } => unreachable!("it was polled to its end"),
        }
    }
}
