//! Who gets in (P1).

use super::{Gate, Phase, Verdict};
use crate::admission::Allowance;
use crate::admission::adaptive::AdaptiveLimit;
use crate::admission::fair::{ShutOut, Standing};
use crate::admission::limits::UNBOUNDED;
use crate::error::{Reason, Refusal};
use crate::policy::Admission;
use crate::task::Class;
use crate::time::{Nanos, SECOND};
use std::time::Duration;

/// The largest allowance of a pool with flows. Whoever next takes the lock, perhaps on an async
/// thread, must sort all those tasks into their flows.
const MOST_UNSORTED: usize = 1024;

/// A task takes next to no time if the typical one takes this many times as long.
/// Needed by `a_short_queue_has_room_for_a_health_check`.
const NEXT_TO_NO_TIME: u64 = 16;

/// Patient tasks are not held to a short queue. Each that waits lengthens it by this much, or they
/// would take the workers from the others.
/// Needed by `a_flood_of_lone_tasks_and_one_of_requests`.
const PLACES_FOR_A_PATIENT_TASK: usize = 12;

impl Gate {
    /// The verdict on a task that has `time_left` until its deadline, behind `waiters_ahead`
    /// submitters that wait for room.
    pub(crate) fn decide(
        &mut self,
        class: Class,
        time_left: Nanos,
        waiters_ahead: usize,
    ) -> Verdict {
        if self.is_closed_to(class) {
            return Verdict::Refuse(Reason::Closed);
        }
        let room = self.room(class, self.bound());
        // A later step that cannot wait does not stand behind those that can.
        let cannot_wait = class.is_later_step && !class.may_be_abandoned && !class.waits_for_room;
        let waiters_ahead = if cannot_wait { 0 } else { waiters_ahead };
        if room <= waiters_ahead {
            return Verdict::Refuse(Reason::Full);
        }
        self.drop_old_evidence(class, time_left);
        if class.has_deadline {
            self.load.recount_slowest();
        }
        let standing = self.standing(class, waiters_ahead);
        let run_time = self.load.run_time(class.label);
        let limit_with = |threads| self.queue_limit(class, standing, run_time, time_left, threads);
        if standing.position <= limit_with(self.thread_limit()) {
            self.verdict_on_admitted(class, || limit_with(self.workers.live))
        } else if self.wants_thread(usize::from(!self.has_flows()), || 0) {
            Verdict::Grow
        } else {
            Verdict::Refuse(Reason::Overloaded)
        }
    }

    /// How many more tasks like this one fit in a pool of `size` places.
    ///
    /// Requests leave a few to those of their later steps that cannot wait for room.
    fn room(&self, class: Class, size: usize) -> usize {
        let free = size.saturating_sub(self.taken());
        let can_wait = class.may_be_abandoned || class.waits_for_room;
        if class.in_request && (can_wait || !class.is_later_step) {
            let for_requests = self.bound() - self.places_left_by_requests();
            free.min(for_requests.saturating_sub(self.load.in_requests()))
        } else {
            free
        }
    }

    fn places_left_by_requests(&self) -> usize {
        self.limits.capacity / 16
    }

    /// How many tasks the pool may hold before it refuses one like this.
    fn size_for(&self, class: Class) -> usize {
        if class.is_later_step {
            self.bound()
        } else {
            self.thread_limit().saturating_add(self.places())
        }
    }

    /// Which other flows of its priority would be refused too, given that this task is as overloaded.
    pub(crate) fn shut_out(&self, class: Class) -> ShutOut {
        let room = self.room(class, self.size_for(class));
        let fair = self.fair.as_ref();
        fair.map_or(ShutOut::AllFlows, |it| {
            it.shut_out(&self.view(), class.flow, room)
        })
    }

