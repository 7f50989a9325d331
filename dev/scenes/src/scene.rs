//! A pool's size, its callers, and what happens to it.

use crate::{Downstream, Leaving, Source};
use std::ops::Range;

/// Everything about a trial but the pool that is tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    /// For tables and messages.
    pub name: String,
    /// The same seed gives the same calls.
    pub seed: u64,
    /// The pool's threads.
    pub workers: usize,
    /// The length of its queue.
    pub capacity: usize,
    /// No call is made after this.
    pub length: f64,
    /// Whether tasks are labelled with their source's name.
    pub has_labels: bool,
    /// The pool's `max_per_key`, if it is given keys.
    pub max_per_key: Option<usize>,
    /// What tasks share besides the pool.
    pub downstream: Downstream,
    /// The callers.
    pub sources: Vec<Source>,
    /// Each lasts for its range of time.
    pub events: Vec<(Event, Range<f64>)>,
}

/// Something that goes wrong for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// Tasks fail at once.
    Outage,
    /// Tasks that start make no progress until it ends.
    Hang,
    /// Tasks that start take this many times as long.
    Slowdown(f64),
    /// The pool is resized to this many threads.
    Threads(usize),
    /// The downstream is replaced by this one.
    Downstream(Downstream),
    /// The process is stopped, with its callers.
    Pause,
}

impl Scene {
    /// A pool with the default queue, and no callers yet.
    pub fn new(name: impl Into<String>, workers: usize, length: f64) -> Self {
        Self {
            name: name.into(),
            seed: 1,
            workers,
            capacity: 200,
            length,
            has_labels: false,
            max_per_key: None,
            downstream: Downstream::UNLIMITED,
            sources: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Adds a source.
    pub fn with(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    /// Adds an event.
    pub fn event(mut self, event: Event, during: Range<f64>) -> Self {
        self.events.push((event, during));
        self
    }

    /// The same, with callers that all leave in this way.
    pub fn leaving(mut self, leaving: Leaving) -> Self {
        for source in &mut self.sources {
            source.leaving = leaving;
        }
        self
    }

    /// The time that the workers need for a full queue of the first source's tasks.
    pub fn queueful(&self) -> f64 {
        self.capacity as f64 * self.sources[0].run / self.workers as f64
    }

    /// The events that are under way at `time`.
    pub fn events_at(&self, time: f64) -> impl Iterator<Item = &(Event, Range<f64>)> {
        self.events.iter().filter(move |it| it.1.contains(&time))
    }

    /// How long `work` takes if it starts at `time`, or `None` if it fails at once.
    pub fn run_time(&self, work: f64, time: f64) -> Option<f64> {
        self.events_at(time)
            .try_fold(work, |work, (event, during)| match event {
                Event::Outage => None,
                Event::Hang => Some(work + during.end - time),
                Event::Slowdown(factor) => Some(work * factor),
                Event::Threads(_) | Event::Downstream(_) | Event::Pause => Some(work),
            })
    }
}
