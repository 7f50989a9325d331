//! Finds the knee roughly and fast, in large steps.

use super::Next;
use super::history::{History, STRETCHED};
use super::limit::{FEWEST, Limit};
use super::sample::{Sample, Spread};
use crate::LimitReason;

/// A cut went too far if the threads before it had finished this many times more.
const MISSED: f64 = 1.3;

/// Tasks that cost this many times more than usual are taken for another kind of work.
const NEW_WORK: f64 = 5.0;

/// A search in progress. Each step sets a limit, lets the pool settle, and takes a sample.
#[derive(Debug)]
pub(super) struct Search {
    step: Step,
    /// Whether the tasks that end are still those that started under the last limit.
    is_settling: bool,
    sample: Sample,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The pool has threads to spare, so there is nothing to learn until it is busy.
    Wait,
    /// Measures the cost with which doubling will be compared.
    Start,
    /// Has doubled the limit. `knee` is the estimate from the steps so far.
    Double { knee: f64 },
    /// Checks that the slowdown seen in `suspect` lasts, since a cut for every hiccup would be dear.
    Confirm { suspect: Sample, was_probing: bool },
    /// Has cut the limit.
    Cut(Cut),
}

#[derive(Clone, Copy, Debug)]
struct Cut {
    /// What the pool did with more threads, and its level then.
    before: Sample,
    level_before: f64,
    /// New work may need more threads than the old, so the search then goes on upwards.
    is_new_work: bool,
}

impl Search {
    /// Searches upwards from the limit in force.
    pub(super) fn start() -> Self {
        Self::measuring(Step::Start)
    }

    /// Searches upwards from the number of CPUs at most, for work of which nothing is known.
    pub(super) fn start_over(limit: &mut Limit, history: &mut History) -> Self {
        limit.move_to(
            limit.level.min(history.cpu.cpus as f64),
            LimitReason::CpusFull,
        );
        history.restart(&Sample::default());
        history.spread = Spread::default();
        Self::settling(Step::Start)
    }

    /// Searches downwards, if the slowdown lasts.
    pub(super) fn confirm(suspect: Sample, was_probing: bool) -> Self {
        Self::measuring(Step::Confirm {
            suspect,
            was_probing,
        })
    }

    /// Searches downwards, because the work may have turned from waiting to computing.
    pub(super) fn after_cpus_filled(
        round: &Sample,
        limit: &mut Limit,
        history: &mut History,
    ) -> Option<Self> {
        let differs = |a, b| history.stretch(a, b).exceeds(STRETCHED, 1.0);
        if differs(round, &history.usual) || differs(&history.usual, round) {
            Some(Self::start_over(limit, history))
        } else {
            // Other threads may be the ones that compute, so only try with half.
            let is_as_usual = round.threads() < 2.0 * history.usual.threads();
            is_as_usual.then(|| Self::halve(history.usual, limit, LimitReason::CpusFull))
        }
    }

    pub(super) fn double(knee: f64, limit: &mut Limit, reason: LimitReason) -> Self {
        limit.move_to(2.0 * limit.level.max(limit.current as f64), reason);
        Self::settling(Step::Double { knee })
    }

    pub(super) fn halve(before: Sample, limit: &mut Limit, reason: LimitReason) -> Self {
        Self::cut(before, 2.0, false, limit, reason)
    }

    /// Divides the threads that were in use in `before` by `factor`.
    fn cut(
        before: Sample,
        factor: f64,
        is_new_work: bool,
        limit: &mut Limit,
        reason: LimitReason,
    ) -> Self {
        let level_before = limit.level;
        limit.move_to(before.threads().min(level_before) / factor, reason);
        Self::settling(Step::Cut(Cut {
            before,
            level_before,
            is_new_work,
        }))
    }

    fn measuring(step: Step) -> Self {
        Self {
            step,
            is_settling: false,
            sample: Sample::default(),
        }
    }

    fn settling(step: Step) -> Self {
        Self {
            is_settling: true,
            ..Self::measuring(step)
        }
    }

    /// Whether it has changed the limit, and has yet to judge the result.
    pub(super) fn is_trying(&self) -> bool {
        matches!(self.step, Step::Double { .. } | Step::Cut(_))
    }

    pub(super) fn round_ended(
        &mut self,
        round: &Sample,
        limit: &mut Limit,
        history: &mut History,
    ) -> Next {
        if matches!(self.step, Step::Wait | Step::Start) && history.suggests_slowdown(round, 1.0) {
            return Next::Search(Self::confirm(*round, false));
        }
        if self.is_settling {
            // After a cut, the threads above the limit must leave first.
            self.is_settling = round.threads() > 1.25 * limit.current as f64;
            return Next::Stay;
        }
        self.sample.add(round);
        if !self.has_enough(limit, history) {
            return Next::Stay;
        }
        let sample = self.sample;
        if !matches!(self.step, Step::Confirm { .. }) {
            history.spread.learn(&sample);
        }
        match self.step {
            // This sample may be partly of the quiet time, and of other work.
            Step::Wait if sample.is_busy() => Next::Search(Self::start()),
            // The pool may be busy because it has too many threads.
            Step::Start if history.is_congested(&sample) && limit.can_halve() => {
                Next::Search(Self::halve(sample, limit, LimitReason::Slowdown))
            }
            Step::Wait | Step::Start => {
                if sample.any_succeeded() && sample.is_busy() {
                    history.restart(&sample);
                } else if sample.any_succeeded() {
                    history.record(&sample);
                }
                rise(&sample, limit.level, limit, LimitReason::Busy)
            }
            Step::Double { knee } => judge_doubling(&sample, knee, limit, history),
            Step::Confirm {
                suspect,
                was_probing,
            } => match judge_slowdown(&sample, suspect, limit, history) {
                Some(search) => Next::Search(search),
                None if was_probing => Next::Resume,
                None => Next::Search(Self::start()),
            },
            Step::Cut(cut) => judge_cut(&sample, &cut, limit, history),
        }
    }

