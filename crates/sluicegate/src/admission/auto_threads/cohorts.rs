//! Collects tasks into *cohorts*: those that started one after another, under one limit.
//!
//! The order in which they end would mislead: after any change, the short ones end first.

use super::runs::Runs;
use super::sample::{Ending, Sample};
use crate::time::Nanos;
use std::collections::VecDeque;

/// A cohort has at least this many tasks, and half as many as there are threads in use.
const FEWEST_TASKS: f64 = 8.0;
/// A cohort's long tasks are waited for until each thread has started this many more. With less, a slow
/// kind among quick ones seems to take as long as its cohort.
/// Needed by `a_quick_key_and_a_slow_one_are_both_served`.
const MOST_TASKS_FOR_A_THREAD: f64 = 7.0;

/// What a running task needs to find its cohort again.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    cohort: u32,
    kind: u16,
}

#[derive(Debug, Default)]
pub(super) struct Cohorts {
    /// The oldest first.
    closed: VecDeque<Cohort>,
    open: Cohort,
    /// The number of the open one.
    number: u32,
    /// Indexed by the kind of task, whether or not their cohort is still kept.
    in_use: Vec<InUse>,
}

/// So many threads have been running tasks of one kind since then.
#[derive(Clone, Copy, Debug, Default)]
struct InUse {
    threads: u32,
    since: Nanos,
}

impl InUse {
    /// Adds the time since then to `runs`.
    #[inline]
    fn report(&mut self, now: Nanos, runs: &mut Runs) {
        let passed = now.saturating_sub(std::mem::replace(&mut self.since, now));
        runs.add_time_in_use(f64::from(self.threads) * passed as f64);
    }
}

#[derive(Debug, Default)]
struct Cohort {
    /// The thread limit under which its tasks started.
    limit: usize,
    sample: Sample,
    /// Indexed by the kind of task.
    running: Vec<Unfinished>,
}

/// The tasks of one kind that have not ended.
#[derive(Clone, Copy, Debug, Default)]
struct Unfinished {
    count: u32,
    sum_of_starts: u128,
}

impl Unfinished {
    /// The time that they have taken so far, together.
    fn time(self, now: Nanos) -> f64 {
        (u128::from(self.count) * u128::from(now)).saturating_sub(self.sum_of_starts) as f64
    }
}

impl Cohort {
    /// Tasks that still run count with the time that they have taken so far.
    fn so_far(&self, now: Nanos) -> Sample {
        let mut sample = self.sample.clone();
        for (kind, running) in self.running.iter().enumerate() {
            if running.count > 0 {
                let count = f64::from(running.count);
                sample.ended(kind, count, running.time(now) / count, Ending::Succeeded);
            }
        }
        sample
    }

    /// Whether most of its tasks have ended, and most of its time so far is theirs. Tasks that have only
    /// just started would otherwise pass for quick ones.
    fn is_complete(&self, now: Nanos) -> bool {
        let running: f64 = self.running.iter().map(|it| it.time(now)).sum();
        let count: u32 = self.running.iter().map(|it| it.count).sum();
        running <= self.sample.time() && 2.0 * f64::from(count) < self.sample.tasks()
    }
}

impl Cohorts {
    #[inline]
    pub(super) fn started(&mut self, now: Nanos, kind: u16, threads: usize) -> Ticket {
        let open = &mut self.open;
        let index = usize::from(kind);
        if self.in_use.len() <= index {
            self.in_use.resize(index + 1, InUse::default());
        }
        if open.sample.tasks() == 0.0 {
            // Before its first task, the pool may only have been coming down to a new limit.
            open.sample = Sample::default();
            self.in_use.iter_mut().for_each(|it| it.since = now);
        }
        open.sample.started(index, threads);
        self.in_use[index].report(now, open.sample.of_kind(index));
        self.in_use[index].threads += 1;
        if open.running.len() <= index {
            open.running.resize(index + 1, Unfinished::default());
        }
        open.running[index].count += 1;
        open.running[index].sum_of_starts += u128::from(now);
        let cohort = self.number;
        Ticket { cohort, kind }
    }

    #[inline]
    pub(super) fn ended(&mut self, now: Nanos, ticket: Ticket, time: Nanos, ending: Ending) {
        let kind = usize::from(ticket.kind);
        let start = now.saturating_sub(time);
        let runs = self.open.sample.of_kind(kind);
        runs.add_end(time as f64);
        self.in_use[kind].report(now, runs);
        self.in_use[kind].threads -= 1;
        let cohort = match self.number.wrapping_sub(ticket.cohort) as usize {
            0 => Some(&mut self.open),
            age => self.closed.iter_mut().nth_back(age - 1),
        };
        if let Some(cohort) = cohort {
            cohort.sample.ended(kind, 1.0, time as f64, ending);
            let running = &mut cohort.running[kind];
            running.count -= 1;
            running.sum_of_starts = match running.count {
                0 => 0,
                _ => running.sum_of_starts.saturating_sub(start.into()),
            };
        }
    }

    /// The mean run time in the open cohort.
    pub(super) fn run_time(&self) -> Nanos {
        self.open.sample.mean_time() as Nanos
    }

    pub(super) fn is_full(&self) -> bool {
        let sample = &self.open.sample;
        sample.tasks() >= FEWEST_TASKS.max(sample.threads() / 2.0)
    }

    /// Ends the cohort of the tasks that started under this `limit`, and begins the next.
    pub(super) fn close(&mut self, now: Nanos, limit: usize) {
        if self.open.sample.tasks() > 0.0 {
            for (kind, in_use) in self.in_use.iter_mut().enumerate() {
                in_use.report(now, self.open.sample.of_kind(kind));
            }
            self.open.limit = limit;
            self.closed.push_back(std::mem::take(&mut self.open));
            self.number = self.number.wrapping_add(1);
        }
    }

    /// Forgets the tasks that have started so far.
    pub(super) fn clear(&mut self) {
        self.open = Cohort::default();
        self.number = self.number.wrapping_add(1);
        self.closed.clear();
    }

    /// Takes the oldest cohort, with its limit, once it is complete or has been waited for long enough.
    pub(super) fn pop(&mut self, now: Nanos, running: usize) -> Option<(Sample, usize)> {
        let oldest = self.closed.front()?;
        let later: f64 = self.closed.iter().skip(1).map(|it| it.sample.tasks()).sum();
        // More threads start tasks sooner. But if that put it off without limit, a pool that adds
        // threads behind an unfair lock would never get a result.
        let threads = oldest.sample.threads();
        let threads = (running as f64).clamp(threads, 2.0 * threads);
        if later < MOST_TASKS_FOR_A_THREAD * threads + 2.0 * FEWEST_TASKS
            && !oldest.is_complete(now)
        {
            return None;
        }
        self.closed.pop_front().map(|it| (it.so_far(now), it.limit))
    }

    /// The cohorts that are not complete, as they stand. Their tasks are at least this slow.
    pub(super) fn pending(&self, now: Nanos) -> impl Iterator<Item = Sample> {
        self.closed.iter().map(move |it| it.so_far(now))
    }
}
