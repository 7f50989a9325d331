//! The thread that makes deadlines hold even when every worker is stuck. It runs no user code.
//!
//! Submitting a task only brings the *alarm* forward, if its deadline is the earliest. When the alarm
//! rings, the timer lists whatever is still queued. So a task that ends in time, as most do, never
//! enters the timer's queue.

use super::waiters::{self, WaiterId};
use super::{Engine, Locked, State, cpu_check, outcomes, permit, shutdown, tasks, threads};
use crate::admission::gate::Phase;
use crate::error::Reason;
use crate::queue::timers::{TimerKey, TimerQueue};
use crate::sync::parker::Parker;
use crate::task::{QueuedTask, TaskId};
use crate::time::{MILLISECOND, NEVER, Nanos};
use std::io;
use std::sync::{Arc, Weak};

/// Something else that keeps time by the pool's timer: a scheduler.
pub(crate) trait TimerClient: Send + Sync {
    /// Does what is due, without running user code, and returns when it must be called again.
    fn run_due(&self) -> Nanos;

    /// Called once, with no lock held. It returns the user code that is left to run.
    fn pool_closed(&self) -> Vec<Box<dyn FnOnce() + Send>>;
}

pub(super) struct Timer {
    alarm: Nanos,
    entries: TimerQueue<Entry>,
    /// The queued tasks up to this one are in `entries`, which may also name tasks that have left.
    listed_up_to: TaskId,
    watches_delivery: bool,
    is_started: bool,
    parker: Option<Arc<Parker>>,
    clients: Vec<Weak<dyn TimerClient>>,
}

enum Entry {
    Deadline(TaskId),
    /// The task has waited long enough to deserve a new thread.
    Late(TaskId),
    Waiter(WaiterId),
    Reminder(Reminder),
}

pub(super) enum Reminder {
    /// A task has been waiting for a worker that was calling a waker.
    SlowDelivery,
    LogUnseen,
}

impl Default for Timer {
    fn default() -> Self {
        Self {
            alarm: NEVER,
            entries: TimerQueue::default(),
            listed_up_to: 0,
            watches_delivery: false,
            is_started: false,
            parker: None,
            clients: Vec::new(),
        }
    }
}

impl Timer {
    pub(super) fn alarm(&self) -> Nanos {
        self.alarm
    }

    pub(super) fn forget(&mut self, key: TimerKey) {
        self.entries.remove(key);
    }

    pub(super) fn clients(&self) -> Vec<Arc<dyn TimerClient>> {
        self.clients.iter().filter_map(Weak::upgrade).collect()
    }

    #[cfg(all(test, not(sluicegate_loom)))]
    pub(super) fn client_entries(&self) -> usize {
        self.clients.len()
    }
}

/// Starts the thread, unless it runs.
pub(super) fn start(pool: &mut Locked<'_>) -> io::Result<()> {
    if !pool.timer.is_started {
        threads::start_other(pool, "timer", main)?;
        pool.timer.is_started = true;
    }
    Ok(())
}

pub(super) fn wake(pool: &mut Locked<'_>) {
    if let Some(parker) = pool.timer.parker.clone() {
        pool.after.unpark(parker);
    }
}

/// Has the timer look at the pool no later than `moment`.
pub(super) fn wake_by(pool: &mut Locked<'_>, moment: Nanos) {
    if moment < pool.timer.alarm {
        pool.timer.alarm = moment;
        wake(pool);
    }
}

pub(super) fn watch_queued(pool: &mut Locked<'_>, task: &QueuedTask) {
    let moment = late_at(pool, task).unwrap_or(task.deadline);
    wake_by(pool, moment);
}

pub(super) fn watch_waiter(pool: &mut Locked<'_>, id: WaiterId, until: Nanos) -> TimerKey {
    wake_by(pool, until);
    pool.timer.entries.insert(until, Entry::Waiter(id))
}

/// A worker that is calling a waker is as a rule back at once, and counts as idle. This has the timer
/// start another if it is not.
pub(super) fn watch_delivery(pool: &mut Locked<'_>) {
    if !pool.timer.watches_delivery {
        let moment = pool.now.saturating_add(2 * MILLISECOND);
        pool.timer.watches_delivery = remind(pool, moment, Reminder::SlowDelivery);
    }
}

/// Sets a reminder, and says whether there is a thread to keep it.
pub(super) fn remind(pool: &mut Locked<'_>, moment: Nanos, reminder: Reminder) -> bool {
    let is_started = start(pool).is_ok();
    if is_started {
        pool.timer.entries.insert(moment, Entry::Reminder(reminder));
        wake_by(pool, moment);
    }
    is_started
}

