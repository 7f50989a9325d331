//! What the engine reports of things other than tasks. The gate only keeps count of these.

use super::{Gate, Phase, Workers};
use crate::task::Class;

impl Gate {
    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    pub(crate) fn set_phase(&mut self, phase: Phase) {
        self.phase = phase;
    }

    #[inline]
    pub(crate) fn workers(&self) -> Workers {
        self.workers
    }

    pub(crate) fn add_worker(&mut self) {
        self.workers.live += 1;
    }

    /// A worker will take no more tasks, and begins to drop its state.
    pub(crate) fn retire_worker(&mut self) {
        self.workers.live -= 1;
        self.workers.exiting += 1;
    }

    pub(crate) fn worker_exited(&mut self) {
        self.workers.exiting -= 1;
    }

    /// A worker is about to wake a caller or call a hook.
    #[inline]
    pub(crate) fn begin_delivery(&mut self) {
        self.workers.delivering += 1;
    }

    #[inline]
    pub(crate) fn end_delivery(&mut self) {
        self.workers.delivering -= 1;
    }

    /// For a limiter. To the gate, each permit is a worker that is always there.
    pub(crate) fn set_permits(&mut self, permits: usize) {
        self.workers.live = permits;
    }

    pub(crate) fn open_requests(&self) -> usize {
        self.claims.requests
    }

    pub(crate) fn set_open_requests(&mut self, count: usize) {
        self.claims.requests = count;
    }

    /// A task has left unstarted, and its closure is yet to be dropped.
    pub(crate) fn closure_awaits_drop(&mut self) {
        self.claims.undropped += 1;
    }

    pub(crate) fn closure_dropped(&mut self) {
        self.claims.undropped -= 1;
    }

    /// A task has begun to wait for room.
    pub(crate) fn began_waiting(&mut self, class: Class) {
        self.claims.waiting_steps += usize::from(class.is_later_step);
    }

    pub(crate) fn ended_waiting(&mut self, class: Class) {
        self.claims.waiting_steps -= usize::from(class.is_later_step);
    }
}
