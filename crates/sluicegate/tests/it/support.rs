//! Gates, by which a test holds tasks in the state that it needs.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

/// Only a broken pool makes a test wait this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Holds tasks until it is opened or dropped. Declare it after the pool, so that it opens first.
#[derive(Default)]
pub(crate) struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    open: bool,
    arrived: usize,
}

impl Gate {
    /// A task that waits at the gate and ignores its signal.
    pub(crate) fn hold(&self) -> impl Fn() + Clone + Send + Sync + 'static + use<> {
        let gate = Arc::clone(&self.0);
        move || {
            let mut state = gate.0.lock().unwrap();
            state.arrived += 1;
            gate.1.notify_all();
            drop(gate.1.wait_while(state, |state| !state.open).unwrap());
        }
    }

    /// Waits until `count` tasks have reached the gate.
    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |state| {
            state.arrived < count
        });
        let arrived = waited.unwrap().0.arrived;
        assert!(
            arrived >= count,
            "{arrived} of {count} tasks reached the gate"
        );
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().unwrap().open = true;
        self.0.1.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// Waits for a state that no gate can announce, such as a thread having retired.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::yield_now();
    }
}
