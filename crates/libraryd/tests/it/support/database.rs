//! An empty database of either kind, and a way to reach behind the service's back.

use libraryd::domain::{Paging, Query};
use libraryd::store::{Database, Store};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, NoTls};

use super::cluster::Cluster;

pub(crate) enum TestDatabase {
    Sqlite(TempDir),
    Postgres(Cluster),
}

impl TestDatabase {
    pub(crate) fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub(crate) fn postgres() -> Self {
        Self::Postgres(Cluster::new())
    }

    /// The value for `LIBRARYD_DATABASE`.
    pub(crate) fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => folder.path().join("test.db").display().to_string(),
            Self::Postgres(cluster) => cluster.url(),
        }
    }

    pub(crate) fn open(&self) -> Store {
        self.url().parse::<Database>().unwrap().open().unwrap()
    }

    /// The titles on the first page of a search.
    pub(crate) fn titles(&self, q: &str) -> Vec<String> {
        let query = Query::parse(q).unwrap();
        let page = self.open().search(&query, Paging::default()).unwrap();
        page.items.into_iter().map(|book| book.title).collect()
    }

    /// Whether `text` is anywhere in SQLite's files, or in a dump of PostgreSQL.
    pub(crate) fn holds(&self, text: &str) -> bool {
        let bytes = match self {
            Self::Sqlite(folder) => {
                let files = std::fs::read_dir(folder).unwrap();
                let read = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
                read.collect::<Vec<_>>().concat()
            }
            Self::Postgres(cluster) => cluster.dump(),
        };
        memchr::memmem::find(&bytes, text.as_bytes()).is_some()
    }

    /// Picks the SQL for this kind of database.
    pub(crate) fn either<T>(&self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
        }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        let Self::Postgres(cluster) = self else {
            panic!("SQLite has no server")
        };
        cluster
    }

    /// Makes the next book's id the one after `last`.
    pub(crate) fn skip_book_ids(&self, last: u32) {
        self.sql().run(&self.either(
            format!("UPDATE sqlite_sequence SET seq = {last} WHERE name = 'books'"),
            format!("SELECT setval('books_id_seq', {last})"),
        ));
    }

    /// Makes every write wait until the result is dropped. Reads go on.
    pub(crate) fn hold_writes(&self) -> Sql {
        let sql = self.sql();
        sql.run(self.either(
            "BEGIN IMMEDIATE",
            "BEGIN; LOCK books, members, loans IN EXCLUSIVE MODE",
        ));
        sql
    }

    /// Makes reads wait too. SQLite allows that only before a server's first request.
    pub(crate) fn hold_everything(&self) -> Sql {
        let sql = self.sql();
        sql.run(self.either(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE",
            "BEGIN; LOCK books, blocks, members, loans, schema_migrations",
        ));
        sql
    }

    /// Makes the SQL that adds a member called `slow` run for hours.
    pub(crate) fn slow_down_one_member(&self) {
        self.sql().run(self.either(
            "CREATE TRIGGER slow AFTER INSERT ON members WHEN new.name = 'slow' BEGIN
                 SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n);
             END",
            "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(9999); RETURN NULL; END';
             CREATE TRIGGER slow AFTER INSERT ON members FOR EACH ROW WHEN (new.name = 'slow') EXECUTE FUNCTION slow()",
        ));
    }

    pub(crate) fn sql(&self) -> Sql {
        match self {
            Self::Sqlite(_) => Sql::Sqlite(rusqlite::Connection::open(self.url()).unwrap()),
            Self::Postgres(cluster) => {
                let runtime = Builder::new_current_thread().enable_all().build().unwrap();
                let (client, connection) = runtime
                    .block_on(tokio_postgres::connect(&cluster.url(), NoTls))
                    .unwrap();
                runtime.spawn(connection);
                Sql::Postgres(client, runtime)
            }
        }
    }
}

/// A connection of the test's own. Dropping it releases its locks.
pub(crate) enum Sql {
    Sqlite(rusqlite::Connection),
    Postgres(Client, Runtime),
}

impl Sql {
    #[track_caller]
    pub(crate) fn run(&self, script: &str) {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(script).unwrap(),
            Self::Postgres(client, runtime) => {
                runtime.block_on(client.batch_execute(script)).unwrap()
            }
        }
    }

    /// The first column of each row.
    #[track_caller]
    pub(crate) fn ints(&self, query: &str) -> Vec<i64> {
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(query).unwrap();
                statement
                    .query_map((), |row| row.get(0))
                    .unwrap()
                    .map(Result::unwrap)
                    .collect()
            }
            Self::Postgres(client, runtime) => {
                runtime.block_on(client.query_scalar(query, &[])).unwrap()
            }
        }
    }

    /// How many rows `FROM rows` selects.
    #[track_caller]
    pub(crate) fn count(&self, rows: &str) -> i64 {
        self.ints(&format!("SELECT count(*) FROM {rows}"))[0]
    }
}
