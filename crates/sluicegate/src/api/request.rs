//! Work of several steps that is admitted once.
//!
//! The current request is in a thread-local that is set only during a poll. So it follows its future
//! from thread to thread, as a runtime's task-local would, but needs no runtime.

use super::steps::{RequestStatus, Steps};
use crate::engine::{Engine, requests};
use crate::key::{Key, Priority};
use crate::task::cell::AnyCell;
use crate::time::Nanos;
use std::cell::RefCell;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

thread_local!(static CURRENT: RefCell<Option<Request>> = const { RefCell::new(None) });

/// Several tasks that are one piece of work, such as the steps of one handler.
///
/// A pool judges only the first task that it gets from a request. It holds later ones to its bound,
/// their key's share and their deadlines alone, and a later [`run`](crate::Handle::run) that finds no
/// room waits for some. So work that has begun is all but never refused midway, and a
/// [shutdown](crate::Pool::shutdown) drains it too. Between its tasks a request holds no place. The
/// tower layer makes one for each call.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// use sluicegate::{Error, Pool, Request};
/// use std::time::Duration;
///
/// let pool = Pool::builder("shop").build()?;
/// let request = Request::new().timeout(Duration::from_secs(10));
/// let receipt = request.scope(async {
///     let payment = pool.run(|| 42).await?;
///     pool.run(move || format!("paid {payment}")).await
/// });
/// match receipt.await {
///     Ok(receipt) => assert_eq!(receipt, "paid 42"),
///     Err(_) if request.started() => println!("it may have been paid: do not simply retry"),
///     Err(_) => println!("nothing ran"),
/// }
/// # Ok::<(), Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
#[must_use = "it applies only to what runs in its `scope` or `enter`"]
pub struct Request {
    pub(crate) deadline: Option<Instant>,
    key: Option<Key>,
    priority: Priority,
    steps: Arc<Steps>,
}

impl Request {
    /// A new request. One made inside another is a part of that, and has its settings.
    pub fn new() -> Self {
        with_current(Self::clone).unwrap_or_else(Self::detached)
    }

    /// A new request with the current one's key and priority, and nothing else of it: for a job or a
    /// WebSocket that outlives its handler. Its first task is judged anew, and so may be refused.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// use sluicegate::{Pool, Request};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::builder("mail").build()?;
    /// let handler = Request::new().key("acme").timeout(Duration::ZERO);
    /// let job = handler.enter(|| Request::detached().scope(pool.run(|| "sent")));
    /// assert_eq!(tokio::spawn(job).await.unwrap()?, "sent");
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    pub fn detached() -> Self {
        let (key, priority) = with_current(|it| (it.key.clone(), it.priority)).unwrap_or_default();
        Self {
            deadline: None,
            key,
            priority,
            steps: Arc::default(),
        }
    }

    /// Gives the request this long from now, unless it has an earlier deadline.
    ///
    /// Whatever it awaits through [`run`](crate::Handle::run) or
    /// [`run_with`](crate::TaskBuilder::run_with), on any pool, must end by then, or by its own or
    /// its pool's time-out if that is earlier. Tasks that may outlive the request, from `spawn` and
    /// `execute`, do not inherit the deadline.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        let deadline = now().checked_add(timeout);
        self.deadline = self.deadline.into_iter().chain(deadline).min();
        self
    }

    /// The [key](crate::TaskBuilder::key) of each of its tasks that has none of its own.
    pub fn key(mut self, key: impl Into<Key>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// The [priority](crate::TaskBuilder::priority) of each of its tasks that has none of its own.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Makes the tasks that `future` submits steps of this request. Futures that it spawns on the
    /// runtime are outside, unless they get a scope too.
    pub fn scope<F: IntoFuture>(&self, future: F) -> RequestFuture<F::IntoFuture> {
        RequestFuture {
            request: Some(self.clone()),
            future: Box::pin(future.into_future()),
        }
    }

    /// As [`scope`](Self::scope), for code that blocks.
    pub fn enter<T>(&self, code: impl FnOnce() -> T) -> T {
        enter(&mut Some(self.clone()), code)
    }

    /// Whether any of its tasks has started, or still may. If not, a retry is safe.
    pub fn started(&self) -> bool {
        self.steps.has_started()
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(now()))
    }

    pub(super) fn has_flow(&self) -> bool {
        self.key.is_some() || self.priority != Priority::Normal
    }

    pub(super) fn next_step(&self, engine: &Engine) -> NextStep {
        let status = self.steps.status(engine);
        let mut step = NextStep {
            of: Some(Arc::clone(&self.steps)),
            time_left: self.time_left(),
            ..NextStep::default()
        };
        if status.is_named || !engine.settings.keeps_order {
            step.key = self.key.clone();
            step.priority = self.priority;
        }
        NextStep { status, ..step }
    }

    #[cfg(feature = "tower")]
    pub(crate) fn steps(&self) -> &Arc<Steps> {
        &self.steps
    }
}

