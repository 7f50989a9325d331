//! Reading a table a page at a time, in order of id.

use super::transaction::Record;
use super::value::{Value, params};
use super::{Error, Transaction, blocks};
use crate::domain::{Book, Page, Paging};

/// Where a page starts.
enum Start {
    /// After so many rows.
    After(i64),
    /// At the row that has so many after it.
    Before(i64),
}

impl Transaction {
    /// A page of the rows that meet all `conditions`.
    pub(super) fn list<T: Record>(
        &mut self,
        conditions: &[&str],
        params: &[Value<'_>],
        paging: Paging,
    ) -> Result<Page<T>, Error> {
        if conditions.is_empty() {
            // A scan counts a whole table sooner than an index does.
            self.plan_each_statement()?;
        }
        let count = format!("SELECT count(*) FROM {} {}", T::TABLE, filter(conditions));
        let total: i64 = self.one(&count, params)?;
        // From the nearer end, so that the newest rows are as quick to reach as the oldest.
        let start = match (paging.offset(), total - 1 - paging.offset()) {
            (_, ..0) => return Ok(paging.of(Vec::new(), total)),
            (before, after) if before <= after => Start::After(before),
            (_, after) => Start::Before(after),
        };
        Ok(paging.of(self.page(conditions, params, start, paging)?, total))
    }

    /// A page of the whole catalogue, and its number of books.
    pub(super) fn list_books(&mut self, paging: Paging) -> Result<(Vec<Book>, i64), Error> {
        let blocks = self.blocks()?;
        let total = blocks.iter().map(|(_, books)| books).sum();
        let mut skipped = paging.offset();
        for (block, books) in blocks {
            if skipped < books {
                let first = blocks::id(block, 0);
                let start = Start::After(skipped);
                let items = self.page(&["id >= $1"], params![first], start, paging)?;
                return Ok((items, total));
            }
            skipped -= books;
        }
        Ok((Vec::new(), total))
    }

    fn page<T: Record>(
        &mut self,
        conditions: &[&str],
        params: &[Value<'_>],
        start: Start,
        paging: Paging,
    ) -> Result<Vec<T>, Error> {
        let table = T::TABLE;
        let columns = T::COLUMNS;
        let (order, skipped) = match start {
            Start::After(rows) => ("ASC", rows),
            Start::Before(rows) => ("DESC", rows),
        };
        let offset = params.len() + 1;
        let limit = params.len() + 2;
        // Skipping ids alone computes no column for the rows that are not on the page.
        let from_start = format!(
            "id >= (SELECT id FROM {table} {} ORDER BY id {order} LIMIT 1 OFFSET ${offset})",
            filter(conditions)
        );
        let filter = filter(&[&[&*from_start], conditions].concat());
        let sql = format!("SELECT {columns} FROM {table} {filter} ORDER BY id LIMIT ${limit}");
        self.all(&sql, &[params, params![skipped, paging.size()]].concat())
    }
}

fn filter(conditions: &[&str]) -> String {
    match conditions {
        [] => String::new(),
        _ => format!("WHERE {}", conditions.join(" AND ")),
    }
}
