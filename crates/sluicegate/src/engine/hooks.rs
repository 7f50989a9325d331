//! The user's code that a pool runs besides tasks, and the one way to run it safely (P9).

use crate::task::context::Carrier;
use crate::{Panic, Refusal};
use std::any::{Any, TypeId};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Hook = Option<Box<dyn Fn() + Send + Sync>>;
pub(super) type TaskHook = Option<Box<dyn Fn(&TaskInfo<'_>) + Send + Sync>>;
type PanicHook = Option<Box<dyn Fn(&Panic) + Send + Sync>>;
type RefusalHook = Option<Box<dyn Fn(Refusal, Option<&str>) + Send + Sync>>;
type MakeState = Box<dyn Fn() -> Box<dyn Any> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) name: String,
    pub(crate) thread_start: Hook,
    pub(crate) thread_stop: Hook,
    pub(crate) before_task: TaskHook,
    pub(crate) after_task: TaskHook,
    pub(crate) panic: PanicHook,
    pub(crate) refusal: RefusalHook,
    pub(crate) terminated: Hook,
    pub(crate) carriers: Vec<Carrier>,
    pub(crate) state: Option<(TypeId, MakeState)>,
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

impl Hooks {
    /// The hooks have gone with their pool, so these can only log.
    pub(crate) fn of_a_dropped_pool() -> Self {
        Self {
            name: "(dropped)".to_owned(),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn surround_tasks(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }

    /// Whether a task that needs this type of worker state, or none, can run.
    #[inline]
    pub(crate) fn can_lend(&self, needed: Option<TypeId>) -> bool {
        needed.is_none() || needed == self.state.as_ref().map(|state| state.0)
    }

    /// Runs user code. A panic in it is reported and goes no further.
    #[inline]
    pub(crate) fn contain<T>(&self, code: impl FnOnce() -> T) -> Option<T> {
        let caught = catch_unwind(AssertUnwindSafe(code));
        caught
            .map_err(|payload| self.report(&Panic::new(payload, None)))
            .ok()
    }

    pub(crate) fn call(&self, hook: &Hook) {
        if let Some(hook) = hook {
            self.contain(hook);
        }
    }

    /// Drops a value whose destructor is user code.
    #[inline]
    pub(crate) fn drop_safely<T>(&self, value: T) {
        self.contain(|| drop(value));
    }

    /// Tells the panic hook or, if there is none or it panics too, the log.
    #[cold]
    pub(crate) fn report(&self, panic: &Panic) {
        let told = self
            .panic
            .as_ref()
            .is_some_and(|hook| quietly(|| hook(panic)));
        if !told {
            let label = panic
                .label()
                .map(|label| format!(" in task {label:?}"))
                .unwrap_or_default();
            self.log_error(format_args!(
                "panic{label} that nobody joined: {:?}",
                panic.message()
            ));
        }
    }

    pub(crate) fn log_error(&self, message: fmt::Arguments<'_>) {
        // A subscriber is user code, and `eprintln!` panics if stderr is closed.
        quietly(|| {
            #[cfg(feature = "tracing")]
            if tracing::enabled!(tracing::Level::ERROR) {
                return tracing::error!(pool = self.name, "{message}");
            }
            eprintln!("sluicegate: pool {:?}: {message}", self.name);
        });
    }
}

/// Runs `code` and says whether it returned. Its panic has nobody left to go to.
fn quietly(code: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(code))
        .map_err(crate::task::panic::drop_payload)
        .is_ok()
}