    fn has_enough(&self, limit: &Limit, history: &History) -> bool {
        // As a number of tasks of exponential run time. Few threads take long to gather evidence,
        // and a wrong step among few does little harm.
        let enough = (3.0 * limit.current as f64).clamp(8.0, 48.0);
        let sample = &self.sample;
        let is_precise = history.variance(sample) <= 1.0 / enough;
        let all_fail = !sample.any_succeeded() && sample.ended() >= enough;
        let is_far_slower = !matches!(self.step, Step::Cut(_))
            && history
                .stretch(sample, &history.usual)
                .exceeds(2.0 * STRETCHED, 2.5);
        // Just after a change, the tasks that end may have done most of their running before it.
        let is_current = sample.run_time() < 1.25 * sample.thread_time;
        is_current && (is_precise || all_fail || is_far_slower)
    }
}

/// Doubles the limit if there is need and room.
fn rise(sample: &Sample, knee: f64, limit: &mut Limit, reason: LimitReason) -> Next {
    if !sample.any_succeeded() || !sample.is_busy() {
        Next::Search(Search::measuring(Step::Wait))
    } else if limit.current == limit.max {
        Next::Probe
    } else {
        Next::Search(Search::double(knee, limit, reason))
    }
}

fn judge_doubling(sample: &Sample, knee: f64, limit: &mut Limit, history: &mut History) -> Next {
    let stretch = history.congestion(sample);
    let knee = knee.max(sample.threads() / stretch.ratio().max(1.0));
    // To stop too early costs far more than one doubling too many, so be sure. With full CPUs
    // there is little doubt.
    let errors = if history.cpu.is_full() { 1.0 } else { 3.0 };
    let is_stretched = stretch.ratio() > STRETCHED && stretch.exceeds(1.0, errors);
    // A downstream that sheds load answers the extra threads quickly, with errors.
    let fails_more = sample.attempts_over(&history.best).exceeds(1.0, 3.0);
    if is_stretched || fails_more {
        // The estimate is exact for a sharp knee, and low for a soft one.
        limit.move_to((1.15 * knee).min(limit.level), LimitReason::NoGain);
        // Nothing is known of the new level, and the tasks still to end would pass for a slowdown.
        history.usual = Sample::default();
        return Next::Probe;
    }
    if !stretch.exceeds(1.0, 1.5) {
        history.best.add(sample);
    }
    history.usual = *sample;
    rise(sample, knee, limit, LimitReason::Gain)
}

/// Returns the search that follows, if the slowdown has lasted.
fn judge_slowdown(
    sample: &Sample,
    mut suspect: Sample,
    limit: &mut Limit,
    history: &mut History,
) -> Option<Search> {
    let stretch = history.stretch(sample, &history.usual);
    if sample.any_succeeded() && !stretch.exceeds(STRETCHED, 1.0) {
        // It was chance, so run times vary more than was thought.
        suspect.add(sample);
        history.spread.learn(&suspect);
        history.record(&suspect);
        None
    } else if history.cpu.is_full() {
        Some(Search::start_over(limit, history))
    } else {
        // Not by the whole stretch: a downstream that collapses recovers with far less.
        let factor = (stretch.ratio() / 2.0).clamp(2.0, 16.0);
        Some(Search::cut(
            *sample,
            factor,
            stretch.ratio() > NEW_WORK,
            limit,
            LimitReason::Slowdown,
        ))
    }
}

fn judge_cut(sample: &Sample, cut: &Cut, limit: &mut Limit, history: &mut History) -> Next {
    let Cut {
        before,
        level_before,
        is_new_work,
    } = *cut;
    let stretch = history.stretch(&before, sample);
    let knee = before.threads() / stretch.ratio().max(1.0);
    let is_cured = (0.75..1.33).contains(&history.congestion(sample).ratio());
    history.restart(sample);
    if sample.any_succeeded() && sample.is_busy() && knee > MISSED * sample.threads() {
        // A pool that had threads to spare, and did no harm, gets them all back.
        let was_harmless = !before.is_busy() && !stretch.exceeds(1.1, 1.0);
        limit.move_to(
            if was_harmless { level_before } else { knee },
            LimitReason::Gain,
        );
        if is_new_work && !was_harmless {
            rise(sample, knee, limit, LimitReason::Gain)
        } else {
            Next::Probe
        }
    } else if is_cured || (!sample.is_busy() && !is_new_work) {
        // More threads did harm, so go on in small steps even at the next burst.
        Next::Probe
    } else if history.cpu.is_full() {
        Next::Search(Search::start_over(limit, history))
    } else if sample.is_busy() && limit.current > FEWEST {
        Next::Search(Search::cut(
            *sample,
            2.0,
            is_new_work,
            limit,
            LimitReason::NoGain,
        ))
    } else {
        Next::Search(Search::start())
    }
}
