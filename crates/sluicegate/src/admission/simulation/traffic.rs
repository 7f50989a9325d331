//! Seeded streams of calls.

use fastrand::Rng;

/// One request. Its time-out and patience, if set, replace those of the set-up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) arrival: f64,
    /// The run time of each of its steps.
    pub(super) work: f64,
    pub(super) steps: usize,
    pub(super) label: u8,
    pub(super) timeout: Option<f64>,
    pub(super) patience: Option<f64>,
}

impl Call {
    pub(super) fn at(arrival: f64, work: f64) -> Self {
        Self {
            arrival,
            work,
            steps: 1,
            label: 0,
            timeout: None,
            patience: None,
        }
    }
}

/// A distribution of run times whose mean is 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Constant,
    Exponential,
    /// One task in a hundred runs 200 times as long as the rest.
    Bimodal,
    /// One task in twenty takes nearly all the time.
    Mixed,
}

/// Traffic for a pool, written one spell after another.
pub(super) struct Traffic {
    pub(super) calls: Vec<Call>,
    workers: f64,
    work: Work,
    steps: usize,
    now: f64,
    rng: Rng,
}

impl Traffic {
    pub(super) fn new(workers: usize, work: Work) -> Self {
        Self {
            calls: Vec::new(),
            steps: 1,
            workers: workers as f64,
            work,
            now: 0.0,
            rng: Rng::with_seed(7),
        }
    }

    /// Splits each call's work into this many steps.
    pub(super) fn of_steps(mut self, steps: usize) -> Self {
        self.steps = steps;
        self
    }

    /// Poisson arrivals at `load` times the pool's capacity.
    pub(super) fn steady(self, load: f64, span: f64) -> Self {
        self.slowed(load, span, 1.0)
    }

    /// The same arrivals, of tasks that take `factor` times as long.
    pub(super) fn slowed(mut self, load: f64, span: f64, factor: f64) -> Self {
        let end = self.now + span;
        loop {
            self.now = end.min(self.now + self.exponential() / (load * self.workers));
            if self.now == end {
                return self;
            }
            self.add(factor);
        }
    }

    /// `count` tasks at once.
    pub(super) fn burst(mut self, count: usize) -> Self {
        (0..count).for_each(|_| self.add(1.0));
        self
    }

    pub(super) fn pause(mut self, span: f64) -> Self {
        self.now += span;
        self
    }

    fn add(&mut self, factor: f64) {
        let work = match self.work {
            Work::Constant => 1.0,
            Work::Exponential => self.exponential(),
            Work::Bimodal if self.rng.u8(..100) == 0 => 200.0 / 2.99,
            Work::Bimodal => 1.0 / 2.99,
            Work::Mixed if self.rng.u8(..20) == 0 => 19.05,
            Work::Mixed => 0.05,
        };
        self.calls.push(Call {
            steps: self.steps,
            ..Call::at(self.now, work * factor / self.steps as f64)
        });
    }

    fn exponential(&mut self) -> f64 {
        -(1.0 - self.rng.f64()).ln()
    }
}
