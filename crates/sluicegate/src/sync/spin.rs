//! Spinning before a sleep, for as long as spinning has lately paid off on this thread.
//!
//! It never yields: with a busy thread on every core, a yield gives away a whole time slice.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The most turns of a spin: about the CPU time of a sleep and a wake-up, so a longer one saves none.
/// Needed by the speed benchmark's rows `a task every 25 µs` and up.
const LONGEST: u32 = 256;
/// The turns of a trial: some tens of microseconds, which outlasts the wake-up of a sleeping thread on
/// the other side. Needed by the row `spawn + join`.
const TRIAL: u32 = 1536;
/// The fewest. They let the other side's trial of a long spin find this one awake.
const SHORTEST: u32 = 24;
/// A sleep this short might have been spared by a long spin.
const NEAR_MISS: Duration = Duration::from_micros(64);
/// At partial load, or on a shared core, threads miss narrowly every time. Their trials become this rare.
const RAREST_TRIAL: u32 = 512;

thread_local!(static BUDGET: Cell<Budget> = const { Cell::new(Budget::NEW) });

/// Spins until `ready` holds; failing that, returns what `sleep` does.
#[inline]
pub(crate) fn spin_or(ready: impl Fn() -> bool, sleep: impl FnOnce() -> bool) -> bool {
    if !super::MAY_SPIN {
        return sleep();
    }
    let mut budget = BUDGET.get();
    let mut found = (0..budget.turns()).any(|_| {
        ready() || {
            std::hint::spin_loop();
            false
        }
    });
    budget.learn(found);
    if !found {
        let began = Instant::now();
        found = sleep();
        budget.slept(began.elapsed());
    }
    BUDGET.set(budget);
    found
}

/// How long one thread spins. It doubles after a success and halves after a failure.
#[derive(Clone, Copy)]
struct Budget {
    turns: u32,
    near_misses: u32,
    misses_per_trial: u32,
    /// Whether the next spin is a long one, to see if those would pay again.
    on_trial: bool,
}

impl Budget {
    const NEW: Self = Self {
        turns: SHORTEST,
        near_misses: 0,
        misses_per_trial: 1,
        on_trial: false,
    };

    fn turns(&self) -> u32 {
        if self.on_trial { TRIAL } else { self.turns }
    }

    fn learn(&mut self, found: bool) {
        // A trial is long enough to find something at any steady load. Only what follows it can pay.
        if std::mem::take(&mut self.on_trial) {
            self.misses_per_trial = (self.misses_per_trial * 2).min(RAREST_TRIAL);
            self.turns = if found { LONGEST } else { self.turns };
        } else if !found {
            self.turns = (self.turns / 2).max(SHORTEST);
        } else if self.turns == LONGEST {
            self.misses_per_trial = self.misses_per_trial.div_ceil(2);
        } else {
            self.turns = (self.turns * 2).min(LONGEST);
        }
    }

    fn slept(&mut self, time: Duration) {
        if time < NEAR_MISS {
            self.near_misses += 1;
            if self.near_misses >= self.misses_per_trial {
                self.near_misses = 0;
                self.on_trial = true;
            }
        }
    }
}

#[cfg(all(test, not(sluicegate_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_spin_that_finds_nothing_ends_in_a_sleep() {
        assert!(spin_or(|| true, || unreachable!()));
        assert!(spin_or(|| false, || true) && !spin_or(|| false, || false));
    }

    #[test]
    fn the_budget_follows_success_within_its_bounds() {
        let mut budget = Budget::NEW;
        (0..20).for_each(|_| budget.learn(true));
        assert_eq!(budget.turns(), LONGEST);
        budget.learn(false);
        assert_eq!(budget.turns(), LONGEST / 2);
        (0..20).for_each(|_| budget.learn(false));
        assert_eq!(budget.turns(), SHORTEST);
    }

    #[test]
    fn only_a_near_miss_earns_a_trial() {
        let mut budget = Budget::NEW;
        budget.slept(NEAR_MISS);
        assert_eq!(budget.turns(), SHORTEST);
        budget.slept(NEAR_MISS / 2);
        budget.learn(true);
        assert_eq!(budget.turns(), LONGEST);
    }

    #[test]
    fn gaps_longer_than_a_sleep_costs_are_not_spun_through() {
        let mut budget = Budget::NEW;
        let gap = 2 * LONGEST;
        let wait = |_| {
            let (turns, found) = (budget.turns().min(gap), budget.turns() >= gap);
            budget.learn(found);
            if !found {
                budget.slept(Duration::ZERO);
            }
            turns
        };
        let turns: u32 = (0..10_000).map(wait).sum();
        assert!(turns / 10_000 < 2 * SHORTEST, "{turns}");
    }

    #[test]
    fn trials_that_fail_become_rare_but_never_stop() {
        let mut budget = Budget::NEW;
        let mut trials_in = |misses| {
            let miss = |_: &u32| {
                budget.slept(Duration::ZERO);
                let on_trial = budget.on_trial;
                budget.learn(false);
                on_trial
            };
            (0..misses).filter(miss).count()
        };
        trials_in(2 * RAREST_TRIAL);
        assert_eq!(trials_in(3 * RAREST_TRIAL), 3);
    }
}
