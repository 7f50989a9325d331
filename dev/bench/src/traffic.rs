//! When requests are due, and how much work each one is. The same seed gives the same traffic.

use std::ops::Range;

use fastrand::Rng;

use crate::RunTimes;

/// One request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// When it is meant to be sent.
    pub due: f64,
    /// How long its task runs.
    pub work: f64,
}

/// A steady stream of requests. For a load that changes, chain several calls of
/// [`during`](Self::during).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// Requests in one unit of time. With a `mean_work` of 1, it is the load times the workers.
    pub rate: f64,
    /// The shape of the run times.
    pub run_times: RunTimes,
    /// The mean run time.
    pub mean_work: f64,
    /// Requests arrive together, from one to this many at a time.
    pub largest_clump: usize,
}

impl Traffic {
    /// Requests that arrive one by one and independently, with a mean run time of 1.
    pub fn poisson(rate: f64, run_times: RunTimes) -> Self {
        Self {
            rate,
            run_times,
            mean_work: 1.0,
            largest_clump: 1,
        }
    }

    /// The requests that are due in `window`, in order.
    pub fn during(self, window: Range<f64>, rng: &mut Rng) -> Vec<Arrival> {
        let gap = (1 + self.largest_clump) as f64 / 2.0 / self.rate;
        let mut arrivals = Vec::new();
        let mut due = window.start + gap * RunTimes::Exponential.draw(rng);
        while due < window.end {
            arrivals.extend(self.burst(rng.usize(1..=self.largest_clump), due, rng));
            due += gap * RunTimes::Exponential.draw(rng);
        }
        arrivals
    }

    /// `count` requests that are all due at once.
    fn burst(self, count: usize, due: f64, rng: &mut Rng) -> Vec<Arrival> {
        let arrival = |_| Arrival {
            due,
            work: self.mean_work * self.run_times.draw(rng),
        };
        (0..count).map(arrival).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traffic_offers_the_load_that_it_names() {
        let traffic = Traffic {
            mean_work: 0.5,
            largest_clump: 7,
            ..Traffic::poisson(80.0, RunTimes::Exponential)
        };
        let arrivals = traffic.during(1_000.0..5_000.0, &mut Rng::with_seed(1));
        let load = arrivals.iter().map(|it| it.work).sum::<f64>() / 4_000.0;
        assert!((load - 40.0).abs() < 1.5, "{load}");
    }
}
