//! Ranked substring search.

mod keys;

use super::driver::Dialect;
use super::transaction::Record;
use super::value::{Value, params};
use super::{Error, Store, Transaction};
use crate::domain::{Book, Page, Paging, Query};
pub(super) use keys::{HEAD, HEAD_CHARS, Keys};

impl Store {
    /// A page of the books that match: the one with that ISBN, exact titles, titles that start with
    /// the query, then the rest, each by id. Pages that start past [`Query::CAP`] are empty, unless
    /// the query is.
    pub fn search(&mut self, query: &Query, paging: Paging) -> Result<Page<Book>, Error> {
        self.read(|tx| tx.search(query, paging))
    }
}

impl Transaction {
    pub(crate) fn search(&mut self, query: &Query, paging: Paging) -> Result<Page<Book>, Error> {
        let (items, found) = if query.is_empty() {
            let count = "SELECT count(*) FROM (SELECT 1 FROM books LIMIT $1) AS counted";
            (
                self.page("", &[], paging)?,
                self.one(count, params![Query::CAP + 1])?,
            )
        } else {
            self.ranked(query, paging)?
        };
        Ok(Page {
            total_capped: found > Query::CAP,
            ..paging.of(items, found.min(Query::CAP))
        })
    }

    /// The page, and the number of matches as far as it was counted.
    fn ranked(&mut self, query: &Query, paging: Paging) -> Result<(Vec<Book>, i64), Error> {
        let matches = Matches::new(query, self.dialect());
        let sql = format!(
            "SELECT {}, id {} LIMIT {}",
            Matches::RANK,
            matches.clauses,
            Query::CAP + 1
        );
        let mut ranked: Vec<(i64, i64)> = self.all(&sql, &matches.params)?;
        let mut found = ranked.len() as i64;

        let mut ids = if found <= Query::CAP {
            ranked.sort_unstable();
            ranked.into_iter().map(|(_, id)| id).collect()
        } else {
            self.best(&matches, paging.offset().min(Query::CAP) + paging.size())?
        };
        if let Some(isbn) = query.isbn()
            && let Some(id) =
                self.optional("SELECT id FROM books WHERE isbn = $1", params![isbn])?
        {
            let before = ids.len();
            ids.retain(|&other| other != id);
            found += i64::from(ids.len() == before);
            ids.insert(0, id);
        }

        if paging.offset() >= Query::CAP {
            return Ok((Vec::new(), found));
        }
        let page: Vec<_> = ids
            .into_iter()
            .skip(paging.offset() as usize)
            .take(paging.size() as usize)
            .collect();
        Ok((self.books_in_order(&page)?, found))
    }

    /// The first `wanted` ids when there are too many matches to sort, a rank at a time.
    fn best(&mut self, matches: &Matches<'_>, wanted: i64) -> Result<Vec<i64>, Error> {
        let head = format!("substr($1, 1, {HEAD_CHARS})");
        let rank = Matches::RANK;
        // `id + 0` keeps the planner from walking the whole table in order of id.
        let ranks = [
            format!("FROM books WHERE {HEAD} = {head} AND {rank} = 0 ORDER BY id + 0"),
            format!(
                "FROM books WHERE {HEAD} BETWEEN {head} AND {head} || '\u{10ffff}' AND {rank} = 1 ORDER BY id + 0"
            ),
            format!(
                "{} AND {rank} = 2 ORDER BY {}",
                matches.clauses, matches.order
            ),
        ];
        let mut ids = Vec::new();
        for rank in ranks {
            let missing = wanted - ids.len() as i64;
            if missing > 0 {
                ids.extend(self.all::<i64>(
                    &format!("SELECT id {rank} LIMIT {missing}"),
                    &matches.params,
                )?);
            }
        }
        Ok(ids)
    }

    fn books_in_order(&mut self, ids: &[i64]) -> Result<Vec<Book>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let slots: Vec<_> = (1..=ids.len()).map(|n| format!("${n}")).collect();
        let sql = format!(
            "SELECT {} FROM books WHERE id IN ({})",
            Book::COLUMNS,
            slots.join(", ")
        );
        let mut books: Vec<Book> =
            self.all(&sql, &ids.iter().map(|&id| id.into()).collect::<Vec<_>>())?;
        books.sort_by_key(|book| ids.iter().position(|&id| id == book.id));
        Ok(books)
    }

    /// Brings what is stored for search up to date with a new title or author.
    pub(super) fn reindex_book(&mut self, id: i64, keys: &Keys) -> Result<(), Error> {
        self.execute(
            "UPDATE books SET title_key = $2, author_key = $3, name_hash = $4 WHERE id = $1",
            params![id, &*keys.title, &*keys.author, keys.hash()],
        )?;
        let sql = match self.dialect() {
            Dialect::Sqlite => "UPDATE book_grams SET grams = $2 WHERE rowid = $1",
            Dialect::Postgres => "UPDATE books SET grams = string_to_array($2, ' ') WHERE id = $1",
        };
        self.execute(sql, params![id, keys.grams()])
    }
}

/// The SQL that selects the books with all of a query's terms.
struct Matches<'a> {
    /// FROM and WHERE.
    clauses: String,
    /// The id, as the column by which those clauses are cheapest to order.
    order: &'static str,
    /// The whole query, its grams, then each term.
    params: Vec<Value<'a>>,
}

impl<'a> Matches<'a> {
    const RANK: &'static str = "CASE WHEN title_key = $1 THEN 0 WHEN substr(title_key, 1, length($1)) = $1 THEN 1 ELSE 2 END";

    fn new(query: &'a Query, dialect: Dialect) -> Self {
        let terms = query.terms();
        let grams = keys::query_grams(&terms);
        let (source, order) = match dialect {
            _ if grams.is_empty() => ("books WHERE TRUE", "id"),
            Dialect::Sqlite => (
                "book_grams CROSS JOIN books ON id = book_grams.rowid WHERE book_grams MATCH $2",
                "book_grams.rowid",
            ),
            Dialect::Postgres => ("books WHERE grams @> string_to_array($2, ' ')", "id"),
        };
        let find = match dialect {
            Dialect::Sqlite => "instr",
            Dialect::Postgres => "strpos",
        };
        let mut clauses = format!("FROM {source}");
        let mut params = vec![query.text().into(), grams.into()];
        for term in terms {
            params.push(term.into());
            let n = params.len();
            clauses +=
                &format!(" AND ({find}(title_key, ${n}) > 0 OR {find}(author_key, ${n}) > 0)");
        }
        Self {
            clauses,
            order,
            params,
        }
    }
}
