//! The only part that knows SQL.
//!
//! Each statement is a method of a transaction, and runs on SQLite or PostgreSQL through a small
//! driver trait. Only a few are written for each. Every call blocks. Inside a pool's task it obeys
//! the task's signal and deadline, and elsewhere it runs to its end.

mod audit;
mod blocks;
mod books;
mod bulk;
mod catalogue;
mod connection;
mod copy;
mod database;
mod driver;
mod error;
mod idempotency;
mod lists;
mod loans;
mod members;
mod migrations;
mod postgres;
mod search;
mod sequences;
mod sqlite;
mod transaction;
mod value;

use connection::Connection;
pub use database::Database;
use driver::Access;
pub(crate) use driver::COMMIT_PATIENCE;
pub use error::Error;
pub(crate) use idempotency::Claim;
pub(crate) use transaction::Transaction;

/// One connection to a [`Database`]. It is made at first use, and again whenever it is lost.
///
/// ```
/// use libraryd::domain::{NewBook, Paging, Query};
/// use libraryd::store::Database;
///
/// let folder = tempfile::tempdir()?;
/// let database: Database = folder.path().join("books.db").to_string_lossy().parse()?;
/// let mut store = database.open()?;
///
/// let book = NewBook { title: "三体".into(), author: None, isbn: None, year: None, copies: 1 };
/// assert_eq!(store.add_books(&[book])?, 1);
/// assert_eq!(store.search(&Query::parse("体")?, Paging::default())?.total, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Store {
    database: Database,
    /// The connection, while it is between transactions.
    idle: Option<Connection>,
}

impl Store {
    pub(crate) fn new(database: Database) -> Self {
        Self {
            database,
            idle: None,
        }
    }

    /// Runs `work` on one snapshot of the database.
    pub(crate) fn read<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut tx = self.begin(Access::Read)?;
        let result = work(&mut tx);
        self.idle = tx.finish();
        result
    }

    /// Runs `work`, and commits if it succeeds. After any error but [`Error::OutcomeUnknown`],
    /// nothing has changed. A panic drops the connection, which rolls back too.
    pub(crate) fn write<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut tx = self.begin(Access::Write)?;
        let result = work(&mut tx).and_then(|value| {
            tx.commit()?;
            Ok(value)
        });
        self.idle = tx.finish();
        result
    }

    /// Whether the database answers, and would take a write.
    pub(crate) fn check(&mut self) -> Result<(), Error> {
        self.read(|tx| {
            tx.schema_version()?;
            tx.attempt(|driver| driver.check_writable())
        })
    }

    fn begin(&mut self, access: Access) -> Result<Transaction, Error> {
        if let Some(driver) = self.idle.take() {
            match Transaction::begin(driver, access) {
                // It died while idle, as in a restart. Nothing has run, so another can take over.
                Err(Error::Unavailable(_)) => {}
                result => return result,
            }
        }
        Transaction::begin(self.database.connect()?, access)
    }
}
