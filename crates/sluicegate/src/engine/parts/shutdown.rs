//! How far a closed pool has come, and what it has left undone.

/// For a shutdown's report.
#[derive(Clone, Copy, Default)]
pub(crate) struct Undone {
    /// Accepted tasks and timers that will never run.
    pub(crate) never_started: usize,
    /// Running tasks that a forced stop has asked to stop.
    pub(crate) signalled: usize,
    /// Requests that had not ended by then.
    pub(crate) unfinished_requests: usize,
}

/// It only moves forward.
#[derive(Default)]
pub(crate) struct Shutdown {
    is_forced: bool,
    /// Its last thread has ended, and the `on_terminated` hooks are about to run.
    is_terminating: bool,
    is_terminated: bool,
    undone: Undone,
}

impl Shutdown {
    /// The drain has been cut short. Two threads may both do that, and then see the same tasks.
    pub(crate) fn force(&mut self, signalled: usize, unfinished_requests: usize) {
        self.is_forced = true;
        let undone = &mut self.undone;
        undone.signalled = undone.signalled.max(signalled);
        undone.unfinished_requests = undone.unfinished_requests.max(unfinished_requests);
    }

    pub(crate) fn add_never_started(&mut self, tasks: usize) {
        self.undone.never_started += tasks;
    }

    pub(crate) fn begin_termination(&mut self) {
        self.is_terminating = true;
    }

    pub(crate) fn end_termination(&mut self) {
        self.is_terminated = true;
    }

    pub(crate) fn is_forced(&self) -> bool {
        self.is_forced
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.is_terminating
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.is_terminated
    }

    pub(crate) fn undone(&self) -> Undone {
        self.undone
    }
}
