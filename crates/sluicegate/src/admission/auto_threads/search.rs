//! The limit that the tasks' own run times call for.

use super::Bounds;
use super::baseline::{self, ALIKE, Baseline};
use super::cohorts::Cohorts;
use super::probe::Probe;
use super::sample::Sample;
use crate::LimitReason;
use crate::time::Nanos;

/// Until tasks have been measured once, a success adds no thread beyond this, or what seems usual might
/// be congested already.
/// Needed by `an_unfair_lock_does_not_draw_every_thread`.
const MOST_UNMEASURED: usize = 8;
/// With fewer threads than this in use, a few too many do little harm. So tasks get the time to show that
/// they are slow in themselves.
/// Needed by `a_mix_that_turns_slow_for_a_while_is_served`.
const FEW_THREADS: f64 = 32.0;
/// The tasks that are measured before a cut, and after it. Half as many do for a clear result.
const TASKS: f64 = 48.0;
/// While they are measured, this many times the running tasks may run, in case it is only a burst.
/// Needed by `bursts_of_slower_tasks_are_not_taken_for_congestion`.
const ROOM_FOR_A_BURST: usize = 2;
/// A cut divides the threads by at least and at most this.
const CUT: (f64, f64) = (2.0, 3.0);
/// It has helped if tasks became quicker by this power of that. The bar is low, as tasks from before
/// may still load the downstream.
/// Needed by `queries_that_outlive_their_tasks_do_not_swamp_the_downstream`.
const LEAST_RELIEF: f64 = 0.1;
/// By how many standard errors: for an early result, for one after all the tasks, and for the cut to go
/// further.
const SURE_EARLY: f64 = 2.5;
const SURE: f64 = 1.5;
const SURE_FURTHER: f64 = 1.0;

#[derive(Debug)]
pub(super) struct Search {
    limit: usize,
    reason: LimitReason,
    mode: Mode,
    pub(super) cohorts: Cohorts,
    baseline: Baseline,
    /// A cut has helped, and no probe has since found that more threads do.
    has_knee: bool,
    /// Added to a moment, it gives the time since 1970.
    wall_offset: Nanos,
}

#[derive(Debug)]
enum Mode {
    /// The limit rises whenever it is in the way.
    Growing,
    /// Tasks have looked congested. The limit stands still, to measure them afresh.
    Measuring { from: usize, sample: Sample },
    /// They are congested, and fewer threads are on trial.
    Cutting(Cut),
    /// That helped. If it was chance, the probe moves up again.
    Probing(Probe),
}

#[derive(Debug, Default)]
struct Cut {
    /// The limit to go back to.
    from: usize,
    /// Whether it is further than one that was kept.
    is_further: bool,
    before: Sample,
    after: Sample,
}

impl Cut {
    /// By how many standard errors tasks became quicker than the cut has to make them.
    fn score(&self) -> f64 {
        let fewer = (self.before.threads() / self.after.threads()).ln();
        let slowdown = self.before.slowdown_from(&self.after);
        slowdown.map_or(f64::NEG_INFINITY, |it| {
            it.errors_above(LEAST_RELIEF * fewer)
        })
    }
}

impl Search {
    pub(super) fn new(limit: usize, wall_offset: Nanos) -> Self {
        Self {
            limit,
            reason: LimitReason::Initial,
            mode: Mode::Growing,
            cohorts: Cohorts::default(),
            baseline: Baseline::default(),
            has_knee: false,
            wall_offset,
        }
    }

    #[inline]
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn usual_run_time(&self) -> Option<Nanos> {
        self.baseline.run_time()
    }

    pub(super) fn reason(&self) -> LimitReason {
        self.reason
    }

    /// A task has succeeded while others waited for a thread. The limit thus doubles in each run time.
    #[inline]
    pub(super) fn grow(&mut self) {
        let may_grow = self.limit < MOST_UNMEASURED || self.usual_run_time().is_some();
        if may_grow && matches!(self.mode, Mode::Growing) {
            self.limit += 1;
            self.reason = LimitReason::Busy;
        }
    }

