//! What surrounds a task: hooks, context and the worker's state (P11).

use crate::support::*;
use sluicegate::{Builder, Reason, WhenFull};
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });

fn carrying_the_tenant(builder: Builder) -> Builder {
    builder.context(
        || TENANT.get(),
        |tenant| {
            let outer = TENANT.replace(tenant);
            OnDrop::new(move || TENANT.set(outer))
        },
    )
}

#[test]
fn p11_hooks_context_and_state_nest_in_order() {
    let log = Log::new();
    let note = |event: &'static str| {
        let log = log.clone();
        move || log.push(event.to_owned())
    };
    let scoped = |enter, leave| {
        let enter = note(enter);
        let leave = note(leave);
        move || (enter(), OnDrop::new(leave.clone())).1
    };
    let outer = scoped("outer in", "outer out");
    let inner = scoped("inner in", "inner out");
    let before = log.clone();
    let after = log.clone();
    let pool = sized(1, 0)
        .on_thread_start(note("start"))
        .worker_state(scoped("state built", "state dropped"))
        .context(|| (), move |()| outer())
        .context(|| (), move |()| inner())
        .before_task(move |task| before.push(format!("before {}", task.label.unwrap())))
        .after_task(move |task| after.push(format!("after {}", task.panic.unwrap())))
        .on_thread_stop(note("stop"))
        .on_terminated(note("terminated"))
        .build()
        .unwrap();

    panic_message::<()>(pool.task().label("job").spawn(|| panic!("oops")).unwrap());
    assert_eq!(
        log.take().join(", "),
        "start, state built, outer in, inner in, before job, after oops, inner out, outer out"
    );
    drain(&pool);
    drain(&pool);
    assert_eq!(log.take(), ["state dropped", "stop", "terminated"]);
}

#[test]
fn p11_every_way_to_submit_carries_the_context() {
    let pool = carrying_the_tenant(sized(1, 1)).build().unwrap();
    let tenant = || TENANT.get();
    let log = Log::new();
    let place = block_on(pool.reserve()).unwrap();
    TENANT.set(1);
    assert_eq!(outcome(place.spawn(tenant)), Ok(1));
    TENANT.set(2);
    assert_eq!(block_on(pool.run(tenant)), Ok(2));
    TENANT.set(3);
    let seen = log.clone();
    pool.execute(move || seen.push(tenant())).unwrap();
    assert_eq!(log.await_events(1), [3]);
}

#[test]
fn p3_a_wait_that_runs_out_hands_back_a_closure_that_had_a_context_and_a_rare_label() {
    let labels = Log::new();
    let seen = labels.clone();
    let builder = sized(1, 0)
        .when_full(WhenFull::Wait(Duration::from_millis(1)))
        .on_refusal(move |_, label| seen.push(label.unwrap().to_owned()));
    let pool = carrying_the_tenant(builder).build().unwrap();
    for n in 0..64 {
        let task = pool
            .task()
            .label(n.to_string())
            .when_full(WhenFull::Wait(PATIENCE));
        outcome(task.spawn(|| ()).unwrap()).unwrap();
    }
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let large = [7_u8; 100];
    let refused = pool.task().label("rare").spawn(move || large).unwrap_err();
    assert_eq!(refused.into_inner()(), large);
    assert_eq!(labels.take(), ["rare"]);
}

#[test]
fn p11_a_task_leaves_nothing_behind_whether_it_runs_or_not_and_has_a_handle_or_not() {
    let alive = Arc::new(());
    let first = Arc::downgrade(&alive);
    let second = Arc::downgrade(&alive);
    let builder = sized(1, 200)
        .context(move || first.upgrade(), |value| value)
        .context(move || (second.upgrade(), [0_u8; 100]), |value| value);
    let pool = builder.build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    for n in 0..100 {
        let held = Arc::clone(&alive);
        let task = pool.spawn(move || held).unwrap();
        if n % 3 == 0 {
            task.cancel();
        }
    }
    gate.open();
    // The worker has not rested, so the allocations may still be on their way back.
    let end = Gate::default();
    end.occupy(&pool, 1);
    assert_eq!(Arc::strong_count(&alive), 1 + 2);
}

