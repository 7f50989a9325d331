//! What each database does on its own, in a database beside libraryd's.

use std::fs::File;
use std::path::Path;

use libraryd::domain::{Query, Words, search_text};

use crate::setup::Setup;

const TABLE: &str = "title TEXT, author TEXT, isbn BIGINT, year INT, copies INT";
/// What finds a book by its ISBN, or by its title and author.
const KEYS: &str = "CREATE INDEX by_isbn ON loaded (isbn) WHERE isbn IS NOT NULL;
    CREATE INDEX by_name ON loaded (title, author)";

pub(crate) enum Peer {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

impl Peer {
    pub(crate) fn connect(setup: &Setup, database: &str) -> anyhow::Result<Self> {
        let (mut peer, settings) = if setup.postgres.is_some() {
            let client = postgres::Client::connect(database, postgres::NoTls)?;
            let settings = "SET maintenance_work_mem = '256MB'; SET jit = off";
            (Self::Postgres(Box::new(client)), settings)
        } else {
            let settings = "PRAGMA cache_size = -262144; PRAGMA temp_store = MEMORY";
            (
                Self::Sqlite(rusqlite::Connection::open(database)?),
                settings,
            )
        };
        peer.script(settings)?;
        Ok(peer)
    }

    pub(crate) fn script(&mut self, sql: &str) -> anyhow::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(sql)?,
            Self::Postgres(client) => client.batch_execute(sql)?,
        }
        Ok(())
    }

    /// Loads the file in one transaction, and then builds the B-trees.
    pub(crate) fn load(&mut self, file: &Path) -> anyhow::Result<()> {
        self.script(&format!("BEGIN; CREATE TABLE loaded ({TABLE})"))?;
        self.copy("loaded", 5, File::open(file)?)?;
        self.script(&format!("{KEYS}; COMMIT"))
    }

    /// Builds the database's own index for substrings.
    pub(crate) fn index_text(&mut self) -> anyhow::Result<()> {
        self.script(match self {
            Self::Sqlite(_) => {
                "CREATE VIRTUAL TABLE by_text USING fts5
                     (title, author, content = loaded, tokenize = trigram, detail = none);
                 INSERT INTO by_text (by_text) VALUES ('rebuild')"
            }
            Self::Postgres(_) => {
                "CREATE EXTENSION pg_trgm;
                 CREATE INDEX by_text ON loaded
                     USING gin ((title || ' ' || coalesce(author, '')) gin_trgm_ops)"
            }
        })
    }

    /// Fills the table that [`Self::scan`] reads: only ids and text, folded in advance.
    pub(crate) fn prepare_scan(&mut self, books: &mut Self) -> anyhow::Result<()> {
        let sql = "SELECT id, title, coalesce(author, '') FROM books ORDER BY id";
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(["id", "title", "text"])?;
        let mut write = |id: i64, title: String, author: String| {
            let text = search_text(&title, Some(&author)).replace('\n', " ");
            csv.serialize((id, Words::of(&title).split_article().1, text))
        };
        match books {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(sql)?;
                let mut rows = statement.query([])?;
                while let Some(row) = rows.next()? {
                    write(row.get(0)?, row.get(1)?, row.get(2)?)?;
                }
            }
            Self::Postgres(client) => {
                for row in client.query(sql, &[])? {
                    write(row.get(0), row.get(1), row.get(2))?;
                }
            }
        }
        self.script("BEGIN; CREATE TABLE folded (id INTEGER PRIMARY KEY, title TEXT, text TEXT)")?;
        self.copy("folded", 3, &csv.into_inner()?[..])?;
        self.script("COMMIT")?;
        self.script("VACUUM")?;
        self.script("ANALYZE")
    }

    /// The ids on the first page, ranked as libraryd ranks them. It counts nothing.
    pub(crate) fn scan(&mut self, query: &Query) -> anyhow::Result<Vec<i64>> {
        // The generated text has no `%` or `_` to escape, and folding takes out its quotes.
        let all = |space: &str| {
            let like = |term| format!("text LIKE '%{space}{term}{space}%'");
            Vec::from_iter(query.terms().iter().map(like)).join(" AND ")
        };
        let (article, q) = query.title();
        let article = article.map_or("TRUE".into(), |word| format!("text LIKE '% {word} %'"));
        let parts = all("");
        let words = all(" ");
        let sql = format!(
            "SELECT id FROM folded WHERE {parts}
             ORDER BY CASE
                 WHEN title = '{q}' AND {article} THEN 0
                 WHEN title LIKE '{q} %' AND {article} THEN 1
                 WHEN {words} THEN 2
                 WHEN title LIKE '{q}%' AND {article} THEN 3
                 ELSE 4
             END, id
             LIMIT 20"
        );
        Ok(match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(&sql)?;
                let ids = statement.query_map([], |row| row.get(0))?;
                ids.collect::<Result<_, _>>()?
            }
            Self::Postgres(client) => {
                let rows = client.query_typed(&sql, &[])?;
                rows.iter().map(|row| row.get::<_, i32>(0).into()).collect()
            }
        })
    }

    /// `COPY` on PostgreSQL; on SQLite, the prepared `INSERT` that its shell's `.import` runs.
    fn copy(
        &mut self,
        table: &str,
        width: usize,
        mut csv: impl std::io::Read,
    ) -> anyhow::Result<()> {
        match self {
            Self::Sqlite(connection) => {
                let slots = vec!["?"; width].join(", ");
                let mut insert =
                    connection.prepare(&format!("INSERT INTO {table} VALUES ({slots})"))?;
                let mut reader = csv::Reader::from_reader(csv);
                let mut record = csv::StringRecord::new();
                while reader.read_record(&mut record)? {
                    let cells = record.iter().map(|cell| (!cell.is_empty()).then_some(cell));
                    insert.execute(rusqlite::params_from_iter(cells))?;
                }
            }
            Self::Postgres(client) => {
                let mut copy = client.copy_in(&format!(
                    "COPY {table} FROM STDIN (FORMAT csv, HEADER, FREEZE)"
                ))?;
                std::io::copy(&mut csv, &mut copy)?;
                copy.finish()?;
            }
        }
        Ok(())
    }
}
