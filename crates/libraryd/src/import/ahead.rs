//! Lets one step of an import run on a second core while the next takes what it makes.

use std::sync::mpsc;
use std::{iter, panic, thread};

use super::Error;

const BATCH_LEN: usize = 256;
const BATCHES: usize = 16;

/// The same items up to the first error, made on a thread of their own.
pub(super) fn ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = Result<T, Error>> + Send + 'static,
) -> impl Iterator<Item = Result<T, Error>> {
    let (sender, batches) = mpsc::sync_channel(BATCHES);
    let maker = thread::spawn(move || {
        loop {
            let batch: Vec<T> = items.by_ref().take(BATCH_LEN).collect::<Result<_, _>>()?;
            if batch.is_empty() || sender.send(batch).is_err() {
                return Ok(());
            }
        }
    });
    // A panic must not pass for the end of the file.
    let end = iter::once_with(|| {
        maker
            .join()
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    });
    let error = end.filter_map(Result::err).map(Err);
    batches.into_iter().flatten().map(Ok).chain(error)
}
