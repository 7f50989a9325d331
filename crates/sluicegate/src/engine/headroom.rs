//! What a batch asks of the pool: how much it may add, and whether it must run a task itself.

use super::Shared;
use crate::decide::pace::Pace;
use crate::decide::{NEVER, Nanos, Ticket};
use crate::sys::{self, clock, lock};
use crate::task::Keeper;
use std::time::Duration;

/// How often a worker looks whether the idle one beside it has taken its task.
const HANDOVER: Duration = Duration::from_micros(50);

/// A glance at the pool, out of date as soon as it is taken.
pub(crate) struct Headroom {
    pub(crate) max_threads: usize,
    /// How long the queue may grow.
    pub(crate) queue_limit: usize,
    /// Running, queued and reserved tasks.
    pub(crate) taken: usize,
    pub(crate) pace: Pace,
}

impl Shared {
    /// The room for tasks that each have `timeout`.
    pub(crate) fn headroom(&self, timeout: Nanos) -> Headroom {
        let now = clock::now();
        let mut back = lock(&self.back);
        self.refresh(&mut back, now);
        let gate = &back.gate;
        let pace = gate.pace();
        // Until a task has ended, nobody knows whether a queued one would make it.
        let unknown = timeout != NEVER && pace.typical().is_none();
        Headroom {
            max_threads: gate.limits().max_threads,
            queue_limit: if unknown {
                0
            } else {
                gate.queue_limit(timeout)
            },
            taken: gate.load() + gate.reserved,
            pace,
        }
    }

    /// Sees that a task leaves the queue: for an idle worker if there is one, else to run here.
    pub(crate) fn see_started(&self, ticket: Ticket) {
        loop {
            let both = self.lock_both();
            if both.find(ticket).is_none() {
                return;
            }
            let short_of_workers = both.back.gate.waiting() > 0;
            drop(both);
            if short_of_workers {
                return self.help(ticket);
            }
            sys::park(HANDOVER);
        }
    }
}
