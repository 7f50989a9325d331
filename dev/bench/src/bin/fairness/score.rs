//! How a contestant did in a scene.

use scenes::{Leaving, Role, Scene};
use sluicegate_bench::player::{Contestant, Results};
use sluicegate_bench::{least, most};

/// The part of a trial that is measured. Before it the pool settles, and after it the flood goes on
/// a little, so that the last calls that count meet it too.
const MEASURED: [f64; 2] = [0.4, 0.97];

pub(crate) struct Trials<'a> {
    pub(crate) results: &'a Results,
    pub(crate) seed: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Score {
    /// The share of quiet calls that were served, for the source that fared worst.
    pub(crate) served: f64,
    /// Their p99 over that with no flood, likewise.
    pub(crate) slowdown: f64,
    /// The share of the workers' time that gave answers in time.
    pub(crate) goodput: f64,
    /// The flooders' worker time, most over least. NaN unless several sources flood.
    pub(crate) spread: f64,
}

impl Trials<'_> {
    pub(crate) fn score(&self, scene: &Scene, contestant: Contestant, leaving: Leaving) -> Score {
        let scene = Scene {
            seed: self.seed,
            ..scene.clone()
        };
        let flooded = self.results.of(&scene.clone().leaving(leaving), contestant);
        let alone = self.results.of(&without_flood(&scene), Contestant::Default);

        let [start, end] = MEASURED.map(|share| share * scene.length);
        let of = |source| flooded.during(start..end).of(source);
        let sources = 0..scene.sources.len();
        let (flooders, quiet): (Vec<_>, Vec<_>) = sources
            .clone()
            .partition(|&source| scene.sources[source].role == Role::Flood);

        let served =
            |&source: &usize| of(source).served_of_possible(scene.sources[source].patience);
        let slowdown =
            |&source: &usize| of(source).p99() / alone.during(start..end).of(source).p99();
        let times = flooders.iter().map(|&source| of(source).busy());
        Score {
            served: least(quiet.iter().map(served)),
            slowdown: most(quiet.iter().map(slowdown)),
            // Source by source, or many cheap tasks would hide the waste of a few costly ones.
            goodput: sources.map(|source| of(source).goodput()).sum(),
            spread: if flooders.len() > 1 {
                most(times.clone()) / least(times)
            } else {
                f64::NAN
            },
        }
    }
}

/// The flooders stay in the list, so that the other sources keep their indices and their calls.
fn without_flood(scene: &Scene) -> Scene {
    let mut scene = scene.clone().leaving(Leaving::Deadline);
    for source in &mut scene.sources {
        if source.role == Role::Flood {
            source.during = 0.0..0.0;
        }
    }
    scene
}
