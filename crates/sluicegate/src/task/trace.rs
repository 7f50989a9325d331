//! The submitter's tracing span and subscriber, which are in force while its task runs.

use super::hooks::Hooks;
use std::sync::OnceLock;
use tracing::dispatcher::DefaultGuard;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher, span};

/// The subscriber that threads have unless they set one of their own, and its address. tracing keeps
/// it in a static, and offers no other way to tell that a task need not carry it.
static GLOBAL_SUBSCRIBER: OnceLock<(Dispatch, usize)> = OnceLock::new();

thread_local! {
    /// Where tracing keeps a subscriber that this thread sets for itself.
    static OWN_ADDRESS: usize = dispatcher::with_default(&Dispatch::none(), || dispatcher::get_default(address));
}

fn address(subscriber: &Dispatch) -> usize {
    std::ptr::from_ref(subscriber).addr()
}

/// Notes this thread's subscriber if it is the global one. A thread's own is always at one address, so
/// it is the global one if setting it as the thread's own moves it.
#[cold]
fn look_for_global_subscriber() {
    let (subscriber, at) = dispatcher::get_default(|it| (it.clone(), address(it)));
    if !subscriber.is::<NoSubscriber>()
        && dispatcher::with_default(&subscriber, || dispatcher::get_default(address)) != at
    {
        GLOBAL_SUBSCRIBER.get_or_init(|| (subscriber, at));
    }
}

/// What the current thread has.
pub(super) enum Trace {
    Nothing,
    Global(GlobalSpan),
    Scoped(Scoped),
}

impl Trace {
    #[inline]
    pub(super) fn current() -> Self {
        // One relaxed load tells that no subscriber listens.
        if LevelFilter::current() == LevelFilter::OFF {
            return Self::Nothing;
        }
        if GLOBAL_SUBSCRIBER.get().is_none() {
            look_for_global_subscriber();
        }
        let own = OWN_ADDRESS.try_with(|own| *own).ok();
        dispatcher::get_default(|subscriber| Self::under(subscriber, own))
    }

    fn under(subscriber: &Dispatch, own_address: Option<usize>) -> Self {
        // One that the thread has set is carried like any other, as it is there to silence the global one.
        if subscriber.is::<NoSubscriber>() && own_address != Some(address(subscriber)) {
            return Self::Nothing;
        }
        let span = subscriber
            .current_span()
            .id()
            .map(|id| subscriber.clone_span(id));
        match GLOBAL_SUBSCRIBER.get() {
            Some(global) if global.1 == address(subscriber) => {
                span.map_or(Self::Nothing, |id| Self::Global(GlobalSpan(id)))
            }
            _ => Self::Scoped(Scoped {
                span,
                subscriber: subscriber.clone(),
            }),
        }
    }
}

/// A span of the global subscriber, as most are. It takes one word, so a task can carry it with no
/// allocation.
pub(super) struct GlobalSpan(span::Id);

impl GlobalSpan {
    /// The global subscriber, which is this thread's default until the guard is dropped. A registry
    /// needs that to close a span's parents.
    fn subscriber() -> (&'static Dispatch, Option<DefaultGuard>) {
        let (global, at) = GLOBAL_SUBSCRIBER
            .get()
            .expect("it is found before any of its spans");
        let is_replaced = dispatcher::get_default(address) != *at;
        (global, is_replaced.then(|| dispatcher::set_default(global)))
    }

    /// Enters the span until the guard is dropped.
    pub(super) fn enter(&self) -> impl Sized {
        let (subscriber, default) = Self::subscriber();
        (Entered::new(subscriber, &self.0), default)
    }
}

impl Drop for GlobalSpan {
    fn drop(&mut self) {
        let (subscriber, _default) = Self::subscriber();
        subscriber.try_close(self.0.clone());
    }
}

/// A subscriber that the submitter's thread has set for itself, and its current span.
pub(super) struct Scoped {
    span: Option<span::Id>,
    subscriber: Dispatch,
}

impl Scoped {
    pub(super) fn has_span(&self) -> bool {
        self.span.is_some()
    }

    /// Enters the span under the subscriber, until the guard is dropped.
    pub(super) fn enter(&self) -> impl Sized {
        let default = dispatcher::set_default(&self.subscriber);
        let span = self.span.as_ref();
        (span.map(|id| Entered::new(&self.subscriber, id)), default)
    }
}

impl Drop for Scoped {
    fn drop(&mut self) {
        if let Some(id) = self.span.take() {
            // A registry closes the span's parents through the default subscriber.
            dispatcher::with_default(&self.subscriber, || self.subscriber.try_close(id));
        }
    }
}

struct Entered<'a>(&'a Dispatch, &'a span::Id);

impl<'a> Entered<'a> {
    fn new(subscriber: &'a Dispatch, id: &'a span::Id) -> Self {
        subscriber.enter(id);
        Self(subscriber, id)
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.exit(self.1);
    }
}

/// Runs `body`, which must not unwind, outside the spans that this thread has entered.
pub(crate) fn outside_spans<T>(hooks: &Hooks, body: impl FnOnce() -> T) -> T {
    /// A subscriber may name a current span that no exit ends.
    const DEEPEST: usize = 256;

    let mut left = Vec::new();
    hooks.contain(|| {
        let exit = |span: &Span| span.with_subscriber(|(id, to)| to.exit(id)).is_some();
        let entered = std::iter::repeat_with(Span::current).take(DEEPEST);
        left.extend(entered.take_while(exit));
    });
    let result = body();
    hooks.contain(|| {
        for span in left.into_iter().rev() {
            span.with_subscriber(|(id, to)| to.enter(id));
        }
    });
    result
}
