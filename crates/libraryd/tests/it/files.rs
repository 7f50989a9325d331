//! SQLite's files, when they are moved, read-only or out of room.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::outages::warm_up;
use crate::support::{Run, Server, TestDatabase, libraryd};

const FILES: [&str; 3] = ["", "-wal", "-shm"];

#[track_caller]
fn assert_takes_no_write(api: &Server) {
    // More than once, because a worker that has lost its connection makes another.
    for _ in 0..3 {
        api.enrol("A").send().problem(503, "E_DB_UNAVAILABLE");
        api.get("/readyz").problem(503, "E_DB_UNAVAILABLE");
    }
    api.await_log(&["WARN", "deleted, moved or replaced"]);
}

#[test]
fn a_file_that_is_deleted_while_open_is_not_ready_and_takes_no_write() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    warm_up(&api);
    fs::remove_file(db.url()).unwrap();
    assert_takes_no_write(&api);
}

#[test]
fn files_that_are_moved_away_take_no_write_until_they_are_back_and_nor_does_another() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    warm_up(&api);
    let here = db.url();
    let aside = db.url() + ".aside";
    let move_all = |from: &str, to: &str| {
        for suffix in FILES {
            fs::rename(format!("{from}{suffix}"), format!("{to}{suffix}")).unwrap();
        }
    };
    move_all(&here, &aside);
    assert_takes_no_write(&api);
    db.import("title\nAnother library\n", &[]).ok();
    assert_takes_no_write(&api);

    move_all(&aside, &here);
    api.add_member();
    assert_eq!(db.shelf(), ["A Book||||1"]);
}

#[test]
fn no_write_goes_to_a_deleted_log_and_a_clean_stop_saves_those_before() {
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[]);
    warm_up(&api);
    fs::remove_file(db.url() + "-wal").unwrap();
    assert_takes_no_write(&api);
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
    assert_eq!(db.shelf(), ["A Book||||1"]);
}

/// Runs a command as a user whom permissions bind, in `folder`, which it may write to.
fn run_unprivileged(folder: &Path, args: &[&str]) -> Run {
    // That user may not be able to reach the build's folder.
    let program = folder.join("libraryd");
    let mut copy = Command::new("cp");
    let copied = copy.arg(env!("CARGO_BIN_EXE_libraryd")).arg(&program);
    assert!(copied.status().unwrap().success());
    let mut command = Command::new(program);
    if Uid::effective().is_root() {
        let user = User::from_name("nobody").unwrap().unwrap();
        chown(folder, Some(user.uid.as_raw()), None).unwrap();
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    let command = command.args(args).current_dir(folder).env("TMPDIR", folder);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Run::of(child.spawn().unwrap())
}

#[test]
fn a_backup_in_a_read_only_folder_is_restored_and_exported() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    api.add_book(3);
    let media = TempDir::with_prefix("50% #1? ").unwrap();
    let backup = |name: &str| media.path().join(name).display().to_string();
    db.run(&["copy", &backup("copy.db")]).ok();
    db.sql()
        .run(&format!("VACUUM INTO '{}'", backup("vacuumed.db")));
    // As a snapshot of the disk has them, with the book still in the log.
    for (name, suffixes) in [("three.db", &FILES[..]), ("two.db", &FILES[..2])] {
        for suffix in suffixes {
            fs::copy(db.url() + suffix, backup(name) + suffix).unwrap();
        }
    }
    let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    for file in fs::read_dir(&media).unwrap() {
        set_mode(&file.unwrap().path(), 0o444).unwrap();
    }
    set_mode(media.path(), 0o555).unwrap();

    for name in ["copy.db", "vacuumed.db", "three.db", "two.db"] {
        let restored = TestDatabase::sqlite();
        let source = backup(name);
        let target = restored.url();
        let run = |args: &[&str]| run_unprivileged(Path::new(&target).parent().unwrap(), args).ok();
        let export = run(&["export", "--database", &source]);
        assert!(export.out.contains("A Book"), "{name}");
        run(&["copy", "--database", &source, &target]);
        assert_eq!(restored.shelf(), ["A Book||||3"], "{name}");
    }
    set_mode(media.path(), 0o755).unwrap();
}

/// A limit on the size of files stands in for a full disk, which it takes privileges to set up.
#[test]
fn lack_of_room_is_not_ready_and_is_logged_with_the_systems_reason() {
    let db = TestDatabase::sqlite();
    db.open();
    // In blocks of 512 bytes. Past it, a write fails.
    let limit = "trap '' XFSZ; ulimit -f 120; exec \"$0\" \"$@\"";
    let serve = libraryd(&db.url(), &[("LOG_LEVEL", "warn")]);
    let api = Server::started_by(&["sh", "-c", limit], &serve);
    api.get("/readyz").problem(503, "E_DB_UNAVAILABLE");
    api.await_log(&["/readyz", "no room", "File too large"]);

    let mut statuses = (0..100).map(|_| api.enrol("A").send().status);
    assert_eq!(statuses.find(|&status| status != 201), Some(503));
    api.await_log(&["/api/members", "File too large"]);
}
