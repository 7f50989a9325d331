//! A transaction, and the shapes of statement that the other files build on.

use super::connection::Connection;
use super::driver::{Access, Dialect, Driver};
use super::value::{FromRow, Row, Value, params};
use super::{Error, postgres};

/// An open transaction. Its statements are in the files named for their tables.
///
/// Writers lock rows in one order, so that they cannot deadlock: idempotency key, member, book, then
/// loan or the catalogue's lock.
pub(crate) struct Transaction {
    driver: Connection,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Open,
    Failed,
    Committed,
}

/// A table whose rows are read whole, as `Self`.
pub(super) trait Record: FromRow {
    const TABLE: &str;
    /// In the order in which `from_row` takes them.
    const COLUMNS: &str;
    /// The condition under which a row counts as being there.
    const EXISTS: &str = "TRUE";
}

/// Work that only one connection may do at a time. The numbers are PostgreSQL advisory locks.
#[derive(Clone, Copy)]
#[repr(i64)]
pub(super) enum Exclusive {
    Migration = i64::from_be_bytes(*b"libraryM"),
    /// Adding, editing or deleting books, which share the rows of the search index.
    Catalogue = i64::from_be_bytes(*b"libraryC"),
    /// A whole import, from reading the catalogue to its last write.
    Import = i64::from_be_bytes(*b"libraryI"),
}

impl Transaction {
    pub(super) fn begin(mut driver: Connection, access: Access) -> Result<Self, Error> {
        driver.begin(access)?;
        Ok(Self {
            driver,
            state: State::Open,
        })
    }

    pub(super) fn commit(&mut self) -> Result<(), Error> {
        // PostgreSQL would roll back, and report success.
        if self.state == State::Failed {
            return Err(Error::Statement("COMMIT after a failed statement".into()));
        }
        // Either the caller has already been told that nothing changed, or from here on it waits
        // for the real result.
        sluicegate::current()
            .commit()
            .map_err(|_| Error::Interrupted)?;
        self.driver.commit()?;
        self.state = State::Committed;
        Ok(())
    }

    /// Rolls back what is not committed, and returns the connection if it is fit for more.
    pub(super) fn finish(mut self) -> Option<Connection> {
        (self.state == State::Committed || self.driver.rollback().is_ok()).then_some(self.driver)
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.driver.dialect()
    }

    pub(super) fn attempt<T>(
        &mut self,
        statement: impl FnOnce(&mut dyn Driver) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = if sluicegate::current().is_cancelled() {
            Err(Error::Interrupted)
        } else {
            statement(&mut *self.driver)
        };
        result.inspect_err(|_| self.state = State::Failed)
    }

    pub(super) fn script(&mut self, sql: &str) -> Result<(), Error> {
        self.attempt(|driver| driver.script(sql))
    }

    pub(super) fn rows(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Row>, Error> {
        self.attempt(|driver| driver.query(sql, params))
    }

    pub(super) fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<(), Error> {
        self.rows(sql, params).map(drop)
    }

    pub(super) fn all<T: FromRow>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<Vec<T>, Error> {
        Ok(self
            .rows(sql, params)?
            .iter_mut()
            .map(T::from_row)
            .collect())
    }

    pub(super) fn optional<T: FromRow>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<Option<T>, Error> {
        Ok(self.all(sql, params)?.pop())
    }

    pub(super) fn one<T: FromRow>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<T, Error> {
        self.optional(sql, params)?
            .ok_or_else(|| Error::Statement(format!("no row from {sql}")))
    }

    pub(super) fn find<T: Record>(&mut self, id: i64) -> Result<Option<T>, Error> {
        self.optional(&select_by_id::<T>(), params![id])
    }

    /// Reads a row that is known to exist.
    pub(super) fn get<T: Record>(&mut self, id: i64) -> Result<T, Error> {
        self.one(&select_by_id::<T>(), params![id])
    }

    /// Reads a row, and keeps other writers from it until the transaction ends.
    pub(super) fn lock<T: Record>(&mut self, id: i64) -> Result<Option<T>, Error> {
        // A writer on SQLite holds the whole database. On PostgreSQL, the read is a statement of
        // its own: one that has waited for a lock still sees other tables as they were before.
        if self.dialect() == Dialect::Postgres {
            let sql = format!("SELECT id FROM {} WHERE id = $1 FOR UPDATE", T::TABLE);
            if self.optional::<i64>(&sql, params![id])?.is_none() {
                return Ok(None);
            }
        }
        self.find(id)
    }

    /// Waits until no other transaction is doing `work`.
    pub(super) fn exclusively(&mut self, work: Exclusive) -> Result<(), Error> {
        match self.dialect() {
            Dialect::Sqlite => Ok(()),
            Dialect::Postgres => self.execute(
                "SELECT 1 FROM pg_advisory_xact_lock($1)",
                params![work as i64],
            ),
        }
    }

    /// For a connection that writes in bulk. In SQLite's default 2 MB, the pages of an index would
    /// be written out and read back several times.
    pub(crate) fn use_large_cache(&mut self) -> Result<(), Error> {
        match self.dialect() {
            Dialect::Sqlite => self.script("PRAGMA cache_size = -32768"),
            Dialect::Postgres => Ok(()),
        }
    }

    /// PostgreSQL plans a statement once, as index look-ups. One that may read many rows needs this
    /// first, to be planned for its actual values.
    pub(super) fn plan_each_statement(&mut self) -> Result<(), Error> {
        match self.dialect() {
            Dialect::Sqlite => Ok(()),
            Dialect::Postgres => self.script(postgres::PLAN_EACH),
        }
    }
}

fn select_by_id<T: Record>() -> String {
    let columns = T::COLUMNS;
    let table = T::TABLE;
    let exists = T::EXISTS;
    format!("SELECT {columns} FROM {table} WHERE id = $1 AND {exists}")
}
