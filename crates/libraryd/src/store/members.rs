//! The `members` table.

use super::transaction::Record;
use super::value::{FromRow, Row, params};
use super::{Error, Transaction};
use crate::domain::member::{Member, NewMember};
use crate::domain::{Page, Paging};

impl Record for Member {
    const TABLE: &str = "members";
    const COLUMNS: &str = "id, name, email, active";
}

impl FromRow for Member {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            name: row.take(),
            email: row.take(),
            active: row.take(),
        }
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

    pub(crate) fn members(&mut self, paging: Paging) -> Result<Page<Member>, Error> {
        self.list(&[], &[], paging)
    }

    pub(crate) fn insert_member(&mut self, member: &NewMember) -> Result<Member, Error> {
        let id = self.one(
            "INSERT INTO members (name, email, active) VALUES ($1, $2, $3) RETURNING id",
            params![&*member.name, member.email.as_deref(), member.active],
        )?;
        self.get(id)
    }

    pub(crate) fn update_member(&mut self, member: &Member) -> Result<(), Error> {
        self.execute(
            "UPDATE members SET name = $2, email = $3, active = $4 WHERE id = $1",
            params![
                member.id,
                &*member.name,
                member.email.as_deref(),
                member.active
            ],
        )
    }
}
