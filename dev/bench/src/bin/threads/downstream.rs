//! Services that tasks call. They are models, in which real threads really sleep.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};

use crate::trial::{Job, Timer};

/// Servers with one line before them.
#[derive(Default)]
pub(crate) struct Servers {
    /// When each is next free.
    free_at: Mutex<Vec<f64>>,
}

impl Servers {
    /// Waits for the first of `count` servers, and uses it for `work`.
    pub(crate) fn call(&self, count: usize, work: f64, timer: Timer) {
        let mut free_at = self.free_at.lock().unwrap();
        free_at.resize(count, 0.0);
        let first = free_at.iter_mut().min_by(|a, b| a.total_cmp(b));
        let first = first.expect("there is a server");
        let done = first.max(timer.now()) + work;
        *first = done;
        drop(free_at);
        timer.sleep_until(done);
    }
}

pub(crate) fn sleep() -> Job {
    Arc::new(|timer, arrival| {
        timer.sleep(arrival.work);
        true
    })
}

/// As many servers as `count` gives for the time.
pub(crate) fn servers(count: impl Fn(f64) -> usize + Send + Sync + 'static) -> Job {
    let servers = Servers::default();
    Arc::new(move |timer, arrival| {
        servers.call(count(timer.now()), arrival.work, timer);
        true
    })
}

/// A service whose answer depends on how many calls it has, this one included. `slowdown` gives
/// the factor by which the call is slower, or `None` for a quick error.
fn by_callers(slowdown: impl Fn(f64) -> Option<f64> + Send + Sync + 'static) -> Job {
    let callers = AtomicUsize::new(0);
    Arc::new(move |timer, arrival| {
        let slowdown = slowdown((callers.fetch_add(1, Relaxed) + 1) as f64);
        if let Some(slowdown) = slowdown {
            timer.sleep(arrival.work * slowdown);
        }
        callers.fetch_sub(1, Relaxed);
        if slowdown.is_none() {
            timer.sleep(0.05);
        }
        slowdown.is_some()
    })
}

/// Gains ever less from more callers, and loses beyond `peak`: the universal scalability law.
pub(crate) fn contended(peak: f64) -> Job {
    by_callers(move |callers| Some(1.0 + callers * (callers - 1.0) / (peak * peak)))
}

/// Beyond `peak` callers, its throughput falls as one over their number.
pub(crate) fn thrashing(peak: f64) -> Job {
    by_callers(move |callers| Some((callers / peak).max(1.0).powi(2)))
}

/// Fails each call beyond `most` at once.
pub(crate) fn rejecting(most: f64) -> Job {
    by_callers(move |callers| (callers <= most).then_some(1.0))
}

/// A real mutex, held for a quarter of the task.
pub(crate) fn lock() -> Job {
    let lock = Mutex::new(());
    Arc::new(move |timer, arrival| {
        timer.sleep(0.75 * arrival.work);
        let _held = lock.lock().unwrap();
        timer.sleep(0.25 * arrival.work);
        true
    })
}

/// So many connections behind a real mutex, for the whole task. A thread that gives one back mostly takes
/// it again before a waiting one has woken.
pub(crate) fn connections(count: usize) -> Job {
    let idle = Mutex::new(count);
    let returned = Condvar::new();
    Arc::new(move |timer, arrival| {
        *returned
            .wait_while(idle.lock().unwrap(), |it| *it == 0)
            .unwrap() -= 1;
        timer.sleep(arrival.work);
        *idle.lock().unwrap() += 1;
        returned.notify_one();
        true
    })
}

/// Calls 8 servers for a quarter of the task, then 40 for the rest.
pub(crate) fn two_services() -> Job {
    let first = Servers::default();
    let second = Servers::default();
    Arc::new(move |timer, arrival| {
        first.call(8, 0.25 * arrival.work, timer);
        second.call(40, 0.75 * arrival.work, timer);
        true
    })
}

/// Lets `rate` calls through for each unit of time, and makes the others wait.
pub(crate) fn rate_limited(rate: f64) -> Job {
    let gate = Servers::default();
    Arc::new(move |timer, arrival| {
        gate.call(1, 1.0 / rate, timer);
        timer.sleep(arrival.work);
        true
    })
}
