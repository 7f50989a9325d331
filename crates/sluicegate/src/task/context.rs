//! What travels from the submitter to the task: its span and subscriber, and the user's own
//! values (P11).

use super::hooks::Hooks;
#[cfg(feature = "tracing")]
use super::trace::{GlobalSpan, Scoped, Trace};
use crate::panic::Payload;
use smallbox::{SmallBox, smallbox};
use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// One captured value. One of up to three words needs no allocation.
type Value = SmallBox<dyn Any + Send, [usize; 3]>;

/// Runs a task, or learns that its context could not be installed. It must not unwind.
type Body<'a> = &'a mut dyn FnMut(Result<(), Payload>);

type Install = dyn Fn(Value, &Hooks, Body<'_>) + Send + Sync;

/// One call of [`Builder::context`](crate::Builder::context), with its types erased.
pub(crate) struct Propagator {
    capture: Box<dyn Fn() -> Value + Send + Sync>,
    install: Box<Install>,
}

impl Propagator {
    pub(crate) fn new<C: Send + 'static, Guard>(
        capture: impl Fn() -> C + Send + Sync + 'static,
        install: impl Fn(C) -> Guard + Send + Sync + 'static,
    ) -> Self {
        Self {
            capture: Box::new(move || smallbox!(capture())),
            install: Box::new(move |value, hooks, body| {
                let value = value.downcast::<C>().expect("`capture` made it");
                guarded(|| install(value.into_inner()), hooks, body);
            }),
        }
    }
}

/// Runs `body` while the guard that `install` returns is alive.
fn guarded<Guard>(install: impl FnOnce() -> Guard, hooks: &Hooks, body: Body<'_>) {
    match catch_unwind(AssertUnwindSafe(install)) {
        Ok(guard) => {
            body(Ok(()));
            hooks.drop_safely(guard);
        }
        Err(payload) => body(Err(payload)),
    }
}

/// Dropping it runs user code.
#[derive(Default)]
pub(crate) struct Context {
    #[cfg(feature = "tracing")]
    span: Option<GlobalSpan>,
    rest: Option<Box<Rest>>,
}

/// What few tasks have, and is too large to keep in the queue.
#[derive(Default)]
struct Rest {
    #[cfg(feature = "tracing")]
    scoped: Option<Scoped>,
    values: Option<Values>,
}

/// The user's values that are yet to be installed, one for each propagator. Most pools have just one.
struct Values {
    first: Option<Value>,
    others: VecDeque<Value>,
    hooks: Arc<Hooks>,
}

impl Values {
    fn next(&mut self) -> Option<Value> {
        self.first.take().or_else(|| self.others.pop_front())
    }

    /// Installs each value inside the one before.
    fn around(&mut self, propagators: &[Propagator], hooks: &Hooks, body: Body<'_>) {
        let Some(((outer, inner), value)) = propagators.split_first().zip(self.next()) else {
            return body(Ok(()));
        };
        (outer.install)(value, hooks, &mut |installed| match installed {
            Ok(()) => self.around(inner, hooks, body),
            failed => body(failed),
        });
    }
}

impl Drop for Values {
    /// One by one: a second panic, while the first unwinds, would abort the process (P9).
    fn drop(&mut self) {
        while let Some(value) = self.next() {
            self.hooks.drop_safely(value);
        }
    }
}

impl Context {
    /// This thread's context. A panic in the user's `capture` goes to the submitter.
    #[inline]
    pub(crate) fn capture(propagators: &[Propagator], hooks: &Arc<Hooks>) -> Self {
        let mut context = Self::default();
        #[cfg(feature = "tracing")]
        match Trace::current() {
            Trace::Nothing => {}
            Trace::Global(span) => context.span = Some(span),
            Trace::Scoped(scoped) => context.rest.get_or_insert_default().scoped = Some(scoped),
        }
        if !propagators.is_empty() {
            context.capture_values(propagators, hooks);
        }
        context
    }

    fn capture_values(&mut self, propagators: &[Propagator], hooks: &Arc<Hooks>) {
        let values = self.rest.get_or_insert_default().values.insert(Values {
            first: None,
            others: VecDeque::new(),
            hooks: Arc::clone(hooks),
        });
        let mut captured = propagators.iter().map(|one| (one.capture)());
        values.first = captured.next();
        captured.for_each(|value| values.others.push_back(value));
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        #[cfg(feature = "tracing")]
        if self.span.is_some() {
            return false;
        }
        self.rest.is_none()
    }

    #[cfg(feature = "tracing")]
    pub(crate) fn has_span(&self) -> bool {
        self.span.is_some() || self.scoped().is_some_and(Scoped::has_span)
    }

    #[cfg(feature = "tracing")]
    fn scoped(&self) -> Option<&Scoped> {
        self.rest.as_ref()?.scoped.as_ref()
    }

    /// Calls `body` once, with as much installed as could be, and leaves this context empty.
    pub(crate) fn around(&mut self, propagators: &[Propagator], hooks: &Hooks, body: Body<'_>) {
        let mut values = self.rest.as_mut().and_then(|rest| rest.values.take());
        let mut with_values = |entered| match (entered, &mut values) {
            (Ok(()), Some(values)) => values.around(propagators, hooks, body),
            (entered, _) => body(entered),
        };
        #[cfg(feature = "tracing")]
        {
            let span = self.span.as_ref();
            let scoped = self.scoped();
            let enter = || (span.map(GlobalSpan::enter), scoped.map(Scoped::enter));
            guarded(enter, hooks, &mut with_values);
        }
        #[cfg(not(feature = "tracing"))]
        with_values(Ok(()));
        hooks.drop_safely(std::mem::take(self));
    }
}
