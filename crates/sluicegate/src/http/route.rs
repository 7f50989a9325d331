//! What the middleware does with a call, whatever the protocol. It keeps no count of its own: axum
//! makes a copy for every route, and a count of requests would drop when a client leaves although
//! its blocking work goes on.

use super::Failure;
use super::layer::ErrorBody;
use crate::api::draft::{Draft, Via};
use crate::api::options::Options;
use crate::api::request::{self, Request};
use crate::stats::labels::LabelId;
use crate::{Error, Handle};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) pool: Handle,
    pub(super) timeout: Option<Duration>,
    pub(super) label: Option<&'static str>,
    pub(super) error_body: Option<ErrorBody>,
    /// Of any route, for those that have let no request in yet.
    pub(super) last_label: Arc<LastLabel>,
}

/// The layer as it is applied to one kind of call: a route in axum, a method in gRPC.
pub(super) struct Route {
    pub(super) settings: Arc<Settings>,
    last_label: LastLabel,
}

/// The label of the first task of the latest request that was let in, if there has been one. The work
/// of a request that is refused never shows its label, so it is counted under this.
#[derive(Default)]
pub(super) struct LastLabel(AtomicU8);

impl LastLabel {
    fn get(&self) -> Option<LabelId> {
        self.0.load(Ordering::Relaxed).checked_sub(1).map(LabelId)
    }

    fn set(&self, label: LabelId) {
        if self.get() != Some(label) {
            self.0.store(label.0 + 1, Ordering::Relaxed);
        }
    }
}

impl Route {
    pub(super) fn new(settings: &Arc<Settings>) -> Arc<Self> {
        Arc::new(Self {
            settings: Arc::clone(settings),
            last_label: LastLabel::default(),
        })
    }

    /// Calls the inner service as `request`, unless `may_refuse` and the pool has no room.
    pub(super) fn admit<F>(
        self: Arc<Self>,
        mut request: Request,
        may_refuse: bool,
        call: impl FnOnce() -> F,
    ) -> Answer<F> {
        if let Some(timeout) = self.settings.timeout {
            request = request.timeout(timeout);
        }
        let mut request = Some(request);
        let check = || if may_refuse { self.check() } else { Ok(()) };
        let state = match request::enter(&mut request, || check().map(|()| call())) {
            Ok(future) => State::Admitted { future, request },
            Err(failure) => State::Refused { failure },
        };
        Answer { state, route: self }
    }

    /// Asks the pool about the current request.
    fn check(&self) -> Result<(), Failure> {
        let Settings {
            pool,
            label,
            last_label,
            ..
        } = &*self.settings;
        let options = Options {
            label: label.map(Into::into),
            ..Options::default()
        };
        let mut draft = Draft::new(&pool.engine, options, None, Via::Run);
        if label.is_none() {
            let seen = self.last_label.get().or(last_label.get());
            draft.submission.class.label = seen.unwrap_or_default();
        }
        (draft.check(&pool.engine)).map_err(|refusal| Failure::from(&Error::Refused(refusal)))
    }

    fn learn_label(&self, request: &Request) {
        if let Some(label) = request.steps().first_label(&self.settings.pool.engine) {
            self.last_label.set(label);
            self.settings.last_label.set(label);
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
    fn finish(_: &Settings, _: Failure, _: &mut R) {}
}

pin_project_lite::pin_project! {
    /// The answer to one call, on its way.
    pub(super) struct Answer<F> {
        #[pin]
        state: State<F>,
        route: Arc<Route>,
    }
}

pin_project_lite::pin_project! {
    #[project = Projected]
    enum State<F> {
        Admitted { #[pin] future: F, request: Option<Request> },
        Refused { failure: Failure },
    }
}

impl<F: Future<Output = Result<R, E>>, R, E> Answer<F> {
    pub(super) fn poll<P: Protocol<R>>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let this = self.project();
        let settings = &*this.route.settings;
        match this.state.project() {
            Projected::Admitted { future, request } => {
                let polled = request::enter(request, || future.poll(cx));
                request.iter().for_each(|it| this.route.learn_label(it));
                let result = ready!(polled);
                let request = request.take().expect("it is polled to its end once");
                let mut response = result?;
                complete::<P, R>(settings, &request, &mut response);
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
fn complete<P: Protocol<R>, R>(settings: &Settings, request: &Request, response: &mut R) {
    let Some(mut failure) = P::failure_of(response) else {
        return;
    };
    if let Some(incomplete) = failure.within(request) {
        (failure, *response) = (incomplete, P::respond(incomplete));
    } else if let Some(informed) = failure.with_backlog(|| settings.pool.retry_after()) {
        failure = informed;
        P::update(failure, response);
    }
    P::finish(settings, failure, response);
}
