//! Requests at set times.

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use sluicegate_bench::{Arrival, Clock, Recorder, Timeline};

use crate::contestants::{Fate, Job, Server};
use crate::tables::judged;

pub(super) const NO_LIMIT: f64 = f64::INFINITY;

/// Requests of one kind.
pub(super) struct Calls {
    arrivals: Vec<Arrival>,
    patience: f64,
    label: Option<&'static str>,
}

impl Calls {
    pub(super) fn new(arrivals: Vec<Arrival>, patience: f64) -> Self {
        Self {
            arrivals,
            patience,
            label: None,
        }
    }

    pub(super) fn label(self, label: &'static str) -> Self {
        let label = Some(label);
        Self { label, ..self }
    }
}

/// `times` bursts of `size` tasks each, the first at `start` and then `gap` apart.
pub(super) fn bursts(start: f64, times: u32, gap: f64, size: usize, work: f64) -> Vec<Arrival> {
    let dues = (0..times).map(|time| start + gap * f64::from(time));
    dues.flat_map(|due| burst(due, size, work)).collect()
}

pub(super) fn burst(due: f64, size: usize, work: f64) -> Vec<Arrival> {
    vec![Arrival { due, work }; size]
}

pub(super) fn clock() -> Clock {
    Clock::start(Duration::from_millis(1))
}

/// Sends all of them, and says how many of `counted` were served in time. The target is all.
pub(super) fn served(server: &Server, others: &[Calls], counted: &Calls) -> Result<String> {
    let clock = clock();
    let [ignored, recorded] = [(); 2].map(|()| Recorder::new(clock, NO_LIMIT));
    let kinds = others.iter().map(|calls| (calls, &ignored));
    let requests = kinds.chain([(counted, &recorded)]).flat_map(|kind| {
        let arrivals = kind.0.arrivals.iter();
        arrivals.map(move |&it| (it.due, (it, kind)))
    });
    Timeline::from_iter(requests).play(clock, |(arrival, (calls, recorder))| {
        let (worker, deadline) = (recorder.clone(), arrival.due + calls.patience);
        let reply = server(Job {
            steps: vec![Box::new(move || worker.sleep(arrival.work))],
            label: calls.label,
            deadline: deadline.is_finite().then(|| clock.instant(deadline)),
        });
        let is_served = reply.map(|fate| fate == Fate::Served);
        recorder.answer(arrival, calls.patience, is_served)
    })?;
    let served = recorded.finish().served_in(0.0..NO_LIMIT).count();
    Ok(out_of(served, counted.arrivals.len()))
}

pub(super) fn out_of(count: usize, target: usize) -> String {
    judged(format!("{count} of {target}"), count == target)
}
