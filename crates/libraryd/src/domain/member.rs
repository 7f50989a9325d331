//! Members, and what each of their fields may hold.

use std::ops::RangeInclusive;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Invalid, Query, Words, field, fold};

const MAX_NAME_CHARS: usize = 200;
const MAX_EMAIL_CHARS: usize = 254;
const MAX_GROUP_CHARS: usize = 200;
/// What a limit on open loans may be, the service's or a member's own.
pub(crate) const LOAN_LIMITS: RangeInclusive<u32> = 1..=10_000;
/// More words than any name has.
const MAX_TERMS: usize = 32;

/// Somebody who may borrow books.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Member {
    pub(crate) id: i64,
    pub(crate) name: String,
    pub(crate) email: Option<String>,
    /// An inactive member can return books, but can neither borrow nor renew.
    pub(crate) active: bool,
    /// Free text, such as a class.
    pub(crate) group: Option<String>,
    /// Replaces the service's limit on open loans, and allows several copies of one book.
    pub(crate) max_loans: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct NewMember {
    pub(crate) name: String,
    pub(crate) email: Option<String>,
    pub(crate) active: bool,
    pub(crate) group: Option<String>,
    pub(crate) max_loans: Option<u32>,
}

/// An edit of a member. `None` leaves a field as it is, and `Some(None)` clears it.
#[derive(Debug)]
pub(crate) struct MemberChanges {
    pub(crate) name: Option<String>,
    pub(crate) email: Option<Option<String>>,
    pub(crate) active: Option<bool>,
    pub(crate) group: Option<Option<String>>,
    pub(crate) max_loans: Option<Option<u32>>,
}

impl Member {
    pub(crate) fn edited(self, changes: MemberChanges) -> Self {
        Self {
            id: self.id,
            name: changes.name.unwrap_or(self.name),
            email: changes.email.unwrap_or(self.email),
            active: changes.active.unwrap_or(self.active),
            group: changes.group.unwrap_or(self.group),
            max_loans: changes.max_loans.unwrap_or(self.max_loans),
        }
    }

    /// Whether the member, who has the books `held`, may not have another copy of this one.
    pub(crate) fn has_enough_of(&self, book_id: i64, held: &[i64]) -> bool {
        self.max_loans.is_none() && held.contains(&book_id)
    }
}

/// A search for members.
#[derive(Debug)]
pub(crate) struct MemberQuery(Vec<String>);

impl MemberQuery {
    /// Words are read as in a search for books. An email address is taken whole, and must match
    /// from its start, or `ann@` would find `joann@` too.
    pub(crate) fn parse(q: &str) -> Result<Self, Invalid> {
        let query = Query::parse(q)?;
        let folded = fold(q);
        if folded.find('@') > Some(0) && !folded.contains(' ') {
            return Ok(Self(vec![format!(" {folded}")]));
        }
        if query.terms().len() > MAX_TERMS {
            return Err(Invalid::new(
                "q",
                format!("must be at most {MAX_TERMS} words"),
            ));
        }
        Ok(Self(query.terms().into()))
    }

    /// What must occur in a member's [`search_text`].
    pub(crate) fn terms(&self) -> &[String] {
        &self.0
    }
}

/// All that a member is found by, with a space before and after each word.
pub(crate) fn search_text(name: &str, email: Option<&str>, group: Option<&str>) -> String {
    let words = |text| {
        let Words { joined, parts } = Words::of(text);
        format!(" {joined}{parts}")
    };
    let email = email.unwrap_or_default();
    let address = Words::of(email).joined;
    let group = group.map(words).unwrap_or_default();
    format!("{}{group} {} {address} ", words(name), fold(email))
}

pub(crate) fn name(text: &str) -> Result<String, Invalid> {
    field::required_text("name", text, MAX_NAME_CHARS)
}

pub(crate) fn group(text: &str) -> Result<Option<String>, Invalid> {
    field::optional_text("group", text, MAX_GROUP_CHARS)
}

pub(crate) fn max_loans(value: i64) -> Result<u32, Invalid> {
    field::within("maxLoans", value, LOAN_LIMITS)
}

/// Checks only the outline of an address, since nothing but a delivery can prove one.
pub(crate) fn email(text: &str) -> Result<Option<String>, Invalid> {
    let Some(email) = field::optional_text("email", text, MAX_EMAIL_CHARS)? else {
        return Ok(None);
    };
    let is_part =
        |part: &str| !part.is_empty() && !part.contains(|c: char| c == '@' || c.is_whitespace());
    match email.split_once('@') {
        Some((local, domain)) if is_part(local) && is_part(domain) => Ok(Some(email)),
        _ => Err(Invalid::new("email", "must look like name@example.org")),
    }
}
