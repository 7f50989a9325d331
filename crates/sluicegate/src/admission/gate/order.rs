//! Whose turn it is: the oldest task's, until the pool sees a key or a priority.

use super::Gate;
use crate::admission::fair::{Fair, PoolView};
use crate::key::{Flow, Key, NO_KEY, Priority};
use crate::stats::{KeyStats, PriorityStats};
use crate::task::{Class, TaskId};
use crate::time::{NEVER, Nanos};

impl Gate {
    /// The flow of a task with this key and priority. It is good until the next call, or for as long
    /// as the task is in the pool. The first that is not the default needs the ids now `queued`.
    #[inline]
    pub(crate) fn flow(
        &mut self,
        key: Option<&Key>,
        priority: Priority,
        queued: impl Iterator<Item = TaskId>,
    ) -> Flow {
        if key.is_none() && priority == Priority::Normal {
            return Flow::default();
        }
        if let Some(fair) = &mut self.fair {
            return fair.flow(key, priority);
        }
        let mut fair = Fair::new(self.max_per_key);
        let view = self.view();
        queued.for_each(|id| fair.push(&view, Flow::default(), id));
        self.fair.insert(Box::new(fair)).flow(key, priority)
    }

    /// The task that a free worker should start, given the `oldest` that is queued.
    #[inline]
    pub(crate) fn next(&self, oldest: TaskId) -> Option<TaskId> {
        if self.is_at_automatic_limit() {
            return None;
        }
        match &self.fair {
            None => Some(oldest),
            Some(fair) => Some(fair.next(&self.view())?.1),
        }
    }

    /// The queued tasks that could start, given threads. Others wait for their key, or are held back.
    #[inline]
    pub(super) fn runnable(&self) -> usize {
        match &self.fair {
            None => self.queued(),
            Some(fair) => fair.runnable(&self.view()),
        }
    }

    /// Whether an idle worker would find a task.
    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.queued() > 0 && !self.is_stalled() && !self.is_at_automatic_limit()
    }

    /// Whether tasks are queued, and each waits for its key or is held back.
    #[inline]
    pub(crate) fn is_stalled(&self) -> bool {
        self.fair
            .as_ref()
            .is_some_and(|fair| self.queued() > 0 && !fair.has_quick_task() && self.runnable() == 0)
    }

    /// An automatic limit can be lower than the number of threads.
    #[inline]
    fn is_at_automatic_limit(&self) -> bool {
        self.auto.is_some() && self.on_workers >= self.thread_limit()
    }

    /// Queued tasks that no idle or starting worker is on its way to.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        let threads = (self.workers.live + self.workers.exiting).min(self.thread_limit());
        match threads.saturating_sub(self.running()) {
            0 => self.queued(),
            idle => self.queued() - idle.min(self.runnable()),
        }
    }

    /// How many tasks of light flows wait for a worker, and how many of heavy ones.
    #[inline]
    pub(super) fn waiting_by_weight(&self) -> [usize; 2] {
        let backlog = self.backlog();
        let heavy = self.fair.as_ref().map_or(0, |fair| fair.heavy_tasks());
        [backlog.saturating_sub(heavy), heavy.min(backlog)]
    }

    /// Whether a task whose turn has come, and which has `time_left`, is dropped unstarted. One that
    /// may still make it is dropped only in favour of another that has no worker.
    #[inline]
    pub(crate) fn drops(&self, class: Class, time_left: Nanos) -> bool {
        if time_left == NEVER || class.is_later_step {
            return time_left == 0;
        }
        let run_time = self.at_most_its_flows(class, self.load.run_time(class.label));
        let is_contended =
            || self.running() + self.runnable() > self.workers.live.min(self.thread_limit());
        time_left == 0 || (time_left < run_time && is_contended())
    }

    /// The task to evict for one of `class`, given the `oldest` that has no worker on its way.
    pub(crate) fn victim(&mut self, class: Class, oldest: TaskId) -> Option<TaskId> {
        let victim = self.with_fair(|fair, view| fair.victim(view, class.flow));
        let victim = victim.unwrap_or(Some(oldest));
        victim.filter(|_| self.may_replace())
    }

    /// Whether `max_per_key` lets a task start out of turn: the queued task `id` on its joiner, or
    /// with `None` a new one on its caller.
    pub(crate) fn may_start_now(&self, flow: Flow, id: Option<TaskId>) -> bool {
        self.fair
            .as_ref()
            .is_none_or(|fair| fair.may_start_now(flow, id))
    }

    /// Whether a new task would start at once, on a worker that is there. [`Gate::decide`] accepts any such.
    #[inline]
    pub(crate) fn would_start_at_once(&self, class: Class) -> bool {
        let is_its_turn = |fair: &Fair| fair.would_start_at_once(&self.view(), class.flow);
        self.queued() == 0
            && self.taken() < self.workers.live.min(self.thread_limit())
            && !self.is_closed_to(class)
            && self.fair.as_deref().is_none_or(is_its_turn)
    }

    /// Whether `flow` has a key, and is flooding the pool.
    pub(crate) fn is_over_share(&self, flow: Flow) -> bool {
        let is_flooding = |fair: &Fair| fair.is_flooding(&self.view(), flow);
        flow.key_index != NO_KEY && self.fair.as_deref().is_some_and(is_flooding)
    }

    pub(crate) fn max_per_key(&self) -> Option<usize> {
        self.max_per_key
    }

    pub(crate) fn oldest_of_key(&self, flow: Flow) -> Option<TaskId> {
        self.fair.as_ref()?.oldest_of_key(flow)
    }

    /// When a task may become able to start with no event to cause it. The timer must look then.
    pub(crate) fn next_change(&self) -> Nanos {
        let fair = self
            .fair
            .as_ref()
            .map_or(NEVER, |fair| fair.next_change(&self.view()));
        fair.min(self.cpu_check_due())
    }

    pub(crate) fn shares(&self) -> (Vec<PriorityStats>, Vec<KeyStats>) {
        self.fair
            .as_ref()
            .map(|fair| fair.stats(self.now))
            .unwrap_or_default()
    }

    #[inline]
    pub(super) fn view(&self) -> PoolView {
        PoolView {
            now: self.now,
            workers: self.thread_limit(),
            running: self.on_workers,
            capacity: self.places(),
            typical_run_time: self.typical_run_time(),
        }
    }

    /// Tells the fair queue of something, if there is one.
    #[inline]
    pub(super) fn with_fair<T>(
        &mut self,
        tell: impl FnOnce(&mut Fair, &PoolView) -> T,
    ) -> Option<T> {
        let view = self.fair.is_some().then(|| self.view())?;
        Some(tell(self.fair.as_mut()?, &view))
    }
}
