//! What the metrics and the live page share in showing pools.

use crate::Handle;
use crate::admission::limits::UNBOUNDED;

/// Collects pools that will be told apart by name.
#[track_caller]
pub(crate) fn distinct(pools: impl IntoIterator<Item = Handle>) -> Vec<Handle> {
    let pools: Vec<_> = pools.into_iter().collect();
    for (index, pool) in pools.iter().enumerate() {
        let name = pool.name();
        assert!(
            pools[..index].iter().all(|other| other.name() != name),
            "two pools are named {name:?}; give each its own name"
        );
    }
    pools
}

/// `None` for the capacity or limit of a queue that has none.
pub(crate) fn bounded(places: usize) -> Option<usize> {
    (places != UNBOUNDED).then_some(places)
}
