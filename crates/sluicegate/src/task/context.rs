//! What travels from the submitter to the task: its span, and the user's own context (P11).

use super::Address;
use super::panic::Payload;
use crate::engine::{Hooks, Shared};
use smallbox::{SmallBox, smallbox};
use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
#[cfg(feature = "tracing")]
use tracing::{Span, level_filters::LevelFilter};

/// One captured value. One of up to three words needs no allocation.
type Value = SmallBox<dyn Any + Send, [usize; 3]>;

/// Runs a task, or learns that its context could not be installed. It must not unwind.
type Body<'a> = &'a mut dyn FnMut(Result<(), Payload>);

type Install = dyn Fn(Value, &Hooks, Body<'_>) + Send + Sync;

/// One call of [`Builder::context`](crate::Builder::context), with its types erased.
pub(crate) struct Carrier {
    capture: Box<dyn Fn() -> Value + Send + Sync>,
    install: Box<Install>,
}

impl Carrier {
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

/// Runs `body`, which must not unwind, outside the spans that this thread has entered.
#[cfg(feature = "tracing")]
pub(crate) fn outside_spans(hooks: &Hooks, body: impl FnOnce()) {
    /// A subscriber may name a current span that no exit ends.
    const DEEPEST: usize = 256;

    let mut left = Vec::new();
    hooks.contain(|| {
        let exit = |span: &Span| span.with_subscriber(|(id, to)| to.exit(id)).is_some();
        let entered = std::iter::repeat_with(Span::current).take(DEEPEST);
        left.extend(entered.take_while(exit));
    });
    body();
    hooks.contain(|| {
        for span in left.into_iter().rev() {
            span.with_subscriber(|(id, to)| to.enter(id));
        }
    });
}

#[derive(Default)]
pub(crate) struct Context {
    #[cfg(feature = "tracing")]
    span: Option<Span>,
    values: Option<Values>,
}

/// The user's values that are yet to be installed. Most pools have just one.
struct Values {
    first: Option<Value>,
    others: VecDeque<Value>,
    pool: Address,
}

impl Values {
    fn next(&mut self) -> Option<Value> {
        self.first.take().or_else(|| self.others.pop_front())
    }

    /// Installs each value inside the one before.
    fn around(&mut self, carriers: &[Carrier], hooks: &Hooks, body: Body<'_>) {
        let Some(((carrier, inner), value)) = carriers.split_first().zip(self.next()) else {
            return body(Ok(()));
        };
        (carrier.install)(value, hooks, &mut |installed| match installed {
            Ok(()) => self.around(inner, hooks, body),
            failed => body(failed),
        });
    }
}

impl Drop for Values {
    /// One by one: a second panic, while the first unwinds, would abort the process (P9).
    fn drop(&mut self) {
        while let Some(value) = self.next() {
            self.pool.contain(|| drop(value));
        }
    }
}

impl Context {
    /// Fills this context where it lies. Most stay empty, and moving one would cost them too.
    #[inline(always)]
    pub(crate) fn capture(&mut self, pool: &Shared) {
        // One relaxed load tells that no subscriber listens, and so that there is no span.
        #[cfg(feature = "tracing")]
        if LevelFilter::current() != LevelFilter::OFF {
            self.capture_span();
        }
        if !pool.hooks.carriers.is_empty() {
            self.capture_values(pool);
        }
    }

    #[cfg(feature = "tracing")]
    fn capture_span(&mut self) {
        self.span = Some(Span::current()).filter(|span| !span.is_none());
    }

    fn capture_values(&mut self, pool: &Shared) {
        let values = self.values.insert(Values {
            first: None,
            others: VecDeque::new(),
            pool: pool.listing.address(),
        });
        let mut captured = pool.hooks.carriers.iter().map(|one| (one.capture)());
        values.first = captured.next();
        captured.for_each(|value| values.others.push_back(value));
    }

    #[cfg(feature = "tracing")]
    #[inline]
    pub(super) fn has_span(&self) -> bool {
        self.span.is_some()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        #[cfg(feature = "tracing")]
        if self.has_span() {
            return false;
        }
        self.values.is_none()
    }

    /// Calls `body` once, with as much installed as could be, and leaves this context empty.
    pub(crate) fn around(&mut self, hooks: &Hooks, body: Body<'_>) {
        let mut in_span = |entered| match (entered, &mut self.values) {
            (Ok(()), Some(values)) => values.around(&hooks.carriers, hooks, body),
            (entered, _) => body(entered),
        };
        #[cfg(feature = "tracing")]
        match self.span.take() {
            Some(span) => guarded(|| span.entered(), hooks, &mut in_span),
            None => in_span(Ok(())),
        }
        #[cfg(not(feature = "tracing"))]
        in_span(Ok(()));
        self.values = None;
    }
}
