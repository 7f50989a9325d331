//! Whether one pool did clearly worse than another on the same scene.

use crate::{Fate, History, Role, Scene};

/// A loss of so many points of all calls, or of all work, is clear.
const CLEAR_FOR_ALL: f64 = 5.0;
/// So is a loss of so many points of one source's calls.
const CLEAR_FOR_ONE: f64 = 10.0;
/// A source with fewer calls is not judged alone.
const FEWEST_CALLS: f64 = 40.0;
/// A loss has bought something if this many times the calls or the work were served in all, or if
/// some source gained so many points.
const GAIN_FOR_ALL: f64 = 1.03;
const GAIN_FOR_ONE: f64 = 5.0;
/// Nothing makes up for serving under this share of both the calls and the work.
const INEXCUSABLE: f64 = 0.95;

/// By how many percentage points `ours` is clearly worse than `theirs`, if it is.
///
/// To refuse a flooder so that others are served is no harm, so a loss counts only if it bought nothing.
pub fn harm(scene: &Scene, ours: &History, theirs: &History) -> Option<f64> {
    let ours = tallies(scene, ours);
    let theirs = tallies(scene, theirs);
    let judged = (0..scene.sources.len())
        .filter(|&n| scene.sources[n].role == Role::Users && theirs[n][0].asked >= FEWEST_CALLS);
    let losses: Vec<_> = judged.map(|n| ours[n][0].loss_to(theirs[n][0])).collect();
    let totals = [0, 1].map(|measure| (total(&ours, measure), total(&theirs, measure)));

    let for_one = losses.iter().copied().fold(0.0, f64::max);
    let for_all = totals.map(|(ours, theirs)| ours.loss_to(theirs));
    let for_all = for_all[0].max(for_all[1]);
    let ratios = totals.map(|(ours, theirs)| ours.served / theirs.served);
    let has_bought_something = ratios.iter().any(|ratio| *ratio > GAIN_FOR_ALL)
        || losses.iter().any(|loss| *loss < -GAIN_FOR_ONE);
    let is_excused = has_bought_something && ratios.iter().any(|ratio| *ratio >= INEXCUSABLE);
    let is_clear = for_all >= CLEAR_FOR_ALL || for_one >= CLEAR_FOR_ONE;
    (is_clear && !is_excused).then_some(for_all.max(for_one))
}

#[derive(Clone, Copy, Default)]
struct Tally {
    asked: f64,
    served: f64,
}

impl Tally {
    fn loss_to(self, other: Self) -> f64 {
        100.0 * (other.served / other.asked - self.served / self.asked)
    }
}

/// For each source, its calls and their work.
fn tallies(scene: &Scene, history: &History) -> Vec<[Tally; 2]> {
    let mut tallies = vec![[Tally::default(); 2]; scene.sources.len()];
    for answer in history.all().answers() {
        let source = answer.call.source;
        let work = answer.call.work * scene.sources[source].tasks() as f64;
        if scene.sources[source].role != Role::Background {
            for (tally, amount) in tallies[source].iter_mut().zip([1.0, work]) {
                tally.asked += amount;
                tally.served += amount * f64::from(answer.fate == Fate::Served);
            }
        }
    }
    tallies
}

fn total(tallies: &[[Tally; 2]], measure: usize) -> Tally {
    Tally {
        asked: tallies.iter().map(|it| it[measure].asked).sum(),
        served: tallies.iter().map(|it| it[measure].served).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Answer, Source};

    /// Of 100 calls by users and 100 by a flooder, so many are served.
    fn judge(ours: [usize; 2], theirs: [usize; 2]) -> Option<f64> {
        let users = Source::once(100, 0.0, 1.0);
        let scene = Scene::new("", 1, 1.0).with(users.clone());
        let scene = scene.with(users.flooding());
        let history = |served: [usize; 2]| {
            let answers = scene.calls().into_iter().enumerate().map(|(n, call)| {
                let is_served = n % 100 < served[call.source];
                let fate = if is_served { Fate::Served } else { Fate::Late };
                let at = 1.0;
                Answer { call, fate, at }
            });
            History {
                answers: answers.collect(),
                ..History::default()
            }
        };
        harm(&scene, &history(ours), &history(theirs)).map(f64::round)
    }

    #[test]
    fn a_loss_is_harm_if_it_is_clear_and_bought_nothing() {
        assert_eq!(judge([47, 47], [50, 50]), None);
        assert_eq!(judge([44, 44], [50, 50]), Some(6.0));
        assert_eq!(judge([30, 70], [50, 50]), Some(20.0));
        assert_eq!(judge([100, 0], [50, 50]), None);
        assert_eq!(judge([60, 0], [50, 50]), Some(20.0));
    }
}
