//! loom's stand-ins. Time stands still in a model, so no timed wait ever runs out.

pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

/// loom's `thread_local!` has no `const` form.
macro_rules! local {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $(const)? $value:block;)*) => {
        loom::thread_local! { $($(#[$doc])* static $name: $type = $value;)* }
    };
}
pub(crate) use local;

/// loom's own `unpark` also wakes a thread that is blocked on a mutex, so parking is rebuilt here.
pub(crate) mod thread {
    use super::{Condvar, Mutex};
    pub(crate) use loom::thread::{Builder, JoinHandle, ThreadId};
    use std::sync::Arc;
    use std::time::Duration;

    #[derive(Clone)]
    pub(crate) struct Thread(loom::thread::Thread, Arc<(Mutex<bool>, Condvar)>);

    loom::thread_local! {
        static CURRENT: Thread = Thread(loom::thread::current(), Arc::default());
    }

    impl Thread {
        pub(crate) fn id(&self) -> ThreadId {
            self.0.id()
        }

        pub(crate) fn name(&self) -> Option<&str> {
            self.0.name()
        }

        pub(crate) fn unpark(&self) {
            *self.1.0.lock().unwrap() = true;
            self.1.1.notify_one();
        }
    }

    pub(crate) fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    pub(crate) fn park() {
        let parker = current().1;
        let mut token = parker.0.lock().unwrap();
        while !std::mem::take(&mut *token) {
            token = parker.1.wait(token).unwrap();
        }
    }

    pub(crate) fn park_timeout(_: Duration) {
        park();
    }
}
