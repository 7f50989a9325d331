//! The user's code that a pool runs besides tasks, and the one way to run it safely (P9).

use crate::error::{Refusal, StateError};
use crate::panic::{Panic, PanicSink, ignore_panic};
use crate::stats::Outcome;
use std::any::{Any, TypeId};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// The hooks of one kind, in the order given.
type List<F> = Vec<Box<F>>;
pub(crate) type TaskHooks = List<dyn Fn(&TaskInfo<'_>) + Send + Sync>;
type OutcomeHook = dyn Fn(&TaskEnd<'_>) + Send + Sync;
type BuildState = dyn Fn() -> Result<Box<dyn Any>, StateError> + Send + Sync;
type PanicHook = dyn Fn(&Panic) + Send + Sync;
type RefusalHook = dyn Fn(Refusal, Option<&str>) + Send + Sync;

#[derive(Default)]
pub(crate) struct Hooks {
    /// The pool's name, for the log.
    pub(crate) name: String,
    pub(crate) thread_start: List<dyn Fn() + Send + Sync>,
    pub(crate) thread_stop: List<dyn Fn() + Send + Sync>,
    pub(crate) before_task: TaskHooks,
    pub(crate) after_task: TaskHooks,
    pub(crate) outcome: List<OutcomeHook>,
    pub(crate) panic: List<PanicHook>,
    pub(crate) refusal: List<RefusalHook>,
    pub(crate) terminated: List<dyn Fn() + Send + Sync>,
    pub(crate) state: Option<StateFactory>,
    #[cfg(feature = "tokio")]
    pub(crate) holds_paused_time: bool,
}

/// How to build a worker's state.
pub(crate) struct StateFactory {
    pub(crate) type_id: TypeId,
    pub(crate) build: Box<BuildState>,
}

/// What the hooks before and after a task are told about it.
#[derive(Debug)]
#[non_exhaustive]
pub struct TaskInfo<'a> {
    /// Its label.
    pub label: Option<&'a str>,
    /// Its panic, if it has just ended in one.
    pub panic: Option<&'a Panic>,
}

/// What [`on_outcome`](crate::Builder::on_outcome) is told about a task.
#[derive(Debug)]
#[non_exhaustive]
pub struct TaskEnd<'a> {
    /// How it ended.
    pub outcome: Outcome,
    /// Its label.
    pub label: Option<&'a str>,
    /// How long it was queued.
    pub wait: Duration,
    /// How long it ran, if it started.
    pub run: Option<Duration>,
}

impl Hooks {
    /// Whether a task that needs this type of worker state, or none, can run.
    #[inline]
    pub(crate) fn can_lend(&self, needed: Option<TypeId>) -> bool {
        needed.is_none() || needed == self.state.as_ref().map(|state| state.type_id)
    }

    /// A new state for this worker, if the pool has any. It unwinds if the user's closure does.
    pub(crate) fn build_state(&self) -> Result<Option<Box<dyn Any>>, StateError> {
        self.state.as_ref().map(|state| (state.build)()).transpose()
    }

    /// Runs user code. A panic in it is reported and goes no further.
    #[inline]
    pub(crate) fn contain<T>(&self, code: impl FnOnce() -> T) -> Option<T> {
        let caught = catch_unwind(AssertUnwindSafe(code));
        caught
            .map_err(|payload| self.report(&Panic::new(payload, None)))
            .ok()
    }

    /// Calls each hook of a list, even if one panics.
    #[inline]
    pub(crate) fn call_each<F: ?Sized>(&self, hooks: &[Box<F>], call: impl Fn(&F)) {
        for hook in hooks {
            self.contain(|| call(hook));
        }
    }

    /// Drops a value whose destructor is user code.
    #[inline]
    pub(crate) fn drop_safely<T>(&self, value: T) {
        self.contain(|| drop(value));
    }

    pub(crate) fn log_error(&self, message: fmt::Arguments<'_>) {
        // A subscriber is user code, and `eprintln!` panics if stderr is closed.
        ignore_panic(|| {
            #[cfg(feature = "tracing")]
            if tracing::enabled!(tracing::Level::ERROR) {
                return tracing::error!(pool = self.name, "{message}");
            }
            eprintln!("sluicegate: pool {:?}: {message}", self.name);
        });
    }
}

impl PanicSink for Hooks {
    /// Tells the panic hooks or, if there are none or they panic too, the log.
    #[cold]
    fn report(&self, panic: &Panic) {
        let told = self
            .panic
            .iter()
            .filter(|hook| ignore_panic(|| hook(panic)));
        if told.count() == 0 {
            let label = panic.label().map(|label| format!(" in task {label:?}"));
            self.log_error(format_args!(
                "panic{} that nobody joined: {:?}",
                label.unwrap_or_default(),
                panic.message()
            ));
        }
    }
}
