//! The keys that a pool remembers: all that have tasks, and a bounded number that have none.

use super::Flow;
use super::flow::FlowState;
use super::stats::FadingSum;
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
    pub(super) refusals: FadingSum,
    pub(super) run_time: FadingSum,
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

/// Each key has an index, which is its own for as long as it has a task queued or running.
pub(super) struct Keys {
    states: Vec<KeyState>,
    by_key: HashMap<Key, u32, BuildHasherDefault<StoredHash>>,
    /// Where the search for a key to forget goes on.
    hand: usize,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self {
            states: vec![KeyState::default()],
            by_key: HashMap::default(),
            hand: 0,
        }
    }

    pub(super) fn key_indices(&self) -> std::ops::Range<u32> {
        0..self.states.len() as u32
    }

    /// Gives `key` an index if it has none. No more than `active` keys have tasks.
    pub(super) fn index_of(&mut self, key: &Key, active: usize) -> u32 {
        if let Some(&key_index) = self.by_key.get(key) {
            // A needless write would take the cache line from the other workers.
            if !self[key_index].came_back {
                self[key_index].came_back = true;
            }
            return key_index;
        }
        // With most indices idle, the search takes a few steps on average.
        let key_index = if self.states.len() < room_for(active) {
            self.states.push(KeyState::default());
            self.states.len() as u32 - 1
        } else {
            self.forget_one(room_for(active))
        };
        self[key_index].key = Some(key.clone());
        self.by_key.insert(key.clone(), key_index);
        key_index
    }

    /// Gives back the indices that a crowd of keys has left, and says whether there were any.
    #[inline]
    pub(super) fn shrink(&mut self, active: usize) -> bool {
        let before = self.states.len();
        if before < 2 * room_for(active) {
            return false;
        }
        while self.states.len() > room_for(active)
            && let Some(state) = self.states.pop_if(|it| !it.is_active())
        {
            state.key.inspect(|key| _ = self.by_key.remove(key));
        }
        if self.states.capacity() > 4 * self.states.len() {
            self.states.shrink_to(2 * self.states.len());
            self.by_key.shrink_to(2 * self.states.len());
        }
        self.states.len() < before
    }

    /// The clock algorithm: keys that keep coming back outlast any number that come once. It keeps to
    /// the first so many `key_indices`, so that the others can be given back.
    fn forget_one(&mut self, key_indices: usize) -> u32 {
        loop {
            self.hand = if self.hand + 1 < key_indices {
                self.hand + 1
            } else {
                1
            };
            let state = &mut self.states[self.hand];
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

/// How many indices there may be while so many keys have tasks. One is for tasks with no key.
fn room_for(active: usize) -> usize {
    1 + IDLE_KEYS + 2 * active
}

impl Index<u32> for Keys {
    type Output = KeyState;

    fn index(&self, key_index: u32) -> &KeyState {
        &self.states[key_index as usize]
    }
}

impl IndexMut<u32> for Keys {
    fn index_mut(&mut self, key_index: u32) -> &mut KeyState {
        &mut self.states[key_index as usize]
    }
}

impl Index<Flow> for Keys {
    type Output = FlowState;

    fn index(&self, flow: Flow) -> &FlowState {
        &self[flow.key_index].flows[flow.rank()]
    }
}

impl IndexMut<Flow> for Keys {
    fn index_mut(&mut self, flow: Flow) -> &mut FlowState {
        &mut self[flow.key_index].flows[flow.rank()]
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
