//! A thread limit that tunes itself. docs/threads.md has the design.
//!
//! A thread too few loses work, while a thread too many mostly costs nothing. So the pool adds threads
//! freely, as `spawn_blocking` does, and holds back only on evidence. The limit is the lower of two:
//!
//! - [`CpuLimit`] rises within milliseconds while the running tasks are blocked, and stays at the
//!   number of CPUs while they compute.
//! - [`Search`] rises until tasks get slower. It then tries fewer threads, and if that makes them
//!   quicker, it follows the *knee*: the number beyond which threads only wait for something.

mod baseline;
mod cohorts;
mod cpu_limit;
mod probe;
mod runs;
mod sample;
mod search;

pub(crate) use cohorts::Ticket;
pub(crate) use sample::Ending;

use crate::LimitReason;
use crate::time::{MILLISECOND, Nanos};
use cpu_limit::CpuLimit;
use search::Search;

/// With one thread, one long task would stop the pool.
const FEWEST: usize = 2;
/// As many as `spawn_blocking` has.
pub(crate) const MOST_BY_DEFAULT: usize = 512;
/// Between reviews a task is only counted, which keeps the cost of short ones low.
const REVIEW_INTERVAL: Nanos = 4 * MILLISECOND;
/// A busy pool in which no task has ended for this many run times has stalled. It gets a thread for
/// every second one.
/// Needed by `bursts_of_slower_tasks_are_not_taken_for_congestion`.
const RUN_TIMES_TO_STALL: u64 = 3;
/// The run time that is assumed until a task has ended.
/// Needed by `a_cold_start_serves_what_waits`.
const FIRST_RUN_TIME: Nanos = MILLISECOND / 2;

/// With tasks that take longer than this, to double the limit in each run time would keep callers waiting
/// for seconds. It doubles at each check of the CPUs.
/// Needed by `slow_tasks_get_threads_as_soon_as_quick_ones`.
const SLOW_RUN_TIME: Nanos = 50 * MILLISECOND;

/// How the threads are used at one moment.
#[derive(Clone, Copy)]
pub(crate) struct ThreadUse {
    pub(crate) running: usize,
    /// Whether the running tasks, and those that wait for nothing but a thread, fill the limit.
    pub(crate) is_busy: bool,
}

/// The numbers of threads among which the search may choose.
#[derive(Clone, Copy)]
struct Bounds {
    fewest: usize,
    most: usize,
}

/// Decides how many tasks may run at once. It knows no thread, lock or clock.
#[derive(Debug)]
pub(crate) struct AutoThreads {
    by_cpus: CpuLimit,
    search: Search,
    fewest: usize,
    max: usize,
    limit: usize,
    reason: LimitReason,
    /// When a task last ended, or the pool was last idle.
    last_end: Nanos,
    /// When a stall last added threads.
    last_stall: Nanos,
    next_review: Nanos,
}

impl AutoThreads {
    /// It starts at `cpus`, the number that the process may use, and keeps within `fewest` and `max`.
    /// Added to a moment, `wall_offset` gives the time since 1970.
    pub(crate) fn new(cpus: usize, fewest: usize, max: usize, wall_offset: Nanos) -> Self {
        let by_cpus = CpuLimit::new(cpus);
        Self {
            limit: by_cpus.limit().min(max),
            search: Search::new(by_cpus.limit(), wall_offset),
            by_cpus,
            fewest: fewest.max(FEWEST),
            max,
            reason: LimitReason::Initial,
            last_end: 0,
            last_stall: 0,
            next_review: 0,
        }
    }

    #[inline]
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Why the limit last moved.
    pub(crate) fn reason(&self) -> LimitReason {
        self.reason
    }

    pub(crate) fn set_max(&mut self, max: usize) {
        self.max = max;
        self.update(LimitReason::Maximum);
    }

    /// The fewest tasks for which the CPUs need checking.
    pub(crate) fn cpus(&self) -> usize {
        self.by_cpus.fewest().min(self.limit)
    }

    /// How long until the next [check of the CPUs](Self::checked_cpus).
    pub(crate) fn check_interval(&self, thread_use: ThreadUse) -> Nanos {
        self.by_cpus
            .interval(thread_use.running, self.wants_more(thread_use))
    }

