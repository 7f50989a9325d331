//! Lending. Each change writes its audit entry in its own transaction, so a crash keeps both or neither.

use jiff::Timestamp;

use super::{Command, Error, Receipt, Service};
use crate::domain::loan::{self, Action, AuditEntry, Loan, LoanFilter};
use crate::domain::{Denied, Page, Paging};
use crate::store::Transaction;

impl Service {
    pub(crate) async fn borrow(
        &self,
        command: Command,
        book_id: i64,
        member_id: i64,
        chosen_due_at: Option<Timestamp>,
    ) -> Result<Receipt, Error> {
        let rules = self.rules;
        self.write_once("borrow", command, move |tx, request_id| {
            // The first lock guards the member's limit, and the second the book's stock.
            let member = tx.lock_member(member_id)?.ok_or(Denied::MemberNotFound)?;
            let held = tx.books_held_by(member_id)?;
            let book = tx.lock_book(book_id)?.ok_or(Denied::BookNotFound)?;
            let now = Timestamp::now();
            // Checked only here, so that a retry is still replayed once the date has passed.
            let chosen = chosen_due_at.map(|at| loan::due_at(at, now)).transpose()?;
            let due_at = chosen.unwrap_or(rules.borrow(&member, &held, &book, now)?);
            let loan = tx.insert_loan(book_id, member_id, now, due_at)?;
            tx.audit(Action::Borrow, loan.id, now, Some(request_id))?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn return_loan(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        self.write_once("return", command, move |tx, request_id| {
            close(tx, id, Action::Return, request_id)
        })
        .await
    }

    pub(crate) async fn lose(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        self.write_once("lost", command, move |tx, request_id| {
            let book_id = tx.loan(id)?.ok_or(Denied::LoanNotFound)?.book_id;
            // A book is locked before its loan.
            tx.lock_book(book_id)?;
            let loan = close(tx, id, Action::Lost, request_id)?;
            tx.lose_copy(book_id)?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn renew(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        let rules = self.rules;
        self.write_once("renew", command, move |tx, request_id| {
            let loan = tx.lock_loan(id)?.ok_or(Denied::LoanNotFound)?.open()?;
            let member = tx.member(loan.member_id)?.ok_or(Denied::MemberNotFound)?;
            let now = Timestamp::now();
            let loan = tx.update_loan(&rules.renew(loan, &member, now)?)?;
            tx.audit(Action::Renew, id, now, Some(request_id))?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn loan(&self, id: i64) -> Result<Loan, Error> {
        self.read("get_loan", move |tx| {
            Ok(tx.loan(id)?.ok_or(Denied::LoanNotFound)?)
        })
        .await
    }

    pub(crate) async fn loans(
        &self,
        filter: LoanFilter,
        paging: Paging,
    ) -> Result<Page<Loan>, Error> {
        self.read("list_loans", move |tx| {
            Ok(tx.loans(&filter, Timestamp::now(), paging)?)
        })
        .await
    }

    pub(crate) async fn audit_trail(
        &self,
        loan_id: Option<i64>,
        paging: Paging,
    ) -> Result<Page<AuditEntry>, Error> {
        self.read("list_audit", move |tx| Ok(tx.audit_trail(loan_id, paging)?))
            .await
    }
}

/// Ends a loan with a return or a loss.
fn close(tx: &mut Transaction, id: i64, action: Action, request_id: &str) -> Result<Loan, Error> {
    let loan = tx.lock_loan(id)?.ok_or(Denied::LoanNotFound)?.open()?;
    let now = Timestamp::now();
    let loan = tx.update_loan(&Loan {
        returned_at: Some(now),
        lost: action == Action::Lost,
        ..loan
    })?;
    // The periodic job looks only at open loans, so this is the last chance.
    if loan.due_at < now && !tx.was_claimed_as_overdue(id)? {
        tx.audit(Action::Overdue, id, now, None)?;
    }
    tx.audit(action, id, now, Some(request_id))?;
    Ok(loan)
}
