//! The ways to run blocking work for async callers.

use std::time::Duration;

use anyhow::Result;
use scenes::Scene;
use sluicegate::{Admission, Pool};

use super::{Server, peers, pools};

/// Each has the scene's number of threads. sluicegate's pools have nothing set but what the scene
/// says and what is said here. The peers all run their tasks with `spawn_blocking`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contestant {
    /// sluicegate, told no keys or priorities.
    Default,
    /// sluicegate, told them.
    Keyed,
    /// sluicegate with `Admission::Fixed`: a plain bounded queue.
    Fixed,
    /// sluicegate with `Admission::Watermark(0.8)`.
    Watermark,
    /// No limit at all.
    Bare,
    /// Callers wait for one of as many permits as there are threads.
    Semaphore,
    /// tower's `load_shed`, which refuses callers beyond this many for each thread.
    Tower(usize),
    /// little-loadshedder, with a target for the mean latency of this many run times.
    Little(u32),
    /// A tenant is refused while it has this many tasks waiting or running.
    Permits(usize),
}

impl Contestant {
    /// For tables and charts.
    pub fn name(self) -> String {
        match self {
            Self::Default => "sluicegate".into(),
            Self::Keyed => "sluicegate with keys".into(),
            Self::Fixed => "Admission::Fixed".into(),
            Self::Watermark => "queue with a 0.8 watermark".into(),
            Self::Bare => "spawn_blocking".into(),
            Self::Semaphore => "spawn_blocking, semaphore".into(),
            Self::Tower(limit) => format!("tower load-shed, {limit} a thread"),
            Self::Little(target) => format!("little-loadshedder, target {target}"),
            Self::Permits(permits) => format!("spawn_blocking, {permits} permits a tenant"),
        }
    }

    /// A new server of this kind, for `scene`.
    pub fn start(self, scene: &Scene) -> Result<Server> {
        let workers = scene.workers;
        let pool = Pool::builder("bench")
            .threads(workers)
            .queue_capacity(scene.capacity);
        match self {
            Self::Default => pools::plain(pool, scene),
            Self::Keyed => pools::keyed(pool, scene),
            Self::Fixed => pools::plain(pool.admission(Admission::Fixed), scene),
            Self::Watermark => pools::plain(pool.admission(Admission::Watermark(0.8)), scene),
            Self::Bare => peers::bare(workers),
            Self::Semaphore => peers::semaphore(workers),
            Self::Tower(limit) => peers::tower(workers, limit * workers),
            Self::Little(target) => peers::little(
                workers,
                Duration::from_secs_f64(scene.sources[0].run) * target,
            ),
            Self::Permits(permits) => peers::permits(workers, permits),
        }
    }
}
