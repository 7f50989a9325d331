//! Follows the knee closely, by trying a low and a high limit in turn.

use super::Next;
use super::history::History;
use super::limit::Limit;
use super::sample::Sample;
use super::search::Search;
use crate::LimitReason;

/// The high limit over the low one. A wide swing is easier to measure, and a narrow one loses
/// less throughput at a sharp peak.
pub(super) const WIDE: f64 = 1.4;
pub(super) const NARROW: f64 = 1.12;

/// The least length of a window, in response times and in seconds.
const WINDOW_RESPONSES: f64 = 8.0;
const WINDOW_SECONDS: f64 = 1.0 / 16.0;

/// The part of a window that is left for the pool to settle.
const SETTLING: f64 = 0.2;

/// At the maximum, a low window is pure loss, so only one in this many is low.
const RARELY: f64 = 16.0;

/// The [scaling](Trend::scaling) for which more threads are worth having, while tasks cost no
/// more than at best. It is low, since a thread too few loses more than a thread too many.
const WORTHWHILE: f64 = 0.08;

/// Alternates windows at the level and above it, and moves the level after each.
///
/// Windows are aligned to the wall clock, with the odd ones high. Replicas then swing together,
/// and each sees what more threads do to the downstream that they share. A replica that swung
/// alone would only see that more threads win it a larger share.
#[derive(Debug)]
pub(super) struct Probe {
    /// The length of a window in seconds: a power of two, so that replicas agree on it.
    period: f64,
    swing: f64,
    window: Window,
    previous: Option<Window>,
    trend: Trend,
}

/// Times are seconds on the wall clock.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    is_high: bool,
    settled_at: f64,
    ends_at: f64,
    sample: Sample,
}

/// A weighted least-squares fit of throughput to threads, over the recent pairs of windows.
#[derive(Debug, Default)]
struct Trend {
    sum: f64,
    weight: f64,
    pairs: u32,
}

impl Trend {
    /// The percent of throughput gained for each percent of threads: 1 below the knee, and 0 or
    /// less above it.
    fn scaling(&self) -> f64 {
        self.sum / self.weight
    }

    /// The standard error of the scaling.
    fn error(&self) -> f64 {
        self.weight.sqrt().recip()
    }
}

impl Probe {
    pub(super) fn new(wall: f64, swing: f64, limit: &mut Limit, history: &History) -> Self {
        let mut probe = Self {
            period: period(history),
            swing,
            window: Window::default(),
            previous: None,
            trend: Trend::default(),
        };
        probe.open_window(wall, limit);
        probe
    }

    pub(super) fn round_ended(
        &mut self,
        wall: f64,
        round: &Sample,
        limit: &mut Limit,
        history: &mut History,
    ) -> Next {
        // A high window may meet a steep collapse. The step that follows deals with that.
        let leeway = self.swing.powi(if self.is_at_max(limit) { 1 } else { 3 });
        let window = &mut self.window;
        let is_settled = wall - round.elapsed / 2.0 >= window.settled_at;
        if is_settled {
            window.sample.add(round);
        }
        let expected = if window.is_high || !is_settled {
            leeway
        } else {
            1.0
        };
        for sample in [round, &window.sample] {
            if history.suggests_slowdown(sample, expected) {
                limit.return_to_level();
                return Next::Search(Search::confirm(*sample, true));
            }
        }
        // A window ends with the round that ends nearest to its time.
        if wall + round.elapsed / 2.0 < window.ends_at {
            return Next::Stay;
        }
        if let Some(search) = self.close_window(limit, history) {
            return Next::Search(search);
        }
        if self.window.is_high || !self.window.sample.is_busy() {
            self.period = period(history).min(2.0 * self.period);
        }
        self.open_window(wall, limit);
        Next::Stay
    }

    fn open_window(&mut self, wall: f64, limit: &mut Limit) {
        let number = (wall / self.period).round();
        let is_turn = number % 2.0 == 1.0 || (self.is_at_max(limit) && number % RARELY != 0.0);
        // More threads are no use to a pool that has some to spare, and may tip a downstream over.
        let has_spare = self
            .previous
            .is_some_and(|last| !last.is_high && !last.sample.is_busy());
        let is_high = is_turn && !has_spare;
        let ends_at = (number + 1.0) * self.period;
        self.window = Window {
            is_high,
            settled_at: wall + (ends_at - wall) * SETTLING,
            ends_at,
            sample: Sample::default(),
        };
        let low = limit
            .level
            .round()
            .min((limit.max as f64 / self.swing).floor());
        let high = (limit.level * self.swing).round().max(low + 1.0);
        limit.current = limit.within_bounds(if is_high { high } else { low }) as usize;
    }

