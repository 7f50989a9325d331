//! Those who wait for room in the pool, first come first served (P7).
//!
//! An async caller leaves its task in line, and whoever frees a place queues that task. So no place is
//! kept for a future that nobody polls. Any other waiter has the place reserved, is woken, and submits.

use crate::admission::gate::Reserved;
use crate::key::{Key, Priority};
use crate::queue::timers::TimerKey;
use crate::sync::parker::Wakeup;
use crate::task::{Facts, QueuedTask};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// They rise in the order of arrival, from 1.
pub(crate) type WaiterId = u64;

pub(crate) struct Waiter {
    pub(crate) key: Option<Key>,
    pub(crate) priority: Priority,
    pub(crate) facts: Facts,
    pub(crate) holds: Holds,
    /// The timer's entry that ends its wait.
    pub(crate) expiry: Option<TimerKey>,
    /// Its submitter counts those who wait by the references to this.
    pub(crate) _token: Option<Arc<()>>,
}

pub(crate) enum Holds {
    /// The way to wake a waiter who will submit its task itself.
    Wakeup(Wakeup),
    Task(QueuedTask),
}

#[derive(Default)]
pub(crate) struct Waiters {
    all: BTreeMap<WaiterId, Waiter>,
    /// A *line* is the waiters with one key and priority. They are served in order, and never hold up
    /// those of another line. None is empty.
    lines: HashMap<(Option<Key>, Priority), BTreeSet<WaiterId>>,
    /// For each priority, the first of each line.
    heads: [Heads; Priority::ALL.len()],
    /// Those for whom a place is reserved, and who have not yet come for it.
    reserved: BTreeMap<WaiterId, Reserved>,
    /// A blocked waiter among those. The next is served only after it, to keep their tasks in order.
    waking: Option<WaiterId>,
    /// Whether somebody must hear of each free place. If not, they hear once half the queue is free.
    is_urgent: bool,
    last_id: WaiterId,
}

#[derive(Default)]
struct Heads {
    /// Those that were refused for being of a heavy flow. While the first is, no other need ask.
    heavy: BTreeSet<WaiterId>,
    others: BTreeSet<WaiterId>,
}

impl Waiters {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// How many a newcomer with this key and priority would stand behind.
    #[inline]
    pub(crate) fn in_line(&self, key: Option<&Key>, priority: Priority) -> usize {
        if self.all.is_empty() {
            return 0;
        }
        let line = self.lines.get(&(key.cloned(), priority));
        line.map_or(0, BTreeSet::len)
    }

    /// Whether a worker that has freed a place must see to the waiters.
    #[inline]
    pub(crate) fn are_due(&self, is_queue_half_empty: bool) -> bool {
        !self.all.is_empty() && (self.is_urgent || is_queue_half_empty)
    }

    /// This lasts until nobody waits.
    pub(crate) fn make_urgent(&mut self) {
        self.is_urgent = true;
    }

    pub(crate) fn new_id(&mut self) -> WaiterId {
        self.last_id += 1;
        self.last_id
    }

    /// `id` must be the newest.
    pub(crate) fn insert(&mut self, id: WaiterId, waiter: Waiter) {
        let line = self.lines.entry((waiter.key.clone(), waiter.priority));
        let line = line.or_default();
        if line.is_empty() {
            self.heads[waiter.priority as usize].others.insert(id);
        }
        line.insert(id);
        self.all.insert(id, waiter);
    }

    pub(crate) fn get_mut(&mut self, id: WaiterId) -> Option<&mut Waiter> {
        self.all.get_mut(&id)
    }

    pub(crate) fn remove(&mut self, id: WaiterId) -> Option<Waiter> {
        let waiter = self.all.remove(&id)?;
        let name = (waiter.key.clone(), waiter.priority);
        let line = self.lines.get_mut(&name).expect("it is in line");
        line.remove(&id);
        let heads = &mut self.heads[waiter.priority as usize];
        if heads.others.remove(&id) || heads.heavy.remove(&id) {
            heads.others.extend(line.first());
        }
        if line.is_empty() {
            self.lines.remove(&name);
        }
        self.is_urgent &= !self.all.is_empty();
        Some(waiter)
    }

    /// Of the lines of one `priority`, the oldest first waiter that came `after` another.
    pub(crate) fn next(
        &self,
        priority: Priority,
        after: WaiterId,
        with_heavy: bool,
    ) -> Option<(WaiterId, &Waiter)> {
        if self.waking.is_some() {
            return None;
        }
        let heads = &self.heads[priority as usize];
        let first = |ids: &BTreeSet<WaiterId>| ids.range(after + 1..).next().copied();
        let heavy = if with_heavy {
            first(&heads.heavy)
        } else {
            None
        };
        let id = heavy.into_iter().chain(first(&heads.others)).min()?;
        Some((id, &self.all[&id]))
    }

    pub(crate) fn mark_heavy(&mut self, id: WaiterId, priority: Priority) {
        let heads = &mut self.heads[priority as usize];
        if heads.others.remove(&id) {
            heads.heavy.insert(id);
        }
    }

    /// Keeps a place for one who has left its line, and is about to get this `wakeup`.
    pub(crate) fn keep_place(&mut self, id: WaiterId, place: Reserved, wakeup: &Wakeup) {
        self.reserved.insert(id, place);
        self.waking = matches!(wakeup, Wakeup::Thread(_)).then_some(id);
    }

    /// The place that was kept for a waiter, if one was.
    pub(crate) fn take_place(&mut self, id: WaiterId) -> Option<Reserved> {
        self.waking.take_if(|waking| *waking == id);
        self.reserved.remove(&id)
    }
}
