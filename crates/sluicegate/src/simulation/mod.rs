//! A pool in simulated time. The real [`Gate`] decides, and events stand in for threads and callers.
//!
//! The traffic is a [`Scene`], and the pool that plays it is a [`Setup`]. [`callers`] acts for the
//! scene's callers, [`pool`] for the engine, and [`downstream`] for whatever tasks share.

mod callers;
mod downstream;
mod pool;
mod tests;

use crate::admission::auto_threads::{AutoThreads, MOST_BY_DEFAULT};
use crate::admission::gate::Gate;
use crate::admission::limits::{Change, Limits};
use crate::policy::{Admission, Growth};
use crate::time::Nanos;
use fastrand::Rng;
use scenes::{CPUS, Caller, History, Scene};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

/// How a pool is set up and used.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Setup {
    admission: Admission,
    threads: Threads,
    keys: Keying,
    requests: Requests,
    /// The pool's own time-out, in seconds.
    timeout: f64,
    /// Whether a running task returns when it is told to stop.
    tasks_stop: bool,
    /// Pools that divide the calls at random, and share the downstream.
    replicas: usize,
    /// Whether the system tells which threads compute.
    shows_cpus: bool,
}

/// The scene's workers are the most threads, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Threads {
    Fixed,
    /// This many core threads.
    Elastic(usize),
    Auto,
    /// No count is set.
    Default,
    /// Always as many as `spawn_blocking` may have.
    Many,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keying {
    None,
    /// Every task has the same key.
    One,
    /// The scene's keys and priorities, and its `max_per_key`.
    Many,
}

/// Which calls are made inside a `Request`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Requests {
    None,
    /// Those of more than one task.
    OfSeveralTasks,
    All,
}

/// Nothing is set but the threads.
const PLAIN: Setup = Setup {
    admission: Admission::Auto,
    threads: Threads::Fixed,
    keys: Keying::None,
    requests: Requests::OfSeveralTasks,
    timeout: f64::INFINITY,
    tasks_stop: false,
    replicas: 1,
    shows_cpus: true,
};
const KEYED: Setup = Setup {
    keys: Keying::Many,
    ..PLAIN
};
const ONE_KEY: Setup = Setup {
    keys: Keying::One,
    ..PLAIN
};
const IN_REQUESTS: Setup = Setup {
    requests: Requests::All,
    ..PLAIN
};
const AUTO_THREADS: Setup = Setup {
    threads: Threads::Auto,
    ..PLAIN
};
const NOTHING_SET: Setup = Setup {
    threads: Threads::Default,
    ..PLAIN
};

impl Setup {
    /// The same pool with a queue that never adapts.
    const fn fixed(self) -> Self {
        Self {
            admission: Admission::Fixed,
            ..self
        }
    }

    fn most_threads(self, workers: usize) -> usize {
        match self.threads {
            Threads::Default | Threads::Many => MOST_BY_DEFAULT,
            _ => workers,
        }
    }

    fn play(self, scene: &Scene) -> History {
        self.play_and_watch(scene, |_, _| {})
    }

    /// Calls `watch` with the time and the first replica's gate after each event.
    fn play_and_watch(self, scene: &Scene, mut watch: impl FnMut(f64, &mut Gate)) -> History {
        let mut world = World::new(self, scene);
        while let Some(Reverse((due, event))) = world.agenda.pop() {
            world.advance(due);
            world.handle(event);
            (0..self.replicas).for_each(|pool| world.start_tasks(pool));
            watch(seconds(world.now), &mut world.pools[0].gate);
        }
        world.into_history()
    }

    /// `wall_offset` is the time since 1970 at which the scene starts.
    fn gate(self, scene: &Scene, wall_offset: Nanos) -> Gate {
        let most = self.most_threads(scene.workers);
        let core = match self.threads {
            Threads::Fixed | Threads::Many => most,
            Threads::Elastic(core) => core,
            Threads::Auto | Threads::Default => CPUS.min(most),
        };
        let change = Change {
            max_threads: Some(most),
            capacity: Some(scene.capacity),
            ..Change::default()
        };
        let limits = Limits::defaults(core).with(change, self.admission).unwrap();
        let mut gate = Gate::new(limits, self.admission, Growth::QueueFirst);
        gate.set_max_per_key(scene.max_per_key.filter(|_| self.keys == Keying::Many));
        if matches!(self.threads, Threads::Auto | Threads::Default) {
            let is_default = self.threads == Threads::Default;
            gate.set_auto_threads(AutoThreads::new(CPUS, CPUS, most, wall_offset), is_default);
        }
        gate
    }
}