    /// Learns from the window that has ended, and returns a search if small steps will not do.
    fn close_window(&mut self, limit: &mut Limit, history: &mut History) -> Option<Search> {
        let (window, previous) = (self.window, self.previous.take());
        if !window.sample.any_succeeded() {
            return None;
        }
        self.previous = Some(window);
        history.spread.learn(&window.sample);
        if !window.is_high || self.is_at_max(limit) {
            history.record(&window.sample);
        }
        if window.sample.is_busy() && history.is_congested(&history.usual) {
            return Some(match limit.can_halve() {
                true => Search::halve(window.sample, limit, LimitReason::NoGain),
                false => Search::start_over(limit, history),
            });
        }
        let previous = previous.filter(|previous| previous.is_high != window.is_high)?;
        let (low, high) = match window.is_high {
            true => (previous.sample, window.sample),
            false => (window.sample, previous.sample),
        };
        if !low.is_busy() {
            return None;
        }

        let step = self.step(&low, &high, limit, history)?;
        let (scaling, error) = (self.trend.scaling(), self.trend.error());
        let congestion = history.congestion(&history.usual);
        let can_double = !self.is_at_max(limit) && !congestion.exceeds(1.2, 2.0);
        // Where throughput is flat, small steps take long to come down. Where it falls, they do not.
        let is_flat = scaling > -0.25 && scaling + 2.5 * error < 0.17;
        if self.trend.pairs < 3 {
            None
        } else if step > 0.0 && can_double && scaling - 1.5 * error > 0.6 {
            Some(Search::double(limit.level, limit, LimitReason::Gain))
        } else if step < 0.0 && limit.can_halve() && high.is_busy() && is_flat {
            Some(Search::halve(low, limit, LimitReason::NoGain))
        } else {
            None
        }
    }

    /// Moves the level towards the better window, if they can be compared, and returns the step.
    /// Ratios here are logarithms.
    fn step(
        &mut self,
        low: &Sample,
        high: &Sample,
        limit: &mut Limit,
        history: &History,
    ) -> Option<f64> {
        let more_threads = (high.threads() / low.threads()).ln();
        let stretch = history.stretch(high, low);
        if more_threads < 0.01 || stretch.variance.is_infinite() {
            return None;
        }
        let more_throughput = more_threads - stretch.log;
        let required = required_scaling(history);
        // The first pairs count for more, as a search leaves only a rough level. In the end, trust
        // is one half when each window is worth 128 tasks of exponential run time.
        let caution = (16.0 + 8.0 * f64::from(self.trend.pairs)).min(64.0);
        let trust = 1.0 / (1.0 + caution * stretch.variance);
        let step = (0.7 * trust * (more_throughput - required * more_threads)).clamp(-0.25, 0.25);
        let reason = if step > 0.0 {
            LimitReason::Gain
        } else {
            LimitReason::NoGain
        };
        limit.move_to(limit.level * step.exp(), reason);

        let (trend, keep) = (&mut self.trend, 1.0 - 0.3 * trust);
        trend.sum = trend.sum * keep + more_threads * more_throughput / stretch.variance;
        trend.weight = trend.weight * keep + more_threads * more_threads / stretch.variance;
        trend.pairs = trend.pairs.saturating_add(1);

        // Narrow the swing once the level is known to be about right.
        let doubt = (trend.scaling() - required).abs() + trend.error();
        let wanted = (NARROW + (doubt - 0.3) / 2.0).clamp(NARROW, WIDE);
        self.swing += (wanted - self.swing) / 2.0;
        Some(step)
    }

    fn is_at_max(&self, limit: &Limit) -> bool {
        limit.level * self.swing.sqrt() > limit.max as f64
    }
}

/// The scaling below which the level falls.
///
/// It grows with congestion. Where others use the same downstream, more threads always win a
/// little of their share, and the pool would otherwise crowd them out.
fn required_scaling(history: &History) -> f64 {
    let congestion = history.congestion(&history.usual).at_least(1.0);
    let required = WORTHWHILE * congestion.max(1.0).powi(3);
    let least = if history.cpu.is_saturated() { 0.3 } else { 0.0 };
    required.clamp(least, 0.8)
}

fn period(history: &History) -> f64 {
    let seconds = WINDOW_RESPONSES * history.response_time().unwrap_or(0.0);
    seconds.max(WINDOW_SECONDS).log2().ceil().exp2()
}
