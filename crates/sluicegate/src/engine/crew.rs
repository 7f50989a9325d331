//! Fork/join: a worker and its helpers, as one rayon pool.
//!
//! The worker is that pool's first thread, and its whole life is one rayon job. So a task runs where
//! it always does, with its seat, context and state, and is inside rayon with no further hand-off.
//!
//! Workers share no helpers. A rayon thread that waits in a join runs whatever else its pool has. In
//! a shared pool that would be another task, under this one's locks, deadline and stop signal.

use super::{Hooks, Shared, home, worker};
use crate::{ConfigError, Panic};
use rayon_core::{ThreadBuilder, ThreadPoolBuilder, Yield};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

/// Checks the size of a crew, and adds the hook that it needs.
pub(crate) fn prepare(size: usize, hooks: &mut Hooks) -> Result<(), ConfigError> {
    let most = rayon_core::max_num_threads();
    if !(1..=most).contains(&size) {
        let problem = format!("must be from 1 to {most} threads, not {size}");
        return Err(ConfigError::new("fork_join", problem));
    }
    if size == 1 {
        // No helper is there to take what a task leaves behind with `rayon::spawn`.
        let users = hooks.after_task.take();
        hooks.after_task = Some(Box::new(move |task| {
            while rayon_core::yield_local() == Some(Yield::Executed) {}
            users.iter().for_each(|hook| hook(task));
        }));
    }
    Ok(())
}

/// Works in `seat` as the first of `size` rayon threads, and returns when all of them have ended.
///
/// Rayon's own `use_current_thread` would be shorter, but leaks the pool.
pub(super) fn lead(shared: &Shared, seat: usize, size: usize) {
    let (hooks, mut members) = (Arc::clone(&shared.hooks), Vec::new());
    let crew = ThreadPoolBuilder::new()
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

    let (shared, (started, helpers)) = (shared.arc(), mpsc::channel());
    // The helpers start only inside the job, or one of them might take it.
    crew.spawn(move || {
        for helper in members
            .into_iter()
            .filter_map(|member| start(&shared, seat, member))
        {
            started.send(helper).expect("the leader waits for them");
        }
        worker::work_in(&shared, seat);
    });
    // Rayon ends its threads once the job has.
    drop(crew);
    leader.run();
    for helper in helpers {
        helper.join().expect("a helper contains its panics");
    }
}

fn start(shared: &Arc<Shared>, seat: usize, member: ThreadBuilder) -> Option<JoinHandle<()>> {
    let leader = thread::current();
    let name = format!("{}.{}", leader.name().unwrap_or_default(), member.index());
    let mut builder = thread::Builder::new().name(name.clone());
    if let Some(size) = shared.settings.stack_size {
        builder = builder.stack_size(size);
    }
    let pool = Arc::clone(shared);
    let started = builder.spawn(move || {
        let hooks = &*pool.hooks;
        // A piece of a task may join or submit as the task itself may (P10).
        home::settle_in(hooks, home::Kind::Worker);
        hooks.call(&hooks.thread_start);
        home::beside_seat(Arc::clone(&pool), seat, || member.run());
        hooks.drop_safely(home::lend_state());
        hooks.call(&hooks.thread_stop);
    });
    let complain = |error| {
        let message =
            format_args!("thread {name:?} did not start, so its tasks run slower: {error}");
        shared.hooks.log_error(message);
    };
    started.map_err(complain).ok()
}