    /// Tasks wait behind ones that take too long to wait for their successes.
    pub(super) fn grow_for_slow_tasks(&mut self) {
        if matches!(self.mode, Mode::Growing) {
            self.limit *= 2;
            self.reason = LimitReason::Busy;
        }
    }

    /// No task has run for this long. If that is longer than a task takes, and the pool has had only a few,
    /// they are forgotten. Health checks or start-up work would otherwise set what is usual, and make the
    /// first real work look congested.
    /// Needed by `quick_tasks_before_the_real_work_do_not_set_what_is_usual`.
    #[inline]
    pub(super) fn was_idle(&mut self, time: Nanos) {
        if self.baseline.is_provisional()
            && matches!(self.mode, Mode::Growing)
            && time >= self.usual_run_time().unwrap_or(self.cohorts.run_time())
        {
            self.baseline = Baseline::default();
            self.cohorts.clear();
        }
    }

    /// Tasks wait, and none has ended for long.
    pub(super) fn stalled(&mut self, more: usize, bounds: Bounds) {
        self.limit += more;
        self.reason = LimitReason::Stalled;
        if let Mode::Probing(probe) = &mut self.mode {
            probe.move_by(more as f64, bounds);
        }
    }

    /// Acts on the cohorts so far, with so many tasks `running`.
    pub(super) fn review(&mut self, now: Nanos, running: usize, bounds: Bounds) {
        if self.cohorts.is_full() {
            self.cohorts.close(now, self.limit);
        }
        let mut is_alarmed = false;
        while !is_alarmed && let Some((cohort, limit)) = self.cohorts.pop(now, running) {
            if self.is_slower_work(&cohort) {
                self.baseline.start_over(cohort);
            } else {
                is_alarmed = self.is_alarming(&cohort) || self.record(now, &cohort, limit, bounds);
            }
        }
        if !is_alarmed && !self.may_see_slower_work(running as f64) {
            let pending = || self.cohorts.pending(now);
            is_alarmed = pending().any(|it| self.is_alarming(&it))
                && !pending().any(|it| self.is_slower_work(&it));
        }
        if is_alarmed && running > bounds.fewest {
            let from = self.limit;
            let sample = Sample::default();
            let limit = from.min(ROOM_FOR_A_BURST * running);
            self.enter(
                Mode::Measuring { from, sample },
                limit,
                LimitReason::Slowdown,
            );
        }
        if let Mode::Probing(probe) = &self.mode {
            let limit = probe.limit(self.wall_offset.wrapping_add(now));
            if limit != self.limit {
                self.cohorts.close(now, self.limit);
                let is_up = limit > std::mem::replace(&mut self.limit, limit);
                self.reason = if is_up {
                    LimitReason::Busy
                } else {
                    LimitReason::NoGain
                };
            }
        }
    }

    /// Whether tasks that are slow on so many threads could be told from congested ones, without a cut.
    fn may_see_slower_work(&self, threads: f64) -> bool {
        threads < FEW_THREADS && matches!(self.mode, Mode::Growing) && self.baseline.is_settled()
    }

    fn is_slower_work(&self, cohort: &Sample) -> bool {
        self.may_see_slower_work(cohort.threads()) && self.baseline.is_slower_work(cohort)
    }

    fn is_alarming(&self, cohort: &Sample) -> bool {
        match self.mode {
            Mode::Growing => self.baseline.congestion(cohort, baseline::SURE).is_some(),
            Mode::Probing(_) => self.baseline.times_out(cohort),
            Mode::Measuring { .. } | Mode::Cutting(_) => false,
        }
    }

