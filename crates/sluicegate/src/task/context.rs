//! What travels from the submitter to the task: its span, and the user's own context (P11).

use std::any::Any;

/// Undoes an installation when dropped.
pub(crate) type Installed = Box<dyn Any>;

/// One captured value, ready to be installed.
pub(crate) type Captured = Box<dyn FnOnce() -> Installed + Send>;

pub(crate) type Capture = Box<dyn Fn() -> Captured + Send + Sync>;

#[derive(Default)]
pub(crate) struct Context {
    #[cfg(feature = "tracing")]
    span: Option<tracing::Span>,
    captured: Vec<Captured>,
}

impl Context {
    #[inline]
    pub(crate) fn capture(captures: &[Capture]) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            span: current_span(),
            captured: match captures {
                [] => Vec::new(),
                _ => captures.iter().map(|capture| capture()).collect(),
            },
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        #[cfg(feature = "tracing")]
        if self.span.is_some() {
            return false;
        }
        self.captured.is_empty()
    }

    /// Installs each part, in order. If one panics, `installed` holds those before it.
    pub(crate) fn install(self, installed: &mut Vec<Installed>) {
        #[cfg(feature = "tracing")]
        installed.extend(self.span.map(|span| Box::new(span.entered()) as Installed));
        for install in self.captured {
            installed.push(install());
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
