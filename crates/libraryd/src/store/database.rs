//! Where the data lives.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::connection::{Connection, Connections};
use super::driver::{Access, Driver};
use super::migrations::{FIRST_PRIVATE, FIRST_RELEASED, LATEST};
use super::sqlite::Sqlite;
use super::transaction::Exclusive;
use super::value::params;
use super::{Error, Store, Transaction, postgres, sqlite};

/// A SQLite file or a PostgreSQL server, parsed from a path or a `postgres://` URL. Neither its
/// printed forms nor its parse errors show a password.
#[derive(Clone)]
pub struct Database(Location, Arc<Connections>);

#[derive(Clone)]
enum Location {
    Sqlite(Arc<sqlite::Place>, Access),
    Postgres(Arc<postgres::Server>),
}

impl Database {
    /// Connects, and brings the schema up to date. It blocks, so keep it out of async code.
    pub fn open(&self) -> Result<Store, Error> {
        self.path().map(sqlite::create).transpose()?;
        let mut store = Store::new(self.clone());
        let found = store.write(|tx| tx.migrate_to(LATEST))?;
        if let (Some(path), 1..FIRST_PRIVATE) = (self.path(), found) {
            sqlite::make_private(path);
        }
        Ok(store)
    }

    /// Connects without creating or upgrading anything, to read books or to copy. `None` if there
    /// is no library there yet.
    pub(crate) fn inspect(&self) -> Result<Option<Store>, Error> {
        if self.path().is_some_and(|path| !path.exists()) {
            return Ok(None);
        }
        let mut source = self.clone();
        if let Location::Sqlite(_, access) = &mut source.0 {
            *access = Access::Read;
        }
        let mut store = Store::new(source);
        let version = store.read(|tx| {
            if tx.tables()?.iter().any(|name| name == "schema_migrations") {
                return tx.schema_version();
            }
            Ok(0)
        })?;
        Ok((version >= FIRST_RELEASED).then_some(store))
    }

    /// Like [`inspect`](Self::inspect), for a library that must exist.
    pub(crate) fn existing(&self) -> Result<Store, Error> {
        let missing = || Error::Unsuitable(format!("there is no library in {self}"));
        self.inspect()?.ok_or_else(missing)
    }

    /// Waits until no other import is running, and keeps others waiting until the result is dropped.
    /// `on_wait` is called first if there is one.
    pub(crate) fn lock_imports(&self, on_wait: impl FnOnce()) -> Result<Box<dyn Send>, Error> {
        if let Some(path) = self.path() {
            return Ok(Box::new(sqlite::lock_imports(path, on_wait)?));
        }
        // A transaction's lock, unlike a session's, also works through a connection pooler.
        let mut tx = Transaction::begin(self.connect()?, Access::Write)?;
        tx.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
        let attempt = "SELECT pg_try_advisory_xact_lock($1)::int";
        if !tx.one::<bool>(attempt, params![Exclusive::Import as i64])? {
            on_wait();
            tx.exclusively(Exclusive::Import)?;
        }
        Ok(Box::new(tx))
    }

    pub(super) fn sqlite(path: &Path) -> Self {
        let place = Arc::new(sqlite::Place::new(path));
        Self(Location::Sqlite(place, Access::Write), Arc::default())
    }

    /// The file, if this is SQLite.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.0 {
            Location::Sqlite(place, _) => Some(&place.path),
            Location::Postgres(_) => None,
        }
    }

    /// How many connections can usefully write at once.
    pub(crate) fn writers(&self) -> usize {
        match self.0 {
            Location::Sqlite(..) => 1,
            Location::Postgres(_) => 3,
        }
    }

    /// The connections made through this value and its clones.
    pub(crate) fn connections(&self) -> &Connections {
        &self.1
    }

    pub(super) fn connect(&self) -> Result<Connection, Error> {
        Connection::count(self.driver(), &self.1)
    }

    fn driver(&self) -> Result<Box<dyn Driver>, Error> {
        Ok(match &self.0 {
            Location::Sqlite(place, Access::Write) => Box::new(Sqlite::connect(place)?),
            Location::Sqlite(place, Access::Read) => Box::new(Sqlite::connect_to_read(place)?),
            Location::Postgres(server) => Box::new(postgres::Postgres::connect(server)?),
        })
    }
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            Ok(Self(
                Location::Postgres(Arc::new(text.parse()?)),
                Arc::default(),
            ))
        } else if text.contains("://") || text.contains("password=") {
            Err("must be the path of a SQLite file or a postgres:// URL".into())
        } else if text.is_empty() || text == ":memory:" || text.starts_with("file:") {
            // SQLite reads these as private databases or as options, not as the name of a file.
            Err("must be the plain path of a file, which all workers can open".into())
        } else {
            Ok(Self::sqlite(text.as_ref()))
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Sqlite(place, _) => place.path.display().fmt(f),
            Location::Postgres(server) => server.fmt(f),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
