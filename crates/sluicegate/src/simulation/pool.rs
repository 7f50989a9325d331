//! Tells the gate what the engine would, and does what it says.

use super::{Event, Keying, World, nanos, seconds};
use crate::admission::gate::{Finished, Gate, Started, Verdict};
use crate::error::Reason;
use crate::key::{Flow, Key, Priority};
use crate::stats::Outcome;
use crate::stats::labels::LabelId;
use crate::task::{Class, TaskId};
use crate::time::{self, NEVER, Nanos};
use scenes::{Fate, Leaving, Run};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How long a task that obeys its signal takes to return.
const TIME_TO_STOP: f64 = 20e-6;

/// A key, and the rank of a priority.
type Line = (Option<u64>, usize);

/// It knows tasks by their index in the world's list.
pub(super) struct Pool {
    pub(super) gate: Gate,
    queue: BTreeMap<TaskId, usize>,
    last_id: TaskId,
    /// The tasks that wait for room. No line is empty.
    lines: BTreeMap<Line, VecDeque<usize>>,
    pub(super) alarm: Nanos,
}

impl Pool {
    pub(super) fn new(gate: Gate) -> Self {
        Self {
            gate,
            queue: BTreeMap::new(),
            last_id: 0,
            lines: BTreeMap::new(),
            alarm: NEVER,
        }
    }

    fn flow(&mut self, (key, rank): Line) -> Flow {
        let key = key.map(Key::from);
        let queued = self.queue.keys().copied();
        self.gate.flow(key.as_ref(), Priority::ALL[rank], queued)
    }

    /// Says whether the task was there.
    fn leave_line(&mut self, line: Line, task: usize) -> bool {
        let mut tasks = self.lines.remove(&line).unwrap_or_default();
        let position = tasks.iter().position(|it| *it == task);
        let has_left = position.and_then(|at| tasks.remove(at)).is_some();
        if !tasks.is_empty() {
            self.lines.insert(line, tasks);
        }
        has_left
    }
}

pub(super) struct Task {
    pub(super) handler: usize,
    pool: usize,
    class: Class,
    line: Line,
    /// 0 until it is accepted.
    id: TaskId,
    accepted_at: Nanos,
    deadline: Nanos,
    /// While it runs: since when, and the gate's note.
    running: Option<(Nanos, Started)>,
    /// As what it will be counted.
    pub(super) outcome: Outcome,
}

