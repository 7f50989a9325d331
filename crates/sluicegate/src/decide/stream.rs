//! When a run of tiny tasks is best left to one worker.

use super::Nanos;
use super::pace::Pace;

/// Tasks shorter than this are a stream, which is cheapest to take in batches.
pub(crate) const TINY: Nanos = 1_000;
/// Tasks shorter than this end before a thread could fall asleep and be woken.
pub(crate) const BRISK: Nanos = 4_000;
/// Under this, handing a task over is most of its cost, and a second worker only adds contention.
const TRIVIAL: Nanos = 300;
/// A stream is over once no task has started for this long, and too much for one worker once a task
/// has waited this long.
pub(crate) const LAPSE: Nanos = 200_000;

/// A batch worth the cache misses of fetching it.
pub(crate) const BATCH: usize = 32;
/// How long a thread keeps out of the way: a worker to let a smaller batch grow or another worker
/// have the lock, and a blocked submitter to let a full queue drain.
pub(crate) const LINGER: Nanos = 3_000;

/// Makes a pause rarer each time that it is in vain.
#[derive(Default)]
struct Backoff {
    /// How many chances to pass up after the next pause in vain.
    penalty: u8,
    to_skip: u8,
}

impl Backoff {
    fn is_due(&mut self) -> bool {
        let is_due = self.to_skip == 0;
        self.to_skip = self.to_skip.saturating_sub(1);
        is_due
    }

    fn learn(&mut self, has_paid: bool) {
        if has_paid {
            *self = Self::default();
        } else {
            self.to_skip = self.penalty;
            self.penalty = (self.penalty * 2 + 1).min(127);
        }
    }
}

/// Whether lingering pays. It does not when the submitters are waiting for the tasks in the queue.
#[derive(Default)]
pub(crate) struct Lingering(Backoff);

impl Lingering {
    /// Whether to take this chance to linger.
    pub(crate) fn is_due(&mut self) -> bool {
        self.0.is_due()
    }

    /// Notes that a linger ended with `queued` tasks, the newest of which came `since_last` ago.
    pub(crate) fn learn(&mut self, since_last: Nanos, queued: usize) {
        self.0.learn(since_last < LINGER / 3 || queued >= BATCH);
    }
}

/// Whether a worker finds the front's lock taken so often that tasks would end sooner without it.
#[derive(Default)]
pub(crate) struct Crowding {
    /// It rises for as long as over a third of the attempts fail.
    level: u8,
    backoff: Backoff,
}

impl Crowding {
    const TOO_MUCH: u8 = 8;

    #[inline]
    pub(crate) fn found_free(&mut self) {
        self.level = self.level.saturating_sub(1);
    }

    /// Says whether to step aside for a [`LINGER`].
    pub(crate) fn found_taken(&mut self) -> bool {
        self.level = (self.level + 2).min(Self::TOO_MUCH);
        self.level == Self::TOO_MUCH && self.backoff.is_due()
    }

    /// Notes how many tasks the others ended meanwhile.
    pub(crate) fn learn(&mut self, ended: u64) {
        self.backoff.learn(ended >= BATCH as u64 / 2);
    }
}

/// What an idle worker sees while another is awake.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    pub(crate) pace: Pace,
    pub(crate) since_last_start: Nanos,
    pub(crate) longest_wait: Nanos,
    pub(crate) waiting: usize,
    pub(crate) queue_limit: usize,
}

impl Stream {
    #[inline]
    pub(crate) fn one_worker_keeps_up(self) -> bool {
        // A short queue fills, and refuses, before any task in it has waited long.
        let is_filling = self.waiting > self.queue_limit / 2;
        self.pace.is_under(if is_filling { TRIVIAL } else { TINY })
            && self.since_last_start < LAPSE
            && self.longest_wait < LAPSE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(run: Nanos, waiting: usize) -> Stream {
        let mut pace = Pace::UNKNOWN;
        pace.record(run, false);
        Stream {
            pace,
            since_last_start: run,
            longest_wait: run * waiting as Nanos,
            waiting,
            queue_limit: 200,
        }
    }

    #[test]
    fn lingering_in_vain_grows_rare_and_one_success_restores_it() {
        let mut lingering = Lingering::default();
        let mut skipped_after = |since_last, queued| {
            lingering.learn(since_last, queued);
            std::iter::from_fn(|| (!lingering.is_due()).then_some(())).count()
        };
        let skipped: Vec<_> = (0..9).map(|_| skipped_after(LINGER, 1)).collect();
        assert_eq!(skipped, [0, 1, 3, 7, 15, 31, 63, 127, 127]);
        assert_eq!(skipped_after(0, 1), 0, "tasks are still coming");
        assert_eq!(skipped_after(LINGER, 1), 0);
        assert_eq!(skipped_after(LINGER, BATCH), 0, "a batch has come");
    }

    #[test]
    fn a_worker_steps_aside_only_from_a_crowd_that_is_faster_without_it() {
        // In 1,000 attempts at the lock, of which one in `period` finds it taken.
        let pauses = |period: u32, ended| {
            let mut crowding = Crowding::default();
            let steps_aside = |attempt: &u32| {
                if !attempt.is_multiple_of(period) {
                    crowding.found_free();
                    return false;
                }
                crowding
                    .found_taken()
                    .then(|| crowding.learn(ended))
                    .is_some()
            };
            (0..1_000).filter(steps_aside).count()
        };
        assert_eq!(pauses(3, 100), 0);
        assert_eq!(pauses(1, 100), 997);
        assert_eq!(pauses(1, 6), 14);
    }

    #[test]
    fn a_second_worker_joins_wherever_it_would_help() {
        assert!(stream(50, 200).one_worker_keeps_up());
        assert!(stream(800, 100).one_worker_keeps_up());
        assert!(
            !stream(800, 101).one_worker_keeps_up(),
            "the queue is filling"
        );
        assert!(!stream(TINY, 1).one_worker_keeps_up(), "the tasks are long");
        assert!(!stream(50, 4_000).one_worker_keeps_up(), "the wait is long");
        let stalled = Stream {
            since_last_start: LAPSE,
            ..stream(50, 1)
        };
        assert!(!stalled.one_worker_keeps_up());
    }
}
