//! Where the data lives.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use super::connection::{Connection, Connections};
use super::driver::Driver;
use super::{Error, Store, Transaction, postgres, sqlite};

/// A SQLite file or a PostgreSQL server, parsed from a path or a `postgres://` URL. Neither its
/// printed forms nor its parse errors show a password.
#[derive(Clone)]
pub struct Database(Location, Arc<Connections>);

#[derive(Clone)]
enum Location {
    Sqlite(PathBuf),
    Postgres(Arc<postgres::Server>),
}

impl Database {
    /// Connects, and brings the schema up to date. It blocks, so keep it out of async code.
    pub fn open(&self) -> Result<Store, Error> {
        if let Location::Sqlite(path) = &self.0 {
            sqlite::Sqlite::create(path)?;
        }
        let mut store = Store::new(self.clone());
        store.write(Transaction::migrate)?;
        Ok(store)
    }

    /// How many connections can usefully write at once.
    pub(crate) fn writers(&self) -> usize {
        match self.0 {
            Location::Sqlite(_) => 1,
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
            Location::Sqlite(path) => Box::new(sqlite::Sqlite::connect(path)?),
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
            Ok(Self(Location::Sqlite(text.into()), Arc::default()))
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Sqlite(path) => path.display().fmt(f),
            Location::Postgres(server) => server.fmt(f),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
