//! The library's objects and rules. Nothing here does I/O or reads a clock.

pub(crate) mod book;
mod denied;
mod field;
mod fold;
mod isbn;
pub(crate) mod loan;
pub(crate) mod member;
mod page;
mod query;
mod suggestion;
mod words;

pub(crate) use book::NameHash;
pub use book::{Book, NewBook};
pub(crate) use denied::Denied;
pub use field::Invalid;
pub use fold::fold;
pub use isbn::{Isbn, IsbnError};
pub use page::{Page, Paging};
pub use query::Query;
pub(crate) use suggestion::{Matches, Mistyped};
pub(crate) use words::{TITLE_END, is_invisible};
pub use words::{Words, search_text};
