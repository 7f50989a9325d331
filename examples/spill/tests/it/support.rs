//! Child processes that end with their test.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use tempfile::TempDir;

/// Only a broken program makes a test wait this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A child, and the lines that it prints. Dropping it sends SIGKILL.
pub(crate) struct Process {
    child: Child,
    unread: Receiver<String>,
    lines: Vec<String>,
}

impl Process {
    fn reading(child: Child, output: impl Read + Send + 'static) -> Self {
        let (line, unread) = mpsc::channel();
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|text| line.send(text)));
        Self {
            child,
            unread,
            lines: Vec::new(),
        }
    }

    /// The rest of each line read so far that contains `marker`.
    pub(crate) fn said(&self, marker: &str) -> BTreeSet<String> {
        let rests = self.lines.iter().filter_map(|line| line.split_once(marker));
        rests.map(|(_, rest)| rest.to_owned()).collect()
    }

    #[track_caller]
    pub(crate) fn read_until(&mut self, enough: impl Fn(&Self) -> bool) {
        while !enough(self) {
            match self.unread.recv_timeout(PATIENCE) {
                Ok(line) => self.lines.push(line),
                Err(error) => panic!("{error}, after {:#?}", self.lines),
            }
        }
    }

    /// Reads to the end, and says whether the process succeeded.
    pub(crate) fn finish(&mut self) -> bool {
        self.lines.extend(self.unread.iter());
        self.child.wait().unwrap().success()
    }

    /// Sends SIGKILL, and reads what was printed before.
    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.finish();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A NATS server with JetStream, on a free loopback port.
pub(crate) struct Server {
    process: Process,
    pub(crate) url: String,
    store: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        let store = TempDir::new().unwrap();
        let (process, url) = Self::launch(&store);
        Self {
            process,
            url,
            store,
        }
    }

    /// Sends SIGKILL, and starts a new server on the same files.
    pub(crate) fn crash_and_restart(&mut self) {
        self.process.kill();
        (self.process, self.url) = Self::launch(&self.store);
    }

    fn launch(store: &TempDir) -> (Process, String) {
        // Debian puts it in /usr/sbin, which only root has in its path.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut child = Command::new("nats-server")
            .env("PATH", path)
            .args(["-js", "--addr", "127.0.0.1", "--port", "-1", "--store_dir"])
            .arg(store.path())
            .stderr(Stdio::piped())
            .spawn()
            .expect("nats-server is installed");
        let log = child.stderr.take().unwrap();
        let mut process = Process::reading(child, log);
        process.read_until(|server| !server.said("Server is ready").is_empty());
        let address = process
            .said("Listening for client connections on ")
            .pop_first();
        (process, format!("nats://{}", address.unwrap()))
    }

    /// Starts the example's binary with these arguments and this input.
    pub(crate) fn spill(&self, arguments: &str, jobs: impl IntoIterator<Item = usize>) -> Process {
        let mut child = Command::new(env!("CARGO_BIN_EXE_spill"))
            .args(arguments.split(' '))
            .args(["--server", &self.url])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        let output = child.stdout.take().unwrap();
        for job in jobs {
            writeln!(input, "{job}").unwrap();
        }
        Process::reading(child, output)
    }
}
