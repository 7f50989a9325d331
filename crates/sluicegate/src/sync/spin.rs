//! Spinning before a sleep, for as long as spinning has lately paid off on this thread.
//!
//! It never yields: with a busy thread on every core, a yield gives away a whole time slice.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The most turns of a spin: some tens of microseconds, which outlasts the wake-up of a sleeping
/// thread on the other side.
const LONGEST: u32 = 1536;
/// The fewest. They let the other side's trial of a long spin find this one awake.
const SHORTEST: u32 = 24;
/// A sleep this short might have been spared by a long spin.
const NEAR_MISS: Duration = Duration::from_micros(64);
/// Two threads that share a core miss narrowly every time; their trials become this rare.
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
        if self.on_trial { LONGEST } else { self.turns }
    }

    fn learn(&mut self, found: bool) {
        match (found, std::mem::take(&mut self.on_trial)) {
            (true, true) => (self.turns, self.misses_per_trial) = (LONGEST, 1),
            (true, false) => self.turns = (self.turns * 2).min(LONGEST),
            (false, true) => self.misses_per_trial = (self.misses_per_trial * 2).min(RAREST_TRIAL),
            (false, false) => self.turns = (self.turns / 2).max(SHORTEST),
        }
    }

    fn slept(&mut self, time: Duration) {
        if time < NEAR_MISS {
            self.near_misses += 1;
            if self.near_misses >= self.misses_per_trial {
                (self.near_misses, self.on_trial) = (0, true);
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
