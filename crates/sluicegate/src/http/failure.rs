//! What each of the pool's errors means to an HTTP client.

use crate::api::request;
use crate::error::Cause;
use crate::time::nanos;
use crate::{Error, Reason, Request, TaskError};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use std::fmt;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

/// The most that `Retry-After` asks for, in seconds.
const LONGEST_RETRY: u64 = 60;

/// An [`Error`] as a client should see it. It tells nothing of a panic's message.
///
/// Made inside a [`Request`] of which a step has started, it never says that nothing ran.
///
/// Every response made from it carries it as an extension, for outer layers to log or rewrite.
///
/// ```
/// use sluicegate::http::{Failure, FailureKind};
/// use sluicegate::{Error, TaskError};
///
/// let failure = Failure::from(&Error::Task(TaskError::Expired));
/// assert_eq!(failure.kind(), FailureKind::Overloaded);
///
/// let response = failure.response::<&str>("text/plain", "Busy. Try again soon.");
/// assert_eq!(response.status(), 503);
/// assert!(response.headers().contains_key("retry-after"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    kind: FailureKind,
    retry_after_secs: u64,
    /// A task's error, unlike a refusal, does not say how long the backlog is.
    hint: Option<Duration>,
    is_over_share: bool,
    is_429: bool,
    /// Only inside a request is it known that no other task has started.
    is_in_request: bool,
}

/// The cases that a client must tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// Status 503: the task was refused or dropped for load, or its time ran out in the queue. It did
    /// not run. The layer may [make it 429](super::ShedLayer::over_share_as_429).
    Overloaded,
    /// Status 503: the pool is shutting down, has no thread or cannot build its worker state, or the
    /// task was cancelled. It did not run.
    Unavailable,
    /// Status 504: the task was running at its deadline, and may have had an effect. Or the handler had
    /// used up its request's time before it submitted the task.
    TimedOut,
    /// Status 500: the task did not run, but another step of its [`Request`] started, and may have
    /// had an effect. There is no `Retry-After`, as a blind retry would repeat that step.
    Incomplete,
    /// Status 500: the task panicked, or the pool is misused.
    Internal,
}

impl FailureKind {
    /// The name in snake case, which is the `code` of the problem document.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Overloaded => "overloaded",
            Self::Unavailable => "unavailable",
            Self::TimedOut => "timed_out",
            Self::Incomplete => "incomplete",
            Self::Internal => "internal",
        }
    }

    fn of(cause: Cause<'_>) -> Self {
        match cause {
            Cause::Refused(refusal) => match refusal.reason() {
                Reason::Full | Reason::Overloaded => Self::Overloaded,
                Reason::Closed | Reason::NoThread => Self::Unavailable,
                Reason::NoState => Self::Internal,
            },
            Cause::Task(TaskError::Expired | TaskError::Discarded | TaskError::Evicted) => {
                Self::Overloaded
            }
            Cause::Task(TaskError::ShutDown | TaskError::Cancelled | TaskError::StateFailed(_)) => {
                Self::Unavailable
            }
            Cause::Task(TaskError::TimedOut) => Self::TimedOut,
            Cause::Task(_) | Cause::Config => Self::Internal,
        }
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self::new(Cause::of(error))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.detail())
    }
}

impl std::error::Error for Failure {}

impl Failure {
    fn new(cause: Cause<'_>) -> Self {
        let hint = cause.refusal().map(|refusal| refusal.retry_after());
        let failure = Self {
            kind: FailureKind::of(cause),
            retry_after_secs: spread(hint.unwrap_or_default()),
            hint,
            is_over_share: cause.refusal().is_some_and(|it| it.is_over_share()),
            is_429: false,
            is_in_request: false,
        };
        request::with_current(|request| failure.within(request)).unwrap_or(failure)
    }

