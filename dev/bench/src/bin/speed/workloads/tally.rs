//! Knowing when tasks without handles have all run.
//!
//! A shared counter would cost more than the fastest pools do, and a last task proves nothing
//! where workers overtake each other. So each thread counts on a cache line of its own, and the
//! counts are added up only at the end.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

type Count = Arc<CachePadded<AtomicU64>>;

static COUNTS: Mutex<Vec<Count>> = Mutex::new(Vec::new());

thread_local! {
    static COUNT: Count = {
        let count = Count::default();
        counts().push(Arc::clone(&count));
        count
    };
}

/// Counts one task. Only this thread writes its count, so no atomic addition is needed.
#[inline]
pub(super) fn tick() {
    COUNT.with(|count| count.store(count.load(Relaxed) + 1, Relaxed));
}

/// Starts counting from zero. No task may be running.
pub(super) fn reset() {
    let mut counts = counts();
    counts.retain(|count| Arc::strong_count(count) > 1);
    counts.iter().for_each(|count| count.store(0, Relaxed));
}

/// Returns once exactly `tasks` have been counted. It polls, so join a last task first.
pub(super) fn wait_for(tasks: u64) {
    let start = Instant::now();
    loop {
        let run: u64 = counts().iter().map(|count| count.load(Relaxed)).sum();
        if run == tasks {
            return;
        }
        let may_yet_finish = run < tasks && start.elapsed() < Duration::from_secs(10);
        assert!(may_yet_finish, "{run} runs of {tasks} tasks");
        thread::yield_now();
    }
}

fn counts() -> MutexGuard<'static, Vec<Count>> {
    COUNTS.lock().expect("no panic under this lock")
}
