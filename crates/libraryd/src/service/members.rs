//! The members.

use super::{Command, Error, Receipt, Service};
use crate::domain::member::{Member, MemberChanges, MemberQuery, NewMember};
use crate::domain::{Denied, Page, Paging};

impl Service {
    pub(crate) async fn members(
        &self,
        query: MemberQuery,
        paging: Paging,
    ) -> Result<Page<Member>, Error> {
        self.read("list_members", move |tx| Ok(tx.members(&query, paging)?))
            .await
    }

    pub(crate) async fn member(&self, id: i64) -> Result<Member, Error> {
        self.read("get_member", move |tx| {
            Ok(tx.member(id)?.ok_or(Denied::MemberNotFound)?)
        })
        .await
    }

    pub(crate) async fn add_member(
        &self,
        command: Command,
        member: NewMember,
    ) -> Result<Receipt, Error> {
        self.write_once("add_member", command, move |tx, _| {
            Ok(tx.insert_member(&member)?)
        })
        .await
    }

    pub(crate) async fn edit_member(
        &self,
        command: Command,
        id: i64,
        changes: MemberChanges,
    ) -> Result<Receipt, Error> {
        self.write_once("edit_member", command, move |tx, _| {
            let member = tx
                .lock_member(id)?
                .ok_or(Denied::MemberNotFound)?
                .edited(changes);
            tx.update_member(&member)?;
            Ok(member)
        })
        .await
    }

    pub(crate) async fn erase_member(&self, command: Command, id: i64) -> Result<Receipt, Error> {
        self.write_once("erase_member", command, move |tx, _| {
            tx.lock_member(id)?.ok_or(Denied::MemberNotFound)?;
            if !tx.books_held_by(id)?.is_empty() {
                return Err(Denied::MemberHasLoans.into());
            }
            Ok(tx.erase_member(id)?)
        })
        .await
    }
}
