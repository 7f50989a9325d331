//! What travels from the submitter to the task: its span, and the user's own context (P11).

use crate::engine::Hooks;
use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

/// Undoes an installation when dropped.
pub(crate) type Installed = Box<dyn Any>;

/// One captured value, ready to be installed.
pub(crate) type Captured = Box<dyn FnOnce() -> Installed + Send>;

pub(crate) type Capture = Box<dyn Fn() -> Captured + Send + Sync>;

#[derive(Default)]
pub(crate) struct Context {
    #[cfg(feature = "tracing")]
    span: Option<tracing::Span>,
    captured: Option<Box<Values>>,
}

/// The user's values that are yet to be installed.
struct Values {
    waiting: VecDeque<Captured>,
    pool: Arc<Hooks>,
}

impl Values {
    fn capture(pool: &Arc<Hooks>) -> Box<Self> {
        let mut values = Box::new(Self {
            waiting: VecDeque::with_capacity(pool.captures.len()),
            pool: Arc::clone(pool),
        });
        values
            .waiting
            .extend(pool.captures.iter().map(|capture| capture()));
        values
    }
}

impl Drop for Values {
    /// One by one: a second panic, while the first unwinds, would abort the process (P9).
    fn drop(&mut self) {
        for value in self.waiting.drain(..) {
            self.pool.drop_safely(value);
        }
    }
}

impl Context {
    #[inline(always)]
    pub(crate) fn capture(pool: &Arc<Hooks>) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            span: current_span(),
            captured: (!pool.captures.is_empty()).then(|| Values::capture(pool)),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        #[cfg(feature = "tracing")]
        if self.span.is_some() {
            return false;
        }
        self.captured.is_none()
    }

    /// Installs each part, in order. If one panics, `installed` holds those before it.
    pub(crate) fn install(self, installed: &mut Vec<Installed>) {
        #[cfg(feature = "tracing")]
        installed.extend(self.span.map(|span| Box::new(span.entered()) as Installed));
        if let Some(mut values) = self.captured {
            while let Some(install) = values.waiting.pop_front() {
                installed.push(install());
            }
        }
    }
}

#[cfg(feature = "tracing")]
#[inline]
fn current_span() -> Option<tracing::Span> {
    use tracing::level_filters::LevelFilter;
    // One relaxed load tells that no subscriber listens, and so that there is no span.
    let listening = LevelFilter::current() != LevelFilter::OFF;
    listening
        .then(tracing::Span::current)
        .filter(|span| !span.is_none())
}