#[test]
fn a_context_ends_with_its_task_panic_or_not() {
    let log = Log::new();
    let seen = log.clone();
    let builder = sized(1, 1).on_thread_stop(move || seen.push(TENANT.get()));
    let pool = carrying_the_tenant(builder).build().unwrap();
    TENANT.set(7);
    let task = pool.spawn(|| panic!("tenant {}", TENANT.get())).unwrap();
    assert_eq!(panic_message::<()>(task), "tenant 7");
    drain(&pool);
    assert_eq!(log.take(), [0]);
}

#[test]
fn p11_an_inline_task_has_its_own_context() {
    let pool = carrying_the_tenant(sized(1, 1)).build().unwrap();
    let handle = pool.handle();
    let parent = pool.spawn(move || {
        TENANT.set(1);
        let child = handle.spawn(|| TENANT.get()).unwrap();
        TENANT.set(2);
        (child.join(), TENANT.get())
    });
    assert_eq!(outcome(parent.unwrap()), Ok((Ok(1), 2)));
}

/// A pool of one worker, which shares a subscriber with this thread while the guard lives.
#[cfg(feature = "tracing")]
fn traced_pool() -> (sluicegate::Pool, tracing::dispatcher::DefaultGuard) {
    use tracing::dispatcher::set_default;
    let dispatch = tracing::Dispatch::new(tracing_subscriber::registry());
    let here = set_default(&dispatch);
    let listen = move || std::mem::forget(set_default(&dispatch));
    (sized(1, 1).on_thread_start(listen).build().unwrap(), here)
}

#[cfg(feature = "tracing")]
fn span_name() -> Option<&'static str> {
    tracing::Span::current().metadata().map(|span| span.name())
}

#[test]
#[cfg(feature = "tracing")]
fn a_span_ends_with_its_task_panic_or_not() {
    let (pool, _listening) = traced_pool();
    let first =
        tracing::info_span!("request").in_scope(|| pool.spawn(move || panic!("{:?}", span_name())));
    assert_eq!(panic_message::<()>(first.unwrap()), r#"Some("request")"#);
    assert_eq!(outcome(pool.spawn(span_name).unwrap()), Ok(None));
}

#[test]
#[cfg(feature = "tracing")]
fn p11_a_task_that_its_joiner_runs_is_outside_the_joiners_spans() {
    let (pool, _listening) = traced_pool();
    let (hand_over, inner) = std::sync::mpsc::channel::<sluicegate::Task<_>>();
    let join = move || {
        let _step = tracing::info_span!("step").entered();
        (inner.recv().unwrap().join().unwrap(), span_name())
    };
    let outer =
        tracing::info_span!("request").in_scope(|| pool.spawn(move || (join(), span_name())));
    hand_over.send(pool.spawn(span_name).unwrap()).unwrap();
    assert_eq!(
        outcome(outer.unwrap()),
        Ok(((None, Some("step")), Some("request")))
    );
}

#[test]
#[cfg(feature = "tracing")]
fn p11_a_worker_s_own_subscriber_is_not_taken_for_the_global_one() {
    let (pool, _listening) = traced_pool();
    let name_in_a_nested_task = || {
        let handle = pool.handle();
        let outer = pool.spawn(move || handle.spawn(span_name).unwrap());
        outcome(outcome(outer.unwrap()).unwrap())
    };
    assert_eq!(name_in_a_nested_task(), Ok(None));
    let _other = tracing::subscriber::set_default(tracing_subscriber::registry());
    let name = tracing::info_span!("request").in_scope(name_in_a_nested_task);
    assert_eq!(name, Ok(Some("request")));
}

#[test]
fn p11_an_unstarted_job_runs_in_its_submitters_context() {
    let pool = carrying_the_tenant(sized(1, 1)).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    TENANT.set(7);
    pool.execute(|| panic!("tenant {}", TENANT.get())).unwrap();
    TENANT.set(99);

    let job = pool
        .shutdown(Duration::ZERO, Duration::ZERO)
        .unstarted
        .remove(0);
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run())).unwrap_err();
    assert_eq!(payload.downcast_ref::<String>().unwrap(), "tenant 7");
    assert_eq!(TENANT.get(), 99);
}

