//! Submitting one task, with options of its own.

use super::Reservation;
use crate::decide::{self, NEVER, Nanos, Ticket};
use crate::engine::{Request, Shared, Submitter, Way};
use crate::sys::clock;
use crate::task::answer;
use crate::task::context::Context;
use crate::task::job::{self, Plain, Reply, Stateful, Work};
use crate::task::parcel::{Extras, Label};
use crate::{Error, Handle, Refusal, Refused, Task, WhenFull};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What a task may set for itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) label: Option<Label>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) when_full: Option<WhenFull>,
}

impl Options {
    /// The deadline of a task submitted `now`.
    #[inline(always)]
    pub(crate) fn deadline(&self, shared: &Shared, now: Nanos) -> Nanos {
        let to_deadline = self
            .deadline
            .map(|at| at.saturating_duration_since(Instant::now()));
        let time = match (self.timeout, to_deadline) {
            (Some(timeout), Some(to_deadline)) => Some(timeout.min(to_deadline)),
            (timeout, to_deadline) => timeout.or(to_deadline).or(shared.settings.timeout),
        };
        time.map_or(NEVER, |time| now.saturating_add(decide::nanos(time)))
    }

    /// Starts the task's clock. Its context is [yet to be captured](Request::capture).
    #[inline(always)]
    pub(crate) fn into_request<W: Work>(self, shared: &Shared) -> Request {
        let now = clock::now();
        let deadline = self.deadline(shared, now);
        Request {
            now,
            when_full: self.when_full.unwrap_or(shared.settings.when_full),
            extras: Extras {
                deadline,
                label: self.label,
                state: W::STATE,
                context: Context::default(),
            },
        }
    }
}

/// Sends `work` the way that admission chose.
#[inline(always)]
pub(crate) fn send<W: Work, R: Reply<W::Output>>(
    way: Way<'_>,
    request: &mut Request,
    work: W,
    reply: impl FnOnce() -> R,
) -> Result<Ticket, Refused<W>> {
    let sent = way.send(|| job::erase(work, reply()), request);
    sent.map_err(|(refusal, mut parcel)| {
        Refused::new(refusal, job::recover::<W, R>(parcel.bare_job()))
    })
}

/// As [`send`], for a task with a handle.
#[inline(always)]
pub(crate) fn send_for_handle<W: Work>(
    way: Way<'_>,
    request: &mut Request,
    work: W,
) -> Result<Task<W::Output>, Refused<W>> {
    let (keeper, is_brisk) = (way.pool().listing.address(), way.is_brisk());
    // Made at the last moment, the promise goes straight into its slot.
    let mut answer = None;
    let ticket = send(way, request, work, || {
        let (promise, made) = answer::channel();
        answer = Some(made);
        Some(promise)
    })?;
    let answer = answer.expect("the job has been built");
    Ok(Task::new(answer, keeper, ticket).brisk_if(is_brisk))
}

/// One task's options, from [`Handle::task`]. End with a way to submit it.
///
/// ```
/// # use std::time::Duration;
/// let pool = sluicegate::Pool::builder("db").build()?;
/// let task = pool.task().label("search").timeout(Duration::from_secs(2)).spawn(|| 3)?;
/// assert_eq!(task.join()?, 3);
/// assert_eq!(pool.stats().labels[0].label, "search");
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is submitted yet"]
pub struct TaskBuilder<'a> {
    pub(crate) pool: &'a Handle,
    pub(crate) options: Options,
}

