//! How much of the queue impatient tasks may use: all of it, unless waiting has proved useless.
//!
//! Two things prove that. One is *waste*: runs whose callers gave up after a long wait. The other is a
//! whole queue that keeps overflowing, which is all that a pool sees behind a proxy that hides its
//! callers. The refusals of a short queue prove nothing, since patient clients who are refused come
//! straight back. So a short queue is made whole again from time to time, to see if the proof returns.
//!
//! To shorten the queue gives up one *queueful*: the tasks that would be waiting when the overload ends.
//! Most of the constants weigh that cost. Each names the simulator's test that needs it.

use crate::time::{MILLISECOND, Nanos, SECOND};

/// A queueful is at least this many tasks, or chance would decide.
/// Needed by `no_harm`.
const LEAST_QUEUEFUL: u64 = 32;

/// Fewer wasted runs than this, or than two for each worker, are never proof. With more, the start of
/// an overload is lost.
/// Needed by `goodput_holds_from_the_onset`.
const LEAST_WASTE: f64 = 16.0;
/// A useful run makes up for this much of a wasted one.
/// Needed by `goodput_holds_in_every_minute`.
const TOLERATED_WASTE: f64 = 0.06;
/// No run counts for more than this many typical ones, as the loser of a hedge may be long.
/// Needed by `no_harm`.
const LONGEST_RUN: f64 = 2.0;
/// The share of waste is a mean over this many runs.
/// Needed by `goodput_holds_from_the_onset`.
const SHARE_MEMORY: f64 = 16.0;

/// Overflow is proof once so many queuefuls of calls have been refused, and so many have run. With
/// fewer, a patient surge would lose a clear part of its calls.
/// Needed by `no_harm`.
const REFUSED_QUEUEFULS: f64 = 2.5;
const OVERFLOWING_QUEUEFULS: u64 = 6;
/// Two are enough to have run if they take this long.
/// Needed by `goodput_holds_in_every_minute`.
const OVERFLOWING_TIME: Nanos = 4_500 * MILLISECOND;

/// A short queue starts with two places for each worker and at least this many, or chance gaps between
/// arrivals would leave a small pool idle.
/// Needed by `goodput_holds_from_the_onset`.
const LEAST_PLACES: usize = 8;
/// Spare worker time adds places, up to so many times as many. Callers who are hidden might not wait
/// for more.
/// Needed by `goodput_holds_in_every_minute`.
const PLACES_FOR_A_SPARE_RUN: f64 = 2.0;
const MOST_GROWTH: f64 = 3.0;
/// Waste beyond what is tolerated takes places away.
/// Needed by `goodput_holds_with_a_deadline_of_four`.
const PLACES_FOR_A_WASTED_RUN: f64 = 0.5;
/// The overload is over once spare time exceeds the refused work by this many runs for each of those
/// first places.
/// Needed by `a_burst_is_served_whole_soon_after_an_overload`.
const SPARE_TO_END: f64 = 2.0;
/// A long overload of uneven work has longer lulls. So the excess must also be one run in this many
/// since the queue was made short, or half a queueful.
/// Needed by `goodput_holds_in_every_minute`.
const RUNS_FOR_A_SPARE_ONE: u64 = 4;

/// A short queue is reviewed after two queuefuls, and then at intervals that double up to this.
/// Needed by `patient_clients_are_all_served_again`.
const LONGEST_INTERVAL: Nanos = 10 * SECOND;
/// A review makes it whole if calls now come this many times more, or less, often than they did when it
/// was whole, and beyond chance.
/// Needed by `goodput_holds_in_every_minute`.
const CHANGED_RATE: f64 = 1.25;
/// Or if it has been short for this long, and for so many queuefuls.
/// Needed by `a_short_queue_is_tried_whole`.
const LONGEST_SHORT: (Nanos, u64) = (60 * SECOND, 40);
/// It is made whole at once if tasks end this many times more often than they did when it was whole. The
/// overload was then a spell of slow tasks, and callers can afford to wait behind what that has left.
/// Needed by `the_backlog_of_a_slow_spell_keeps_few_callers_out`.
const RECOVERED_RATE: f64 = 3.0;
/// That rate is taken over at least so many tasks, or chance would decide.
/// Needed by `goodput_holds_in_every_minute`.
const ENDS_TO_SHOW_RECOVERY: u64 = 16;
/// For so many queuefuls after that, it takes little proof to make it short again.
/// Needed by `goodput_holds_in_every_minute`.
const QUEUEFULS_ON_TRIAL: u64 = 8;

