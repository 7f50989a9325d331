//! When a run of tiny tasks is best left to one worker.

use super::Nanos;
use super::pace::Pace;

/// Tasks shorter than this are a stream, which is cheapest to take in batches.
pub(crate) const TINY: Nanos = 1_000;
/// Under this, handing a task over is most of its cost, and a second worker only adds contention.
const TRIVIAL: Nanos = 300;
/// A stream is over once no task has started for this long, and too much for one worker once a task
/// has waited this long.
pub(crate) const LAPSE: Nanos = 200_000;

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
