//! What the middleware does with a call, whatever the protocol. It keeps no count of its own: axum
//! makes a copy for every route, and a count of requests would drop when a client leaves although
//! its blocking work goes on.

use super::Failure;
use super::layer::ErrorBody;
use crate::api::draft::Draft;
use crate::api::request::{self, Request};
use crate::stats::labels::LabelId;
use crate::{Error, Handle};
use http::Response;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

#[derive(Clone)]
pub(super) struct LayerSettings {
    pub(super) pool: Handle,
    pub(super) timeout: Option<Duration>,
    pub(super) label: Option<&'static str>,
    pub(super) error_body: Option<ErrorBody>,
    pub(super) has_429: bool,
    /// Shared by all of the layer's routes. Each new one starts from it, as axum may make one anew for each connection.
    pub(super) latest: Arc<Latest>,
}

/// The layer as it is applied to one kind of call: a route in axum, a method in gRPC.
pub(super) struct Route {
    pub(super) settings: Arc<LayerSettings>,
    latest: Latest,
}

/// What the latest request that was let in did, if there has been one.
#[derive(Default)]
pub(super) struct Latest {
    /// The label of its first task, plus one. The work of a request that is refused never shows its
    /// label, so it is counted under this.
    label: AtomicU8,
    /// Whether its handler waited for something else before that task.
    has_waited: AtomicBool,
    /// Whether a request's first task has ever come from its streamed body.
    has_tasks_in_bodies: AtomicBool,
}

impl Latest {
    fn label(&self) -> Option<LabelId> {
        self.label.load(Relaxed).checked_sub(1).map(LabelId)
    }

    // Both write only on a change, which keeps the cache line shared.
    fn set_label(&self, label: LabelId) {
        if self.label() != Some(label) {
            self.label.store(label.0 + 1, Relaxed);
        }
    }

    fn set_has_waited(&self, has_waited: bool) {
        if self.has_waited.load(Relaxed) != has_waited {
            self.has_waited.store(has_waited, Relaxed);
        }
    }
}

impl Route {
    pub(super) fn new(settings: &Arc<LayerSettings>) -> Arc<Self> {
        let latest = Latest::default();
        latest.set_has_waited(settings.latest.has_waited.load(Relaxed));
        let has_tasks = settings.latest.has_tasks_in_bodies.load(Relaxed);
        latest.has_tasks_in_bodies.store(has_tasks, Relaxed);
        Arc::new(Self {
            settings: Arc::clone(settings),
            latest,
        })
    }

    /// Calls the inner service as `request`, unless `may_refuse` and the pool has no room.
    ///
    /// Refusing this early only saves the handler's work: the request is judged at its first task anyway.
    /// So it is skipped if the route's handlers await something else first, as the load will have changed by then.
    pub(super) fn admit<F>(
        self: Arc<Self>,
        mut request: Request,
        may_refuse: bool,
        call: impl FnOnce() -> F,
    ) -> Answer<F> {
        let LayerSettings {
            pool,
            timeout,
            has_429,
            ..
        } = &*self.settings;
        if let Some(timeout) = timeout {
            request = request.timeout(*timeout);
        }
        let label = self.label();
        request.steps().name(&pool.engine, label, *has_429);
        let mut request = Some(request);
        let check = || {
            if may_refuse && !self.latest.has_waited.load(Relaxed) {
                Draft::check_ahead(&pool.engine, label)
                    .map_err(|no| Failure::from(&Error::Refused(no)))?;
            }
            Ok(())
        };
        let state = match request::enter(&mut request, || check().map(|()| call())) {
            Ok(future) => Handling::Admitted {
                future,
                request,
                is_new: true,
                has_label: false,
            },
            Err(failure) => Handling::Refused { failure },
        };
        Answer { state, route: self }
    }

    fn label(&self) -> LabelId {
        let LayerSettings {
            pool,
            label,
            latest,
            ..
        } = &*self.settings;
        match label {
            Some(label) => pool.engine.labels.id(Some(label)),
            None => self.latest.label().or(latest.label()).unwrap_or_default(),
        }
    }

