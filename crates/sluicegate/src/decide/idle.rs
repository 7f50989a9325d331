//! Which idle worker to wake, and when.
//!
//! A worker is *busy*, *searching* (it will look at the queue before it runs user code or sleeps)
//! or *asleep*. **The wake-up rule: if a task is queued and a worker is asleep, some worker is
//! searching.**
//!
//! Only three steps could break it, and each is taken under the lock that guards this struct:
//! queueing a task, and a searcher turning busy or leaving, are both followed by
//! [`Idle::wake_one`] if a task is queued; and a worker falls asleep only having seen no task.
//! So one task wakes one worker, and a burst wakes them one after another.
//!
//! While one worker keeps up with a stream of tiny tasks, a second would only fight it for the
//! lock. It goes on *standby* instead: it sleeps briefly and looks again, and so counts as searching
//! for as long as another worker is awake.

/// What a worker is doing, as far as waking is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Busy,
    /// The one searcher that spins.
    Spinning,
    /// Asleep, or woken since and therefore searching.
    Asleep,
}

/// The idle workers. `W` is the means to wake one.
pub(crate) struct Idle<W> {
    spinning: bool,
    standby: Option<usize>,
    /// Woken, but not yet back at the queue.
    waking: usize,
    /// The newest is last and is woken first: its cache is warm, and the others can retire.
    sleepers: Vec<(usize, W)>,
}

impl<W> Default for Idle<W> {
    fn default() -> Self {
        Self {
            spinning: false,
            standby: None,
            waking: 0,
            sleepers: Vec::new(),
        }
    }
}

impl<W> Idle<W> {
    /// The worker to wake, given that a task is queued.
    #[inline]
    pub(crate) fn wake_one(&mut self) -> Option<W> {
        if self.spinning || self.waking > 0 || self.standby.is_some() {
            return None;
        }
        let (_, sleeper) = self.sleepers.pop()?;
        self.waking += 1;
        Some(sleeper)
    }

    pub(crate) fn wake_all(&mut self) -> impl Iterator<Item = W> {
        self.standby = None;
        self.waking += self.sleepers.len();
        self.sleepers.drain(..).map(|(_, sleeper)| sleeper)
    }

    /// Makes the caller the spinner, unless there is one.
    pub(crate) fn try_spin(&mut self) -> bool {
        !std::mem::replace(&mut self.spinning, true)
    }

    pub(crate) fn sleep(&mut self, worker: usize, waker: W) {
        self.sleepers.push((worker, waker));
    }

    #[cfg(any(test, feature = "tracing"))]
    pub(crate) fn asleep(&self) -> usize {
        self.sleepers.len()
    }

    #[inline]
    pub(crate) fn not_yet_awake(&self) -> usize {
        self.sleepers.len() + self.waking
    }

    pub(crate) fn is_spinning(&self) -> bool {
        self.spinning
    }

    /// Puts `worker`, which is about to sleep, on standby, unless another is.
    pub(crate) fn try_standby(&mut self, worker: usize) -> bool {
        *self.standby.get_or_insert(worker) == worker
    }

    /// With no worker awake, a new task must wake one at once.
    #[inline]
    pub(crate) fn none_is_running(&mut self) {
        if !self.spinning {
            self.standby = None;
        }
    }

    /// Makes `worker` busy.
    #[inline]
    pub(crate) fn withdraw(&mut self, worker: usize, role: Role) {
        self.standby.take_if(|standby| *standby == worker);
        match role {
            Role::Busy => {}
            Role::Spinning => self.spinning = false,
            Role::Asleep => match self.sleepers.iter().position(|sleeper| sleeper.0 == worker) {
                Some(position) => drop(self.sleepers.remove(position)),
                None => self.waking -= 1,
            },
        }
    }
}
