//! Loans and the audit trail.

mod rules;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Denied, Invalid};
pub(crate) use rules::{LoanRules, reopen};

/// The start of the year 3000. Renewals can add a thousand years to a due date, and times end at 9999.
const LATEST_DUE: Timestamp = Timestamp::constant(32_503_680_000, 0);

/// One copy of a book, lent to a member.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Loan {
    pub(crate) id: i64,
    pub(crate) book_id: i64,
    pub(crate) book_title: String,
    pub(crate) member_id: i64,
    /// `null` once the member is erased.
    pub(crate) member_name: Option<String>,
    pub(crate) member_group: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) borrowed_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) due_at: Timestamp,
    /// When the loan was closed, by a return or a loss.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) returned_at: Option<Timestamp>,
    pub(crate) renewals: u32,
    /// Whether the loan was closed because the book is lost.
    pub(crate) lost: bool,
}

/// `open` includes the `overdue` loans. `returned` is all others, so it includes the lost ones.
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
    pub(crate) lost: Option<bool>,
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
    pub(crate) member_id: i64,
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
    Lost,
    Reopen,
    Reschedule,
}

impl Action {
    pub(crate) const ALL: [Self; 7] = [
        Self::Borrow,
        Self::Return,
        Self::Renew,
        Self::Overdue,
        Self::Lost,
        Self::Reopen,
        Self::Reschedule,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Borrow => "borrow",
            Self::Return => "return",
            Self::Renew => "renew",
            Self::Overdue => "overdue",
            Self::Lost => "lost",
            Self::Reopen => "reopen",
            Self::Reschedule => "reschedule",
        }
    }
}

impl Loan {
    /// The loan, if it is still open.
    pub(crate) fn open(self) -> Result<Self, Denied> {
        match self.returned_at {
            Some(_) if self.lost => Err(Denied::AlreadyLost),
            Some(_) => Err(Denied::AlreadyReturned),
            None => Ok(self),
        }
    }
}

/// Checks a due date that the lender has chosen.
pub(crate) fn due_at(chosen: Timestamp, now: Timestamp) -> Result<Timestamp, Invalid> {
    if chosen <= now || chosen >= LATEST_DUE {
        let reason = "must be in the future, and before the year 3000";
        return Err(Invalid::new("dueAt", reason));
    }
    Ok(chosen)
}
