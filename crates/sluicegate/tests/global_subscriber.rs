//! Spans under a global subscriber, which a task carries in a way of their own.
#![cfg(not(sluicegate_loom))]

use sluicegate::{Builder, Cancel, Pool};
use std::sync::{Once, mpsc};
use tracing::{Span, info_span};
use tracing_subscriber::layer::{Identity, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

fn pool() -> Pool {
    pool_from(Pool::single("test"))
}

/// Installs the global subscriber, and builds a pool with one place in its queue.
fn pool_from(builder: Builder) -> Pool {
    static INSTALL: Once = Once::new();
    // A registry with no layer never forgets a span.
    let subscriber = Registry::default().with(Identity::new());
    INSTALL.call_once(|| tracing::subscriber::set_global_default(subscriber).unwrap());
    builder.queue_capacity(1).build().unwrap()
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

/// Calls `submit` in a span that nothing else keeps open, and returns a way to ask if it still is.
fn in_a_span<T>(submit: impl FnOnce() -> T) -> (T, impl Fn() -> bool) {
    let span = info_span!("request");
    let id = span.id().unwrap();
    let is_open = move || {
        tracing::dispatcher::get_default(|it| {
            it.downcast_ref::<Registry>().unwrap().span(&id).is_some()
        })
    };
    (span.in_scope(submit), is_open)
}

#[test]
fn a_task_keeps_its_span_open_until_it_ends_however_it_does() {
    let pool = pool();
    let (release, released) = mpsc::channel::<()>();
    let (running, running_is_open) =
        in_a_span(|| pool.spawn(move || (released.recv(), span_name()).1));
    let (queued, queued_is_open) = in_a_span(|| pool.spawn(span_name));
    let (refused, refused_is_open) = in_a_span(|| pool.spawn(span_name));
    assert!(refused.is_err());
    assert!(!refused_is_open());

    assert!(queued_is_open());
    assert_eq!(queued.unwrap().cancel(), Cancel::Removed);
    assert!(!queued_is_open());

    assert!(running_is_open());
    drop(release);
    assert_eq!(running.unwrap().join(), Ok(Some("request")));
    assert!(!running_is_open());

    let (panicked, is_open) = in_a_span(|| pool.spawn(|| panic!("expected")));
    assert!(panicked.unwrap().join().is_err() && !is_open());
    assert_eq!(pool.spawn(span_name).unwrap().join(), Ok(None));
}

#[test]
fn a_scoped_subscriber_still_travels_with_its_task() {
    let pool = pool();
    let scoped = tracing::Dispatch::new(Registry::default().with(Marker));
    let is_scoped = || tracing::dispatcher::get_default(|it| it.is::<Marker>());
    let task = tracing::dispatcher::with_default(&scoped, || pool.spawn(is_scoped));
    assert_eq!(task.unwrap().join(), Ok(true));
    assert_eq!(pool.spawn(is_scoped).unwrap().join(), Ok(false));
}

#[test]
fn a_span_and_its_parent_are_closed_under_whichever_subscriber_a_thread_has() {
    let other = tracing::Dispatch::new(Registry::default().with(Marker));
    let workers = other.clone();
    let pool = pool_from(Pool::single("test").on_thread_start(move || {
        std::mem::forget(tracing::dispatcher::set_default(&workers));
    }));
    let (release, released) = mpsc::channel::<()>();
    let child = || info_span!("child");
    let (running, running_is_open) =
        in_a_span(|| child().in_scope(|| pool.spawn(move || (released.recv(), span_name()).1)));
    let (queued, queued_is_open) = in_a_span(|| child().in_scope(|| pool.spawn(span_name)));

    tracing::dispatcher::with_default(&other, || queued.unwrap().cancel());
    drop(release);
    assert_eq!(running.unwrap().join(), Ok(Some("child")));
    assert!(!queued_is_open() && !running_is_open());
}

struct Marker;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Marker {}

#[test]
fn a_span_costs_no_allocation() {
    let pool = pool();
    let allocations = || {
        let counts = (0..20).map(|_| {
            let mut task = None;
            let count = allocation_counter::measure(|| task = pool.spawn(|| ()).ok()).count_total;
            task.unwrap().join().unwrap();
            count
        });
        counts.min()
    };
    assert_eq!(info_span!("request").in_scope(allocations), Some(1));
}

#[test]
fn a_task_submitted_under_no_subscriber_does_not_reach_the_global_one() {
    let pool = pool();
    let is_global = || tracing::dispatcher::get_default(|it| it.is::<Registry>());
    let silent = tracing::subscriber::NoSubscriber::default();
    let task = tracing::subscriber::with_default(silent, || pool.spawn(is_global));
    assert_eq!(task.unwrap().join(), Ok(false));
    assert_eq!(pool.spawn(is_global).unwrap().join(), Ok(true));
}
