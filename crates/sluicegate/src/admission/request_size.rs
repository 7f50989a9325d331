//! How many tasks a request has, as a moving mean.
//!
//! A request is judged by its first task, which may be a small part of its work. So to refuse it, or to
//! lose it halfway, counts for more than one task. `goodput_holds_for_every_shape_of_handler`

/// The mean is over about this many requests.
const MEMORY: u64 = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequestSize {
    requests: u64,
    later_steps: u64,
}

impl RequestSize {
    pub(super) fn tasks(self) -> usize {
        let requests = self.requests.max(1);
        1 + ((self.later_steps + requests / 2) / requests) as usize
    }

    #[inline]
    pub(super) fn count(&mut self, is_later_step: bool) {
        self.later_steps += u64::from(is_later_step);
        self.requests += u64::from(!is_later_step);
        if self.requests > MEMORY {
            self.requests /= 2;
            self.later_steps /= 2;
        }
    }
}