/// The numbers are indices into the [`World`]'s lists. Of events at one moment, an earlier kind
/// comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// One of the scene's events begins or ends.
    SceneChanges,
    /// A task has slept, and now needs the downstream.
    ReachesDownstream(usize),
    /// The downstream may have finished a task.
    DownstreamIsDue,
    /// A task that waits for the downstream looks whether it is free.
    WaiterWakes,
    TaskEnds(usize),
    /// A queued task has used a quarter of its time.
    TaskIsLate(usize),
    Deadline(usize),
    /// The gate of a pool asked to be looked at.
    Alarm(usize),
    /// A handler goes on to its next step.
    Step(usize),
    CallerGivesUp(usize),
    CallerHangsUp(usize),
    /// A caller starts another handler: a hedge or a retry.
    CallerTriesAgain(usize),
    Arrival(usize),
}

struct World<'a> {
    setup: Setup,
    scene: &'a Scene,
    rng: Rng,
    now: Nanos,
    agenda: BinaryHeap<Reverse<(Nanos, Event)>>,
    callers: Vec<Caller<'a>>,
    /// The first `planned` of them depend on no answer, and arrive in order.
    calls: Vec<callers::CallState>,
    planned: usize,
    handlers: Vec<callers::Handler>,
    tasks: Vec<pool::Task>,
    pools: Vec<pool::Pool>,
    downstream: downstream::State,
    runs: Vec<scenes::Run>,
}

impl<'a> World<'a> {
    fn new(setup: Setup, scene: &'a Scene) -> Self {
        let mut rng = Rng::with_seed(scene.seed);
        // The replicas' clocks are up to 10 ms apart.
        let wall = 1.8e9 + 1e6 * rng.f64();
        let pool = |_| pool::Pool::new(setup.gate(scene, nanos(wall + 0.01 * rng.f64())));
        let calls: Vec<_> = scene.calls().into_iter().map(Into::into).collect();
        let mut world = Self {
            pools: (0..setup.replicas).map(pool).collect(),
            setup,
            scene,
            rng,
            now: 0,
            agenda: BinaryHeap::new(),
            callers: Vec::from_iter((0..scene.sources.len()).map(|n| Caller::new(scene, n))),
            planned: calls.len(),
            calls,
            handlers: Vec::new(),
            tasks: Vec::new(),
            downstream: downstream::State::new(scene.downstream),
            runs: Vec::new(),
        };
        for (_, during) in &scene.events {
            world.schedule_in(during.start, Event::SceneChanges);
            world.schedule_in(during.end, Event::SceneChanges);
        }
        world.expect_planned_call(0);
        world
    }

    fn schedule(&mut self, at: Nanos, event: Event) {
        if at != Nanos::MAX {
            self.agenda.push(Reverse((at, event)));
        }
    }

    fn schedule_in(&mut self, delay: f64, event: Event) {
        self.schedule(self.now.saturating_add(nanos(delay)), event);
    }

    /// Moves on to `due`, or to the end of a pause that it falls in.
    fn advance(&mut self, due: Nanos) {
        let mut events = self.scene.events_at(seconds(due));
        let pause = events.find(|it| it.0 == scenes::Event::Pause);
        let now = pause.map_or(due, |it| nanos(it.1.end)).max(self.now);
        self.advance_downstream(now);
        self.now = now;
        self.pools.iter_mut().for_each(|it| it.gate.advance(now));
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::SceneChanges => self.follow_scene(),
            Event::ReachesDownstream(task) => self.use_downstream(task),
            Event::DownstreamIsDue => self.finish_shared_work(),
            Event::WaiterWakes => self.serve_line(),
            Event::TaskEnds(task) => self.end_task(task),
            Event::TaskIsLate(task) => self.note_late_task(task),
            Event::Deadline(task) => self.time_out(task),
            Event::Alarm(pool) => self.ring_alarm(pool),
            Event::Step(handler) => self.take_step(handler),
            Event::CallerGivesUp(call) => self.conclude(call, scenes::Fate::Late),
            Event::CallerHangsUp(call) => self.conclude(call, scenes::Fate::HungUp),
            Event::CallerTriesAgain(call) => self.start_handler(call),
            Event::Arrival(call) => self.arrive(call),
        }
    }

    /// Gives the pools the size, and the downstream the kind, that the scene has now.
    fn follow_scene(&mut self) {
        let mut threads = self.scene.workers;
        let mut downstream = self.scene.downstream;
        for (event, _) in self.scene.events_at(seconds(self.now + 1)) {
            match *event {
                scenes::Event::Threads(count) => threads = count,
                scenes::Event::Downstream(kind) => downstream = kind,
                _ => {}
            }
        }
        self.replace_downstream(downstream);
        let change = Change {
            threads: (self.setup.threads == Threads::Fixed).then_some(threads),
            max_threads: Some(self.setup.most_threads(threads)),
            ..Change::default()
        };
        for pool in &mut self.pools {
            pool.gate.resize(change).unwrap();
        }
    }

    fn into_history(self) -> History {
        for pool in &self.pools {
            assert_eq!(pool.gate.taken(), 0, "{}: tasks are left", self.scene.name);
        }
        let answer = |it: &callers::CallState| it.answer.expect("each call ends");
        History {
            workers: self.scene.workers,
            answers: self.calls.iter().map(answer).collect(),
            runs: self.runs,
        }
    }
}
