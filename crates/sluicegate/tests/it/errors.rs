//! The pool's errors on their way through other error types.

use crate::support::*;
use sluicegate::{Error, Interrupted, Reason, Refusal, TaskError};
use std::io::{self, ErrorKind, Read};

type Boxed = Box<dyn std::error::Error + Send + Sync>;

#[test]
fn a_refusal_is_found_again_whichever_type_carried_it() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let refused = || pool.spawn(forbidden).unwrap_err();
    let errors: [Boxed; 6] = [
        refused().into(),
        refused().refusal().into(),
        Error::from(refused()).into(),
        TaskError::Refused(refused().refusal()).into(),
        io::Error::from(refused()).into(),
        io::Error::other(io::Error::other(refused())).into(),
    ];
    for error in errors {
        let reason = Refusal::find(&*error).map(|refusal| refusal.reason());
        assert_eq!(reason, Some(Reason::Full), "{error:?}");
    }
    assert_eq!(Refusal::find(&TaskError::TimedOut), None);
    assert_eq!(Refusal::find(&io::Error::from(ErrorKind::NotFound)), None);
}

#[test]
fn an_error_says_whether_and_when_to_retry_and_keeps_that_as_an_io_error() {
    let pool = sized(1, 0).build().unwrap();
    let refusal = pool.task().refuse();
    let invalid = sized(0, 0).build().unwrap_err();
    let hint = Some(refusal.retry_after());
    for (error, started, retry_after, kind) in [
        (refusal.into(), false, hint, ErrorKind::ResourceBusy),
        (TaskError::Expired.into(), false, None, ErrorKind::TimedOut),
        (TaskError::TimedOut.into(), true, None, ErrorKind::TimedOut),
        (TaskError::Cancelled.into(), false, None, ErrorKind::Other),
        (Error::Config(invalid), false, None, ErrorKind::InvalidInput),
    ] {
        let wrapped = io::Error::from(error);
        assert_eq!(wrapped.kind(), kind);
        let error: Error = wrapped.downcast().unwrap();
        assert_eq!(
            (error.started(), error.retry_after()),
            (started, retry_after)
        );
    }
}

#[test]
fn a_reader_that_is_asked_to_stop_ends_a_copy() {
    struct Stopped(bool);
    impl Read for Stopped {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            assert!(!std::mem::replace(&mut self.0, true), "it was tried again");
            Err(Interrupted)?
        }
    }
    let error = io::copy(&mut Stopped(false), &mut io::sink()).unwrap_err();
    assert_eq!(error.downcast().ok(), Some(Interrupted));
}
