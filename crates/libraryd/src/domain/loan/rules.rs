//! The rules of lending.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use super::Loan;
use crate::domain::member::Member;
use crate::domain::{Book, Denied};

const DAY: Duration = Duration::from_hours(24);

/// The terms on which books are lent.
#[derive(Debug, Clone)]
pub(crate) struct LoanRules {
    pub(crate) period: Duration,
    /// Where a period of whole days ends with the day.
    pub(crate) time_zone: TimeZone,
    pub(crate) max_loans: u32,
    pub(crate) max_renewals: u32,
}

impl LoanRules {
    /// When a new loan would be due. `held` has the book of each of the member's open loans.
    pub(crate) fn borrow(
        &self,
        member: &Member,
        held: &[i64],
        book: &Book,
        now: Timestamp,
    ) -> Result<Timestamp, Denied> {
        let limit = member.max_loans.unwrap_or(self.max_loans);
        if !member.active {
            Err(Denied::MemberInactive)
        } else if member.has_enough_of(book.id, held) {
            Err(Denied::AlreadyBorrowed)
        } else if held.len() >= limit as usize {
            Err(Denied::LoanLimitReached(limit))
        } else if book.available == 0 {
            Err(Denied::NoCopyAvailable)
        } else {
            Ok(self.period_after(now))
        }
    }

    /// Adds a period to an open loan's due date, so that renewing early costs the member nothing.
    /// An overdue loan's period starts `now`.
    pub(crate) fn renew(
        &self,
        loan: Loan,
        member: &Member,
        even_if_overdue: bool,
        now: Timestamp,
    ) -> Result<Loan, Denied> {
        if !member.active {
            Err(Denied::MemberInactive)
        } else if loan.due_at < now && !even_if_overdue {
            Err(Denied::LoanOverdue)
        } else if loan.renewals >= self.max_renewals {
            Err(Denied::RenewalLimitReached(self.max_renewals))
        } else {
            Ok(Loan {
                due_at: self.period_after(loan.due_at.max(now)),
                renewals: loan.renewals + 1,
                ..loan
            })
        }
    }

    fn period_after(&self, start: Timestamp) -> Timestamp {
        let end = if self.period.as_nanos().is_multiple_of(DAY.as_nanos()) {
            self.end_of_day(start, self.period.as_secs() / DAY.as_secs())
        } else {
            start.checked_add(self.period)
        };
        end.unwrap_or(Timestamp::MAX)
    }

    /// The last second of the local day that comes `days` after that of `start`. It is counted back
    /// from the next day, since a change of the clocks can make 23:59:59 come twice, or never.
    fn end_of_day(&self, start: Timestamp, days: u64) -> Result<Timestamp, jiff::Error> {
        let first = self.time_zone.to_datetime(start).date();
        let next = first.checked_add(Span::new().try_days(days as i64 + 1)?)?;
        let midnight = self.time_zone.to_timestamp(next.at(0, 0, 0, 0))?;
        midnight.checked_sub(SignedDuration::from_secs(1))
    }
}

/// Undoes a return or a loss. That corrects the record and lends nothing, so it is allowed for a
/// member who is inactive or at the limit. A lost copy brings its own place in the stock back.
pub(crate) fn reopen(
    loan: Loan,
    member: &Member,
    held: &[i64],
    book: &Book,
) -> Result<Loan, Denied> {
    if loan.returned_at.is_none() {
        Err(Denied::LoanOpen)
    } else if !loan.lost && book.available == 0 {
        Err(Denied::NoCopyAvailable)
    } else if !loan.lost && member.has_enough_of(book.id, held) {
        Err(Denied::AlreadyBorrowed)
    } else {
        Ok(Loan {
            returned_at: None,
            lost: false,
            ..loan
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_days_end_with_the_local_day_across_changes_of_the_clocks() {
        for (zone, hours, start, end) in [
            (
                "Europe/Berlin",
                168,
                "2026-03-23T09:00+01",
                "2026-03-30T23:59:59+02",
            ),
            (
                "Europe/Berlin",
                168,
                "2026-03-23T23:59:59+01",
                "2026-03-30T23:59:59+02",
            ),
            (
                "Europe/Berlin",
                168,
                "2026-10-19T00:00+02",
                "2026-10-26T23:59:59+01",
            ),
            (
                "Pacific/Auckland",
                24,
                "2026-06-01T13:00Z",
                "2026-06-03T23:59:59+12",
            ),
            // Chile repeats the last hour of one day, and skips the first of another.
            (
                "America/Santiago",
                24,
                "2024-04-05T12:00-03",
                "2024-04-06T23:59:59-04",
            ),
            (
                "America/Santiago",
                24,
                "2024-09-06T12:00-04",
                "2024-09-07T23:59:59-04",
            ),
            (
                "Europe/Berlin",
                36,
                "2026-03-28T09:00+01",
                "2026-03-29T22:00+02",
            ),
        ] {
            let rules = LoanRules {
                period: Duration::from_hours(hours),
                time_zone: TimeZone::get(zone).unwrap(),
                max_loans: 1,
                max_renewals: 0,
            };
            let due = rules.period_after(start.parse().unwrap());
            assert_eq!(due, end.parse().unwrap(), "{start} in {zone}");
        }
    }
}