    /// Where a new task would stand, behind so many of its flow that wait for room.
    fn standing(&mut self, class: Class, waiters: usize) -> Standing {
        let threads = self.thread_limit();
        let size = self.size_for(class);
        // A flow's waiters are served as soon as it has room, so while there are any, it has none.
        let room = if waiters == 0 {
            self.room(class, size)
        } else {
            0
        };
        let alone = Standing {
            position: (self.taken() + waiters + 1).saturating_sub(threads),
            last_position: size - threads,
            is_heavy: false,
        };
        let tasks = self.tasks_of_call(class);
        self.with_fair(|fair, view| fair.standing(view, class.flow, tasks, room))
            .unwrap_or(alone)
    }

    /// The verdict on a task that has its place already.
    pub(crate) fn decide_reserved(&self, class: Class) -> Verdict {
        if self.is_closed_to(class) {
            Verdict::Refuse(Reason::Closed)
        } else {
            self.verdict_on_admitted(class, || self.places())
        }
    }

    fn verdict_on_admitted(&self, class: Class, queue_limit: impl Fn() -> usize) -> Verdict {
        // A task that must wait for its key needs no thread yet.
        let needs_thread = self.may_start_now(class.flow, None) || self.workers.live == 0;
        if needs_thread && self.wants_thread(1, queue_limit) {
            Verdict::Grow
        } else {
            Verdict::Accept
        }
    }

    /// How many tasks [`Gate::decide`] is sure to accept, with no new thread, if nothing else happens.
    /// Tasks that end meanwhile only make more room.
    pub(crate) fn allowance(&self, waiters: usize) -> Allowance {
        if self.phase != Phase::Open {
            return Allowance::default();
        }
        let taken = self.taken() + waiters;
        let (threads, queue) = if self.may_add_thread() {
            (self.workers.live - self.workers.delivering, 0)
        } else {
            (self.thread_limit(), self.places())
        };
        let short = self.adaptive.iter().filter_map(AdaptiveLimit::places);
        let queue = short.fold(queue, usize::min);
        let mut tasks = threads.saturating_add(queue).saturating_sub(taken);
        tasks = tasks.min(self.tasks_before_cpu_check());
        if self.has_flows() {
            // While the queued tasks cannot start, a newcomer would most likely wake a worker in vain.
            let is_open = waiters == 0 && !self.is_stalled();
            // No flow is told from another until the queue is half full.
            let room = (self.places() / 2).saturating_sub(taken - self.on_workers);
            tasks = if is_open {
                tasks.min(room).min(MOST_UNSORTED)
            } else {
                0
            };
        }
        let runs_in_a_row = (queue.div_ceil(self.thread_limit()) as u64).saturating_add(1);
        let beyond = self.bound().saturating_sub(taken + tasks);
        Allowance {
            tasks,
            not_for_requests: self.places_left_by_requests().saturating_sub(beyond),
            least_time_left: self.load.slowest().saturating_mul(runs_in_a_row),
            for_any_flow: self.has_flows(),
        }
    }

    /// Whether a task may take the place of a queued one. After a shrink there may be no place.
    pub(super) fn may_replace(&self) -> bool {
        self.taken() <= self.bound()
    }

    /// How many tasks may wait in all before a new one of typical length, which has `time_left`, is
    /// refused. With keys, that is a task of whichever flows fill the queue.
    pub(crate) fn typical_queue_limit(&self, class: Class, time_left: Nanos) -> usize {
        let in_request = true;
        let class = Class {
            in_request,
            ..class
        };
        let [light, heavy] = self.waiting_by_weight();
        let is_heavy = heavy > 0;
        let left_free = self.fair.as_ref().filter(|_| is_heavy);
        let left_free = left_free.map_or(0, |it| it.places_left_by_flooders(&self.view()));
        let in_requests = self.load.in_requests();
        let others = self.load.outside_requests();
        let left_by_requests = self.places_left_by_requests().saturating_sub(others);
        let left_free = left_free + if in_requests > 0 { left_by_requests } else { 0 };
        let standing = Standing {
            position: 0,
            last_position: self.places().saturating_sub(left_free),
            is_heavy,
        };
        let run_time = self.load.overall().trusted();
        let threads = self.thread_limit();
        let limit = self.queue_limit(class, standing, run_time, time_left, threads);
        limit
            .saturating_add(if is_heavy { light } else { 0 })
            .min(standing.last_position)
    }

