//! The trials that the tables and the chart share, and their figures.

use std::rc::Rc;

use scenes::{Fate, History, Leaving, Scene, Selection, Shape, overload};
use sluicegate_bench::player::{Contestant, Results};

/// The workers of a trial, unless a table says otherwise.
pub(crate) const WORKERS: usize = 8;
/// A pool that is not told who has left needs longer to notice, so such a trial is this much longer.
pub(crate) const HIDDEN_LENGTHS: f64 = 3.0;

/// A contestant, and what it learns of callers who leave.
pub(crate) type Entry = (Contestant, Leaving);

pub(crate) fn name((contestant, leaving): Entry) -> String {
    match leaving {
        Leaving::Deadline => format!("{}, deadlines", contestant.name()),
        _ => contestant.name(),
    }
}

pub(crate) struct Trials<'a> {
    pub(crate) results: &'a Results,
    pub(crate) length: f64,
    pub(crate) seed: u64,
}

pub(crate) struct Outcome {
    history: Rc<History>,
    scene: Scene,
}

impl Trials<'_> {
    /// `scene` makes the scene from its length.
    pub(crate) fn of(&self, (contestant, leaving): Entry, scene: impl Fn(f64) -> Scene) -> Outcome {
        let length = match leaving {
            Leaving::Hidden => HIDDEN_LENGTHS * self.length,
            _ => self.length,
        };
        let mut scene = scene(length).leaving(leaving);
        scene.seed = self.seed;
        let history = self.results.of(&scene, contestant);
        Outcome { history, scene }
    }

    /// A lasting `load` of exponential run times.
    pub(crate) fn at(&self, entry: Entry, load: f64) -> Outcome {
        self.of(entry, |length| {
            overload::lasting(WORKERS, Shape::Exponential, load, length)
        })
    }

    pub(crate) fn served_of_burst(&self, entry: Entry) -> usize {
        let outcome = self.of(entry, |length| overload::burst(WORKERS, length));
        outcome.whole().of(1).count(Fate::Served)
    }

    /// The share that is served of the calls made in the `time` after a slow spell.
    pub(crate) fn served_after_slow_spell(&self, entry: Entry, time: f64) -> f64 {
        let outcome = self.of(entry, |length| overload::slow_spell(WORKERS, length));
        let (_, spell) = &outcome.scene.events[0];
        outcome.history.during(spell.end..spell.end + time).served()
    }
}

impl Outcome {
    pub(crate) fn whole(&self) -> Selection<'_> {
        self.history.during(0.0..self.scene.length)
    }

    /// The last two thirds, which leave out the onset.
    pub(crate) fn later(&self) -> Selection<'_> {
        self.history
            .during(self.scene.length / 3.0..self.scene.length)
    }
}
