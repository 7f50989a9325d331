//! The `loans` table.

use jiff::Timestamp;

use super::transaction::Record;
use super::value::{FromRow, Row, params};
use super::{Error, Transaction};
use crate::domain::loan::{Loan, LoanFilter, LoanStatus};
use crate::domain::{Page, Paging};

impl Record for Loan {
    const TABLE: &str = "loans";
    const COLUMNS: &str = "id,
        book_id, (SELECT title FROM books WHERE books.id = book_id),
        member_id, (SELECT name FROM members WHERE members.id = member_id AND erased = 0),
        (SELECT group_name FROM members WHERE members.id = member_id),
        borrowed_at, due_at, returned_at, renewals, lost";
}

impl FromRow for Loan {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            book_id: row.take(),
            book_title: row.take(),
            member_id: row.take(),
            member_name: row.take(),
            member_group: row.take(),
            borrowed_at: row.take(),
            due_at: row.take(),
            returned_at: row.take(),
            renewals: row.take(),
            lost: row.take(),
        }
    }
}

impl Transaction {
    pub(crate) fn loan(&mut self, id: i64) -> Result<Option<Loan>, Error> {
        self.find(id)
    }

    /// Until the transaction ends, nobody else can change the loan.
    pub(crate) fn lock_loan(&mut self, id: i64) -> Result<Option<Loan>, Error> {
        self.lock(id)
    }

    pub(crate) fn loans(
        &mut self,
        filter: &LoanFilter,
        now: Timestamp,
        paging: Paging,
    ) -> Result<Page<Loan>, Error> {
        let mut conditions = Vec::new();
        conditions.extend(filter.member_id.map(|_| "member_id = $1"));
        conditions.extend(filter.book_id.map(|_| "book_id = $2"));
        conditions.extend(filter.status.map(|status| match status {
            LoanStatus::Open => "returned_at IS NULL",
            LoanStatus::Overdue => "returned_at IS NULL AND due_at < $3",
            LoanStatus::Returned => "returned_at IS NOT NULL",
        }));
        conditions.extend(filter.lost.map(|_| "lost = $4"));
        self.list(
            &conditions,
            params![filter.member_id, filter.book_id, now, filter.lost],
            paging,
        )
    }

    /// The book of each of the member's open loans.
    pub(crate) fn books_held_by(&mut self, member_id: i64) -> Result<Vec<i64>, Error> {
        self.all(
            "SELECT book_id FROM loans WHERE member_id = $1 AND returned_at IS NULL",
            params![member_id],
        )
    }

    pub(crate) fn was_ever_lent(&mut self, book_id: i64) -> Result<bool, Error> {
        let loan: Option<i64> = self.optional(
            "SELECT id FROM loans WHERE book_id = $1 LIMIT 1",
            params![book_id],
        )?;
        Ok(loan.is_some())
    }

    pub(crate) fn insert_loan(
        &mut self,
        book_id: i64,
        member_id: i64,
        borrowed_at: Timestamp,
        due_at: Timestamp,
    ) -> Result<Loan, Error> {
        let id = self.one(
            "INSERT INTO loans (book_id, member_id, borrowed_at, due_at) VALUES ($1, $2, $3, $4) RETURNING id",
            params![book_id, member_id, borrowed_at, due_at],
        )?;
        self.get(id)
    }

    pub(crate) fn update_loan(&mut self, loan: &Loan) -> Result<Loan, Error> {
        self.execute(
            "UPDATE loans SET due_at = $2, returned_at = $3, renewals = $4, lost = $5 WHERE id = $1",
            params![loan.id, loan.due_at, loan.returned_at, loan.renewals, loan.lost],
        )?;
        self.get(loan.id)
    }

    /// Whether [`claim_overdue_loans`](Self::claim_overdue_loans) has taken the loan.
    pub(crate) fn was_claimed_as_overdue(&mut self, id: i64) -> Result<bool, Error> {
        let sql = "SELECT overdue_audited FROM loans WHERE id = $1";
        Ok(self.one::<i64>(sql, params![id])? == 1)
    }

    /// Says whether the loan's present due date has been audited as overdue.
    pub(crate) fn set_claimed_as_overdue(&mut self, id: i64, claimed: bool) -> Result<(), Error> {
        let sql = "UPDATE loans SET overdue_audited = $2 WHERE id = $1";
        self.execute(sql, params![id, claimed])
    }

    /// Takes up to `limit` overdue loans that no transaction has taken before.
    pub(crate) fn claim_overdue_loans(
        &mut self,
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<i64>, Error> {
        self.plan_each_statement()?;
        let sql = format!(
            "UPDATE loans SET overdue_audited = 1 WHERE id IN (
                 SELECT id FROM loans WHERE returned_at IS NULL AND overdue_audited = 0 AND due_at < $1
                 LIMIT $2 {}
             ) RETURNING id",
            self.dialect().skip_locked(),
        );
        self.all(&sql, params![now, limit])
    }
}
