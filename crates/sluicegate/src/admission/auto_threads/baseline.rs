//! What tasks usually take, and whether they have become slower as more of them ran at once.

use super::sample::Sample;
use crate::time::{Nanos, SECOND};
use std::f64::consts::LN_2;

/// Tasks look congested if twice the usual number run at once and they take twice as long, by this
/// many standard errors.
/// Needed by `bursts_of_slower_tasks_are_not_taken_for_congestion`.
pub(super) const SURE: f64 = 2.0;
/// Or if, on about the usual threads, this share of them fails.
/// Needed by `quick_errors_are_not_throughput`.
const MANY_ERRORS: f64 = 0.25;
/// Or they take this many times as long.
/// Needed by `it_comes_down_from_the_maximum_when_capacity_falls`.
const FAR_SLOWER: f64 = 3.0;
/// A cohort of which this share fails is from an outage, and says nothing of what is usual.
/// Needed by `an_outage_draws_no_threads_and_is_recovered_from`.
const OUTAGE: f64 = 0.9;
/// Numbers of threads, or run times, are about the same if their logarithms differ by less than this.
pub(super) const ALIKE: f64 = 0.2;
/// The weight that earlier cohorts keep at each new one. What is usual must change slowly, or a slow
/// rise would never show.
/// Needed by `it_settles_near_the_knee`.
const DECAY_OF_USUAL: f64 = 0.96;
const DECAY_OF_RECENT: f64 = 0.87;
/// With fewer usual tasks than this, the pool has only just begun. Other replicas may be adding threads too,
/// and so make its tasks slower than its own threads explain.
/// Needed by `replicas_do_not_compete_for_a_downstream`.
const SETTLED: f64 = 64.0;
/// A slow spell is remembered for the longer of these, so that each burst does not cost a cut.
/// Needed by `bursts_of_slower_tasks_are_not_taken_for_congestion`.
const SPELL: Nanos = 60 * SECOND;
const SPELL_IN_RUN_TIMES: f64 = 200.0;

#[derive(Debug, Default)]
pub(super) struct Baseline {
    /// Cohorts whose number of threads did no harm.
    usual: Sample,
    /// Later ones with more threads, of which that is not yet known.
    recent: Sample,
    /// Set while `usual` is from a spell in which tasks were slow, but not for want of fewer threads.
    slow_spell: Option<SlowSpell>,
}

#[derive(Debug)]
struct SlowSpell {
    /// So many threads did no harm in it.
    threads: f64,
    /// When it is forgotten, and what was usual before it.
    until: Nanos,
    usual: Sample,
}

impl Baseline {
    /// The usual one, once a cohort has been measured. That of a slow spell does not count, as other
    /// replicas may have caused it.
    /// Needed by `replicas_seldom_overshoot_from_a_cold_start`.
    pub(super) fn run_time(&self) -> Option<Nanos> {
        let time = || {
            self.before_slow_spell()
                .mean_time()
                .min(self.usual.mean_time())
        };
        (self.usual.tasks() > 0.0).then(|| time() as Nanos)
    }

    fn before_slow_spell(&self) -> &Sample {
        self.slow_spell.as_ref().map_or(&self.usual, |it| &it.usual)
    }

    /// Takes in a cohort, and says whether it and those before it look congested together.
    pub(super) fn record(&mut self, now: Nanos, cohort: &Sample) -> bool {
        if self.slow_spell.as_ref().is_some_and(|it| now >= it.until) {
            self.forget_slow_spell();
        }
        if cohort.share_failed() > OUTAGE {
            return false;
        }
        self.recent.blend(cohort, DECAY_OF_RECENT);
        let more = (self.recent.threads() / self.usual.threads()).ln();
        let slowdown = self.recent.slowdown_from(&self.usual);
        if more < ALIKE || slowdown.is_none_or(|it| it.errors_above(ALIKE) < 1.0) {
            let recent = std::mem::take(&mut self.recent);
            self.usual.blend(&recent, DECAY_OF_USUAL);
            return false;
        }
        self.congestion(&self.recent, SURE).is_some()
    }