/// The pool at the moment of an event, for the tasks that one limit governs.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    pub(super) now: Nanos,
    pub(super) workers: usize,
    pub(super) waiting: usize,
}

impl Queue {
    fn first_places(self) -> f64 {
        self.workers.saturating_mul(2).max(LEAST_PLACES) as f64
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AdaptiveLimit {
    short: Option<Short>,
    /// Since the queue was last empty or made whole or, while it is short, since the last review.
    recent: Spell,
    /// Since it first overflowed, if it has been over half full ever since. It counts refused calls.
    overflow: Option<Spell>,
    /// In typical runs, less what useful ones have made up for.
    waste: f64,
    wasted_share: f64,
    queueful: u64,
    /// The tasks that must end before the next review.
    interval: u64,
    /// The tasks that must end before a queue that was made whole is no longer on trial.
    trial: u64,
}

#[derive(Clone, Copy, Debug)]
struct Short {
    places: f64,
    most: f64,
    /// Spare worker time less refused work, in typical runs.
    spare: f64,
    /// Since it was made short.
    spell: Spell,
    /// The last spell with a whole queue.
    proof: Spell,
}

/// What has happened in some time.
#[derive(Clone, Copy, Debug, Default)]
struct Spell {
    from: Nanos,
    until: Nanos,
    calls: u64,
    ends: u64,
}

impl Spell {
    fn starting(now: Nanos) -> Self {
        Self {
            from: now,
            until: now,
            ..Self::default()
        }
    }

    fn end_task(&mut self, now: Nanos) {
        self.ends += 1;
        self.until = now;
    }

    fn length(self) -> Nanos {
        self.until - self.from
    }

    /// Whether the events that `count` gives came over so many `times` as often as in the `other` spell.
    fn is_faster_than(self, other: Self, times: f64, count: fn(Self) -> u64) -> bool {
        let ours = count(self) as f64 * other.length() as f64;
        ours > times * count(other) as f64 * self.length() as f64
    }

    fn has_more_calls_than(self, other: Self) -> bool {
        let by_chance = 2.0 / (self.calls.min(other.calls).max(1) as f64).sqrt();
        self.is_faster_than(other, CHANGED_RATE + by_chance, |it| it.calls)
    }

    fn has_recovered_from(self, other: Self) -> bool {
        self.ends >= ENDS_TO_SHOW_RECOVERY
            && self.is_faster_than(other, RECOVERED_RATE, |it| it.ends)
    }
}

impl AdaptiveLimit {
    pub(super) fn new(now: Nanos) -> Self {
        Self {
            recent: Spell::starting(now),
            ..Self::default()
        }
    }

    /// How many tasks may wait, if the queue is short.
    #[inline]
    pub(super) fn places(&self) -> Option<usize> {
        self.short.map(|it| it.places as usize)
    }

    #[inline]
    pub(super) fn accepted(&mut self) {
        self.recent.calls += 1;
    }

    /// A call of so many `tasks` was refused.
    pub(super) fn refused(&mut self, queue: Queue, tasks: usize) {
        self.recent.calls += 1;
        if let Some(short) = &mut self.short {
            short.spare = (short.spare - tasks as f64).max(0.0);
        } else if self.overflow.is_none() {
            self.queueful = LEAST_QUEUEFUL.max(queue.waiting as u64);
            self.overflow = Some(Spell::starting(queue.now));
        }
        if let Some(overflow) = &mut self.overflow {
            overflow.calls += 1;
        }
    }

    /// So many typical `runs` turned out to be for nobody, because of a task accepted so long `ago`.
    pub(super) fn wasted(&mut self, queue: Queue, runs: f64, ago: Nanos) {
        let runs = runs.min(LONGEST_RUN);
        if let Some(short) = &mut self.short {
            // The tasks that were accepted before say nothing about the short queue.
            if queue.now.saturating_sub(ago) > short.spell.from {
                short.places = (short.places - PLACES_FOR_A_WASTED_RUN * runs).max(1.0);
            }
            return;
        }
        self.waste += runs;
        self.wasted_share += (1.0 - self.wasted_share) * runs / SHARE_MEMORY;
        // The more of the waiting tasks would still be answered, the more is lost by refusing them.
        let answered = f64::from(self.trial == 0) * (1.0 - self.wasted_share);
        let at_stake = queue.waiting as f64 * answered;
        if self.waste >= at_stake.max(LEAST_WASTE).max(2.0 * queue.workers as f64) {
            // Waste will also show if the short queue grows too long.
            self.shorten(queue, queue.waiting / 2);
        }
    }

    /// So many typical `runs` gave an answer.
    #[inline]
    pub(super) fn served(&mut self, queue: Queue, runs: f64) {
        let runs = runs.min(LONGEST_RUN);
        if let Some(short) = self
            .short
            .as_mut()
            .filter(|it| it.places < queue.first_places())
        {
            short.places += PLACES_FOR_A_WASTED_RUN * TOLERATED_WASTE * runs;
        }
        self.waste = (self.waste - TOLERATED_WASTE * runs).max(0.0);
        self.wasted_share -= self.wasted_share * runs / SHARE_MEMORY;
    }

    /// The tasks under this limit had no use for so many typical `runs` of worker time.
    #[inline]
    pub(super) fn spare(&mut self, queue: Queue, runs: f64) {
        if let Some(short) = &mut self.short {
            short.places = short.most.min(short.places + PLACES_FOR_A_SPARE_RUN * runs);
            short.spare += runs;
            let by_chance = (short.spell.ends / RUNS_FOR_A_SPARE_ONE).min(self.queueful / 2);
            if short.spare > (SPARE_TO_END * queue.first_places()).max(by_chance as f64) {
                *self = Self::new(queue.now);
            }
        }
    }

    #[inline]
    pub(super) fn ended(&mut self, queue: Queue) {
        self.recent.end_task(queue.now);
        if let Some(short) = &mut self.short {
            short.spell.end_task(queue.now);
            return self.review(queue.now);
        }
        self.trial = self.trial.saturating_sub(1);
        if queue.waiting == 0 && self.trial == 0 {
            *self = Self::new(queue.now);
        }
        self.overflow
            .take_if(|_| 2 * queue.waiting as u64 <= self.queueful);
        if let Some(overflow) = &mut self.overflow {
            overflow.end_task(queue.now);
        }
        if self.overflow.is_some_and(|it| self.is_proof(it)) {
            self.shorten(queue, 0);
        }
    }

    /// Whether an `overflow` is more than a surge that the queue rides out.
    fn is_proof(&self, overflow: Spell) -> bool {
        if self.trial > 0 {
            // Long enough for waiting clients to have settled in the queue, and so to show their rate.
            return overflow.ends >= self.queueful / 4;
        }
        let queuefuls = if overflow.length() >= OVERFLOWING_TIME {
            2
        } else {
            OVERFLOWING_QUEUEFULS
        };
        overflow.calls as f64 >= REFUSED_QUEUEFULS * self.queueful as f64
            && overflow.ends >= queuefuls * self.queueful
    }

    /// The short queue may grow back to `safe` places, if that is more than usual.
    fn shorten(&mut self, queue: Queue, safe: usize) {
        let queueful = LEAST_QUEUEFUL.max(queue.waiting as u64);
        let short = Short {
            places: queue.first_places(),
            most: (MOST_GROWTH * queue.first_places()).max(safe as f64),
            spare: 0.0,
            spell: Spell::starting(queue.now),
            proof: self.recent,
        };
        *self = Self {
            short: Some(short),
            queueful,
            interval: if self.trial > 0 {
                self.interval
            } else {
                2 * queueful
            },
            ..Self::new(queue.now)
        };
    }

    /// Makes a short queue whole, if that is due.
    ///
    /// While the overload goes on, that wastes up to two queuefuls, so it is seldom done unless the
    /// rate of calls has changed, or tasks have become far quicker. Clients who wait for their answers
    /// always change the rate of calls, as they call more often when they are refused.
    fn review(&mut self, now: Nanos) {
        let recent = self.recent;
        let queueful = self.queueful;
        let Some(Short { spell, proof, .. }) = self.short else {
            return;
        };
        let has_recovered = recent.has_recovered_from(proof);
        if !has_recovered && recent.ends < self.interval && recent.length() < LONGEST_INTERVAL {
            return;
        }
        self.interval = 2 * recent.ends;
        self.recent = Spell::starting(now);
        let has_changed = recent.has_more_calls_than(proof) || proof.has_more_calls_than(recent);
        let (time, queuefuls) = LONGEST_SHORT;
        let is_old = spell.length() >= time && spell.ends >= queuefuls * queueful;
        if has_recovered || has_changed || is_old {
            self.short = None;
            self.trial = QUEUEFULS_ON_TRIAL * queueful;
        }
    }
}
