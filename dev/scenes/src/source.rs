//! One kind of caller: when it calls, what it asks for, and how it behaves.

use crate::Shape;
use std::ops::Range;

/// Callers that are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its tasks' label, in a scene that has labels.
    pub name: &'static str,
    /// Whether its losses count.
    pub role: Role,
    /// When it calls.
    pub arrivals: Arrivals,
    /// It makes no call outside this time.
    pub during: Range<f64>,
    /// The mean run time of a task.
    pub run: f64,
    /// How run times vary.
    pub shape: Shape,
    /// The part of a task's run time that it spends in the scene's downstream, after the rest.
    pub downstream_share: f64,
    /// Its tasks' keys, in a pool that is given them.
    pub keys: Keys,
    /// Its tasks' priority, likewise.
    pub priority: Priority,
    /// How long a caller waits for the answer.
    pub patience: f64,
    /// What the pool learns of that.
    pub leaving: Leaving,
    /// What else a caller does.
    pub habit: Habit,
    /// The handler. One of more than a single task is a request.
    pub steps: Vec<Step>,
}

/// What a source is to the service's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Each of its calls matters.
    Users,
    /// Its calls count in the totals, but nobody minds that they are the ones refused.
    Flood,
    /// Its calls do not count.
    Background,
}

/// When calls are made. Only [`Arrivals::Clients`] depend on the answers.
#[derive(Clone, Debug, PartialEq)]
pub enum Arrivals {
    /// Independently, in clumps of one to `clump` calls.
    Steady {
        /// The work that they ask for.
        load: f64,
        /// The most calls that come at once.
        clump: usize,
    },
    /// At a rate that rises smoothly from a fifth of the peak, and falls again.
    Waves {
        /// The highest load.
        peak: f64,
        /// From one peak to the next.
        period: f64,
    },
    /// In surges, with nothing between them.
    Surges {
        /// The load during a surge.
        load: f64,
        /// How long one lasts.
        length: f64,
        /// From the start of one to that of the next.
        period: f64,
    },
    /// Many at once, at fixed intervals.
    Bursts {
        /// How many.
        calls: usize,
        /// The interval.
        period: f64,
    },
    /// From callers that each wait for an answer before they call again. One that is refused takes
    /// at least a run time to come back.
    Clients {
        /// How many there are.
        count: usize,
        /// The mean time from an answer to the next call.
        think: f64,
    },
}

/// Whose calls they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    /// So many tenants, who call equally often.
    Equal(u64),
    /// Tenants of whom the n-th calls 1/n as often as the first.
    Zipf {
        /// How many.
        count: usize,
        /// The costliest one's tasks take up to this many times as long as the cheapest one's.
        spread: f64,
    },
    /// A new key for each call.
    OneShot,
}

/// As the pool's priorities, highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Priority {
    High,
    Normal,
    Low,
}

/// What the pool learns when a caller runs out of patience.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    /// The caller drops the future of `run`.
    Seen,
    /// Nothing: a proxy keeps the connection open.
    Hidden,
    /// It was told in advance, as the task's deadline.
    Deadline,
    /// Nothing, and the task comes from `spawn`, so the pool does not expect anybody to leave.
    Spawned,
    /// Nothing. Its submitter waits for room, as a batch does, and is never refused.
    Batch,
}

/// What a caller does besides waiting for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    /// Nothing.
    Plain,
    /// Some lose interest early, whatever the load. Their calls do not count.
    HangsUp {
        /// The share of callers who do.
        share: f64,
        /// They do so at any moment up to this.
        within: f64,
    },
    /// It sends a second copy after this time, and drops the one that loses.
    Hedges(f64),
    /// It tries three times, with a back-off that starts at about this and doubles.
    Retries(f64),
}

/// A part of a handler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// So many tasks at once. The first that fails drops the others.
    Tasks(usize),
    /// It awaits something other than the pool for this long.
    Await(f64),
}

impl Source {
    /// Patient users under one key, whose tasks have exponential run times with a mean of `run`.
    pub fn new(arrivals: Arrivals, run: f64) -> Self {
        Self {
            name: "users",
            role: Role::Users,
            arrivals,
            during: 0.0..f64::INFINITY,
            run,
            shape: Shape::Exponential,
            downstream_share: 0.0,
            keys: Keys::Equal(1),
            priority: Priority::Normal,
            patience: f64::INFINITY,
            leaving: Leaving::Seen,
            habit: Habit::Plain,
            steps: vec![Step::Tasks(1)],
        }
    }

    /// Calls that arrive one by one.
    pub fn steady(load: f64, run: f64) -> Self {
        Self::new(Arrivals::Steady { load, clump: 1 }, run)
    }

    /// So many calls each `period`, from the start of its time.
    pub fn bursts(calls: usize, period: f64, run: f64) -> Self {
        Self::new(Arrivals::Bursts { calls, period }, run)
    }

    /// So many calls at the moment `at`, of tasks that all take `run`.
    pub fn once(calls: usize, at: f64, run: f64) -> Self {
        let source = Self::bursts(calls, f64::INFINITY, run);
        source.shape(Shape::Constant).during(at..f64::INFINITY)
    }

    /// Clients that call again as soon as they are answered.
    pub fn clients(count: usize, run: f64) -> Self {
        Self::new(Arrivals::Clients { count, think: 0.0 }, run)
    }

    /// The same calls, as those of a flooder.
    pub fn flooding(self) -> Self {
        self.name("flood").role(Role::Flood)
    }

    /// The tasks of one call.
    pub fn tasks(&self) -> usize {
        let tasks = |step: &Step| match step {
            Step::Tasks(count) => *count,
            Step::Await(_) => 0,
        };
        self.steps.iter().map(tasks).sum()
    }
}

macro_rules! setters {
    ($($field:ident: $type:ty),*) => {
        impl Source {
            $(#[doc = concat!("The same, with this `", stringify!($field), "`.")]
            pub fn $field(self, $field: $type) -> Self {
                Self { $field, ..self }
            })*
        }
    };
}

setters!(
    name: &'static str, role: Role, during: Range<f64>, shape: Shape, downstream_share: f64,
    keys: Keys, priority: Priority, patience: f64, leaving: Leaving, habit: Habit, steps: Vec<Step>
);
