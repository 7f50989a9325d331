//! The SQLite driver.

mod files;
mod place;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, ffi, params_from_iter};

use super::Error;
use super::bulk::numbered;
use super::driver::{Access, Dialect, Driver};
use super::value::{Row, Value};
pub(super) use files::{create, create_whole, lock_imports, make_private};
use place::Log;
pub(super) use place::Place;

/// `fullfsync` is for macOS, where a plain sync stops at the disk's cache.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 8388608;
";
/// SQLite opens the write-ahead log only at a connection's first read.
const FIRST_READ: &str = "SELECT 1 FROM sqlite_schema WHERE FALSE";
/// Virtual-machine steps between looks at the task's signal: some tens of microseconds.
const STEPS_PER_CHECK: i32 = 2_000;
const BUSY_PAUSE: Duration = Duration::from_millis(1);
/// The longest wait for another process's lock, where no deadline ends it sooner.
const BUSY_PATIENCE: Duration = Duration::from_secs(60);

/// The size of the write-ahead log past which a writer stops to let it start again.
const MAX_LOG_BYTES: u64 = 12 << 20;
/// How long it stops for readers, and how long it then leaves one that outlasts that, such as a backup.
const LOG_PATIENCE: Duration = Duration::from_millis(500);
const LOG_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Sqlite {
    /// Before the connection, so that it is dropped first.
    log: Arc<Log>,
    connection: Connection,
    place: Arc<Place>,
    leave_log_until: Instant,
}

impl Sqlite {
    pub(super) fn connect(place: &Arc<Place>) -> Result<Self, Error> {
        Self::with(place, || open(&place.path, SETTINGS))
    }

    /// Connects to a database that is only read, such as a backup on read-only media.
    pub(super) fn connect_to_read(place: &Arc<Place>) -> Result<Self, Error> {
        Self::with(place, || {
            open(&place.path, "").or_else(|error| {
                // Even a reader makes a -shm file. Where there is none and none can be made,
                // nobody else has the database open, so it can be read without locks.
                if !matches!(error, Error::Unavailable(_)) || place.beside("-shm").exists() {
                    return Err(error);
                }
                open_without_locks(&place.path, place.beside("-wal").exists())
            })
        })
    }

    fn with(
        place: &Arc<Place>,
        open: impl FnOnce() -> Result<Connection, Error>,
    ) -> Result<Self, Error> {
        let (connection, log) = place.connect(open)?;
        Ok(Self {
            log,
            connection,
            place: Arc::clone(place),
            leave_log_until: Instant::now(),
        })
    }

    /// SQLite starts its log again only at a moment when nobody is reading from it. Under constant
    /// reads, that moment comes only if writes pause until the readers have moved on.
    fn limit_log(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        let is_long = |log: fs::Metadata| log.len() > MAX_LOG_BYTES;
        if began < self.leave_log_until || !fs::metadata(&self.log.path).is_ok_and(is_long) {
            return Ok(());
        }
        while !self.empty_log()? {
            if began.elapsed() > LOG_PATIENCE || sluicegate::current().sleep(BUSY_PAUSE).is_err() {
                self.leave_log_until = Instant::now() + LOG_RETRY;
                break;
            }
        }
        Ok(())
    }

    /// Moves the log into the database and empties it, unless another connection is in the way.
    fn empty_log(&mut self) -> Result<bool, Error> {
        let mut rows = self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[])?;
        Ok(rows.iter_mut().all(|row| !row.take::<bool>()))
    }

    /// A progress handler asks about the task that is running now. `sqlite3_interrupt` would be lost
    /// if it came early, and would hit the next task's query if it came late.
    fn set_interruptible(&mut self, on: bool) -> Result<(), Error> {
        let handler = on.then_some(|| sluicegate::current().is_cancelled());
        self.connection
            .progress_handler(STEPS_PER_CHECK, handler)
            .map_err(classify)
    }

    fn rows(&self, sql: &str, params: &[Value<'_>]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql)?;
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
        self.place.check(&self.log)?;
        if access == Access::Write {
            self.limit_log()?;
        }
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
        let mut insert = self.connection.prepare_cached(&sql).map_err(classify)?;
        for row in values.chunks(width) {
            insert.execute(params_from_iter(row)).map_err(classify)?;
        }
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<(), Error> {
        self.connection.execute_batch(sql).map_err(classify)
    }

    fn check_writable(&mut self) -> Result<(), Error> {
        let is_read_only = self.connection.is_readonly(rusqlite::MAIN_DB);
        if is_read_only.map_err(classify)? {
            return Err(Error::Unavailable("the file is read-only".into()));
        }
        files::check_room(&self.place.path)
    }

    fn rewrite(&mut self) -> Result<(), Error> {
        while_busy(|| self.connection.execute_batch("VACUUM"))?;
        let began = Instant::now();
        while !self.empty_log()? {
            if began.elapsed() > BUSY_PATIENCE {
                return Err(Error::Unavailable(
                    "another process is still reading".into(),
                ));
            }
            std::thread::sleep(BUSY_PAUSE);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.place.check(&self.log)?;
        // An interrupted COMMIT can report failure after it has taken effect.
        self.set_interruptible(false)?;
        self.rows("COMMIT", &[])
            .map(drop)
            .map_err(|error| match error.sqlite_error_code() {
                // After a failed sync, the log may still reach the disk.
                Some(ErrorCode::SystemIoFailure) => Error::OutcomeUnknown(describe(&error)),
                _ => classify(error),
            })
    }

    fn rollback(&mut self) -> Result<(), Error> {
        self.set_interruptible(false)?;
        // Some errors, an interrupted write among them, have already rolled back.
        if !self.connection.is_autocommit() {
            self.rows("ROLLBACK", &[]).map_err(classify)?;
        }
        Ok(())
    }
}

/// A file that has gone is an outage. An empty one in its place would pass for the library.
fn open(path: &Path, settings: &str) -> Result<Connection, Error> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
    let connection = Connection::open_with_flags(path, flags).map_err(classify)?;
    connection.busy_timeout(Duration::ZERO).map_err(classify)?;
    connection.set_prepared_statement_cache_capacity(64);
    while_busy(|| connection.execute_batch(&format!("{settings}{FIRST_READ}")))?;
    Ok(connection)
}

/// An immutable database's log would be ignored. With a log, an exclusive connection keeps in memory
/// what would be in the -shm file.
fn open_without_locks(path: &Path, has_log: bool) -> Result<Connection, Error> {
    let options = match (has_log, cfg!(windows)) {
        (false, _) => "immutable=1",
        (true, false) => "vfs=unix-none",
        (true, true) => "vfs=win32-none",
    };
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{path}?mode=ro&{options}");
    open(uri.as_ref(), "PRAGMA locking_mode = EXCLUSIVE;")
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
                    .map_err(|_| Error::Stalled("another connection has locked it".into()))?;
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

/// SQLite says only "disk I/O error", for a full disk too. The call that failed has left its cause.
fn describe(error: &rusqlite::Error) -> String {
    let cause = io::Error::last_os_error();
    match error.sqlite_error_code() {
        Some(ErrorCode::SystemIoFailure) => format!("{error}: {cause}"),
        _ => error.to_string(),
    }
}

fn classify(error: rusqlite::Error) -> Error {
    let text = describe(&error);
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
