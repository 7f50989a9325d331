//! The real binary, serving on a free loopback port.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{Client, TestDatabase, eventually};

pub(crate) const TOKEN: &str = "token-of-the-tests";

/// `libraryd serve`, with `settings` named as variables without their prefix. Nothing times out
/// and no job runs unless a test asks for it, so a slow machine gives the same results.
pub(crate) fn libraryd(database: &str, settings: &[(&str, &str)]) -> Command {
    let defaults = [
        ("DATABASE", database),
        ("LISTEN", "127.0.0.1:0"),
        ("TOKEN", TOKEN),
        ("REQUEST_TIMEOUT", "1h"),
        ("CLIENT_TIMEOUT", "1h"),
        ("JOB_INTERVAL", "1h"),
        ("LOG_LEVEL", "debug"),
    ];
    let mut command = Command::new(env!("CARGO_BIN_EXE_libraryd"));
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("LIBRARYD_"))
    {
        command.env_remove(name);
    }
    command.arg("serve").envs(
        defaults
            .iter()
            .chain(settings)
            .map(|(name, value)| (format!("LIBRARYD_{name}"), value)),
    );
    command
}

/// What a server that must not start says.
#[track_caller]
pub(crate) fn complaint(command: &mut Command) -> String {
    let output = command.stderr(Stdio::piped()).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

pub(crate) struct Server {
    process: Child,
    client: Client,
    stdout: BufReader<ChildStdout>,
    log: NamedTempFile,
}

impl Server {
    pub(crate) fn start(db: &TestDatabase, settings: &[(&str, &str)]) -> Self {
        Self::spawn(&mut libraryd(&db.url(), settings))
    }

    /// Two replicas on PostgreSQL, and one server on SQLite.
    pub(crate) fn replicas(db: &TestDatabase, settings: &[(&str, &str)]) -> Vec<Self> {
        (0..db.either(1, 2))
            .map(|_| Self::start(db, settings))
            .collect()
    }

    /// Has a program such as `nohup` run the command that follows its own arguments.
    pub(crate) fn started_by(starter: &[&str], serve: &Command) -> Self {
        let mut command = Command::new(starter[0]);
        command.args(&starter[1..]).arg(serve.get_program());
        for (name, value) in serve.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self::spawn(command.args(serve.get_args()))
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        let mut server = Self {
            process,
            client: Client(([127, 0, 0, 1], 0).into()),
            stdout,
            log,
        };
        let line = server.next_line();
        let address = line
            .split_whitespace()
            .find_map(|word| word.strip_prefix("http://"));
        server.client = Client(address.expect("the server starts").parse().unwrap());
        server
    }

    /// The next line on standard output.
    pub(crate) fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    /// How many log lines have all of `words`.
    pub(crate) fn logged(&self, words: &[&str]) -> usize {
        self.log()
            .lines()
            .filter(|line| words.iter().all(|word| line.contains(word)))
            .count()
    }

    #[track_caller]
    pub(crate) fn await_log(&self, words: &[&str]) {
        eventually(&format!("the log has {words:?}"), || self.logged(words) > 0);
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn peak_megabytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let (_, peak) = status.split_once("VmHWM:").unwrap();
        peak.split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            / 1024
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().try_into().unwrap()), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit(&mut self) -> ExitStatus {
        eventually("the server exits", || {
            self.process.try_wait().unwrap().is_some()
        });
        self.process.wait().unwrap()
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "The server's log ended:\n{}",
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
