//! The queue and the wake-up rule, driven at random against what they must guarantee.

use super::backlog::Backlog;
use super::idle::{Idle, Role};
use super::lane::Lane;
use super::{NO_TICKET, Ticket};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The two halves of the queue, beside the set of tickets that they should hold.
#[derive(Default)]
struct Queue {
    front: Lane<(Ticket, Rc<()>)>,
    back: Backlog<(Ticket, Rc<()>)>,
    model: BTreeSet<Ticket>,
    /// Each item holds a count of it, so that a leaked one shows.
    alive: Rc<()>,
    newest: Ticket,
}

impl Queue {
    fn push(&mut self) {
        self.newest += 1;
        let item = (self.newest, Rc::clone(&self.alive));
        self.back.push(self.newest, || item);
        self.model.insert(self.newest);
    }

    fn remove(&mut self, ticket: Ticket) {
        let (front, back) = (&mut self.front, &mut self.back);
        let found = front.get(ticket).or(back.get(ticket)).map(|item| item.0);
        let removed = front.remove(ticket).or_else(|| back.remove(ticket));
        let expected = self.model.take(&ticket);
        assert_eq!([found, removed.map(|item| item.0)], [expected; 2]);
    }

    fn pop(&mut self) {
        let first = self
            .front
            .first()
            .or(self.back.first())
            .map(|entry| entry.0);
        if self.front.is_empty() {
            self.back.hand_over(&mut self.front);
        }
        let popped = self.front.pop_into(&mut None).map(|entry| entry.1.0);
        assert_eq!([first, popped], [self.model.pop_first(); 2]);
    }

    /// Compares the counts, and up to `most` entries after `from`.
    fn check(&self, from: Ticket, most: usize) {
        let later = self.front.after(from).chain(self.back.after(from));
        let expected = self.model.range(from + 1..).copied().take(most);
        assert!(later.map(|entry| entry.0).take(most).eq(expected));
        assert_eq!(self.front.len() + self.back.len(), self.model.len());
        assert_eq!(
            self.front.is_empty(),
            self.front.after(NO_TICKET).next().is_none()
        );
        assert_eq!(
            self.back.is_empty(),
            self.back.after(NO_TICKET).next().is_none()
        );
        assert_eq!(Rc::strong_count(&self.alive), 1 + self.model.len());
    }

    fn capacity(&self) -> usize {
        self.front.capacity() + self.back.capacity()
    }
}

#[test]
fn the_queue_is_an_ordered_set_of_tickets_at_any_depth() {
    let shallow = (0..20).map(|seed| (seed, 0, 600));
    for (seed, depth, steps) in shallow.chain((0..6).map(|seed| (seed, 2_500, 6_000))) {
        println!("seed {seed}, depth {depth}");
        let (mut rng, mut queue) = (Rng::with_seed(seed), Queue::default());
        (0..depth).for_each(|_| queue.push());
        let pushes = rng.u8(2..8);
        for _ in 0..steps {
            let near = rng.u64(..=queue.newest + 1);
            let queued = queue.model.range(near..).next().copied();
            let any = queued.filter(|_| rng.u8(..8) > 0).unwrap_or(near);
            if rng.u8(..10) < pushes {
                queue.push();
            } else if rng.bool() {
                queue.remove(any);
            } else {
                queue.pop();
            }
            queue.check(if rng.bool() { NO_TICKET } else { any }, 20);
        }
        queue.check(NO_TICKET, usize::MAX);
    }
}

#[test]
fn the_queues_memory_follows_its_length() {
    const KEPT: usize = 3 * 2_048;
    let mut queue = Queue::default();
    (0..30_000).for_each(|_| queue.push());
    assert!(queue.capacity() < 30_000 + KEPT);

    // One entry is left in each short lane.
    (1..=30_000)
        .filter(|n| n % 128 > 0)
        .for_each(|n| queue.remove(n));
    assert!(queue.capacity() < 4 * queue.model.len() + KEPT);

    for _ in 0..30_000 {
        queue.push();
        queue.remove(queue.newest);
    }
    assert!(queue.capacity() < 4 * queue.model.len() + KEPT);

    (0..30_000).for_each(|_| queue.push());
    (0..31_000).for_each(|_| queue.pop());
    assert!(queue.capacity() < KEPT);
    queue.check(NO_TICKET, usize::MAX);
}

fn sleepers(count: usize) -> Idle<usize> {
    let mut idle = Idle::default();
    (0..count).for_each(|worker| idle.sleep(worker, worker));
    idle
}

#[test]
fn sleepers_are_woken_newest_first_and_one_at_a_time() {
    let mut idle = sleepers(3);
    for worker in [2, 1, 0] {
        assert_eq!((idle.wake_one(), idle.wake_one()), (Some(worker), None));
        idle.withdraw(worker, Role::Asleep);
    }
    assert_eq!(idle.wake_one(), None);
}

#[test]
fn nobody_is_woken_while_the_one_spinner_searches() {
    let mut idle = sleepers(1);
    assert!(idle.try_spin() && !idle.try_spin());
    assert_eq!(idle.wake_one(), None);
    idle.withdraw(7, Role::Spinning);
    assert_eq!(idle.wake_one(), Some(0));
}

#[test]
fn a_sleeper_that_wakes_by_itself_is_not_mistaken_for_the_woken_one() {
    let mut idle = sleepers(3);
    assert_eq!(idle.wake_one(), Some(2));
    idle.withdraw(1, Role::Asleep);
    assert_eq!(idle.wake_one(), None);
    idle.withdraw(2, Role::Asleep);
    assert_eq!(idle.wake_one(), Some(0));
}

#[test]
fn after_waking_all_each_searches_until_it_is_back() {
    let mut idle = sleepers(2);
    assert_eq!(idle.wake_all().count(), 2);
    idle.withdraw(0, Role::Asleep);
    idle.sleep(0, 0);
    assert_eq!(idle.wake_one(), None);
    idle.withdraw(1, Role::Asleep);
    assert_eq!(idle.wake_one(), Some(0));
}

#[test]
fn a_standby_searches_until_it_is_back_or_no_worker_is_awake() {
    let ends: [fn(&mut Idle<usize>); 2] =
        [|idle| idle.withdraw(0, Role::Asleep), Idle::none_is_running];
    for end in ends {
        let mut idle = sleepers(2);
        assert!(idle.try_standby(0) && !idle.try_standby(1));
        assert_eq!(idle.wake_one(), None);
        end(&mut idle);
        assert_eq!(idle.wake_one(), Some(1));
    }
}
