//! Changes that a client can safely send again.

use jiff::Timestamp;
use serde::Serialize;

use super::{Error, Service};
use crate::domain::loan::Loan;
use crate::domain::member::Member;
use crate::domain::{Book, Denied};
use crate::store::{Claim, Transaction};

/// Who asks for a change.
#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(crate) request_id: String,
    pub(crate) idempotency: Option<Idempotency>,
}

#[derive(Debug, Clone)]
pub(crate) struct Idempotency {
    pub(crate) key: String,
    /// Equal for two requests only if they ask for the same thing.
    pub(crate) fingerprint: String,
}

/// The object that a change produced, as it was then.
#[derive(Debug)]
pub(crate) struct Receipt {
    pub(crate) json: String,
    /// Whether an earlier request made the change.
    pub(crate) replayed: bool,
}

/// What a change gives back.
pub(super) trait Outcome: Serialize {
    /// The member whose name it holds, and whose erasure must therefore reach it.
    fn member_id(&self) -> Option<i64> {
        None
    }
}

impl Outcome for () {}

impl Outcome for Book {}

impl Outcome for Member {
    fn member_id(&self) -> Option<i64> {
        Some(self.id)
    }
}

impl Outcome for Loan {
    fn member_id(&self) -> Option<i64> {
        Some(self.member_id)
    }
}

impl Service {
    /// Writes, unless the command's key has been used. The key and the result commit with the change,
    /// so no crash can leave one without the other. `change` is given the request's id.
    pub(super) async fn write_once<T, F>(
        &self,
        label: &'static str,
        command: Command,
        change: F,
    ) -> Result<Receipt, Error>
    where
        T: Outcome,
        F: FnOnce(&mut Transaction, &str) -> Result<T, Error> + Send + 'static,
    {
        self.write(label, move |tx| {
            if let Some(Idempotency { key, fingerprint }) = &command.idempotency {
                match tx.claim_key(key, fingerprint, Timestamp::now())? {
                    Claim::Fresh => {}
                    Claim::Repeat(json) => {
                        return Ok(Receipt {
                            json,
                            replayed: true,
                        });
                    }
                    Claim::Reused => return Err(Denied::IdempotencyKeyReused.into()),
                    Claim::Erased => return Err(Denied::MemberNotFound.into()),
                }
            }
            let object = change(tx, &command.request_id)?;
            let json = serde_json::to_string(&object).expect("the domain's objects are valid JSON");
            if let Some(Idempotency { key, .. }) = &command.idempotency {
                tx.save_response(key, &json, object.member_id())?;
            }
            Ok(Receipt {
                json,
                replayed: false,
            })
        })
        .await
    }
}
