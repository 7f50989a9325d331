//! Turning items into tasks, no faster than the pool and the caller take them.
//!
//! Up to one member for each thread, a batch waits in line like any submitter. Further members
//! only keep the workers supplied, so it adds them only while the queue is less than half full.

use super::members::Members;
use crate::api::submit::{Options, send_for_handle};
use crate::decide::stream::TINY;
use crate::decide::{self, NEVER, Nanos, Ticket};
use crate::engine::{Headroom, Permit, Request, Shared, Submitter, Way, home};
use crate::task::job::Work;
use crate::task::parcel::Label;
use crate::{Reason, Refusal, Task, TaskError, WhenFull};
use std::collections::VecDeque;
use std::iter::Fuse;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// The default window holds this much work for each thread, so that the caller seldom wakes...
const SUPPLY: Nanos = 1_000_000;
/// ...within these numbers of tasks. In order, with fewer, one slow task would idle the others.
const PER_THREAD: (usize, usize) = (4, 256);
/// How long an outcome may be kept from a caller who waits for several.
pub(super) const LONGEST_DOZE: Nanos = 2 * SUPPLY;

/// What a batch may set for itself.
#[derive(Clone, Debug, Default)]
pub(super) struct Terms {
    pub(super) label: Option<Label>,
    pub(super) timeout: Option<Duration>,
    pub(super) window: Option<usize>,
}

