//! Sending each request when it is due, whatever became of those before it.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use futures_util::FutureExt;

/// Turns a trial's times into real ones.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: Instant,
    unit: Duration,
}

impl Clock {
    /// A clock that reads 0 now, and 1 after `unit`.
    pub fn start(unit: Duration) -> Self {
        let origin = Instant::now();
        Self { origin, unit }
    }

    /// A clock that reads 0 when this one reads `time`.
    pub fn starting_at(self, time: f64) -> Self {
        let origin = self.instant(time);
        Self { origin, ..self }
    }

    /// What it reads.
    pub fn now(self) -> f64 {
        self.origin.elapsed().div_duration_f64(self.unit)
    }

    /// The real length of `time`, which must be finite.
    pub fn duration(self, time: f64) -> Duration {
        self.unit.mul_f64(time)
    }

    /// When it reads `time`, which must be finite.
    pub fn instant(self, time: f64) -> Instant {
        self.origin + self.duration(time)
    }

    /// Blocks until it reads `time`.
    pub fn sleep_until(self, time: f64) {
        thread::sleep(self.instant(time).saturating_duration_since(Instant::now()));
    }
}

/// Requests in the order in which they are due. Collect it from pairs of a time and a request.
///
/// Trials whose tasks only sleep can share one, and so run at the same time. If they have the same
/// traffic, set them apart with [`Clock::starting_at`], or they all want the CPU at once.
#[derive(Debug)]
pub struct Timeline<T>(Vec<(f64, T)>);

impl<T> FromIterator<(f64, T)> for Timeline<T> {
    fn from_iter<I: IntoIterator<Item = (f64, T)>>(requests: I) -> Self {
        let mut requests = Vec::from_iter(requests);
        requests.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(requests)
    }
}

impl<T> Timeline<T> {
    /// Calls `send` for each request when it is due, and runs the futures on a tokio runtime of one
    /// thread. Returns when all have ended; what they return is dropped.
    pub fn play<F>(self, clock: Clock, mut send: impl FnMut(T) -> F) -> io::Result<()>
    where
        F: Future + Send + 'static,
    {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let callers = builder.worker_threads(1).enable_all().build()?;
        let _entered = callers.enter();
        let (waiting, all_ended) = mpsc::channel::<()>();
        for (due, request) in self.0 {
            clock.sleep_until(due);
            // Under overload most requests are refused at once. Polling here first spares those a
            // trip to the other thread, which would cost more than all the rest.
            let mut call = Box::pin(send(request));
            if (&mut call).now_or_never().is_none() {
                let waiting = waiting.clone();
                callers.spawn(call.map(move |_| drop(waiting)));
            }
        }
        drop(waiting);
        all_ended.iter().for_each(drop);
        Ok(())
    }
}