#[test]
fn p9_a_context_that_outlives_its_pool_still_reports_its_destructors_panic() {
    let capture = || (TENANT.get() == 1).then(|| OnDrop::new(|| panic!("context")));
    let (pool, panics) = with_panic_log(sized(1, 1).context(capture, drop));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    TENANT.set(1);
    pool.execute(forbidden).unwrap();
    let report = pool.shutdown(Duration::ZERO, Duration::ZERO);
    gate.open();
    assert!(pool.shutdown(PATIENCE, PATIENCE).terminated);

    drop(pool);
    drop(report);
    assert_eq!(panics.take(), ["context"]);
}

#[test]
fn p11_state_is_built_and_dropped_on_its_worker_and_rebuilt_after_a_panic() {
    // Not `Send`.
    type State = (Rc<Cell<u32>>, OnDrop);
    let log = Log::new();
    let events = log.clone();
    let builder = sized(1, 0).worker_state(move || -> State {
        events.push(format!("built on {}", thread_name()));
        let events = events.clone();
        let dropped = move || events.push(format!("dropped on {}", thread_name()));
        (Rc::default(), OnDrop::new(dropped))
    });
    let pool = builder.build().unwrap();
    let count = |state: &mut State| state.0.replace(state.0.get() + 1);

    assert_eq!(outcome(pool.task().spawn_with(count).unwrap()), Ok(0));
    panic_message(pool.spawn(forbidden).unwrap());
    assert_eq!(block_on(pool.task().run_with(count)), Ok(1));
    panic_message(pool.task().spawn_with(|_: &mut State| forbidden()).unwrap());
    assert_eq!(outcome(pool.task().spawn_with(count).unwrap()), Ok(0));
    drain(&pool);
    assert_eq!(
        log.take(),
        ["built on test-1", "dropped on test-1"].repeat(2)
    );
}

#[test]
fn p11_a_retiring_worker_drops_its_state() {
    let log = Log::new();
    let events = log.clone();
    let builder = sized(0, 0).max_threads(1).keep_alive(Duration::ZERO);
    let builder = builder.worker_state(move || OnDrop::new(events.note("dropped")));
    let pool = builder.build().unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!(log.await_events(1), ["dropped"]);
}

#[test]
fn p11_state_that_fails_to_build_or_to_drop_costs_no_thread() {
    let attempts = std::sync::atomic::AtomicU32::new(0);
    let (pool, panics) = with_panic_log(sized(1, 0).worker_state(move || {
        let attempt = attempts.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        assert!(attempt >= 2, "attempt {attempt}");
        OnDrop::new(|| panic!("destructor"))
    }));
    let spawn = |task: fn()| {
        pool.task()
            .spawn_with(move |_: &mut OnDrop| task())
            .unwrap()
    };
    assert_eq!(panic_message(spawn(forbidden)), "attempt 1");
    assert_eq!(panic_message(spawn(|| panic!("task"))), "task");
    assert_eq!((outcome(spawn(|| ())), shape(&pool)), (Ok(()), (1, 0, 0)));
    drain(&pool);
    assert_eq!(panics.take(), ["attempt 0", "destructor", "destructor"]);
}

#[test]
fn p11_a_task_that_needs_state_never_runs_on_its_caller() {
    let builder = sized(1, 0).worker_state(|| 0_u8);
    let pool = builder.when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let refused = pool.task().spawn_with(|n: &mut u8| *n).unwrap_err();
    assert_eq!(refused.reason(), Reason::Full);
    assert_eq!(refused.into_inner()(&mut 9), 9);
}

#[test]
fn p11_a_task_that_needs_state_that_the_pool_lacks_is_refused() {
    for builder in [sized(1, 0), sized(1, 0).worker_state(|| 0_u8)] {
        let pool = builder.build().unwrap();
        let refused = pool.task().execute_with(|_: &mut String| forbidden());
        assert_eq!(refused.unwrap_err().reason(), Reason::NoState);
    }
}
