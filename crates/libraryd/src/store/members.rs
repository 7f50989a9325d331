//! The `members` table.

use super::driver::Dialect;
use super::transaction::Record;
use super::value::{FromRow, Row, Value, params};
use super::{Error, Store, Transaction};
use crate::domain::member::{self, Member, MemberQuery, NewMember};
use crate::domain::{Page, Paging};

impl Record for Member {
    const TABLE: &str = "members";
    const COLUMNS: &str = "id, name, email, active, group_name, max_loans";
    const EXISTS: &str = "erased = 0";
}

impl FromRow for Member {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            name: row.take(),
            email: row.take(),
            active: row.take(),
            group: row.take(),
            max_loans: row.take(),
        }
    }
}

impl Store {
    /// The members whose names may still be somewhere in a SQLite file. Moving rows between pages
    /// leaves copies behind that no deletion reaches.
    pub(crate) fn unpurged(&mut self) -> Result<Vec<i64>, Error> {
        match self.database.path() {
            Some(_) => self.read(|tx| tx.all("SELECT id FROM members WHERE erased = 1", &[])),
            None => Ok(Vec::new()),
        }
    }

    /// Rewrites the file, and records that these members are gone from it.
    pub(crate) fn purge(&mut self, erased: &[i64]) -> Result<(), Error> {
        self.database.connect()?.rewrite()?;
        let sql = "UPDATE members SET erased = 2 WHERE id = $1";
        self.write(|tx| {
            erased
                .iter()
                .try_for_each(|&id| tx.execute(sql, params![id]))
        })
    }
}

impl Transaction {
    pub(crate) fn member(&mut self, id: i64) -> Result<Option<Member>, Error> {
        self.find(id)
    }

    /// Until the transaction ends, nobody else can lend to the member or edit them.
    pub(crate) fn lock_member(&mut self, id: i64) -> Result<Option<Member>, Error> {
        self.lock(id)
    }

    /// Those in whom every term is a word come first, then those in whom each starts one, then the
    /// rest, each by id.
    pub(crate) fn members(
        &mut self,
        query: &MemberQuery,
        paging: Paging,
    ) -> Result<Page<Member>, Error> {
        self.plan_each_statement()?;
        let terms = query.terms();
        if terms.is_empty() {
            return self.list(&[Member::EXISTS], &[], paging);
        }
        let position = match self.dialect() {
            Dialect::Sqlite => "instr",
            Dialect::Postgres => "strpos",
        };
        let all = |before: &str, after: &str| {
            let has = |n| format!("{position}(search_text, {before}${n}{after}) > 0");
            Vec::from_iter((1..=terms.len()).map(has)).join(" AND ")
        };
        // An erased member has no search text.
        let matches = format!("FROM members WHERE {}", all("", ""));
        let mut values = Vec::from_iter(terms.iter().map(|term| Value::from(term.as_str())));
        let total = self.one(&format!("SELECT count(*) {matches}"), &values)?;
        if paging.offset() >= total {
            return Ok(paging.of(Vec::new(), total));
        }
        values.extend([paging.size().into(), paging.offset().into()]);
        let sql = format!(
            "SELECT {} {matches} ORDER BY CASE WHEN {} THEN 0 WHEN {} THEN 1 ELSE 2 END, id
             LIMIT ${} OFFSET ${}",
            Member::COLUMNS,
            all("' ' || ", " || ' '"),
            all("' ' || ", ""),
            values.len() - 1,
            values.len(),
        );
        Ok(paging.of(self.all(&sql, &values)?, total))
    }

    pub(crate) fn insert_member(&mut self, new: &NewMember) -> Result<Member, Error> {
        let name = &*new.name;
        let email = new.email.as_deref();
        let group = new.group.as_deref();
        let text = member::search_text(name, email, group);
        let id = self.one(
            "INSERT INTO members (name, email, active, group_name, max_loans, search_text)
             VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
            params![name, email, new.active, group, new.max_loans, text],
        )?;
        self.get(id)
    }

    pub(crate) fn update_member(&mut self, new: &Member) -> Result<(), Error> {
        let name = &*new.name;
        let email = new.email.as_deref();
        let group = new.group.as_deref();
        let text = member::search_text(name, email, group);
        self.execute(
            "UPDATE members
             SET name = $2, email = $3, active = $4, group_name = $5, max_loans = $6, search_text = $7
             WHERE id = $1",
            params![new.id, name, email, new.active, group, new.max_loans, text],
        )
    }

    /// Takes the member's name, address and group out of every table.
    pub(crate) fn erase_member(&mut self, id: i64) -> Result<(), Error> {
        self.execute(
            "UPDATE members
             SET name = '', email = NULL, active = 0, group_name = NULL, max_loans = NULL,
                 search_text = '', erased = 1
             WHERE id = $1",
            params![id],
        )?;
        self.erase_from_responses(id)
    }

    /// Works out every member's search text anew.
    pub(super) fn reindex_members(&mut self) -> Result<(), Error> {
        let sql = format!(
            "SELECT {} FROM members WHERE id > $1 AND erased = 0 ORDER BY id LIMIT 1000",
            Member::COLUMNS
        );
        let mut after = 0;
        while let members = self.all::<Member>(&sql, params![after])?
            && let Some(last) = members.last()
        {
            after = last.id;
            members
                .iter()
                .try_for_each(|each| self.update_member(each))?;
        }
        Ok(())
    }
}