impl World<'_> {
    /// Offers a handler's next task, and returns it unless it is refused.
    pub(super) fn submit(&mut self, handler: usize) -> Option<usize> {
        let (class, line) = self.class_of_next_task(handler);
        let task = self.tasks.len();
        let from = &mut self.handlers[handler];
        let pool = from.pool;
        let deadline = from.deadline;
        let Pool { gate, lines, .. } = &mut self.pools[pool];
        let waiters = lines.get(&line).map_or(0, VecDeque::len);
        let verdict = gate.decide(class, time::time_left(self.now, deadline), waiters);
        let is_refused = matches!(verdict, Verdict::Refuse(_));
        if is_refused && !class.waits_for_room && !(class.is_later_step && class.may_be_abandoned) {
            gate.refused(class);
            return None;
        }
        from.is_admitted = true;
        self.tasks.push(Task {
            handler,
            pool,
            class,
            line,
            id: 0,
            accepted_at: self.now,
            deadline,
            running: None,
            outcome: Outcome::Completed,
        });
        if is_refused {
            lines.entry(line).or_default().push_back(task);
        } else {
            self.accept(task, verdict);
        }
        self.schedule(deadline, Event::Deadline(task));
        Some(task)
    }

    fn accept(&mut self, task: usize, verdict: Verdict) {
        let it = &mut self.tasks[task];
        let pool = &mut self.pools[it.pool];
        pool.last_id += 1;
        it.id = pool.last_id;
        it.accepted_at = self.now;
        let time_left = time::time_left(self.now, it.deadline);
        if verdict == Verdict::Grow {
            pool.gate.add_worker();
        }
        pool.gate.accepted(it.id, it.class, time_left);
        pool.queue.insert(it.id, task);
        if time_left != NEVER && pool.gate.may_add_thread() {
            self.schedule(self.now + time_left / 4, Event::TaskIsLate(task));
        }
    }

    /// Gives free places to the tasks that wait for room, the oldest first.
    fn serve_lines(&mut self, pool: usize) {
        let first = |(line, tasks): (&Line, &VecDeque<usize>)| (line.1, tasks[0]);
        let mut firsts: BTreeSet<_> = self.pools[pool].lines.iter().map(first).collect();
        while let Some((rank, task)) = firsts.pop_first() {
            let it = &mut self.tasks[task];
            let pool = &mut self.pools[pool];
            let line = it.line;
            it.class.flow = pool.flow(line);
            match pool
                .gate
                .decide(it.class, time::time_left(self.now, it.deadline), 0)
            {
                Verdict::Refuse(Reason::Full) => break,
                Verdict::Refuse(_) => {}
                verdict => {
                    pool.leave_line(line, task);
                    firsts.extend(pool.lines.get(&line).map(|tasks| (rank, tasks[0])));
                    self.accept(task, verdict);
                }
            }
        }
    }

    fn class_of_next_task(&mut self, handler: usize) -> (Class, Line) {
        let handler = &self.handlers[handler];
        let (call, source) = (self.calls[handler.call].call, self.source_of(handler.call));
        let normal = Priority::Normal as usize;
        let line = match self.setup.keys {
            Keying::None => (None, normal),
            Keying::One => (Some(0), normal),
            Keying::Many => (Some(call.key), source.priority as usize),
        };
        let class = Class {
            label: LabelId(u8::from(self.scene.has_labels) * (call.source as u8 + 1)),
            flow: self.pools[handler.pool].flow(line),
            has_deadline: handler.deadline != NEVER,
            may_be_abandoned: !matches!(source.leaving, Leaving::Spawned | Leaving::Batch),
            waits_for_room: source.leaving == Leaving::Batch,
            in_request: handler.is_request,
            is_later_step: handler.is_request && handler.is_admitted,
        };
        (class, line)
    }

    /// Starts and retires threads, and gives each idle one a task.
    pub(super) fn start_tasks(&mut self, pool: usize) {
        loop {
            self.serve_lines(pool);
            let Pool { gate, queue, .. } = &mut self.pools[pool];
            gate.settle_threads();
            while gate.backlog_wants_thread() {
                gate.add_worker();
            }
            while gate.has_excess_threads() && gate.running() < gate.workers().live {
                gate.retire_worker();
                gate.worker_exited();
            }
            let oldest = queue
                .keys()
                .next()
                .filter(|_| gate.running() < gate.workers().live);
            let Some(id) = oldest.and_then(|oldest| gate.next(*oldest)) else {
                break;
            };
            let task = queue[&id];
            let Task {
                class, deadline, ..
            } = self.tasks[task];
            if gate.drops(class, time::time_left(self.now, deadline)) {
                self.time_out(task);
            } else {
                self.start(task);
            }
        }
        let next_change = self.pools[pool].gate.next_change().max(self.now);
        if next_change < self.pools[pool].alarm {
            self.pools[pool].alarm = next_change;
            self.schedule(next_change, Event::Alarm(pool));
        }
    }

    pub(super) fn ring_alarm(&mut self, pool: usize) {
        let computing = self.downstream.computing() * usize::from(self.setup.shows_cpus);
        let Pool { gate, alarm, .. } = &mut self.pools[pool];
        if *alarm <= self.now {
            *alarm = NEVER;
        }
        if gate.cpu_check_due() <= self.now {
            gate.checked_cpus(gate.running(), computing);
        }
    }

    fn start(&mut self, task: usize) {
        let Task {
            pool, class, id, ..
        } = self.tasks[task];
        let Pool { gate, queue, .. } = &mut self.pools[pool];
        queue.remove(&id);
        self.tasks[task].running = Some((self.now, gate.started(id, class, false)));

        let call = self.handlers[self.tasks[task].handler].call;
        let share = self.source_of(call).downstream_share;
        let sleep = self.calls[call].call.work * (1.0 - share);
        match self.scene.run_time(sleep, seconds(self.now)) {
            Some(sleep) if share > 0.0 => self.schedule_in(sleep, Event::ReachesDownstream(task)),
            Some(sleep) => self.schedule_in(sleep, Event::TaskEnds(task)),
            None => self.fail(task),
        }
    }

    pub(super) fn fail(&mut self, task: usize) {
        self.tasks[task].outcome = Outcome::Failed;
        self.schedule(self.now + nanos(TIME_TO_STOP), Event::TaskEnds(task));
    }

    pub(super) fn end_task(&mut self, task: usize) {
        let Some((started_at, started)) = self.tasks[task].running.take() else {
            return;
        };
        let Task {
            handler,
            pool,
            class,
            accepted_at,
            outcome,
            ..
        } = self.tasks[task];
        let ran = Finished {
            outcome,
            wait: started_at - accepted_at,
            time: self.now - started_at,
            was_stopped: matches!(outcome, Outcome::Cancelled | Outcome::TimedOut),
        };
        self.pools[pool].gate.ended(class, started, ran);
        self.runs.push(Run {
            answer: self.handlers[handler].call,
            time: seconds(started_at)..seconds(self.now),
        });
        self.leave_downstream(task);
        match outcome {
            Outcome::Completed => self.deliver(task, Fate::Served),
            _ => self.deliver(task, Fate::Failed),
        }
    }

    pub(super) fn note_late_task(&mut self, task: usize) {
        let pool = &mut self.pools[self.tasks[task].pool];
        if pool.queue.contains_key(&self.tasks[task].id) {
            pool.gate.fell_behind();
        }
    }

    pub(super) fn time_out(&mut self, task: usize) {
        self.give_up(task, Outcome::Expired, Outcome::TimedOut);
        self.deliver(task, Fate::Late);
    }

    /// Its handler was dropped before it ended.
    pub(super) fn abandon(&mut self, task: usize) {
        self.pools[self.tasks[task].pool].gate.fell_behind();
        self.give_up(task, Outcome::Cancelled, Outcome::Cancelled);
    }

    /// Removes the task from its line or the queue, or tells it to stop, unless it has ended.
    fn give_up(&mut self, task: usize, if_queued: Outcome, if_running: Outcome) {
        let it = &mut self.tasks[task];
        let pool = &mut self.pools[it.pool];
        if it.id == 0 {
            if pool.leave_line(it.line, task) {
                it.class.flow = pool.flow(it.line);
                pool.gate.left_line(it.class, self.now - it.accepted_at);
            }
        } else if pool.queue.remove(&it.id).is_some() {
            pool.gate
                .removed(it.id, it.class, if_queued, self.now - it.accepted_at);
        } else if it.running.is_some() && it.outcome == Outcome::Completed {
            it.outcome = if_running;
            if self.setup.tasks_stop {
                self.schedule_in(TIME_TO_STOP, Event::TaskEnds(task));
            }
        }
    }
}
