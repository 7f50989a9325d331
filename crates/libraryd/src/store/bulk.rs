//! One statement for many rows of parameters.
//!
//! SQLite runs it once for each row, which costs it little. PostgreSQL gets the columns as arrays,
//! in one round trip.

use super::driver::Dialect;
use super::value::{FromRow, Value};
use super::{Error, Transaction};

impl Transaction {
    /// Runs `select` for each row of parameters, and returns all that it finds, in any order.
    pub(super) fn select_each<'a, T: FromRow, const N: usize>(
        &mut self,
        select: &str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<Vec<T>, Error> {
        // OFFSET keeps the planner from turning the look-ups into a join that scans the table.
        let for_arrays = format!(
            "SELECT found.* FROM unnest({}) AS given ({}), LATERAL ({} OFFSET 0) AS found",
            numbered("$", N),
            numbered("p", N),
            select.replace('$', "p"),
        );
        self.each(select, &for_arrays, rows)
    }

    /// Inserts new rows. `into` is a table with its list of columns.
    pub(super) fn append<'a, const N: usize>(
        &mut self,
        into: &str,
        rows: impl Iterator<Item = [Value<'a>; N]>,
    ) -> Result<(), Error> {
        let rows = Vec::from_iter(rows);
        if rows.is_empty() {
            return Ok(());
        }
        self.attempt(|driver| driver.append(into, N, rows.as_flattened()))
    }

    /// Inserts rows, some of which may exist. `on_conflict` is the rest of that clause.
    pub(super) fn upsert_all<'a, const N: usize>(
        &mut self,
        into: &str,
        on_conflict: &str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<(), Error> {
        let slots = numbered("$", N);
        let insert =
            |rows| format!("INSERT INTO {into} {rows} ({slots}) ON CONFLICT {on_conflict}");
        let for_row = insert("VALUES");
        let for_arrays = insert("SELECT * FROM unnest");
        self.each::<i64, N>(&for_row, &for_arrays, rows).map(drop)
    }

    /// Deletes the rows in which `column` has one of `values`.
    pub(super) fn delete_all(
        &mut self,
        table: &str,
        column: &str,
        values: impl Iterator<Item = i64>,
    ) -> Result<(), Error> {
        let for_row = format!("DELETE FROM {table} WHERE {column} = $1");
        let for_arrays = format!("DELETE FROM {table} WHERE {column} = ANY ($1)");
        let rows = values.map(|value| [value.into()]);
        self.each::<i64, 1>(&for_row, &for_arrays, rows).map(drop)
    }

    fn each<'a, T: FromRow, const N: usize>(
        &mut self,
        for_row: &str,
        for_arrays: &str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = rows.into_iter().peekable();
        let mut found = Vec::new();
        match (self.dialect(), rows.peek()) {
            (_, None) => {}
            (Dialect::Sqlite, _) => {
                for row in rows {
                    found.append(&mut self.all(for_row, &row)?);
                }
            }
            (Dialect::Postgres, Some(first)) => {
                let mut arrays = first.each_ref().map(empty_array);
                for row in rows {
                    arrays.iter_mut().zip(row).for_each(push);
                }
                found = self.all(for_arrays, &arrays)?;
            }
        }
        Ok(found)
    }
}

/// Such as `$1, $2, $3`.
pub(super) fn numbered(prefix: &str, count: usize) -> String {
    Vec::from_iter((1..=count).map(|n| format!("{prefix}{n}"))).join(", ")
}

fn empty_array<'a>(element: &Value<'_>) -> Value<'a> {
    match element {
        Value::Int(_) => Value::Ints(Vec::new()),
        _ => Value::Blobs(Vec::new()),
    }
}

fn push<'a>(pair: (&mut Value<'a>, Value<'a>)) {
    match pair {
        (Value::Ints(array), Value::Int(int)) => array.push(int),
        (Value::Blobs(array), Value::Bytes(bytes)) => array.push(bytes),
        _ => unreachable!("a column holds only integers or only bytes"),
    }
}