    /// Takes in a sample that was suspected of congestion, and showed none.
    pub(super) fn absorb(&mut self, sample: &Sample) {
        self.usual.blend(sample, 1.0);
        self.recent = Sample::default();
    }

    /// The tasks of `sample` were slow, and fewer threads did not make them quicker.
    pub(super) fn begin_slow_spell(&mut self, now: Nanos, sample: Sample) {
        self.forget_slow_spell();
        let length = SPELL.max((SPELL_IN_RUN_TIMES * sample.mean_time()) as Nanos);
        self.slow_spell = Some(SlowSpell {
            threads: sample.threads(),
            until: now.saturating_add(length),
            usual: std::mem::replace(&mut self.usual, sample),
        });
    }

    /// Whether tasks are still as slow, and as many, as in the last slow spell.
    pub(super) fn is_in_slow_spell(&self) -> bool {
        self.slow_spell
            .as_ref()
            .is_some_and(|it| (it.threads / self.usual.threads()).ln() < ALIKE)
    }

    pub(super) fn forget_slow_spell(&mut self) {
        self.recent = Sample::default();
        if let Some(spell) = self.slow_spell.take() {
            self.usual = spell.usual;
        }
    }

    /// If `sample` looks congested by so many standard errors, the logarithm of how many times too many
    /// threads it seems to have.
    pub(super) fn congestion(&self, sample: &Sample, sure: f64) -> Option<f64> {
        let slowdown = sample.slowdown_from(&self.usual)?;
        // Up to the threads of a slow spell, nothing counts as twice the usual.
        let harmless = self.slow_spell.as_ref().map_or(0.0, |it| it.threads / 2.0);
        let more = (sample.threads() / self.usual.threads().max(harmless)).ln();
        let is_slower = |times: f64| slowdown.errors_above(times.ln()) > sure;
        let is_severe = sample.share_failed() > MANY_ERRORS
            || self.slow_spell.is_none() && is_slower(FAR_SLOWER);
        let is_congested = is_slower(2.0) && more > if is_severe { -ALIKE } else { LN_2 };
        (is_congested || self.times_out(sample)).then_some(slowdown.log.min(more))
    }

    /// Whether enough tasks have been usual for [`Baseline::is_slower_work`] to be trusted.
    pub(super) fn is_settled(&self) -> bool {
        self.usual.tasks() >= SETTLED
    }

    /// Whether it rests on no more than the pool's first few tasks.
    #[inline]
    pub(super) fn is_provisional(&self) -> bool {
        !self.is_settled() && self.slow_spell.is_none()
    }

    /// Whether its tasks are twice as slow as their number could make them, even if a downstream's run
    /// times grow with the square of its users.
    pub(super) fn is_slower_work(&self, sample: &Sample) -> bool {
        let more = (sample.threads() / self.usual.threads()).ln().max(0.0);
        sample
            .slowdown_from(&self.usual)
            .is_some_and(|it| it.log > 2.0 * more + LN_2)
            && sample.share_failed() <= MANY_ERRORS
            && !self.times_out(sample)
    }

    /// The work has changed, and this is usual now.
    pub(super) fn start_over(&mut self, usual: Sample) {
        self.usual = usual;
        self.recent = Sample::default();
    }

    /// Whether most of its tasks have come to run out of time. That may cut their run times short, so
    /// that no comparison of two limits can tell.
    /// Needed by `queries_that_outlive_their_tasks_do_not_swamp_the_downstream`.
    pub(super) fn times_out(&self, sample: &Sample) -> bool {
        let slowdown = || sample.slowdown_from(self.before_slow_spell());
        sample.share_too_slow() > 0.5 && slowdown().is_some_and(|it| it.errors_above(ALIKE) > 1.0)
    }
}