/// In a pool that can grow, when a queued task has used up a quarter of its time.
fn late_at(state: &State, task: &QueuedTask) -> Option<Nanos> {
    let quarter = task.deadline.saturating_sub(task.accepted_at) / 4;
    (task.deadline != NEVER && state.gate.may_add_thread()).then_some(task.accepted_at + quarter)
}

pub(crate) fn add_client(engine: &Engine, client: Weak<dyn TimerClient>) -> Result<(), Reason> {
    let mut pool = engine.lock();
    pool.may_block = false;
    if pool.gate.phase != Phase::Open {
        return Err(Reason::Closed);
    }
    start(&mut pool).map_err(|_| Reason::NoThread)?;
    pool.timer
        .clients
        .retain(|client| client.strong_count() > 0);
    pool.timer.clients.push(client);
    Ok(())
}

/// Has the clients called no later than `moment`.
pub(crate) fn call_clients_by(engine: &Engine, moment: Nanos) {
    let mut pool = engine.lock();
    pool.may_block = false;
    wake_by(&mut pool, moment);
}

/// The body of the timer thread.
fn main(engine: &Engine) {
    let clock = &engine.settings.clock;
    let (parker, mut clients_due) = (clock.parker(), NEVER);
    loop {
        let mut pool = engine.lock();
        (pool.may_block, pool.now) = (false, clock.exact());
        if shutdown::is_over(&pool) {
            (pool.timer.is_started, pool.timer.parker) = (false, None);
            return;
        }
        pool.timer.parker = Some(Arc::clone(&parker));
        pool.timer.alarm = (pool.timer.alarm).min(std::mem::replace(&mut clients_due, NEVER));
        let alarm = pool.timer.alarm;
        if pool.now < alarm {
            drop(pool);
            clock.sleep_until(&parker, alarm, false);
            continue;
        }
        pool.timer.alarm = expire_queued(&mut pool).min(time_out_running(&mut pool));
        let clients = pool.timer.clients();
        cpu_check::run_if_due(pool);
        clients_due = (clients.iter().map(|it| it.run_due()).min()).unwrap_or(NEVER);
    }
}

/// Deals with the queued tasks and the waiters that are due, and returns when the next one is.
fn expire_queued(pool: &mut Locked<'_>) -> Nanos {
    list_new_tasks(pool);
    let now = pool.now;
    while let Some(entry) = pool.timer.entries.pop_due(now) {
        match entry {
            Entry::Waiter(id) => waiters::dismiss(pool, id, Reason::Full),
            Entry::Late(id) if pool.queue.get(id).is_some() => pool.gate.fell_behind(),
            Entry::Late(_) => {}
            Entry::Reminder(Reminder::LogUnseen) => outcomes::log_unseen(pool),
            Entry::Reminder(Reminder::SlowDelivery) => {
                pool.timer.watches_delivery = false;
                if pool.gate.slow_delivery_wants_thread() {
                    _ = threads::start_worker(pool);
                }
            }
            Entry::Deadline(id) => match pool.queue.get(id).map(QueuedTask::current_deadline) {
                Some(extended) if extended > now => _ = pool.timer.entries.insert(extended, entry),
                _ => tasks::expire(pool, id),
            },
        }
    }
    let State {
        timer,
        queue,
        waiters,
        ..
    } = &mut **pool;
    let is_stale = |entry: &Entry| match *entry {
        Entry::Deadline(id) | Entry::Late(id) => queue.get(id).is_none(),
        Entry::Waiter(_) | Entry::Reminder(_) => false,
    };
    if timer.entries.len() > 4 * (queue.len() + waiters.len()) {
        timer.entries.retain(|entry| !is_stale(entry));
    }
    timer.entries.skip_stale(is_stale);
    timer.entries.next_due()
}

fn list_new_tasks(state: &mut State) {
    let mut entries = std::mem::take(&mut state.timer.entries);
    for (id, task) in state.queue.after(state.timer.listed_up_to) {
        state.timer.listed_up_to = id;
        if task.deadline != NEVER {
            entries.insert(task.deadline, Entry::Deadline(id));
        }
        if let Some(moment) = late_at(state, task) {
            entries.insert(moment, Entry::Late(id));
        }
    }
    state.timer.entries = entries;
}

/// Stops the running tasks that are due, and returns the next deadline.
fn time_out_running(pool: &mut Locked<'_>) -> Nanos {
    let due = pool.running.iter().filter(|(.., it)| it.alarm <= pool.now);
    for slot in due.map(|(slot, ..)| slot).collect::<Vec<_>>() {
        tasks::time_out(pool, slot);
        permit::revoke_if_unused(pool, slot);
    }
    let alarms = pool.running.iter().map(|(.., task)| task.alarm);
    alarms.min().unwrap_or(NEVER)
}