type Launch<Item, T> = Box<dyn Fn(Way<'_>, &mut Request, Item) -> Result<Task<T>, Refusal> + Send>;

type WaitForRoom = Pin<Box<dyn Future<Output = Result<Permit, Reason>> + Send>>;

pub(super) struct Feeder<I: Iterator, T> {
    pub(super) shared: Arc<Shared>,
    terms: Terms,
    items: Fuse<I>,
    /// An item that was read and found no room.
    held: Option<I::Item>,
    phase: Phase,
    request: fn(Options, &Shared) -> Request,
    launch: Launch<I::Item, T>,
    /// The end of the time limit, once the clock has started.
    deadline: Option<Nanos>,
    wait: Option<WaitForRoom>,
    /// With fewer members than this, it is worth looking at the pool again.
    low: usize,
    threads: usize,
    /// Whether the caller must hear of each outcome at once.
    pub(super) is_eager: bool,
    /// How many members should end within half of [`SUPPLY`].
    soon: usize,
    /// Whether the pool's tasks have been [`TINY`] of late.
    is_tiny: bool,
    /// The newest tickets, oldest first. As tasks start in order, every queued member is here.
    maybe_queued: VecDeque<Ticket>,
    /// Until then, the newest member is [brisk](Task::brisk_until).
    pub(super) brisk_until: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Feeding,
    OutOfTime,
    Refused(Refusal),
    /// No item is left to answer for.
    Done,
}

impl<I: Iterator, T> Feeder<I, T> {
    pub(super) fn new<W: Work<Output = T>>(
        shared: Arc<Shared>,
        terms: Terms,
        items: I,
        work_for: impl Fn(I::Item) -> W + Send + 'static,
    ) -> Self {
        Self {
            shared,
            terms,
            items: items.fuse(),
            held: None,
            phase: Phase::Feeding,
            request: Options::into_request::<W>,
            launch: Box::new(move |way, request, item| {
                send_for_handle(way, request, work_for(item)).map_err(|refused| refused.refusal())
            }),
            deadline: None,
            wait: None,
            low: 1,
            threads: 1,
            is_eager: false,
            soon: 0,
            is_tiny: false,
            maybe_queued: VecDeque::new(),
            brisk_until: None,
        }
    }

    pub(super) fn is_low(&self, members: &Members<T>) -> bool {
        members.len() < self.low || self.wait.is_some()
    }

    /// How many of `members` may end before the caller is woken, with no worker left idle.
    pub(super) fn worth_a_wake(&self, members: usize) -> usize {
        if self.is_eager || home::kind_in(&self.shared.hooks).is_some() {
            return 1;
        }
        self.soon.min(match self.phase {
            Phase::Feeding => members.saturating_sub(self.threads) / 2,
            _ => members,
        })
    }

    /// Adds what members it may. If it is waiting for room, `waker` hears of that.
    pub(super) fn feed(&mut self, members: &mut Members<T>, waker: &Waker) {
        if self.phase != Phase::Feeding {
            return;
        }
        let at_home = home::kind_in(&self.shared.hooks).is_some();
        let (insist, wish) = self.plan(members.len(), at_home);
        if at_home || members.len() >= insist {
            self.wait = None;
        }
        while members.len() < wish {
            let Some(item) = self.held.take().or_else(|| self.items.next()) else {
                self.phase = Phase::Done;
                return;
            };
            match self.submit(item, members.len() < insist, at_home, waker) {
                Ok(sent) => self.enlist(sent, members),
                Err(item) => {
                    self.held = Some(item);
                    return;
                }
            }
        }
    }

    /// How many members to wait in line for, and how many to have if there is room.
    fn plan(&mut self, members: usize, at_home: bool) -> (usize, usize) {
        let each = self.shared.settings.timeout;
        let each = each.filter(|_| self.terms.timeout.is_none());
        let Headroom {
            max_threads,
            queue_limit,
            taken,
            pace,
        } = self.shared.headroom(each.map_or(NEVER, decide::nanos));
        let share = max_threads.saturating_add(queue_limit / 2);
        let per_thread = pace.typical().map_or(0, |run| (SUPPLY / run) as usize);
        let window = self.terms.window.unwrap_or_else(|| {
            share.min(max_threads.saturating_mul(per_thread.clamp(PER_THREAD.0, PER_THREAD.1)))
        });
        self.threads = max_threads;
        self.is_tiny = pace.is_under(TINY);
        self.soon = max_threads.saturating_mul(per_thread / 2);
        // At home, to insist is to run the task here, which would keep outcomes from the caller.
        let insist = if at_home { 1 } else { window.min(max_threads) };
        self.low = insist.midpoint(window);
        let spare = share.saturating_sub(taken);
        (insist, members.saturating_add(spare).clamp(insist, window))
    }

    /// Submits `item`, or hands it back.
    fn submit(
        &mut self,
        item: I::Item,
        insist: bool,
        at_home: bool,
        waker: &Waker,
    ) -> Result<Task<T>, I::Item> {
        let refusal = loop {
            let permit = match &mut self.wait {
                None => None,
                Some(wait) => match wait.as_mut().poll(&mut Context::from_waker(waker)) {
                    Poll::Pending => return Err(item),
                    // Whatever ended a wait in vain, the next attempt meets it.
                    Poll::Ready(permit) => permit.ok(),
                },
            };
            self.wait = None;
            let mut request = self.request(at_home);
            request.capture(&self.shared);
            if self.deadline.is_some_and(|end| end <= request.now) {
                self.phase = Phase::OutOfTime;
                return Err(item);
            }
            let way = match permit {
                Some(permit) => self.shared.admit_reserved(permit, &request),
                None if at_home => self.shared.admit(&request, Submitter::Sync),
                None => self.shared.admit(&request, Submitter::Async),
            };
            let way = match way {
                Ok(way) => way,
                Err(refusal) => break refusal,
            };
            match way.wait_ends() {
                None => {
                    let sent = (self.launch)(way, &mut request, item);
                    return Ok(sent.expect("only a wait for room can fail"));
                }
                Some(_) if !insist => return Err(item),
                Some(end) => {
                    let shared = Arc::clone(&self.shared);
                    let wait = async move { shared.wait_for_place(end, end).await };
                    self.wait = Some(Box::pin(wait));
                }
            }
        };
        self.phase = Phase::Refused(refusal);
        Err(item)
    }

    fn request(&mut self, at_home: bool) -> Request {
        let options = Options {
            label: self.terms.label.clone(),
            // A worker never waits for room in its own pool (P10).
            when_full: Some(if at_home {
                WhenFull::CallerRuns
            } else {
                WhenFull::Wait(Duration::MAX)
            }),
            ..Options::default()
        };
        let mut request = (self.request)(options, &self.shared);
        if let Some(timeout) = self.terms.timeout {
            let end = || request.now.saturating_add(decide::nanos(timeout));
            request.extras.deadline = *self.deadline.get_or_insert_with(end);
        }
        request
    }

    fn enlist(&mut self, task: Task<T>, members: &mut Members<T>) {
        self.brisk_until = task.brisk_until();
        // One that ran on the caller must not push out an older one that is queued.
        if !task.is_finished() {
            if self.maybe_queued.len() > members.len() {
                self.maybe_queued.pop_front();
            }
            self.maybe_queued.push_back(task.ticket());
        }
        members.push(task, self.is_tiny);
    }

    /// On a worker of the pool, sees that one more member is not left queued; false if none can be.
    pub(super) fn help(&mut self) -> bool {
        home::kind_in(&self.shared.hooks) == Some(home::Kind::Worker)
            && (self.maybe_queued.pop_front())
                .map(|ticket| self.shared.see_started(ticket))
                .is_some()
    }

    /// The outcome of the next item that will never be submitted.
    pub(super) fn leftover(&mut self) -> Poll<Option<TaskError>> {
        let error = match self.phase {
            Phase::Feeding => return Poll::Pending,
            Phase::Done => return Poll::Ready(None),
            Phase::OutOfTime => TaskError::Expired,
            Phase::Refused(refusal) => TaskError::Refused(refusal),
        };
        let item = self.held.take().or_else(|| self.items.next());
        if self.items.size_hint().1.is_none() {
            self.phase = Phase::Done;
        }
        Poll::Ready(item.map(|_| error))
    }

    /// Whether the next outcome from here would be that of an item never submitted.
    pub(super) fn is_cut_short(&self) -> bool {
        matches!(self.phase, Phase::OutOfTime | Phase::Refused(_))
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        let held = usize::from(self.held.is_some());
        match self.items.size_hint() {
            _ if self.phase == Phase::Done => (0, Some(0)),
            (least, Some(most)) => (least.saturating_add(held), most.checked_add(held)),
            (_, None) => (held, None),
        }
    }
}
