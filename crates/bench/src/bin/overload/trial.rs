//! One contestant under one kind of traffic.

use fastrand::Rng;

use crate::contestants::Contestant;
use crate::workload::{Shape, Workload};

/// The sizes of pool. Tables that have room for only one use the larger.
pub(crate) const WORKERS: [usize; 2] = [2, 8];
/// How long callers wait, unless a trial says otherwise.
pub(crate) const PATIENCE: f64 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trial {
    pub(crate) contestant: Contestant,
    pub(crate) workers: usize,
    pub(crate) workload: Workload,
    pub(crate) shape: Shape,
    pub(crate) patience: Patience,
    /// The tasks of a request, which run one after another. The load counts all of them.
    pub(crate) steps: usize,
}

/// How long callers wait for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Patience {
    Of(f64),
    /// Anything from a quarter of [`PATIENCE`] to seven quarters.
    Varied,
    /// A fifth leave within two run times, whatever the load. The rest wait for [`PATIENCE`].
    FifthLeaveEarly,
    Endless,
}

impl Patience {
    pub(crate) fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Of(time) => time,
            Self::Varied => PATIENCE * (0.25 + 1.5 * rng.f64()),
            Self::FifthLeaveEarly if rng.u8(..5) == 0 => 2.0 * rng.f64(),
            Self::FifthLeaveEarly => PATIENCE,
            Self::Endless => f64::INFINITY,
        }
    }
}

impl Trial {
    pub(crate) fn new(contestant: Contestant, workload: Workload, shape: Shape) -> Self {
        Self {
            contestant,
            workers: WORKERS[1],
            workload,
            shape,
            patience: Patience::Of(PATIENCE),
            steps: 1,
        }
    }

    pub(crate) fn steady(contestant: Contestant, workload: Workload, load: f64) -> Self {
        Self::new(contestant, workload, Shape::Steady(load))
    }

    pub(crate) fn at(self, load: f64) -> Self {
        let shape = Shape::Steady(load);
        Self { shape, ..self }
    }

    pub(crate) fn on(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    pub(crate) fn waiting(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    pub(crate) fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }
}
