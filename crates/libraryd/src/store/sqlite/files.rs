//! The files of a SQLite database. They hold people's names, so only their owner may read them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::store::Error;

/// About what one loan adds to the write-ahead log.
const ROOM_BYTES: usize = 64 << 10;

/// Makes an empty file, unless there is one. SQLite gives its other files the same mode.
pub(in crate::store) fn create(path: &Path) -> Result<(), Error> {
    // Closing a file that this process has open elsewhere would release SQLite's locks on it.
    if !fs::exists(path).map_err(unavailable)? {
        open_private(path).map_err(unavailable)?;
    }
    Ok(())
}

/// Lets `fill` write a database under another name, and gives that the name `path` once it is
/// complete. Nothing is overwritten.
pub(in crate::store) fn create_whole<T>(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, Error> {
    let exists = |path: &Path| Error::Unsuitable(format!("{} exists already", path.display()));
    // A log that another database has left behind would be played back into this one.
    for path in [path.into(), beside(path, "-wal"), beside(path, "-journal")] {
        if path.symlink_metadata().is_ok() {
            return Err(exists(&path));
        }
    }
    let path = std::path::absolute(path).map_err(unavailable)?;
    let folder = path.parent().unwrap_or(&path);
    if !folder.is_dir() {
        return Err(Error::Unsuitable(format!(
            "there is no folder {}",
            folder.display()
        )));
    }
    let draft = tempfile::Builder::new()
        .prefix("libraryd-unfinished-")
        .tempfile_in(folder)
        .map_err(unavailable)?
        .into_temp_path();
    let filled = fill(&draft)?;
    // Closing moves the log into the file. If the disk is too full for that, SQLite says nothing.
    if fs::remove_file(beside(&draft, "-wal")).is_ok() {
        _ = fs::remove_file(beside(&draft, "-shm"));
        return Err(Error::Unavailable(
            "the copy could not be written out; is the disk full?".into(),
        ));
    }
    draft
        .persist_noclobber(&path)
        .map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => exists(&path),
            _ => unavailable(failure.error),
        })?;
    #[cfg(unix)]
    File::open(folder)
        .and_then(|folder| folder.sync_all())
        .map_err(unavailable)?;
    Ok(filled)
}

/// Closes the database's files to everyone but their owner, if anyone at all may read them.
#[cfg(unix)]
pub(in crate::store) fn make_private(path: &Path) {
    let path = fs::canonicalize(path).unwrap_or(path.into());
    for path in ["", "-wal", "-shm"].map(|suffix| beside(&path, suffix)) {
        if fs::metadata(&path).is_ok_and(|file| file.mode() & 0o004 != 0)
            && let Err(error) = fs::set_permissions(&path, fs::Permissions::from_mode(0o600))
        {
            tracing::warn!("anyone can read {}: {error}", path.display());
        }
    }
}

#[cfg(not(unix))]
pub(in crate::store) fn make_private(_: &Path) {}

/// Waits until no other process is importing. The lock lasts as long as the file stays open.
pub(in crate::store) fn lock_imports(path: &Path, on_wait: impl FnOnce()) -> Result<File, Error> {
    let lock = || {
        let file = open_private(&beside(&fs::canonicalize(path)?, "-import"))?;
        if file.try_lock().is_err() {
            on_wait();
            file.lock()?;
        }
        Ok(file)
    };
    lock().map_err(unavailable)
}

/// Fails if the disk that holds `path` has no room for a few more pages.
pub(super) fn check_room(path: &Path) -> Result<(), Error> {
    let write = || {
        let file = fs::canonicalize(path)?;
        tempfile::tempfile_in(file.parent().unwrap_or(&file))?.write_all(&[0; ROOM_BYTES])
    };
    let no_room = [
        ErrorKind::StorageFull,
        ErrorKind::QuotaExceeded,
        ErrorKind::FileTooLarge,
    ];
    match write() {
        Err(error) if no_room.contains(&error.kind()) => Err(Error::Unavailable(format!(
            "there is no room to write: {error}"
        ))),
        // SQLite may well go on in a folder that takes no new files.
        _ => Ok(()),
    }
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn unavailable(error: io::Error) -> Error {
    Error::Unavailable(error.to_string())
}
