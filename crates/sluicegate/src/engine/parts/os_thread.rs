//! Finds out whether a thread computes, for a pool that sizes itself.
//!
//! Linux shows whether a thread is *runnable*: on a CPU, or waiting for one. Unlike CPU time, that
//! tells a blocked task from one that other threads, other processes or a quota keep off the CPUs.
//! Elsewhere every task counts as blocked.

use std::fs;

/// A thread, as the operating system knows it.
#[derive(Clone, Copy)]
pub(crate) struct OsThread(u32);

impl OsThread {
    pub(crate) fn current() -> Option<Self> {
        let path = fs::read_link("/proc/thread-self").ok()?;
        Some(Self(path.file_name()?.to_str()?.parse().ok()?))
    }

    pub(crate) fn is_runnable(self) -> bool {
        let stat = fs::read(format!("/proc/self/task/{}/stat", self.0));
        stat.is_ok_and(|stat| state_in(&stat) == Some(b'R'))
    }
}

/// The state follows the thread's name, which is in brackets and may hold any byte.
fn state_in(stat: &[u8]) -> Option<u8> {
    let end_of_name = stat.iter().rposition(|byte| *byte == b')')?;
    stat.get(end_of_name + 2).copied()
}

#[cfg(all(test, not(sluicegate_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_state_is_read_past_any_name() {
        assert_eq!(state_in(b"7 (a) S (\xff) R 1 7 7 0"), Some(b'R'));
        assert_eq!(state_in(b"7 (a)"), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_thread_is_runnable_until_it_blocks() {
        assert!(OsThread::current().unwrap().is_runnable());
        let (tell, told) = std::sync::mpsc::channel();
        let (_keep, never) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || (tell.send(OsThread::current()), never.recv()));
        let blocked = told.recv().unwrap().unwrap();
        assert!((0..1_000_000).any(|_| !blocked.is_runnable()));
    }
}
