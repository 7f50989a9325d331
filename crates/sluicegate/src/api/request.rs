//! Work of several steps that is admitted once.
//!
//! The current request is in a thread-local that is set only during a poll. So it follows its future
//! from thread to thread, as a runtime's task-local would, but needs no runtime.

use crate::engine::{Engine, requests};
use crate::key::{Key, Priority};
use crate::stats::labels::LabelId;
use crate::task::cell::AnyCell;
use crate::time::Nanos;
use std::cell::RefCell;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

thread_local!(static CURRENT: RefCell<Option<Request>> = const { RefCell::new(None) });

/// Several tasks that are one piece of work, such as the steps of one handler.
///
/// A pool judges only the first task that it gets from a request. It holds later ones to its hard
/// bound and their deadlines alone, and keeps a place for them until the request and its clones are
/// dropped. So work that has begun is all but never refused midway, and a
/// [shutdown](crate::Pool::shutdown) drains it too. The tower layer makes one for each call.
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
        with_current(Self::clone).unwrap_or_else(|| Self {
            deadline: None,
            key: None,
            priority: Priority::Normal,
            steps: Arc::default(),
        })
    }

    /// Gives the request this long from now, unless it has an earlier deadline.
    ///
    /// Whatever it awaits through [`run`](crate::Handle::run) or
    /// [`run_with`](crate::TaskBuilder::run_with), on any pool, must end by then, or by its own or
    /// its pool's time-out if that is earlier. Tasks that may outlive the request, from `spawn` and
    /// `execute`, do not inherit the deadline.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        let deadline = Instant::now().checked_add(timeout);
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
        self.steps.lock().has_started()
    }

    pub(super) fn next_step(&self, engine: &Engine) -> NextStep {
        let mut record = self.steps.lock();
        let is_admitted = record.visits(engine).next().is_some();
        let is_first_in_pool = record.visits(engine).all(|it| it.first_step.is_none());
        NextStep {
            of: Some(Arc::clone(&self.steps)),
            deadline: self.deadline.map(|at| engine.settings.clock.moment(at)),
            key: self.key.clone(),
            priority: self.priority,
            is_later: is_admitted && record.has_started(),
            is_first_in_pool,
        }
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
pub(crate) fn enter<T>(request: &mut Option<Request>, code: impl FnOnce() -> T) -> T {
    struct Swapped<'a>(&'a mut Option<Request>);
    impl Swapped<'_> {
        fn swap(&mut self) {
            _ = CURRENT.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), self.0));
        }
    }
    impl Drop for Swapped<'_> {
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
    (CURRENT.try_with(|current| current.borrow().as_ref().map(look))).ok()?
}

/// What a task takes from its request. The default is for a task outside any.
#[derive(Default)]
pub(super) struct NextStep {
    pub(super) of: Option<Arc<Steps>>,
    pub(super) deadline: Option<Nanos>,
    pub(super) key: Option<Key>,
    pub(super) priority: Priority,
    /// The pool has admitted the request, and its work has begun.
    pub(super) is_later: bool,
    pub(super) is_first_in_pool: bool,
}

/// What a request has submitted so far.
#[derive(Default)]
pub(crate) struct Steps(Mutex<Record>);

#[derive(Default)]
struct Record {
    pools: Vec<Visit>,
    is_known_started: bool,
    /// Until then, the tasks that may yet start.
    unresolved: Vec<AnyCell>,
}

/// A pool that has admitted the request.
struct Visit {
    engine: Arc<Engine>,
    /// The label of the first step that the pool accepted; `None` if it has only said that it would.
    first_step: Option<LabelId>,
}

impl Record {
    fn has_started(&mut self) -> bool {
        self.unresolved.retain(|cell| {
            // Read first, so that a task which resolves just now is not forgotten unseen.
            let is_resolved = cell.state.is_resolved();
            self.is_known_started |= cell.state.is_known_started();
            !is_resolved
        });
        self.is_known_started || !self.unresolved.is_empty()
    }

    fn visits<'a>(&'a self, engine: &'a Engine) -> impl Iterator<Item = &'a Visit> {
        (self.pools.iter()).filter(move |visit| std::ptr::eq(&*visit.engine, engine))
    }
}

impl Steps {
    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn checked_by(&self, engine: &Arc<Engine>) {
        let mut record = self.lock();
        if record.visits(engine).next().is_none() {
            let engine = Arc::clone(engine);
            record.pools.push(Visit {
                engine,
                first_step: None,
            });
        }
    }

    /// Notes an accepted step, with its cell if it has a handle.
    pub(super) fn add(
        &self,
        engine: &Arc<Engine>,
        label: LabelId,
        cell: Option<AnyCell>,
        is_first: bool,
    ) {
        let mut record = self.lock();
        if is_first {
            let (engine, first_step) = (Arc::clone(engine), Some(label));
            record.pools.push(Visit { engine, first_step });
        }
        match cell {
            Some(cell) if !record.is_known_started => record.unresolved.push(cell),
            _ => record.is_known_started = true,
        }
    }

    /// The label of the first step that this pool accepted.
    #[cfg(feature = "tower")]
    pub(crate) fn first_label(&self, engine: &Engine) -> Option<LabelId> {
        self.lock().visits(engine).find_map(|it| it.first_step)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if self.first_step.is_some() {
            requests::end(&self.engine);
        }
    }
}