impl TaskBuilder<'_> {
    /// Names the kind of task, for stats, hooks and the list of running tasks.
    pub fn label(mut self, label: impl Into<Cow<'static, str>>) -> Self {
        self.options.label = Some(label.into());
        self
    }

    /// Gives the task this long from submission, in place of the pool's
    /// [`timeout`](crate::Builder::timeout). `Duration::MAX` is no limit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Gives the task until this moment, in place of the pool's time-out. If it has a
    /// [`timeout`](Self::timeout) of its own too, the earlier counts.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.options.deadline = Some(deadline);
        self
    }

    /// Replaces the pool's policy for this task.
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.options.when_full = Some(policy);
        self
    }

    /// See [`Handle::spawn`].
    #[inline(always)]
    pub fn spawn<F, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.spawn_work(Plain(task))
            .map_err(|refused| refused.map(|work| work.0))
    }

    /// See [`Handle::execute`].
    #[inline(always)]
    pub fn execute<F>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_work(Plain(task))
            .map_err(|refused| refused.map(|work| work.0))
    }

    /// See [`Handle::run`].
    #[inline]
    pub fn run<F, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + 'static + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        run(Arc::clone(&self.pool.shared), self.options, Plain(task))
    }

    /// As [`spawn`](Self::spawn), lending the task its [worker's state](crate::Builder::worker_state).
    pub fn spawn_with<F, S, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        self.spawn_work(Stateful(task, PhantomData))
            .map_err(|refused| refused.map(|work| work.0))
    }

    /// As [`execute`](Self::execute), lending the task its worker's state.
    pub fn execute_with<F, S>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut S) + Send + 'static,
        S: 'static,
    {
        self.execute_work(Stateful(task, PhantomData))
            .map_err(|refused| refused.map(|work| work.0))
    }

    /// As [`run`](Self::run), lending the task its worker's state.
    pub fn run_with<F, S, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + 'static + use<F, S, T>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        run(
            Arc::clone(&self.pool.shared),
            self.options,
            Stateful(task, PhantomData),
        )
    }

    /// See [`Handle::reserve`]. The task that uses the place gets these options, and its time-out
    /// starts then.
    pub fn reserve(
        self,
    ) -> impl Future<Output = Result<Reservation, Refusal>> + Send + 'static + use<> {
        Reservation::wait_for(Arc::clone(&self.pool.shared), self.options)
    }

    /// Asks whether [`run`](Self::run) would accept such a task just now, so that a request can be
    /// turned away before any effort is spent on it. A "no" counts as a refusal; a "yes" reserves
    /// nothing. Under a policy that waits, discards or evicts, only a closed pool says no.
    pub fn check(self) -> Result<(), Refusal> {
        let (shared, now) = (&*self.pool.shared, clock::now());
        shared.probe(
            now,
            within_request(self.options.deadline(shared, now)),
            self.options.when_full.unwrap_or(shared.settings.when_full),
            self.options.label.as_deref(),
        )
    }

    #[inline(always)]
    fn spawn_work<W: Work>(self, work: W) -> Result<Task<W::Output>, Refused<W>> {
        let shared = &self.pool.shared;
        let mut request = self.options.into_request::<W>(shared);
        request.capture(shared);
        match shared.admit(&request, Submitter::Sync) {
            Ok(way) => send_for_handle(way, &mut request, work),
            Err(refusal) => Err(Refused::new(refusal, work)),
        }
    }

    #[inline(always)]
    fn execute_work<W: Work>(self, work: W) -> Result<(), Refused<W>> {
        let shared = &self.pool.shared;
        let mut request = self.options.into_request::<W>(shared);
        request.capture(shared);
        match shared.admit(&request, Submitter::Sync) {
            Ok(way) => send(way, &mut request, work, || ()).map(drop),
            Err(refusal) => Err(Refused::new(refusal, work)),
        }
    }
}

/// `deadline`, or that of the HTTP request being handled if it is earlier.
#[inline]
fn within_request(deadline: Nanos) -> Nanos {
    #[cfg(feature = "tower")]
    let deadline = deadline.min(crate::http::deadline::current());
    deadline
}

async fn run<W: Work>(shared: Arc<Shared>, options: Options, work: W) -> Result<W::Output, Error> {
    let mut request = options.into_request::<W>(&shared);
    request.capture(&shared);
    request.extras.deadline = within_request(request.extras.deadline);
    let task = 'sent: {
        let end = {
            let way = shared.admit(&request, Submitter::Async)?;
            match way.wait_ends() {
                None => break 'sent send_for_handle(way, &mut request, work)?,
                Some(end) => end,
            }
        };
        // Boxed, so that only those who wait carry the room for it.
        let waited = Box::pin(shared.wait_for_place(request.extras.deadline, end)).await;
        let permit =
            waited.map_err(|reason| shared.refuse(reason, request.extras.label.as_deref()))?;
        request.now = clock::now();
        send_for_handle(shared.admit_reserved(permit, &request)?, &mut request, work)?
    };
    Ok(task.cancel_on_drop().await?)
}
