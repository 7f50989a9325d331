//! Faults that can be staged only from inside: a failed thread start, and who is woken.

use crate::decide::pace::Pace;
use crate::decide::stream::BRISK;
use crate::decide::{NEVER, NO_TICKET};
use crate::sys::lock;
use crate::task::answer;
use crate::{Pool, Reason, Task};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

/// Only a broken pool makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(10);

fn fail_next_start(pool: &Pool) {
    lock(&pool.shared.launcher).starts_to_fail = 1;
}

/// Holds a worker until the sender is dropped.
fn hold(pool: &Pool) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    pool.execute(move || _ = released.recv()).unwrap();
    release
}

#[test]
fn f9_with_no_worker_a_failed_start_refuses_the_task() {
    let pool = Pool::single("test").build().unwrap();
    fail_next_start(&pool);
    let refused = pool.spawn(|| 1).unwrap_err();
    assert_eq!(refused.reason(), Reason::NoThread);
    assert_eq!((pool.stats().threads, pool.stats().accepted), (0, 0));
    assert_eq!(pool.spawn(refused.into_inner()).unwrap().join(), Ok(1));
}

#[test]
fn f9_with_a_live_worker_a_failed_start_leaves_the_task_to_it() {
    let pool = Pool::fixed("test", 2).build().unwrap();
    let held = hold(&pool);
    fail_next_start(&pool);
    let task = pool.spawn(|| 1).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().refused), (1, 0));
    drop(held);
    assert_eq!(task.join(), Ok(1));

    let _held = hold(&pool);
    assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
    assert_eq!(pool.stats().threads, 2);
}

#[test]
fn f9_a_deadline_is_refused_if_no_timer_can_keep_it() {
    let pool = Pool::single("test")
        .timeout(Duration::from_secs(3600))
        .build()
        .unwrap();
    fail_next_start(&pool);
    assert_eq!(pool.spawn(|| 1).unwrap_err().reason(), Reason::NoThread);
    assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
}

#[test]
fn f9_a_resize_that_cannot_start_its_thread_leaves_that_to_the_next_submit() {
    let pool = Pool::single("test").build().unwrap();
    let _held = hold(&pool);
    let queued = pool.spawn(|| 1).unwrap();
    fail_next_start(&pool);
    pool.resize().threads(2).apply().unwrap();
    assert_eq!(pool.stats().threads, 1);
    pool.execute(|| ()).unwrap();
    assert_eq!(queued.join(), Ok(1));
}

#[test]
fn f10_one_task_wakes_one_of_four_sleepers() {
    let pool = Pool::fixed("test", 4).prestart().build().unwrap();
    let asleep = || lock(&pool.shared.back).idle.asleep();
    let countdown = crate::sys::Countdown::new(PATIENCE);
    while asleep() < 4 {
        countdown.left().expect("the workers never fell asleep");
        std::thread::yield_now();
    }
    // Without the front's lock, a worker that is woken cannot go back to sleep.
    let _front = lock(&pool.shared.front);
    pool.execute(|| ()).unwrap();
    assert_eq!(asleep(), 3);
}

/// Makes the workers believe, for the next moments, that a stream of tiny tasks is in full flow.
fn feign_a_stream(pool: &Pool) {
    let mut both = pool.shared.lock_both();
    let until = both.now + 10_000_000;
    both.front.pace = Pace::UNKNOWN;
    both.front.pace.record(1, false);
    both.front.last_start = until;
    both.back.gate.ticket(until);
}

#[test]
fn f7_a_stream_of_tiny_tasks_that_stalls_leaves_no_task_without_its_worker() {
    let warm = Pool::fixed("test", 3).prestart();
    let retiring = Pool::cached("test", 3).keep_alive(Duration::ZERO);
    for builder in [Pool::fixed("test", 3), warm, retiring] {
        let pool = builder.build().unwrap();
        let (start, started) = mpsc::channel();
        let mut held = Vec::new();
        for _ in 0..3 {
            let (start, (release, released)) = (start.clone(), mpsc::channel::<()>());
            held.push(release);
            pool.execute(move || _ = (start.send(()), released.recv()))
                .unwrap();
            started
                .recv_timeout(PATIENCE)
                .expect("the task has no worker");
            feign_a_stream(&pool);
        }
    }
}

#[test]
fn a_caller_who_expects_a_brisk_task_looks_again_at_first_and_then_sleeps() {
    struct Count(AtomicUsize);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::SeqCst);
        }
    }
    // A ticket is a time: the first of these lies ahead, and the second is long past.
    for (ticket, wakes_itself) in [(NEVER / 2, true), (NO_TICKET, false)] {
        let pool = Pool::single("test").build().unwrap();
        crate::sys::spin::pause(2 * BRISK);
        let (promise, answer) = answer::channel();
        let mut task = Task::new(answer, pool.shared.listing.address(), ticket).brisk_if(true);
        let wakes = Arc::new(Count(AtomicUsize::new(0)));
        let waker = Waker::from(Arc::clone(&wakes));
        let mut poll = || Pin::new(&mut task).poll(&mut Context::from_waker(&waker));

        assert!(poll().is_pending());
        assert_eq!(wakes.0.load(Ordering::SeqCst), usize::from(wakes_itself));
        promise.keep(Ok(7));
        assert_eq!(wakes.0.load(Ordering::SeqCst), 1);
        assert_eq!(poll(), Poll::Ready(Ok(7)));
    }
}
