//! Dropping users' values for a thread that keeps time, as their destructors may block.

use super::{Hooks, home};
use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};

/// Drops what it is given on a thread of its own, which starts with the first value.
/// Dropping the reaper waits for that thread.
pub(crate) struct Reaper<'a, T> {
    hooks: &'a Arc<Hooks>,
    started: Option<(mpsc::Sender<T>, JoinHandle<()>)>,
}

impl<'a, T: Send + 'static> Reaper<'a, T> {
    pub(crate) fn new(hooks: &'a Arc<Hooks>) -> Self {
        Self {
            hooks,
            started: None,
        }
    }

    pub(crate) fn take(&mut self, value: T) {
        if self.started.is_none() {
            self.started = self.start();
        }
        match &self.started {
            Some((bin, _)) => bin.send(value).expect("the reaper outlives its bin"),
            None => self.hooks.drop_safely(value),
        }
    }

    fn start(&self) -> Option<(mpsc::Sender<T>, JoinHandle<()>)> {
        let (bin, values) = mpsc::channel();
        let hooks = Arc::clone(self.hooks);
        let builder = Builder::new().name(format!("reaper:{}", hooks.name));
        let thread = builder.spawn(move || {
            home::settle_in(&hooks, home::Kind::Helper);
            values
                .into_iter()
                .for_each(|value| hooks.drop_safely(value));
        });
        Some((bin, thread.ok()?))
    }
}

impl<T> Drop for Reaper<'_, T> {
    fn drop(&mut self) {
        if let Some((bin, thread)) = self.started.take() {
            drop(bin);
            thread.join().expect("the reaper contains its panics");
        }
    }
}
