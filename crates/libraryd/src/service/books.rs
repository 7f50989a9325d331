//! The catalogue.

use super::{Command, Error, Receipt, Service};
use crate::domain::book::BookChanges;
use crate::domain::{Book, Denied, Invalid, Matches, NewBook, Paging, Query};
use crate::store;

impl Service {
    pub(crate) async fn search(&self, query: Query, paging: Paging) -> Result<Matches, Error> {
        self.read("search", move |tx| {
            let page = tx.search(&query, paging)?;
            // An empty page would say that there are no more matches.
            if page.total_capped && !query.is_empty() && paging.offset() >= Query::CAP {
                let reason = format!(
                    "a search reaches only its first {} matches; add a term",
                    Query::CAP
                );
                return Err(Invalid::new("page", reason).into());
            }
            let suggestion = if page.total == 0 {
                tx.suggest(&query)?
            } else {
                None
            };
            Ok(Matches { page, suggestion })
        })
        .await
    }

    pub(crate) async fn book(&self, id: i64) -> Result<Book, Error> {
        self.read("get_book", move |tx| {
            Ok(tx.book(id)?.ok_or(Denied::BookNotFound)?)
        })
        .await
    }

    pub(crate) async fn add_book(&self, command: Command, book: NewBook) -> Result<Receipt, Error> {
        self.write_once("add_book", command, move |tx, _| {
            Ok(tx.insert_book(book)?.ok_or(Denied::DuplicateIsbn)?)
        })
        .await
    }

    pub(crate) async fn edit_book(
        &self,
        command: Command,
        id: i64,
        changes: BookChanges,
    ) -> Result<Receipt, Error> {
        self.write_once("edit_book", command, move |tx, _| {
            let old = tx.lock_book(id)?.ok_or(Denied::BookNotFound)?;
            let new = old.clone().edited(changes)?;
            match tx.update_books(&[(&old, &new)]) {
                Ok(()) => Ok(new),
                Err(store::Error::Duplicate(_)) => Err(Denied::DuplicateIsbn.into()),
                Err(error) => Err(error.into()),
            }
        })
        .await
    }

    pub(crate) async fn delete_book(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        self.write_once("delete_book", command, move |tx, _| {
            let book = tx.lock_book(id)?.ok_or(Denied::BookNotFound)?;
            if tx.was_ever_lent(id)? {
                return Err(Denied::BookHasLoans.into());
            }
            Ok(tx.delete_book(&book)?)
        })
        .await
    }
}
