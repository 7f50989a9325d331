//! A thread limit that tunes itself.
//!
//! The aim is the *knee*: the fewest threads that give nearly the best throughput. Below it, more
//! threads finish more tasks. Above it they only queue for something, and each task takes longer.
//! So the controller changes the limit, and sees what becomes of the run time.
//!
//! - A task's *cost* is the thread time spent for each success.
//! - The *stretch* from one limit to another is the ratio of their costs. If twice the threads
//!   stretch tasks by 2, they gained nothing, and the knee is at most `threads / stretch`.
//! - A *round* is about one run time, in which each slot ends a task. Decisions are made when a
//!   round ends, so they keep pace with the work and need no timer.
//!
//! A [`Search`] finds the knee roughly, by doubling or cutting the limit. A [`Probe`] then follows
//! it in small steps, and starts another search when the work changes. Every comparison carries
//! its standard error, so that uneven run times slow the controller down rather than mislead it.

mod cpu;
mod history;
mod limit;
mod meter;
mod probe;
mod sample;
mod search;
mod stall;

pub(crate) use cpu::process_cpu_time;

use crate::LimitReason;
use crate::time::{NEVER, Nanos};
use history::History;
use limit::Limit;
use meter::{Meter, seconds};
use probe::{NARROW, Probe, WIDE};
use sample::Sample;
use search::Search;
use stall::Stall;

/// How the pool's slots are used at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// Tasks that hold a slot. It may exceed a limit that has just fallen.
    pub(crate) running: usize,
    /// Tasks that could start, if they had a slot. Only whether there are any matters.
    pub(crate) waiting: usize,
    /// Free slots that the fair queue keeps from waiting slow tasks. They count as taken.
    pub(crate) held_back: usize,
}

/// Decides how many tasks may run at once. It knows no thread, lock or clock.
///
/// The limit may change in any method that takes `&mut self`.
#[derive(Debug)]
pub(crate) struct AutoThreads {
    limit: Limit,
    mode: Mode,
    meter: Meter,
    history: History,
    stall: Stall,
    wall_offset: Nanos,
}

#[derive(Debug)]
enum Mode {
    Search(Search),
    Probe(Probe),
}

/// What a mode wants after a round.
#[allow(clippy::large_enum_variant, reason = "never stored")]
enum Next {
    Stay,
    Search(Search),
    /// Probes from a level that a search has estimated.
    Probe,
    /// Probes again after a false alarm.
    Resume,
}

impl AutoThreads {
    /// Starts at `cpus`, the number that the process may use, within 2 and `max`.
    ///
    /// `wall_offset` is the time since 1970 minus the pool's time. Replicas that share a
    /// downstream probe in step by the wall clock.
    pub(crate) fn new(cpus: usize, max: usize, wall_offset: Nanos) -> Self {
        Self {
            limit: Limit::new(cpus, max),
            mode: Mode::Search(Search::start()),
            meter: Meter::default(),
            history: History::new(cpus),
            stall: Stall::default(),
            wall_offset,
        }
    }

    /// The limit in force: from 1 to the maximum.
    #[inline]
    pub(crate) fn limit(&self) -> usize {
        self.limit.current
    }

    /// Why the limit last moved.
    pub(crate) fn reason(&self) -> LimitReason {
        self.limit.reason
    }

    /// Moves the maximum, which is at least 1. A limit above it falls at once.
    pub(crate) fn set_max(&mut self, max: usize) {
        if max != self.limit.max {
            self.limit.max = max;
            self.limit.move_to(self.limit.level, LimitReason::Maximum);
            self.mode = Mode::Search(Search::start());
        }
    }

    /// Reports the usage from `now` until the next call. Call it after every change, or once for
    /// several changes that are made at one time, and at [`next_check`](Self::next_check).
    #[inline]
    pub(crate) fn observe(&mut self, now: Nanos, usage: Usage) {
        self.meter.observe(now, usage, self.limit.current);
        let is_blocked = usage.waiting > 0
            && usage.running >= self.limit.current
            && usage.running < self.limit.max;
        if self.stall.observe(now, is_blocked, self.meter.overdue) {
            self.limit.current = usage.running + 1;
            self.limit.reason = LimitReason::Stalled;
        }
    }

