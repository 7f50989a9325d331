//! A PostgreSQL cluster that lives as long as one test or benchmark.
#![allow(
    unreachable_pub,
    missing_docs,
    clippy::new_without_default,
    reason = "the benchmarks export it"
)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use nix::unistd::{Uid, User};
use tempfile::TempDir;

pub struct Cluster {
    folder: TempDir,
    /// Whom to run as, since PostgreSQL refuses to run as root.
    owner: Option<User>,
    pub port: u16,
}

impl Cluster {
    pub fn new() -> Self {
        let owner = Uid::effective()
            .is_root()
            .then(|| User::from_name("nobody").unwrap().unwrap());
        let mut cluster = Self {
            folder: TempDir::new().unwrap(),
            owner,
            port: 0,
        };
        cluster.give_away(cluster.folder.path().into());
        let init = [
            "--no-sync",
            "--auth=trust",
            "--username=test",
            "--encoding=UTF8",
            "--no-locale",
        ];
        succeed(cluster.run("initdb", &init));
        cluster.configure("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\nshared_buffers = 16MB\npassword_encryption = 'scram-sha-256'");
        // Below the ports that the system hands out, so it is still free after a restart.
        for _ in 0..10 {
            cluster.port = fastrand::u16(15_000..30_000);
            if cluster.try_start().status.success() {
                return cluster;
            }
        }
        panic!(
            "PostgreSQL does not start: {:?}",
            fs::read_to_string(cluster.folder.path().join("log"))
        );
    }

    pub fn url(&self) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres", self.port)
    }

    /// Adds settings, which the next start reads.
    pub fn configure(&self, settings: &str) {
        let before = self.read("postgresql.conf");
        self.write("postgresql.conf", &format!("{before}\n{settings}\n"));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Writes a private file in the data directory.
    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.give_away(path)
    }

    pub fn start(&self) {
        succeed(self.try_start());
    }

    pub fn stop(&self) {
        succeed(self.run("pg_ctl", &["stop", "--mode=fast"]));
    }

    pub fn dump(&self) -> Vec<u8> {
        let output = self.run("pg_dump", &[&self.url()]);
        succeed(output.clone());
        output.stdout
    }

    fn try_start(&self) -> Output {
        self.run(
            "pg_ctl",
            &["start", "--log=log", "-o", &format!("-p {}", self.port)],
        )
    }

    fn give_away(&self, path: PathBuf) -> PathBuf {
        chown(
            &path,
            self.owner.as_ref().map(|owner| owner.uid.as_raw()),
            None,
        )
        .unwrap();
        path
    }

    fn run(&self, program: &str, args: &[&str]) -> Output {
        let mut command = Command::new(locate(program));
        command
            .args(args)
            .env("PGDATA", self.folder.path())
            .current_dir(self.folder.path());
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.port != 0 {
            self.run("pg_ctl", &["stop", "--mode=immediate"]);
        }
    }
}

/// Debian keeps the server's programs off the `PATH`.
fn locate(program: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let programs = versions.map(|version| version.path().join("bin").join(program));
    programs
        .filter(|path| path.exists())
        .max()
        .unwrap_or_else(|| program.into())
}

#[track_caller]
fn succeed(output: Output) {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
