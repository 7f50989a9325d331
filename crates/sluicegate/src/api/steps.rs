//! What a request has submitted so far, and which pools have admitted it.

use crate::engine::{Engine, requests};
use crate::queue::few::Few;
use crate::stats::labels::LabelId;
use crate::task::Facts;
use crate::task::cell::AnyCell;
use crate::time::Nanos;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(crate) struct Steps(Mutex<Record>);

#[derive(Default)]
struct Record {
    pools: Few<Visit>,
    is_known_started: bool,
    /// Until then, the tasks that may yet start, oldest first.
    unresolved: Few<AnyCell>,
    notes: Notes,
}

/// What decides how a request's failure is answered.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "tower"), expect(dead_code))]
pub(crate) struct Notes {
    /// Its time was up before one of its tasks was even submitted.
    pub(crate) was_late: bool,
    /// One of its layers answers a flooder with 429.
    pub(crate) has_429: bool,
}

/// A pool that a layer has named, or that the request has used.
struct Visit {
    engine: Arc<Engine>,
    /// If a layer names it, the label to count a refusal under.
    named: Option<LabelId>,
    is_admitted: bool,
    /// The first step that the pool accepted.
    first_step: Option<Facts>,
    /// How often the pool has counted the request as open. First steps on two threads both do that.
    opened: usize,
}

/// How a request stands with one pool.
#[derive(Default)]
pub(super) struct RequestStatus {
    pub(super) is_named: bool,
    /// The pool has admitted the request, and its work has begun.
    pub(super) is_later: bool,
    /// The pool has accepted none of its tasks.
    pub(super) is_first: bool,
    /// Another pool has accepted one of them.
    pub(super) has_used_other_pool: bool,
    /// Its work has begun behind layers, none of which names the pool.
    pub(super) lacks_layer: bool,
    /// The other pools that its layers name, and that have yet to admit it.
    pub(super) unasked: Vec<(Arc<Engine>, LabelId)>,
}

impl Record {
    fn has_started(&mut self) -> bool {
        while let Some(cell) = self.unresolved.first() {
            // Read first, so that a task which resolves just now is not forgotten unseen.
            let is_resolved = cell.state.is_resolved();
            if cell.state.is_known_started() {
                self.is_known_started = true;
                self.unresolved = Few::default();
            } else if is_resolved {
                self.unresolved.remove_first();
            } else {
                return true;
            }
        }
        self.is_known_started
    }

    fn note_work(&mut self, cell: Option<AnyCell>) {
        match cell {
            Some(cell) if !self.is_known_started => self.unresolved.push(cell),
            _ => self.is_known_started = true,
        }
    }

    /// The pools that its layers name and that have yet to admit it, but for one.
    fn unasked(&self, except: Option<&Engine>) -> Vec<(Arc<Engine>, LabelId)> {
        let mut unasked = Vec::new();
        for visit in self.pools.iter() {
            if !visit.is_admitted && !except.is_some_and(|it| visit.is_to(it)) {
                unasked.extend(visit.named.map(|label| (Arc::clone(&visit.engine), label)));
            }
        }
        unasked
    }

    fn find(&self, engine: &Engine) -> Option<&Visit> {
        self.pools.iter().find(|it| it.is_to(engine))
    }

    fn visit(&mut self, engine: &Arc<Engine>) -> &mut Visit {
        if self.find(engine).is_none() {
            self.pools.push(Visit {
                engine: Arc::clone(engine),
                named: None,
                is_admitted: false,
                first_step: None,
                opened: 0,
            });
        }
        let visit = self.pools.iter_mut().find(|it| it.is_to(engine));
        visit.expect("it has been added")
    }
}

impl Visit {
    /// Whether this is to another pool, which has accepted a step.
    fn is_other_than(&self, engine: &Engine) -> bool {
        self.first_step.is_some() && !self.is_to(engine)
    }

    fn is_to(&self, engine: &Engine) -> bool {
        std::ptr::eq(&*self.engine, engine)
    }
}

