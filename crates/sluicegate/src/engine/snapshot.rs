//! Reading the whole pool at one moment (P12).

use super::Shared;
use crate::decide::{self, NEVER};
use crate::stats::tally;
use crate::sys::{clock, lock};
use crate::{Outcome, Reason, RunningTask, Stats};
use std::time::Duration;

impl Shared {
    pub(crate) fn stats(&self) -> Stats {
        let both = self.lock_both();
        let (front, back, gate) = (&*both.front, &*both.back, &both.back.gate);
        let limits = gate.limits();
        let count = |outcome: Outcome| front.tally.outcomes[outcome as usize];
        let age = |since| decide::between(since, both.now);
        // More can run than there are threads: inline, or after a shrink.
        let active = front.running.max(gate.load() - gate.waiting());
        let timeout = self.settings.timeout;
        let mut stats = Stats {
            threads: gate.threads,
            active,
            queued: gate.load() - active,
            reserved: gate.reserved,
            waiting: back.line.len(),
            closed: gate.closed,
            core_threads: limits.threads,
            max_threads: limits.max_threads,
            capacity: limits.capacity,
            keep_alive: limits.keep_alive,
            admission: gate.admission(),
            timeout,
            limit: gate.queue_limit(timeout.map_or(NEVER, decide::nanos)),
            accepted: gate.accepted(),
            completed: count(Outcome::Completed),
            panicked: count(Outcome::Panicked),
            timed_out: count(Outcome::TimedOut),
            cancelled: count(Outcome::Cancelled),
            discarded: count(Outcome::Discarded),
            evicted: count(Outcome::Evicted),
            expired: count(Outcome::Expired),
            shut_down: count(Outcome::ShutDown),
            refused: back.refusals.total(),
            refusals: back.refusals,
            caller_runs: front.caller_runs,
            wait_time: front.tally.wait_time.clone(),
            run_time: front.tally.run_time.clone(),
            typical_run_time: front.pace.typical().map(Duration::from_nanos),
            oldest_queued: both.oldest_waiting().map(age),
            oldest_running: front
                .seats
                .iter()
                .filter(|seat| seat.is_occupied())
                .map(|seat| age(seat.started))
                .max(),
            labels: Vec::new(),
        };
        let (refusals, tallies) = (back.refusals_by_label.clone(), front.tally_by_label.clone());
        drop(both);
        stats.labels = tally::by_label(&self.labels, refusals, tallies);
        stats
    }

    /// The running tasks, oldest first.
    pub(crate) fn running(&self) -> Vec<RunningTask> {
        let front = lock(&self.front);
        let now = clock::now();
        let seats = front.seats.iter().filter(|seat| seat.is_occupied());
        let mut running: Vec<_> = seats
            .map(|seat| RunningTask {
                label: seat.label(&self.labels),
                thread: seat
                    .thread
                    .as_ref()
                    .and_then(|thread| thread.name())
                    .unwrap_or("(unnamed)")
                    .to_owned(),
                age: decide::between(seat.started, now),
                stuck: decide::between(seat.started, now) >= self.settings.stuck_after,
                ticket: seat.ticket,
            })
            .collect();
        drop(front);
        running.sort_by_key(|task| std::cmp::Reverse(task.age));
        running
    }

    /// The hint that a refusal for load would carry just now.
    pub(crate) fn retry_after(&self) -> Duration {
        self.lock_both()
            .back
            .gate
            .refusal(Reason::Full)
            .retry_after()
    }
}
