//! The submitters that wait for room, in order of arrival (P7).

use super::{NEVER, Nanos};
use std::collections::{BTreeMap, BTreeSet};

/// Names a place in the line.
pub(crate) type Place = u64;

pub(crate) struct Line<W> {
    waiters: BTreeMap<Place, (Nanos, W)>,
    expiries: BTreeSet<(Nanos, Place)>,
    next: Place,
    /// The count of finished tasks at which a worker must serve the line.
    serve_at: u64,
}

impl<W> Default for Line<W> {
    fn default() -> Self {
        Self {
            waiters: BTreeMap::new(),
            expiries: BTreeSet::new(),
            next: 0,
            serve_at: u64::MAX,
        }
    }
}

impl<W> Line<W> {
    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    #[inline]
    pub(crate) fn serve_at(&self) -> u64 {
        self.serve_at
    }

    /// Has the line served once `finished` tasks have finished, if not sooner.
    pub(crate) fn serve_by(&mut self, finished: u64) {
        if !self.is_empty() {
            self.serve_at = self.serve_at.min(finished);
        }
    }

    pub(crate) fn join(&mut self, waiter: W, expires: Nanos) -> Place {
        self.next += 1;
        self.waiters.insert(self.next, (expires, waiter));
        if expires != NEVER {
            self.expiries.insert((expires, self.next));
        }
        self.next
    }

    pub(crate) fn first(&self) -> Option<(Place, &W)> {
        self.waiters
            .first_key_value()
            .map(|(place, (_, waiter))| (*place, waiter))
    }

    pub(crate) fn leave(&mut self, place: Place) -> Option<W> {
        let (expires, waiter) = self.waiters.remove(&place)?;
        self.expiries.remove(&(expires, place));
        if self.is_empty() {
            self.serve_at = u64::MAX;
        }
        Some(waiter)
    }

    pub(crate) fn next_expiry(&self) -> Nanos {
        self.expiries.first().map_or(NEVER, |expiry| expiry.0)
    }

    pub(crate) fn pop_expired(&mut self, now: Nanos) -> Option<W> {
        let &(_, place) = self.expiries.first().filter(|expiry| expiry.0 <= now)?;
        self.leave(place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_to_come_is_first_whoever_leaves() {
        let mut line = Line::default();
        let [a, b, c] = ['a', 'b', 'c'].map(|waiter| line.join(waiter, NEVER));
        assert_eq!((line.leave(b), line.leave(b)), (Some('b'), None));
        assert_eq!(line.first(), Some((a, &'a')));
        line.leave(a);
        line.join('d', NEVER);
        assert_eq!((line.first(), line.len()), (Some((c, &'c')), 2));
    }

    #[test]
    fn waiters_expire_in_the_order_of_their_time() {
        let mut line = Line::default();
        let places = [('a', 30), ('b', NEVER), ('c', 20), ('d', 10)]
            .map(|(waiter, end)| line.join(waiter, end));
        line.leave(places[3]);
        assert_eq!((line.next_expiry(), line.pop_expired(19)), (20, None));
        let expired: Vec<_> = std::iter::from_fn(|| line.pop_expired(NEVER)).collect();
        assert_eq!(
            (expired, line.next_expiry(), line.len()),
            (vec!['c', 'a'], NEVER, 1)
        );
    }

    #[test]
    fn the_earliest_call_for_service_holds_until_the_line_is_empty() {
        let mut line = Line::default();
        line.serve_by(1);
        assert_eq!(line.serve_at(), u64::MAX);
        let places = [line.join((), NEVER), line.join((), NEVER)];
        line.serve_by(5);
        line.serve_by(9);
        line.leave(places[0]);
        assert_eq!(line.serve_at(), 5);
        line.leave(places[1]);
        assert_eq!(line.serve_at(), u64::MAX);
    }
}
