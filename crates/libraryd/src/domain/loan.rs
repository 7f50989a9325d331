//! Loans, the rules of lending, and the audit trail.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::member::Member;
use super::{Book, Denied};

/// One copy of a book, lent to a member.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Loan {
    pub(crate) id: i64,
    pub(crate) book_id: i64,
    pub(crate) member_id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) borrowed_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) due_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) returned_at: Option<Timestamp>,
    pub(crate) renewals: u32,
}

/// `open` is every loan that is not returned, so it includes the `overdue` ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LoanStatus {
    Open,
    Overdue,
    Returned,
}

#[derive(Debug)]
pub(crate) struct LoanFilter {
    pub(crate) member_id: Option<i64>,
    pub(crate) book_id: Option<i64>,
    pub(crate) status: Option<LoanStatus>,
}

/// Something that happened to a loan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AuditEntry {
    pub(crate) id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) at: Timestamp,
    pub(crate) action: Action,
    pub(crate) loan_id: i64,
    /// The request that did it. No request makes a loan overdue.
    pub(crate) request_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Borrow,
    Return,
    Renew,
    Overdue,
}

impl Action {
    pub(crate) const ALL: [Self; 4] = [Self::Borrow, Self::Return, Self::Renew, Self::Overdue];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Borrow => "borrow",
            Self::Return => "return",
            Self::Renew => "renew",
            Self::Overdue => "overdue",
        }
    }
}

/// The terms on which books are lent.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LoanRules {
    pub(crate) period: Duration,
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
        if !member.active {
            Err(Denied::MemberInactive)
        } else if held.contains(&book.id) {
            Err(Denied::AlreadyBorrowed)
        } else if held.len() >= self.max_loans as usize {
            Err(Denied::LoanLimitReached(self.max_loans))
        } else if book.available == 0 {
            Err(Denied::NoCopyAvailable)
        } else {
            Ok(self.period_after(now))
        }
    }

    /// Adds a period to the due date, so that renewing early costs the member nothing.
    pub(crate) fn renew(
        &self,
        loan: Loan,
        member: &Member,
        now: Timestamp,
    ) -> Result<Loan, Denied> {
        if loan.returned_at.is_some() {
            Err(Denied::AlreadyReturned)
        } else if !member.active {
            Err(Denied::MemberInactive)
        } else if loan.due_at < now {
            Err(Denied::LoanOverdue)
        } else if loan.renewals >= self.max_renewals {
            Err(Denied::RenewalLimitReached(self.max_renewals))
        } else {
            Ok(Loan {
                due_at: self.period_after(loan.due_at),
                renewals: loan.renewals + 1,
                ..loan
            })
        }
    }

    fn period_after(&self, start: Timestamp) -> Timestamp {
        start.checked_add(self.period).unwrap_or(Timestamp::MAX)
    }
}

impl Loan {
    pub(crate) fn returned(self, now: Timestamp) -> Result<Self, Denied> {
        match self.returned_at {
            Some(_) => Err(Denied::AlreadyReturned),
            None => Ok(Self {
                returned_at: Some(now),
                ..self
            }),
        }
    }
}
