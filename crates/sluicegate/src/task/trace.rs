//! The submitter's tracing span and subscriber, which are in force while its task runs.

use super::hooks::Hooks;
use std::sync::atomic::{AtomicUsize, Ordering};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher};

/// The address of the subscriber that threads have unless they set one of their own. tracing keeps it
/// in a static, and offers no other way to tell that a task need not carry it.
static GLOBAL_SUBSCRIBER: AtomicUsize = AtomicUsize::new(0);

fn address(subscriber: &Dispatch) -> usize {
    std::ptr::from_ref(subscriber).addr()
}

#[derive(Default)]
pub(crate) struct Trace {
    span: Option<Span>,
    /// With its address on the submitter's thread.
    subscriber: Option<(Dispatch, usize)>,
}

impl Trace {
    #[inline]
    pub(super) fn capture() -> Option<Self> {
        // One relaxed load tells that no subscriber listens.
        (LevelFilter::current() != LevelFilter::OFF).then(Self::current)?
    }

    fn current() -> Option<Self> {
        let span = Some(Span::current()).filter(|span| !span.is_none());
        let subscriber = dispatcher::get_default(|current| {
            let is_global = address(current) == GLOBAL_SUBSCRIBER.load(Ordering::Relaxed);
            (!is_global && !current.is::<NoSubscriber>())
                .then(|| (current.clone(), address(current)))
        });
        (span.is_some() || subscriber.is_some()).then_some(Self { span, subscriber })
    }

    pub(crate) fn has_span(&self) -> bool {
        self.span.is_some()
    }

    /// Enters the span under the subscriber, until the guard is dropped.
    pub(super) fn enter(&mut self) -> impl Sized + use<> {
        let subscriber = self.subscriber.take();
        let default = subscriber.map(|(subscriber, _)| dispatcher::set_default(&subscriber));
        (self.span.take().map(Span::entered), default)
    }

    /// For a worker between tasks. A subscriber at the same address on two threads is the global one.
    pub(crate) fn recognise_global_subscriber(&mut self) {
        let is_mine = |it: &mut (Dispatch, usize)| dispatcher::get_default(address) == it.1;
        if let Some((_, global)) = self.subscriber.take_if(is_mine) {
            GLOBAL_SUBSCRIBER.store(global, Ordering::Relaxed);
        }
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
