//! Spinning before a sleep, for as long as spinning has lately paid off.
//!
//! It never yields: with a busy thread on every core, a yield gives away a whole time slice.

use super::clock;
use crate::decide::Nanos;

/// The longest spin. It outlasts the wake-up of a sleeping thread on the other side.
const LONGEST: Nanos = 32_000;
/// The shortest. It lets the other side's trial of a long spin find this one awake.
const SHORTEST: Nanos = 500;
/// A wait that ends this soon might have needed no sleep.
const NEAR_MISS: Nanos = 2 * LONGEST;
/// Two threads that share a core miss narrowly every time; their trials become this rare.
const RAREST_TRIAL: u32 = 512;

/// Keeps the core for `time`.
pub(crate) fn pause(time: Nanos) {
    let began = clock::now();
    while clock::now().abs_diff(began) < time {
        std::hint::spin_loop();
    }
}

/// One thread's spinning budget.
#[derive(Clone, Copy)]
pub(crate) struct Spinner {
    budget: Nanos,
    began: Nanos,
    near_misses: u32,
    misses_per_trial: u32,
    on_trial: bool,
}

impl Spinner {
    pub(crate) const NEW: Self = Self {
        budget: SHORTEST,
        began: 0,
        near_misses: 0,
        misses_per_trial: 1,
        on_trial: false,
    };

    /// Spins until `ready` holds or the budget is spent, and says which.
    #[inline]
    pub(crate) fn spin(&mut self, ready: impl Fn() -> bool) -> bool {
        if cfg!(sluicegate_loom) {
            return ready();
        }
        self.began = clock::now();
        let budget = if self.on_trial { LONGEST } else { self.budget };
        let found = loop {
            if ready() {
                break true;
            }
            std::hint::spin_loop();
            if clock::now().abs_diff(self.began) > budget {
                break false;
            }
        };
        self.learn(found);
        found
    }

    fn learn(&mut self, found: bool) {
        match (found, std::mem::take(&mut self.on_trial)) {
            (true, true) => (self.budget, self.misses_per_trial) = (LONGEST, 1),
            (true, false) => self.budget = (self.budget * 2).min(LONGEST),
            (false, true) => self.misses_per_trial = (self.misses_per_trial * 2).min(RAREST_TRIAL),
            (false, false) => self.budget = (self.budget / 2).max(SHORTEST),
        }
    }

    /// Notes that the sleep after a failed spin ended at `now`.
    pub(crate) fn woke(&mut self, now: Nanos) {
        if now.saturating_sub(self.began) < NEAR_MISS {
            self.near_misses += 1;
            if self.near_misses >= self.misses_per_trial {
                (self.near_misses, self.on_trial) = (0, true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spin_ends_whether_or_not_it_finds_something() {
        let mut spinner = Spinner::NEW;
        assert!(spinner.spin(|| true));
        assert!(!spinner.spin(|| false));
    }

    #[test]
    fn the_budget_follows_success_within_its_bounds() {
        let mut spinner = Spinner::NEW;
        (0..20).for_each(|_| spinner.learn(true));
        assert_eq!(spinner.budget, LONGEST);
        spinner.learn(false);
        assert_eq!(spinner.budget, LONGEST / 2);
        (0..20).for_each(|_| spinner.learn(false));
        assert_eq!(spinner.budget, SHORTEST);
    }

    #[test]
    fn only_a_near_miss_earns_a_trial() {
        let mut spinner = Spinner::NEW;
        spinner.woke(NEAR_MISS);
        assert!(!spinner.on_trial);
        spinner.woke(NEAR_MISS - 1);
        spinner.learn(true);
        assert_eq!(spinner.budget, LONGEST);
    }

    #[test]
    fn trials_that_fail_become_rare_but_never_stop() {
        let mut spinner = Spinner::NEW;
        let mut trials_in = |misses| {
            let miss = |_: &u32| {
                spinner.woke(0);
                let on_trial = spinner.on_trial;
                spinner.learn(false);
                on_trial
            };
            (0..misses).filter(miss).count()
        };
        trials_in(2 * RAREST_TRIAL);
        assert_eq!(trials_in(3 * RAREST_TRIAL), 3);
    }
}
