//! When trouble, such as overload, is worth a line in the log: at its start, at intervals, and at its end.

use crate::time::{Nanos, between};
use std::time::Duration;

/// The time between two summaries.
const SUMMARY_EVERY: Duration = Duration::from_secs(10);
/// How long a pool must lose no task to have recovered. One that hovers at its limit thus has one
/// long episode, not many short ones.
const CALM: Duration = Duration::from_secs(5);

/// What is seen of a pool at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    pub(crate) now: Nanos,
    /// How many tasks it has lost so far to this kind of trouble.
    pub(crate) lost: u64,
    /// Whether a new task would find no room.
    pub(crate) is_full: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Began,
    Lasts,
    Ended,
}

/// What to tell, with the figures of the episode so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct News {
    pub(crate) stage: Stage,
    pub(crate) lost: u64,
    /// From the first sign of trouble to the latest.
    pub(crate) lasted: Duration,
}

/// Follows one pool from episode to episode.
#[derive(Debug, Default)]
pub(crate) struct Episodes {
    lost: u64,
    open: Option<Episode>,
}

#[derive(Debug)]
struct Episode {
    began: Nanos,
    lost_before: u64,
    last_sign: Nanos,
    last_told: Nanos,
}

impl Episodes {
    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Takes in an observation, which may be older than one that another thread brought.
    pub(crate) fn observe(&mut self, observation: Observation) -> Option<News> {
        let now = observation.now;
        let lost_before = self.lost;
        self.lost = observation.lost.max(lost_before);
        let has_lost = self.lost > lost_before;
        let Some(episode) = &mut self.open else {
            self.open = has_lost.then_some(Episode {
                began: now,
                lost_before,
                last_sign: now,
                last_told: now,
            });
            return self.report(Stage::Began);
        };
        if has_lost || observation.is_full {
            episode.last_sign = episode.last_sign.max(now);
            if between(episode.last_told, now) >= SUMMARY_EVERY {
                episode.last_told = now;
                return self.report(Stage::Lasts);
            }
        } else if between(episode.last_sign, now) >= CALM {
            return self.end();
        }
        None
    }

    /// Ends the episode, if one is open.
    pub(crate) fn end(&mut self) -> Option<News> {
        let report = self.report(Stage::Ended);
        self.open = None;
        report
    }

    fn report(&self, stage: Stage) -> Option<News> {
        self.open.as_ref().map(|episode| News {
            stage,
            lost: self.lost - episode.lost_before,
            lasted: between(episode.began, episode.last_sign),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Began, Ended, Lasts};
    use super::*;

    /// Looks once a second for a minute, and lists each line's second, stage, count and length.
    fn lines(pool_at: impl Fn(u64) -> (u64, bool)) -> Vec<(u64, Stage, u64, u64)> {
        let mut episodes = Episodes::default();
        let told = (0..60).filter_map(|second| {
            let now = second * 1_000_000_000;
            let (lost, is_full) = pool_at(second);
            let report = episodes.observe(Observation { now, lost, is_full })?;
            Some((second, report.stage, report.lost, report.lasted.as_secs()))
        });
        told.collect()
    }

    #[test]
    fn a_flood_is_a_start_summaries_and_an_end() {
        assert_eq!(
            lines(|second| (second.min(25) * 1000, false)),
            [
                (1, Began, 1000, 0),
                (11, Lasts, 11_000, 10),
                (21, Lasts, 21_000, 20),
                (30, Ended, 25_000, 24)
            ]
        );
    }

    #[test]
    fn a_pool_that_hovers_at_its_limit_does_not_flap() {
        let stages = lines(|second| (second / 4, false)).into_iter();
        let stages: Vec<_> = stages.map(|line| line.1).collect();
        assert_eq!(stages, [Began, Lasts, Lasts, Lasts, Lasts]);
    }

    #[test]
    fn a_full_pool_has_not_recovered_just_because_callers_gave_up() {
        assert_eq!(
            lines(|second| (1, second < 13)),
            [(0, Began, 1, 0), (10, Lasts, 1, 10), (17, Ended, 1, 12)]
        );
    }

    #[test]
    fn a_full_pool_that_loses_nothing_is_not_overloaded() {
        assert_eq!(lines(|_| (0, true)), []);
    }

    #[test]
    fn each_episode_counts_its_own_and_a_stale_observation_changes_nothing() {
        let lost_at = |second| match second {
            3 | 20 => 2,
            ..30 => 7,
            _ => 10,
        };
        assert_eq!(
            lines(|second| (lost_at(second), false)),
            [
                (0, Began, 7, 0),
                (5, Ended, 7, 0),
                (30, Began, 3, 0),
                (35, Ended, 3, 0)
            ]
        );
    }
}
