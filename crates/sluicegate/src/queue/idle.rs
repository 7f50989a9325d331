//! Which idle thread to wake, and when.
//!
//! A thread is *busy*, *asleep*, or *searching*: woken, and sure to look at the queue before it runs
//! any user code. **The wake-up rule: if a task could start and a thread is asleep, some thread is
//! searching.** Threads that the pool has beyond its limit do not count as asleep.
//!
//! Only three steps could break it, and each is taken under the lock that guards this struct.
//! Queueing a task, and a searcher turning busy or leaving, are both followed by [`Idle::wake_one`]
//! if a task could start. And a thread falls asleep only having seen none. So one task wakes one
//! thread, and in a burst each thread that wakes wakes the next.

/// A second task wakes a second thread at once, so that it need not wait for two wake-ups in a row.
/// For each further one, the submitter would pay a system call that a woken thread can make.
const MOST_SEARCHING: usize = 2;

/// The idle threads. `W` is the means to wake one.
pub(crate) struct Idle<W> {
    searching: usize,
    /// So many sleepers are left alone, as enough threads are awake without them.
    spare: usize,
    /// The one sleeper that spins before it parks. It is woken first, as that may cost no system call.
    spinner: Option<W>,
    /// The newest is last and is woken first: its cache is warm, and the others can retire.
    sleepers: Vec<W>,
}

impl<W> Default for Idle<W> {
    fn default() -> Self {
        Self {
            searching: 0,
            spare: 0,
            spinner: None,
            sleepers: Vec::new(),
        }
    }
}

impl<W> Idle<W> {
    /// The thread to wake, given that so many `tasks` could start.
    #[inline]
    pub(crate) fn wake_one(&mut self, tasks: usize) -> Option<W> {
        if self.searching >= tasks.min(MOST_SEARCHING) || self.asleep() <= self.spare {
            return None;
        }
        let sleeper = self.spinner.take().or_else(|| self.sleepers.pop())?;
        self.searching += 1;
        Some(sleeper)
    }

    /// It must be followed by [`Idle::wake_one`] if a task could start.
    pub(crate) fn set_spare(&mut self, threads: usize) {
        self.spare = threads;
    }

    pub(crate) fn wake_all(&mut self) -> impl Iterator<Item = W> {
        self.searching += self.asleep();
        self.sleepers.drain(..).chain(self.spinner.take())
    }

    /// Counts the caller as asleep, and says whether it is the one that may spin.
    pub(crate) fn sleep(&mut self, sleeper: W) -> bool {
        let may_spin = self.spinner.is_none();
        if may_spin {
            self.spinner = Some(sleeper);
        } else {
            self.sleepers.push(sleeper);
        }
        may_spin
    }

    /// Counts a thread that is starting as searching.
    pub(crate) fn add_searcher(&mut self) {
        self.searching += 1;
    }

    /// Counts the caller as busy, whether it was woken or its sleep ran out.
    pub(crate) fn leave(&mut self, is_me: impl Fn(&W) -> bool) {
        if self.spinner.take_if(|spinner| is_me(spinner)).is_none() {
            match self.sleepers.iter().position(is_me) {
                Some(position) => drop(self.sleepers.remove(position)),
                None => self.searching -= 1,
            }
        }
    }

    #[inline]
    pub(crate) fn asleep(&self) -> usize {
        self.sleepers.len() + usize::from(self.spinner.is_some())
    }

    pub(crate) fn has_searcher(&self) -> bool {
        self.searching > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sleepers(count: usize) -> Idle<usize> {
        let mut idle = Idle::default();
        (0..count).for_each(|thread| assert_eq!(idle.sleep(thread), thread == 0));
        idle
    }

    #[test]
    fn the_spinner_is_woken_first_and_then_the_newest_one_at_a_time() {
        let mut idle = sleepers(3);
        for thread in [0, 2, 1] {
            assert_eq!((idle.wake_one(1), idle.wake_one(1)), (Some(thread), None));
            idle.leave(|&it| it == thread);
        }
        assert_eq!(idle.wake_one(1), None);
    }

    #[test]
    fn spare_threads_sleep_on_until_they_are_needed() {
        let mut idle = sleepers(3);
        idle.set_spare(2);
        assert_eq!([1, 2].map(|tasks| idle.wake_one(tasks)), [Some(0), None]);
        idle.set_spare(1);
        assert_eq!(idle.wake_one(2), Some(2));
    }

    #[test]
    fn a_burst_wakes_two_at_once() {
        let mut idle = sleepers(4);
        let woken = [1, 2, 3].map(|tasks| idle.wake_one(tasks));
        assert_eq!(woken, [Some(0), Some(3), None]);
    }

    #[test]
    fn a_sleeper_that_wakes_by_itself_is_not_mistaken_for_the_woken_one() {
        let mut idle = sleepers(3);
        assert_eq!(idle.wake_one(1), Some(0));
        idle.leave(|&it| it == 2);
        assert_eq!(idle.wake_one(1), None);
        idle.leave(|&it| it == 0);
        assert_eq!(idle.wake_one(1), Some(1));
    }

    #[test]
    fn after_waking_all_each_searches_until_it_is_back() {
        let mut idle = sleepers(2);
        assert_eq!(idle.wake_all().count(), 2);
        idle.leave(|&it| it == 0);
        idle.sleep(0);
        assert_eq!(idle.wake_one(1), None);
        idle.leave(|&it| it == 1);
        assert_eq!(idle.wake_one(1), Some(0));
    }
}
