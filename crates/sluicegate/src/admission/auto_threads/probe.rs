//! Follows the knee: it alternates between two limits, and moves both towards the better one.

use super::Bounds;
use super::sample::Sample;
use crate::time::{MILLISECOND, Nanos};

/// More threads are worth having while run times grow by less than this power of their number. At 0
/// they would cost nothing, and at 1 gain nothing.
/// Needed by `it_settles_near_the_knee`.
const MOST_SLOWDOWN: f64 = 0.65;
/// The logarithm of the ratio of the two limits, at least and at most. The lower one may be under the
/// knee, so a wide gap costs throughput.
/// Needed by `it_settles_near_the_knee`.
const NARROWEST: f64 = 0.15;
const WIDEST: f64 = 0.7;
/// Between those, the gap is this many standard errors of a comparison.
/// Needed by `heavy_tails_do_not_mislead_it`.
const ERRORS_IN_GAP: f64 = 2.5;
/// A comparison takes this many tasks for each thread under each limit, and counts with at least
/// `FEWEST_THREADS`.
/// Needed by `heavy_tails_do_not_mislead_it`.
const TASKS_FOR_A_THREAD: f64 = 16.0;
const FEWEST_THREADS: f64 = 6.0;
/// It may end after `EARLIEST` of that, if it is clear by this many standard errors.
/// Needed by `it_follows_a_capacity_that_halves_or_doubles`.
const CLEAR: f64 = 2.0;
const EARLIEST: f64 = 1.0 / 6.0;
/// The share of the gap by which the limits move, for each standard error and each move in a row. A
/// thread too few costs more than one too many.
/// Needed by `a_load_within_capacity_is_served`.
const GAIN_UP: f64 = 0.25;
const GAIN_DOWN: f64 = 0.1;
/// After so many moves up in a row, there is no knee nearby.
/// Needed by `it_goes_up_when_computing_turns_to_waiting`.
const MOST_MOVES_UP: i32 = 4;
/// Each limit holds for this many run times or more, so that most tasks see only one.
const WINDOW_IN_RUN_TIMES: f64 = 4.0;
/// And for longer than the clocks of replicas differ.
/// Needed by `replicas_do_not_compete_for_a_downstream`.
const SHORTEST_WINDOW: Nanos = 30 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Probe {
    /// The geometric mean of the two limits, before rounding.
    middle: f64,
    /// The logarithm of their ratio.
    gap: f64,
    /// The lower and the higher.
    limits: [usize; 2],
    samples: [Sample; 2],
    /// How long each limit holds.
    window: Nanos,
    /// How many times in a row it has moved up, or if negative, down.
    streak: i32,
}

impl Probe {
    /// The lower limit starts at `threads`, with which tasks ran as in `sample`.
    pub(super) fn new(threads: f64, sample: &Sample, bounds: Bounds) -> Self {
        let mut probe = Self {
            middle: threads * (NARROWEST / 2.0).exp(),
            gap: NARROWEST,
            limits: [0; 2],
            samples: Default::default(),
            window: window(sample),
            streak: 0,
        };
        probe.move_by(0.0, bounds);
        probe
    }

    /// The limit at this time since 1970. By going by the wall clock, replicas that share a downstream
    /// try more threads together. One alone would always gain, at the others' cost.
    pub(super) fn limit(&self, wall_time: Nanos) -> usize {
        self.limits[usize::from(wall_time / self.window % 2 == 1)]
    }

    pub(super) fn higher_limit(&self) -> usize {
        self.limits[1]
    }

    /// Adds `threads` to both limits, and starts their comparison afresh.
    pub(super) fn move_by(&mut self, threads: f64, bounds: Bounds) {
        let half = (self.gap / 2.0).exp();
        let middle = (self.middle + threads).min(bounds.most as f64 / half);
        self.middle = middle.max(bounds.fewest as f64 * half);
        let lower = (self.middle / half).round() as usize;
        let lower = lower.min(bounds.most - 1).max(bounds.fewest);
        let higher = (self.middle * half).round() as usize;
        self.limits = [lower, higher.max(lower + 1)];
        self.samples = Default::default();
    }

    /// Takes in a cohort that started under `limit`. Says whether there still seems to be a knee nearby.
    pub(super) fn record(&mut self, cohort: &Sample, limit: usize, bounds: Bounds) -> bool {
        let Some(side) = self.limits.iter().position(|it| *it == limit) else {
            return true;
        };
        self.samples[side].blend(cohort, 1.0);
        let [lower, higher] = &self.samples;
        let tasks = lower.tasks().min(higher.tasks());
        let enough = TASKS_FOR_A_THREAD * self.middle.max(FEWEST_THREADS);
        let slowdown = higher
            .slowdown_from(lower)
            .filter(|_| tasks >= EARLIEST * enough);
        let Some(slowdown) = slowdown else {
            return true;
        };
        let gap = (self.limits[1] as f64 / self.limits[0] as f64).ln();
        // Positive if the higher limit is the better.
        let score = -slowdown.errors_above(MOST_SLOWDOWN * gap);
        if tasks < enough && score.abs() < CLEAR {
            return true;
        }

        let direction = if score > 0.0 { 1 } else { -1 };
        self.streak = direction
            + if self.streak * direction > 0 {
                self.streak
            } else {
                0
            };
        // A limit that the load does not reach has shown nothing. `a_load_within_capacity_is_served`
        if self.streak > 0 && higher.threads() < self.limits[0] as f64 {
            (self.streak, self.samples) = Default::default();
            return true;
        }
        if self.streak > 0 && (self.streak > MOST_MOVES_UP || self.limits[1] >= bounds.most) {
            return false;
        }
        let gain = if score > 0.0 { GAIN_UP } else { GAIN_DOWN };
        let step = gain * self.gap * score.abs().min(ERRORS_IN_GAP) * f64::from(self.streak);
        // The next gap is one that `enough` tasks can judge.
        let error = slowdown.error * (tasks / enough).sqrt();
        self.gap = (ERRORS_IN_GAP * error).clamp(NARROWEST, WIDEST);
        self.window = window(lower);
        self.move_by(self.middle * step.clamp(-WIDEST, WIDEST).exp_m1(), bounds);
        true
    }
}

/// A power of two, so that replicas with about the same run times agree on it.
fn window(sample: &Sample) -> Nanos {
    let time = (WINDOW_IN_RUN_TIMES * sample.mean_time()) as Nanos;
    time.clamp(SHORTEST_WINDOW, Nanos::MAX / 2)
        .next_power_of_two()
}