    /// A refusal whose hint is the time that the load needs, or for which the workers have hung.
    pub(crate) fn refusal(&self, reason: Reason) -> Refusal {
        let time_for_load =
            |run: Nanos| run.saturating_mul(self.load().max(1) as u64) / self.thread_limit() as u64;
        let hint = match (reason.is_load(), self.running()) {
            (false, _) => SECOND,
            (true, running) => {
                let hung = (running > 0).then(|| self.now - self.last_progress);
                let to_clear = self.typical_run_time().map_or(SECOND, time_for_load);
                to_clear.max(hung.unwrap_or(0))
            }
        };
        Refusal::new(reason, Duration::from_nanos(hint))
    }

    pub(super) fn is_closed_to(&self, class: Class) -> bool {
        self.phase != Phase::Open && !(class.is_later_step && self.expects_tasks())
    }

    /// Whether a short queue is for the sake of such a task. Others would wait for their turn anyway.
    #[inline]
    pub(super) fn is_impatient(&self, class: Class) -> bool {
        !class.waits_for_room
            && match self.admission {
                Admission::Adaptive => true,
                Admission::Auto => class.has_deadline || class.may_be_abandoned || class.in_request,
                _ => false,
            }
    }

    /// The last position that a new task may take, with `threads`, if it needs `run_time` and has
    /// `time_left`. These are all the checks short of the bound, for every pool.
    ///
    /// A later step of accepted work is held to its flow's room, and to nothing that is estimated.
    fn queue_limit(
        &self,
        class: Class,
        standing: Standing,
        run_time: Nanos,
        time_left: Nanos,
        threads: usize,
    ) -> usize {
        if class.is_later_step {
            return standing.last_position;
        }
        let adaptive = self.short_queue(class, standing.is_heavy, run_time);
        let in_time = || {
            let each = self.load.mean_queued_run_time().unwrap_or(run_time);
            let [own, each] = [run_time, each].map(|it| self.at_most_its_flows(class, it));
            let Some(slack) = time_left.checked_sub(own) else {
                return Some(0);
            };
            let places = slack.saturating_mul(threads as u64).checked_div(each)?;
            usize::try_from(places).ok()
        };
        let in_time = class.has_deadline.then(in_time).flatten();
        let limits = [adaptive, in_time].into_iter().flatten();
        limits.fold(standing.last_position, usize::min)
    }

    /// The last position that a new task may take, if the queue is short for it.
    fn short_queue(&self, class: Class, is_heavy: bool, run_time: Nanos) -> Option<usize> {
        let places = self.adaptive[usize::from(is_heavy)].places();
        let places =
            places.filter(|_| self.is_impatient(class) && self.limits.capacity != UNBOUNDED)?;
        let patient = self
            .patient
            .min(self.waiting_by_weight()[usize::from(is_heavy)]);
        // A few more places are for tasks that are not what keeps it full: those that take next to no
        // time, such as health checks, and lone tasks among the later steps of requests.
        let few = self.places_left_by_requests();
        let besides = if (1..self.load.overall().trusted() / NEXT_TO_NO_TIME).contains(&run_time) {
            few
        } else if class.in_request {
            0
        } else {
            few.min(self.load.in_requests())
        };
        Some(places + besides + PLACES_FOR_A_PATIENT_TASK * patient)
    }

    /// A key of quick tasks is not judged by the slow ones that share its label.
    #[inline]
    pub(super) fn at_most_its_flows(&self, class: Class, run_time: Nanos) -> Nanos {
        let of_flow = self.fair.as_ref().and_then(|it| it.run_time(class.flow));
        of_flow.map_or(run_time, |it| it.min(run_time))
    }
}
