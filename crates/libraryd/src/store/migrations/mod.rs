//! The schema, as numbered steps. A released step is never edited: add the next one.

use super::driver::Dialect;
use super::transaction::Exclusive;
use super::value::params;
use super::{Error, Transaction};

struct Migration {
    sqlite: &'static str,
    postgres: &'static str,
    /// Whether search texts must be worked out anew, which SQL cannot do.
    reindexes: bool,
}

macro_rules! migration {
    ($name:literal) => {
        Migration {
            sqlite: include_str!(concat!("sqlite/", $name, ".sql")),
            postgres: include_str!(concat!("postgres/", $name, ".sql")),
            reindexes: false,
        }
    };
}

const MIGRATIONS: &[Migration] = &[
    migration!("0001_catalogue"),
    migration!("0002_lending"),
    migration!("0003_paging"),
    migration!("0004_erasure"),
    Migration {
        reindexes: true,
        ..migration!("0005_desk")
    },
    migration!("0006_groups"),
];

pub(super) const LATEST: i64 = MIGRATIONS.len() as i64;
/// The version of the first release.
pub(super) const FIRST_RELEASED: i64 = 3;
/// Before this version, SQLite's files were made readable to all.
pub(super) const FIRST_PRIVATE: i64 = 4;

impl Transaction {
    /// Applies the steps up to `target` that the database lacks, all or none. Returns the version
    /// that it had.
    pub(super) fn migrate_to(&mut self, target: i64) -> Result<i64, Error> {
        self.exclusively(Exclusive::Migration)?;
        self.script("CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY)")?;
        let found = self.schema_version()?;
        let mut reindex = false;
        for (version, migration) in (1..=target).zip(MIGRATIONS).skip(found as usize) {
            self.script(match self.dialect() {
                Dialect::Sqlite => migration.sqlite,
                Dialect::Postgres => migration.postgres,
            })?;
            self.execute(
                "INSERT INTO schema_migrations (version) VALUES ($1)",
                params![version],
            )?;
            reindex |= migration.reindexes;
        }
        // Last, since this code knows only the newest schema. A new database has nothing to index.
        if reindex && found > 0 {
            tracing::info!("upgrading the database: building the search index anew");
            self.reindex_books()?;
            self.reindex_members()?;
        }
        Ok(found)
    }

    /// Fails if it is newer than this build knows.
    pub(super) fn schema_version(&mut self) -> Result<i64, Error> {
        let sql = "SELECT coalesce(max(version), 0) FROM schema_migrations";
        match self.one(sql, &[])? {
            found @ ..=LATEST => Ok(found),
            found => Err(Error::NewerSchema {
                found,
                known: LATEST,
            }),
        }
    }

    /// The names of the tables, whoever made them.
    pub(super) fn tables(&mut self) -> Result<Vec<String>, Error> {
        let sql = match self.dialect() {
            Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
            Dialect::Postgres => {
                "SELECT tablename::text FROM pg_tables WHERE schemaname = ANY (current_schemas(false))"
            }
        };
        self.all(sql, &[])
    }
}