    /// When to call [`observe`](Self::observe) even if nothing has changed.
    ///
    /// It is [`NEVER`] unless tasks wait for a slot. When set, it is at least a second ahead, and
    /// each task that ends puts it off. A timer that fires too early need only ask again.
    #[inline]
    pub(crate) fn next_check(&self) -> Nanos {
        self.stall.due.unwrap_or(NEVER)
    }

    /// Reports a task that ran in a slot. Follow it with [`observe`](Self::observe).
    ///
    /// - `succeeded` is false if the run was wasted: the task panicked or failed, or it was late
    ///   and had run for longer than it had waited. One that was late from waiting still counts,
    ///   since fewer threads would not have helped it.
    /// - `is_slow` says that its key's tasks take well over the typical time. It is false without keys.
    /// - `cpu_time` is [`process_cpu_time`], or returns `None`. It is called at most ten times a
    ///   second.
    #[inline]
    pub(crate) fn task_ended(
        &mut self,
        now: Nanos,
        run_time: Nanos,
        succeeded: bool,
        is_slow: bool,
        cpu_time: impl FnOnce() -> Option<Nanos>,
    ) {
        self.meter
            .task_ended(now, run_time, succeeded, is_slow, self.limit.current);
        if self.stall.task_ended(now.saturating_sub(run_time)) {
            self.limit.return_to_level();
        }
        if self.history.cpu.update(now, cpu_time) {
            self.cpus_filled();
        } else if let Some(round) = self.meter.take_round(self.limit.current) {
            self.round_ended(now, &round);
        }
    }

    /// Acts at once, since a round of many threads that compute takes long.
    fn cpus_filled(&mut self) {
        // A search that has just doubled may well fill the CPUs, and will judge that itself.
        let is_trying = matches!(&self.mode, Mode::Search(search) if search.is_trying());
        if !is_trying && self.history.cpu.is_outnumbered_by(self.meter.running()) {
            let round = self.meter.end_round();
            if let Some(search) =
                Search::after_cpus_filled(&round, &mut self.limit, &mut self.history)
            {
                self.mode = Mode::Search(search);
            }
        }
    }

    fn round_ended(&mut self, now: Nanos, round: &Sample) {
        let wall = seconds(now.wrapping_add(self.wall_offset));
        let (limit, history) = (&mut self.limit, &mut self.history);
        let next = match &mut self.mode {
            Mode::Search(search) => search.round_ended(round, limit, history),
            Mode::Probe(probe) => probe.round_ended(wall, round, limit, history),
        };
        match next {
            Next::Stay => {}
            Next::Search(search) => self.mode = Mode::Search(search),
            Next::Probe => self.mode = Mode::Probe(Probe::new(wall, WIDE, limit, history)),
            Next::Resume => self.mode = Mode::Probe(Probe::new(wall, NARROW, limit, history)),
        }
        self.meter.expect(history.response_time());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    fn usage(running: usize, waiting: usize) -> Usage {
        Usage {
            running,
            waiting,
            held_back: 0,
        }
    }

    #[test]
    fn it_starts_at_the_cpus_within_two_and_the_maximum() {
        let start = |(cpus, max)| AutoThreads::new(cpus, max, 0).limit();
        assert_eq!([(1, 64), (8, 64), (8, 4), (8, 1)].map(start), [2, 8, 4, 1]);
    }

    #[test]
    fn stuck_tasks_draw_more_threads_ever_more_slowly() {
        let (mut threads, mut now) = (AutoThreads::new(2, 512, 0), 0);
        while now < 3_600 * SECOND {
            threads.observe(now, usage(threads.limit(), 1));
            now = now.max(threads.next_check() % NEVER);
        }
        assert_eq!(threads.limit(), 13);
        assert_eq!(threads.reason(), LimitReason::Stalled);

        threads.task_ended(now, now, true, false, || None);
        assert_eq!(threads.limit(), 2);
    }

    #[test]
    fn it_needs_no_timer_while_no_task_waits() {
        let mut threads = AutoThreads::new(2, 512, 0);
        for (running, waiting, is_needed) in [(2, 0, false), (2, 1, true), (0, 0, false)] {
            threads.observe(1, usage(running, waiting));
            assert_eq!(threads.next_check() != NEVER, is_needed);
        }
    }
}
