//! Fork/join: a worker and its team of threads, as one rayon pool.
//!
//! The worker is that pool's first thread, and its whole life is one rayon job. So a task runs where
//! it always does, with its slot, context and state, and is inside rayon with no further hand-off.
//!
//! Workers share no threads. A rayon thread that waits in a join runs whatever else its pool has. In
//! a shared pool that would be another task, under this one's locks, deadline and stop signal.

use crate::engine::local::{self, Role};
use crate::engine::parts::running::Slot;
use crate::engine::state::Engine;
use crate::error::ConfigError;
use crate::panic::{Panic, PanicSink};
use crate::task::hooks::Hooks;
use rayon_core::{ThreadBuilder, ThreadPoolBuilder, Yield};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

/// Checks the size of a team, and adds the hook that it needs.
pub(crate) fn prepare(size: usize, hooks: &mut Hooks) -> Result<(), ConfigError> {
    let most = rayon_core::max_num_threads();
    if !(1..=most).contains(&size) {
        let problem = format!("must be from 1 to {most} threads, not {size}");
        return Err(ConfigError::new("fork_join", problem));
    }
    if size == 1 {
        // No other thread is there to take what a task leaves behind with `rayon::spawn`.
        let run_leftovers = || while rayon_core::yield_local() == Some(Yield::Executed) {};
        hooks
            .after_task
            .insert(0, Box::new(move |_| run_leftovers()));
    }
    Ok(())
}

/// Does a worker's `work` in `slot` as the first of `size` rayon threads, and returns when all of them have ended.
///
/// Rayon's own `use_current_thread` would be shorter, but leaks the pool.
pub(super) fn lead(engine: &Engine, size: usize, slot: Slot, work: fn(&Engine, Slot)) {
    let hooks = Arc::clone(&engine.hooks);
    let mut members = Vec::new();
    let team = ThreadPoolBuilder::new()
        .num_threads(size)
        // Without one, a panic under `rayon::spawn` aborts the process.
        .panic_handler(move |payload| hooks.report(&Panic::new(payload, None)))
        .spawn_handler(|member| {
            members.push(member);
            Ok(())
        })
        .build()
        .expect("only starting a thread can fail, and none was started");
    let leader = members.remove(0);

    let engine = engine.arc();
    let (started, others) = mpsc::channel();
    // The others start only inside the job, or one of them might take it.
    team.spawn(move || {
        for other in members
            .into_iter()
            .filter_map(|member| start(&engine, slot, member))
        {
            started.send(other).expect("the leader waits for them");
        }
        work(&engine, slot);
    });
    // Rayon ends its threads once the job has.
    drop(team);
    leader.run();
    for other in others {
        other.join().expect("a thread contains its panics");
    }
}

fn start(engine: &Arc<Engine>, slot: Slot, member: ThreadBuilder) -> Option<JoinHandle<()>> {
    let leader = thread::current();
    let name = format!("{}.{}", leader.name().unwrap_or_default(), member.index());
    let mut builder = thread::Builder::new().name(name.clone());
    if let Some(size) = engine.settings.stack_size {
        builder = builder.stack_size(size);
    }
    let pool = Arc::clone(engine);
    let started = builder.spawn(move || {
        let hooks = &*pool.hooks;
        // A piece of a task may join or submit as the task itself may (P10).
        let _role = local::take_role(&pool, Role::Worker);
        hooks.call_each(&hooks.thread_start, |hook| hook());
        local::with_borrowed_slot(&pool, slot, || member.run());
        hooks.drop_safely(local::lend_state());
        hooks.call_each(&hooks.thread_stop, |hook| hook());
    });
    let complain = |error| {
        engine.hooks.log_error(format_args!(
            "thread {name:?} did not start, so its tasks run slower: {error}"
        ));
    };
    started.map_err(complain).ok()
}