impl Steps {
    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_started(&self) -> bool {
        self.lock().has_started()
    }

    pub(super) fn status(&self, engine: &Engine) -> RequestStatus {
        let mut record = self.lock();
        let has_started = record.has_started();
        let visit = record.find(engine);
        let has_layer = || record.pools.iter().any(|it| it.named.is_some());
        RequestStatus {
            is_named: visit.is_some_and(|it| it.named.is_some()),
            is_later: has_started && visit.is_some_and(|it| it.is_admitted),
            is_first: visit.is_none_or(|it| it.opened == 0),
            has_used_other_pool: has_started
                && record.pools.iter().any(|it| it.is_other_than(engine)),
            lacks_layer: has_started && visit.is_none() && has_layer(),
            unasked: record.unasked(Some(engine)),
        }
    }

    pub(super) fn admitted_by(&self, engine: &Arc<Engine>) {
        self.lock().visit(engine).is_admitted = true;
    }

    /// Notes an accepted step, with its cell if it has a handle. If the pool `has_opened` the request
    /// for it, its count of open requests is lowered again when this record is dropped.
    pub(super) fn add(
        &self,
        engine: &Arc<Engine>,
        step: Facts,
        cell: Option<AnyCell>,
        has_opened: bool,
    ) {
        let mut record = self.lock();
        let visit = record.visit(engine);
        visit.is_admitted = true;
        visit.first_step.get_or_insert(step);
        visit.opened += usize::from(has_opened);
        record.note_work(cell);
    }

    /// The pools but one that have accepted a step, and when each first did.
    pub(super) fn other_pools(&self, engine: &Engine) -> Vec<(Arc<Engine>, Nanos)> {
        let record = self.lock();
        let others = record.pools.iter().filter(|it| it.is_other_than(engine));
        let since = |it: &Visit| Some((Arc::clone(&it.engine), it.first_step?.accepted_at));
        others.filter_map(since).collect()
    }

    /// Notes work that may yet start.
    pub(super) fn note_work(&self, cell: Option<AnyCell>) {
        self.lock().note_work(cell);
    }

    pub(super) fn note_late(&self) {
        self.lock().notes.was_late = true;
    }
}

#[cfg(feature = "tower")]
impl Steps {
    /// A layer names this pool, which counts the request under `label` if it refuses it.
    pub(crate) fn name(&self, engine: &Arc<Engine>, label: LabelId, has_429: bool) {
        let mut record = self.lock();
        record.visit(engine).named = Some(label);
        record.notes.has_429 |= has_429;
    }

    pub(crate) fn notes(&self) -> Notes {
        self.lock().notes
    }

    /// The label of the first step that this pool accepted, and whether any pool has judged one.
    pub(crate) fn first_step(&self, engine: &Engine) -> (Option<LabelId>, bool) {
        let record = self.lock();
        let label = record
            .find(engine)
            .and_then(|it| Some(it.first_step?.class.label));
        (label, record.pools.iter().any(|it| it.is_admitted))
    }

    /// Has each pool that its layers name judge it now, unless its work has begun. A drain then waits
    /// for it, as it does after a first task.
    #[cfg(any(feature = "axum", feature = "tonic"))]
    pub(crate) fn judge_ahead(&self) -> Result<(), crate::Refusal> {
        if self.has_started() {
            return Ok(());
        }
        let unasked = self.lock().unasked(None);
        for (engine, label) in unasked {
            super::draft::Draft::check_ahead(&engine, label)?;
            requests::open_without_task(&engine);
            self.lock().visit(&engine).opened += 1;
        }
        Ok(())
    }

    /// Its response has begun, so it is too late for the pools that its layers name to refuse it.
    #[cfg(any(feature = "axum", feature = "tonic"))]
    pub(crate) fn note_response(&self) {
        let mut record = self.lock();
        record.is_known_started = true;
        record.pools.iter_mut().for_each(|it| it.is_admitted = true);
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        (0..self.opened).for_each(|_| requests::end(&self.engine));
    }
}
