//! Notices when a database's files are deleted, moved or replaced. SQLite would go on using the ones
//! that it has open, and all that it wrote to them would be lost.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::SystemTime;

use super::files::beside;
use crate::store::Error;

/// Tells one file from any other. A deleted file's number is reused, but not its time of birth.
#[derive(PartialEq)]
struct Identity {
    #[cfg(unix)]
    number: (u64, u64),
    born: Option<SystemTime>,
}

/// A database's path, and the files that this process has found there.
pub(in crate::store) struct Place {
    pub(in crate::store) path: PathBuf,
    /// The file that was opened first. Another in its place is another library.
    file: OnceLock<Option<Identity>>,
    /// The write-ahead log, which lasts only as long as some connection is open.
    log: Mutex<Weak<Log>>,
}

/// The write-ahead log that the open connections share.
pub(super) struct Log {
    pub(super) path: PathBuf,
    identity: Option<Identity>,
}

impl Place {
    pub(in crate::store) fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            file: OnceLock::new(),
            log: Mutex::default(),
        }
    }

    /// Calls `open`, unless the files are no longer those that were in use. The connection must
    /// drop the log before it closes, since the last to close deletes that file.
    pub(super) fn connect<T>(
        &self,
        open: impl FnOnce() -> Result<T, Error>,
    ) -> Result<(T, Arc<Log>), Error> {
        let shared = || self.log.lock().unwrap_or_else(PoisonError::into_inner);
        self.check_file()?;
        {
            let shared = shared();
            let now = identity(&self.beside("-wal"));
            if shared.upgrade().is_some_and(|log| log.identity != now) {
                return Err(gone("its -wal file"));
            }
        }
        let connection = open()?;
        self.file.get_or_init(|| identity(&self.path));
        let mut shared = shared();
        let log = shared.upgrade().unwrap_or_else(|| {
            let path = self.beside("-wal");
            let identity = identity(&path);
            Arc::new(Log { path, identity })
        });
        *shared = Arc::downgrade(&log);
        Ok((connection, log))
    }

    pub(super) fn check(&self, log: &Log) -> Result<(), Error> {
        self.check_file()?;
        if identity(&log.path) != log.identity {
            return Err(gone("its -wal file"));
        }
        Ok(())
    }

    fn check_file(&self) -> Result<(), Error> {
        match self.file.get() {
            Some(first) if *first != identity(&self.path) => Err(gone("its file")),
            _ => Ok(()),
        }
    }

    /// SQLite follows a symbolic link, and keeps its other files beside the real one.
    pub(super) fn beside(&self, suffix: &str) -> PathBuf {
        let file = fs::canonicalize(&self.path);
        beside(file.as_deref().unwrap_or(&self.path), suffix)
    }
}

fn identity(path: &Path) -> Option<Identity> {
    #[cfg(unix)]
    use std::os::unix::fs::MetadataExt;
    let file = fs::metadata(path).ok()?;
    Some(Identity {
        #[cfg(unix)]
        number: (file.dev(), file.ino()),
        born: file.created().ok(),
    })
}

fn gone(what: &str) -> Error {
    Error::Unavailable(format!(
        "{what} was deleted, moved or replaced; put it back, or restart libraryd"
    ))
}