    /// Of so many `seen` tasks, so many were `computing`: on a CPU, or waiting for one.
    pub(crate) fn checked_cpus(
        &mut self,
        now: Nanos,
        (seen, computing): (usize, usize),
        thread_use: ThreadUse,
        typical_run_time: Option<Nanos>,
    ) {
        let before = self.by_cpus.limit();
        let wants_more = self.wants_more(thread_use);
        let is_stalled = now.saturating_sub(self.last_end) >= RUN_TIMES_TO_STALL * SLOW_RUN_TIME;
        self.by_cpus.checked(seen, computing, wants_more);
        if wants_more && is_stalled {
            self.by_cpus.stalled();
        }
        let is_up = self.by_cpus.limit() > before;
        self.update(if is_up {
            LimitReason::Busy
        } else {
            LimitReason::CpusFull
        });
        self.search_without_ends(now, thread_use, typical_run_time);
    }

    /// Keeps the search going while no task ends.
    fn search_without_ends(
        &mut self,
        now: Nanos,
        thread_use: ThreadUse,
        typical_run_time: Option<Nanos>,
    ) {
        let run_time = typical_run_time.unwrap_or(FIRST_RUN_TIME).max(1);
        let run_times = now.saturating_sub(self.last_end.max(self.last_stall)) / run_time;
        // Congestion lengthens the typical run time, and tasks that starve the usual one.
        let usual = self.search.usual_run_time().unwrap_or(run_time);
        let is_in_the_way = thread_use.is_busy && self.search.limit() < self.bounds().most;
        if is_in_the_way && run_times >= RUN_TIMES_TO_STALL {
            let more = (run_times / 2).min(self.limit as u64) as usize;
            self.search.stalled(more, self.bounds());
            self.last_stall = now;
        } else if is_in_the_way && run_time.min(usual) > SLOW_RUN_TIME {
            self.search.grow_for_slow_tasks();
        }
        self.review(now, thread_use);
    }

    /// Whether the CPUs' limit is in the way, or soon will be.
    fn wants_more(&self, thread_use: ThreadUse) -> bool {
        thread_use.is_busy
            && self.limit < self.max
            && self.by_cpus.limit() / 4 < self.search.limit()
    }

    /// Only tasks of one `kind` are compared. This one is among those `running`.
    #[inline]
    pub(crate) fn task_started(&mut self, now: Nanos, kind: u16, running: usize) -> Ticket {
        if running == 1 {
            // Time in which nothing ran is no stall.
            let idle = now.saturating_sub(std::mem::replace(&mut self.last_end, now));
            self.search.was_idle(idle);
        }
        self.search.cohorts.started(now, kind, running)
    }

    #[inline]
    pub(crate) fn task_ended(
        &mut self,
        now: Nanos,
        ticket: Ticket,
        time: Nanos,
        ending: Ending,
        thread_use: ThreadUse,
    ) {
        self.last_end = now;
        self.search.cohorts.ended(now, ticket, time, ending);
        if thread_use.is_busy
            && ending == Ending::Succeeded
            && self.search.limit() < self.bounds().most
        {
            self.search.grow();
            self.update(self.search.reason());
        }
        if now >= self.next_review {
            self.review(now, thread_use);
        }
    }

    #[inline]
    fn bounds(&self) -> Bounds {
        Bounds {
            fewest: self.fewest.min(self.max),
            most: self.by_cpus.limit().min(self.max),
        }
    }

    fn review(&mut self, now: Nanos, thread_use: ThreadUse) {
        self.next_review = now + REVIEW_INTERVAL;
        self.search.review(now, thread_use.running, self.bounds());
        self.update(self.search.reason());
    }

    fn update(&mut self, reason: LimitReason) {
        let Bounds { fewest, most } = self.bounds();
        let limit = self.search.limit().min(most).max(fewest);
        if limit != std::mem::replace(&mut self.limit, limit) {
            let is_at_max = limit == self.max;
            self.reason = if is_at_max {
                LimitReason::Maximum
            } else {
                reason
            };
        }
    }
}
