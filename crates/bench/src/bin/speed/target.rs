//! Targets, and whether a row's medians meet them.

use sluicegate_bench::figure;

use crate::contestants::{Contestant, Sluicegate, jdk};

/// The column for a reference that is no peer, such as bare threads.
pub(crate) const BASELINE: &str = "baseline";

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// sluicegate is at least this many times as fast as the rival.
    Times(f64, Rival),
    /// sluicegate's own figure is below this.
    Under(f64),
    /// Nothing is promised; only the ratio is shown.
    Beside(Rival),
}

#[derive(Clone, Copy)]
pub(crate) enum Rival {
    /// The fastest Rust peer in the row.
    Best,
    /// The faster JDK pool in the row.
    Jdk,
    Named(&'static str),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Verdict {
    /// The rival's figure over sluicegate's, and the rival's name.
    pub(crate) ratio: Option<String>,
    pub(crate) met: bool,
}

impl Target {
    /// `None` if nothing is promised.
    pub(crate) fn describe(self, unit: &str) -> Option<String> {
        Some(match self {
            Self::Times(times, Rival::Best) => format!("{times:.2}x best"),
            Self::Times(times, Rival::Jdk) => format!("{times:.2}x JDK"),
            Self::Times(times, Rival::Named(name)) => format!("{times:.2}x {name}"),
            Self::Under(limit) => format!("under {} {unit}", figure(limit)),
            Self::Beside(_) => return None,
        })
    }

    /// `None` if a contestant that the target needs was not measured.
    pub(crate) fn judge(self, medians: &[(&str, f64)]) -> Option<Verdict> {
        let &(_, ours) = medians.iter().find(|(name, _)| *name == Sluicegate::NAME)?;
        Some(match self {
            Self::Under(limit) => Verdict {
                ratio: None,
                met: ours < limit,
            },
            Self::Beside(rival) => Self::Times(0.0, rival).judge(medians)?,
            Self::Times(times, rival) => {
                let rivals = medians.iter().filter(|(name, _)| rival.includes(name));
                let (name, theirs) = rivals.min_by(|a, b| a.1.total_cmp(&b.1))?;
                let ratio = theirs / ours;
                Verdict {
                    ratio: Some(format!("{ratio:.2}x {name}")),
                    met: ratio >= times,
                }
            }
        })
    }
}

impl Rival {
    fn includes(self, name: &str) -> bool {
        let is_jdk = [jdk::EXECUTOR, jdk::FORK_JOIN].contains(&name);
        match self {
            Self::Best => !is_jdk && ![Sluicegate::NAME, BASELINE].contains(&name),
            Self::Jdk => is_jdk,
            Self::Named(rival) => name == rival,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEDIANS: [(&str, f64); 5] = [
        ("sluicegate", 50.0),
        ("tokio", 400.0),
        ("rayon", 100.0),
        (jdk::FORK_JOIN, 40.0),
        (BASELINE, 10.0),
    ];

    fn verdict(ratio: &str, met: bool) -> Option<Verdict> {
        Some(Verdict {
            ratio: Some(ratio.into()),
            met,
        })
    }

    #[test]
    fn each_target_is_judged_against_its_own_rival() {
        let judge = |times, rival| Target::Times(times, rival).judge(&MEDIANS);
        assert_eq!(judge(2.0, Rival::Best), verdict("2.00x rayon", true));
        assert_eq!(judge(2.1, Rival::Best), verdict("2.00x rayon", false));
        assert_eq!(judge(1.0, Rival::Jdk), verdict("0.80x JDK FJP", false));
        assert_eq!(
            judge(2.0, Rival::Named("tokio")),
            verdict("8.00x tokio", true)
        );
    }

    #[test]
    fn a_missing_contestant_gives_no_verdict() {
        assert_eq!(Target::Times(1.0, Rival::Jdk).judge(&MEDIANS[..3]), None);
        assert_eq!(Target::Under(100.0).judge(&MEDIANS[1..]), None);
    }
}