    /// Learns from a request whose handler has been polled. `is_pending` is given the first time. Says
    /// whether the request has had its first task, after which there is no more to learn.
    fn learn(&self, request: &Request, is_pending: Option<bool>) -> bool {
        let (label, is_judged) = request.steps().first_step(&self.settings.pool.engine);
        // An answer at once, with no task, as from a cache, says nothing of what comes before a task.
        let has_waited = match is_pending {
            Some(_) if is_judged => Some(false),
            Some(true) => Some(true),
            Some(false) | None => None,
        };
        for latest in [&self.latest, &self.settings.latest] {
            if let Some(label) = label {
                latest.set_label(label);
            }
            if let Some(has_waited) = has_waited {
                latest.set_has_waited(has_waited);
            }
        }
        label.is_some()
    }
}

#[cfg(any(feature = "axum", feature = "tonic"))]
impl Route {
    pub(super) fn has_run_task(&self, request: &Request) -> bool {
        let (label, _) = request.steps().first_step(&self.settings.pool.engine);
        label.is_some()
    }

    pub(super) fn has_tasks_in_bodies(&self) -> bool {
        self.latest.has_tasks_in_bodies.load(Relaxed)
    }

    pub(super) fn note_task_in_body(&self) {
        for latest in [&self.latest, &self.settings.latest] {
            latest.has_tasks_in_bodies.store(true, Relaxed);
        }
    }
}

/// How a protocol puts a [`Failure`] in a response of type `R`.
pub(super) trait Protocol<R> {
    /// A new response.
    fn respond(failure: Failure) -> R;

    /// The failure that a handler made `response` from, if any.
    fn failure_of(response: &R) -> Option<Failure>;

    /// Rewrites the time to retry.
    fn update(failure: Failure, response: &mut R);

    /// The last word on every response that reports a failure.
    fn finish(_: &LayerSettings, _: Failure, _: &mut R) {}
}

pin_project_lite::pin_project! {
    /// The answer to one call, on its way.
    pub(super) struct Answer<F> {
        #[pin]
        state: Handling<F>,
        route: Arc<Route>,
    }
}

pin_project_lite::pin_project! {
    #[project = Projected]
    enum Handling<F> {
        Admitted { #[pin] future: F, request: Option<Request>, is_new: bool, has_label: bool },
        Refused { failure: Failure },
    }
}

impl<F> Answer<F> {
    /// A service that was made ready may hold a permit for the call. A clone holds none.
    pub(super) fn release_if_refused(&self, inner: &mut impl Clone) {
        if matches!(self.state, Handling::Refused { .. }) {
            *inner = inner.clone();
        }
    }
}

impl<F: Future<Output = Result<Response<B>, E>>, B: 'static, E> Answer<F> {
    pub(super) fn poll<P: Protocol<Response<B>>>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let this = self.project();
        let settings = &*this.route.settings;
        match this.state.project() {
            Projected::Admitted {
                future,
                request,
                is_new,
                has_label,
            } => {
                let polled = request::enter(request, || future.poll(cx));
                let is_pending = std::mem::take(is_new).then_some(polled.is_pending());
                if !*has_label && let Some(request) = request {
                    *has_label = this.route.learn(request, is_pending);
                }
                let result = ready!(polled);
                let request = request.take().expect("it is polled to its end once");
                let mut response = result?;
                #[cfg(any(feature = "axum", feature = "tonic"))]
                if let Err(no) = super::body::continue_in(&request, this.route, response.body_mut())
                {
                    response = P::respond(no);
                }
                complete::<P, _>(settings, &request, &mut response);
                Poll::Ready(Ok(response))
            }
            Projected::Refused { failure } => {
                let mut response = P::respond(*failure);
                P::finish(settings, *failure, &mut response);
                Poll::Ready(Ok(response))
            }
        }
    }
}

/// Adds what only the layer knows to a response that was made from a [`Failure`].
fn complete<P: Protocol<R>, R>(settings: &LayerSettings, request: &Request, response: &mut R) {
    let Some(mut failure) = P::failure_of(response) else {
        return;
    };
    let corrected = failure.within(request);
    if corrected.status() != failure.status() {
        failure = corrected;
        *response = P::respond(corrected);
    } else if let Some(informed) = failure.with_hint(|| settings.pool.retry_after()) {
        failure = informed;
        P::update(failure, response);
    }
    P::finish(settings, failure, response);
}
