//! The JDK's pools, each in a JVM of its own that takes one sample on request (`Peer.java`).

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Size;

/// ThreadPoolExecutor.
pub(crate) const EXECUTOR: &str = "JDK TPE";
/// ForkJoinPool.
pub(crate) const FORK_JOIN: &str = "JDK FJP";

const SOURCE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/src/bin/speed/contestants/Peer.java"
);

/// The version of the `java` on the path, if there is one.
pub(crate) fn version() -> Option<String> {
    let output = Command::new("java").arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().next().map(str::to_owned)
}

/// One of the pools. Its JVM starts with the first sample, and exits when its input closes.
pub(crate) struct Jvm {
    pub(crate) name: &'static str,
    child: RefCell<Option<Child>>,
}

impl Jvm {
    pub(crate) fn new(name: &'static str) -> Self {
        Self {
            name,
            child: RefCell::new(None),
        }
    }

    /// Nanoseconds per task of the workload that `Peer.java` knows by this name.
    pub(crate) fn sample(
        &self,
        workload: &str,
        size: Size,
        producers: usize,
        window: Duration,
    ) -> f64 {
        let mut child = self.child.borrow_mut();
        let child = child.get_or_insert_with(|| self.start());
        let Size { workers, capacity } = size;
        let millis = window.as_millis();
        let input = child.stdin.as_mut().expect("piped");
        writeln!(
            input,
            "{workload} {workers} {capacity} {producers} {millis}"
        )
        .expect("the JVM lives");
        // Each request gets one line, so this reader cannot swallow a later one.
        let mut reply = String::new();
        let mut output = BufReader::new(child.stdout.as_mut().expect("piped"));
        output.read_line(&mut reply).expect("the JVM replies");
        reply
            .trim()
            .parse()
            .expect("`java` is a JDK, version 17 or later")
    }

    fn start(&self) -> Child {
        Command::new("java")
            // The throughput collector, on a heap that takes no page faults while it is timed.
            .args(["-XX:+UseParallelGC", "-Xms512m", "-XX:+AlwaysPreTouch"])
            .args([SOURCE, self.name])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("java starts")
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        if let Some(child) = self.child.get_mut() {
            // `wait` closes the input first.
            let _ = child.wait();
        }
    }
}
