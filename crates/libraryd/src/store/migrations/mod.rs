//! The schema, as numbered steps. A released step is never edited: add the next one.

use super::driver::Dialect;
use super::transaction::Exclusive;
use super::value::params;
use super::{Error, Transaction};

struct Migration {
    sqlite: &'static str,
    postgres: &'static str,
}

macro_rules! migration {
    ($name:literal) => {
        Migration {
            sqlite: include_str!(concat!("sqlite/", $name, ".sql")),
            postgres: include_str!(concat!("postgres/", $name, ".sql")),
        }
    };
}

const MIGRATIONS: &[Migration] = &[
    migration!("0001_catalogue"),
    migration!("0002_lending"),
    migration!("0003_paging"),
];

impl Transaction {
    /// Applies the steps that the database lacks, all or none.
    pub(super) fn migrate(&mut self) -> Result<(), Error> {
        self.exclusively(Exclusive::Migration)?;
        self.script("CREATE TABLE IF NOT EXISTS schema_migrations (version BIGINT PRIMARY KEY)")?;
        let (found, known) = (self.schema_version()?, MIGRATIONS.len() as i64);
        if found > known {
            return Err(Error::NewerSchema { found, known });
        }
        for (version, migration) in (1_i64..)
            .zip(MIGRATIONS)
            .filter(|(version, _)| *version > found)
        {
            self.script(match self.dialect() {
                Dialect::Sqlite => migration.sqlite,
                Dialect::Postgres => migration.postgres,
            })?;
            self.execute(
                "INSERT INTO schema_migrations (version) VALUES ($1)",
                params![version],
            )?;
        }
        Ok(())
    }

    pub(crate) fn schema_version(&mut self) -> Result<i64, Error> {
        self.one(
            "SELECT coalesce(max(version), 0) FROM schema_migrations",
            &[],
        )
    }
}
