//! Which trials are run, and which of them share the machine.

use crate::contestants::Contestant;
use crate::traffic::{Shape, Workload};

pub(crate) const WORKERS: usize = 8;
pub(crate) const QUEUE: usize = 200;
pub(crate) const LONG_DEADLINE: f64 = 40.0;
pub(crate) const DEADLINES: [f64; 2] = [LONG_DEADLINE, 4.0];

/// Offered loads, as multiples of capacity.
pub(crate) const LOADS: [f64; 6] = [UNLOADED, NEARLY_FULL, JUST_OVER, 2.0, 5.0, 10.0];
pub(crate) const UNLOADED: f64 = 0.3;
pub(crate) const NEARLY_FULL: f64 = 0.9;
pub(crate) const JUST_OVER: f64 = 1.2;
pub(crate) const FAR_OVER: &[f64] = LOADS.split_at(3).1;

/// The [`Trial::cost`] that one batch may have, which two cores carry with room to spare.
const BATCH_COST: f64 = 125.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trial {
    pub(crate) contestant: Contestant,
    pub(crate) workload: Workload,
    pub(crate) shape: Shape,
    pub(crate) deadline: f64,
}

impl Trial {
    /// The adaptive pool, with the long deadline.
    pub(crate) fn ours(workload: Workload, shape: Shape) -> Self {
        Self {
            contestant: Contestant::Adaptive,
            workload,
            shape,
            deadline: LONG_DEADLINE,
        }
    }

    pub(crate) fn by(self, contestant: Contestant) -> Self {
        Self { contestant, ..self }
    }

    pub(crate) fn within(self, deadline: f64) -> Self {
        Self { deadline, ..self }
    }

    /// Its use of the CPU, roughly: running a task costs three times as much as sending one.
    fn cost(&self) -> f64 {
        self.shape.load() + 3.0 * self.shape.load().min(1.0)
    }
}

/// Tasks only sleep, so the trials of a batch run at once. Those that are compared with each
/// other are in the same batch, and so meet the same noise.
pub(crate) fn batches() -> Vec<Vec<Trial>> {
    let cost = |trials: &[Trial]| trials.iter().map(Trial::cost).sum::<f64>();
    let shapes = LOADS.map(Shape::Steady).into_iter().rev();
    let mut batches: Vec<Vec<Trial>> = Vec::new();
    for shape in shapes.chain([Shape::Burst, Shape::Slowdown]) {
        for workload in Workload::ALL {
            let group = group(Trial::ours(workload, shape));
            let has_room = |batch: &&mut Vec<Trial>| cost(batch) + cost(&group) <= BATCH_COST;
            match batches.iter_mut().find(has_room) {
                Some(batch) => batch.extend(group),
                None => batches.push(group),
            }
        }
    }
    batches
}

/// `ours`, and the trials that get the same traffic.
fn group(ours: Trial) -> Vec<Trial> {
    let load = ours.shape.load();
    let mut group = vec![ours];
    if load >= JUST_OVER {
        group.push(ours.within(DEADLINES[1]));
    }
    if ours.workload == Workload::Exponential {
        group.extend(Contestant::ALL[1..].iter().map(|&other| ours.by(other)));
    } else if Workload::HELD_OUT.contains(&ours.workload) && FAR_OVER.contains(&load) {
        group.push(ours.by(Contestant::Watermark));
    }
    group
}
