//! The counters from which ids come. They never go back, so an id is never used twice.

use super::driver::Dialect;
use super::value::params;
use super::{Error, Transaction};

impl Transaction {
    /// The highest id that `table` has ever given out, or 0.
    pub(super) fn last_id(&mut self, table: &str) -> Result<i64, Error> {
        let sql = match self.dialect() {
            Dialect::Sqlite => {
                format!("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = '{table}'")
            }
            Dialect::Postgres => {
                format!("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {table}_id_seq")
            }
        };
        self.one(&sql, &[])
    }

    pub(super) fn set_last_id(&mut self, table: &str, id: i64) -> Result<(), Error> {
        match self.dialect() {
            Dialect::Sqlite => {
                self.execute(
                    "DELETE FROM sqlite_sequence WHERE name = $1",
                    params![table],
                )?;
                let sql = "INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)";
                self.execute(sql, params![table, id])
            }
            Dialect::Postgres => {
                self.execute(&format!("SELECT setval('{table}_id_seq', $1)"), params![id])
            }
        }
    }
}
