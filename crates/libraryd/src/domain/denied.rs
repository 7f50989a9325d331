//! Why a well-formed request cannot be granted.

/// A request that the library's records or rules forbid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Denied {
    #[error("there is no such book")]
    BookNotFound,
    #[error("there is no such member")]
    MemberNotFound,
    #[error("there is no such loan")]
    LoanNotFound,
    #[error("another book has this ISBN")]
    DuplicateIsbn,
    #[error("copies cannot be fewer than the {0} on loan")]
    CopiesOnLoan(u32),
    #[error(
        "the book has been lent, and its history must stay; set its copies to 0 to withdraw it"
    )]
    BookHasLoans,
    #[error("the member has books on loan; return them or mark them lost first")]
    MemberHasLoans,
    #[error("the member is not active")]
    MemberInactive,
    #[error("no copy of the book is available")]
    NoCopyAvailable,
    #[error("the member has reached the limit of {0} open loans")]
    LoanLimitReached(u32),
    #[error("the member already has this book")]
    AlreadyBorrowed,
    #[error("the loan has been returned")]
    AlreadyReturned,
    #[error("the loan was closed because the book is lost")]
    AlreadyLost,
    #[error("the loan is open, so there is nothing to undo")]
    LoanOpen,
    #[error("the loan has reached the limit of {0} renewals")]
    RenewalLimitReached(u32),
    #[error("an overdue loan cannot be renewed")]
    LoanOverdue,
    #[error("this idempotency key was used for a different request")]
    IdempotencyKeyReused,
}
