//! What a handle can do to its task: cancel it, or run it inline.

use super::{Hooks, Shared, home};
use crate::decide::Ticket;
use crate::sys::thread;
use crate::task::Keeper;
use crate::{Cancel, Outcome, TaskError};

impl Keeper for Shared {
    fn cancel(&self, ticket: Ticket) -> Cancel {
        let mut both = self.lock_both();
        if let Some(parcel) = both.strike(ticket, Outcome::Cancelled) {
            both.settle();
            self.abandon(parcel, TaskError::Cancelled);
            return Cancel::Removed;
        }
        let seat = both
            .front
            .seats
            .iter_mut()
            .find(|seat| seat.ticket == ticket);
        let signal = seat.and_then(|seat| seat.stop(&self.hooks));
        drop(both);
        signal.map_or(Cancel::TooLate, |signal| {
            signal.fire();
            Cancel::Signalled
        })
    }

    fn help(&self, ticket: Ticket) {
        if home::kind_in(&self.hooks) != Some(home::Kind::Worker) {
            return;
        }
        let mut both = self.lock_both();
        let Some(mut parcel) = both.remove(ticket) else {
            return;
        };
        let (outcome, error) = if parcel.tag.deadline() <= both.now {
            (Outcome::Expired, TaskError::Expired)
        } else if parcel.tag.needs_state() && home::state_is_lent() {
            (Outcome::Cancelled, TaskError::WouldDeadlock)
        } else {
            let (seat, now) = (both.front.take_seat(thread::current()), both.now);
            both.front.start(seat, ticket, &mut parcel, now);
            both.settle();
            return self.run_inline(seat, parcel);
        };
        both.write_off(&parcel, outcome);
        both.settle();
        self.abandon(parcel, error);
    }

    fn hooks(&self) -> &Hooks {
        &self.hooks
    }
}