    /// Takes in a cohort that started under `limit`. Says whether there is cause for alarm.
    fn record(&mut self, now: Nanos, cohort: &Sample, limit: usize, bounds: Bounds) -> bool {
        match &mut self.mode {
            Mode::Growing => return self.baseline.record(now, cohort),
            Mode::Measuring { from, sample } => {
                sample.blend(cohort, 1.0);
                if sample.tasks() >= TASKS {
                    let from = *from;
                    let sample = std::mem::take(sample);
                    if let Err(sample) = self.cut_if_congested(from, sample, bounds) {
                        self.end_false_alarm(from, &sample, bounds);
                    }
                }
            }
            Mode::Cutting(cut) => {
                cut.after.blend(cohort, 1.0);
                let tasks = cut.after.tasks();
                if tasks >= TASKS || tasks >= TASKS / 2.0 && cut.score().abs() > SURE_EARLY {
                    let cut = std::mem::take(cut);
                    self.judge(now, cut, bounds);
                }
            }
            Mode::Probing(probe) => {
                if !probe.record(cohort, limit, bounds) {
                    let limit = probe.higher_limit();
                    self.has_knee = false;
                    self.enter(Mode::Growing, limit, LimitReason::Gain);
                }
            }
        }
        false
    }

    fn end_false_alarm(&mut self, limit: usize, sample: &Sample, bounds: Bounds) {
        let mode = if self.has_knee {
            Mode::Probing(Probe::new(sample.threads() / ALIKE.exp(), sample, bounds))
        } else {
            self.baseline.absorb(sample);
            Mode::Growing
        };
        self.enter(mode, limit, LimitReason::Gain);
    }

    /// Gives the sample back if it calls for no cut.
    fn cut_if_congested(
        &mut self,
        from: usize,
        before: Sample,
        bounds: Bounds,
    ) -> Result<(), Sample> {
        let is_cutting = matches!(self.mode, Mode::Cutting(_));
        let sure = if is_cutting {
            SURE_FURTHER
        } else if self.baseline.is_settled() || before.share_failed() > 0.0 {
            baseline::SURE
        } else {
            // The first few tasks may have opened connections. They leave doubt that only a cut can settle.
            0.0
        };
        let congestion = self.baseline.congestion(&before, sure);
        let Some(excess) = congestion.filter(|_| before.threads() > bounds.fewest as f64) else {
            return Err(before);
        };
        let limit = before.threads() / (excess - ALIKE).exp().clamp(CUT.0, CUT.1);
        let limit = bounds.fewest.max(limit.round() as usize);
        let after = Sample::default();
        self.enter(
            Mode::Cutting(Cut {
                from,
                is_further: is_cutting || self.has_knee,
                before,
                after,
            }),
            limit,
            LimitReason::Slowdown,
        );
        Ok(())
    }

    fn judge(&mut self, now: Nanos, cut: Cut, bounds: Bounds) {
        let times_out = self.baseline.times_out(&cut.after);
        if cut.score() < SURE && !times_out {
            return self.undo(now, cut, bounds);
        }
        self.baseline.forget_slow_spell();
        self.has_knee |= cut.score() >= SURE;
        if self
            .cut_if_congested(self.limit, cut.after.clone(), bounds)
            .is_ok()
        {
            return;
        }
        // Tasks that were twice as slow had about twice the threads that were of use.
        let slowdown = cut.before.slowdown_from(&cut.after).filter(|_| !times_out);
        let knee = slowdown.map_or(0.0, |it| {
            cut.before.threads() / (it.log - it.error).max(0.0).exp()
        });
        let probe = Probe::new(knee.max(self.limit as f64), &cut.after, bounds);
        self.enter(Mode::Probing(probe), self.limit, LimitReason::Slowdown);
    }

    /// The knee is near if an earlier cut helped. And if tasks have now slowed down twice as threads
    /// rose, other replicas may be taking up what this one gives back. Only a probe, which they make
    /// together, can tell.
    fn undo(&mut self, now: Nanos, cut: Cut, bounds: Bounds) {
        self.has_knee = cut.is_further || self.baseline.is_in_slow_spell();
        let mode = if self.has_knee {
            let threads = cut.before.threads() / std::f64::consts::SQRT_2;
            Mode::Probing(Probe::new(threads, &cut.before, bounds))
        } else {
            Mode::Growing
        };
        if !cut.is_further {
            self.baseline.begin_slow_spell(now, cut.before);
        }
        self.enter(mode, cut.from, LimitReason::Gain);
    }

    fn enter(&mut self, mode: Mode, limit: usize, reason: LimitReason) {
        self.mode = mode;
        self.limit = limit;
        self.reason = reason;
        self.cohorts.clear();
    }
}
