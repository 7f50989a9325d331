//! Why a self-tuning thread limit last moved.

use std::fmt;

/// Why the thread limit of a pool that [finds its own](crate::Builder::auto_threads) last moved.
///
/// Near a downstream's limit the pool keeps trying a few more threads and a few less, so the reason
/// then alternates between `Busy` and `NoGain`.
///
/// ```
/// use sluicegate::{LimitReason, Pool};
///
/// let pool = Pool::builder("db").build()?;
/// assert_eq!(pool.stats().thread_limit_reason, Some(LimitReason::Initial));
/// assert_eq!(LimitReason::Initial.as_str(), "initial");
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LimitReason {
    /// It has not moved from the number of CPUs.
    Initial,
    /// It rose to try more threads, because all were busy.
    Busy,
    /// It rose, because more threads finished more tasks.
    Gain,
    /// It rose, because tasks waited and none had ended for long.
    Stalled,
    /// It fell, because more threads finished hardly more tasks, or fewer.
    NoGain,
    /// It fell, because tasks suddenly took much longer, or failed.
    Slowdown,
    /// It fell, because its tasks compute, and fill the CPUs.
    CpusFull,
    /// It reached the maximum, or the maximum was lowered to it.
    Maximum,
}

impl LimitReason {
    /// Every reason.
    pub const ALL: &[Self] = &[
        Self::Initial,
        Self::Busy,
        Self::Gain,
        Self::Stalled,
        Self::NoGain,
        Self::Slowdown,
        Self::CpusFull,
        Self::Maximum,
    ];

    /// A name in `snake_case`, for metrics and logs.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Initial => "initial",
            Self::Busy => "busy",
            Self::Gain => "gain",
            Self::Stalled => "stalled",
            Self::NoGain => "no_gain",
            Self::Slowdown => "slowdown",
            Self::CpusFull => "cpus_full",
            Self::Maximum => "maximum",
        }
    }
}

impl fmt::Display for LimitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Initial => "it has not moved yet",
            Self::Busy => "all threads were busy",
            Self::Gain => "more threads finished more tasks",
            Self::Stalled => "no task had ended for a long time",
            Self::NoGain => "more threads did not finish more tasks",
            Self::Slowdown => "tasks slowed down or failed",
            Self::CpusFull => "the CPUs filled up",
            Self::Maximum => "it reached the maximum",
        })
    }
}
