//! The `audit` table, which only grows.

use jiff::Timestamp;

use super::transaction::Record;
use super::value::{Column, FromRow, Row, Value, params};
use super::{Error, Transaction};
use crate::domain::loan::{Action, AuditEntry};
use crate::domain::{Page, Paging};

impl Record for AuditEntry {
    const TABLE: &str = "audit";
    const COLUMNS: &str = "id, at, action, loan_id, (SELECT member_id FROM loans WHERE loans.id = loan_id), request_id";
}

impl FromRow for AuditEntry {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            at: row.take(),
            action: row.take(),
            loan_id: row.take(),
            member_id: row.take(),
            request_id: row.take(),
        }
    }
}

impl Column for Action {
    fn read(value: Value<'_>) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|action| value == action.name().into())
    }
}

impl Transaction {
    pub(crate) fn audit(
        &mut self,
        action: Action,
        loan_id: i64,
        at: Timestamp,
        request_id: Option<&str>,
    ) -> Result<(), Error> {
        self.execute(
            "INSERT INTO audit (at, action, loan_id, request_id) VALUES ($1, $2, $3, $4)",
            params![at, action.name(), loan_id, request_id],
        )
    }

    pub(crate) fn audit_trail(
        &mut self,
        loan_id: Option<i64>,
        paging: Paging,
    ) -> Result<Page<AuditEntry>, Error> {
        self.list(
            loan_id.map(|_| "loan_id = $1").as_slice(),
            params![loan_id],
            paging,
        )
    }
}
