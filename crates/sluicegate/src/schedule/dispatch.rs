//! The scheduler's thread: it sleeps until a timer is due, and offers its task to the pool.

use super::agenda::Key;
use super::approach::{Approach, Step};
use super::desk::{Book, Desk, Stage};
use super::timer::{Flight, Terms, Timer};
use crate::decide::{NEVER, NO_TICKET};
use crate::engine::{Guest, Reaper, Submitter};
use crate::sys::{MutexGuard, lock};
use crate::{Reason, Refusal, TaskError};
use std::sync::{Arc, PoisonError};

/// Takes whatever may have a destructor of the user's.
type Bin<'a> = Reaper<'a, Box<dyn Send>>;

impl Guest for Desk {
    fn stay(self: Arc<Self>) {
        let mut bin = Bin::new(&self.pool.hooks);
        let mut approach = Approach::default();
        while let Some((key, terms)) = self.await_due(&mut approach) {
            self.offer(key, terms, &mut bin);
        }
    }

    fn pool_closed(&self) {
        self.close();
    }
}

impl Desk {
    /// The next timer that is due, which stays in the agenda. `None` once the desk is closed.
    fn await_due(&self, approach: &mut Approach) -> Option<(Key, Terms)> {
        let mut book = lock(&self.book);
        while !book.closed {
            let (first, now) = (book.agenda.first(), self.now());
            if let Some((_, key)) = first.filter(|first| first.0 <= now) {
                book.agenda.arm(key, NEVER);
                let timer = waiting(&mut book, key).expect("only a waiting timer is armed");
                return Some((key, timer.terms()));
            }
            let due = first.map_or(NEVER, |first| first.0);
            match approach.step(now, due) {
                Step::Sleep(nap) => {
                    book.alarm = due;
                    let woken = self.bell.wait_timeout(book, nap);
                    book = woken.unwrap_or_else(PoisonError::into_inner).0;
                    book.alarm = 0;
                }
                Step::Spin => {
                    drop(book);
                    while self.now() < due {
                        std::hint::spin_loop();
                    }
                    book = lock(&self.book);
                }
            }
        }
        None
    }

    /// Submits a timer's task, unless the timer has been cancelled meanwhile.
    fn offer(self: &Arc<Self>, key: Key, terms: Terms, bin: &mut Bin<'_>) {
        let mut request = terms.into_request(&self.pool);
        let way = self.pool.admit(&request, Submitter::Async);
        let mut book = lock(&self.book);
        match (way, book.agenda.get_mut(key)) {
            (Ok(way), Some(stage)) => {
                let in_pool = |ticket| Stage::InPool {
                    ticket,
                    cancelled: false,
                };
                let Stage::Waiting(timer) = std::mem::replace(stage, in_pool(NO_TICKET)) else {
                    unreachable!("only this thread submits timers")
                };
                let is_last_run = matches!(timer, Timer::Once(..));
                let sent = way.send(|| Flight::of(Arc::clone(self), key, timer), &mut request);
                *stage = in_pool(sent.ok().expect("only a wait for room can fail"));
                book.stats.pending -= usize::from(is_last_run);
                book.stats.submitted += 1;
                book.wake_joiner(key);
                return;
            }
            // A closed pool is about to close the desk, which ends the timer.
            (Err(refusal), Some(_)) if refusal.reason() != Reason::Closed => {
                self.refused(book, key, refusal, bin);
            }
            (way, _) => drop((book, way)),
        }
        if !request.extras.context.is_empty() {
            bin.take(Box::new(request));
        }
    }

    fn refused(&self, mut book: MutexGuard<'_, Book>, key: Key, why: Refusal, bin: &mut Bin<'_>) {
        book.stats.refused += 1;
        if let Some(Timer::Periodic(job)) = waiting(&mut book, key) {
            let next = job.after_refusal(self.now());
            return self.rearm(book, key, next);
        }
        let timer = book.strike(key);
        drop(book);
        if let Timer::Once(mut job, _) = timer {
            job.fail(TaskError::Refused(why));
            bin.take(Box::new(job));
        }
    }
}

fn waiting(book: &mut Book, key: Key) -> Option<&mut Timer> {
    match book.agenda.get_mut(key)? {
        Stage::Waiting(timer) => Some(timer),
        Stage::InPool { .. } => None,
    }
}
