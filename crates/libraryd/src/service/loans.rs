//! Lending. Each change writes its audit entry in its own transaction, so a crash keeps both or neither.

use jiff::Timestamp;

use super::{Command, Error, Receipt, Service};
use crate::domain::loan::{self, Action, AuditEntry, Loan, LoanFilter};
use crate::domain::{Denied, Page, Paging, book};
use crate::store::Transaction;

impl Service {
    pub(crate) async fn borrow(
        &self,
        command: Command,
        book_id: i64,
        member_id: i64,
        chosen_due_at: Option<Timestamp>,
    ) -> Result<Receipt, Error> {
        let rules = self.rules.clone();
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
            let book = tx.lock_book(book_id)?.ok_or(Denied::BookNotFound)?;
            let loan = close(tx, id, Action::Lost, request_id)?;
            tx.set_copies(book_id, book.copies - 1)?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn reopen(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        self.write_once("reopen", command, move |tx, request_id| {
            let Loan {
                member_id, book_id, ..
            } = tx.loan(id)?.ok_or(Denied::LoanNotFound)?;
            // The same locks as for a new loan, which also keep an erasure out.
            let member = tx.lock_member(member_id)?.ok_or(Denied::MemberNotFound)?;
            let held = tx.books_held_by(member_id)?;
            let book = tx.lock_book(book_id)?.ok_or(Denied::BookNotFound)?;
            let closed = tx.lock_loan(id)?.ok_or(Denied::LoanNotFound)?;
            let loan = tx.update_loan(&loan::reopen(closed.clone(), &member, &held, &book)?)?;
            if closed.lost {
                tx.set_copies(book_id, book::copies(i64::from(book.copies) + 1)?)?;
            }
            // A loan that was closed late has been audited as overdue.
            tx.set_claimed_as_overdue(id, closed.returned_at > Some(closed.due_at))?;
            tx.audit(Action::Reopen, id, Timestamp::now(), Some(request_id))?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn renew(
        &self,
        command: Command,
        id: i64,
        even_if_overdue: bool,
    ) -> Result<Receipt, Error> {
        let rules = self.rules.clone();
        self.write_once("renew", command, move |tx, request_id| {
            let (loan, now) = lock_open(tx, id)?;
            let member = tx.member(loan.member_id)?.ok_or(Denied::MemberNotFound)?;
            let loan = tx.update_loan(&rules.renew(loan, &member, even_if_overdue, now)?)?;
            tx.set_claimed_as_overdue(id, false)?;
            tx.audit(Action::Renew, id, now, Some(request_id))?;
            Ok(loan)
        })
        .await
    }

    pub(crate) async fn reschedule(
        &self,
        command: Command,
        id: i64,
        due_at: Timestamp,
    ) -> Result<Receipt, Error> {
        self.write_once("reschedule", command, move |tx, request_id| {
            let (loan, now) = lock_open(tx, id)?;
            let due_at = loan::due_at(due_at, now)?;
            let loan = tx.update_loan(&Loan { due_at, ..loan })?;
            tx.set_claimed_as_overdue(id, false)?;
            tx.audit(Action::Reschedule, id, now, Some(request_id))?;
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
    let (loan, now) = lock_open(tx, id)?;
    let loan = tx.update_loan(&Loan {
        returned_at: Some(now),
        lost: action == Action::Lost,
        ..loan
    })?;
    tx.audit(action, id, now, Some(request_id))?;
    Ok(loan)
}

/// Locks an open loan that is to be closed or given a later date, and reads the clock. If the loan
/// is overdue and the periodic job has yet to audit that, this is the last chance.
fn lock_open(tx: &mut Transaction, id: i64) -> Result<(Loan, Timestamp), Error> {
    let loan = tx.lock_loan(id)?.ok_or(Denied::LoanNotFound)?.open()?;
    let now = Timestamp::now();
    if loan.due_at < now && !tx.was_claimed_as_overdue(id)? {
        tx.audit(Action::Overdue, id, now, None)?;
    }
    Ok((loan, now))
}
