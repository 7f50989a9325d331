//! The queue and the wake-up rule, driven at random against what they must guarantee.

use super::idle::{Idle, Role};
use super::lane::Lane;
use super::{NO_TICKET, Ticket};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::rc::Rc;

#[test]
fn a_lane_is_an_ordered_set_of_tickets() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        // Each item holds a count of it, so that a leaked one shows.
        let alive = Rc::new(());
        let (mut front, mut back) = (Lane::default(), Lane::default());
        let mut model = BTreeSet::<Ticket>::new();
        let pushes = rng.u8(3..8);
        for now in 1..600 {
            let any = rng.choice(&model).copied().filter(|_| rng.u8(..8) > 0);
            let any = any.unwrap_or(rng.u64(..now));
            if rng.u8(..10) < pushes {
                back.push(now, || (now, Rc::clone(&alive)));
                model.insert(now);
            } else if rng.bool() {
                let found = front.get(any).or(back.get(any)).map(|item| item.0);
                let removed = front.remove(any).or_else(|| back.remove(any));
                assert_eq!([found, removed.map(|item| item.0)], [model.take(&any); 2]);
            } else {
                if front.is_empty() {
                    front.refill_from(&mut back);
                }
                let first = front.first().map(|entry| entry.0);
                let popped = front.pop_into(&mut None).map(|entry| entry.1.0);
                assert_eq!([first, popped], [model.pop_first(); 2]);
                front.release_memory();
                back.release_memory();
            }
            let from = if rng.bool() { NO_TICKET } else { any };
            let later = front.after(from).chain(back.after(from));
            assert!(
                later
                    .map(|entry| entry.0)
                    .eq(model.range(from + 1..).copied()),
                "seed {seed}"
            );
            assert_eq!(front.len() + back.len(), model.len());
            assert_eq!(front.is_empty(), front.after(0).next().is_none());
            assert_eq!(Rc::strong_count(&alive), 1 + model.len());
        }
    }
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
