//! The SQLite driver.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, ffi, params_from_iter};

use super::Error;
use super::bulk::numbered;
use super::driver::{Access, Dialect, Driver};
use super::value::{Row, Value};

const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 67108864;
";
/// Virtual-machine steps between looks at the task's signal: some tens of microseconds.
const STEPS_PER_CHECK: i32 = 2_000;
const BUSY_PAUSE: Duration = Duration::from_millis(1);
/// The longest wait for another process's lock, where no deadline ends it sooner.
const BUSY_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Sqlite(Connection);

impl Sqlite {
    /// Makes an empty file, unless there is one.
    pub(super) fn create(path: &Path) -> Result<(), Error> {
        Connection::open(path).map(drop).map_err(classify)
    }

    /// A file that has gone is an outage. An empty one in its place would pass for the library.
    pub(super) fn connect(path: &Path) -> Result<Self, Error> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        let connection = Connection::open_with_flags(path, flags).map_err(classify)?;
        connection.busy_timeout(Duration::ZERO).map_err(classify)?;
        connection.set_prepared_statement_cache_capacity(64);
        while_busy(|| connection.execute_batch(SETTINGS))?;
        Ok(Self(connection))
    }

    /// A progress handler asks about the task that is running now. `sqlite3_interrupt` would be lost
    /// if it came early, and would hit the next task's query if it came late.
    fn set_interruptible(&mut self, on: bool) -> Result<(), Error> {
        let handler = on.then_some(|| sluicegate::current().is_cancelled());
        self.0
            .progress_handler(STEPS_PER_CHECK, handler)
            .map_err(classify)
    }

    fn rows(&self, sql: &str, params: &[Value<'_>]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.0.prepare_cached(sql)?;
        // To SQLite `$2` is only a name, whose position is wherever it first occurs.
        for position in 1..=statement.parameter_count() {
            let param = statement
                .parameter_name(position)
                .and_then(|name| params.get(name[1..].parse::<usize>().ok()? - 1));
            let param = param.ok_or_else(|| rusqlite::Error::InvalidParameterName(sql.into()))?;
            statement.raw_bind_parameter(position, param)?;
        }
        let width = statement.column_count();
        statement
            .raw_query()
            .mapped(|row| (0..width).map(|index| column(row, index)).collect())
            .collect()
    }
}

impl Driver for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&mut self, access: Access) -> Result<(), Error> {
        let begin = match access {
            Access::Read => "BEGIN",
            // A transaction that starts by reading cannot wait for the write lock later.
            Access::Write => "BEGIN IMMEDIATE",
        };
        self.query(begin, &[])?;
        self.set_interruptible(true)
    }

    fn query(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Row>, Error> {
        while_busy(|| self.rows(sql, params))
    }

    fn append(&mut self, into: &str, width: usize, values: &[Value<'_>]) -> Result<(), Error> {
        let sql = format!("INSERT INTO {into} VALUES ({})", numbered("?", width));
        let mut insert = self.0.prepare_cached(&sql).map_err(classify)?;
        for row in values.chunks(width) {
            insert.execute(params_from_iter(row)).map_err(classify)?;
        }
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<(), Error> {
        self.0.execute_batch(sql).map_err(classify)
    }

    fn commit(&mut self) -> Result<(), Error> {
        // An interrupted COMMIT can report failure after it has taken effect.
        self.set_interruptible(false)?;
        self.rows("COMMIT", &[])
            .map(drop)
            .map_err(|error| match error.sqlite_error_code() {
                // After a failed sync, the log may still reach the disk.
                Some(ErrorCode::SystemIoFailure) => Error::OutcomeUnknown(error.to_string()),
                _ => classify(error),
            })
    }

    fn rollback(&mut self) -> Result<(), Error> {
        self.set_interruptible(false)?;
        // Some errors, an interrupted write among them, have already rolled back.
        if !self.0.is_autocommit() {
            self.rows("ROLLBACK", &[]).map_err(classify)?;
        }
        Ok(())
    }
}

/// Waits for another connection's lock in short pauses, since nothing can end SQLite's own wait.
fn while_busy<T>(mut attempt: impl FnMut() -> rusqlite::Result<T>) -> Result<T, Error> {
    let mut busy_since = None;
    loop {
        match attempt() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && busy_since.get_or_insert_with(Instant::now).elapsed() < BUSY_PATIENCE =>
            {
                sluicegate::current()
                    .sleep(BUSY_PAUSE)
                    .map_err(|_| Error::Interrupted)?;
            }
            result => return result.map_err(classify),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Int(int) => int.to_sql(slot),
            Self::Text(text) => text.to_sql(slot),
            Self::Bytes(bytes) => bytes.to_sql(slot),
            Self::Ints(_) | Self::Blobs(_) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

fn column(row: &rusqlite::Row<'_>, index: usize) -> rusqlite::Result<Value<'static>> {
    Ok(match row.get_ref(index)? {
        ValueRef::Text(_) => row.get::<_, String>(index)?.into(),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
        _ => Value::Int(row.get(index)?),
    })
}

fn classify(error: rusqlite::Error) -> Error {
    let text = error.to_string();
    let Some(failure) = error.sqlite_error() else {
        return Error::Statement(text);
    };
    match failure.code {
        ErrorCode::OperationInterrupted => Error::Interrupted,
        _ if failure.extended_code.get() == ffi::SQLITE_CONSTRAINT_UNIQUE => Error::Duplicate(text),
        ErrorCode::CannotOpen
        | ErrorCode::DatabaseBusy
        | ErrorCode::DatabaseCorrupt
        | ErrorCode::DiskFull
        | ErrorCode::FileLockingProtocolFailed
        | ErrorCode::NotADatabase
        | ErrorCode::OutOfMemory
        | ErrorCode::PermissionDenied
        | ErrorCode::ReadOnly
        | ErrorCode::SystemIoFailure => Error::Unavailable(text),
        _ => Error::Statement(text),
    }
}
