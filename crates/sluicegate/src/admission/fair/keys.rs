//! The keys that a pool remembers: all that have tasks, and a bounded number that have none.

use super::Flow;
use super::flow::FlowState;
use super::stats::Usage;
use crate::key::Key;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::{Index, IndexMut};

/// No key is forgotten while there are fewer idle ones than this.
pub(super) const IDLE_KEYS: usize = 1024;

#[derive(Default)]
pub(super) struct KeyState {
    pub(super) key: Option<Key>,
    /// One for each priority.
    pub(super) flows: [FlowState; 3],
    pub(super) refusals: Usage,
    pub(super) run_time: Usage,
    /// Whether the key has come back since the search for one to forget last passed it.
    came_back: bool,
}

impl KeyState {
    fn is_active(&self) -> bool {
        self.flows.iter().any(FlowState::is_active)
    }

    pub(super) fn queued(&self) -> usize {
        self.flows.iter().map(|flow| flow.ids.len()).sum()
    }

    pub(super) fn running(&self) -> usize {
        self.flows.iter().map(|flow| flow.running).sum()
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.flows.iter().filter_map(|flow| flow.ids.first()).min()
    }
}

/// Each key has a slot, which is its own for as long as it has a task queued or running.
pub(super) struct Keys {
    slots: Vec<KeyState>,
    by_key: HashMap<Key, u32, BuildHasherDefault<StoredHash>>,
    /// Where the search for a key to forget goes on.
    hand: usize,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self {
            slots: vec![KeyState::default()],
            by_key: HashMap::default(),
            hand: 0,
        }
    }

    pub(super) fn slots(&self) -> std::ops::Range<u32> {
        0..self.slots.len() as u32
    }

    /// Gives `key` a slot if it has none. No more than `active` keys have tasks.
    pub(super) fn slot_of(&mut self, key: &Key, active: usize) -> u32 {
        if let Some(&slot) = self.by_key.get(key) {
            // A needless write would take the cache line from the other workers.
            if !self[slot].came_back {
                self[slot].came_back = true;
            }
            return slot;
        }
        // With most slots idle, the search takes a few steps on average.
        let slot = if self.slots.len() < slots_for(active) {
            self.slots.push(KeyState::default());
            self.slots.len() as u32 - 1
        } else {
            self.forget_one(slots_for(active))
        };
        self[slot].key = Some(key.clone());
        self.by_key.insert(key.clone(), slot);
        slot
    }

    /// Gives back the slots that a crowd of keys has left, and says whether there were any.
    #[inline]
    pub(super) fn shrink(&mut self, active: usize) -> bool {
        let before = self.slots.len();
        if before < 2 * slots_for(active) {
            return false;
        }
        while self.slots.len() > slots_for(active)
            && let Some(state) = self.slots.pop_if(|it| !it.is_active())
        {
            state.key.inspect(|key| _ = self.by_key.remove(key));
        }
        if self.slots.capacity() > 4 * self.slots.len() {
            self.slots.shrink_to(2 * self.slots.len());
            self.by_key.shrink_to(2 * self.slots.len());
        }
        self.slots.len() < before
    }

    /// The clock algorithm: keys that keep coming back outlast any number that come once. It keeps to
    /// the first so many `slots`, so that the others can be given back.
    fn forget_one(&mut self, slots: usize) -> u32 {
        loop {
            self.hand = if self.hand + 1 < slots {
                self.hand + 1
            } else {
                1
            };
            let state = &mut self.slots[self.hand];
            if std::mem::take(&mut state.came_back) || state.is_active() {
                continue;
            }
            if let Some(key) = state.key.take() {
                self.by_key.remove(&key);
            }
            state.flows.iter_mut().for_each(FlowState::reset);
            (state.refusals, state.run_time) = Default::default();
            return self.hand as u32;
        }
    }
}

/// How many slots there may be while so many keys have tasks. One is for tasks with no key.
fn slots_for(active: usize) -> usize {
    1 + IDLE_KEYS + 2 * active
}

impl Index<u32> for Keys {
    type Output = KeyState;

    fn index(&self, slot: u32) -> &KeyState {
        &self.slots[slot as usize]
    }
}

impl IndexMut<u32> for Keys {
    fn index_mut(&mut self, slot: u32) -> &mut KeyState {
        &mut self.slots[slot as usize]
    }
}

impl Index<Flow> for Keys {
    type Output = FlowState;

    fn index(&self, flow: Flow) -> &FlowState {
        &self[flow.slot].flows[flow.rank()]
    }
}

impl IndexMut<Flow> for Keys {
    fn index_mut(&mut self, flow: Flow) -> &mut FlowState {
        &mut self[flow.slot].flows[flow.rank()]
    }
}

/// Passes on the randomly seeded hash that a [`Key`] carries.
#[derive(Default)]
struct StoredHash(u64);

impl Hasher for StoredHash {
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key hashes as one u64");
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