impl Default for Request {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("deadline", &self.deadline)
            .field("started", &self.started())
            .finish()
    }
}

/// The future of [`Request::scope`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct RequestFuture<F> {
    request: Option<Request>,
    future: Pin<Box<F>>,
}

impl<F: Future> Future for RequestFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Self { request, future } = self.get_mut();
        let output = std::task::ready!(enter(request, || future.as_mut().poll(cx)));
        *request = None;
        Poll::Ready(output)
    }
}

impl<F> fmt::Debug for RequestFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestFuture").field(&self.request).finish()
    }
}

/// Lends `request` to this thread while `code` runs.
#[inline]
pub(crate) fn enter<T>(request: &mut Option<Request>, code: impl FnOnce() -> T) -> T {
    struct Swapped<'a>(&'a mut Option<Request>);
    impl Swapped<'_> {
        #[inline]
        fn swap(&mut self) {
            _ = CURRENT.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), self.0));
        }
    }
    impl Drop for Swapped<'_> {
        #[inline]
        fn drop(&mut self) {
            self.swap();
        }
    }
    let mut swapped = Swapped(request);
    swapped.swap();
    code()
}

/// Looks at the request that this thread is handling, if there is one.
#[inline]
pub(crate) fn with_current<T>(look: impl FnOnce(&Request) -> T) -> Option<T> {
    CURRENT
        .try_with(|current| current.borrow().as_ref().map(look))
        .ok()?
}

/// Notes a timer that the current request has set, with its cell if it has a handle.
pub(crate) fn note_timer(cell: impl FnOnce() -> Option<AnyCell>) {
    with_current(|request| request.steps.note_work(cell()));
}

/// Goes with a `run` whose request has waited in other pools. They cannot see what becomes of it, so if
/// it ends without a result, this tells them: their queues may have used up its time.
pub(super) struct EarlierPools {
    pools: Vec<(Arc<Engine>, Nanos)>,
    key: Option<Key>,
    priority: Priority,
}

impl EarlierPools {
    /// Those of the current request, for a step on `engine`.
    #[cold]
    pub(super) fn before(engine: &Engine) -> Option<Box<Self>> {
        with_current(|request| {
            Box::new(Self {
                pools: request.steps.other_pools(engine),
                key: request.key.clone(),
                priority: request.priority,
            })
        })
    }

    pub(super) fn step_succeeded(&mut self) {
        self.pools.clear();
    }
}

impl Drop for EarlierPools {
    fn drop(&mut self) {
        for (engine, began) in &self.pools {
            // Such a pool took no key from the request, and must not learn of one now.
            if engine.settings.keeps_order {
                requests::note_lost_step(engine, None, Priority::Normal, *began);
            } else {
                requests::note_lost_step(engine, self.key.as_ref(), self.priority, *began);
            }
        }
    }
}

/// The time, as the runtime has it, whose clock a test may have paused.
fn now() -> Instant {
    #[cfg(feature = "tokio")]
    return tokio::time::Instant::now().into_std();
    #[cfg(not(feature = "tokio"))]
    Instant::now()
}

/// What a task takes from its request. The default is for a task outside any.
#[derive(Default)]
pub(super) struct NextStep {
    pub(super) of: Option<Arc<Steps>>,
    pub(super) time_left: Option<Duration>,
    pub(super) key: Option<Key>,
    pub(super) priority: Priority,
    pub(super) status: RequestStatus,
}
