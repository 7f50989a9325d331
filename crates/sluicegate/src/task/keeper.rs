//! How a handle reaches whoever keeps its task.

use crate::decide::Ticket;
use crate::engine::Hooks;
use crate::{Cancel, Panic};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, Weak};

/// Whoever keeps a task on behalf of its handle.
pub(crate) trait Keeper: Send + Sync {
    fn cancel(&self, ticket: Ticket) -> Cancel;

    /// Runs the task here, if it is queued and this thread is one of its pool's workers (P10).
    fn help(&self, ticket: Ticket);

    fn hooks(&self) -> &Hooks;
}

/// A handle's way to its keeper.
///
/// Most handles are joined and never need it, yet counting a reference would be a sixth of their
/// cost. So one that has no reference to spare carries a number, and looks the keeper up.
pub(crate) enum Address {
    Held(Arc<dyn Keeper>),
    Listed(u64),
}

static DIRECTORY: RwLock<BTreeMap<u64, Weak<dyn Keeper>>> = RwLock::new(BTreeMap::new());

impl Address {
    /// `None` if the keeper has gone, in which case all its tasks have outcomes.
    pub(super) fn visit<T>(&self, errand: impl FnOnce(&dyn Keeper) -> T) -> Option<T> {
        match self {
            Self::Held(keeper) => Some(errand(&**keeper)),
            Self::Listed(number) => {
                let keeper = DIRECTORY
                    .read()
                    .unwrap_or_else(PoisonError::into_inner)
                    .get(number)?
                    .upgrade()?;
                Some(errand(&*keeper))
            }
        }
    }

    /// [`Hooks::contain`], which looks the keeper up only if there is a panic to report.
    #[inline]
    pub(super) fn contain(&self, code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
            let panic = Panic::new(payload, None);
            let told = self.visit(|keeper| keeper.hooks().report(&panic));
            told.unwrap_or_else(|| Hooks::of_a_dropped_pool().report(&panic));
        }
    }
}

/// A keeper's entry in the directory.
pub(crate) struct Listing(u64);

impl Listing {
    pub(crate) fn new(keeper: Weak<dyn Keeper>) -> Self {
        static LISTED: AtomicU64 = AtomicU64::new(0);
        let number = LISTED.fetch_add(1, Ordering::Relaxed);
        DIRECTORY
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(number, keeper);
        Self(number)
    }

    #[inline]
    pub(crate) fn address(&self) -> Address {
        Address::Listed(self.0)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        DIRECTORY
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&self.0);
    }
}
