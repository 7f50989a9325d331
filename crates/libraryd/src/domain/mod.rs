//! The library's objects and rules. Nothing here does I/O or reads a clock.

pub mod book;
mod field;
mod fold;
mod isbn;

pub use book::NewBook;
pub use field::Invalid;
pub use fold::fold;
pub use isbn::{Isbn, IsbnError};
