//! The threads that wait in a join from inside a task. Only a pool with `max_per_key` lists them, as
//! only there can such waits form a circle (P10).

use crate::sync::parker::Parker;
use crate::sync::thread::ThreadId;
use crate::task::TaskId;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Joiner {
    /// The tasks on this thread's stack keep their keys while it waits.
    pub(crate) thread: ThreadId,
    pub(crate) joins: TaskId,
}

#[derive(Default)]
pub(crate) struct Joiners {
    /// Those whose task must wait for its key. Each looks again whenever that may have changed.
    for_keys: Vec<(Joiner, Arc<Parker>)>,
    /// Those whose task has a thread, or needs nothing else.
    for_results: Vec<Joiner>,
}

impl Joiners {
    pub(crate) fn wait_for_key(&mut self, joiner: Joiner, parker: Arc<Parker>) {
        self.for_keys.push((joiner, parker));
    }

    /// Takes out one that waits for a key, to be woken.
    #[inline]
    pub(crate) fn pop_waiting_for_key(&mut self) -> Option<Arc<Parker>> {
        self.for_keys.pop().map(|(_, parker)| parker)
    }

    pub(crate) fn wait_for_result(&mut self, joiner: Joiner) {
        self.for_results.push(joiner);
    }

    pub(crate) fn got_result(&mut self, joiner: Joiner) {
        self.for_results.retain(|it| *it != joiner);
    }

    /// Whether a new `joiner` would wait for ever, given whether one `waits_for` any of some others.
    ///
    /// It starts from all joiners, and strikes out each that waits for none of the rest.
    pub(crate) fn would_deadlock(
        &self,
        joiner: Joiner,
        waits_for: impl Fn(Joiner, &[Joiner]) -> bool,
    ) -> bool {
        let mut stuck = vec![joiner];
        stuck.extend(self.for_keys.iter().map(|(joiner, _)| joiner));
        stuck.extend(&self.for_results);
        while let Some(free) = stuck.iter().position(|it| !waits_for(*it, &stuck)) {
            stuck.swap_remove(free);
        }
        stuck.contains(&joiner)
    }
}
