//! The stress test's check that the tasks of a key keep to `max_per_key`.

use std::collections::HashMap;
use std::sync::Mutex;

/// Any thread may submit under these keys. Each client has one more of its own.
pub(super) const SHARED_KEYS: u64 = 2;

/// A task's key, and its number among the tasks that its submitter made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    pub(super) key: u64,
    pub(super) number: u64,
}

/// Faults are noted for later, because the pool would catch a panic in a task.
#[derive(Debug, Default)]
pub(super) struct Turns {
    pub(super) max_per_key: Option<usize>,
    keys: Mutex<HashMap<u64, KeyRecord>>,
}

#[derive(Debug, Default)]
struct KeyRecord {
    running: usize,
    most_running: usize,
    last_number: u64,
    overtaken: usize,
}

impl Turns {
    pub(super) fn start(&self, turn: Turn) {
        let mut keys = self.keys.lock().unwrap();
        let record = keys.entry(turn.key).or_default();
        record.running += 1;
        record.most_running = record.most_running.max(record.running);
        record.overtaken += usize::from(turn.number < record.last_number);
        record.last_number = turn.number;
    }

    pub(super) fn end(&self, turn: Turn) {
        self.keys
            .lock()
            .unwrap()
            .entry(turn.key)
            .or_default()
            .running -= 1;
    }

    pub(super) fn audit(&self) {
        for (&key, record) in self.keys.lock().unwrap().iter() {
            assert!(
                record.most_running <= self.max_per_key.unwrap_or(usize::MAX),
                "key {key}: {record:?}"
            );
            // Only a key with one submitter has an order that the test can know.
            if self.max_per_key == Some(1) && key >= SHARED_KEYS {
                assert_eq!(record.overtaken, 0, "key {key}");
            }
        }
    }
}
