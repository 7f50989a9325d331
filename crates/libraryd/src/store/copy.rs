//! Copying a whole database, within one kind of store or from one to the other.

use super::driver::Dialect;
use super::transaction::Exclusive;
use super::value::{Row, Value, params};
use super::{Database, Error, Store, Transaction, sqlite};

/// Every table but `schema_migrations`, each after those that it refers to. A table's first column
/// is its primary key.
const TABLES: [&str; 7] = [
    "books",
    "blocks",
    "postings",
    "members",
    "loans",
    "audit",
    "idempotency_keys",
];
const ROWS_AT_ONCE: usize = 1_000;

impl Database {
    /// Copies one snapshot of everything to a new SQLite file or an empty PostgreSQL database, all
    /// or nothing. The copy has this database's schema version, and this one is not changed.
    /// Returns each table with its number of rows.
    pub(crate) fn copy_to(&self, destination: &Self) -> Result<Vec<(&'static str, usize)>, Error> {
        let copy = |to: Self| {
            self.existing()?
                .read(|from| Store::new(to).write(|to| to.copy_from(from)))
        };
        match destination.path() {
            Some(path) => sqlite::create_whole(path, |draft| copy(Self::sqlite(draft))),
            None => copy(destination.clone()),
        }
    }
}

impl Transaction {
    fn copy_from(&mut self, from: &mut Self) -> Result<Vec<(&'static str, usize)>, Error> {
        self.exclusively(Exclusive::Migration)?;
        if let Some(table) = self.tables()?.first() {
            let reason = format!("the destination is not empty: it has the table {table:?}");
            return Err(Error::Unsuitable(reason));
        }
        self.migrate_to(from.schema_version()?)?;
        self.use_large_cache()?;
        let copy = |table| {
            let rows = self.copy_table(from, table)?;
            if table != "members" {
                return Ok((table, rows));
            }
            // An erased member keeps a row, but no name.
            let named: i64 = self.one("SELECT count(*) FROM members WHERE name <> ''", &[])?;
            Ok((table, named as usize))
        };
        TABLES.into_iter().map(copy).collect()
    }

    fn copy_table(&mut self, from: &mut Self, table: &str) -> Result<usize, Error> {
        let columns = from.columns(table)?;
        let names = Vec::from_iter(columns.iter().map(|(name, _)| name.as_str()));
        let key = names[0];
        let list = names.join(", ");
        let select = |filter: &str| {
            format!("SELECT {list} FROM {table} {filter} ORDER BY {key} LIMIT {ROWS_AT_ONCE}")
        };
        let into = format!("{table} ({list})");
        let next = select(&format!("WHERE {key} > $1"));

        let mut rows = from.rows(&select(""), &[])?;
        let mut copied = 0;
        while !rows.is_empty() {
            copied += rows.len();
            let typed = rows.into_iter().flat_map(Row::values);
            let values = Vec::from_iter(typed.zip(columns.iter().cycle()).map(with_type));
            self.attempt(|driver| driver.append(&into, names.len(), &values))?;
            rows = from.rows(&next, &values[values.len() - names.len()..][..1])?;
        }
        if key == "id"
            && let last @ 1.. = from.last_id(table)?
        {
            self.set_last_id(table, last)?;
        }
        if self.dialect() == Dialect::Postgres {
            // Until autovacuum does this, the planner knows nothing of the rows, and lists are slow.
            self.script(&format!("ANALYZE {table}"))?;
        }
        Ok(copied)
    }

    /// The name and type of each column.
    fn columns(&mut self, table: &str) -> Result<Vec<(String, String)>, Error> {
        let sql = match self.dialect() {
            Dialect::Sqlite => "SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY cid",
            Dialect::Postgres => {
                "SELECT attname::text, atttypid::regtype::text FROM pg_attribute
                 WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            }
        };
        self.all(sql, params![table])
    }
}

/// SQLite's NULL has no type, and PostgreSQL needs one.
fn with_type((value, (_, kind)): (Value<'static>, &(String, String))) -> Value<'static> {
    match value {
        Value::Int(None) if kind == "text" => Value::Text(None),
        value => value,
    }
}