    /// The failure for `error`, if it is one of the pool's or was caused by one. It is how a handler
    /// that returns `anyhow::Error` or the like still answers 503.
    ///
    /// ```
    /// use sluicegate::{Pool, http::Failure};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// pool.close();
    /// let error: Box<dyn std::error::Error> = pool.spawn(|| ()).unwrap_err().into();
    /// assert_eq!(Failure::find(&*error).unwrap().status(), 503);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn find(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        Cause::find(error).map(Self::new)
    }

    /// As `from`, for an error that goes no further. A client is told nothing of a fault, so this
    /// is the last chance to log its cause.
    #[cfg(any(feature = "axum", feature = "tonic"))]
    pub(super) fn answering(error: &Error) -> Self {
        let failure = Self::from(error);
        #[cfg(feature = "tracing")]
        if failure.kind == FailureKind::Internal {
            tracing::error!(target: "sluicegate", error = ?error.to_string(), "answering 500");
        }
        failure
    }

    /// Which case it is.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// Whether it is a refusal of a key that is [over its share](crate::Refusal::is_over_share).
    pub fn is_over_share(&self) -> bool {
        self.is_over_share
    }

    /// The status of its response.
    pub fn status(&self) -> StatusCode {
        match self.kind {
            FailureKind::Overloaded if self.is_429 => StatusCode::TOO_MANY_REQUESTS,
            FailureKind::Overloaded | FailureKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            FailureKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            FailureKind::Incomplete | FailureKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// One sentence for the client.
    pub fn detail(&self) -> &'static str {
        match self.kind {
            FailureKind::Overloaded if !self.is_in_request => "The service is overloaded.",
            FailureKind::Unavailable if !self.is_in_request => "The service is unavailable.",
            FailureKind::Overloaded => "The service is overloaded and did not start the work.",
            FailureKind::Unavailable => "The service is unavailable and did not start the work.",
            FailureKind::TimedOut => "The work started but did not finish in time.",
            FailureKind::Incomplete => {
                "Part of the work started, but the service could not do the rest."
            }
            FailureKind::Internal => "The service has a fault.",
        }
    }

    /// The value of `Retry-After`, which only a 503 or a 429 has: whole seconds from 1 to 60, drawn at
    /// random between the time that the backlog needs and twice that.
    pub fn retry_after(&self) -> Option<Duration> {
        matches!(
            self.kind,
            FailureKind::Overloaded | FailureKind::Unavailable
        )
        .then(|| Duration::from_secs(self.retry_after_secs))
    }

    /// The standard response, an RFC 9457 problem document.
    pub fn problem<B: From<&'static str>>(&self) -> Response<B> {
        let content_type = const { HeaderValue::from_static("application/problem+json") };
        self.respond(content_type, self.document().into())
    }

    /// A response with the right status and `Retry-After`, and a body of your own.
    ///
    /// # Panics
    ///
    /// If `content_type` is not a valid header value.
    pub fn response<B>(&self, content_type: &'static str, body: impl Into<B>) -> Response<B> {
        self.respond(HeaderValue::from_static(content_type), body.into())
    }

    /// This failure, with what is known of the `request` that it ends.
    pub(super) fn within(self, request: &Request) -> Self {
        let notes = request.steps().notes();
        let kind = match self.kind {
            FailureKind::Overloaded if notes.was_late => FailureKind::TimedOut,
            _ if self.retry_after().is_some() && request.started() => FailureKind::Incomplete,
            kind => kind,
        };
        Self {
            kind,
            is_429: self.is_over_share && notes.has_429,
            is_in_request: true,
            ..self
        }
    }

    /// This failure with the hint that `hint` gives, if it is an overload with none of its own.
    pub(super) fn with_hint(self, hint: impl FnOnce() -> Duration) -> Option<Self> {
        (self.kind == FailureKind::Overloaded && self.hint.is_none()).then(|| {
            let hint = hint();
            Self {
                retry_after_secs: spread(hint),
                hint: Some(hint),
                ..self
            }
        })
    }

    /// As [`retry_after`](Self::retry_after), in milliseconds. It replaces a gRPC client's own
    /// back-off, so less than a second would use up its tries during a short surge.
    #[cfg(feature = "tonic")]
    pub(super) fn retry_after_millis(&self) -> Option<u64> {
        let hint = self.hint.unwrap_or_default().max(Duration::from_secs(1));
        self.retry_after()
            .map(|_| spread_in(Duration::from_millis(1), hint))
    }

    /// Sets `Retry-After` and the extension.
    pub(super) fn mark<B>(self, response: &mut Response<B>) {
        if let Some(wait) = self.retry_after() {
            let seconds = HeaderValue::from_static(decimal(wait.as_secs()));
            response.headers_mut().insert(RETRY_AFTER, seconds);
        }
        response.extensions_mut().insert(self);
    }

    fn respond<B>(&self, content_type: HeaderValue, body: B) -> Response<B> {
        let mut response = Response::new(body);
        *response.status_mut() = self.status();
        response.headers_mut().insert(CONTENT_TYPE, content_type);
        self.mark(&mut response);
        response
    }

    /// Written once for each kind, since an overloaded service sends little else.
    fn document(&self) -> &'static str {
        const KINDS: usize = FailureKind::Internal as usize + 1;
        static DOCUMENTS: [[OnceLock<String>; 3]; KINDS] =
            [const { [const { OnceLock::new() }; 3] }; KINDS];
        let variant = usize::from(self.is_in_request) + usize::from(self.is_429);
        let status = self.status();
        // Every part is a constant of ours that needs no escaping.
        DOCUMENTS[self.kind as usize][variant].get_or_init(|| {
            format!(
                r#"{{"type":"about:blank","title":"{}","status":{},"code":"{}","detail":"{}"}}"#,
                status.canonical_reason().unwrap_or_default(),
                status.as_u16(),
                self.kind.as_str(),
                self.detail(),
            )
        })
    }
}

fn spread(hint: Duration) -> u64 {
    spread_in(Duration::from_secs(1), hint)
}

/// How many of `unit` to wait. Clients that were refused together must not all come back together,
/// even at the cap.
fn spread_in(unit: Duration, hint: Duration) -> u64 {
    let hint = hint.clamp(unit, Duration::from_secs(LONGEST_RETRY / 2));
    let least = nanos(hint).div_ceil(nanos(unit));
    fastrand::u64(least..=2 * least)
}

/// A value of `Retry-After` as text that a header can hold without allocating.
fn decimal(seconds: u64) -> &'static str {
    static DECIMALS: LazyLock<Vec<String>> =
        LazyLock::new(|| (0..=LONGEST_RETRY).map(|n| n.to_string()).collect());
    &DECIMALS[seconds as usize]
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn retry_after_covers_the_backlog_with_jitter_and_a_cap() {
        fastrand::seed(1);
        for (hint, range) in [
            (Duration::ZERO, 1..=2),
            (Duration::from_millis(2_100), 3..=6),
            (Duration::MAX, 30..=60),
        ] {
            let drawn: BTreeSet<_> = (0..1_000).map(|_| spread(hint)).collect();
            assert_eq!(drawn, range.collect());
        }
        assert_eq!((decimal(1), decimal(LONGEST_RETRY)), ("1", "60"));
    }
}
