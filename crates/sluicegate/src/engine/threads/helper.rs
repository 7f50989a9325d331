//! A helper thread, which runs user code that might block.

use crate::engine::guard::{self, MayBlock};
use crate::engine::parts::after_unlock::Call;
use crate::engine::parts::helpers::Chore;
use crate::engine::state::Engine;
use crate::sync::parker::Parker;
use std::sync::Arc;
use std::time::Duration;

const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Has helpers make these calls, which must contain their own panics.
pub(crate) fn call_each(engine: &Engine, calls: Vec<Call>) {
    if !calls.is_empty() {
        let mut pool = guard::lock(engine, MayBlock::No);
        for call in calls {
            pool.helpers.push(Chore::Call(call));
        }
    }
}

pub(super) fn main(engine: &Engine) {
    let parker = Parker::new();
    // It ends when a whole sleep has passed with no need for it.
    let mut was_needed = true;
    loop {
        let mut pool = guard::lock(engine, MayBlock::Yes);
        pool.helpers.idle().leave(|it| Arc::ptr_eq(it, &parker));
        while let Some(chore) = pool.helpers.pop() {
            drop(pool);
            let is_task = matches!(chore, Chore::DropTask(_));
            match chore {
                Chore::Call(call) => call(),
                Chore::DropTask(task) => engine.hooks.drop_safely(task),
            }
            was_needed = true;
            pool = guard::lock(engine, MayBlock::Yes);
            if is_task {
                pool.gate.closure_dropped();
            }
        }
        if !was_needed || pool.gate.is_drained() {
            pool.helpers.thread_ended();
            return;
        }
        pool.helpers.idle().sleep(Arc::clone(&parker));
        // Others now count on it to answer when it is woken.
        pool.unlock(MayBlock::No);
        was_needed = parker.park(KEEP_ALIVE);
    }
}
