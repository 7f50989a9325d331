//! All that differs between the two databases' client libraries.

use std::time::Duration;

use super::Error;
use super::value::{Row, Value};

/// How long past a request's deadline the answer to its COMMIT is awaited.
pub(crate) const COMMIT_PATIENCE: Duration = Duration::from_secs(2);

/// For the few statements that cannot be shared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Ends a SELECT so that replicas doing the same job each take different rows.
    pub(super) fn skip_locked(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => "FOR UPDATE SKIP LOCKED",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// Every statement sees the same snapshot.
    Read,
    /// Every statement sees all that was committed before it.
    Write,
}

/// A connection. Dropping it rolls back its transaction.
///
/// Every call but `commit` and `rollback` stops when the current task is signalled.
pub(super) trait Driver: Send {
    fn dialect(&self) -> Dialect;

    fn begin(&mut self, access: Access) -> Result<(), Error>;

    /// Runs one statement, in which `$1` stands for `params[0]`.
    fn query(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Row>, Error>;

    /// Inserts at least one row of `width` values, in the quickest way that the database has.
    /// `into` is a table with its list of columns.
    fn append(&mut self, into: &str, width: usize, values: &[Value<'_>]) -> Result<(), Error>;

    /// Runs several statements that have no parameters.
    fn script(&mut self, sql: &str) -> Result<(), Error>;

    /// Fails if the database takes no writes at all, as a standby does not.
    fn check_writable(&mut self) -> Result<(), Error>;

    /// Outside a transaction: leaves nothing that was deleted in files that are ours to look after.
    fn rewrite(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error>;

    /// After an error here, the connection must not be used again.
    fn rollback(&mut self) -> Result<(), Error>;
}
